//! `bayplan run`.

mod process;
mod settings;

use std::process::ExitCode;

use anyhow::{Context, Result};

use self::process::ProcessArgs;
use self::settings::LoopArgs;
use super::tuning::BreakerArgs;
use crate::kube::connect::ClusterArgs;
use crate::policy::source::PolicyArgs;
use crate::providers::ProviderArgs;
use crate::runtime::{self, Config};

#[derive(Debug, clap::Args)]
#[command(mut_args(provider_is_optional_in_a_dry_run))]
pub(super) struct Args {
    #[command(flatten)]
    provider: ProviderArgs,
    #[command(flatten)]
    aws: crate::aws::live::Args,
    #[command(flatten)]
    controller: LoopArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    /// What to use when no policy loads and no earlier one is good [default: hold, and do nothing]
    #[arg(long, value_enum, value_name = "POLICY", help_heading = "Policy")]
    fallback: Option<Fallback>,
    #[command(flatten)]
    breakers: BreakerArgs,
    #[command(flatten)]
    process: ProcessArgs,
    #[command(flatten)]
    karmada: crate::karmada::Args,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Fallback {
    /// The built-in policy, with its default settings
    Builtin,
}

/// Is given every flag, because `mut_arg` would move this one to the end of the help.
fn provider_is_optional_in_a_dry_run(flag: clap::Arg) -> clap::Arg {
    if flag.get_id() != "provider" {
        return flag;
    }
    flag.required(false).required_unless_present("dry_run").default_value_if("dry_run", "true", "simulated")
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    let Args { provider, aws, controller, policy, fallback, breakers, process, karmada, cluster } = args;
    let config = Config {
        settings: controller.settings(breakers)?,
        recorder: controller.recorder()?,
        cluster,
        state: process.state,
        provider,
        aws,
        karmada,
        policy,
        falls_back: fallback.is_some(),
        lease_duration: (!process.no_leader_election).then_some(process.lease_duration),
        listen: process.listen,
        expose_debug: process.expose_debug,
        log_format: process.log_format,
    };
    let threads = tokio::runtime::Runtime::new().context("cannot start")?;
    let outcome = threads.block_on(runtime::run(config));
    // A policy may be in the middle of a pass, whose result nobody wants any more.
    threads.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}
