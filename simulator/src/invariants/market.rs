//! What could be bought now.

use std::collections::BTreeMap;

use bayplan_contract::{Choice, InstanceType, OfferedLabels, Offering, PodGroup, Pool, Snapshot, keys, set_pair};
use bayplan_objects::{Built, Kind, Pod, devices_of};

use super::View;
use super::pools::Terms;
use crate::cloud::slices;
use crate::scheduler::{Class, Filters, Host, with_devices};
use crate::setup;

/// What the node of an offering is called.
const NEW: &str = "new";

/// The pools, the catalog and the gangs, as the converter reads them.
pub(super) struct Market {
    pub(super) snapshot: Snapshot,
    /// By the key of each pod that is not bound, stand-ins included.
    groups: BTreeMap<String, u32>,
}

impl Market {
    pub(super) fn new(view: &View) -> Self {
        let options = bayplan_objects::Options { now: view.agenda.now, ..view.settings.options.clone() };
        let Built { snapshot, pods, .. } = setup::read(&view.api.objects, &options);
        let waiting = pods.iter().zip(&snapshot.pods).filter(|(_, record)| record.node.is_none());
        Self { groups: waiting.map(|(pod, record)| (pod.key(), record.group)).collect(), snapshot }
    }

    pub(super) fn has_stand_ins(&self) -> bool {
        self.snapshot.groups.iter().any(|group| group.stands_in_for().is_some())
    }

    /// How many nodes a waiting pod is sure to get a place among. None if it is owed no node.
    pub(super) fn nodes_needed(&self, key: &str) -> Option<u32> {
        let group = |id: u32| -> &PodGroup { &self.snapshot.groups[id as usize] };
        let Some(own) = self.groups.get(key).map(|id| group(*id)) else { return Some(1) };
        (own.buys_nothing().is_none() && own.shape.unmodelled.is_empty()).then_some(())?;
        let Some(gang) = own.gang() else { return Some(1) };
        let members = Vec::from_iter(self.snapshot.pods.iter().filter(|pod| group(pod.group).gang() == Some(gang)));
        let waiting = Vec::from_iter(members.iter().filter(|pod| pod.node.is_none()));
        // One offering says nothing of pods that differ, or that must join others.
        let is_plain = waiting.iter().all(|pod| group(pod.group).shape == own.shape)
            && own.shape.topology.len() <= usize::from(gang.domain.is_some());
        let is_free = gang.domain.is_none_or(|key| key == keys::ZONE && waiting.len() == members.len());
        (is_plain && is_free && members.len() >= gang.size as usize).then_some(waiting.len() as u32)
    }

    pub(super) fn lacks_offering(&self, pod: &Pod, class: &Class, zone: Option<&str>, view: &View) -> bool {
        let is_supplied = |zone: &str| {
            self.snapshot.instance_types.iter().any(|listed| {
                let mut offerings = listed.offerings.iter().filter(|offering| offering.zone == zone);
                offerings.any(|offering| view.cloud.can_supply(&choice(listed, offering), view.agenda.now))
            })
        };
        !zone.is_none_or(is_supplied) || self.offering_for(pod, class, 1, view).is_none()
    }

    /// An offering of which so many are to be had, and on whose node the scheduler would put such a pod.
    pub(super) fn offering_for(&self, pod: &Pod, class: &Class, nodes: u32, view: &View) -> Option<Choice> {
        let filters = Filters::new(class, view.layout);
        // A slice is bought for a whole Job, on terms of its own.
        class.meta.label("jobset.sigs.k8s.io/jobset-name").is_none().then_some(())?;
        let admits = |labels: &OfferedLabels| {
            let (listed, mut cluster) = (labels.instance_type, None);
            if view.api.objects.count(Kind::DeviceClass) > 0 {
                let cluster = cluster.insert(view.api.objects.clone());
                slices(NEW, &devices_of(listed, true)).for_each(|slice| drop(cluster.insert(slice)));
            }
            let cluster = cluster.as_ref().unwrap_or(&view.api.objects);
            let (taints, allocatable) = (labels.pool.taints.clone(), with_devices(&listed.allocatable, NEW, cluster));
            let mut host = Host { labels: labels.to_pairs(), taints, allocatable, ..Host::default() };
            set_pair(&mut host.labels, keys::HOSTNAME, NEW);
            view.workloads.daemons.shapes_for(&host.clone()).for_each(|daemon| host.seat(daemon));
            filters.admit(&host, &[]) && view.layout.devices.suffice(pod, NEW, cluster, |user| user != pod.key())
        };
        let growing = self.snapshot.pools.iter().filter(|pool| !pool.is_fixed());
        growing.into_iter().find_map(|pool| self.offering_in(pool, nodes, admits, view))
    }

    /// An offering that is `wanted`, of which the pool could have so many more within every limit.
    pub(super) fn offering_in(
        &self,
        pool: &Pool,
        nodes: u32,
        wanted: impl Fn(&OfferedLabels) -> bool,
        view: &View,
    ) -> Option<Choice> {
        let (caps, terms) = (&view.settings.caps, Terms::of(view.api.objects.pools().get(&pool.name)?));
        let owned =
            || view.cloud.machines.values().filter(|machine| !machine.is_phantom).map(|machine| &machine.request);
        let cost: f64 = owned().map(|it| it.offer.price.unwrap_or(0.0) * f64::from(it.hosts())).sum();
        let is_open = pool.closed.is_none() && pool.min_values.is_empty();
        (is_open && (owned().map(|it| it.hosts()).sum::<u32>() + nodes) as usize <= caps.max_nodes).then_some(())?;
        for instance_type in &self.snapshot.instance_types {
            let theirs = owned().filter(|it| it.pool == pool.name).map(|it| (&it.capacity, it.hosts()));
            if terms.passed_limit(theirs.chain([(&instance_type.capacity, nodes)])).is_some() {
                continue;
            }
            for offering in &instance_type.offerings {
                let (labels, choice) =
                    (OfferedLabels { pool, instance_type, offering, extra: &[] }, choice(instance_type, offering));
                let is_affordable =
                    |price| caps.max_hourly_cost.is_none_or(|cap| cost + price * f64::from(nodes) < cap);
                let is_in_stock = |count| {
                    owned().filter(|it| it.offer.choice == choice).map(|it| it.hosts()).sum::<u32>() + nodes <= count
                };
                if offering.price.is_some_and(is_affordable)
                    && instance_type.count(offering).is_none_or(is_in_stock)
                    && labels.unmet_requirement().is_none()
                    && view.cloud.can_supply(&choice, view.agenda.now)
                    && wanted(&labels)
                {
                    return Some(choice);
                }
            }
        }
        None
    }
}

fn choice(listed: &InstanceType, offering: &Offering) -> Choice {
    Choice {
        instance_type: listed.name.clone(),
        zone: offering.zone.clone(),
        capacity_type: offering.capacity_type.clone(),
    }
}
