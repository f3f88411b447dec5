//! `bayplan catalog import`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bayplan_contract::{InstanceType, add_resources, keys, set_pair};
use bayplan_objects::catalog::{DEFAULT_DISK_GIB, REGION_LABEL, common_region};

use super::{LEAST_DISK_GIB, aws, manifests, parse_share, price_table};
use crate::aws::market::Market;
use crate::aws::{Aws, Endpoints, TypeDescription, parse_region};
use crate::blocking::block_on;
use crate::output;
use crate::report::{count, some_of};

/// How many types a message names.
const MOST_NAMED: usize = 3;

const EXAMPLES: &str = "\
Examples:
  bayplan catalog import --region eu-west-1 > catalog.yaml

  aws ec2 describe-instance-types --output json > types.json
  aws ec2 describe-instance-type-offerings --location-type availability-zone --output json > offerings.json
  aws ec2 describe-spot-price-history --product-descriptions Linux/UNIX \\
      --start-time \"$(date -u +%FT%TZ)\" --output json > spot.json
  bayplan catalog import --instance-types types.json --offerings offerings.json \\
      --spot-prices spot.json --prices prices.csv --discount 0.15 > catalog.yaml
  bayplan plan -f catalog.yaml -f app.yaml";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("priced").multiple(true))]
pub(super) struct Args {
    /// Ask AWS, in this region, for whatever no file gives
    #[arg(long, value_name = "REGION", value_parser = parse_region, group = "priced")]
    region: Option<String>,
    /// The output of `aws ec2 describe-instance-types`
    #[arg(long, value_name = "FILE", required_unless_present = "region")]
    instance_types: Option<PathBuf>,
    /// On-demand prices an hour, as CSV with the columns `name` and `price`
    #[arg(long, value_name = "FILE", group = "priced")]
    prices: Option<PathBuf>,
    /// The output of `aws ec2 describe-spot-price-history`; without it or `--region` there are no spot offerings
    #[arg(long, value_name = "FILE")]
    spot_prices: Option<PathBuf>,
    /// The output of `aws ec2 describe-instance-type-offerings`; without it or `--region` every type is in every zone
    #[arg(long, value_name = "FILE")]
    offerings: Option<PathBuf>,
    /// The zones to offer types in [default: those of --offerings or --spot-prices]
    #[arg(long = "zone", value_name = "ZONE", value_delimiter = ',')]
    zones: Vec<String>,
    /// The share to take off on-demand prices, as for a savings plan: 0.25 or 25%
    #[arg(long, value_name = "SHARE", value_parser = parse_share, default_value_t = 0.0, requires = "priced")]
    discount: f64,
    /// The nodes' root volume
    #[arg(long, value_name = "GIB", default_value_t = DEFAULT_DISK_GIB)]
    #[arg(value_parser = clap::value_parser!(u32).range(LEAST_DISK_GIB..))]
    disk_size: u32,
    /// The kubelet's maxPods [default: as many as a type's network interfaces have addresses for]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    max_pods: Option<u32>,
    /// The format of the manifests
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    endpoints: Endpoints,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

/// The types by name, and their market. AWS is asked for what no file gives.
async fn gather(args: &Args) -> Result<(BTreeMap<String, TypeDescription>, Market)> {
    let region = args.region.as_deref().map(|region| Aws::connect(region, &args.endpoints)).transpose()?;
    let described = match (&args.instance_types, &region) {
        (Some(file), _) => aws::read_instance_types(file)?,
        (None, Some(region)) => region.instance_types().await?,
        (None, None) => Vec::new(),
    };
    let offered = match (&args.offerings, &region) {
        (Some(file), _) => Some(aws::read_offerings(file)?),
        (None, Some(region)) => Some(region.offerings().await?),
        (None, None) => None,
    };
    let spot = match (&args.spot_prices, &region) {
        (Some(file), _) => aws::read_spot_prices(file)?,
        (None, Some(region)) => region.spot_prices().await?,
        (None, None) => BTreeMap::new(),
    };
    let mut on_demand = match (&args.prices, &region) {
        (Some(file), _) => price_table::read(file)?,
        (None, Some(region)) => region.on_demand_prices().await?,
        (None, None) => BTreeMap::new(),
    };
    // Rounded, so that a discount leaves no noise in the last digits.
    on_demand.values_mut().for_each(|price| *price = (*price * (1.0 - args.discount) * 1e8).round() / 1e8);
    let described = described.into_iter().map(|each| (each.instance_type.clone(), each)).collect();
    Ok((described, Market { offered, on_demand, spot }))
}

fn zones(args: &Args, market: &Market) -> Result<BTreeSet<String>> {
    let (known, source) =
        (market.zones(), if args.region.is_some() { "the region, which has" } else { "the files, which have" });
    for zone in args.zones.iter().filter(|zone| !known.is_empty() && !known.contains(*zone)) {
        let known = known.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        output::warn(format_args!("zone {zone} is not in {source} {known}"));
    }
    let zones = if args.zones.is_empty() { known } else { args.zones.iter().cloned().collect() };
    ensure!(!zones.is_empty(), "no zone is known; give --zone, --offerings or --spot-prices");
    Ok(zones)
}

pub(super) fn execute(args: &Args) -> Result<()> {
    let (described, market) = block_on(gather(args))??;
    let zones = zones(args, &market)?;
    let (mut types, mut left_out) = (Vec::new(), Vec::new());
    for (name, described) in &described {
        let offerings = market.offerings(described, &zones);
        let Some(machine) = described.machine().filter(|_| !offerings.is_empty()) else {
            left_out.push(name.as_str());
            continue;
        };
        let mut record = InstanceType { offerings, ..machine.record(args.disk_size) };
        if let Some(region) = common_region(&zones).or(args.region.as_deref()) {
            set_pair(&mut record.labels, REGION_LABEL, region);
        }
        let more_pods =
            args.max_pods.map(|most| (keys::PODS.to_owned(), i64::from(most) - i64::from(machine.max_pods)));
        add_resources(&mut record.capacity, more_pods.as_slice(), 1);
        add_resources(&mut record.allocatable, more_pods.as_slice(), 1);
        types.push(record);
    }
    ensure!(!types.is_empty(), "none of the {} types is offered for Linux in the zones given", described.len());
    match args.output {
        Format::Yaml => manifests::print_yaml(&types)?,
        Format::Json => manifests::print_json(&types)?,
    }

    let (all, zones) = (count(described.len(), "type"), count(zones.len(), "zone"));
    output::note(format_args!("imported {} of {all} in {zones}", types.len()));
    if !left_out.is_empty() {
        output::note(format_args!(
            "left out, as not offered for Linux in those zones: {}",
            some_of(&left_out, MOST_NAMED)
        ));
    }
    let unpriced = types.iter().filter(|each| each.offerings.iter().any(|offering| offering.price.is_none()));
    let unpriced: Vec<&str> = unpriced.map(|each| each.name.as_str()).collect();
    if !unpriced.is_empty() {
        output::warn(format_args!("no on-demand price is known (see --prices) for {}", some_of(&unpriced, MOST_NAMED)));
    }
    Ok(())
}
