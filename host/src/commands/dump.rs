//! `bayplan dump`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::status::Format;
use crate::blocking::block_on;
use crate::output;
use crate::telemetry::dump::Dump;
use crate::telemetry::http::DEFAULT_ADDRESS;

const ANSWER_TIME: Duration = Duration::from_secs(200);

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Where the leader listens: its --listen, or a `kubectl port-forward` to it
    #[arg(long, value_name = "HOST:PORT", default_value_t = DEFAULT_ADDRESS.to_string())]
    address: String,
    /// The form of the dump
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    let dump = block_on(fetch(args.address.trim_start_matches("http://").trim_end_matches('/')))??;
    match args.output {
        Format::Text => output::print(dump)?,
        Format::Json => output::print_json(&dump)?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn fetch(address: &str) -> Result<Dump> {
    // With no roots of its own it would insist on the system's, which plain HTTP has no use for.
    let client = reqwest::Client::builder().tls_certs_only([]).no_proxy().timeout(ANSWER_TIME).build()?;
    let response = client.get(format!("http://{address}/debug/dump?format=json")).send().await;
    let response = response.with_context(|| format!("no controller answers at {address}; give its --address"))?;
    let status = response.status();
    let body = response.text().await.with_context(|| format!("the answer from {address} broke off"))?;
    ensure!(status.is_success(), "{address} answered {status}: {:.200}", body.trim());
    serde_json::from_str(&body).with_context(|| format!("what {address} answered is not a dump"))
}
