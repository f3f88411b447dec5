//! The catalog of a snapshot.

use std::collections::BTreeMap;

use bayplan_contract::internal::{KARPENTER_POOL, set_amount};
use bayplan_contract::words::capacity;
use bayplan_contract::{InstanceType, OfferedLabels, Resources, Snapshot, amount, keys};

use super::Sources;
use crate::catalog::{DEFAULT_DISK_GIB, PRICE_LIST, PRICED_REGION, Prices, builtin, clouds, named_zones, region_of};
use crate::{Cluster, History, Options, Warning, aliases};

/// The type with this name, in a catalog that is sorted by name.
pub(super) fn position(types: &[InstanceType], name: &str) -> Option<usize> {
    types.binary_search_by(|each| each.name.as_str().cmp(name)).ok()
}

impl Cluster {
    /// The instance types that a snapshot would have, by name.
    pub fn catalog(&self, options: &Options, history: &History) -> Vec<InstanceType> {
        Sources::new(self, options, history).instance_types(&mut Vec::new()).0
    }
}

impl Sources<'_> {
    /// Whether the operator or the provider has listed the types.
    pub(super) fn has_supplied_types(&self) -> bool {
        !self.cluster.instance_types.is_empty() || !self.history.instance_types.is_empty()
    }

    pub(super) fn instance_types(&self, warnings: &mut Vec<Warning>) -> (Vec<InstanceType>, Prices) {
        let mut supplied: Vec<_> = self.cluster.instance_types.values().map(|object| object.record()).collect();
        let providers = self.history.instance_types.iter().rev();
        for mut each in providers.filter(|each| self.cluster.instance_types.get(&each.name).is_none()).cloned() {
            aliases::complete(&mut each.labels);
            supplied.push(each);
        }
        if !self.history.instance_types.is_empty() {
            supplied.sort_by(|one, other| one.name.cmp(&other.name));
            supplied.dedup_by(|one, other| one.name == other.name);
        }
        let (mut types, prices) =
            if supplied.is_empty() { self.builtin(warnings) } else { (supplied, Prices::default()) };
        self.add_reservations(&mut types, warnings);
        self.apply_overlays(&mut types, warnings);
        self.learn_attach_limits(&mut types);
        for choice in &self.history.unavailable {
            let offerings = position(&types, &choice.instance_type).map(|index| &mut types[index].offerings);
            for offering in offerings.into_iter().flatten() {
                offering.available &=
                    (&offering.zone, &offering.capacity_type) != (&choice.zone, &choice.capacity_type);
            }
        }
        for (choice, doubt) in &self.history.doubts {
            if let Some(index) = position(&types, &choice.instance_type) {
                types[index].set_doubt(&choice.zone, &choice.capacity_type, *doubt);
            }
        }
        for (choice, suspicion) in &self.history.suspicions {
            if let Some(index) = position(&types, &choice.instance_type) {
                types[index].set_suspicion(&choice.zone, &choice.capacity_type, *suspicion);
            }
        }
        (types, prices)
    }

    fn builtin(&self, warnings: &mut Vec<Warning>) -> (Vec<InstanceType>, Prices) {
        let pools = Vec::from_iter(self.pools.values().copied());
        let (zones, clouds) = (named_zones(self.cluster, &pools), clouds::named(self.cluster, &pools));
        if let Some(regional) = &self.history.regional {
            return (regional.types(&zones, self.disk_gib()), Prices::default());
        }
        let (elsewhere, discount) =
            (clouds.first().filter(|_| !clouds.contains(clouds::AWS)), self.options.spot_discount);
        let types = builtin(|cloud| elsewhere.is_none() || clouds.contains(cloud), &zones, discount, self.disk_gib());
        if let Some(cloud) = elsewhere {
            warnings.push(Warning::OtherCloud((*cloud).to_owned()));
            return (types, Prices::default());
        }
        let abroad = zones.iter().find(|zone| region_of(zone).is_some_and(|region| region != PRICED_REGION));
        warnings.extend(abroad.map(|zone| Warning::OtherRegion((*zone).to_owned())));
        (types, Prices { list: Some(PRICE_LIST), spot_discount: Some(discount) })
    }

    /// Tells the snapshot of the commitments. A type counts against the first by name that covers it.
    pub(super) fn commit(&self, snapshot: &mut Snapshot, warnings: &mut Vec<Warning>) {
        for (name, commitment) in self.cluster.commitments.iter() {
            snapshot.add_commitment(name, commitment.spec.hourly_cost);
            let free = snapshot.instance_types.iter_mut().filter(|each| each.commitment(capacity::ON_DEMAND).is_none());
            let covered = free.filter(|each| commitment.covers(each)).map(|each| each.set_commitment(name)).count();
            warnings.extend((covered == 0).then(|| Warning::IdleCommitment(name.to_owned())));
        }
    }

    /// Says so if a waiting pod needs more disk than the built-in EC2 types leave it, since their disk is an assumption.
    pub(super) fn disk_warning(&self, snapshot: &Snapshot) -> Option<Warning> {
        (self.pools.is_empty() || self.pools.values().any(|pool| self.cluster.class_of(pool).is_none()))
            .then_some(())?;
        let disk = |resources: &Resources| amount(resources, keys::EPHEMERAL_STORAGE);
        let is_ec2 = |resources: &Resources| amount(resources, keys::TPU) == 0;
        let ec2 = snapshot.instance_types.iter().find(|each| is_ec2(&each.capacity))?;
        let waiting = snapshot.pods.iter().filter(|pod| pod.node.is_none());
        let mut requests = waiting.map(|pod| &snapshot.groups[pod.group as usize].shape.requests);
        let offering = ec2.offerings.first()?;
        let offers = snapshot.pools.iter().map(|pool| OfferedLabels { pool, instance_type: ec2, offering, extra: &[] });
        let largest = offers.map(|offer| disk(&offer.allocatable())).fold(disk(&ec2.allocatable), i64::max);
        let is_short = requests.any(|requests| is_ec2(requests) && disk(requests) > largest);
        is_short.then(|| Warning::SmallDisk { gib: self.disk_gib() })
    }

    /// For a pool whose node class is not known, the smallest disk of the nodes that pools have made stands in
    /// for its root volume, until its own nodes show that.
    fn disk_gib(&self) -> u32 {
        if let Some(gib) = self.options.disk_gib {
            return gib;
        }
        let pooled = self
            .cluster
            .nodes
            .values()
            .filter(|node| node.meta.label(keys::POOL).or(node.meta.label(KARPENTER_POOL)).is_some());
        let disks = pooled.map(|node| amount(&node.capacity, keys::EPHEMERAL_STORAGE) >> 30).filter(|gib| *gib > 0);
        disks.min().and_then(|gib| u32::try_from(gib).ok()).unwrap_or(0).max(DEFAULT_DISK_GIB)
    }

    /// A type gets the lowest attach limit that it states or its nodes report or, with neither, the lowest that any node reports.
    fn learn_attach_limits(&self, types: &mut [InstanceType]) {
        let mut drivers: BTreeMap<&str, BTreeMap<Option<&str>, i64>> = BTreeMap::new();
        for (name, csi_node) in self.cluster.csi_nodes.iter() {
            let type_name = self.cluster.nodes.get(name).and_then(|node| node.meta.label(keys::INSTANCE_TYPE));
            for (driver, limit) in csi_node.limits().filter(|(_, limit)| *limit > 0) {
                for key in [type_name, None] {
                    let lowest = drivers.entry(driver).or_default().entry(key).or_insert(limit);
                    *lowest = limit.min(*lowest);
                }
            }
        }
        for (driver, limits) in drivers {
            let resource = [keys::ATTACHABLE_VOLUMES, driver].concat();
            for each in types.iter_mut() {
                let stated = each.allocatable.iter().find(|(name, _)| *name == resource).map(|(_, limit)| limit);
                let own = stated.into_iter().chain(limits.get(&Some(each.name.as_str()))).min();
                if let Some(limit) = own.or(limits.get(&None)).copied() {
                    set_amount(&mut each.allocatable, &resource, limit);
                }
            }
        }
    }
}
