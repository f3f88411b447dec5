//! `bayplan catalog list`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use bayplan_contract::words::capacity;
use bayplan_contract::{InstanceType, Offering, amount, format_amount, keys, lookup, shortfall};
use bayplan_objects::catalog::PRICE_LIST;
use bayplan_objects::{History, Quantity, Selector};
use comfy_table::{CellAlignment, Table, presets};

use super::{BuiltinArgs, manifests};
use crate::aws::market::parse_price;
use crate::input::Input;
use crate::output;
use crate::report::{accelerators, percent};

const EXAMPLES: &str = "\
Examples:
  bayplan catalog list m7i c7g.large
  bayplan catalog list --min cpu=8,memory=30Gi -l kubernetes.io/arch=arm64 --sort price
  bayplan catalog list --min nvidia.com/gpu=1 --max-price 2
  bayplan catalog list m7i -o yaml > my-catalog.yaml";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Only types whose name starts with one of these
    #[arg(value_name = "PREFIX")]
    prefixes: Vec<String>,
    /// List the InstanceTypes of this file, folder or `-` instead of the built-in ones
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only types whose labels match, as in kubectl
    #[arg(short = 'l', long, default_value = "", hide_default_value = true)]
    selector: Selector,
    /// Only types that leave pods at least this much
    #[arg(long, value_name = "RESOURCE=AMOUNT", value_delimiter = ',', value_parser = parse_minimum)]
    min: Vec<(String, i64)>,
    /// Only offerings that cost at most this much an hour
    #[arg(long, value_name = "PRICE", value_parser = parse_price)]
    max_price: Option<f64>,
    /// Only offerings in this zone
    #[arg(long)]
    zone: Option<String>,
    /// Only offerings of this capacity type [default: all whose price is no estimate]
    #[arg(long, value_name = "TYPE", value_parser = [capacity::ON_DEMAND, capacity::SPOT, "reserved"])]
    capacity_type: Option<String>,
    #[command(flatten)]
    builtin: BuiltinArgs,
    /// What to sort by, lowest first
    #[arg(long, value_enum, value_name = "KEY", default_value = "name")]
    sort: SortKey,
    /// A table, or InstanceType manifests
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum SortKey {
    Name,
    Price,
    Cpu,
    Memory,
    Accelerators,
    PricePerCpu,
    PricePerMemory,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Yaml,
}

fn parse_minimum(text: &str) -> Result<(String, i64), String> {
    let (name, quantity) = text.split_once('=').ok_or("expected RESOURCE=AMOUNT, such as memory=16Gi")?;
    Ok((name.to_owned(), quantity.parse::<Quantity>()?.amount(name)))
}

/// The offering with the lowest known price or, if none has a price, the first.
fn cheapest(instance_type: &InstanceType) -> Option<&Offering> {
    let price = |offering: &Offering| offering.price.unwrap_or(f64::INFINITY);
    instance_type.offerings.iter().min_by(|one, other| price(one).total_cmp(&price(other)))
}

impl SortKey {
    /// A type without a price sorts after all others by anything to do with price.
    fn of(self, instance_type: &InstanceType) -> f64 {
        let price = cheapest(instance_type).and_then(|offering| offering.price).unwrap_or(f64::INFINITY);
        let offered = |resource| amount(&instance_type.allocatable, resource) as f64;
        let per = |resource| if offered(resource) > 0.0 { price / offered(resource) } else { f64::INFINITY };
        match self {
            Self::Name => 0.0,
            Self::Price => price,
            Self::Cpu => offered(keys::CPU),
            Self::Memory => offered(keys::MEMORY),
            Self::Accelerators => accelerators(&instance_type.allocatable).map(|(_, count)| *count as f64).sum(),
            Self::PricePerCpu => per(keys::CPU),
            Self::PricePerMemory => per(keys::MEMORY),
        }
    }
}

impl Args {
    fn is_builtin(&self) -> bool {
        self.paths.is_empty()
    }

