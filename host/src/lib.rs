//! The host side of Bayplan, a Kubernetes node autoscaler whose decisions come from a WebAssembly policy.
//!
//! [`sandbox`] loads and calls policies, and can be used by itself. The rest is the `bayplan` command.

mod clock;
mod commands;
mod connect;
mod controller;
mod input;
mod karmada;
mod operations;
mod policy_source;
mod providers;
mod recording;
mod report;
pub mod sandbox;

pub use bayplan_contract as contract;
#[doc(hidden)]
pub use commands::main;
