//! The built-in planner.

mod settings;

use bayplan_contract::{Decisions, Snapshot};

pub use settings::PlannerSettings;

use crate::{Call, Policy};

/// Plans one pass with the built-in planner and the hooks of `policy`.
pub fn plan<P: Policy>(_policy: &P, _call: &Call, _snapshot: &Snapshot) -> Decisions {
    Decisions::default()
}
