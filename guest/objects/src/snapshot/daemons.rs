//! The DaemonSets of a snapshot.

use std::collections::BTreeMap;

use bayplan_contract::words::effect;
use bayplan_contract::{Pairs, keys};

use crate::model::node::{NOT_READY, UNREACHABLE};
use crate::model::pod_spec::PodSpec;
use crate::warning::Absences;
use crate::{Cluster, Kind, Pod};

/// The annotation and the label by which a DaemonSet and its pods number its templates.
const GENERATION: &str = "deprecated.daemonset.template.generation";
const POD_GENERATION: &str = "pod-template-generation";

/// The pod that a DaemonSet would make.
pub(super) struct Daemon<'a> {
    pub(super) namespace: &'a str,
    pub(super) labels: &'a Pairs,
    pub(super) spec: PodSpec,
}

/// Adds what the DaemonSet controller does, so that its pods outlast a node's troubles.
fn add_tolerations(spec: &mut PodSpec) {
    let added = [
        (NOT_READY, effect::NO_EXECUTE),
        (UNREACHABLE, effect::NO_EXECUTE),
        ("node.kubernetes.io/disk-pressure", effect::NO_SCHEDULE),
        ("node.kubernetes.io/memory-pressure", effect::NO_SCHEDULE),
        ("node.kubernetes.io/pid-pressure", effect::NO_SCHEDULE),
        (keys::UNSCHEDULABLE, effect::NO_SCHEDULE),
    ];
    let network = spec.host_network.then_some(("node.kubernetes.io/network-unavailable", effect::NO_SCHEDULE));
    for (key, effect) in added.into_iter().chain(network) {
        spec.tolerations.retain(|each| (each.key.as_str(), each.effect.as_str()) != (key, effect));
        spec.tolerate(key, effect, None);
    }
}

/// Each DaemonSet by key. One that the cluster lacks is inferred from its newest pod that has a node: anyone can make
/// a pod that only claims to be a DaemonSet's.
pub(super) fn daemons<'a>(cluster: &'a Cluster, absences: &mut Absences) -> BTreeMap<String, Daemon<'a>> {
    let mut newest: BTreeMap<(&str, &str), &Pod> = BTreeMap::new();
    for pod in cluster.pods.values().filter(|pod| pod.is_active() && !pod.node.is_empty()) {
        if let Some(name) = pod.meta.owner_named("DaemonSet") {
            let known = newest.entry((&pod.meta.namespace, name)).or_insert(pod);
            *known = std::cmp::max_by_key(*known, pod, |pod| pod.meta.created_at);
        }
    }
    let mut daemons = BTreeMap::new();
    for (key, daemon_set) in cluster.daemon_sets.iter() {
        let (meta, template) = (&daemon_set.meta, &daemon_set.spec.template);
        let running = newest.remove(&(&meta.namespace, &meta.name));
        if meta.deleted_at.is_some() {
            continue;
        }
        let mut spec = template.spec.clone();
        add_tolerations(&mut spec);
        cluster.admit(&meta.namespace, &mut spec);
        let generations =
            |pod: &Pod| pod.meta.label(POD_GENERATION).zip(meta.annotation(GENERATION)).map(|(a, b)| a == b);
        // Webhooks add sidecars and raise requests, which only a pod of the present template shows.
        if let Some(pod) = running.filter(|pod| generations(pod) != Some(false)) {
            spec.raise_to(&pod.spec);
        }
        daemons.insert(key.to_owned(), Daemon { namespace: &meta.namespace, labels: &template.metadata.labels, spec });
    }
    for ((namespace, name), pod) in newest {
        let key = format!("{namespace}/{name}");
        absences.note(Kind::DaemonSet, &key);
        let mut spec = PodSpec::clone(&pod.spec);
        add_tolerations(&mut spec);
        daemons.insert(key, Daemon { namespace, labels: &pod.meta.labels, spec });
    }
    daemons
}
