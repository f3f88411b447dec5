//! What launches have taught us of the catalog: what is sold out, and what turned out smaller.

use std::collections::BTreeMap;

use bayplan_contract::internal::{count_node, exceeded_limit};
use bayplan_contract::{
    Choice, Duration, InstanceType, Resources, Timestamp, add_resources, amount, format_amount, keys,
};
use bayplan_objects::Node;

use super::records::Records;
use super::{Launch, Phase, PricedOffering};
use crate::turn::Turn;

/// How long a sold-out offering is avoided.
const STOCK_OUT: Duration = 180_000;
/// What a kubelet reports as it registers. Devices come later, from their plugins.
const KUBELET_RESOURCES: [&str; 4] = [keys::CPU, keys::EPHEMERAL_STORAGE, keys::MEMORY, keys::PODS];

#[derive(Default)]
pub(crate) struct Offerings {
    /// Until when each is avoided.
    avoided: BTreeMap<Choice, Timestamp>,
    /// By instance type: the least that its nodes have offered, where that is less than is listed.
    pub(crate) corrections: BTreeMap<String, Resources>,
}

impl Offerings {
    pub(super) fn avoid(&mut self, choice: Choice, now: Timestamp) {
        self.avoided.retain(|_, until| now < *until);
        self.avoided.insert(choice, now + STOCK_OUT);
    }

    pub(super) fn is_avoided(&self, choice: &Choice, now: Timestamp) -> bool {
        self.avoided.get(choice).is_some_and(|until| now < *until)
    }

    /// Those that are avoided now, and until when.
    pub(crate) fn avoided(&self, now: Timestamp) -> impl Iterator<Item = (&Choice, Timestamp)> {
        self.avoided.iter().map(|(choice, until)| (choice, *until)).filter(move |(_, until)| now < *until)
    }

    /// The first untried offering of `launch` that is on sale and keeps its pool within its limits. The guard
    /// has checked each alternative by itself, but not several launches that all fall back on larger types.
    pub(super) fn next_for(&self, launch: &Launch, records: &Records, cx: &Turn) -> Option<(u32, PricedOffering)> {
        let capacity = |offering: &PricedOffering| Some(&cx.cluster.catalog.get(&offering.instance_type)?.capacity);
        let limits = cx.cluster.pool(&launch.spec.pool).map(|pool| pool.limits()).unwrap_or_default();
        let mut used = Resources::new();
        for other in records.all().map(|record| &record.launch).take_while(|_| !limits.is_empty()) {
            if other.spec.pool == launch.spec.pool && other.name != launch.name && other.phase() < Phase::Removing {
                let theirs = other.offering().and_then(capacity).map_or(&[][..], Vec::as_slice);
                count_node(&mut used, theirs, other.spec.hosts.into());
            }
        }
        let fits = |offering: &PricedOffering| {
            let (mut used, capacity) = (used.clone(), capacity(offering).map_or(&[][..], Vec::as_slice));
            count_node(&mut used, capacity, i64::from(launch.spec.hosts) - 1);
            exceeded_limit(&limits, &used, capacity).is_none()
        };
        let mut untried = (0..).zip(&launch.spec.offerings).filter(|(attempt, _)| *attempt > launch.status.attempt);
        let (attempt, next) = untried.find(|(_, each)| !self.is_avoided(&each.choice(), cx.now) && fits(each))?;
        Some((attempt, next.clone()))
    }

    /// Learns from a Ready node of the type. Returns whether the type is smaller than we thought.
    pub(super) fn correct(&mut self, listed: &InstanceType, node: &Node) -> bool {
        let mut corrected = false;
        for resource in KUBELET_RESOURCES {
            let known = self.corrections.get(&listed.name).map_or(0, |known| amount(known, resource));
            let believed = if known > 0 { known } else { amount(&listed.allocatable, resource) };
            let real = amount(&node.allocatable, resource);
            if (1..believed).contains(&real) {
                let (offers, expected) = (format_amount(resource, real), format_amount(resource, believed));
                tracing::info!(instance_type = listed.name, resource, offers, expected, "correcting the catalog");
                let corrections = self.corrections.entry(listed.name.clone()).or_default();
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
        let (mut offerings, node) = (Offerings::default(), |allocatable| Node { allocatable, ..Node::default() });
        assert!(offerings.correct(&listed, &node(resources(8000, 90, 0))));
        assert!(!offerings.correct(&listed, &node(resources(4000, 95, 1))));
        assert!(offerings.correct(&listed, &node(resources(4000, 80, 1))));
        assert_eq!(offerings.corrections["g"], [("memory".to_owned(), 80)]);
    }
}
