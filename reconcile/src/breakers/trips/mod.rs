//! What the breakers have counted, and which have tripped. This is the `breakers` key of the stored state.

mod caps;
mod churn;
mod narrowing;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use bayplan_contract::{Move, Snapshot};
use bayplan_objects::Pod;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::stored::ALL;
pub use caps::Caps;
pub(super) use churn::CHURN;
pub(crate) use churn::is_by_choice;
pub(crate) use narrowing::{buys_for_waiting, is_purchase};

const RATE_WINDOW: SignedDuration = SignedDuration::from_mins(1);
/// How long a cap shows as tripped after it last held a launch back.
const CAP_TIME: SignedDuration = SignedDuration::from_mins(5);
const STRIKES: u32 = 3;
/// How long a strike counts, and a workload stays stopped.
const WORKLOAD_TIME: SignedDuration = SignedDuration::from_mins(30);
/// A strike is often found by the pass that decides the next launch, which is then this much older at most.
const PASS_TIME: SignedDuration = SignedDuration::from_secs(10);
/// Keeps the state well inside a ConfigMap.
const MOST_WORKLOADS: usize = 500;

/// A kind of breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breaker {
    /// The cap on nodes.
    Nodes,
    /// The cap on cost.
    Cost,
    /// The cap on launches a minute.
    Rate,
    /// That of a workload whose pods do not land.
    Workload,
    /// That of a workload or a pool that is moved too often.
    Churn,
}

impl Breaker {
    /// Every kind.
    pub const ALL: [Self; 5] = [Self::Nodes, Self::Cost, Self::Rate, Self::Workload, Self::Churn];
    const CAPS: [Self; 3] = [Self::Nodes, Self::Cost, Self::Rate];

    /// Its label in metrics, which for a cap is also its breaker's name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Nodes => "nodes",
            Self::Cost => "cost",
            Self::Rate => "rate",
            Self::Workload => "workload",
            Self::Churn => "churn",
        }
    }

    /// The kind of the breaker with this name.
    pub fn of(name: &str) -> Self {
        let other = if name.starts_with(CHURN) { Self::Churn } else { Self::Workload };
        Self::CAPS.into_iter().find(|cap| cap.as_str() == name).unwrap_or(other)
    }
}

/// A pod's controller, or the pod itself if it has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Workload {
    pub(crate) namespace: String,
    pub(crate) kind: String,
    pub(crate) name: String,
}

impl Workload {
    pub(crate) fn of(pod: &Pod) -> Self {
        let (kind, name) = pod.meta.owner.as_ref().map_or(("Pod", &pod.meta.name), |owner| (&owner.kind, &owner.name));
        Self { namespace: pod.meta.namespace.clone(), kind: kind.to_owned(), name: name.clone() }
    }

    /// What stand-ins stand in for, from a title that ends in `KIND NAMESPACE/NAME`.
    pub(crate) fn titled(title: &str) -> Self {
        let mut words = title.rsplit(' ');
        let (namespace, name) = words.next().and_then(|key| key.split_once('/')).unwrap_or_default();
        Self {
            namespace: namespace.to_owned(),
            kind: words.next().unwrap_or_default().to_owned(),
            name: name.to_owned(),
        }
    }
}

/// The name of its breaker.
impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}/{}", self.namespace, self.kind, self.name)
    }
}

/// The state of every breaker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trips {
    /// By name: `nodes`, `cost`, `rate`, a workload's, or `churn:` and a workload's or `pool/NAME`.
    pub tripped: BTreeMap<String, Trip>,
    /// Those of the last minute, oldest first.
    launches: Vec<Admitted>,
    /// By workload.
    strikes: BTreeMap<String, Strikes>,
    /// By breaker: when the moves so far will have been paid off.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    churn: BTreeMap<String, Timestamp>,
}

/// The nodes that one pass was allowed to launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Admitted {
    time: Timestamp,
    nodes: usize,
    /// How many of them have failed.
    #[serde(default)]
    failed: usize,
}

/// How often a workload has failed to land.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Strikes {
    count: u32,
    last: Timestamp,
    /// When the launch that failed last was decided.
    launched_at: Timestamp,
}

/// A breaker that has tripped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trip {
    /// When it did.
    pub since: Timestamp,
    /// When it closes by itself.
    pub until: Timestamp,
    /// Why.
    pub reason: String,
}

/// A move, with what the breakers need to know of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Proposal {
    pub(crate) step: Move,
    /// Whether it is for a workload whose launches have lately failed.
    pub(crate) is_retry: bool,
    /// The share that it disturbs of each workload and pool.
    pub(crate) disturbs: Vec<(String, f64)>,
}

#[derive(Debug, Default)]
pub(crate) struct Admission {
    pub(crate) moves: Vec<Move>,
    /// The others, each with the breaker that stopped it and why.
    pub(crate) held_back: Vec<(Move, Breaker, String)>,
}

