//! The limits that an operator sets on the whole fleet.

use bayplan_contract::{Choice, Launch, Move, Snapshot, keys};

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
        snapshot
            .nodes
            .iter()
            .filter(|node| node.pool.is_some())
            .filter_map(|node| node.price.or(self.unpriced_cost))
            .sum()
    }

    /// If `--max-nodes` would cut short what `moves` buy for waiting pods: the snapshot with that cap as each pool's
    /// limit. Part of a plan may serve few pods, or none of those that spread, where larger nodes would serve all.
    pub(crate) fn within_max_nodes(&self, snapshot: &Snapshot, moves: &[Move]) -> Option<Snapshot> {
        let ours = || snapshot.nodes.iter().filter_map(|node| node.pool.as_ref());
        let wanted = moves.iter().filter(|step| step.removals.is_empty()).map(|step| step.launches.len()).sum();
        let left = Some(self.max_nodes.saturating_sub(ours().count())).filter(|left| (1..wanted).contains(left))?;
        let mut limited = snapshot.clone();
        for pool in &mut limited.pools {
            let most = (ours().filter(|name| **name == pool.name).count() + left) as i64;
            match pool.limits.binary_search_by(|(name, _)| name.as_str().cmp(keys::NODES)) {
                Ok(index) => pool.limits[index].1 = pool.limits[index].1.min(most),
                Err(index) => pool.limits.insert(index, (keys::NODES.to_owned(), most)),
            }
        }
        Some(limited)
    }

    /// If the cost cap allows none of those nodes, but would allow others: the snapshot with only those on sale.
    pub(crate) fn affordable_part(&self, snapshot: &Snapshot, moves: &[Move]) -> Option<Snapshot> {
        let cost = self.max_hourly_cost.map(|_| self.cost_of(snapshot))?;
        let fits = |price: Option<f64>| price.or(self.unpriced_cost).is_some_and(|price| self.affords(cost + price));
        let mut wanted =
            moves.iter().filter(|step| step.removals.is_empty()).flat_map(|step| &step.launches).peekable();
        wanted.peek()?;
        let mut offerings = snapshot.instance_types.iter().flat_map(|each| &each.offerings);
        if wanted.any(|launch| fits(self.price(snapshot, &launch.choice))) || !offerings.any(|it| fits(it.price)) {
            return None;
        }
        let mut part = snapshot.clone();
        part.instance_types
            .iter_mut()
            .flat_map(|each| &mut each.offerings)
            .for_each(|it| it.available &= fits(it.price));
        Some(part)
    }

    /// Whether a fleet may cost this much an hour.
    pub(crate) fn affords(&self, cost: f64) -> bool {
        self.max_hourly_cost.is_none_or(|cap| cost <= cap + PRICE_NOISE)
    }
}
