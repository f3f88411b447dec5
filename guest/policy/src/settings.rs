//! The settings that every policy has.

use serde::{Deserialize, Serialize};

use crate::planner::PlannerSettings;

/// The settings of the built-in logic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Settings {
    /// How the planner weighs its choices.
    pub planner: PlannerSettings,
}