    fn shows_estimates(&self) -> bool {
        self.is_builtin() && self.capacity_type.as_deref() == Some(capacity::SPOT)
    }

    fn catalog(&self) -> Result<Vec<InstanceType>> {
        let mut input = Input::default();
        if !self.is_builtin() {
            input.read_paths(&self.paths, &mut |_| Ok(false))?;
            input.warnings().iter().for_each(output::warn);
            ensure!(
                !input.cluster.instance_types().is_empty(),
                "the input has no InstanceType; leave out -f to list the built-in catalog"
            );
        }
        Ok(input.cluster.catalog(&self.builtin.options(), &History::default()))
    }

    fn wants_offering(&self, offering: &Offering) -> bool {
        let is_estimate = self.is_builtin() && offering.capacity_type == capacity::SPOT;
        self.capacity_type.as_ref().map_or(!is_estimate, |wanted| *wanted == offering.capacity_type)
            && self.zone.as_ref().is_none_or(|zone| *zone == offering.zone)
            && self.max_price.is_none_or(|most| offering.price.is_some_and(|price| price <= most))
    }

    fn wants_type(&self, instance_type: &InstanceType) -> bool {
        let asks_for_offering = self.capacity_type.is_some() || self.zone.is_some() || self.max_price.is_some();
        (self.prefixes.is_empty() || self.prefixes.iter().any(|prefix| instance_type.name.starts_with(prefix)))
            && self.selector.matches(&instance_type.labels)
            && shortfall(&self.min, &instance_type.allocatable).is_none()
            && !(asks_for_offering && instance_type.offerings.is_empty())
    }
}

pub(super) fn execute(args: &Args) -> Result<()> {
    let mut types = args.catalog()?;
    let total = types.len();
    types.iter_mut().for_each(|each| each.offerings.retain(|offering| args.wants_offering(offering)));
    types.retain(|each| args.wants_type(each));
    types.sort_by(|one, other| args.sort.of(one).total_cmp(&args.sort.of(other)));
    match args.output {
        Format::Table if types.is_empty() => {}
        Format::Table => output::print(table(&types, args.shows_estimates()))?,
        Format::Json => manifests::print_json(&types)?,
        Format::Yaml => manifests::print_yaml(&types)?,
    }
    let source =
        if args.is_builtin() { format!("; {} of {}", PRICE_LIST.name, PRICE_LIST.date) } else { String::new() };
    output::note(format_args!("{} of {total} types{source}", types.len()));
    if args.shows_estimates() {
        let discount = percent(args.builtin.spot_discount);
        output::warn(format_args!("spot prices are estimates: {discount} off the list price (--spot-discount)"));
    }
    Ok(())
}

fn table(types: &[InstanceType], prices_are_estimates: bool) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(["NAME", "ARCH", "CPU", "MEMORY", "PODS", "PRICE/HOUR", "BOUGHT AS", "ACCELERATORS"]);
    for each in types {
        let offered = |resource| format_amount(resource, amount(&each.allocatable, resource));
        let offering = cheapest(each);
        let mark = if prices_are_estimates { "~" } else { "" };
        let price = offering.and_then(|offering| offering.price).map(|price| format!("{mark}{price:.4}"));
        let model = ["karpenter.k8s.aws/instance-gpu-name", keys::TPU_ACCELERATOR];
        let model = model.iter().find_map(|key| lookup(&each.labels, key));
        let devices = accelerators(&each.allocatable).map(|(name, count)| format!("{count} {}", model.unwrap_or(name)));
        let row = [
            each.name.clone(),
            lookup(&each.labels, keys::ARCH).unwrap_or("-").to_owned(),
            offered(keys::CPU),
            offered(keys::MEMORY),
            offered(keys::PODS),
            price.unwrap_or_else(|| "unknown".to_owned()),
            offering.map_or("-", |offering| &offering.capacity_type).to_owned(),
            devices.collect::<Vec<_>>().join(", "),
        ];
        table.add_row(row.iter().map(|cell| output::plain(cell)));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if (2..=5).contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}
