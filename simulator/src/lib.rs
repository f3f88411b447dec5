//! Runs Bayplan's controller and a policy against a modelled cluster and cloud.
//!
//! **Internal to Bayplan: its API may change in any release.** `bayplan simulate` is the way in.
//!
//! ```text
//!  timeline -> workloads -> API server <-> scheduler, kubelets
//!                            ^      |watches         ^
//!                       calls|      v                |
//!                          controller (bayplan-reconcile, policy) -> cloud
//! ```
//!
//! Everything happens on one queue of timed events, and all chance comes from one seed, so a run can be
//! replayed exactly. The invariants read the modelled world and what the rules have ruled, never the controller's state.
#![doc(hidden)]

mod agenda;
mod answers;
mod api;
mod cloud;
mod controller;
mod invariants;
mod kubelets;
mod meter;
mod outcome;
mod recall;
mod scenario;
mod scheduler;
mod setup;
mod timeline;
mod workloads;
mod world;

pub use outcome::{Invariant, Outcome, Sample, Violation};
pub use scenario::{Action, Offerings, Scenario, ScenarioError, Step, Timing};
pub use world::Simulation;
