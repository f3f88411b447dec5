//! What evicting each node's pods would disturb.

use std::sync::Arc;

use bayplan_contract::{Burden, Snapshot, Timestamp};
use rustc_hash::FxHashMap;

use crate::Pod;

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

/// The pods of one controller. The ReplicaSets of a Deployment count as one.
#[derive(Default)]
struct Family<'a> {
    size: u32,
    hash: Option<&'a str>,
    has_two_revisions: bool,
    newest: Option<Timestamp>,
}

fn family(pod: &Pod) -> Option<(&str, &str, &str)> {
    let owner = pod.meta.owner.as_ref().filter(|_| pod.is_active() && !pod.is_node_bound())?;
    Some((&pod.meta.namespace, &owner.kind, pod.deployment().map_or(&owner.name, |(name, _)| name)))
}

/// As Karpenter weighs a pod: 1 for an ordinary one, and from 0 to 10.
fn weight(pod: &Pod) -> f64 {
    let deletion_cost = pod.meta.annotation(DELETION_COST).and_then(|text| text.parse::<i32>().ok()).unwrap_or(0);
    (1.0 + f64::from(deletion_cost) / f64::from(1 << 27) + f64::from(pod.priority()) / f64::from(1 << 25))
        .clamp(0.0, 10.0)
}

/// Gives each node of ours its burden. `pods` are those of the snapshot.
pub(super) fn describe(pods: &[&Arc<Pod>], snapshot: &mut Snapshot) {
    if snapshot.nodes.iter().all(|node| node.pool.is_none()) {
        return;
    }
    let mut families = FxHashMap::<_, Family<'_>>::default();
    for (pod, key) in pods.iter().filter_map(|pod| Some((pod, family(pod)?))) {
        let (family, hash) = (families.entry(key).or_default(), pod.deployment().map(|(_, hash)| hash));
        family.has_two_revisions |= family.size > 0 && family.hash != hash;
        (family.size, family.hash, family.newest) = (family.size + 1, hash, family.newest.max(pod.meta.created_at));
    }
    let mut burdens = vec![Burden::default(); snapshot.nodes.len()];
    for (pod, record) in pods.iter().zip(&snapshot.pods) {
        let Some((node, key @ (_, kind, _))) = record.node.zip(family(pod)) else { continue };
        let (burden, family) = (&mut burdens[node as usize], &families[&key]);
        burden.extra_weight += weight(pod) - 1.0;
        burden.stateful += u32::from(kind == "StatefulSet" || pod.volume_count() > 0);
        burden.rolled_at = burden.rolled_at.max(family.newest.filter(|_| family.has_two_revisions));
        if kind == "Job" {
            burden.jobs_started_at.extend(pod.status.started_at);
        } else {
            burden.only_replicas += u32::from(family.size == 1 && !pod.starts_first());
        }
    }
    for (node, burden) in snapshot.nodes.iter_mut().zip(burdens).filter(|(node, _)| node.pool.is_some()) {
        node.set_burden(&burden);
    }
}
