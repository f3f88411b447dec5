//! What a fleet costs, and how far that figure can be trusted.

use bayplan_contract::Node;
use bayplan_contract::words::capacity;
use bayplan_objects::catalog::Prices;
use bayplan_objects::{Warning, capacity_type_of};
use bayplan_pass::{Plan, PlannedLaunch};
use serde::Serialize;

use super::words::{count, hourly, monthly, percent};

/// Where the prices come from.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PriceBasis {
    /// The built-in price list; none when the input brings its own prices.
    list: Option<String>,
    date: Option<String>,
    /// The share that is taken off for spot, when spot prices are estimates.
    spot_discount: Option<f64>,
    /// Whether the list is for another region than the input's zones.
    pub(super) other_region: bool,
    /// A recording does not say whether its spot prices are estimates, so they are taken to be.
    #[serde(skip)]
    recorded: bool,
}

impl PriceBasis {
    pub(crate) fn new(prices: &Prices, warnings: &[Warning]) -> Self {
        let (list, date) = prices.list.as_ref().map(|list| (list.name.to_string(), list.date.to_string())).unzip();
        let other_region = warnings.iter().any(|warning| matches!(warning, Warning::OtherRegion(_)));
        Self { list, date, spot_discount: prices.spot_discount, other_region, recorded: false }
    }

    pub(crate) fn recorded() -> Self {
        Self { recorded: true, ..Self::default() }
    }

    pub(crate) fn estimates(&self, capacity_type: &str) -> bool {
        (self.spot_discount.is_some() || self.recorded) && capacity_type == capacity::SPOT
    }

    pub(crate) fn cost_of_node(&self, node: &Node) -> Cost {
        self.cost_of(node.price, capacity_type_of(&node.labels))
    }

    pub(super) fn cost_of_launch(&self, launch: &PlannedLaunch) -> Cost {
        self.cost_of(launch.price, &launch.capacity_type)
    }

    fn cost_of(&self, price: Option<f64>, capacity_type: &str) -> Cost {
        Cost {
            nodes: 1,
            hourly_cost: price.unwrap_or_default(),
            estimated: (price.is_some() && self.estimates(capacity_type)).into(),
            unpriced: price.is_none().into(),
        }
    }
}

/// What some nodes cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Cost {
    pub(super) nodes: usize,
    /// The sum of their known prices, estimates included.
    pub(crate) hourly_cost: f64,
    /// How many have an estimated price.
    estimated: usize,
    /// How many have none.
    unpriced: usize,
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let total = costs.fold(Self::default(), |total, cost| Self {
            nodes: total.nodes + cost.nodes,
            hourly_cost: total.hourly_cost + cost.hourly_cost,
            estimated: total.estimated + cost.estimated,
            unpriced: total.unpriced + cost.unpriced,
        });
        Self { hourly_cost: rounded(total.hourly_cost), ..total }
    }
}

/// So that 0.1 and 0.2 make 0.3.
fn rounded(cost: f64) -> f64 {
    (cost * 1e9).round() / 1e9 + 0.0
}

impl Cost {
    /// Whether every node has a price from a list.
    pub(crate) fn is_firm(&self) -> bool {
        self.estimated == 0 && self.unpriced == 0
    }

    pub(super) fn hourly(&self) -> String {
        self.marked(hourly(self.hourly_cost))
    }

    pub(super) fn monthly(&self) -> String {
        self.marked(monthly(self.hourly_cost))
    }

    pub(super) fn an_hour(&self) -> String {
        self.hourly() + if self.is_unknown() { "" } else { " an hour" }
    }

    pub(super) fn a_month(&self) -> String {
        self.monthly() + if self.is_unknown() { "" } else { " a month" }
    }

    fn is_unknown(&self) -> bool {
        self.unpriced > 0 && self.unpriced == self.nodes
    }

    fn marked(&self, amount: String) -> String {
        if self.is_unknown() {
            return "unpriced".to_owned();
        }
        format!("{}{amount}{}", if self.estimated > 0 { "~" } else { "" }, if self.unpriced > 0 { "+" } else { "" })
    }
}

/// The whole fleet, nodes that are not ours included.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Fleet {
    present: Cost,
    /// Once the plan's launches and removals are done.
    planned: Cost,
    /// None when the input has no node of ours.
    settled: Option<Settled>,
}

