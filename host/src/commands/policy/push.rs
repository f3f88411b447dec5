//! `bayplan policy push`.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use crate::blocking::block_on;
use crate::output;
use crate::policy::source::{self, SandboxArgs, Source};
use crate::sandbox;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// What to upload: a .wasm file, `builtin`, or another oci:// reference
    #[arg(value_name = "SRC")]
    policy: Source,
    /// Where to: oci://REGISTRY/NAME:TAG
    #[arg(value_name = "DESTINATION")]
    destination: Source,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

pub(super) fn execute(Args { policy: source, destination, sandbox: args }: Args) -> Result<ExitCode> {
    let Source::Oci(reference) = &destination else { bail!("the destination must be oci://REGISTRY/NAME:TAG") };
    let fetched = source.fetch_blocking(&args.pull())?;
    let unloadable = || format!("cannot load {source}, so it was not pushed");
    // Other hosts take the artifact for a component, so a core module goes up wrapped.
    let bytes = sandbox::as_component(&fetched).with_context(unloadable)?.into_owned();
    let policy = args.build()?.load(&bytes).with_context(unloadable)?;

    let pinned = block_on(source::push(reference, &policy, bytes, &args.pull()))?
        .with_context(|| format!("cannot push to {destination}"))?;
    output::note(format_args!("pushed the policy {} to {destination}", policy.digest()));
    output::print(format_args!("{}\n", Source::Oci(pinned)))?;
    Ok(ExitCode::SUCCESS)
}
