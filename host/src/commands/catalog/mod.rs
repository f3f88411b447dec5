//! `bayplan catalog`.

mod aws;
mod import;
mod list;
mod manifests;
mod price_table;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bayplan_objects::Options;
use bayplan_objects::catalog::DEFAULT_SPOT_DISCOUNT;

/// The kubelet reserves more than 1 GiB.
const LEAST_DISK_GIB: i64 = 2;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the instance types of the built-in catalog, or of your own
    List(list::Args),
    /// Make InstanceTypes for your region and prices from AWS, or from its CLI's output
    Import(Box<import::Args>),
}

/// The figures that the built-in catalog has to assume.
#[derive(Debug, clap::Args)]
pub(super) struct BuiltinArgs {
    /// Estimate the built-in catalog's spot prices at this share off the list price: 0.6 or 60%
    #[arg(long, value_name = "SHARE", value_parser = parse_share, default_value_t = DEFAULT_SPOT_DISCOUNT)]
    spot_discount: f64,
    /// The root volume of the built-in catalog's EC2 types [default: 20, or that of the pools' nodes]
    #[arg(long, value_name = "GIB", value_parser = clap::value_parser!(u32).range(LEAST_DISK_GIB..))]
    disk_size: Option<u32>,
}

impl BuiltinArgs {
    pub(super) fn options(&self) -> Options {
        Options { spot_discount: self.spot_discount, disk_gib: self.disk_size, ..Options::default() }
    }
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    match args.action {
        Action::List(args) => list::execute(&args)?,
        Action::Import(args) => import::execute(&args)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Reads a file as UTF-8 or, if it has the mark that PowerShell writes, as UTF-16.
fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let share = number.parse().ok().map(|number: f64| number / whole).filter(|share| (0.0..1.0).contains(share));
    share.ok_or("give a share below 1, such as 0.6 or 60%")
}
