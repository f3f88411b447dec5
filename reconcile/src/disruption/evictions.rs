//! Chooses the pods to evict now: those that have a place to go, and that their workload can spare.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use bayplan_contract::internal::{bulk, is_expendable};
use bayplan_contract::words::cause;
use bayplan_contract::{Duration, Timestamp};
use bayplan_objects::{Cluster, Pod};

use super::drain::{Drain, Resident};
use super::handovers;
use crate::Call;
use crate::calls::{Purpose, Subject};
use crate::cluster::{Census, Spreads, is_live, workload_of};
use crate::launch::Launches;
use crate::nomination::{Reservations, Target};
use crate::turn::Turn;

/// The priority of `system-cluster-critical`.
const CRITICAL: i32 = 2_000_000_000;
/// How long an eviction may take to show in the cache, and then how long its pod's successor may.
const LONGEST_CALL: Duration = 75_000;
const SUCCESSOR_LAG: Duration = 30_000;
/// How soon to look again for the place of a pod that has none.
const SEARCH_GAP: Duration = 2000;

/// Why a pod is not evicted yet.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Wait {
    /// The API server said so, in these words.
    Refused(String),
    Protected(String),
    NoDestination,
    /// It may serve the pods of an earlier [`tier`].
    Tier,
    /// It has been handed over, and the pod that takes its place is not Ready.
    Successor,
    /// Its workload has as many replicas down as it may.
    Paced(String),
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(why) => f.write_str(why),
            Self::Protected(why) => write!(f, "it {why}"),
            Self::NoDestination => f.write_str("no node can run it yet"),
            Self::Tier => f.write_str("it goes after the pods that it may serve"),
            Self::Successor => f.write_str("its successor is not Ready"),
            Self::Paced(workload) => write!(f, "{workload} has too few Ready replicas to spare it"),
        }
    }
}

/// Whether its workload misses it. The pods of a Job do not stand in for each other, and expendable pods may have no
/// successors to wait for.
pub(crate) fn is_replica(pod: &Pod) -> bool {
    !is_expendable(pod.priority()) && pod.meta.owner.as_ref().is_none_or(|owner| owner.kind != "Job")
}

/// The workload whose share bounds this pod's eviction. A disruption budget takes the place of that.
pub(crate) fn paced_by(pod: &Pod, objects: &Cluster) -> Option<String> {
    let has_budget = || objects.budgets().in_namespace(&pod.meta.namespace).any(|budget| budget.covers(pod));
    (pod.is_ready() && is_replica(pod) && !has_budget()).then(|| workload_of(pod))?
}

/// A node's pods go in this order: ordinary ones, DaemonSets', critical ones, and critical DaemonSets'.
fn tier(pod: &Pod) -> (bool, bool) {
    (pod.priority() >= CRITICAL, pod.is_daemon())
}

/// What the cache may not show yet of our evictions, in any removal.
#[derive(Default)]
pub(super) struct Pace {
    /// By pod key: the UID and workload of each Ready pod that may be on its way out, and when it was asked to go.
    asked: BTreeMap<String, (String, String, Timestamp)>,
    /// By workload: how many replicas it had before its last evictions, and until when that is expected of it.
    sizes: BTreeMap<String, (u32, Timestamp)>,
}

impl Pace {
    pub(super) fn expire(&mut self, cx: &Turn) {
        self.asked.retain(|key, (uid, workload, at)| {
            self.sizes.entry(workload.clone()).and_modify(|(_, until)| *until = cx.now + SUCCESSOR_LAG);
            cx.now < *at + LONGEST_CALL
                && cx.cluster.cache.pod(key).is_some_and(|pod| pod.meta.uid == *uid && is_live(pod))
        });
        self.sizes.retain(|_, (_, until)| cx.now < *until);
    }

    pub(super) fn refused(&mut self, pod: &str) {
        self.asked.remove(pod);
    }

    /// The workload as it will be once our evictions have shown, other than that of `pod`.
    fn census(&self, workload: &str, pod: &str, cx: &Turn) -> Census {
        let mut census = cx.cluster.cache.replicas.of(workload).expected(cx.now);
        let going = self.asked.iter().filter(|(key, (_, each, _))| each == workload && *key != pod).count() as u32;
        census.size = self.sizes.get(workload).map_or(census.size, |(size, _)| census.size.max(*size));
        census.ready = census.ready.saturating_sub(going);
        census
    }

