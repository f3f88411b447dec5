//! The snapshot, indexed for planning. Nothing here changes during a pass.
//!
//! A *site* is a place where a pod could run: first every offer (a node that could be launched),
//! cheapest first, then every existing node. A *tenant* is a pod group or, after those, a DaemonSet.
//! A *lane* is the index of a resource in a need or a room.

mod daemons;
mod offers;
mod partition;
mod profile;
mod sets;
mod sites;
mod topology;
mod vetoes;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use bayplan_contract::internal::is_expendable;
use bayplan_contract::{Node, Pairs, PodGroup, Pool, Shape, Snapshot, Timestamp, amount, keys, offered};
use rustc_hash::{FxHashMap, FxHashSet};

use super::PlannerSettings;
use super::bits::Bits;
use super::hooks::Hooks;
use super::packing::{Machine, add_scaled, fits};
use super::rules::Rules;
use crate::{Call, Offer};
pub(super) use offers::{OfferFacts, PREPAID_SHARE, Tier, has_accelerator, label_variants, resource_cost};
pub(super) use partition::Partition;
use partition::PartitionKey;
pub(super) use profile::{Profile, Variant};
use sites::Sites;
pub(super) use topology::{Counter, Rule, RuleKind, Tenant};
pub(super) use vetoes::NO_POD;

/// Amounts are cut off here, so that sums cannot overflow. Needs are cut off higher, so they still do not fit.
const MOST_ROOM: i64 = 1 << 52;

pub(super) struct World<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) settings: &'a PlannerSettings,
    pub(super) now: Timestamp,
    pub(super) hooks: &'a dyn Hooks,
    pub(super) rules: &'a Rules<'a>,
    /// By refusal of the rules: the sites that it leaves, once asked for.
    allowed_by_refusals: Vec<OnceCell<Rc<Bits>>>,
    /// Whether any offer is ranked at another price than the catalog's.
    pub(super) is_repriced: bool,
    /// The resources that any tenant requests and any site has, in the order of every need and room.
    pub(super) resources: Vec<&'a str>,
    pub(super) sites: Sites<'a>,
    /// By offer.
    pub(super) facts: Vec<OfferFacts>,
    /// By offer: its cost, and its room net of DaemonSets.
    pub(super) machines: Vec<Machine>,
    /// By offer: its room before any DaemonSet.
    pub(super) bare_rooms: Vec<Rc<[i64]>>,
    /// The distinct sets of DaemonSets that run on offers, as tenants, each with its offers.
    pub(super) daemon_mixes: Vec<(Vec<usize>, Bits)>,
    /// The offers that are in stock and whose pool is open.
    pub(super) for_sale: Rc<Bits>,
    /// The offers without an accelerator.
    pub(super) plain: Rc<Bits>,
    /// Every site but the offers of TPU hosts.
    no_tpu_offers: Rc<Bits>,
    pub(super) offers_of_pool: Vec<Bits>,
    /// The offers of each [`Tier`], in order.
    pub(super) tiers: Vec<Rc<Bits>>,
    /// By node: the offer that it would be if it were bought again.
    pub(super) offer_of_node: Vec<Option<usize>>,
    pub(super) tenants: Vec<Tenant>,
    /// Whether any tenant is headroom.
    pub(super) has_headroom: bool,
    pub(super) counters: Vec<Counter<'a>>,
    /// By DaemonSet: where it runs.
    pub(super) daemon_sites: Vec<Bits>,
    /// By DaemonSet: the pools in which no node is bought for it.
    outsized: BTreeMap<usize, Vec<usize>>,
    /// The offers that may be filled to the brim under `minValues`, once asked for.
    pub(super) diverse: OnceCell<Bits>,
    profiles: Vec<OnceCell<Profile>>,
    partitions: RefCell<FxHashMap<PartitionKey<'a>, Rc<Partition>>>,
    /// The offers of a set that hold a need.
    holding: RefCell<FxHashMap<SetAndNeed, Rc<Bits>>>,
}

