//! How many replicas each workload has, and how many of them are Ready.

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::{Duration, Timestamp};
use bayplan_objects::Pod;

use super::is_live;

/// How long after a pod has gone we take it that a successor is coming.
const REPLACED_WITHIN: Duration = 5000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Census {
    pub(crate) size: u32,
    pub(crate) ready: u32,
    pub(crate) unbound: u32,
    /// When one of its pods was last bound.
    pub(crate) bound_at: Timestamp,
    /// Its size before it last lost pods, and until when that is expected of it.
    former: (u32, Timestamp),
}

impl Census {
    /// With the successors that we may not have seen yet.
    pub(crate) fn expected(self, now: Timestamp) -> Self {
        let (size, until) = self.former;
        Self { size: if now < until { self.size.max(size) } else { self.size }, ..self }
    }

    /// How many replicas a move may have down at once.
    pub(crate) fn share(self) -> u32 {
        (self.size / 4).max(1)
    }

    /// Whether one more Ready replica may go.
    pub(crate) fn can_spare_one(self) -> bool {
        self.size.saturating_sub(self.ready) < self.share()
    }
}

/// `NAMESPACE/KIND/NAME` of what the pod is a replica of. The ReplicaSets of a Deployment count as one.
pub(crate) fn workload_of(pod: &Pod) -> Option<String> {
    let owner = pod.meta.owner.as_ref().filter(|_| !pod.is_node_bound())?;
    let (kind, name) = pod.deployment().map_or((&*owner.kind, &*owner.name), |(name, _)| ("Deployment", name));
    Some(workload_name(&pod.meta.namespace, kind, name))
}

pub(crate) fn workload_name(namespace: &str, kind: &str, name: &str) -> String {
    [namespace, "/", kind, "/", name].concat()
}

#[derive(Default)]
pub(crate) struct Replicas {
    by_workload: BTreeMap<String, Census>,
    /// The workloads that can spare no replica.
    short: BTreeSet<String>,
}

impl Replicas {
    pub(crate) fn of(&self, workload: &str) -> Census {
        self.by_workload.get(workload).copied().unwrap_or_default()
    }

    /// How many replicas all workloads have together.
    pub(crate) fn total(&self) -> u32 {
        self.by_workload.values().map(|census| census.size).sum()
    }

    /// The share of each workload that these pods are.
    pub(crate) fn shares<'a>(&self, pods: impl Iterator<Item = &'a Pod>) -> Vec<(String, f64)> {
        let mut counts = BTreeMap::<String, f64>::new();
        pods.filter(|pod| is_live(pod)).filter_map(workload_of).for_each(|it| *counts.entry(it).or_default() += 1.0);
        let share = |workload: &str, count: f64| (count / f64::from(self.of(workload).size.max(1))).min(1.0);
        counts.iter().map(|(workload, count)| (workload.clone(), share(workload, *count))).collect()
    }

    pub(crate) fn short(&self) -> &BTreeSet<String> {
        &self.short
    }

    pub(super) fn track(&mut self, before: Option<&Pod>, after: Option<&Pod>, now: Timestamp) {
        let is_bound = before.zip(after).is_some_and(|(before, after)| before.node != after.node);
        for (pod, sign) in [(after, 1), (before, -1)] {
            // A StatefulSet makes a pod's successor only once it has gone.
            let counts = |pod: &&Pod| {
                is_live(pod) || !pod.is_done() && pod.meta.owner.as_ref().is_some_and(|it| it.kind == "StatefulSet")
            };
            let Some((pod, workload)) = pod.filter(counts).and_then(|pod| Some((pod, workload_of(pod)?))) else {
                continue;
            };
            let mut census = self.of(&workload);
            if sign < 0 && after.filter(counts).is_none() {
                census.former = (census.expected(now).size, now + REPLACED_WITHIN);
            }
            census.size = census.size.saturating_add_signed(sign);
            census.ready = census.ready.saturating_add_signed(sign * i32::from(is_live(pod) && pod.is_ready()));
            census.unbound = census.unbound.saturating_add_signed(sign * i32::from(pod.node.is_empty()));
            census.bound_at = if is_bound { now } else { census.bound_at };
            if census.can_spare_one() {
                self.short.remove(&workload);
            } else {
                self.short.insert(workload.clone());
            }
            match census.size {
                0 => self.by_workload.remove(&workload),
                _ => self.by_workload.insert(workload, census),
            };
        }
    }
}
