//! The devices that nodes have published, and which of them claims hold.

use bayplan_contract::Resources;
use bayplan_contract::internal::set_amount;
use rustc_hash::FxHashSet;

use super::{Ask, NVIDIA_DRIVER, NVIDIA_RESOURCE};
use crate::model::claims::ResourceClaim;
use crate::{Cluster, Device, Object, Pod, ResourceSlice};

/// The slices of one node that count: those of each pool's highest generation.
#[derive(Default)]
pub(crate) struct Published<'a>(Vec<&'a ResourceSlice>);

/// A device's driver, pool and name.
type Address<'a> = [&'a str; 3];

fn is_same_pool(one: &ResourceSlice, other: &ResourceSlice) -> bool {
    (&one.driver, &one.pool.name) == (&other.driver, &other.pool.name)
}

impl<'a> Published<'a> {
    pub(crate) fn new(slices: &[&'a ResourceSlice]) -> Self {
        let is_outdated = |it: &ResourceSlice| {
            slices.iter().any(|other| is_same_pool(it, other) && other.pool.generation > it.pool.generation)
        };
        Self(slices.iter().copied().filter(|slice| !is_outdated(slice)).collect())
    }

    pub(crate) fn devices(&self) -> impl Iterator<Item = (Address<'a>, &'a Device)> {
        self.0
            .iter()
            .flat_map(|slice| slice.devices.iter().map(|(name, it)| ([&*slice.driver, &slice.pool.name, name], it)))
    }

    /// Whether the driver has published a pool with some device, and all the slices of that pool are there.
    pub(crate) fn is_whole(&self, driver: &str) -> bool {
        self.0.iter().filter(|slice| slice.driver == driver && !slice.devices.is_empty()).any(|slice| {
            self.0.iter().filter(|other| is_same_pool(slice, other)).count() >= slice.pool.resource_slice_count as usize
        })
    }
}

/// What the claims' statuses say.
#[derive(Default)]
pub(crate) struct Taken<'a> {
    devices: FxHashSet<Address<'a>>,
    /// The namespace and name of each pod that an allocation is reserved for.
    holders: FxHashSet<(&'a str, &'a str)>,
}

impl<'a> Taken<'a> {
    pub(crate) fn has(&self, address: &Address<'a>) -> bool {
        self.devices.contains(address)
    }

    /// Whether the devices of a bound pod are among them. Its claim's status may come later than its own.
    pub(crate) fn counts(&self, pod: &'a Pod) -> bool {
        self.holders.contains(&(&pod.meta.namespace, &pod.meta.name))
    }
}

impl Cluster {
    pub(crate) fn published_by(&self, node: &str) -> Published<'_> {
        Published::new(&Vec::from_iter(
            self.resource_slices.values().map(|slice| &**slice).filter(|it| it.node == node),
        ))
    }

    /// Whether the node has yet to publish all the devices of some driver of these.
    pub fn awaits_slices(&self, node: &str, devices: &[Device]) -> bool {
        devices.iter().any(|device| !self.published_by(node).is_whole(&device.driver))
    }

    /// Whether the node offers an accelerator to claims, so that its kubelet need not report it.
    pub fn offers_by_claims(&self, node: &str, accelerator: &str) -> bool {
        accelerator == NVIDIA_RESOURCE && self.published_by(node).is_whole(NVIDIA_DRIVER)
    }

    /// The node's devices as the extended resources that DeviceClasses back.
    pub fn backed_resources(&self, node: &str) -> Resources {
        let (published, mut backed) = (self.published_by(node), Resources::new());
        for class in self.device_classes.values() {
            let ask = Ask::of_class(class);
            let count = published.devices().filter(|(_, device)| ask.selects(device) == Ok(true)).count() as i64;
            class.resource_names().filter(|_| count > 0).for_each(|name| set_amount(&mut backed, &name, count));
        }
        backed
    }

    /// Takes every claim's devices back, for a scheduler that allocates afresh.
    pub fn release_devices(&mut self) {
        for claim in Vec::from_iter(self.resource_claims.values().cloned()) {
            let released = ResourceClaim { status: Default::default(), ..ResourceClaim::clone(&claim) };
            self.insert(Object::ResourceClaim(released.into()));
        }
    }

    pub(crate) fn taken(&self) -> Taken<'_> {
        let mut taken = Taken::default();
        for claim in self.resource_claims.values().filter(|claim| !self.is_in_transit(claim)) {
            let Some(allocation) = &claim.status.allocation else { continue };
            let results = allocation.devices.results.iter().filter(|result| !result.admin_access);
            taken.devices.extend(results.map(|it| [&*it.driver, &it.pool, &it.device]));
            let holders = claim.status.reserved_for.iter().map(|pod| &*pod.name).chain(claim.meta.owner_named("Pod"));
            taken.holders.extend(holders.map(|name| (&*claim.meta.namespace, name)));
        }
        taken
    }

    /// Whether the claim is one pod's own, and that is about to be bound or has ended. It would otherwise count twice,
    /// or for nothing.
    fn is_in_transit(&self, claim: &ResourceClaim) -> bool {
        let owner = claim.meta.owner_named("Pod").and_then(|name| self.pods.named(&claim.meta.namespace, name));
        owner.is_some_and(|pod| pod.node.is_empty() || pod.is_done())
    }
}
