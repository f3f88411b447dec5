//! Prints instance types as manifests that `plan` reads and `kubectl` applies.

use anyhow::Result;
use bayplan_contract::{InstanceType, amount};
use bayplan_objects::{InstanceTypeSpec, Kind, OfferingSpec, Quantities, Quantity};
use serde_json::{Map, Value, json};

use crate::output;

fn manifest(record: &InstanceType) -> Value {
    let quantities = |of: &dyn Fn(&str, i64) -> i64| -> Quantities {
        let amounts = record.capacity.iter().map(|(name, capacity)| (name, of(name, *capacity)));
        let present = amounts.filter(|(_, amount)| *amount > 0);
        present.map(|(name, amount)| (name.clone(), Quantity::from_amount(name, amount))).collect()
    };
    let offerings = record.offerings.iter().map(|offering| OfferingSpec {
        zone: offering.zone.clone(),
        capacity_type: offering.capacity_type.clone(),
        price: offering.price,
        count: record.count(offering),
    });
    let spec = InstanceTypeSpec {
        capacity: quantities(&|_, capacity| capacity),
        overhead: quantities(&|name, capacity| capacity - amount(&record.allocatable, name)),
        offerings: offerings.collect(),
        devices: bayplan_objects::devices_of(record, false),
    };
    let labels: Map<_, _> = record.labels.iter().map(|(key, value)| (key.clone(), json!(value))).collect();
    json!({
        "apiVersion": Kind::InstanceType.api_version(),
        "kind": Kind::InstanceType.name(),
        "metadata": {"name": record.name, "labels": labels},
        "spec": spec,
    })
}

pub(super) fn print_yaml(types: &[InstanceType]) -> Result<()> {
    let documents = types.iter().map(|record| serde_saphyr::to_string(&manifest(record)));
    Ok(output::print(documents.collect::<Result<Vec<_>, _>>()?.join("---\n"))?)
}

pub(super) fn print_json(types: &[InstanceType]) -> Result<()> {
    let items: Vec<Value> = types.iter().map(manifest).collect();
    Ok(output::print_json(&json!({"apiVersion": "v1", "kind": "List", "items": items}))?)
}
