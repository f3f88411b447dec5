//! Shows a plan or a simulation: as a table for the terminal, as one HTML page, or as data.

mod cost;
mod fleet;
mod html;
mod nodes;
mod screen;
pub(crate) mod simulation;
mod summary;
mod table;
mod words;

use bayplan_contract::Move;
use bayplan_pass::{Plan, PlanInput};
use serde::Serialize;

use crate::karmada::Failover;
use crate::kube::crds::policy::RuleStatus;

pub(crate) use cost::{Cost, PriceBasis};
pub(crate) use fleet::{Consolidated, FleetTotals};
pub(crate) use nodes::accelerators;
pub(crate) use words::{count, percent, some_of, span, workload_of};

/// All that `bayplan plan` has to say. Serialized, it is `-o json`.
#[derive(Debug, Serialize)]
pub(crate) struct Report<'a> {
    #[serde(flatten)]
    pub(crate) plan: &'a Plan,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) karmada: Option<Failover>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) rules: Vec<RuleStatus>,
    pub(crate) fleet: FleetTotals,
    pub(crate) prices: &'a PriceBasis,
    pub(crate) warnings: &'a [String],
    #[serde(skip)]
    pub(crate) plan_input: &'a PlanInput,
    /// The accepted moves, whose launches are those of `plan`, in order.
    #[serde(skip)]
    pub(crate) moves: &'a [Move],
}
