//! Rules for Bayplan's planner.
//!
//! A rule is a struct that holds its own settings, implements [`Rule`] and is passed to [`export!`]. It carries no
//! planner: the host's own applies what it answers, together with any other rules.
//!
//! ```
//! use bayplan_rule::{Call, Needs, Offer, Pods, Rule, Verdict};
//!
//! #[derive(Default, serde::Serialize, serde::Deserialize)]
//! struct SafeSpot;
//!
//! impl Rule for SafeSpot {
//!     fn needs(&self) -> Needs {
//!         Needs::default().pod_label("tier")
//!     }
//!
//!     fn admit(&self, _: &Call, pods: &Pods, offer: &Offer) -> Verdict {
//!         if pods.label("tier") == Some("database") && offer.capacity_type == "spot" {
//!             return Err("databases stay off spot".into());
//!         }
//!         Ok(())
//!     }
//! }
//!
//! bayplan_rule::export!(SafeSpot);
//! ```

#[doc(hidden)]
pub mod component;
mod judging;
mod needs;
mod rule;
mod settings;

pub use component::bindings::bayplan::rule::types::{
    Description, Fleet, Headroom, Needs, Node, Offer, Owner, Pods, Pool, Question, Refusal, Resident, Ruling, Size,
    Time, Totals,
};
pub use judging::{Refusals, judge, validate};
pub use rule::{Call, Rule, Verdict};
pub use serde_json::Value;

/// Writes a line to the host's log, or to standard error in native tests.
pub fn log(message: impl std::fmt::Display) {
    use component::bindings::bayplan::rule::log::{Level, log};
    if cfg!(target_arch = "wasm32") { log(Level::Info, &message.to_string()) } else { eprintln!("{message}") }
}
