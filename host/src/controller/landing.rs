//! Looks after reservations: takes them up after a restart, expires them, and reports pods that did not land.

use std::collections::HashMap;
use std::sync::Arc;

use bayplan_contract::Timestamp;
use bayplan_objects::Pod;
use tokio::time::Instant;

use super::Controller;
use super::cache::{is_live, is_waiting};
use super::fleet::node_of;
use super::launch::{Launch, Phase, PlannedPod};
use super::reservations::{Reservation, Target};
use crate::operations::Workload;

/// How long room is kept for a pod that nothing keeps from taking it.
const LANDING_TIME: Timestamp = 90_000;
/// A batch has settled when none of its pods has been bound for this long.
const SETTLED_AFTER: Timestamp = 8000;
const LONGEST_SETTLING: Timestamp = 300_000;

pub(super) fn workload(pod: &Pod) -> Workload {
    let (kind, name) = pod.meta.owner.as_ref().map_or(("Pod", &pod.meta.name), |owner| (&owner.kind, &owner.name));
    Workload { namespace: pod.meta.namespace.clone(), kind: kind.to_owned(), name: name.clone() }
}

/// Which waiting pods a Launch still keeps room for, as far as its record can tell.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Expected {
    Nobody,
    /// Those that it names. One that has gone may have landed first, and its room may since have been taken.
    Named,
    /// Those that it names, and any pod that takes the place of one.
    Successors,
}

impl Expected {
    /// `draining` says whether the removal that it replaces is still under way.
    fn by(launch: &Launch, draining: bool, now: Timestamp) -> Self {
        let opened_at = launch.status.as_ref().and_then(|status| status.opened_at);
        let just_opened = opened_at.is_some_and(|at| now < at.as_millisecond() + LANDING_TIME);
        if launch.in_flight() || just_opened && draining {
            Self::Successors
        } else if just_opened {
            Self::Named
        } else {
            Self::Nobody
        }
    }
}

impl Controller {
    /// Takes up the reservations of Launches that an earlier leader made.
    pub(super) fn restore_reservations(&mut self, now: Timestamp) {
        if self.unreserved.is_empty() {
            return;
        }
        for name in std::mem::take(&mut self.unreserved) {
            let Some(launch) = self.records.get(&name).cloned() else { continue };
            let status = launch.status.clone().unwrap_or_default();
            let draining = launch.spec.replaces.as_ref().is_some_and(|removal| self.drains.contains_key(removal));
            let expected = Expected::by(&launch, draining, now);
            let moved_from = launch.spec.replaces.as_ref().map(|_| launch.spec.pool.as_str());
            for pod in &launch.spec.pods {
                self.restore(pod, Target::Launch(name.clone(), pod.host), moved_from, expected, now);
            }
            for destination in status.removal.iter().flat_map(|removal| &removal.placements) {
                for pod in &destination.pods {
                    let target = Target::Node(destination.node.clone());
                    self.restore(pod, target, Some(&launch.spec.pool), Expected::Successors, now);
                }
            }
        }
        for (key, pod) in self.cache.cluster.pods().iter().filter(|(_, pod)| is_waiting(pod)) {
            self.reservations.inherit(key, || pod.likeness(), now);
        }
    }

    fn restore(
        &mut self,
        pod: &PlannedPod,
        target: Target,
        moved_from: Option<&str>,
        expected: Expected,
        now: Timestamp,
    ) {
        let (likeness, moved_from) = (pod.likeness.clone(), moved_from.map(str::to_owned));
        let reservation = Reservation { target, likeness, renewed_at: now, moved_from };
        let Some(live) = self.cache.pod(&pod.name).filter(|live| is_live(live)) else {
            if expected == Expected::Successors {
                self.reservations.leave_vacant(reservation);
            }
            return;
        };
        let still_to_come = if live.node.is_empty() {
            expected != Expected::Nobody
        } else {
            self.must_be_vacated(&live.node) && node_of(&self.records, &reservation.target) != Some(&live.node)
        };
        if still_to_come {
            self.reservations.hold(pod.name.clone(), reservation);
        }
    }

    pub(super) fn launch_for(&self, target: &Target) -> Option<&Arc<Launch>> {
        match target {
            Target::Launch(name, _) => self.records.get(name),
            Target::Node(node) => self.launch_of(node),
        }
    }

    /// Notes that a Launch has opened, or that a planned pod has been bound to it.
    pub(super) fn note_landing(&mut self, launch: &Launch, now: Timestamp) {
        self.landed_at.insert(launch.spec.decided_at, now);
        self.schedule.landing(Instant::now());
    }

