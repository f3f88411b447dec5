//! The whole fleet's cost now, after the plan and once consolidated.

use std::collections::HashSet;

use bayplan_contract::{Commitments, Snapshot};
use bayplan_pass::Plan;
use serde::Serialize;

use super::cost::{Cost, PriceBasis};
use super::words::{HOURS_A_MONTH, count, hourly, monthly, percent};

/// The whole fleet, nodes that are not ours included.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FleetTotals {
    present: Cost,
    /// Once the plan's launches and removals are done.
    planned: Cost,
    /// None when the input has no node of ours, or the output does not show it.
    consolidated: Option<Consolidated>,
    #[serde(skip)]
    has_commitments: bool,
}

/// The fleet once consolidation has run its course.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Consolidated {
    #[serde(flatten)]
    pub(crate) cost: Cost,
    /// What the saving is measured from: the fleet once waiting pods have their nodes.
    #[serde(skip)]
    pub(crate) baseline: Cost,
    /// What consolidation saves without touching a node or offering whose price is estimated or unknown.
    pub(crate) hourly_saving: f64,
    /// Whether `cost` comes of moves that `hourly_saving` leaves out.
    #[serde(skip)]
    pub(crate) has_uncounted_moves: bool,
    /// False if moves were still being made when the passes ran out.
    pub(crate) complete: bool,
}

impl FleetTotals {
    pub(crate) fn new(
        snapshot: &Snapshot,
        plan: &Plan,
        prices: &PriceBasis,
        consolidated: Option<Consolidated>,
    ) -> Self {
        let removed: HashSet<_> = plan.removals.iter().map(|removal| &removal.node).collect();
        let present: Cost = prices.costs_of_nodes(snapshot).sum();
        let gone = snapshot.nodes.iter().filter(|node| removed.contains(&node.name));
        let kept = snapshot.nodes.iter().filter(|node| !removed.contains(&node.name));
        // The plan's prices are what each step changes, and a node that goes may leave its commitment to another.
        let regained = gone.filter_map(|node| node.price).sum::<f64>() - plan.removed_hourly_cost();
        let covered = snapshot.nodes.iter().filter_map(|node| node.price).sum::<f64>() - present.hourly_cost;
        let credit = Cost { hourly_cost: regained - covered, ..Cost::default() };
        let launched = plan.launches.iter().map(|launch| prices.cost_of_launch(launch));
        let planned = kept.map(|node| prices.cost_of_node(node)).chain(launched).chain([credit]).sum();
        let has_commitments = Commitments::new(snapshot).is_any();
        Self { present, planned, consolidated, has_commitments }
    }

    /// The fleet at each stage, or nothing when it is only the launches.
    pub(super) fn stages(&self) -> Vec<(&'static str, Cost)> {
        if self.present.nodes == 0 {
            return Vec::new();
        }
        let consolidated = self.consolidated.iter().map(|consolidated| ("Once consolidated", consolidated.cost));
        [("Now", self.present), ("After this pass", self.planned)].into_iter().chain(consolidated).collect()
    }

    /// The saving an hour, if there is one to claim.
    pub(crate) fn saving(&self) -> Option<f64> {
        Some(self.consolidated.as_ref()?.hourly_saving).filter(|saving| *saving > 0.0)
    }

    /// What consolidation comes to, in a few sentences.
    pub(super) fn verdict(&self, prices: &PriceBasis) -> Vec<String> {
        let Some(consolidated) = &self.consolidated else {
            let foreign = "No node belongs to a Pool or a NodePool of the input, so none is considered for removal.";
            return (self.present.nodes > 0).then(|| foreign.to_owned()).into_iter().collect();
        };
        let amount = |cost: f64| format!("{} an hour, {} a month", hourly(cost), monthly(cost));
        let mut sentences = vec![match consolidated.hourly_saving {
            saving if saving > 0.0 && prices.other_region => {
                format!(
                    "At the list's prices, which are another region's, consolidation would save {}.",
                    amount(saving)
                )
            }
            saving if saving > 0.0 => format!("Consolidation saves {}, once it has run its course.", amount(saving)),
            saving if saving < 0.0 => format!("Replacing drifted or expired nodes adds {}.", amount(-saving)),
            _ if consolidated.has_uncounted_moves => "No saving is claimed.".to_owned(),
            _ => "Consolidation finds nothing to save; `--explain NODE` says why a node stays.".to_owned(),
        }];
        if consolidated.hourly_saving != 0.0 && consolidated.baseline != self.present {
            let baseline = consolidated.baseline.an_hour();
            sentences.push(format!("That is measured from {baseline}, the cost once waiting pods have their nodes."));
        }
        if consolidated.has_uncounted_moves {
            sentences.push("Moves that rest on an estimated or unknown price are not counted as a saving.".to_owned());
        }
        if !consolidated.complete {
            sentences.push("Nodes were still moving when the passes ran out.".to_owned());
        }
        sentences
    }

    /// The price list, and what the marks on the figures mean.
    pub(super) fn price_notes(&self, prices: &PriceBasis) -> Vec<String> {
        let source = prices.source();
        let mut notes = vec![format!("Prices: {source}. A month is {HOURS_A_MONTH} hours.")];
        notes.extend(self.has_commitments.then(|| "Costs leave out what commitments cover.".to_owned()));
        notes.extend(self.estimate_note(prices).map(|note| format!("{note} ~ marks a figure that holds one.")));
        if let Some(unpriced) = self.costs().map(|cost| cost.unpriced).max().filter(|unpriced| *unpriced > 0) {
            notes.push(format!(
                "No price is known for {}; + marks a sum that leaves some out.",
                count(unpriced, "node")
            ));
        }
        notes
    }

    /// Which prices are estimates, if the fleet has any such.
    pub(super) fn estimate_note(&self, prices: &PriceBasis) -> Option<String> {
        self.costs().any(|cost| cost.estimated > 0).then(|| match prices.spot_discount {
            Some(discount) => {
                format!("Spot prices are estimates: {} off the list price (--spot-discount).", percent(discount))
            }
            None => "Spot prices may be estimates.".to_owned(),
        })
    }

    fn costs(&self) -> impl Iterator<Item = Cost> {
        [self.present, self.planned].into_iter().chain(self.consolidated.as_ref().map(|consolidated| consolidated.cost))
    }
}