    /// Starts the evictions that may start, and returns why each other pod waits.
    pub(super) fn evict(
        &mut self,
        drain: &Drain,
        reservations: &mut Reservations,
        launches: &Launches,
        cx: &mut Turn,
    ) -> BTreeMap<String, Wait> {
        let (cluster, mut waits) = (cx.cluster, BTreeMap::new());
        let mut first_tiers = BTreeMap::new();
        for Resident { pod, .. } in drain.residents(cluster).filter(|it| it.must_leave(cx) || it.is_shutting_down(cx)) {
            first_tiers.entry(&pod.node).and_modify(|first| *first = tier(pod).min(*first)).or_insert(tier(pod));
        }
        let mut leaving: Vec<_> = drain.residents(cluster).filter(|resident| resident.must_leave(cx)).collect();
        // The scheduler may put a successor in another's room. A small one still fits somewhere after that.
        leaving.sort_by_cached_key(|resident| Reverse(bulk(&resident.pod.requests())));
        // Evictions that race for one budget are retried inside the API server, past our calling them off.
        // So the pods of one owner go one after another.
        let under_way = leaving.iter().filter(|it| cx.calls.is_running(&Subject::Pod(it.pod.key())));
        let mut owners: BTreeSet<_> = under_way.map(|it| &it.pod.meta.owner).collect();
        for resident in leaving {
            let (pod, key) = (resident.pod, resident.pod.key());
            let subject = Subject::Pod(key.clone());
            if !cx.can_call(&subject) || delete_if_due(drain, resident, cx) || owners.contains(&pod.meta.owner) {
                continue;
            }
            let paced = paced_by(pod, &cluster.cache.objects).map(|it| (self.census(&it, &key, cx), it));
            let wait =
                if let Some(why) = cluster.cache.objects.protection(pod, cx.now).filter(|_| !drain.removal.job_over) {
                    Wait::Protected(why)
                } else if pod.handover().is_some() {
                    Wait::Successor
                } else if first_tiers.get(&pod.node).is_some_and(|first| *first < tier(pod)) {
                    Wait::Tier
                } else if let Some(workload) = workload_of(pod).filter(|it| handovers::is_under_way(it, cx)) {
                    Wait::Paced(workload)
                } else if let Some((_, workload)) = paced.as_ref().filter(|(census, _)| !census.can_spare_one()) {
                    Wait::Paced(workload.clone())
                } else if drain.removal.cause != cause::RELEASED
                    && !pod.is_daemon()
                    && (!is_expendable(pod.priority()) || reservations.of(&key).is_some())
                    && !secure_place(pod, reservations, launches, cx)
                {
                    cx.calls.rest(subject, cx.now + SEARCH_GAP);
                    Wait::NoDestination
                } else if let Some(workload) = workload_of(pod).filter(|_| pod.starts_first()) {
                    owners.insert(&pod.meta.owner);
                    handovers::begin(pod, cluster.cache.replicas.of(&workload), cx);
                    continue;
                } else {
                    // A pod that is not Ready is one that its workload lacks, even once it has gone.
                    if let Some(workload) = workload_of(pod) {
                        let size = self.census(&workload, &key, cx).size;
                        self.sizes.insert(workload, (size, cx.now + SUCCESSOR_LAG));
                    }
                    self.asked.extend(paced.map(|(_, workload)| (key, (pod.meta.uid.clone(), workload, cx.now))));
                    owners.insert(&pod.meta.owner);
                    cx.call(subject, purpose(drain, pod), Call::Evict(Arc::clone(pod)));
                    continue;
                };
            waits.insert(key, wait);
        }
        waits
    }
}

/// Whether room is kept for the pod on a node that the scheduler would give its successor.
fn secure_place(pod: &Pod, reservations: &mut Reservations, launches: &Launches, cx: &Turn) -> bool {
    let spreads = Spreads::without(pod, &cx.cluster.cache.objects);
    let suits = |target: &Target| target.host_for(pod, launches, cx).is_some_and(|node| spreads.allow(node));
    let is_unmoved = |key: &str| {
        let is_bound = cx.cluster.cache.pod(key).is_some_and(|other| !other.node.is_empty());
        is_bound && !cx.calls.is_running(&Subject::Pod(key.to_owned()))
    };
    reservations.secure(&pod.key(), suits, is_unmoved)
}

fn purpose(drain: &Drain, pod: &Arc<Pod>) -> Purpose {
    Purpose::Evict { removal: drain.removal.id.clone(), pod: Arc::clone(pod) }
}

/// Deletes a pod, past whatever protects it, once it has only its own grace period left before its node's deadline.
fn delete_if_due(drain: &Drain, Resident { pod, launch, .. }: Resident, cx: &mut Turn) -> bool {
    let left = launch.deadline(cx).map(|deadline| u32::try_from((deadline - cx.now) / 1000).unwrap_or(u32::MAX));
    let Some(left) = left.filter(|left| *left <= pod.grace_seconds().max(1)) else { return false };
    cx.call(Subject::Pod(pod.key()), purpose(drain, pod), Call::DeletePod(Arc::clone(pod), left.max(1)))
}
