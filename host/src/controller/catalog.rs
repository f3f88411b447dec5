//! What the loop knows of instance types: what is listed, what is sold out, and what turned out smaller.

use std::collections::BTreeMap;

use bayplan_contract::internal::is_accelerator;
use bayplan_contract::{Choice, InstanceType, Resources, Timestamp, add_resources, amount, format_amount, keys};
use bayplan_objects::{Cluster, History, Node, Options};

/// What a kubelet reports as it registers. Devices come later, from their plugins.
const KUBELET_RESOURCES: [&str; 4] = [keys::CPU, keys::EPHEMERAL_STORAGE, keys::MEMORY, keys::PODS];

#[derive(Default)]
pub(super) struct Catalog {
    /// By name. None until it has been read again after a change.
    types: Option<BTreeMap<String, InstanceType>>,
    /// Until when each sold-out offering is avoided.
    pub(super) unavailable: BTreeMap<Choice, Timestamp>,
    /// By instance type: the least that its nodes have offered, where that is less than is listed.
    pub(super) corrections: BTreeMap<String, Resources>,
}

impl Catalog {
    pub(super) fn invalidate(&mut self) {
        self.types = None;
        self.corrections.clear();
    }

    /// Reads the listed types, if they have changed.
    pub(super) fn refresh(&mut self, cluster: &Cluster, supplied: &[InstanceType]) {
        self.types.get_or_insert_with(|| {
            let history = History { instance_types: supplied.to_vec(), ..History::default() };
            cluster.catalog(&Options::default(), &history).into_iter().map(|each| (each.name.clone(), each)).collect()
        });
    }

    pub(super) fn get(&self, name: &str) -> Option<&InstanceType> {
        self.types.as_ref()?.get(name)
    }

    pub(super) fn price(&self, choice: &Choice) -> Option<f64> {
        let mut offerings = self.get(&choice.instance_type)?.offerings.iter();
        offerings.find(|each| each.zone == choice.zone && each.capacity_type == choice.capacity_type)?.price
    }

    /// Learns from a Ready node of the type. Returns whether the type is smaller than we thought.
    pub(super) fn correct(&mut self, name: &str, node: &Node) -> bool {
        let Some(listed) = self.types.as_ref().and_then(|types| types.get(name)) else { return false };
        let mut corrected = false;
        for resource in KUBELET_RESOURCES {
            let known = self.corrections.get(name).map_or(0, |known| amount(known, resource));
            let believed = if known > 0 { known } else { amount(&listed.allocatable, resource) };
            let real = amount(&node.allocatable, resource);
            if (1..believed).contains(&real) {
                let (offers, expected) = (format_amount(resource, real), format_amount(resource, believed));
                tracing::info!(instance_type = name, resource, offers, expected, "correcting the catalog");
                let corrections = self.corrections.entry(name.to_owned()).or_default();
                add_resources(corrections, &[(resource.to_owned(), real - known)], 1);
                corrected = true;
            }
        }
        corrected
    }

    /// Whether the node has yet to report an accelerator that its type has. Other devices, such as
    /// network adapters, are listed for many types and switched on in few clusters.
    pub(super) fn lacks_devices(&self, name: &str, node: &Node) -> bool {
        let listed = self.get(name).map_or(&[][..], |listed| &listed.allocatable);
        let mut devices = listed.iter().filter(|(name, _)| is_accelerator(name));
        devices.any(|(resource, count)| *count > 0 && amount(&node.allocatable, resource) == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offering(cpu: i64, memory: i64, gpus: i64) -> Resources {
        vec![("cpu".into(), cpu), ("memory".into(), memory), ("nvidia.com/gpu".into(), gpus)]
    }

    fn catalog() -> Catalog {
        let listed = InstanceType { name: "g".into(), allocatable: offering(4000, 100, 1), ..InstanceType::default() };
        Catalog { types: Some(BTreeMap::from([("g".into(), listed)])), ..Catalog::default() }
    }

    fn node(allocatable: Resources) -> Node {
        Node { allocatable, ..Node::default() }
    }

    #[test]
    fn a_type_only_ever_shrinks_and_never_for_a_device() {
        let mut catalog = catalog();
        assert!(catalog.correct("g", &node(offering(8000, 90, 0))));
        assert!(!catalog.correct("g", &node(offering(4000, 95, 1))));
        assert!(catalog.correct("g", &node(offering(4000, 80, 1))));
        assert_eq!(catalog.corrections["g"], [("memory".to_owned(), 80)]);
    }

    #[test]
    fn a_device_that_is_not_yet_reported_is_coming() {
        assert!(catalog().lacks_devices("g", &node(offering(4000, 100, 0))));
        assert!(!catalog().lacks_devices("g", &node(offering(4000, 100, 1))));
    }
}
