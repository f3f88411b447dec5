//! Which nodes must wait for others, lest a pod take the devices that were bought for a choosier one.
//!
//! kube-scheduler keeps a nominee's CPU and memory, but not its devices. So a pod that any card would
//! serve must be bound before the node with the only large card opens.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_objects::Pod;

use super::Reservations;
use crate::cluster::is_waiting;
use crate::launch::{Launch, Launches};
use crate::turn::Turn;

/// Launches of one pool and type, which have the same devices.
#[derive(Default)]
struct Kin<'a> {
    launches: BTreeMap<&'a str, &'a Arc<Launch>>,
    /// One waiting pod with claims of each likeness.
    pods: BTreeMap<&'a str, &'a Pod>,
}

/// The names of those among `due` that must stay closed for now.
pub(super) fn outbid(
    due: &[Arc<Launch>],
    reservations: &Reservations,
    launches: &Launches,
    cx: &Turn,
) -> BTreeSet<String> {
    let mut kins = BTreeMap::<_, Kin>::new();
    for (key, reservation) in reservations.held() {
        let pod = cx.cluster.cache.pod(key).filter(|pod| pod.has_claims() && is_waiting(pod));
        if let Some((pod, launch)) = pod.and_then(|pod| Some((pod, reservation.target.launch(launches, cx)?))) {
            let kin = kins.entry((&launch.spec.pool, launch.offering().map(|it| &it.instance_type))).or_default();
            kin.launches.insert(&launch.name, launch);
            kin.pods.insert(&reservation.likeness, pod);
        }
    }
    let due: BTreeSet<&str> = due.iter().map(|launch| launch.name.as_str()).collect();
    let is_due = |kin: &Kin| kin.launches.keys().all(|name| due.contains(name));
    let mut waits = Vec::new();
    for (key, kin) in kins.iter().filter(|(_, kin)| kin.launches.keys().any(|name| due.contains(name))) {
        let rivals = kins.iter().filter(|(other, rival)| *other != key && kin.is_threatened_by(rival, cx));
        waits.push((kin, Vec::from_iter(rivals.map(|(_, rival)| rival))));
    }
    // Where each waits for another, no order helps.
    if waits.iter().all(|(_, rivals)| !rivals.is_empty() && rivals.iter().all(|rival| is_due(rival))) {
        return BTreeSet::new();
    }
    let waiting = waits.iter().filter(|(_, rivals)| !rivals.is_empty());
    waiting.flat_map(|(kin, _)| kin.launches.keys()).map(|name| (*name).to_owned()).collect()
}

impl Kin<'_> {
    /// Whether one of the other's pods could come here, and leave a different pod of ours with nowhere to go.
    fn is_threatened_by(&self, other: &Kin, cx: &Turn) -> bool {
        let stranded = Vec::from_iter(self.pods.iter().filter(|(_, pod)| !other.can_run(pod, cx)).map(|it| it.0));
        other.pods.iter().any(|(likeness, pod)| stranded.iter().any(|ours| *ours != likeness) && self.can_run(pod, cx))
    }

    fn can_run(&self, pod: &Pod, cx: &Turn) -> bool {
        let mut hosts = self.launches.values().filter_map(|launch| {
            let node = cx.cluster.cache.node(launch.status.nodes.first()?)?;
            let readiness = cx.cluster.readiness(node, launch);
            (readiness.closed && readiness.may_open() && !readiness.lacks_devices).then_some((node, *launch))
        });
        hosts.next().is_some_and(|(node, launch)| cx.cluster.can_run(node, Some(launch), pod))
    }
}
