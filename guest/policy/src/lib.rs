//! Bayplan's decision logic, and the trait that policy authors override.
//!
//! A policy is a struct that holds its own settings, implements [`Policy`] and is passed to [`export!`].
//! Whatever it does not override behaves as the built-in policy does.
//!
//! ```
//! use bayplan_policy::contract::PodGroup;
//! use bayplan_policy::{Call, Offer, Policy};
//!
//! #[derive(Default, serde::Serialize, serde::Deserialize)]
//! struct NoSpot {
//!     namespaces: Vec<String>,
//! }
//!
//! impl Policy for NoSpot {
//!     fn admit(&self, _: &Call, pods: &PodGroup, offer: &Offer<'_>) -> Result<(), String> {
//!         if offer.offering.capacity_type == "spot" && self.namespaces.contains(&pods.namespace) {
//!             return Err(format!("{} stays off spot", pods.namespace));
//!         }
//!         Ok(())
//!     }
//! }
//!
//! bayplan_policy::export!(NoSpot);
//! ```

mod cluster_health;
#[doc(hidden)]
pub mod component;
pub mod log;
pub mod native;
mod planner;
mod policy;
pub mod predicates;
mod settings;
mod significance;
pub mod testing;
mod tolerations;

pub use bayplan_contract as contract;
pub use planner::{PlannerSettings, plan};
pub use policy::{Call, DefaultPolicy, Headroom, Offer, Policy};
pub use settings::{PredicateSettings, Settings, SignificanceSettings, TolerationSettings};
