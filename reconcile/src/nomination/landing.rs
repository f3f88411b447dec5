//! How long room is kept, and what follows when its pod does not take it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bayplan_contract::Duration;

use super::{Nominations, Reservation, Target};
use crate::breakers::{Breakers, Workload};
use crate::cluster::{is_waiting, workload_of};
use crate::launch::{Launch, Launches, Phase};
use crate::turn::Turn;

/// How long room is kept for a pod that nothing keeps from taking it.
pub(super) const LANDING_TIME: Duration = 90_000;
/// A batch has settled when none of its pods has been bound for this long.
const SETTLED_AFTER: Duration = 8000;
const LONGEST_SETTLING: Duration = 300_000;

impl Nominations {
    /// Notes that a Launch has opened, or that a planned pod has been bound to it.
    pub(super) fn note_landing(&mut self, launch: &Launch, cx: &mut Turn) {
        self.landed_at.insert(launch.spec.decided_at, cx.now);
        cx.out.landing = true;
    }

    /// Whether the scheduler is still working through the batch that keeps this room. Pods that it leaves
    /// over are planned for together afterwards, which costs less than one by one.
    fn is_settling(&self, reservation: &Reservation, launches: &Launches, cx: &Turn) -> bool {
        let launch = reservation.target.launch(launches, cx);
        let landed_at = launch.and_then(|launch| self.landed_at.get(&launch.spec.decided_at));
        landed_at.is_some_and(|at| cx.now < at + SETTLED_AFTER) && cx.now < reservation.renewed_at + LONGEST_SETTLING
    }

    /// Whether the pod has a node on its way, so that another must not be bought for it.
    pub(crate) fn has_node_coming(&self, pod: &str, launches: &Launches, cx: &Turn) -> bool {
        self.reservations.of(pod).is_some_and(|reservation| {
            // A replacement stays closed until its pods can move, which they never will if their room has been taken.
            let has_lost_room = |launch: &Launch| {
                let is_set_up = cx.cluster.count_hosts(launch, |it| it.may_open() && !it.lacks_devices) > 0;
                let moving = cx.cluster.cache.pod(pod).filter(|pod| !pod.node.is_empty() && is_set_up);
                moving.is_some_and(|pod| reservation.target.host_for(pod, launches, cx).is_none())
            };
            reservation.target.launch(launches, cx).is_some_and(|launch| launch.in_flight() && !has_lost_room(launch))
                || self.is_settling(reservation, launches, cx)
        })
    }

    pub(super) fn expire(&mut self, launches: &Launches, breakers: &mut Breakers, cx: &mut Turn) {
        let (mut reservations, mut stranded) = (std::mem::take(&mut self.reservations), Vec::new());
        let (mut coming, mut dropped) = (BTreeMap::new(), false);
        reservations.retain(|holder, reservation| {
            let target = &reservation.target;
            let coming = *coming.entry(target.clone()).or_insert_with(|| target.is_coming(launches, cx));
            let bound = holder.and_then(|key| cx.cluster.cache.pod(key)).filter(|pod| !pod.node.is_empty());
            // A StatefulSet makes a successor only once the pod has gone, which may take until its node has.
            let is_going =
                |node: &String| cx.cluster.cache.node(node).is_some() && launches.is_leaving(node, cx.cluster);
            let awaits_successor = holder.is_none() && reservation.source.as_ref().is_some_and(is_going);
            if coming == Some(true) || bound.is_some() || awaits_successor {
                reservation.renewed_at = cx.now;
            }
            let expired =
                cx.now >= reservation.renewed_at + LANDING_TIME && !self.is_settling(reservation, launches, cx);
            stranded.extend(holder.filter(|_| expired).map(|key| (key.to_owned(), reservation.clone())));
            let is_lost = holder.is_some_and(|key| reservation.was_spare_room(key, launches));
            let keep = coming.is_some()
                && !expired
                && !is_lost
                && bound.is_none_or(|pod| launches.is_displaced(pod, cx.cluster));
            dropped |= !keep;
            keep
        });
        self.reservations = reservations;
        stranded.iter().for_each(|(pod, reservation)| reservation.did_not_land(pod, launches, breakers, cx));
        let batches = self.landed_at.len();
        self.landed_at.retain(|_, at| cx.now < *at + SETTLED_AFTER);
        cx.out.replan |= dropped || self.landed_at.len() < batches && !self.reservations.is_empty();
    }
}

impl Reservation {
    /// Whether a waiting pod was to share an offering that its Launch has since given up. The alternatives were
    /// chosen for the Launch's own pods, and may have no more room than those need.
    fn was_spare_room(&self, key: &str, launches: &Launches) -> bool {
        let Target::Launch(name, _) = &self.target else { return false };
        let has_moved_on = |launch: &&Arc<Launch>| launch.in_flight() && launch.status.attempt > self.attempt;
        let is_stranger = |launch: &Arc<Launch>| launch.spec.pods.iter().all(|pod| pod.name != key);
        self.source.is_none() && launches.get(name).filter(has_moved_on).is_some_and(is_stranger)
    }

    /// A node of ours was there for the pod, which still waits. That counts against its workload, unless that
    /// is getting on, or is not to blame: a sibling has the node or has lately been bound, or other pods took the room.
    pub(crate) fn did_not_land(&self, key: &str, launches: &Launches, breakers: &mut Breakers, cx: &mut Turn) {
        let cache = &cx.cluster.cache;
        let launch = self.target.launch(launches, cx).filter(|launch| launch.phase() == Phase::Ready);
        let Some((pod, launch)) = cache.pod(key).filter(|pod| is_waiting(pod)).zip(launch) else { return };
        let has_sibling = |launch: &Launch| {
            let mut residents = launch.status.nodes.iter().flat_map(|node| cache.pods_on(node));
            residents.any(|it| pod.meta.owner.is_some() && it.meta.owner == pod.meta.owner)
        };
        let is_busy = launch.status.nodes.iter().any(|node| cache.is_busy(node));
        let tried_at = match self.target {
            Target::Launch(..)
                if has_sibling(launch) || is_busy && self.target.host_for(pod, launches, cx).is_none() =>
            {
                return;
            }
            Target::Launch(..) => launch.decided_at(),
            // Room on a node that is needed anyway costs nothing.
            Target::Node(_) if is_busy => return,
            Target::Node(_) => self.renewed_at,
        };
        // The plan took a sibling for moved, and the scheduler does not yet.
        let is_misled = launches.removals().flat_map(|id| launches.drained_by(id)).any(|launch| has_sibling(launch));
        if !is_misled && workload_of(pod).is_none_or(|workload| cache.replicas.of(&workload).bound_at < tried_at) {
            breakers.did_not_land(&Workload::of(pod), tried_at, cx);
        }
    }
}
