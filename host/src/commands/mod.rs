//! The command line: one module a command.

mod catalog;
mod crds;
mod dump;
mod pause;
mod plan;
mod policy;
mod release;
mod run;
mod status;

use std::process::ExitCode;

use clap::Parser;

/// A Kubernetes node autoscaler whose decisions come from a sandboxed WebAssembly policy
#[derive(Debug, Parser)]
#[command(name = "bayplan", version)]
enum Command {
    /// Plan the nodes for manifests or a cluster dump, and change nothing
    Plan(plan::Args),
    /// Run the autoscaler against a cluster
    Run(Box<run::Args>),
    /// Print the CustomResourceDefinitions that `run` needs
    Crds(crds::Args),
    /// Print a running controller's cache, and how it differs from the API server
    Dump(dump::Args),
    /// Show pauses, tripped breakers, unavailable offerings, stuck launches and the running policy
    Status(status::Args),
    /// Stop launches, removals or both, until `resume`
    Pause(pause::PauseArgs),
    /// Undo `pause`, or reset a tripped breaker
    Resume(pause::ResumeArgs),
    /// Strip Bayplan's finalizers, taints and labels, for a clean uninstall
    Release(release::Args),
    /// List or import instance types
    Catalog(catalog::Args),
    /// Create, inspect, test, compare and publish policies
    Policy(policy::Args),
}

/// Runs the `bayplan` command.
pub fn main() -> ExitCode {
    // Fails only if an embedder has already chosen a provider, which is as good.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let outcome = match Command::parse() {
        Command::Plan(args) => plan::execute(args),
        Command::Run(args) => run::execute(*args),
        Command::Crds(args) => crds::execute(args),
        Command::Dump(args) => dump::execute(args),
        Command::Status(args) => status::execute(args),
        Command::Pause(args) => pause::pause(args),
        Command::Resume(args) => pause::resume(args),
        Command::Release(args) => release::execute(args),
        Command::Catalog(args) => catalog::execute(args),
        Command::Policy(args) => policy::execute(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}
