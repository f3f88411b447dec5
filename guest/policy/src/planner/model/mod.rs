//! The snapshot, indexed for planning. Nothing here changes during a pass.
//!
//! A *site* is a place where a pod could run: first every offer (a node that could be launched),
//! cheapest first, then every existing node. A *tenant* is a pod group or, after those, a DaemonSet.
//! A *lane* is the index of a resource in a need or a room.

mod offers;
mod profile;
mod sites;
mod topology;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use bayplan_contract::{Pairs, PodGroup, Shape, Snapshot, Timestamp, amount, keys, offered};
use rustc_hash::{FxHashMap, FxHashSet};

use super::PlannerSettings;
use super::bits::Bits;
use super::hooks::Hooks;
use super::packing::{Machine, add_scaled};
use crate::{Call, Offer};
pub(super) use offers::{OfferFacts, Tier, has_accelerator, label_variants, resource_cost};
use profile::PartitionKey;
pub(super) use profile::{Partition, Profile, Variant};
use sites::Sites;
pub(super) use topology::{Counter, Rule, RuleKind, Tenant};

/// Amounts are cut off here, so that sums cannot overflow. Needs are cut off higher, so they still do not fit.
const MOST_ROOM: i64 = 1 << 52;

pub(super) struct World<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) settings: &'a PlannerSettings,
    pub(super) now: Timestamp,
    pub(super) hooks: &'a dyn Hooks,
    /// The resources that any tenant requests, in the order of every need and room.
    pub(super) resources: Vec<&'a str>,
    pub(super) sites: Sites<'a>,
    /// By offer.
    pub(super) facts: Vec<OfferFacts>,
    /// By offer: its cost, and its room net of DaemonSets.
    pub(super) machines: Vec<Machine>,
    /// The distinct sets of DaemonSets that run on offers, as tenants, each with its offers.
    pub(super) daemon_mixes: Vec<(Vec<usize>, Bits)>,
    /// The offers that are in stock and whose pool is open.
    pub(super) for_sale: Bits,
    pub(super) accelerated: Bits,
    pub(super) tpu_hosts: Bits,
    pub(super) offers_of_pool: Vec<Bits>,
    /// The offers of each [`Tier`], in order.
    pub(super) tiers: Vec<Bits>,
    /// By node: the offer that it would be if it were bought again.
    pub(super) offer_of_node: Vec<Option<usize>>,
    pub(super) tenants: Vec<Tenant>,
    pub(super) counters: Vec<Counter<'a>>,
    /// By DaemonSet: where it runs.
    pub(super) daemon_sites: Vec<Bits>,
    /// The offers that may be filled to the brim under `minValues`, once asked for.
    pub(super) diverse: OnceCell<Bits>,
    profiles: Vec<OnceCell<Profile>>,
    partitions: RefCell<FxHashMap<PartitionKey<'a>, Rc<Partition>>>,
    interned: RefCell<FxHashSet<Rc<Bits>>>,
}

