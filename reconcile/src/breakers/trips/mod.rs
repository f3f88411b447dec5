//! What the breakers have counted, and which have tripped. This is the `breakers` key of the stored state.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use bayplan_contract::{Choice, Launch, Move, Snapshot};
use bayplan_objects::Pod;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::stored::ALL;

const RATE_WINDOW: SignedDuration = SignedDuration::from_mins(1);
/// How long a cap shows as tripped after it last held a launch back.
const CAP_TIME: SignedDuration = SignedDuration::from_mins(5);
const STRIKES: u32 = 3;
/// How long a strike counts, and a workload stays stopped.
const WORKLOAD_TIME: SignedDuration = SignedDuration::from_mins(30);
/// A strike is often found by the pass that decides the next launch, which is then this much older at most.
const PASS_TIME: SignedDuration = SignedDuration::from_secs(10);
/// What adding prices can leave in the last digits.
const PRICE_NOISE: f64 = 5e-7;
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
}

impl Breaker {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Nodes, Self::Cost, Self::Rate, Self::Workload];
    const CAPS: [Self; 3] = [Self::Nodes, Self::Cost, Self::Rate];

    /// Its label in metrics, which for a cap is also its breaker's name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Nodes => "nodes",
            Self::Cost => "cost",
            Self::Rate => "rate",
            Self::Workload => "workload",
        }
    }

    /// The kind of the breaker with this name.
    pub fn of(name: &str) -> Self {
        Self::CAPS.into_iter().find(|cap| cap.as_str() == name).unwrap_or(Self::Workload)
    }
}

/// Limits on the whole fleet. The flags of `bayplan run` document them.
#[derive(Clone, Debug)]
pub struct Caps {
    /// `--max-nodes`.
    pub max_nodes: usize,
    /// `--max-hourly-cost`.
    pub max_hourly_cost: Option<f64>,
    /// `--unpriced-cost`.
    pub unpriced_cost: Option<f64>,
    /// `--max-launches-per-minute`.
    pub max_launches_per_minute: u32,
}

impl Default for Caps {
    fn default() -> Self {
        Self { max_nodes: 1000, max_hourly_cost: None, unpriced_cost: None, max_launches_per_minute: 300 }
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
    /// By name: `nodes`, `cost`, `rate`, or a workload's.
    pub tripped: BTreeMap<String, Trip>,
    /// Those of the last minute, oldest first.
    launches: Vec<Admitted>,
    /// By workload.
    strikes: BTreeMap<String, Strikes>,
}

/// The nodes that one pass was allowed to launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Admitted {
    time: Timestamp,
    nodes: usize,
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

#[derive(Debug, Default)]
pub(super) struct Admission {
    pub(super) moves: Vec<Move>,
    /// The breaker that stopped each of the others.
    pub(super) held_back: Vec<Breaker>,
}

impl Trips {
    /// Lets through, in order, the moves that fit under the caps. A move goes whole or not at all.
    ///
    /// Nodes that a move removes still count: they run, and are paid for, beside their replacements.
    pub(super) fn admit(&mut self, caps: &Caps, snapshot: &Snapshot, moves: Vec<Move>, now: Timestamp) -> Admission {
        self.expire(now);
        let ours = || snapshot.nodes.iter().filter(|node| node.pool.is_some());
        let mut nodes = ours().count();
        let mut cost: f64 = ours().filter_map(|node| node.price.or(caps.unpriced_cost)).sum();
        let earlier = self.launches.iter().fold(0, |sum: usize, each| sum.saturating_add(each.nodes));
        let (mut launched, mut reasons, mut admission) = (0, BTreeMap::new(), Admission::default());
        for mut step in moves {
            let count = step.launches.len();
            let price: Option<f64> = step.launches.iter().map(|launch| caps.price(snapshot, &launch.choice)).sum();
            let recent = earlier.saturating_add(launched);
            match caps.objection(count, nodes, price.map(|price| cost + price), recent) {
                Some((breaker, reason)) => {
                    admission.held_back.push(breaker);
                    reasons.entry(breaker).or_insert(reason);
                }
                None => {
                    (nodes, launched, cost) = (nodes + count, launched + count, cost + price.unwrap_or(0.0));
                    step.launches.iter_mut().for_each(|launch| caps.trim_alternatives(snapshot, launch));
                    admission.moves.push(step);
                }
            }
        }
        if launched > 0 {
            self.launches.push(Admitted { time: now, nodes: launched });
        }
        for breaker in Breaker::CAPS {
            let oldest = self.launches.first().filter(|_| breaker == Breaker::Rate);
            let until = oldest.map_or(after(now, CAP_TIME), |oldest| after(oldest.time, RATE_WINDOW));
            match reasons.remove(&breaker) {
                Some(reason) => self.trip(breaker.as_str(), reason, now, until),
                None => drop(self.tripped.remove(breaker.as_str())),
            }
        }
        admission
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
    }

    fn trip(&mut self, name: &str, reason: String, now: Timestamp, until: Timestamp) {
        let since = self.tripped.get(name).map_or(now, |trip| trip.since);
        self.tripped.insert(name.to_owned(), Trip { since, until, reason });
    }
}

fn after(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

impl Caps {
    fn price(&self, snapshot: &Snapshot, choice: &Choice) -> Option<f64> {
        snapshot.offering(choice).and_then(|(_, offering)| offering.price).or(self.unpriced_cost)
    }

    /// Why `count` more nodes may not be launched. `cost` includes them, and is none if one has no price.
    fn objection(&self, count: usize, nodes: usize, cost: Option<f64>, recent: usize) -> Option<(Breaker, String)> {
        if count == 0 {
            return None;
        }
        if nodes + count > self.max_nodes {
            return Some((Breaker::Nodes, format!("more nodes would exceed --max-nodes {}", self.max_nodes)));
        }
        match (self.max_hourly_cost, cost) {
            (Some(_), None) => {
                let reason = "a node of unknown price cannot be launched under a cost cap without --unpriced-cost";
                return Some((Breaker::Cost, reason.to_owned()));
            }
            (Some(cap), Some(cost)) if cost > cap + PRICE_NOISE => {
                return Some((Breaker::Cost, format!("more nodes would exceed --max-hourly-cost {cap}")));
            }
            _ => {}
        }
        // A slice that is larger than the rate could otherwise never start; it gets a minute to itself.
        let rate = self.max_launches_per_minute;
        (recent > 0 && recent.saturating_add(count) > rate as usize)
            .then(|| (Breaker::Rate, format!("more launches would exceed --max-launches-per-minute {rate}")))
    }

    /// A stock-out must not carry the fleet over the cost cap. A dearer offering gets its turn in a later pass.
    fn trim_alternatives(&self, snapshot: &Snapshot, launch: &mut Launch) {
        if self.max_hourly_cost.is_some() {
            let admitted = self.price(snapshot, &launch.choice);
            launch.alternatives.retain(|choice| self.price(snapshot, choice).is_some_and(|it| Some(it) <= admitted));
        }
    }
}
