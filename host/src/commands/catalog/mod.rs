//! `bayplan catalog`.

mod aws;
mod import;
mod list;
mod manifests;
mod price_table;

use std::process::ExitCode;

use anyhow::{Context, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the instance types of the built-in catalog, or of your own
    List(list::Args),
    /// Make InstanceTypes for your region and prices from the AWS CLI's output
    Import(import::Args),
}

#[derive(Debug, clap::Args)]
pub(super) struct DiskArgs {
    /// The root volume of EC2 nodes that are not given as InstanceTypes [default: 20, or that of the pools' nodes]
    #[arg(long = "disk-size", value_name = "GIB", value_parser = clap::value_parser!(u32).range(2..))]
    pub(super) gib: Option<u32>,
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    match args.action {
        Action::List(args) => list::execute(&args)?,
        Action::Import(args) => import::execute(&args)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Reads a file as UTF-8 or, if it has the mark that PowerShell writes, as UTF-16.
fn read_text(path: &std::path::Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn parse_price(text: &str) -> Result<f64, String> {
    let price = text.trim().trim_start_matches('$').parse().ok().filter(|price| (0.0..1e9).contains(price));
    price.ok_or_else(|| format!("`{text:.40}` is not a price; write one such as 0.096"))
}

fn parse_discount(text: &str) -> Result<f64, String> {
    let discount = text.parse().ok().filter(|discount| (0.0..1.0).contains(discount));
    discount.ok_or_else(|| "expected a share from 0 up to 1, such as 0.25 for 25% off".to_owned())
}
