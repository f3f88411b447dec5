//! Instance types whose nodes have turned out smaller than the catalog says.

use std::collections::BTreeMap;

use bayplan_contract::{InstanceType, Resources, add_resources, amount, format_amount, keys};
use bayplan_objects::Node;

/// What a kubelet reports as it registers. Devices come later, from their plugins.
const KUBELET_RESOURCES: [&str; 4] = [keys::CPU, keys::EPHEMERAL_STORAGE, keys::MEMORY, keys::PODS];

/// By instance type: the least that its nodes have offered, where that is less than is listed.
#[derive(Default)]
pub(crate) struct Corrections(pub(crate) BTreeMap<String, Resources>);

impl Corrections {
    /// Learns from a Ready node of the type. Returns whether the type is smaller than we thought.
    pub(super) fn correct(&mut self, listed: &InstanceType, node: &Node) -> bool {
        let mut corrected = false;
        for resource in KUBELET_RESOURCES {
            let known = self.0.get(&listed.name).map_or(0, |known| amount(known, resource));
            let believed = if known > 0 { known } else { amount(&listed.allocatable, resource) };
            let real = amount(&node.allocatable, resource);
            if (1..believed).contains(&real) {
                let (offers, expected) = (format_amount(resource, real), format_amount(resource, believed));
                tracing::info!(instance_type = listed.name, resource, offers, expected, "correcting the catalog");
                let corrections = self.0.entry(listed.name.clone()).or_default();
                add_resources(corrections, &[(resource.to_owned(), real - known)], 1);
                corrected = true;
            }
        }
        corrected
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resources(cpu: i64, memory: i64, gpus: i64) -> Resources {
        vec![("cpu".into(), cpu), ("memory".into(), memory), ("nvidia.com/gpu".into(), gpus)]
    }

    #[test]
    fn a_type_only_ever_shrinks_and_never_for_a_device() {
        let listed = InstanceType { name: "g".into(), allocatable: resources(4000, 100, 1), ..InstanceType::default() };
        let (mut corrections, node) = (Corrections::default(), |allocatable| Node { allocatable, ..Node::default() });
        assert!(corrections.correct(&listed, &node(resources(8000, 90, 0))));
        assert!(!corrections.correct(&listed, &node(resources(4000, 95, 1))));
        assert!(corrections.correct(&listed, &node(resources(4000, 80, 1))));
        assert_eq!(corrections.0["g"], [("memory".to_owned(), 80)]);
    }
}
