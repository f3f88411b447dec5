//! Our InstanceType kind.

use std::collections::BTreeSet;

use bayplan_contract::words::capacity;
use bayplan_contract::{Offering, add_resources, keys, set_pair};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::View;
use super::device::MOST_ALIKE;
use super::own_kind::{OwnObject, check_resource_names};
use super::pool::check_each;
use crate::lenient::unknown;
use crate::quantity::to_resources;
use crate::{Device, aliases, devices};
use crate::{Kind, Meta, ParseError, Quantities};

const CAPACITY_TYPES: [&str; 3] = [capacity::ON_DEMAND, capacity::SPOT, capacity::RESERVED];

/// The kubelet's default `maxPods`.
const DEFAULT_POD_SLOTS: i64 = 110;

/// An InstanceType.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "OwnObject<InstanceTypeSpec>")]
pub struct InstanceType {
    /// Its metadata. Its labels become its nodes' labels.
    pub(crate) meta: Meta,
    /// Its spec.
    pub(crate) spec: InstanceTypeSpec,
    /// Worked out once, as every pass takes the whole catalog.
    record: bayplan_contract::InstanceType,
}

/// A kind of machine that may be launched. The object's labels become its nodes' labels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InstanceTypeSpec {
    /// What the machine has. `pods` is 110 unless it is given.
    pub capacity: Quantities,
    /// What the kubelet and the system keep from pods.
    #[serde(default, skip_serializing_if = "Quantities::is_empty")]
    pub overhead: Quantities,
    /// The ways to buy it.
    #[serde(default)]
    pub offerings: Vec<OfferingSpec>,
    /// The devices that its nodes publish in ResourceSlices.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<Device>,
}

/// One way to buy an instance type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OfferingSpec {
    /// The zone. Without one, nodes get no zone label.
    #[serde(default)]
    pub zone: String,
    /// `on-demand`, `spot` or `reserved`.
    #[serde(default = "on_demand")]
    #[schemars(extend("enum" = CAPACITY_TYPES))]
    pub capacity_type: String,
    /// The price an hour, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub price: Option<f64>,
    /// How many nodes of it there can be at once. A `reserved` offering with a count is taken to be paid for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u32>,
}

fn on_demand() -> String {
    capacity::ON_DEMAND.to_owned()
}

impl From<OwnObject<InstanceTypeSpec>> for InstanceType {
    fn from(own: OwnObject<InstanceTypeSpec>) -> Self {
        Self { meta: own.metadata, spec: own.spec, record: Default::default() }
    }
}

impl InstanceType {
    /// The type as a snapshot has it.
    pub fn record(&self) -> bayplan_contract::InstanceType {
        self.record.clone()
    }

    fn work_out_record(&self) -> bayplan_contract::InstanceType {
        let mut labels = self.meta.labels.to_vec();
        if self.meta.label(keys::INSTANCE_TYPE).is_none() {
            set_pair(&mut labels, keys::INSTANCE_TYPE, &self.meta.name);
        }
        aliases::complete(&mut labels);
        let mut capacity = to_resources(&self.spec.capacity);
        if !self.spec.capacity.contains_key(keys::PODS) {
            add_resources(&mut capacity, &[(keys::PODS.to_owned(), DEFAULT_POD_SLOTS)], 1);
        }
        // The kubelet takes huge pages out of the memory that it offers.
        let pages = capacity.iter().filter(|(name, _)| name.starts_with("hugepages-"));
        let pages = pages.fold(0, |total: i64, (_, bytes)| total.saturating_add(*bytes));
        let reserved = |name: &str| {
            let overhead = self.spec.overhead.get(name).map_or(0, |overhead| overhead.amount(name));
            overhead.saturating_add(if name == keys::MEMORY { pages } else { 0 })
        };
        let allocatable = capacity.iter().map(|(name, amount)| (name.clone(), (amount - reserved(name)).max(0)));
        let mut offerings: Vec<_> = (self.spec.offerings.iter().cloned())
            .map(|OfferingSpec { zone, capacity_type, price, count }| {
                let is_prepaid = capacity_type == capacity::RESERVED && (count.is_some() || price.is_none());
                Offering { zone, capacity_type, price: if is_prepaid { Some(0.0) } else { price }, available: true }
            })
            .collect();
        offerings.sort_by(|one, other| (&one.zone, &one.capacity_type).cmp(&(&other.zone, &other.capacity_type)));
        let mut record = bayplan_contract::InstanceType {
            name: self.meta.name.clone(),
            labels,
            allocatable: allocatable.collect(),
            capacity,
            offerings,
            extensions: Vec::new(),
        };
        for OfferingSpec { zone, capacity_type, count, .. } in &self.spec.offerings {
            count.iter().for_each(|count| record.set_count(zone, capacity_type, *count));
        }
        devices::list(&mut record, &self.spec.devices);
        record
    }
}

impl View for InstanceType {
    fn meta_mut(&mut self) -> &mut Meta {
        &mut self.meta
    }

    fn finish(&mut self, _kind: Kind) -> Result<(), ParseError> {
        if self.spec.capacity.is_empty() {
            return Err(ParseError::new("spec.capacity", "it is missing; list at least cpu and memory"));
        }
        check_resource_names("spec.capacity", &self.spec.capacity, &[])?;
        check_resource_names("spec.overhead", &self.spec.overhead, &[])?;
        let mut seen = BTreeSet::new();
        for (index, offering) in self.spec.offerings.iter().enumerate() {
            let fault =
                |field: &str, cause: &str| Err(ParseError::new(format!("spec.offerings[{index}]{field}"), cause));
            if !CAPACITY_TYPES.contains(&offering.capacity_type.as_str()) {
                return fault(".capacityType", &unknown("capacity type", &offering.capacity_type, &CAPACITY_TYPES));
            }
            if offering.price.is_some_and(|price| !(0.0..1e9).contains(&price)) {
                return fault(".price", "a price must be at least 0 and under a billion; leave out an unknown one");
            }
            if !seen.insert((&offering.zone, &offering.capacity_type)) {
                return fault("", "an earlier offering has the same zone and capacity type; keep one");
            }
        }
        check_each("spec.devices", &self.spec.devices, |device| {
            let muddled = device.attributes.iter().find(|(_, value)| !value.has_one_value());
            match muddled {
                _ if device.driver.is_empty() => Err(ParseError::new("driver", "a device needs a driver")),
                _ if !(1..=MOST_ALIKE).contains(&device.count) => {
                    Err(ParseError::new("count", format!("it must be from 1 to {MOST_ALIKE}")))
                }
                Some((name, _)) => Err(ParseError::new(
                    format!("attributes.{name}"),
                    "give exactly one of int, bool, string and version",
                )),
                None => Ok(()),
            }
        })?;
        self.record = self.work_out_record();
        Ok(())
    }
}