/// The fleet once consolidation has run its course.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Settled {
    #[serde(flatten)]
    cost: Cost,
    /// What consolidation saves without touching a node or offering whose price is estimated or unknown.
    hourly_saving: f64,
    /// Whether `cost` comes of moves that `hourly_saving` leaves out.
    #[serde(skip)]
    has_uncounted_moves: bool,
    /// False if moves were still being made when the passes ran out.
    complete: bool,
}

impl Settled {
    pub(crate) fn new(cost: Cost, hourly_saving: f64, has_uncounted_moves: bool, complete: bool) -> Self {
        Self { cost, hourly_saving: rounded(hourly_saving), has_uncounted_moves, complete }
    }

    /// The saving, if there is one to claim.
    pub(super) fn saving(&self) -> Option<f64> {
        Some(self.hourly_saving).filter(|saving| *saving > 0.0)
    }
}

impl Fleet {
    pub(crate) fn new(nodes: &[Node], plan: &Plan, prices: &PriceBasis, settled: Option<Settled>) -> Self {
        let removed: std::collections::HashSet<_> = plan.removals.iter().map(|removal| &removal.node).collect();
        let kept = nodes.iter().filter(|node| !removed.contains(&node.name)).map(|node| prices.cost_of_node(node));
        Self {
            present: nodes.iter().map(|node| prices.cost_of_node(node)).sum(),
            planned: kept.chain(plan.launches.iter().map(|launch| prices.cost_of_launch(launch))).sum(),
            settled,
        }
    }

    /// The fleet at each stage, or nothing when it is only the launches.
    pub(super) fn stages(&self) -> Vec<(&'static str, Cost)> {
        if self.present.nodes == 0 {
            return Vec::new();
        }
        let settled = self.settled.iter().map(|settled| ("Once consolidated", settled.cost));
        [("Now", self.present), ("After this pass", self.planned)].into_iter().chain(settled).collect()
    }

    pub(crate) fn saving(&self) -> Option<f64> {
        self.settled.as_ref()?.saving()
    }

    /// What consolidation comes to, in a few sentences.
    pub(super) fn verdict(&self, prices: &PriceBasis) -> Vec<String> {
        let Some(settled) = &self.settled else {
            let foreign = "No node belongs to a Pool or a NodePool of the input, so none is considered for removal.";
            return (self.present.nodes > 0).then(|| foreign.to_owned()).into_iter().collect();
        };
        let amount = |cost: f64| format!("{} an hour, {} a month", hourly(cost), monthly(cost));
        let mut sentences = vec![match settled.hourly_saving {
            saving if saving > 0.0 && prices.other_region => {
                format!(
                    "At the list's prices, which are another region's, consolidation would save {}.",
                    amount(saving)
                )
            }
            saving if saving > 0.0 => format!("Consolidation saves {}, once it has run its course.", amount(saving)),
            saving if saving < 0.0 => format!("Replacing drifted or expired nodes adds {}.", amount(-saving)),
            _ if settled.has_uncounted_moves => "No saving is claimed.".to_owned(),
            _ => "Consolidation finds nothing to save; `--explain NODE` says why a node stays.".to_owned(),
        }];
        if settled.has_uncounted_moves {
            sentences.push("Moves that rest on an estimated or unknown price are not counted as a saving.".to_owned());
        }
        if !settled.complete {
            sentences.push("Nodes were still moving when the passes ran out.".to_owned());
        }
        sentences
    }

    /// The price list, and what the marks on the figures mean.
    pub(super) fn price_notes(&self, prices: &PriceBasis) -> Vec<String> {
        let mut notes = vec![match (&prices.list, &prices.date) {
            (Some(list), Some(date)) => format!("Prices: {list}, {date}. A month is 730 hours."),
            _ => "Prices: as the input gives them. A month is 730 hours.".to_owned(),
        }];
        let costs =
            || [self.present, self.planned].into_iter().chain(self.settled.as_ref().map(|settled| settled.cost));
        if costs().any(|cost| cost.estimated > 0) {
            notes.push(match prices.spot_discount {
                Some(discount) => {
                    format!("~ holds an estimate: spot at {} off the list price (--spot-discount).", percent(discount))
                }
                None => "~ holds spot prices, which may be estimates.".to_owned(),
            });
        }
        if let Some(unpriced) = costs().map(|cost| cost.unpriced).max().filter(|unpriced| *unpriced > 0) {
            notes.push(format!(
                "No price is known for {}; + marks a sum that leaves some out.",
                count(unpriced, "node")
            ));
        }
        notes
    }
}
