//! A region's types and prices, as AWS has lately stated them.

use std::collections::BTreeMap;

use bayplan_contract::{InstanceType, Offering, set_pair};

use super::{Ec2Machine, REGION_LABEL};

/// What one region of EC2 sells. In a controller it takes the place of the built-in catalog.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RegionalCatalog {
    /// Such as `eu-west-1`.
    pub region: String,
    /// In the order of their names.
    pub machines: Vec<(Ec2Machine, Vec<Offering>)>,
    /// How many machines each capacity reservation is for, by its id.
    pub reservations: BTreeMap<String, u32>,
}

impl RegionalCatalog {
    /// Its types in `zones`, since a cluster seldom has subnets in all. If it knows none of them, in all its own.
    pub(crate) fn types(&self, zones: &[&str], disk_gib: u32) -> Vec<InstanceType> {
        let is_named = |offering: &Offering| zones.contains(&offering.zone.as_str());
        let knows_any = self.machines.iter().flat_map(|(_, offerings)| offerings).any(is_named);
        let record = |(machine, offerings): &(Ec2Machine, Vec<Offering>)| {
            let offerings = offerings.iter().filter(|it| !knows_any || is_named(it)).cloned().collect();
            let mut record = InstanceType { offerings, ..machine.record(disk_gib) };
            set_pair(&mut record.labels, REGION_LABEL, &self.region);
            record
        };
        self.machines.iter().map(record).collect()
    }
}
