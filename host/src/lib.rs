//! The host side of Bayplan, a Kubernetes node autoscaler whose decisions come from a WebAssembly policy.
//!
//! [`sandbox`] loads and calls policies, and can be used by itself. The rest is the `bayplan` command.
//!
//! ```
//! use bayplan::contract::{Context, Exposure, Taint, Verdict};
//! use bayplan::sandbox::{Limits, Sandbox};
//!
//! let sandbox = Sandbox::new(Limits::default())?;
//! let policy = sandbox.builtin()?; // or sandbox.load(&std::fs::read("policy.wasm")?)?
//!
//! let context = Context { settings: "{}".into(), ..Context::default() };
//! let taint = Taint { key: "example.com/broken".into(), effect: "NoExecute".into(), ..Taint::default() };
//! let exposure = Exposure { taints: vec![taint], tolerations: vec![] };
//! assert_eq!(policy.judge(&context, &[exposure])?, [Verdict::EvictNow]);
//! # Ok::<(), bayplan::sandbox::Error>(())
//! ```
//!
//! Imports run one way: `commands`, `runtime`, then `aws`, `karmada` and `providers`, `policy`, `telemetry`, `kube`.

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
mod telemetry;

pub use bayplan_contract as contract;
#[doc(inline)]
pub use bayplan_sandbox as sandbox;
#[doc(hidden)]
pub use commands::main;

/// The built-in policy under the rules in a file, for the benchmarks.
#[doc(hidden)]
pub fn policy_with_rules(path: &std::path::Path) -> anyhow::Result<sandbox::Policy> {
    let flags = policy::source::SandboxArgs::default();
    Ok(flags.load(&flags.build()?, &policy::source::Source::Builtin, None, Some(path))?.policy)
}
