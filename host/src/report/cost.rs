//! What nodes cost, and how far that figure can be trusted.

use bayplan_contract::words::capacity;
use bayplan_contract::{Commitments, Node, Snapshot};
use bayplan_objects::catalog::Prices;
use bayplan_objects::{Warning, capacity_type_of};
use bayplan_pass::PlannedLaunch;
use serde::Serialize;

use super::words::{hourly, monthly};

/// Where the prices come from.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PriceBasis {
    /// The built-in price list; none when the input brings its own prices.
    list: Option<String>,
    date: Option<String>,
    /// The share that is taken off for spot, when spot prices are estimates.
    pub(super) spot_discount: Option<f64>,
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

    pub(super) fn source(&self) -> String {
        match (&self.list, &self.date) {
            (Some(list), Some(date)) => format!("{list}, {date}"),
            _ => "as the input gives them".to_owned(),
        }
    }

    pub(crate) fn estimates(&self, capacity_type: &str) -> bool {
        (self.spot_discount.is_some() || self.recorded) && capacity_type == capacity::SPOT
    }

    pub(crate) fn cost_of_node(&self, node: &Node) -> Cost {
        self.cost_of(node.price, capacity_type_of(&node.labels))
    }

    /// What each node adds to the bill, once commitments have covered what they can.
    pub(crate) fn costs_of_nodes(&self, snapshot: &Snapshot) -> impl Iterator<Item = Cost> {
        let prices = snapshot.nodes.iter().zip(Commitments::net_prices(snapshot));
        prices.map(|(node, price)| self.cost_of(price, capacity_type_of(&node.labels)))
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
    pub(super) hourly_cost: f64,
    /// How many have an estimated price.
    pub(super) estimated: usize,
    /// How many have none.
    pub(super) unpriced: usize,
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

/// So that 0.1 and 0.2 make 0.3. Adding zero turns -0 into 0.
fn rounded(cost: f64) -> f64 {
    (cost * 1e9).round() / 1e9 + 0.0
}

impl Cost {
    /// Whether no price is estimated or unknown.
    pub(crate) fn is_exact(&self) -> bool {
        self.estimated == 0 && self.unpriced == 0
    }

    /// How much less `other` costs an hour.
    pub(crate) fn hourly_above(&self, other: &Self) -> f64 {
        rounded(self.hourly_cost - other.hourly_cost)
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
