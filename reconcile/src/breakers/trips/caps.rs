//! The limits that an operator sets on the whole fleet.

use bayplan_contract::{Choice, Launch, Node, Snapshot};

use super::Breaker;

/// What adding prices can leave in the last digits.
const PRICE_NOISE: f64 = 5e-7;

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
    /// `--max-churn`.
    pub max_churn: u32,
}

impl Default for Caps {
    fn default() -> Self {
        Self { max_nodes: 1000, max_hourly_cost: None, unpriced_cost: None, max_launches_per_minute: 300, max_churn: 3 }
    }
}

/// The nodes and launches that the caps count.
pub(super) fn our_nodes(snapshot: &Snapshot) -> impl Iterator<Item = &Node> {
    snapshot.nodes.iter().filter(|node| node.pool.is_some())
}

impl Caps {
    pub(super) fn price(&self, snapshot: &Snapshot, choice: &Choice) -> Option<f64> {
        snapshot.offering(choice).and_then(|(_, offering)| offering.price).or(self.unpriced_cost)
    }

    /// Why `count` more nodes may not be launched. `cost` includes them, and is none if one has no price.
    pub(super) fn objection(
        &self,
        count: usize,
        nodes: usize,
        cost: Option<f64>,
        recent: usize,
    ) -> Option<(Breaker, String)> {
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
            (Some(cap), Some(cost)) if !self.affords(cost) => {
                return Some((Breaker::Cost, format!("more nodes would exceed --max-hourly-cost {cap}")));
            }
            _ => {}
        }
        // A slice that is larger than the rate could otherwise never start; it gets a minute to itself.
        let rate = self.max_launches_per_minute;
        (recent > 0 && recent.saturating_add(count) > rate as usize)
            .then(|| (Breaker::Rate, format!("more launches would exceed --max-launches-per-minute {rate}")))
    }

    /// Drops the alternatives that would carry a fleet of this `cost` over the cap, and returns the most that
    /// the others could add to it.
    pub(super) fn trim_alternatives(&self, snapshot: &Snapshot, launch: &mut Launch, cost: f64) -> f64 {
        let Some(first) = self.max_hourly_cost.and(self.price(snapshot, &launch.choice)) else { return 0.0 };
        let extra = |choice: &Choice| Some(self.price(snapshot, choice)? - first);
        launch
            .alternatives
            .retain(|choice| extra(choice).is_some_and(|extra| extra <= 0.0 || self.affords(cost + extra)));
        launch.alternatives.iter().filter_map(extra).fold(0.0, f64::max)
    }

    pub(super) fn cost_of(&self, snapshot: &Snapshot) -> f64 {
        our_nodes(snapshot).filter_map(|node| node.price.or(self.unpriced_cost)).sum()
    }

    /// Whether a fleet may cost this much an hour.
    pub(crate) fn affords(&self, cost: f64) -> bool {
        self.max_hourly_cost.is_none_or(|cap| cost <= cap + PRICE_NOISE)
    }
}