    /// Whether the scheduler is still working through the batch that keeps this room. Pods that it leaves
    /// over are planned for together afterwards, which costs less than one by one.
    pub(super) fn is_settling(&self, reservation: &Reservation, now: Timestamp) -> bool {
        let landed_at =
            self.launch_for(&reservation.target).and_then(|launch| self.landed_at.get(&launch.spec.decided_at));
        landed_at.is_some_and(|at| now < at + SETTLED_AFTER) && now < reservation.renewed_at + LONGEST_SETTLING
    }

    /// Whether the target has yet to take pods. None if it never will.
    pub(super) fn is_coming(&self, target: &Target, now: Timestamp) -> Option<bool> {
        if let Target::Launch(name, _) = target {
            let launch = self.records.get(name).filter(|launch| launch.phase() <= Phase::Ready)?;
            if launch.in_flight() {
                return Some(true);
            }
        }
        let name = node_of(&self.records, target)?;
        let incoming = || self.surroundings.incoming.iter().any(|node| node.name == *name).then_some(true);
        self.cache
            .node(name)
            .filter(|_| !self.is_leaving(name))
            .map(|node| self.is_starting(node, now))
            .or_else(incoming)
    }

    pub(super) fn expire_reservations(&mut self, now: Timestamp) {
        let (mut reservations, mut stranded) = (std::mem::take(&mut self.reservations), Vec::new());
        let (mut coming, mut dropped) = (HashMap::new(), false);
        reservations.retain(|holder, reservation| {
            let target = &reservation.target;
            let coming = *coming.entry(target.clone()).or_insert_with(|| self.is_coming(target, now));
            let bound = holder.and_then(|key| self.cache.pod(key)).filter(|pod| !pod.node.is_empty());
            if coming == Some(true) || bound.is_some() {
                reservation.renewed_at = now;
            }
            let expired = now >= reservation.renewed_at + LANDING_TIME && !self.is_settling(reservation, now);
            stranded.extend(holder.filter(|_| expired).map(|key| (key.to_owned(), target.clone())));
            let keep = coming.is_some() && !expired && bound.is_none_or(|pod| self.must_be_vacated(&pod.node));
            dropped |= !keep;
            keep
        });
        self.reservations = reservations;
        stranded.iter().for_each(|(pod, target)| self.did_not_land(pod, target));
        let batches = self.landed_at.len();
        self.landed_at.retain(|_, at| now < *at + SETTLED_AFTER);
        if dropped || self.landed_at.len() < batches && !self.reservations.is_empty() {
            self.schedule.change(Instant::now());
        }
    }

    /// A node opened for the pod, which still waits. That counts against its workload, unless siblings did land.
    pub(super) fn did_not_land(&self, key: &str, target: &Target) {
        let (Target::Launch(name, _), Some(pod)) = (target, self.cache.pod(key)) else { return };
        let Some(launch) = self.records.get(name).filter(|launch| !launch.in_flight()) else { return };
        let mut residents = launch.nodes().iter().flat_map(|node| self.cache.pods_on(node));
        if !residents.any(|other| pod.meta.owner.is_some() && other.meta.owner == pod.meta.owner) {
            self.strike(key, launch);
        }
    }

    pub(super) fn strike(&self, key: &str, launch: &Launch) {
        if let Some(pod) = self.cache.pod(key).filter(|pod| is_waiting(pod)) {
            let decided_at = launch.spec.decided_at.map_or(launch.created_at(), jiff::Timestamp::as_millisecond);
            self.operations.did_not_land(&workload(pod), decided_at);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::launch::{LaunchSpec, LaunchStatus};

    #[test]
    fn an_open_node_keeps_room_for_successors_only_while_its_drain_goes_on() {
        for (phase, draining, now, expected) in [
            (Phase::Registered, false, LANDING_TIME, Expected::Successors),
            (Phase::Ready, true, 0, Expected::Successors),
            (Phase::Ready, false, 0, Expected::Named),
            (Phase::Ready, true, LANDING_TIME, Expected::Nobody),
        ] {
            let mut launch = Launch::new("one", LaunchSpec::default());
            let opened_at = (phase == Phase::Ready).then_some(jiff::Timestamp::UNIX_EPOCH);
            launch.status = Some(LaunchStatus { phase, opened_at, ..LaunchStatus::default() });
            assert_eq!(Expected::by(&launch, draining, now), expected, "{phase:?} at {now}");
        }
    }
}
