//! `bayplan catalog import`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bayplan_contract::words::capacity;
use bayplan_contract::{InstanceType, Offering, add_resources, keys, set_pair};
use bayplan_objects::catalog::{DEFAULT_DISK_GIB, Ec2Machine, REGION_LABEL, common_region};

use super::aws::{self, Place, TypeDescription};
use super::{LEAST_DISK_GIB, manifests, parse_share, price_table};
use crate::output;
use crate::report::{count, some_of};

const EBS_ATTACHMENTS: &str = "attachable-volumes/ebs.csi.aws.com";
/// How many types a message names.
const MOST_NAMED: usize = 3;

const EXAMPLES: &str = "\
Example:
  aws ec2 describe-instance-types --output json > types.json
  aws ec2 describe-instance-type-offerings --location-type availability-zone --output json > offerings.json
  aws ec2 describe-spot-price-history --product-descriptions Linux/UNIX \\
      --start-time \"$(date -u +%FT%TZ)\" --output json > spot.json
  bayplan catalog import --instance-types types.json --offerings offerings.json \\
      --spot-prices spot.json --prices prices.csv --discount 0.15 > catalog.yaml
  bayplan plan -f catalog.yaml -f app.yaml";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The output of `aws ec2 describe-instance-types`
    #[arg(long, value_name = "FILE")]
    instance_types: PathBuf,
    /// On-demand prices an hour, as CSV with the columns `name` and `price`
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
    /// The output of `aws ec2 describe-spot-price-history`; without it there are no spot offerings
    #[arg(long, value_name = "FILE")]
    spot_prices: Option<PathBuf>,
    /// The output of `aws ec2 describe-instance-type-offerings`; without it every type is in every zone
    #[arg(long, value_name = "FILE")]
    offerings: Option<PathBuf>,
    /// The zones to offer types in [default: those of --offerings or --spot-prices]
    #[arg(long = "zone", value_name = "ZONE", value_delimiter = ',')]
    zones: Vec<String>,
    /// The share to take off on-demand prices, as for a savings plan: 0.25 or 25%
    #[arg(long, value_name = "SHARE", value_parser = parse_share, default_value_t = 0.0, requires = "prices")]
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
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

/// Where types are sold, and for how much.
struct Market {
    zones: BTreeSet<String>,
    /// None if every type is in every zone.
    offered: Option<BTreeSet<Place>>,
    on_demand: BTreeMap<String, f64>,
    spot: BTreeMap<Place, f64>,
}

impl Market {
    fn read(args: &Args) -> Result<Self> {
        let offered = args.offerings.as_deref().map(aws::read_offerings).transpose()?;
        let spot = args.spot_prices.as_deref().map(aws::read_spot_prices).transpose()?.unwrap_or_default();
        let mut on_demand = args.prices.as_deref().map(price_table::read).transpose()?.unwrap_or_default();
        // Rounded, so that a discount leaves no noise in the last digits.
        on_demand.values_mut().for_each(|price| *price = (*price * (1.0 - args.discount) * 1e8).round() / 1e8);
        let known: BTreeSet<String> =
            offered.iter().flatten().chain(spot.keys()).map(|(_, zone)| zone.clone()).collect();
        for zone in args.zones.iter().filter(|zone| !known.is_empty() && !known.contains(*zone)) {
            let known = known.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
            output::warn(format_args!("zone {zone} is not in the files, which have {known}"));
        }
        let zones = if args.zones.is_empty() { known } else { args.zones.iter().cloned().collect() };
        ensure!(!zones.is_empty(), "no zone is known; give --zone, --offerings or --spot-prices");
        Ok(Self { zones, offered, on_demand, spot })
    }

    fn offerings(&self, name: &str, described: &TypeDescription) -> Vec<Offering> {
        let mut offerings = Vec::new();
        for zone in &self.zones {
            let place = (name.to_owned(), zone.clone());
            let is_offered = self.offered.as_ref().is_none_or(|offered| offered.contains(&place));
            let spot = self.spot.get(&place).map(|price| (capacity::SPOT, Some(*price)));
            let prices = [(capacity::ON_DEMAND, self.on_demand.get(name).copied())].into_iter().chain(spot);
            let sold = prices.filter(|(capacity_type, _)| is_offered && described.is_sold(capacity_type));
            offerings.extend(sold.map(|(capacity_type, price)| Offering {
                zone: zone.clone(),
                capacity_type: capacity_type.to_owned(),
                price,
                available: true,
            }));
        }
        offerings
    }
}

pub(super) fn execute(args: &Args) -> Result<()> {
    let described = aws::read_instance_types(&args.instance_types)?;
    let market = Market::read(args)?;
    let pod_enis: BTreeMap<String, u32> = Ec2Machine::builtin().map(|each| (each.name, each.pod_enis)).collect();
    let (mut types, mut left_out) = (Vec::new(), Vec::new());
    for (name, described) in &described {
        let offerings = market.offerings(name, described);
        let Some(machine) = described.machine().filter(|_| !offerings.is_empty()) else {
            left_out.push(name.as_str());
            continue;
        };
        let machine = Ec2Machine { pod_enis: pod_enis.get(name).copied().unwrap_or(0), ..machine };
        let mut record = InstanceType { offerings, ..machine.record(args.disk_size) };
        if let Some(region) = common_region(&market.zones) {
            set_pair(&mut record.labels, REGION_LABEL, region);
        }
        let more_pods =
            args.max_pods.map(|most| (keys::PODS.to_owned(), i64::from(most) - i64::from(machine.max_pods)));
        let volumes = described.attachable_volumes().map(|most| (EBS_ATTACHMENTS.to_owned(), most.into()));
        let adjustments = Vec::from_iter(more_pods.into_iter().chain(volumes));
        add_resources(&mut record.capacity, &adjustments, 1);
        add_resources(&mut record.allocatable, &adjustments, 1);
        types.push(record);
    }
    ensure!(!types.is_empty(), "none of the {} types is offered for Linux in the zones given", described.len());
    match args.output {
        Format::Yaml => manifests::print_yaml(&types)?,
        Format::Json => manifests::print_json(&types)?,
    }

    let (all, zones) = (count(described.len(), "type"), count(market.zones.len(), "zone"));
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
