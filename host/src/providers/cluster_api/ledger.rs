//! What we have asked of one MachineDeployment, kept in an annotation on it.
//!
//! The scale subresource takes nothing but a count. So each change is first written here, then made,
//! then struck out; whoever finds one that is still written can tell from the count whether it was made.

use bayplan_contract::Timestamp;
use serde::{Deserialize, Serialize};

pub(super) const ANNOTATION: &str = "bayplan.dev/ledger";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Ledger {
    /// Launches that have no Machine yet, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) orders: Vec<Order>,
    /// Machines for which the count has been lowered, and that have yet to start deleting.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) removed: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) change: Option<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) id: String,
    pub(super) at: Timestamp,
}

/// A change of the count that may not have been made yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Change {
    pub(super) from: u32,
    #[serde(flatten)]
    pub(super) step: Step,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Step {
    Add(Order),
    /// Takes back the order with this id.
    Cancel(String),
    /// Takes away the Machine with this name.
    Remove(String),
}

impl Change {
    pub(super) fn target(&self) -> u32 {
        match self.step {
            Step::Add(_) => self.from.saturating_add(1),
            Step::Cancel(_) | Step::Remove(_) => self.from.saturating_sub(1),
        }
    }
}

impl Ledger {
    /// The ledger as it will be once its change has been made.
    pub(super) fn completed(&self) -> Self {
        let mut done = self.clone();
        match done.change.take().map(|change| change.step) {
            Some(Step::Add(order)) => done.orders.push(order),
            Some(Step::Cancel(id)) => done.orders.retain(|order| order.id != id),
            Some(Step::Remove(machine)) => done.removed.push(machine),
            None => {}
        }
        done
    }

    /// The annotation's value; none for an empty ledger.
    pub(super) fn annotation(&self) -> Option<String> {
        (*self != Self::default()).then(|| serde_json::json!(self).to_string())
    }
}
