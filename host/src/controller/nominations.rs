//! Tells kube-scheduler where each planned pod should go, by `status.nominatedNodeName`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bayplan_objects::Pod;

use super::cache::is_waiting;
use super::fleet::node_of;
use super::jobs::{Subject, then};
use super::watch::status_code;
use super::{Controller, api};

/// The scheduler clears a nomination each time that it fails to place the pod.
const MOST_NOMINATIONS: u32 = 5;

/// What we have told the scheduler about one pod.
pub(super) struct Nomination {
    node: String,
    times: u32,
}

/// The waiting pods that room is kept for, by the name of their Node.
pub(super) type Awaited = HashMap<String, Vec<Arc<Pod>>>;

impl Controller {
    pub(super) fn awaited(&self) -> Awaited {
        let mut awaited = Awaited::new();
        for (key, reservation) in self.reservations.held() {
            let pod = self.cache.pod(key).filter(|pod| is_waiting(pod));
            if let Some((pod, node)) = pod.zip(node_of(&self.records, &reservation.target)) {
                awaited.entry(node.clone()).or_default().push(Arc::clone(pod));
            }
        }
        awaited
    }

    /// Nominates the pods of every node that is open or `opening`. Returns the nodes that still lack one.
    pub(super) fn nominate_pods(&mut self, awaited: &Awaited, opening: &HashSet<String>) -> HashSet<String> {
        let mut unprepared = HashSet::new();
        for (node, pods) in awaited {
            if !(opening.contains(node) || self.is_open(node)) {
                continue;
            }
            for pod in pods.iter().filter(|pod| pod.status.nominated_node != *node) {
                let (current, told) = (&pod.status.nominated_node, self.nominations.get(&pod.key()));
                // A nomination that is not ours comes from preemption.
                let ours = current.is_empty() || told.is_some_and(|told| told.node == *current);
                let times = told.filter(|told| told.node == *node).map_or(0, |told| told.times);
                if ours && times < MOST_NOMINATIONS && !spreads_beside_sibling(pod, pods) {
                    unprepared.insert(node.clone());
                    self.nominate(Arc::clone(pod), Some(Nomination { node: node.clone(), times: times + 1 }));
                }
            }
        }
        self.withdraw_nominations();
        unprepared
    }

    /// Clears our nominations of pods that no longer have a reservation, as they would keep room for ever.
    fn withdraw_nominations(&mut self) {
        let mut stale = Vec::new();
        self.nominations.retain(|key, told| {
            let Some(pod) = self.cache.pod(key).filter(|pod| is_waiting(pod)) else { return false };
            let (reserved, stands) = (self.reservations.of(key).is_some(), pod.status.nominated_node == told.node);
            stale.extend((stands && !reserved).then(|| Arc::clone(pod)));
            reserved || stands
        });
        stale.into_iter().for_each(|pod| self.nominate(pod, None));
    }

    fn nominate(&mut self, pod: Arc<Pod>, nomination: Option<Nomination>) {
        let (client, key) = (self.client.clone(), pod.key());
        self.jobs.start(Subject::Pod(key.clone()), async move {
            let answer = api::nominate(client, &pod, nomination.as_ref().map(|each| each.node.as_str())).await;
            // A nomination is only a hint, so a refusal must not keep a node closed.
            let patched = match answer.as_ref().map_err(status_code) {
                Ok(_) | Err(None | Some(429 | 500..)) => Some(answer?),
                Err(Some(404 | 409 | 422)) => None,
                Err(Some(code)) => {
                    tracing::warn!(pod = key, code, "the API server refuses a nomination");
                    None
                }
            };
            then(move |controller| {
                match nomination {
                    Some(nomination) => controller.nominations.insert(key, nomination),
                    None => controller.nominations.remove(&key),
                };
                patched.into_iter().for_each(|pod| controller.put_written(pod));
            })
        });
    }
}

/// Whether the pod spreads, and a sibling is planned for the same node. The scheduler counts a node's
/// other nominees towards the skew, so such pods would keep each other off it. They go without a nomination.
fn spreads_beside_sibling(pod: &Arc<Pod>, neighbours: &[Arc<Pod>]) -> bool {
    let is_sibling = |other: &Pod| {
        other.meta.namespace == pod.meta.namespace
            && (other.meta.labels == pod.meta.labels || pod.meta.owner.is_some() && other.meta.owner == pod.meta.owner)
    };
    pod.has_hard_spread() && neighbours.iter().any(|other| !Arc::ptr_eq(other, pod) && is_sibling(other))
}
