//! The host side of Bayplan, a Kubernetes node autoscaler whose decisions come from a WebAssembly policy.
//!
//! [`sandbox`] loads and calls policies, and can be used by itself. The rest is the `bayplan` command.
//!
//! Imports run one way: `commands`, `runtime`, then `karmada` and `providers`, `policy`, `telemetry`, `kube`.

mod aws;
mod blocking;
mod clock;
mod commands;
mod cost;
mod explain;
mod input;
mod karmada;
mod kube;
mod loopback;
mod output;
mod policy;
mod providers;
mod recording;
mod report;
mod runtime;
pub mod sandbox;
mod telemetry;

pub use bayplan_contract as contract;
#[doc(hidden)]
pub use commands::main;

/// The built-in policy under the rules in a file, for the benchmarks.
#[doc(hidden)]
pub fn policy_with_rules(path: &std::path::Path) -> anyhow::Result<sandbox::Policy> {
    let flags = policy::source::SandboxArgs::default();
    Ok(flags.load(&flags.build()?, &policy::source::Source::Builtin, None, Some(path))?.policy)
}