impl<'a> World<'a> {
    /// `variants` is [`label_variants`] of the snapshot, which offers borrow from.
    pub(super) fn new(
        snapshot: &'a Snapshot,
        variants: &'a [Vec<Pairs>],
        call: &'a Call,
        hooks: &'a dyn Hooks,
    ) -> Self {
        let groups = snapshot.groups.iter().map(|group| (&group.shape, &group.selected_by[..]));
        let daemons = snapshot.daemon_sets.iter().map(|daemon| (&daemon.shape, &daemon.selected_by[..]));
        let shapes: Vec<(&Shape, &[u32])> = groups.chain(daemons).collect();
        let mut resources = Vec::new();
        for (name, _) in shapes.iter().flat_map(|(shape, _)| &shape.requests).filter(|(_, amount)| *amount > 0) {
            if let Err(at) = resources.binary_search(&name.as_str()) {
                resources.insert(at, name.as_str());
            }
        }

        let (offers, facts): (Vec<Offer<'a>>, Vec<OfferFacts>) =
            offers::list(snapshot, variants, hooks).into_iter().unzip();
        let on_sale = |offer: &Offer<'_>| offer.offering.available && offer.pool.closed.is_none();
        let for_sale = Bits::from_fn(offers.len(), |offer| on_sale(&offers[offer]));
        let accelerated = Bits::from_fn(offers.len(), |offer| facts[offer].accelerated);
        let tpu_hosts = accelerated.filter(|offer| amount(&offers[offer].instance_type.capacity, keys::TPU) > 0);
        let mut offers_of_pool = vec![Bits::empty(offers.len()); snapshot.pools.len()];
        facts.iter().enumerate().for_each(|(offer, facts)| offers_of_pool[facts.pool].insert(offer));
        let tiers: BTreeSet<Tier> = facts.iter().map(|facts| facts.tier).collect();
        let tiers =
            tiers.into_iter().map(|tier| Bits::from_fn(offers.len(), |offer| facts[offer].tier == tier)).collect();
        let offer_of_node = offers::match_nodes(&offers, &snapshot.nodes);
        let sites = Sites::new(offers, &facts, snapshot);
        let (tenants, counters) = topology::index(&shapes, &resources, &sites);
        let daemon_sites = snapshot.daemon_sets.iter().map(|daemon| sites.running(&daemon.shape)).collect();
        let mut world = Self {
            snapshot,
            settings: &call.settings.planner,
            now: call.now,
            hooks,
            resources,
            sites,
            facts,
            machines: Vec::new(),
            daemon_mixes: Vec::new(),
            for_sale,
            accelerated,
            tpu_hosts,
            offers_of_pool,
            tiers,
            offer_of_node,
            tenants,
            counters,
            daemon_sites,
            diverse: OnceCell::new(),
            profiles: snapshot.groups.iter().map(|_| OnceCell::new()).collect(),
            partitions: RefCell::default(),
            interned: RefCell::default(),
        };
        world.reserve_daemons();
        world
    }

    fn reserve_daemons(&mut self) {
        let mut ids: FxHashMap<Vec<usize>, usize> = FxHashMap::default();
        let offers = self.facts.len();
        for offer in 0..offers {
            let mix: Vec<usize> = self.daemons_on(offer).collect();
            let mut room = self.room_of(&self.sites.offers[offer].instance_type.allocatable);
            mix.iter().for_each(|&daemon| add_scaled(&mut room, &self.tenants[daemon].need, -1));
            if room.iter().any(|left| *left < 0) {
                self.for_sale.remove(offer);
            }
            self.machines.push(Machine { cost: self.facts[offer].cost, room });
            let id = *ids.entry(mix).or_insert_with_key(|mix| {
                self.daemon_mixes.push((mix.clone(), Bits::empty(offers)));
                self.daemon_mixes.len() - 1
            });
            self.daemon_mixes[id].1.insert(offer);
        }
    }

    /// The DaemonSets that run on a site, as tenants.
    pub(super) fn daemons_on(&self, site: usize) -> impl Iterator<Item = usize> {
        let running = self.daemon_sites.iter().enumerate().filter(move |(_, sites)| sites.has(site));
        running.map(|(daemon, _)| self.snapshot.groups.len() + daemon)
    }

    /// Drops TPU hosts unless the group requests TPUs: their cloud taints them against all other pods.
    pub(super) fn without_idle_tpus(&self, group: usize, offers: Bits) -> Bits {
        if amount(&self.group(group).shape.requests, keys::TPU) > 0 { offers } else { offers.without(&self.tpu_hosts) }
    }

    pub(super) fn room_of(&self, allocatable: &[(String, i64)]) -> Vec<i64> {
        self.resources.iter().map(|name| offered(allocatable, name).clamp(0, MOST_ROOM)).collect()
    }

    pub(super) fn site_of_node(&self, node: usize) -> usize {
        self.facts.len() + node
    }

    pub(super) fn group_of(&self, pod: u32) -> usize {
        self.snapshot.pods[pod as usize].group as usize
    }

    pub(super) fn group(&self, group: usize) -> &'a PodGroup {
        &self.snapshot.groups[group]
    }

    pub(super) fn need(&self, tenant: usize) -> &[i64] {
        &self.tenants[tenant].need
    }

    /// One allocation for equal sets, which lets the packer tell them apart by address.
    fn intern(&self, bits: Bits) -> Rc<Bits> {
        let mut interned = self.interned.borrow_mut();
        interned.get(&bits).cloned().unwrap_or_else(|| {
            let shared = Rc::new(bits);
            interned.insert(shared.clone());
            shared
        })
    }
}
