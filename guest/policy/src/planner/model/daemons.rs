//! Where each DaemonSet runs, and the room that they leave on each offer.

use std::rc::Rc;

use bayplan_contract::internal::bulk;
use bayplan_contract::{amount, keys};
use rustc_hash::FxHashMap;

use super::World;
use crate::planner::bits::Bits;
use crate::planner::packing::{Machine, add_scaled, fits};
use crate::planner::phrases::quantity;

/// A daemon that asks for no more than this is bought for wherever some type can hold it.
const MODEST: [(&str, i64); 2] = [(keys::CPU, 8000), (keys::MEMORY, 32 << 30)];

impl World<'_> {
    /// Fills in `daemon_sites`, `daemon_mixes`, `outsized` and the rooms, and returns the offers that hold their daemons.
    pub(super) fn reserve_daemons(&mut self) -> Bits {
        let (snapshot, bare) = (self.snapshot, self.rooms_as_launched());
        self.daemon_sites = (0..snapshot.daemon_sets.len()).map(|daemon| self.running(daemon, &bare)).collect();
        let mut smallest_first: Vec<usize> = (0..snapshot.daemon_sets.len()).collect();
        smallest_first.retain(|&daemon| !self.tenants[self.tenant_of(daemon)].yields);
        smallest_first.sort_by_key(|&daemon| bulk(&snapshot.daemon_sets[daemon].shape.requests));
        (0..snapshot.pools.len()).for_each(|pool| self.set_outsized_aside(pool, &smallest_first, &bare));

        let (mut ids, mut rooms) = (FxHashMap::<Vec<usize>, usize>::default(), FxHashMap::default());
        let (mut roomy, mut mix) = (Bits::full(bare.len()), Vec::new());
        self.machines.reserve_exact(bare.len());
        for (offer, bare_room) in bare.iter().enumerate() {
            mix.clear();
            mix.extend(self.daemons_on(offer));
            let id = ids.get(&mix).copied().unwrap_or_else(|| {
                self.daemon_mixes.push((mix.clone(), Bits::empty(bare.len())));
                *ids.entry(mix.clone()).or_insert(self.daemon_mixes.len() - 1)
            });
            self.daemon_mixes[id].1.insert(offer);
            let room: &Rc<[i64]> = rooms.entry((bare_room.as_ptr(), id)).or_insert_with(|| {
                let (mut room, daemons) = (bare_room.to_vec(), mix.iter().map(|&daemon| &self.tenants[daemon]));
                daemons.filter(|daemon| !daemon.yields).for_each(|daemon| add_scaled(&mut room, &daemon.need, -1));
                room.into()
            });
            if room.iter().any(|left| *left < 0) {
                roomy.remove(offer);
            }
            self.machines.push(Machine { cost: self.facts[offer].cost, room: room.clone() });
        }
        self.bare_rooms = bare;
        roomy
    }

    fn tenant_of(&self, daemon: usize) -> usize {
        self.snapshot.groups.len() + daemon
    }

    fn rooms_as_launched(&self) -> Vec<Rc<[i64]>> {
        let mut known = FxHashMap::<_, Rc<[i64]>>::default();
        let room = |(offer, facts): (&crate::Offer<'_>, &super::OfferFacts)| {
            let pool = (!offer.pool.extensions.is_empty()).then_some(facts.pool);
            known.entry((pool, facts.instance_type)).or_insert_with(|| self.room_of(&offer.room()).into()).clone()
        };
        self.sites.offers.iter().zip(&self.facts).map(room).collect()
    }

    /// Where a DaemonSet's pod runs. On a site that wholly lacks a resource that it requests, it never will, nor on a
    /// node that is too small for it.
    fn running(&self, daemon: usize, bare: &[Rc<[i64]>]) -> Bits {
        let (shape, tenant) = (&self.snapshot.daemon_sets[daemon].shape, &self.tenants[self.tenant_of(daemon)]);
        if self.unobtainable(shape).is_some() {
            return Bits::default();
        }
        self.sites.admitting(shape).filter(|site| match bare.get(site) {
            Some(room) if tenant.yields => fits(&tenant.need, room),
            Some(room) => tenant.need.iter().zip(&**room).all(|(need, room)| *need == 0 || *room > 0),
            None => fits(&tenant.need, &self.room_of(&self.snapshot.nodes[site - bare.len()].allocatable)),
        })
    }

    /// A daemon that no sensible node of the pool can hold runs only where it happens to fit, and rules out no offer.
    fn set_outsized_aside(&mut self, pool: usize, smallest_first: &[usize], bare: &[Rc<[i64]>]) {
        let (mut bought_for, mut outsized) = (Vec::new(), Vec::new());
        for &daemon in smallest_first {
            let offers = || self.offers_of_pool[pool].iter_and(&self.daemon_sites[daemon]);
            let fits_somewhere = offers().any(|offer| self.fits_beside(daemon, &bought_for, offer, &bare[offer]));
            if fits_somewhere && !self.is_out_of_proportion(daemon, pool, bare) {
                bought_for.push(daemon);
            } else if offers().next().is_some() {
                outsized.push(daemon);
            }
        }
        for daemon in outsized {
            let offers = self.offers_of_pool[pool].iter_and(&self.daemon_sites[daemon]);
            let full =
                Vec::from_iter(offers.filter(|&offer| !self.fits_beside(daemon, &bought_for, offer, &bare[offer])));
            full.into_iter().for_each(|offer| self.daemon_sites[daemon].remove(offer));
            bought_for.push(daemon);
            self.outsized.entry(daemon).or_default().push(pool);
        }
    }

    fn fits_beside(&self, daemon: usize, others: &[usize], offer: usize, bare: &[i64]) -> bool {
        let mut need = self.need(self.tenant_of(daemon)).to_vec();
        let others = others.iter().filter(|&&other| self.daemon_sites[other].has(offer));
        others.for_each(|&other| add_scaled(&mut need, self.need(self.tenant_of(other)), 1));
        fits(&need, bare)
    }

    /// Whether it is large, would take over half of most of the pool's types, and does not run on all its nodes already.
    fn is_out_of_proportion(&self, daemon: usize, pool: usize, bare: &[Rc<[i64]>]) -> bool {
        let (snapshot, shape) = (self.snapshot, &self.snapshot.daemon_sets[daemon].shape);
        if MODEST.iter().all(|(name, most)| amount(&shape.requests, name) <= *most) {
            return false;
        }
        let lanes = Vec::from_iter(MODEST.iter().filter_map(|(name, _)| self.resources.binary_search(name).ok()));
        let need = self.need(self.tenant_of(daemon));
        let offers = || self.offers_of_pool[pool].iter_and(&self.daemon_sites[daemon]);
        let cramped = offers().filter(|&offer| lanes.iter().any(|&lane| 2 * need[lane] > bare[offer][lane])).count();
        let is_of_pool = |node: usize| snapshot.nodes[node].pool.as_ref() == Some(&snapshot.pools[pool].name);
        let admitting = self.sites.admitting(shape);
        let nodes =
            (0..snapshot.nodes.len()).filter(|&node| is_of_pool(node) && admitting.has(self.site_of_node(node)));
        let pods = snapshot.pods.iter().filter(|pod| self.group(pod.group as usize).daemon_set == Some(daemon as u32));
        let running = pods.filter(|pod| pod.node.is_some_and(|node| is_of_pool(node as usize))).count();
        2 * cramped > offers().count() && 2 * running <= nodes.count()
    }

    /// The DaemonSets that run on a site, as tenants.
    pub(in crate::planner) fn daemons_on(&self, site: usize) -> impl Iterator<Item = usize> {
        let running = self.daemon_sites.iter().enumerate().filter(move |(_, sites)| sites.has(site));
        running.map(|(daemon, _)| self.tenant_of(daemon))
    }

    /// If `need` would fit the offer but for its DaemonSets: the one that takes most of what is short, and how much.
    pub(in crate::planner) fn daemon_in_the_way(&self, offer: usize, need: &[i64]) -> Option<String> {
        let daemons = || self.daemons_on(offer).filter(|&daemon| !self.tenants[daemon].yields);
        let room = &self.machines[offer].room;
        fits(need, &self.bare_rooms[offer]).then_some(())?;
        let lane = (0..need.len()).find(|&lane| need[lane] > room[lane])?;
        let daemon = daemons().max_by_key(|&daemon| self.need(daemon)[lane])?;
        let name = &self.snapshot.daemon_sets[daemon - self.snapshot.groups.len()].name;
        Some(format!("DaemonSet {name} takes {}", quantity(self.resources[lane], self.need(daemon)[lane])))
    }

    /// A sentence on each DaemonSet that is not bought for.
    pub(in crate::planner) fn daemon_notices(&self) -> impl Iterator<Item = String> {
        self.outsized.iter().map(|(&daemon, pools)| {
            let daemon = &self.snapshot.daemon_sets[daemon];
            let requests = daemon.shape.requests.iter().filter(|(name, _)| name != keys::PODS);
            let requests = Vec::from_iter(requests.map(|(name, amount)| quantity(name, *amount))).join(", ");
            let others = if pools.len() > 1 { format!(" and {} more", pools.len() - 1) } else { String::new() };
            format!(
                "DaemonSet {} requests {requests}, too much for the nodes of pool {}{others}: no larger node is bought for it",
                daemon.name, self.snapshot.pools[pools[0]].name
            )
        })
    }
}
