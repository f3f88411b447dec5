//! Slices come and go whole.

use std::collections::BTreeMap;

use bayplan_contract::words::role;
use bayplan_contract::{Launch, Move, Shape, amount, keys, slice_size};

use super::launches::choices;
use super::refusal::{Checked, refuse};
use super::usage::{Usage, is_leaving};

impl<'a> Usage<'a> {
    /// Checks the slices that `step` removes and launches. Returns the leader's shape if it launches one.
    pub(super) fn check_slices(&self, step: &'a Move) -> Checked<Option<&'a Shape>> {
        let mut released = BTreeMap::<&str, usize>::new();
        for removal in &step.removals {
            let (_, node) = self.node(&removal.node)?;
            if let Some(slice) = &node.slice {
                *released.entry(slice).or_default() += usize::from(!is_leaving(node));
            }
        }
        for (name, removed) in &released {
            let hosts = self.slices.get(name).map_or(0, |slice| slice.staying_hosts);
            if *removed != hosts {
                refuse!(Slice, "only {removed} of the {hosts} hosts of slice {name} are released");
            }
        }

        let (Some(name), Some(first)) = (step.slice.as_deref(), step.launches.first()) else { return Ok(None) };
        if self.slices.get(name).is_some_and(|slice| slice.launched || !released.contains_key(name)) {
            refuse!(Slice, "slice {name} already exists");
        }
        let leader = self.leader(step, name)?;
        let Some(topology) = leader.pinned_label(keys::TPU_TOPOLOGY) else {
            refuse!(Slice, "the leader pod of slice {name} does not select one {}", keys::TPU_TOPOLOGY)
        };
        if !step.launches.iter().all(|launch| same_purchase(launch, first)) {
            refuse!(Slice, "the hosts of slice {name} differ in pool, instance type, zone, capacity type or labels");
        }
        for choice in choices(first) {
            let (offer, kind) = (self.offer(first, choice)?.labels, &choice.instance_type);
            if offer.get(keys::TPU_TOPOLOGY) != Some(topology) {
                refuse!(Slice, "the hosts of slice {name} lack the label {}={topology}", keys::TPU_TOPOLOGY);
            }
            match (slice_size(topology, amount(&offer.instance_type.capacity, keys::TPU)), step.launches.len()) {
                (Some(size), hosts) if size as usize == hosts => {}
                (Some(size), hosts) => refuse!(Slice, "a {topology} slice of {kind} has {size} hosts, not {hosts}"),
                (None, _) => refuse!(Slice, "no whole number of {kind} makes a {topology} slice"),
            }
        }
        Ok(Some(leader))
    }

    fn leader(&self, step: &Move, slice: &str) -> Checked<&'a Shape> {
        for &id in step.launches.iter().flat_map(|launch| &launch.pods) {
            let (_, group) = self.pod(id)?;
            if group.job.as_ref().is_some_and(|job| job.slice == slice && job.role == role::LEADER) {
                return Ok(&group.shape);
            }
        }
        refuse!(Slice, "slice {slice:?} is launched without its leader pod")
    }
}

fn same_purchase(one: &Launch, other: &Launch) -> bool {
    one.pool == other.pool && one.labels == other.labels && choices(one).eq(choices(other))
}