type SetAndNeed = (*const Bits, Vec<i64>);

impl<'a> World<'a> {
    /// `variants` is [`label_variants`] of the snapshot, which offers borrow from.
    pub(super) fn new(
        snapshot: &'a Snapshot,
        variants: &'a [Vec<Pairs>],
        call: &'a Call,
        (hooks, rules): (&'a dyn Hooks, &'a Rules<'a>),
    ) -> Self {
        let groups = snapshot.groups.iter().map(|group| (&group.shape, &group.selected_by[..]));
        let daemons = snapshot.daemon_sets.iter().map(|daemon| (&daemon.shape, &daemon.selected_by[..]));
        let shapes: Vec<(&Shape, &[u32])> = groups.chain(daemons).collect();
        let resources = lanes(snapshot, &shapes);

        let (offers, facts) = offers::list(snapshot, variants, hooks, rules);
        let on_sale = |offer: &Offer<'_>| offer.offering.available && offer.pool.closed.is_none();
        let for_sale = Bits::from_fn(offers.len(), |offer| on_sale(&offers[offer]));
        let plain = Bits::from_fn(offers.len(), |offer| !facts[offer].accelerated);
        let no_tpu_offers = Bits::from_fn(offers.len() + snapshot.nodes.len(), |site| {
            facts
                .get(site)
                .is_none_or(|it| !it.accelerated || amount(&offers[site].instance_type.capacity, keys::TPU) == 0)
        });
        let mut offers_of_pool = vec![Bits::empty(offers.len()); snapshot.pools.len()];
        facts.iter().enumerate().for_each(|(offer, facts)| offers_of_pool[facts.pool].insert(offer));
        let mut tiers = BTreeMap::<Tier, Bits>::new();
        for (offer, facts) in facts.iter().enumerate() {
            tiers.entry(facts.tier).or_insert_with(|| Bits::empty(offers.len())).insert(offer);
        }
        let offer_of_node = offers::match_nodes(&offers, &snapshot.nodes);
        let sites = Sites::new(offers, &facts, snapshot);
        let (tenants, counters) = topology::index(&shapes, &resources, &sites);
        let tiers = tiers.into_values().map(|tier| sites.sets.intern(tier)).collect();
        let (plain, no_tpu_offers) = (sites.sets.intern(plain), sites.sets.intern(no_tpu_offers));
        let mut world = Self {
            snapshot,
            settings: &call.settings.planner,
            now: call.now,
            hooks,
            rules,
            allowed_by_refusals: rules.refusals.iter().map(|_| OnceCell::new()).collect(),
            is_repriced: facts.iter().any(|facts| facts.repriced),
            resources,
            sites,
            facts,
            machines: Vec::new(),
            bare_rooms: Vec::new(),
            daemon_mixes: Vec::new(),
            for_sale: Rc::default(),
            plain,
            no_tpu_offers,
            offers_of_pool,
            tiers,
            offer_of_node,
            tenants,
            has_headroom: snapshot.groups.iter().any(PodGroup::is_headroom),
            counters,
            daemon_sites: Vec::new(),
            outsized: BTreeMap::new(),
            diverse: OnceCell::new(),
            profiles: snapshot.groups.iter().map(|_| OnceCell::new()).collect(),
            partitions: RefCell::default(),
            holding: RefCell::default(),
        };
        world.describe_conduct(&shapes);
        let roomy = world.reserve_daemons();
        world.for_sale = world.sites.sets.intern(for_sale.and(&roomy));
        world
    }

    fn describe_conduct(&mut self, shapes: &[(&Shape, &[u32])]) {
        for (tenant, (shape, _)) in self.tenants.iter_mut().zip(shapes) {
            tenant.yields = is_expendable(shape.priority) && shape.priority < self.settings.priority_cutoff;
        }
        let any_yields = self.tenants.iter().any(|tenant| tenant.yields);
        for (tenant, group) in self.tenants.iter_mut().zip(&self.snapshot.groups) {
            let lane = |(volume, limit): (u32, &str)| Some((volume, self.resources.binary_search(&limit).ok()?));
            tenant.is_headroom = group.is_headroom();
            tenant.shared_volumes = group.shared_volumes().filter_map(lane).collect();
            (tenant.is_meek, tenant.ends_soon) =
                (any_yields && (tenant.yields || !group.preempts()), group.ends_soon());
        }
    }

    /// The first request for a resource that no site has. It has no lane, so one pod cannot widen every vector.
    pub(super) fn unobtainable<'s>(&self, shape: &'s Shape) -> Option<&'s (String, i64)> {
        let has_lane = |name: &str| self.resources.binary_search(&name).is_ok();
        shape.requests.iter().find(|(name, amount)| *amount > 0 && !has_lane(name) && offered(&[], name) == 0)
    }

    /// Drops TPU hosts unless the group requests TPUs: their cloud taints them against all other pods.
    pub(super) fn without_idle_tpus(&self, group: usize, sites: Rc<Bits>) -> Rc<Bits> {
        let wants_tpus = amount(&self.group(group).shape.requests, keys::TPU) > 0;
        if wants_tpus { sites } else { self.sites.sets.and(&sites, &self.no_tpu_offers) }
    }

    pub(super) fn pool_of(&self, node: &Node) -> Option<&Pool> {
        self.snapshot.pools.iter().find(|pool| node.pool.as_ref() == Some(&pool.name))
    }

    pub(super) fn need_of(&self, pods: &[u32]) -> Vec<i64> {
        let mut need = vec![0; self.resources.len()];
        pods.iter().for_each(|&pod| add_scaled(&mut need, self.need(self.group_of(pod)), 1));
        need
    }

    pub(super) fn holds(&self, offer: usize, need: &[i64]) -> bool {
        fits(need, &self.machines[offer].room)
    }

    /// The offers for sale that the group may use and that hold one of its pods.
    pub(super) fn holding(&self, group: usize) -> Rc<Bits> {
        let (allowed, need) = (&self.profile(group).allowed, self.need(group));
        let build = || self.sites.sets.intern(allowed.filter(|offer| self.holds(offer, need)));
        self.holding.borrow_mut().entry((Rc::as_ptr(allowed), need.to_vec())).or_insert_with(build).clone()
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

    pub(super) fn is_headroom(&self, pod: u32) -> bool {
        self.tenants[self.group_of(pod)].is_headroom && self.snapshot.pods[pod as usize].node.is_none()
    }

    pub(super) fn group(&self, group: usize) -> &'a PodGroup {
        &self.snapshot.groups[group]
    }

    pub(super) fn need(&self, tenant: usize) -> &[i64] {
        &self.tenants[tenant].need
    }
}

fn lanes<'a>(snapshot: &'a Snapshot, shapes: &[(&'a Shape, &[u32])]) -> Vec<&'a str> {
    let requests = shapes.iter().flat_map(|(shape, _)| &shape.requests).filter(|(_, amount)| *amount > 0);
    let shared = snapshot.groups.iter().flat_map(PodGroup::shared_volumes).map(|(_, limit)| limit);
    let mut wanted: FxHashSet<&str> = requests.map(|(name, _)| name.as_str()).chain(shared).collect();
    let types = snapshot.instance_types.iter().flat_map(|each| &each.allocatable);
    let listed = types.chain(snapshot.nodes.iter().flat_map(|node| &node.allocatable)).map(|(name, _)| name.as_str());
    let had = listed.chain(snapshot.pools.iter().flat_map(|pool| pool.learnt_resources()));
    let mut lanes = Vec::from_iter(had.map_while(|name| (!wanted.is_empty()).then(|| wanted.take(name))).flatten());
    lanes.sort_unstable();
    lanes
}
