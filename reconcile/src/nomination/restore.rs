//! Takes up the reservations of Launches that an earlier leader made.

use bayplan_contract::Timestamp;

use super::landing::LANDING_TIME;
use super::{Nominations, Reservation, Target};
use crate::cluster::is_movable;
use crate::launch::{Launch, Launches, PlannedPod};
use crate::turn::Turn;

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
        let just_opened = launch.status.opened_at.is_some_and(|at| now < at.as_millisecond() + LANDING_TIME);
        if launch.in_flight() || just_opened && draining {
            Self::Successors
        } else if just_opened {
            Self::Named
        } else {
            Self::Nobody
        }
    }
}

impl Nominations {
    /// Has the next round take up what this Launch keeps room for.
    pub(crate) fn restore_later(&mut self, launch: String) {
        self.unrestored.push(launch);
    }

    pub(crate) fn restore(&mut self, launches: &Launches, cx: &Turn) {
        if self.unrestored.is_empty() {
            return;
        }
        for launch in std::mem::take(&mut self.unrestored).iter().filter_map(|name| launches.get(name)) {
            let reservation = |pod: &PlannedPod, target, moves: bool| Reservation {
                target,
                likeness: pod.likeness.clone(),
                renewed_at: cx.now,
                source: cx.cluster.cache.pod(&pod.name).map(|live| live.node.clone()).filter(|node| !node.is_empty()),
                attempt: launch.status.attempt,
                moved_from: moves.then(|| launch.spec.pool.clone()),
            };
            let replaces = launch.spec.replaces.as_ref();
            let expected = Expected::by(launch, replaces.is_some_and(|id| launches.has_removal(id)), cx.now);
            for pod in &launch.spec.pods {
                let target = Target::Launch(launch.name.clone(), pod.host);
                self.restore_one(&pod.name, reservation(pod, target, replaces.is_some()), expected, launches, cx);
            }
            for destination in launch.status.removal.iter().flat_map(|removal| &removal.placements) {
                for pod in &destination.pods {
                    let kept = reservation(pod, Target::Node(destination.node.clone()), true);
                    self.restore_one(&pod.name, kept, Expected::Successors, launches, cx);
                }
            }
        }
        for (key, pod) in cx.cluster.cache.waiting_pods() {
            self.reservations.inherit(key, || pod.likeness(), cx.now);
        }
    }

    fn restore_one(&mut self, key: &str, reservation: Reservation, expected: Expected, launches: &Launches, cx: &Turn) {
        let Some(live) = cx.cluster.cache.pod(key).filter(|live| is_movable(live)) else {
            if expected == Expected::Successors {
                self.reservations.leave_vacant(reservation);
            }
            return;
        };
        let still_to_come = if live.node.is_empty() {
            expected != Expected::Nobody
        } else {
            launches.is_displaced(live, cx.cluster) && reservation.target.node(launches) != Some(&live.node)
        };
        if still_to_come {
            self.reservations.hold(key.to_owned(), reservation);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::{LaunchStatus, Phase};

    #[test]
    fn an_open_node_keeps_room_for_successors_only_while_its_drain_goes_on() {
        for (phase, draining, now, expected) in [
            (Phase::Registered, false, LANDING_TIME, Expected::Successors),
            (Phase::Ready, true, 0, Expected::Successors),
            (Phase::Ready, false, 0, Expected::Named),
            (Phase::Ready, true, LANDING_TIME, Expected::Nobody),
        ] {
            let opened_at = (phase == Phase::Ready).then_some(jiff::Timestamp::UNIX_EPOCH);
            let launch =
                Launch { status: LaunchStatus { phase, opened_at, ..Default::default() }, ..Launch::default() };
            assert_eq!(Expected::by(&launch, draining, now), expected, "{phase:?} at {now}");
        }
    }
}
