//! Claims that several pods use. Each takes one attachment on a node, and a disk ties its pods to one node.

use std::sync::Arc;

use bayplan_contract::words::topology;
use bayplan_contract::{PodGroup, TopologyRule, add_resources, amount, keys};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::volumes::Volumes;
use crate::Pod;

#[derive(Default)]
struct Shared<'a> {
    users: Vec<&'a Pod>,
    driver: Option<&'a str>,
    /// The index of the selector that stands for its pods, if they must share a node.
    tie: Option<u32>,
}

/// By namespace and name.
pub(super) struct SharedClaims<'a>(IndexMap<(&'a str, &'a str), Shared<'a>, FxBuildHasher>);

/// A shared claim's index, and whether the pod is tied to its other users.
pub(super) type Use = (usize, bool);

pub(super) fn claims(pod: &Pod) -> impl Iterator<Item = (&str, &str)> {
    let references = pod.spec.volumes.iter().flat_map(|volume| &volume.persistent_volume_claim);
    references.map(|reference| (pod.meta.namespace.as_str(), reference.claim_name.as_str()))
}

impl<'a> SharedClaims<'a> {
    /// Adds a selector for each claim that ties pods.
    pub(super) fn new(pods: &[&'a Arc<Pod>], volumes: &mut Volumes<'a>, selectors: &mut Vec<String>) -> Self {
        let mut all = IndexMap::<_, Shared<'a>, FxBuildHasher>::default();
        for pod in pods {
            for claim in claims(pod) {
                let users = &mut all.entry(claim).or_default().users;
                users.extend(users.last().is_none_or(|last| !std::ptr::eq(*last, &***pod)).then_some(&***pod));
            }
        }
        all.retain(|_, shared| shared.users.len() > 1);
        for ((namespace, name), shared) in &mut all {
            let is_disk;
            (shared.driver, is_disk) = volumes.attachment(namespace, name);
            let active = || shared.users.iter().filter(|pod| pod.is_active());
            let mut nodes = active().map(|pod| &pod.node).filter(|node| !node.is_empty());
            // Pods that are on several nodes already show that the claim allows it.
            let is_on_one_node = nodes.next().is_none_or(|first| nodes.all(|other| other == first));
            if is_disk && is_on_one_node && active().count() > 1 {
                shared.tie = Some(selectors.len() as u32);
                selectors.push(format!("the pods that share the claim {name}"));
            }
        }
        Self(all)
    }

    pub(super) fn used_by(&self, pod: &Pod) -> Vec<Use> {
        let mut used =
            Vec::from_iter(claims(pod).filter_map(|claim| Some((self.0.get_index_of(&claim)?, pod.is_active()))));
        used.sort_unstable();
        used.dedup();
        used
    }

    pub(super) fn describe(&self, used: &[Use], group: &mut PodGroup) {
        for &(index, is_tied) in used.iter().take_while(|_| group.shape.unmodelled.is_empty()).collect::<Vec<_>>() {
            let shared = &self.0[index];
            let resource = shared.driver.map(|driver| [keys::ATTACHABLE_VOLUMES, driver].concat());
            if let Some(resource) = resource.filter(|resource| amount(&group.shape.requests, resource) > 0) {
                group.add_shared_volume(index as u32, &resource);
                add_resources(&mut group.shape.requests, &[(resource, 1)], -1);
                group.shape.requests.retain(|(_, amount)| *amount > 0);
            }
            if let Some(selector) = shared.tie.filter(|_| is_tied) {
                let (kind, key) = (topology::AFFINITY.to_owned(), keys::HOSTNAME.to_owned());
                group.shape.topology.push(TopologyRule { kind, key, selector, ..TopologyRule::default() });
                group.selected_by.push(selector);
            }
        }
    }
}
