//! `bayplan run`.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::connect::ClusterArgs;
use crate::controller::{self, LoopArgs, NoProvider, Settings};
use crate::operations::{self, Operations};
use crate::providers::ProviderArgs;

#[derive(Debug, clap::Args)]
#[command(mut_args(provider_is_optional_in_a_dry_run))]
pub(super) struct Args {
    #[command(flatten)]
    provider: ProviderArgs,
    #[command(flatten)]
    controller: LoopArgs,
    #[command(flatten)]
    operations: operations::Args,
    #[command(flatten)]
    karmada: crate::karmada::Args,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// Is given every flag, because `mut_arg` would move this one to the end of the help.
fn provider_is_optional_in_a_dry_run(flag: clap::Arg) -> clap::Arg {
    if flag.get_id() != "provider" {
        return flag;
    }
    flag.required(false).required_unless_present("dry_run").default_value_if("dry_run", "true", "simulated")
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start")?;
    let outcome = runtime.block_on(run(args));
    // A policy may be in the middle of a pass, whose result nobody wants any more.
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn run(args: Args) -> Result<()> {
    let dry_run = args.controller.dry_run;
    let settings = Arc::new(Settings::new(args.controller)?);
    let client = args.cluster.client().await?;
    let loop_client = args.cluster.client_without_retries().await?;
    let karmada = args.karmada.connect(dry_run).await?;
    let operations = Operations::start(args.operations, client.clone(), dry_run).await?;
    let outcome = async {
        while let Some(term) = operations.lead().await {
            // A new provider each term, so that nothing it knows is older than the Lease.
            let lead = async {
                // Only Cluster API has pools of its own to show a dry run.
                let idle = dry_run && args.provider.name() != "cluster-api";
                let provider = if idle { Arc::new(NoProvider) } else { args.provider.build(client.clone()).await? };
                controller::run(loop_client.clone(), provider, operations.clone(), Arc::clone(&settings)).await
            };
            tokio::select! {
                biased;
                () = term.ended() => operations.set_synced(false),
                outcome = lead => outcome?,
                () = karmada.serve(&operations) => {}
            }
        }
        Ok(())
    };
    let outcome = outcome.await;
    operations.finish().await;
    outcome
}