impl Trips {
    /// Lets through, in order, the moves that fit under the caps. A move goes whole or not at all.
    ///
    /// Nodes that a move removes still count: they run, and are paid for, beside their replacements.
    pub(super) fn admit(
        &mut self,
        caps: &Caps,
        snapshot: &Snapshot,
        proposals: Vec<Proposal>,
        now: Timestamp,
    ) -> Admission {
        self.expire(now);
        let mut nodes = caps::our_nodes(snapshot).count();
        let mut cost = caps.cost_of(snapshot);
        let sum = |count: fn(&Admitted) -> usize| self.launches.iter().map(count).fold(0, usize::saturating_add);
        let (earlier, failed) = (sum(|each| each.nodes), sum(|each| each.failed));
        let (mut launched, mut admission) = (0, Admission::default());
        for Proposal { step, is_retry, disturbs } in proposals {
            let count = step.launches.len();
            let price: Option<f64> = step.launches.iter().map(|launch| caps.price(snapshot, &launch.choice)).sum();
            // Launches that have failed hold back only those that are likely to fail too.
            let recent = earlier.saturating_add(launched).saturating_sub(if is_retry { 0 } else { failed });
            if let Some((breaker, reason)) = caps.objection(count, nodes, price.map(|price| cost + price), recent) {
                admission.held_back.push((step, breaker, reason));
            } else if !self.can_bear(caps, &disturbs, now) {
                admission.held_back.push((step, Breaker::Churn, "more moves would exceed --max-churn".to_owned()));
            } else {
                self.bear(caps, &disturbs, now);
                (nodes, launched, cost) = (nodes + count, launched + count, cost + price.unwrap_or(0.0));
                admission.moves.push(step);
            }
        }
        for launch in admission.moves.iter_mut().flat_map(|step| &mut step.launches) {
            cost += caps.trim_alternatives(snapshot, launch, cost);
        }
        if launched > 0 {
            self.launches.push(Admitted { time: now, nodes: launched, failed: 0 });
        }
        for breaker in Breaker::CAPS {
            let oldest = self.launches.first().filter(|_| breaker == Breaker::Rate);
            let until = oldest.map_or(after(now, CAP_TIME), |oldest| after(oldest.time, RATE_WINDOW));
            match admission.held_back.iter().find(|(_, by, _)| *by == breaker) {
                Some((.., reason)) => self.trip(breaker.as_str(), reason.clone(), now, until),
                None => drop(self.tripped.remove(breaker.as_str())),
            }
        }
        admission
    }

    /// Notes that this many of the nodes that were admitted at or after `decided_at` will not come.
    pub(super) fn launch_failed(&mut self, nodes: usize, decided_at: Timestamp) {
        let admitted = self.launches.iter_mut().find(|each| each.time >= decided_at);
        if let Some(admitted) = admitted.filter(|each| each.time < after(decided_at, PASS_TIME)) {
            admitted.failed = admitted.nodes.min(admitted.failed.saturating_add(nodes));
        }
    }

    /// Counts a strike, unless the launch was already under way at the last one: a batch fails only once.
    pub(super) fn did_not_land(&mut self, workload: &Workload, launched_at: Timestamp, now: Timestamp) {
        let (name, former) = (workload.to_string(), self.strikes.get(&workload.to_string()));
        let is_new =
            |former: &Strikes| launched_at > former.launched_at && after(launched_at, PASS_TIME) >= former.last;
        if !former.is_none_or(is_new) || self.tripped.contains_key(&name) {
            return;
        }
        let count = former.map_or(1, |former| former.count.saturating_add(1));
        self.strikes.insert(name.clone(), Strikes { count, last: now, launched_at });
        if count >= STRIKES {
            let reason = format!("its pods got nodes {STRIKES} times and did not land on them");
            self.trip(&name, reason, now, after(now, WORKLOAD_TIME));
        }
        if self.strikes.len() > MOST_WORKLOADS {
            let oldest = self
                .strikes
                .iter()
                .min_by_key(|(_, strikes)| (strikes.count, strikes.last))
                .map(|(name, _)| name.clone());
            oldest.iter().for_each(|name| self.reset(name));
        }
    }

    pub(super) fn expire(&mut self, now: Timestamp) {
        self.tripped.retain(|_, trip| now < trip.until);
        self.launches.retain(|each| now < after(each.time, RATE_WINDOW));
        self.strikes.retain(|_, strikes| now < after(strikes.last, WORKLOAD_TIME));
        self.expire_churn(now);
    }

    /// Forgets what `name` has counted. A cap trips again if it is still reached.
    pub(super) fn reset(&mut self, name: &str) {
        if name == ALL {
            *self = Self::default();
        } else if Breaker::of(name) == Breaker::Rate {
            self.launches.clear();
        }
        self.tripped.remove(name);
        self.strikes.remove(name);
        self.churn.remove(name);
    }

    fn trip(&mut self, name: &str, reason: String, now: Timestamp, until: Timestamp) {
        let since = self.tripped.get(name).map_or(now, |trip| trip.since);
        self.tripped.insert(name.to_owned(), Trip { since, until, reason });
    }
}

fn after(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
