//! Bayplan's decision logic, and the trait that policy authors override.

mod planner;
mod policy;
mod settings;

pub use bayplan_contract as contract;
pub use planner::plan;
pub use policy::{Call, DefaultPolicy, Offer, Policy};
pub use settings::Settings;
