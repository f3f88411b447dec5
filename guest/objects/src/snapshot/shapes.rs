//! Pod specs as shapes.

use std::sync::Arc;

use bayplan_contract::internal::is_accelerator;
use bayplan_contract::{Pairs, Resources, Shape, add_resources, keys};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::topology::Topology;
use super::volumes::{VolumeUser, Volumes};
use super::{features, node_rules};
use crate::model::affinity::Affinity;
use crate::model::pod_spec::PodSpec;
use crate::{Cluster, Pod};

/// All that a shape depends on. Equal specs and labels are shared, so an address stands for a value.
type Origin<'a> = (*const PodSpec, Option<*const Pairs>, VolumeUser<'a>);

pub(super) const MOST_CLAIMS: usize = 100;

/// What makes a pod so large that planning for it could fail the pass for all others. Real pods stay far below.
fn excess(spec: &PodSpec, requests: &Resources) -> Option<String> {
    let Affinity { node, pod, anti } = &spec.affinity;
    let pod_terms = [pod, anti].map(|each| each.required.len() + each.preferred.len());
    let required = node.required.iter().flat_map(|required| &required.terms);
    let terms = required.chain(node.preferred.iter().map(|each| &each.preference));
    let tests = terms.clone().flat_map(|term| term.match_expressions.iter().chain(&term.match_fields));
    let counts = [
        (requests.len(), 100, "kinds of resource"),
        (pod_terms[0] + pod_terms[1] + spec.spreads.len(), 100, "pod affinity terms and spread constraints"),
        (terms.count(), 1000, "node affinity terms"),
        (tests.count() + spec.node_selector.len(), 2000, "tests of node labels"),
        (spec.volumes.len(), 500, "persistent volumes"),
        (spec.resource_claims.len(), MOST_CLAIMS, "resource claims"),
        (spec.host_ports().len(), 2000, "host ports"),
        (spec.tolerations.len(), 1000, "tolerations"),
    ];
    counts.iter().find(|(count, most, _)| count > most).map(|(_, most, what)| format!("more than {most} {what}"))
}

/// Makes shapes, and numbers the distinct ones.
pub(super) struct Shapes<'a> {
    pub(super) distinct: IndexSet<Shape, FxBuildHasher>,
    known: FxHashMap<Origin<'a>, usize>,
    pub(super) topology: Topology<'a>,
    pub(super) volumes: Volumes<'a>,
}

impl<'a> Shapes<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        let (topology, volumes) = (Topology::new(cluster), Volumes::new(cluster));
        Self { distinct: IndexSet::default(), known: FxHashMap::default(), topology, volumes }
    }

    /// The index in `distinct` of a pod's shape.
    pub(super) fn of_pod(&mut self, pod: &'a Pod) -> usize {
        let (spec, labels) = (&pod.spec, &pod.meta.labels);
        let is_waiting = pod.node.is_empty();
        // A bound pod that moves leaves its ephemeral volumes behind, and a manifest has none yet.
        let has_claims =
            is_waiting && !pod.meta.uid.is_empty() && spec.volumes.iter().any(|each| each.ephemeral.is_some());
        let claims_named_after = has_claims.then_some(pod.meta.name.as_str());
        let user = VolumeUser { namespace: &pod.meta.namespace, claims_named_after, is_waiting };
        let origin = (Arc::as_ptr(spec), spec.reads_own_labels().then_some(Arc::as_ptr(labels)), user);
        if let Some(index) = self.known.get(&origin) {
            return *index;
        }
        let shape = self.of_spec(spec, labels, user);
        let index = self.distinct.insert_full(shape).0;
        self.known.insert(origin, index);
        index
    }

    pub(super) fn of_spec(&mut self, spec: &'a PodSpec, labels: &Pairs, user: VolumeUser<'a>) -> Shape {
        let mut requests = spec.requests();
        add_resources(&mut requests, &[(keys::PODS.to_owned(), 1)], 1);
        if let Some(excess) = excess(spec, &requests) {
            requests.retain(|(name, _)| {
                [keys::CPU, keys::MEMORY, keys::PODS].contains(&name.as_str()) || is_accelerator(name)
            });
            return Shape {
                requests,
                priority: spec.priority.unwrap_or(0),
                unmodelled: vec![excess],
                ..Shape::default()
            };
        }
        let mut shape = Shape {
            requests,
            node_rules: node_rules::of_spec(spec),
            tolerations: spec.tolerations.clone(),
            topology: self.topology.rules(spec, user.namespace, labels),
            host_ports: spec.host_ports(),
            priority: spec.priority.unwrap_or(0),
            unmodelled: Vec::new(),
        };
        shape.node_rules.extend(features::rules(spec, self.volumes.cluster));
        self.volumes.apply(&spec.volumes, user, &mut shape);
        shape
    }
}
