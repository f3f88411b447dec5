//! `bayplan policy wrap`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::output;
use crate::policy::gateway;
use crate::policy::source::{SandboxArgs, Source};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// `builtin`, a .wasm file, or oci://REGISTRY/NAME:TAG
    #[arg(value_name = "SRC", default_value = "builtin")]
    policy: Source,
    /// The folder to write gateway.wasm and webhook.wasm to
    #[arg(long, value_name = "DIR", default_value = ".")]
    into: PathBuf,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

pub(super) fn execute(Args { policy: source, into, sandbox }: Args) -> Result<ExitCode> {
    let bytes = source.fetch_blocking(&sandbox.pull())?;
    let policy = sandbox.build()?.load(&bytes).with_context(|| format!("cannot load {source}"))?;
    ensure!(!policy.is_rule(), "{source} is a rule, and a gateway holds a whole policy; see `policy new --whole`");
    let composed = gateway::compose(&bytes).with_context(|| format!("cannot wrap {source}"))?;
    for (name, component) in [("gateway.wasm", composed.gateway), ("webhook.wasm", composed.webhook)] {
        let path = into.join(name);
        let written = fs::create_dir_all(&into).and_then(|()| fs::write(&path, component));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        output::print(format_args!("{}\n", path.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}
