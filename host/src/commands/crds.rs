//! `bayplan crds`.

use std::process::ExitCode;

use crate::kube::crds;
use crate::output;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bayplan crds | kubectl apply --server-side -f -")]
pub(super) struct Args {}

pub(super) fn execute(_args: Args) -> anyhow::Result<ExitCode> {
    output::print(crds::yaml()?)?;
    Ok(ExitCode::SUCCESS)
}
