//! Devices, and the ResourceSlices in which drivers publish them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plain_views;
use super::pod_spec::Present;
use crate::{Meta, Quantity};

/// Devices that are alike, as their driver publishes them for dynamic resource allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    /// The driver's name, such as `gpu.nvidia.com`.
    #[schemars(length(min = 1, max = 63))]
    pub driver: String,
    /// How many there are. The default is 1.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = MOST_ALIKE))]
    pub count: u32,
    /// The attributes of each, as in a ResourceSlice.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, Attribute>,
    /// The capacities of each, as in a ResourceSlice.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub capacity: BTreeMap<String, Capacity>,
    /// Whether it overlaps with others, or serves several claims at once. Counting such devices says nothing.
    #[serde(skip)]
    pub(crate) is_divisible: bool,
}

/// As many as one ResourceSlice holds.
pub(crate) const MOST_ALIKE: u32 = 128;

fn one() -> u32 {
    1
}

/// An attribute's value. Give exactly one field.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Attribute {
    /// A whole number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) int: Option<i64>,
    /// True or false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bool: Option<bool>,
    /// Text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) string: Option<String>,
    /// A semantic version, such as `8.0.0`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<String>,
}

/// How much of something a device has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Capacity {
    /// The amount.
    pub(crate) value: Quantity,
}

impl Attribute {
    pub(crate) fn has_one_value(&self) -> bool {
        let given = [self.int.is_some(), self.bool.is_some(), self.string.is_some(), self.version.is_some()];
        given.iter().filter(|is_given| **is_given).count() == 1
    }
}

impl Device {
    /// The domain and the name of an attribute or a capacity. A bare name is in the driver's domain.
    pub(crate) fn qualified<'a>(&'a self, name: &'a str) -> (&'a str, &'a str) {
        name.split_once('/').unwrap_or((&self.driver, name))
    }

    pub(crate) fn attribute(&self, qualified: &str) -> Option<&Attribute> {
        let wanted = qualified.split_once('/')?;
        self.attributes.iter().find(|(name, _)| self.qualified(name) == wanted).map(|(_, value)| value)
    }
}

/// A ResourceSlice.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Written")]
pub struct ResourceSlice {
    pub(crate) meta: Meta,
    pub(crate) driver: String,
    /// Empty if its devices belong to no one node.
    pub(crate) node: String,
    pub(crate) pool: DevicePool,
    /// Each with its name. Those with a taint are left out.
    pub(crate) devices: Vec<(String, Device)>,
}

plain_views!(ResourceSlice);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DevicePool {
    pub(crate) name: String,
    pub(crate) generation: i64,
    pub(crate) resource_slice_count: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    metadata: Meta,
    spec: WrittenSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenSpec {
    driver: String,
    node_name: String,
    pool: DevicePool,
    devices: Vec<WrittenDevice>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenDevice {
    name: String,
    /// Where `v1beta1` has all the rest.
    basic: Option<Box<WrittenDevice>>,
    attributes: BTreeMap<String, Attribute>,
    capacity: BTreeMap<String, Capacity>,
    consumes_counters: Vec<Present>,
    allow_multiple_allocations: bool,
    taints: Vec<WrittenTaint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenTaint {
    effect: String,
}

impl From<Written> for ResourceSlice {
    fn from(Written { metadata, spec }: Written) -> Self {
        let device = |mut written: WrittenDevice| {
            let name = std::mem::take(&mut written.name);
            let written = written.basic.take().map_or(written, |basic| *basic);
            let is_divisible = written.allow_multiple_allocations || !written.consumes_counters.is_empty();
            let WrittenDevice { attributes, capacity, taints, .. } = written;
            let device = Device { driver: spec.driver.clone(), count: 1, attributes, capacity, is_divisible };
            taints.iter().all(|taint| taint.effect == "None").then_some((name, device))
        };
        let devices = spec.devices.into_iter().filter_map(device).collect();
        Self { meta: metadata, devices, driver: spec.driver, node: spec.node_name, pool: spec.pool }
    }
}

impl ResourceSlice {
    /// The node that has its devices. Empty if they belong to no one node.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// The slices in which a node's drivers would publish these devices, as manifests.
    pub fn manifests(node: &str, devices: &[Device]) -> Vec<serde_json::Value> {
        let manifest = |(index, device): (usize, &Device)| {
            let slices = devices.iter().filter(|other| other.driver == device.driver).count();
            let each = (0..device.count).map(|copy| {
                let name = format!("device-{index}-{copy}");
                serde_json::json!({"name": name, "attributes": device.attributes, "capacity": device.capacity})
            });
            serde_json::json!({
                "apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice",
                "metadata": {"name": format!("{node}-{index}")},
                "spec": {
                    "driver": device.driver, "nodeName": node, "devices": Vec::from_iter(each),
                    "pool": {"name": node, "generation": 1, "resourceSliceCount": slices},
                },
            })
        };
        devices.iter().enumerate().map(manifest).collect()
    }
}
