//! Makes a plan come true under a scheduler that has not seen it: keeps room for pods, nominates them,
//! and opens their nodes.

mod hints;
mod landing;
mod opening;
mod reservations;
mod restore;
mod rivals;

use std::collections::BTreeMap;
use std::sync::Arc;

use bayplan_contract::Timestamp;
use bayplan_objects::{Node, Pod};

use crate::breakers::Breakers;
use crate::cluster::is_live;
use crate::launch::{Launch, Launches, PlannedPod, Transition};
use crate::turn::Turn;
use crate::{Failure, Reply};
pub(crate) use reservations::{Reservation, Reservations, Target};

#[derive(Default)]
pub(crate) struct Nominations {
    pub(crate) reservations: Reservations,
    hints: hints::Hints,
    opening: opening::Opening,
    /// When a planned pod was last bound to a node of each batch that has yet to settle, by its `decided_at`.
    landed_at: BTreeMap<Option<jiff::Timestamp>, Timestamp>,
    /// Launches that we have read, and whose reservations we have yet to take up.
    unrestored: Vec<String>,
}

/// A pod that is going, or has been handed over, leaves its room to a successor.
fn keeps_its_room(pod: &Pod) -> bool {
    is_live(pod) && pod.handover().is_none()
}

impl Target {
    /// The name of the Node that it stands for, once there is one.
    pub(crate) fn node<'a>(&'a self, launches: &'a Launches) -> Option<&'a String> {
        match self {
            Self::Node(name) => Some(name),
            Self::Launch(name, host) => launches.get(name)?.status.nodes.get(*host as usize),
        }
    }

    pub(crate) fn launch<'a>(&self, launches: &'a Launches, cx: &Turn) -> Option<&'a Arc<Launch>> {
        match self {
            Self::Launch(name, _) => launches.get(name),
            Self::Node(node) => launches.of_node(node, cx.cluster),
        }
    }

    /// Its Node, if that could run the pod now, were it open.
    pub(crate) fn host_for<'a>(&self, pod: &Pod, launches: &Launches, cx: &Turn<'a>) -> Option<&'a Node> {
        let name = self.node(launches).filter(|name| !launches.is_leaving(name, cx.cluster))?;
        let node = cx.cluster.cache.node(name)?;
        cx.cluster.can_run(node, launches.of_node(name, cx.cluster), pod).then_some(node)
    }

    /// Whether it has yet to take pods. None if it never will.
    pub(crate) fn is_coming(&self, launches: &Launches, cx: &Turn) -> Option<bool> {
        if let Self::Launch(name, _) = self
            && launches.get(name).filter(|launch| launch.is_staying())?.in_flight()
        {
            return Some(true);
        }
        let name = self.node(launches)?;
        let node = cx.cluster.cache.node(name).filter(|_| !launches.is_leaving(name, cx.cluster));
        let incoming = || cx.cluster.provider.incoming.iter().any(|node| node.name == *name).then_some(true);
        node.map(|node| launches.is_starting(node, cx)).or_else(incoming)
    }
}

impl Nominations {
    /// How many pods the next round will look at.
    pub(crate) fn backlog(&self) -> usize {
        self.reservations.len() + self.hints.len()
    }

    /// Keeps room for a pod. `moves` says whether a removal sends it there.
    pub(crate) fn reserve(&mut self, pod: &PlannedPod, target: Target, moves: bool, launches: &Launches, cx: &Turn) {
        let earlier = self.reservations.of(&pod.name);
        let same = |other: &Target| {
            *other == target || other.node(launches).is_some_and(|node| Some(node) == target.node(launches))
        };
        if earlier.is_some_and(|earlier| same(&earlier.target)) {
            return;
        }
        let live = cx.cluster.cache.pod(&pod.name).filter(|live| keeps_its_room(live));
        let source = live.map(|live| live.node.clone()).filter(|node| !node.is_empty());
        let drained = source.as_ref().filter(|_| moves).and_then(|node| launches.of_node(node, cx.cluster));
        let moved_from = drained.map(|it| it.spec.pool.clone()).or(earlier.and_then(|it| it.moved_from.clone()));
        let attempt = target.launch(launches, cx).map_or(0, |launch| launch.status.attempt);
        let reservation =
            Reservation { target, attempt, likeness: pod.likeness.clone(), renewed_at: cx.now, source, moved_from };
        match live {
            Some(_) => self.reservations.hold(pod.name.clone(), reservation),
            None => self.reservations.leave_vacant(reservation),
        }
    }

    /// Keeps the reservations in step with a pod that has come, changed or gone.
    pub(crate) fn follow_pod(&mut self, key: &str, pod: Option<&Pod>, launches: &Launches, cx: &mut Turn) {
        let is_reserved = self.reservations.of(key).is_some();
        let is_nominated = |pod: &Pod| pod.node.is_empty() && !pod.status.nominated_node.is_empty();
        if is_reserved && !pod.is_some_and(is_nominated) {
            self.opening.scheduler_active_at = cx.now;
        }
        match pod.filter(|pod| keeps_its_room(pod)) {
            None => self.reservations.vacate(key, cx.now),
            Some(pod) if pod.node.is_empty() => self.reservations.inherit(key, || pod.likeness(), cx.now),
            Some(pod) if is_reserved && !launches.is_displaced(pod, cx.cluster) => {
                self.reservations.land(key, |target| target.node(launches) == Some(&pod.node));
                launches.of_node(&pod.node, cx.cluster).into_iter().for_each(|launch| self.note_landing(launch, cx));
            }
            Some(_) => {}
        }
    }

    /// Drops room that is no longer wanted, nominates pods, and opens the nodes whose turn it is.
    /// `held_back` are the removals whose replacements must stay closed.
    pub(crate) fn reconcile(
        &mut self,
        held_back: &[String],
        launches: &mut Launches,
        breakers: &mut Breakers,
        cx: &mut Turn,
    ) {
        self.expire(launches, breakers, cx);
        let awaited = hints::awaited(&self.reservations, launches, cx);
        let step = self.opening.present_step(&self.reservations, &awaited, held_back, launches, cx);
        let nodes = step.iter().flat_map(|launch| &launch.status.nodes).collect();
        let is_prepared = self.hints.nominate(&awaited, &nodes, cx);
        self.hints.withdraw_stale(&self.reservations, cx);
        if self.opening.may_open(is_prepared && !step.is_empty(), cx.now) {
            for launch in &step {
                launches.transition(launch, Transition::Opened, cx);
                self.note_landing(launch, cx);
            }
        }
    }

    /// Takes in the end of a nomination.
    pub(crate) fn nominated(
        &mut self,
        (pod, node, times): (String, Option<String>, u32),
        reply: Result<Reply, Failure>,
    ) -> Result<(), Failure> {
        self.hints.replied(pod, node, times, reply)
    }
}
