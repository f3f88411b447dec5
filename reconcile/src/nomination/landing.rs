//! How long room is kept, and what follows when its pod does not take it.

use std::collections::BTreeMap;

use bayplan_contract::Duration;

use super::{Nominations, Reservation, Target};
use crate::breakers::Breakers;
use crate::launch::{Launch, Launches, strike};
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
            reservation.target.launch(launches, cx).is_some_and(|launch| launch.in_flight())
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
            if coming == Some(true) || bound.is_some() {
                reservation.renewed_at = cx.now;
            }
            let expired =
                cx.now >= reservation.renewed_at + LANDING_TIME && !self.is_settling(reservation, launches, cx);
            stranded.extend(holder.filter(|_| expired).map(|key| (key.to_owned(), target.clone())));
            let keep =
                coming.is_some() && !expired && bound.is_none_or(|pod| launches.must_be_vacated(&pod.node, cx.cluster));
            dropped |= !keep;
            keep
        });
        self.reservations = reservations;
        stranded.iter().for_each(|(pod, target)| target.did_not_land(pod, launches, breakers, cx));
        let batches = self.landed_at.len();
        self.landed_at.retain(|_, at| cx.now < *at + SETTLED_AFTER);
        cx.out.replan |= dropped || self.landed_at.len() < batches && !self.reservations.is_empty();
    }
}

impl Target {
    /// It opened for the pod, which still waits. That counts against its workload, unless siblings did land.
    pub(crate) fn did_not_land(&self, key: &str, launches: &Launches, breakers: &mut Breakers, cx: &mut Turn) {
        let cache = &cx.cluster.cache;
        let (Self::Launch(name, _), Some(pod)) = (self, cache.pod(key)) else { return };
        let Some(launch) = launches.get(name).filter(|launch| !launch.in_flight()) else { return };
        let mut residents = launch.status.nodes.iter().flat_map(|node| cache.pods_on(node));
        if !residents.any(|other| pod.meta.owner.is_some() && other.meta.owner == pod.meta.owner) {
            strike(key, launch, breakers, cx);
        }
    }
}
