//! The built-in catalog: EC2's instance types and Google's TPU hosts.

pub(crate) mod clouds;
mod ec2;
mod regional;
mod tpu;
mod zones;

use bayplan_contract::words::capacity;
use bayplan_contract::{InstanceType, Offering, keys, set_pair};
pub use ec2::{DEFAULT_DISK_GIB, Ec2Machine};
pub use regional::RegionalCatalog;
pub(crate) use zones::{PRICED_REGION, named_zones, region_of};
pub use zones::{REGION_LABEL, common_region};

use crate::model::pool::RequirementSpec;
use crate::{Pool, PoolSpec};

/// The share of the on-demand price that is taken off to estimate a spot price.
pub const DEFAULT_SPOT_DISCOUNT: f64 = 0.6;

/// Where the built-in prices come from.
pub const PRICE_LIST: PriceList = PriceList { name: "EC2 us-east-1 on-demand list prices", date: "2026-07-20" };

/// A source of prices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PriceList {
    /// What it is.
    pub name: &'static str,
    /// The day of its prices, as `YYYY-MM-DD`.
    pub date: &'static str,
}

/// Where a snapshot's prices come from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Prices {
    /// The built-in price list; none if the instance types were supplied.
    pub list: Option<PriceList>,
    /// The discount by which spot prices were estimated; none if no price is an estimate.
    pub spot_discount: Option<f64>,
}

/// The built-in types of the clouds that are wanted, by name, offered on demand and as spot in each of `zones`.
pub(crate) fn builtin(
    is_wanted: impl Fn(&str) -> bool,
    zones: &[&str],
    spot_discount: f64,
    disk_gib: u32,
) -> Vec<InstanceType> {
    let region = common_region(zones);
    let ec2 = ec2::listed()
        .take_while(|_| is_wanted(clouds::AWS))
        .map(|(machine, price)| (machine.record(disk_gib), Some(price)));
    let mut types = Vec::new();
    for (mut instance_type, price) in
        ec2.chain(tpu::hosts().take_while(|_| is_wanted(clouds::GOOGLE)).map(|host| (host, None)))
    {
        let spot = price.map(|price| (price * (1.0 - spot_discount) * 1e6).round() / 1e6);
        for zone in zones {
            instance_type.offerings.extend([(capacity::ON_DEMAND, price), (capacity::SPOT, spot)].map(
                |(capacity_type, price)| Offering {
                    zone: (*zone).to_owned(),
                    capacity_type: capacity_type.to_owned(),
                    price,
                    available: true,
                },
            ));
        }
        if let Some(region) = region {
            set_pair(&mut instance_type.labels, REGION_LABEL, region);
        }
        types.push(instance_type);
    }
    types.sort_by(|one, other| one.name.cmp(&other.name));
    types
}

/// The pool that stands in when the input has neither pools nor instance types.
pub(crate) fn default_pool() -> Pool {
    // Only exclusions, so that TPU hosts, which lack these labels, stay in.
    let special = ["a", "d", "f", "h", "hpc", "i", "im", "is", "t", "u", "vt", "x", "z"];
    let requirements = [
        (keys::ARCH, "In", &["amd64"][..]),
        (keys::CAPACITY_TYPE, "In", &[capacity::ON_DEMAND]),
        ("karpenter.k8s.aws/instance-category", "NotIn", &special),
        // Xen is the old generations, and no hypervisor is bare metal.
        ("karpenter.k8s.aws/instance-hypervisor", "NotIn", &["", "xen"]),
    ];
    let mut spec = PoolSpec::default();
    spec.template.spec.requirements.extend(requirements.map(|(key, operator, values)| RequirementSpec {
        key: key.to_owned(),
        operator: operator.to_owned(),
        values: values.iter().map(|value| (*value).to_owned()).collect(),
        min_values: None,
    }));
    Pool::new("default", spec)
}
