//! The devices of every node and instance type, sorted into the kinds that the claims at hand can tell apart.

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::words::phase;
use bayplan_contract::{Node, OfferedLabels, Snapshot, keys};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::devices::{Ask, Published, Taken};
use crate::snapshot::Sources;
use crate::snapshot::instance_types::position;
use crate::{Device, Lessons, devices_of};

/// How many devices of each kind one machine has.
pub(super) type Kinds = BTreeMap<usize, i64>;

#[derive(Default)]
pub(super) struct Stock {
    pub(super) all: Kinds,
    pub(super) free: Kinds,
}

#[derive(Default)]
pub(super) struct Inventory {
    /// One device of each kind, with only the attributes that some claim reads.
    pub(super) kinds: IndexSet<Device, FxBuildHasher>,
    pub(super) nodes: Vec<Stock>,
    pub(super) types: Vec<Kinds>,
    /// By type and pool: what its nodes have shown.
    pub(super) learnt: BTreeMap<(usize, usize), Kinds>,
    /// Those that belong to no one node.
    pub(super) remote: Kinds,
    /// What the machines have that some pool could buy now.
    pub(super) for_sale: BTreeSet<Kinds>,
    /// All that the claims say, in which the name of an attribute that they read occurs.
    words: String,
    is_read: FxHashMap<String, bool>,
}

impl Inventory {
    pub(super) fn new<'a>(
        sources: &Sources<'a>,
        asks: &[&Ask<'_>],
        taken: &Taken<'a>,
        lessons: &Lessons,
        snapshot: &Snapshot,
    ) -> Self {
        let texts = asks
            .iter()
            .flat_map(|ask| ask.selectors.iter().map(|it| &*it.text).chain(ask.matches.iter().map(|it| it.1)));
        let mut inventory = Self { words: Vec::from_iter(BTreeSet::from_iter(texts)).join(" "), ..Self::default() };
        inventory.types = snapshot.instance_types.iter().map(|each| inventory.sort(&devices_of(each, true))).collect();
        for (number, pool) in snapshot.pools.iter().enumerate() {
            for (index, listed) in snapshot.instance_types.iter().enumerate() {
                let learnt = Some(lessons.devices(&pool.name, &listed.name))
                    .filter(|it| !it.is_empty())
                    .map(|it| inventory.sort(it));
                let kinds = learnt.as_ref().unwrap_or(&inventory.types[index]);
                let mut offers = listed.offerings.iter().map(|offering| OfferedLabels {
                    pool,
                    instance_type: listed,
                    offering,
                    extra: &[],
                });
                let may_meet = |offer: OfferedLabels<'_>| {
                    offer
                        .unmet_requirement()
                        .is_none_or(|unmet| offer.get(&unmet.key).is_none() && !unmet.key.starts_with("karpenter."))
                };
                if !kinds.is_empty()
                    && pool.closed.is_none()
                    && offers.any(|offer| offer.offering.available && may_meet(offer))
                {
                    inventory.for_sale.insert(kinds.clone());
                }
                inventory.learnt.extend(learnt.map(|kinds| ((index, number), kinds)));
            }
        }
        let nothing = Published::default();
        let published = |name: &str| sources.published.get(name).unwrap_or(&nothing);
        inventory.remote = inventory.sort(published("").devices().map(|(_, device)| device));
        for node in &snapshot.nodes {
            let stock = inventory.stock(node, published(&node.name), taken, (sources, snapshot));
            inventory.nodes.push(stock);
        }
        inventory
    }

    fn stock<'a>(
        &mut self,
        node: &Node,
        published: &Published<'a>,
        taken: &Taken<'a>,
        (sources, snapshot): (&Sources<'_>, &Snapshot),
    ) -> Stock {
        let mut stock = Stock::default();
        let mut awaited = Kinds::new();
        if node.phase == phase::LAUNCHING || node.phase == phase::STARTING {
            let bought = sources.history.nodes.get(&node.name).and_then(|history| history.instance_type.as_deref());
            let listed =
                bought.or(node.label(keys::INSTANCE_TYPE)).and_then(|name| position(&snapshot.instance_types, name));
            let pool = snapshot.pools.iter().position(|pool| node.pool.as_ref() == Some(&pool.name));
            let learnt = listed.zip(pool).and_then(|key| self.learnt.get(&key));
            awaited = learnt.or(listed.map(|index| &self.types[index])).cloned().unwrap_or_default();
            awaited.retain(|kind, _| !published.is_whole(&self.kinds[*kind].driver));
        }
        for (address, device) in published.devices() {
            if awaited.keys().all(|kind| self.kinds[*kind].driver != device.driver) {
                let kind = self.kind_of(device);
                *stock.all.entry(kind).or_default() += 1;
                *stock.free.entry(kind).or_default() += i64::from(!taken.has(&address));
            }
        }
        stock.all.extend(&awaited);
        stock.free.extend(awaited);
        stock
    }

    fn sort<'d>(&mut self, devices: impl IntoIterator<Item = &'d Device>) -> Kinds {
        let mut kinds = Kinds::new();
        devices
            .into_iter()
            .for_each(|device| *kinds.entry(self.kind_of(device)).or_default() += i64::from(device.count));
        kinds
    }

    /// Every device has a UUID of its own, and few claims read it.
    fn kind_of(&mut self, device: &Device) -> usize {
        let mut is_read = |name: &String| match self.is_read.get(name) {
            Some(is_read) => *is_read,
            None => *self.is_read.entry(name.clone()).or_insert(self.words.contains(device.qualified(name).1)),
        };
        let attributes = device
            .attributes
            .iter()
            .filter(|(name, _)| is_read(name))
            .map(|(name, it)| (name.clone(), it.clone()))
            .collect();
        let capacity = device
            .capacity
            .iter()
            .filter(|(name, _)| is_read(name))
            .map(|(name, it)| (name.clone(), it.clone()))
            .collect();
        self.kinds.insert_full(Device { driver: device.driver.clone(), count: 1, attributes, capacity, ..*device }).0
    }

    /// The devices of each node, type and lesson. Machines that are alike come once.
    pub(super) fn machines(&self) -> BTreeSet<&Kinds> {
        self.nodes.iter().map(|stock| &stock.all).chain(&self.types).chain(self.learnt.values()).collect()
    }
}
