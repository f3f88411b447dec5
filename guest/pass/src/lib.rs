//! One pass of Bayplan: asks a policy, and guards what it answers.
//!
//! **Internal to Bayplan: its API may change in any release.** Policies depend on `bayplan-policy`.
//!
//! ```text
//! cluster -> prepare -> PlanInput -> decide -> Outcome -> Plan
//!            (classify, judge)       (plan, guard)
//! ```
//!
//! `bayplan plan`, `bayplan run` and the JSON front all take this path. It does no I/O, and builds
//! for WebAssembly too.
#![doc(hidden)]

mod decider;
#[cfg(test)]
mod fixtures;
mod guard;
mod managed;
mod pipeline;
mod plan;
mod text;

pub use decider::{Decider, WrongLength};
pub use guard::{Outcome, Refusal, RefusalKind, guard};
pub use managed::Managed;
pub use pipeline::{PlanInput, PodReason, Prepared, decide, prepare};
pub use plan::{Explanation, Plan, PlannedLaunch, PlannedRemoval, Room};
