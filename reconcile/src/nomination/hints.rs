//! Tells kube-scheduler where each planned pod should go, by `status.nominatedNodeName`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_objects::Pod;

use super::Reservations;
use crate::calls::{Purpose, Subject};
use crate::cluster::{is_closed, is_waiting};
use crate::launch::Launches;
use crate::turn::Turn;
use crate::{Call, Failure, Reply};

/// The scheduler clears a nomination each time that it fails to place the pod.
const MOST_NOMINATIONS: u32 = 5;

/// What we have told the scheduler, by pod key: the node, and how often.
#[derive(Default)]
pub(super) struct Hints(BTreeMap<String, (String, u32)>);

/// The waiting pods that room is kept for, by the name of their Node.
pub(super) type Awaited = BTreeMap<String, Vec<Arc<Pod>>>;

pub(super) fn awaited(reservations: &Reservations, launches: &Launches, cx: &Turn) -> Awaited {
    let mut awaited = Awaited::new();
    for (key, reservation) in reservations.held() {
        let pod = cx.cluster.cache.pod(key).filter(|pod| is_waiting(pod));
        if let Some((pod, node)) = pod.zip(reservation.target.node(launches)) {
            awaited.entry(node.clone()).or_default().push(Arc::clone(pod));
        }
    }
    awaited
}

impl Hints {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Nominates the pods of every node that is open or `opening`. Returns whether the latter lack none.
    pub(super) fn nominate(&self, awaited: &Awaited, opening: &BTreeSet<&String>, cx: &mut Turn) -> bool {
        let mut is_prepared = true;
        for (node, pods) in awaited {
            if !opening.contains(node) && cx.cluster.cache.node(node).is_none_or(|node| is_closed(node)) {
                continue;
            }
            for pod in pods.iter().filter(|pod| pod.status.nominated_node != *node) {
                let (current, told) = (&pod.status.nominated_node, self.0.get(&pod.key()));
                // A nomination that is not ours comes from preemption.
                let ours = current.is_empty() || told.is_some_and(|(told, _)| told == current);
                let times = told.filter(|(told, _)| told == node).map_or(0, |(_, times)| *times);
                if ours && times < MOST_NOMINATIONS && !spreads_beside_sibling(pod, pods) {
                    is_prepared &= !opening.contains(node);
                    send(pod, Some(node.clone()), times + 1, cx);
                }
            }
        }
        is_prepared
    }

    /// Clears our nominations of pods that no longer have a reservation, as they would keep room for ever.
    pub(super) fn withdraw_stale(&mut self, reservations: &Reservations, cx: &mut Turn) {
        self.0.retain(|key, (told, _)| {
            let Some(pod) = cx.cluster.cache.pod(key).filter(|pod| is_waiting(pod)) else { return false };
            let (reserved, stands) = (reservations.of(key).is_some(), pod.status.nominated_node == *told);
            if stands && !reserved {
                send(pod, None, 0, cx);
            }
            reserved || stands
        });
    }

    /// A nomination is only a hint, so a refusal must not keep a node closed.
    pub(super) fn replied(
        &mut self,
        pod: String,
        node: Option<String>,
        times: u32,
        reply: Result<Reply, Failure>,
    ) -> Result<(), Failure> {
        match reply.as_ref().map_err(Failure::code) {
            Ok(_) | Err(Some(404 | 409 | 422)) => {}
            Err(None | Some(429 | 500..)) => return reply.map(drop),
            Err(Some(code)) => tracing::warn!(pod, code, "the API server refuses a nomination"),
        }
        match node {
            Some(node) => self.0.insert(pod, (node, times)),
            None => self.0.remove(&pod),
        };
        Ok(())
    }
}

fn send(pod: &Arc<Pod>, node: Option<String>, times: u32, cx: &mut Turn) {
    let purpose = Purpose::Nominate { pod: pod.key(), node: node.clone(), times };
    cx.call(Subject::Pod(pod.key()), purpose, Call::Nominate(Arc::clone(pod), node));
}

/// Whether the pod spreads, and a sibling is planned for the same node. The scheduler counts a node's
/// other nominees towards the skew, so such pods would keep each other off it. They go without a nomination.
pub(super) fn spreads_beside_sibling(pod: &Arc<Pod>, neighbours: &[Arc<Pod>]) -> bool {
    let is_sibling = |other: &Pod| {
        other.meta.namespace == pod.meta.namespace
            && (other.meta.labels == pod.meta.labels || pod.meta.owner.is_some() && other.meta.owner == pod.meta.owner)
    };
    pod.has_hard_spread() && neighbours.iter().any(|other| !Arc::ptr_eq(other, pod) && is_sibling(other))
}
