//! The DaemonSets of a snapshot.

use std::collections::BTreeMap;

use bayplan_contract::words::effect;
use bayplan_contract::{Pairs, keys};

use crate::model::node::{NOT_READY, UNREACHABLE};
use crate::model::pod_spec::PodSpec;
use crate::warning::Absences;
use crate::{Cluster, Kind, Pod};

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

/// Each DaemonSet by key. One that the cluster lacks is inferred from its newest pod.
pub(super) fn daemons<'a>(cluster: &'a Cluster, absences: &mut Absences) -> BTreeMap<String, Daemon<'a>> {
    let mut daemons = BTreeMap::new();
    for (key, daemon_set) in cluster.daemon_sets.iter().filter(|(_, each)| each.meta.deleted_at.is_none()) {
        let (namespace, template) = (&daemon_set.meta.namespace, &daemon_set.spec.template);
        let mut spec = template.spec.clone();
        add_tolerations(&mut spec);
        cluster.admit(namespace, &mut spec);
        daemons.insert(key.to_owned(), Daemon { namespace, labels: &template.metadata.labels, spec });
    }
    let mut newest: BTreeMap<(&str, &str), &Pod> = BTreeMap::new();
    for pod in cluster.pods.values().filter(|pod| pod.meta.deleted_at.is_none()) {
        if let Some(name) = pod.meta.owner_named("DaemonSet") {
            let known = newest.entry((&pod.meta.namespace, name)).or_insert(pod);
            *known = std::cmp::max_by_key(*known, pod, |pod| pod.meta.created_at);
        }
    }
    for ((namespace, name), pod) in newest {
        let key = format!("{namespace}/{name}");
        if cluster.daemon_sets.get(&key).is_none() {
            absences.note(Kind::DaemonSet, &key);
            let mut spec = PodSpec::clone(&pod.spec);
            add_tolerations(&mut spec);
            daemons.insert(key, Daemon { namespace, labels: &pod.meta.labels, spec });
        }
    }
    daemons
}
