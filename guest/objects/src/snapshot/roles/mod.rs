//! What a pod is beyond its shape: one of a gang, or a stand-in for a pod that does not exist.

mod buffers;
mod gangs;
mod requests;

use std::rc::Rc;
use std::sync::Arc;

use bayplan_contract::words::topology;
use bayplan_contract::{Gang, PodGroup, TopologyRule};
use rustc_hash::FxHashMap;

use super::Sources;
use crate::aliases::canonical;
use crate::model::workload::Template;
use crate::warning::Absences;
use crate::{Cluster, Meta, Owner, Pod, Warning};

/// For one object, and for all together. The largest supported Kubernetes cluster has 150,000 pods.
const MOST_STAND_INS: u32 = 10_000;
const MOST_IN_ALL: usize = 150_000;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Role {
    /// Its name and size.
    gang: Option<(String, u32)>,
    /// The label of which the nodes of all pods with this name must have one value.
    domain: Option<(String, String)>,
    stands_in_for: Option<String>,
    is_headroom: bool,
    buys_nothing: Option<String>,
    unmodelled: Option<String>,
}

#[derive(Default)]
pub(super) struct Roles {
    of_pods: FxHashMap<*const Pod, Rc<Role>>,
    pub(super) stand_ins: Vec<Arc<Pod>>,
}

impl Roles {
    /// `pods` are the real ones of the snapshot.
    pub(super) fn new(
        sources: &Sources<'_>,
        pods: &[&Arc<Pod>],
        absences: &mut Absences,
        warnings: &mut Vec<Warning>,
    ) -> Self {
        let mut roles = Self::default();
        gangs::gather(sources, pods, &mut roles, absences);
        requests::gather(sources, pods, &mut roles, warnings);
        buffers::gather(sources, &mut roles, warnings);
        roles
    }

    pub(super) fn of(&self, pod: &Pod) -> Option<&Role> {
        self.of_pods.get(&std::ptr::from_ref(pod)).map(Rc::as_ref)
    }

    fn assign(&mut self, pod: &Pod, role: &Rc<Role>) {
        self.of_pods.insert(pod, Rc::clone(role));
    }

    /// Adds copies of a pod. No real pod has a `#` in its name, and the names are the same in every pass.
    fn stand_in(&mut self, pod: &Pod, stem: &str, count: u32, role: &Rc<Role>) {
        for index in (0..count).take(MOST_IN_ALL.saturating_sub(self.stand_ins.len())) {
            let copy =
                Arc::new(Pod { meta: Meta { name: format!("{stem}#{index}"), ..pod.meta.clone() }, ..pod.clone() });
            self.assign(&copy, role);
            self.stand_ins.push(copy);
        }
    }
}

impl Role {
    /// Adds a selector for the pods of one domain, unless `domains` has it.
    pub(super) fn describe<'r>(
        &'r self,
        group: &mut PodGroup,
        selectors: &mut Vec<String>,
        domains: &mut FxHashMap<&'r str, u32>,
    ) {
        let key = self.domain.as_ref().map(|(_, key)| canonical(key));
        self.gang.iter().for_each(|(name, size)| group.set_gang(Gang { name, size: *size, domain: key.as_deref() }));
        self.stands_in_for.iter().for_each(|owner| group.set_stand_in(owner, self.is_headroom));
        self.buys_nothing.iter().for_each(|why| group.set_buys_nothing(why));
        if let Some(((name, _), key)) = self.domain.as_ref().zip(key) {
            let selector = *domains.entry(name).or_insert_with(|| {
                selectors.push(format!("the pods of {name}"));
                selectors.len() as u32 - 1
            });
            let rule =
                TopologyRule { kind: topology::AFFINITY.to_owned(), key: key.into(), selector, ..Default::default() };
            group.shape.topology.push(rule);
            group.selected_by.push(selector);
        }
        if let Some(phrase) = &self.unmodelled {
            group.protected.get_or_insert_with(|| format!("has {phrase}"));
            group.shape.unmodelled.push(phrase.clone());
        }
    }
}

impl Cluster {
    /// The nameless pod that a template in the namespace of `owner` would give, once it was admitted.
    fn pod_from(&self, template: &Template, owner: &Meta) -> Pod {
        let mut spec = template.spec.clone();
        self.admit(&owner.namespace, &mut spec);
        let Meta { labels, annotations, .. } = template.metadata.clone();
        let (namespace, owner) = (owner.namespace.clone(), Owner { name: owner.name.clone(), ..Owner::default() });
        let meta = Meta { namespace, labels, annotations, owner: Some(Arc::new(owner)), ..Meta::default() };
        Pod { meta, spec: Arc::new(spec), ..Pod::default() }
    }

    fn pod_of_template(&self, name: &str, owner: &Meta) -> Result<Pod, String> {
        let found = self.pod_templates.named(&owner.namespace, name);
        Ok(self.pod_from(&found.ok_or_else(|| format!("its PodTemplate {name} is missing"))?.template, owner))
    }
}

/// A waiting pod like this one.
fn likeness_of(pod: &Pod) -> Pod {
    let Meta { namespace, labels, annotations, owner, .. } = pod.meta.clone();
    Pod {
        meta: Meta { namespace, labels, annotations, owner, ..Meta::default() },
        spec: Arc::clone(&pod.spec),
        ..Pod::default()
    }
}

fn within_limit(count: u64) -> Result<u32, String> {
    let count = u32::try_from(count).ok().filter(|count| *count <= MOST_STAND_INS);
    count.ok_or_else(|| format!("it asks for more than the limit of {MOST_STAND_INS} pods"))
}
