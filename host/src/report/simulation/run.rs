//! One run's outcome, in the shape of `-o json`.

use std::collections::BTreeMap;

use bayplan_contract::Duration;
use bayplan_pass::PodReason;
use bayplan_simulator::{Outcome, Scenario};
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::cost::round_price;
use crate::input::TimelineStep;
use crate::report::PriceBasis;
use crate::report::words::{span, total};

const NO_REASON: &str = "the controller has given no reason; its node may be on the way";

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Run {
    pub(super) cost: f64,
    pub(super) evictions: u32,
    pub(super) launches: u32,
    pub(super) lost_pods: u32,
    pub(super) unpriced_machines: u32,
    pub(super) wait_seconds: Waits,
    #[serde(rename = "final")]
    pub(super) end: End,
    pub(super) evictions_by_workload: BTreeMap<String, u32>,
    pub(super) violations: Vec<Violation>,
    pub(super) passes: u32,
    faults: u32,
    pub(super) start: Timestamp,
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    pub(super) duration: Duration,
    pub(super) seed: u64,
    pub(super) policy: Policy,
    pub(super) prices: PriceBasis,
    pub(super) warnings: Vec<String>,
    pub(super) samples: Vec<Sample>,
    /// What sets it apart from the other run, if there is one.
    #[serde(skip)]
    pub(super) label: String,
    #[serde(skip)]
    pub(super) steps: Vec<TimelineStep>,
}

#[derive(Debug, Serialize)]
pub(super) struct Waits {
    pub(super) median: f64,
    pub(super) p95: f64,
    pub(super) max: f64,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct End {
    pub(super) nodes: u32,
    pub(super) hourly_cost: f64,
    pub(super) pending_pods: usize,
    pub(super) pending: Vec<PodReason>,
    pub(super) fleet: Vec<Node>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Node {
    name: String,
    pub(super) pool: String,
    pub(super) instance_type: String,
    zone: String,
    pub(super) capacity_type: String,
}

#[derive(Debug, Serialize)]
pub(super) struct Violation {
    pub(super) invariant: &'static str,
    pub(super) promise: &'static str,
    #[serde(rename = "atSeconds", serialize_with = "as_seconds")]
    pub(super) at: Duration,
    pub(super) detail: String,
    pub(super) trace: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(super) struct Policy {
    pub(super) digest: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Sample {
    #[serde(rename = "atSeconds", serialize_with = "as_seconds")]
    pub(super) at: Duration,
    pub(super) nodes: u32,
    pub(super) hourly_cost: f64,
    waiting: u32,
    pub(super) most_waiting: u32,
    pub(super) evictions: u32,
}

impl Run {
    pub(crate) fn new(
        scenario: &Scenario,
        outcome: Outcome,
        steps: Vec<TimelineStep>,
        prices: PriceBasis,
        digest: String,
    ) -> Self {
        let wait = |percent| seconds(percentile(&outcome.waits, percent));
        Self {
            cost: round_price(outcome.cost),
            evictions: outcome.evictions.values().sum(),
            launches: outcome.launches,
            lost_pods: outcome.lost_pods,
            unpriced_machines: outcome.unpriced_machines,
            wait_seconds: Waits { median: wait(50), p95: wait(95), max: wait(100) },
            end: End::of(&outcome),
            evictions_by_workload: outcome.evictions,
            violations: outcome.violations.into_iter().map(Violation::from).collect(),
            passes: outcome.passes,
            faults: outcome.faults,
            start: Timestamp::from_millisecond(scenario.options.now).unwrap_or_default(),
            duration: scenario.duration,
            seed: scenario.seed,
            policy: Policy { digest },
            prices,
            warnings: outcome.warnings,
            samples: outcome.samples.into_iter().map(Sample::from).collect(),
            label: String::new(),
            steps,
        }
    }

    pub(crate) fn labelled(self, label: &str) -> Self {
        Self { label: label.to_owned(), ..self }
    }

    pub(crate) fn warn_of(&mut self, warnings: &[String]) {
        self.warnings.extend_from_slice(warnings);
    }

    pub(crate) fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn evictions(&self) -> u32 {
        self.evictions
    }

    /// Each broken invariant in a sentence.
    pub(crate) fn breaches(&self) -> impl Iterator<Item = String> {
        self.violations.iter().map(|each| format!("{}: {}", each.title(), each.detail))
    }

    pub(super) fn marked_cost(&self) -> String {
        total(self.cost) + self.cost_mark()
    }

    pub(super) fn cost_mark(&self) -> &'static str {
        if self.unpriced_machines > 0 { "+" } else { "" }
    }
}

impl End {
    fn of(outcome: &Outcome) -> Self {
        let last = outcome.samples.last().copied().unwrap_or_default();
        let pending = outcome.pending.iter().map(|(pod, reason)| PodReason {
            pod: pod.clone(),
            reason: if reason.is_empty() { NO_REASON } else { reason }.to_owned(),
        });
        let fleet = outcome.fleet.iter().map(|(name, (pool, choice))| Node {
            name: name.clone(),
            pool: pool.clone(),
            instance_type: choice.instance_type.clone(),
            zone: choice.zone.clone(),
            capacity_type: choice.capacity_type.clone(),
        });
        Self {
            nodes: last.nodes,
            hourly_cost: round_price(last.hourly_cost),
            pending_pods: outcome.pending.len(),
            pending: pending.collect(),
            fleet: fleet.collect(),
        }
    }
}

impl Violation {
    pub(super) fn title(&self) -> String {
        format!("{} is broken at {}", self.invariant, span(self.at / 1000 * 1000))
    }
}

impl From<bayplan_simulator::Violation> for Violation {
    fn from(bayplan_simulator::Violation { at, invariant, detail, trace }: bayplan_simulator::Violation) -> Self {
        Self { invariant: invariant.name(), promise: invariant.promise(), at, detail, trace }
    }
}

impl From<bayplan_simulator::Sample> for Sample {
    fn from(sample: bayplan_simulator::Sample) -> Self {
        let bayplan_simulator::Sample { at, nodes, hourly_cost, waiting, most_waiting, evictions } = sample;
        Self { at, nodes, hourly_cost: round_price(hourly_cost), waiting, most_waiting, evictions }
    }
}

/// By nearest rank, so it is a wait that some pod had; 0 if no pod waited.
fn percentile(ascending: &[Duration], percent: usize) -> Duration {
    let rank = (ascending.len() * percent).div_ceil(100);
    ascending.get(rank.saturating_sub(1)).copied().unwrap_or_default()
}

fn seconds(milliseconds: Duration) -> f64 {
    milliseconds as f64 / 1000.0
}

fn as_seconds<S: Serializer>(milliseconds: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(seconds(*milliseconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_one_of_the_waits() {
        let waits: Vec<Duration> = (1..=40).collect();
        assert_eq!([50, 95, 100].map(|percent| percentile(&waits, percent)), [20, 38, 40]);
        assert_eq!([percentile(&[7], 50), percentile(&[], 95)], [7, 0]);
    }
}
