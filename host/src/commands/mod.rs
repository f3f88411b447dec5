//! The command line: one module a command.

mod catalog;
mod completions;
mod crds;
mod dump;
mod explain;
mod pause;
mod plan;
mod policy;
mod release;
mod replace;
mod run;
mod simulate;
mod status;
mod tuning;

use std::process::ExitCode;

use clap::Parser;

use crate::output;
use crate::telemetry::logging;

const EXAMPLES: &str = "Examples:
  bayplan plan -f manifests/                    What would these cost, and on which nodes?
  bayplan plan --from-cluster                   What would Bayplan do to this cluster? Read-only.
  bayplan simulate -f manifests/ --for 24h      What would a day cost, and evict?
  bayplan crds | kubectl apply -f -             Install the CRDs, and then:
  bayplan run --provider karpenter --dry-run    Log each decision without acting on it.

Results go to stdout, and all else to stderr. RUST_LOG=bayplan=debug logs more.";

/// The exit code for bad input or usage, which is also clap's.
const BAD_INPUT: u8 = 2;
/// The exit code for a policy that did not load, or failed in a call.
const POLICY_FAILED: u8 = 3;

/// A Kubernetes node autoscaler whose decisions come from a sandboxed WebAssembly policy
#[derive(Debug, Parser)]
#[command(name = "bayplan", version, after_help = EXAMPLES, max_term_width = 120)]
enum Command {
    /// Plan the nodes for manifests or a cluster dump, and change nothing
    Plan(Box<plan::Args>),
    /// Play hours or days of a cluster in a simulator, and show the cost, evictions and waits
    Simulate(Box<simulate::Args>),
    /// Run the autoscaler against a cluster
    Run(Box<run::Args>),
    /// Print the CustomResourceDefinitions that `run` needs
    Crds(crds::Args),
    /// Print a running controller's cache, and how it differs from the API server
    Dump(dump::Args),
    /// Show pauses, tripped breakers, unavailable offerings, stuck launches and the running policy
    Status(status::Args),
    /// Ask the running controller why a node stays, or a pod waits
    Explain(explain::Args),
    /// Replace nodes: buy what their pods need, and then drain them
    Replace(replace::Args),
    /// Stop launches, removals or both, until `resume`
    Pause(pause::PauseArgs),
    /// Undo `pause`, or reset a tripped breaker
    Resume(pause::ResumeArgs),
    /// Strip Bayplan's finalizers, taints and labels, for a clean uninstall
    Release(release::Args),
    /// List or import instance types
    Catalog(catalog::Args),
    /// Create, inspect, test, compare and publish policies
    Policy(Box<policy::Args>),
    /// Print a shell's completion script
    Completions(completions::Args),
}

/// Runs the `bayplan` command.
pub fn main() -> ExitCode {
    // Fails only if an embedder has already chosen a provider, which is as good.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let command = Command::parse();
    if !matches!(command, Command::Run(_)) {
        logging::start_brief();
    }
    let outcome = match command {
        Command::Plan(args) => plan::execute(*args),
        Command::Simulate(args) => simulate::execute(*args),
        Command::Run(args) => run::execute(*args),
        Command::Crds(args) => crds::execute(args),
        Command::Dump(args) => dump::execute(args),
        Command::Status(args) => status::execute(args),
        Command::Explain(args) => explain::execute(args),
        Command::Replace(args) => replace::execute(args),
        Command::Pause(args) => pause::pause(args),
        Command::Resume(args) => pause::resume(args),
        Command::Release(args) => release::execute(args),
        Command::Catalog(args) => catalog::execute(args),
        Command::Policy(args) => policy::execute(*args),
        Command::Completions(args) => completions::execute(args),
    };
    outcome.unwrap_or_else(|error| {
        if output::is_closed(&error) {
            return ExitCode::SUCCESS;
        }
        output::fail(&error);
        let from_policy = error.chain().any(|cause| cause.is::<crate::sandbox::Error>());
        ExitCode::from(if from_policy { POLICY_FAILED } else { BAD_INPUT })
    })
}
