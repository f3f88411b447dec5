//! What else a planned node could be: for stock-outs, and for a pool's `minValues`.

use std::collections::BTreeSet;

use bayplan_contract::Pool;
use bayplan_contract::words::capacity;

use super::bits::Bits;
use super::fleet::Fleet;
use super::model::World;
use super::packing::fits;
use crate::Offer;

/// An alternative may cost this many times the first choice. Beyond that, planning again is the better answer.
const DEAREST_ALTERNATIVE: f64 = 3.0;
/// How many other zones the alternatives reach, looking among this many of the cheapest.
const OTHER_ZONES: usize = 2;
const ZONE_SEARCH: usize = 64;

/// The offers, of any size, on which a planned host's arrivals keep their domains and the preferences that they got.
pub(super) fn offers_for_arrivals(fleet: &Fleet<'_, '_>, host: usize) -> Bits {
    let (world, site) = (fleet.world, fleet.hosts[host].site);
    let mut offers =
        if world.plain.has(site) { world.for_sale.and(&world.plain) } else { Bits::clone(&world.for_sale) };
    let arrivals = &fleet.hosts[host].arrivals;
    for run in arrivals.chunk_by(|&a, &b| world.group_of(a) == world.group_of(b)) {
        let profile = world.profile(world.group_of(run[0]));
        offers.keep(&profile.allowed);
        offers.keep(profile.partition.sites_like(site));
        if let Some(variant) = profile.variants.iter().find(|variant| variant.sites.has(site)) {
            offers.keep(&variant.sites);
        }
    }
    // Arrivals may count on a DaemonSet being there.
    let counted = |mix: &[usize]| -> Vec<usize> {
        mix.iter().copied().filter(|&each| !world.tenants[each].marks.is_empty()).collect()
    };
    if world.daemon_mixes.len() > 1 {
        let own = counted(&world.daemons_on(site).collect::<Vec<_>>());
        let lacking = world.daemon_mixes.iter().filter(|(mix, _)| !own.iter().all(|daemon| mix.contains(daemon)));
        offers = lacking.fold(offers, |offers, (_, with_mix)| offers.without(with_mix));
    }
    offers
}

pub(super) fn commitment<'a>(world: &World<'a>, offer: usize) -> Option<&'a str> {
    let Offer { instance_type, offering, .. } = world.sites.offers[offer];
    instance_type.commitment(&offering.capacity_type)
}

/// What a planned host is, and what any other offer must be to take its place.
#[derive(PartialEq)]
pub(super) struct ReplacementCriteria {
    chosen: usize,
    load: Vec<i64>,
    /// Those of [`offers_for_arrivals`] that are in the host's pool.
    offers: Bits,
}

impl ReplacementCriteria {
    pub(super) fn of(fleet: &Fleet<'_, '_>, host: usize) -> Self {
        let (chosen, mut offers) = (fleet.hosts[host].site, offers_for_arrivals(fleet, host));
        offers.keep(&fleet.world.offers_of_pool[fleet.world.facts[chosen].pool]);
        Self { chosen, load: fleet.load(host), offers }
    }

    /// The other offers of the host's pool that could take its place, cheapest first.
    fn stand_ins(&self, fleet: &Fleet<'_, '_>) -> impl Iterator<Item = usize> {
        let (world, chosen) = (fleet.world, self.chosen);
        let same_cost = world.facts[..chosen].partition_point(|facts| facts.cost < world.facts[chosen].cost);
        let holding = self.offers.iter_from(same_cost).filter(|&offer| world.holds(offer, &self.load));
        holding.filter(move |&offer| {
            offer != chosen
                && world.sites.offers[offer].extra == world.sites.offers[chosen].extra
                && fleet.limits.allow_swap(chosen, offer)
                // Other launches may want the same one, and an offer outside a commitment would leave that unused.
                && !fleet.limits.is_counted(offer)
                && commitment(world, chosen).is_none_or(|name| commitment(world, offer) == Some(name))
        })
    }

    /// A cheaper offer that only a DaemonSet keeps from holding the load, in words.
    pub(super) fn daemon_in_the_way(&self, fleet: &Fleet<'_, '_>, host: usize) -> Option<String> {
        let world = fleet.world;
        world.snapshot.daemon_sets.first()?;
        let sites = |&pod: &u32| &world.profile(world.group_of(pod)).hard().sites;
        let (pool, cost) = (&world.offers_of_pool[world.facts[self.chosen].pool], world.facts[self.chosen].cost);
        let first = fleet.hosts[host].arrivals.first()?;
        let offers = pool.iter_from(world.least_for(world.group_of(*first))).filter(|&offer| sites(first).has(offer));
        let mut cheaper = offers.take_while(|&offer| world.facts[offer].cost < cost);
        cheaper.find_map(|offer| {
            let why = world.daemon_in_the_way(offer, &self.load)?;
            let is_allowed = fleet.hosts[host].arrivals.iter().all(|pod| sites(pod).has(offer));
            is_allowed.then(|| format!("{} would do, but {why}", world.sites.offers[offer].instance_type.name))
        })
    }

    /// What to buy if the first choice is out of stock, best first.
    pub(super) fn alternatives(&self, fleet: &Fleet<'_, '_>, allowance: f64) -> Vec<usize> {
        let (world, chosen) = (fleet.world, self.chosen);
        let (first, wanted) = (&world.sites.offers[chosen], world.settings.alternatives as usize);
        let mut taken = Diversity::of(first).complete(world, self.stand_ins(fleet)).unwrap_or_default();

        // Other types in the same zone are likeliest to be in stock and change least; failing that, anything goes.
        let (cost, mut others) = (world.facts[chosen].cost, Vec::new());
        let up_to = |ceiling: f64| self.stand_ins(fleet).take_while(move |&offer| world.facts[offer].cost <= ceiling);
        let ceiling = (cost * DEAREST_ALTERNATIVE).min(cost + allowance);
        let mut affordable = up_to(ceiling);
        while taken.len() < wanted
            && let Some(offer) = affordable.next()
        {
            let same_type = |&each: &usize| world.facts[each].instance_type == world.facts[offer].instance_type;
            let is_new_type = !same_type(&chosen) && !taken.iter().any(same_type);
            if is_new_type && world.sites.offers[offer].offering.zone == first.offering.zone {
                taken.push(offer);
            } else if !taken.contains(&offer) {
                others.push(offer);
            }
        }
        taken.extend(others.into_iter().take(wanted.saturating_sub(taken.len())));
        // A whole zone can fail, or the whole spot market.
        let zone = |offer: usize| &world.sites.offers[offer].offering.zone;
        for _ in 0..OTHER_ZONES.min(wanted) {
            let zones: BTreeSet<_> = taken.iter().chain([&chosen]).map(|&offer| zone(offer)).collect();
            taken.extend(
                up_to(ceiling)
                    .take(ZONE_SEARCH)
                    .find(|&offer| zones.len() <= OTHER_ZONES && !zones.contains(zone(offer))),
            );
        }
        let on_demand = |&offer: &usize| world.sites.offers[offer].offering.capacity_type == capacity::ON_DEMAND;
        if wanted > 0 && first.offering.capacity_type == capacity::SPOT && !taken.iter().any(on_demand) {
            taken.extend(up_to(cost + allowance).find(on_demand));
        }
        taken.sort_unstable();
        taken
    }
}

/// The values of a pool's `minValues` labels that some offers have between them.
struct Diversity<'a> {
    pool: &'a Pool,
    seen: Vec<Vec<&'a str>>,
}

impl<'a> Diversity<'a> {
    fn of(offer: &Offer<'a>) -> Self {
        let mut diversity = Self { pool: offer.pool, seen: vec![Vec::new(); offer.pool.min_values.len()] };
        diversity.add(offer);
        diversity
    }

    /// Returns whether `offer` brings a value that was still wanted.
    fn add(&mut self, offer: &Offer<'a>) -> bool {
        let mut helped = false;
        for ((key, wanted), seen) in self.pool.min_values.iter().zip(&mut self.seen) {
            if let Some(value) = offer.get(key).filter(|value| seen.len() < *wanted as usize && !seen.contains(value)) {
                seen.push(value);
                helped = true;
            }
        }
        helped
    }

    fn is_met(&self) -> bool {
        self.pool.min_values.iter().zip(&self.seen).all(|((_, wanted), seen)| seen.len() >= *wanted as usize)
    }

    /// Takes from `offers` those that help, until it is met. None if they do not suffice.
    fn complete(&mut self, world: &World<'a>, mut offers: impl Iterator<Item = usize>) -> Option<Vec<usize>> {
        let mut taken = Vec::new();
        while !self.is_met() {
            taken.push(offers.find(|&offer| self.add(&world.sites.offers[offer]))?);
        }
        Some(taken)
    }
}

/// The most that a planned host may come to cost through the alternatives that its pool's `minValues` need.
pub(super) fn dearest_needed(fleet: &Fleet<'_, '_>, host: usize) -> f64 {
    let (world, site) = (fleet.world, fleet.hosts[host].site);
    let mut diversity = Diversity::of(&world.sites.offers[site]);
    let needed =
        (!diversity.is_met()).then(|| diversity.complete(world, ReplacementCriteria::of(fleet, host).stand_ins(fleet)));
    needed.flatten().into_iter().flatten().map(|offer| world.facts[offer].cost).fold(world.facts[site].cost, f64::max)
}

pub(super) fn meets_min_values(fleet: &Fleet<'_, '_>, host: usize) -> bool {
    let mut diversity = Diversity::of(&fleet.world.sites.offers[fleet.hosts[host].site]);
    diversity.is_met()
        || diversity.complete(fleet.world, ReplacementCriteria::of(fleet, host).stand_ins(fleet)).is_some()
}

/// The offers for sale that have enough equals or betters to meet their pool's `minValues` however full they are.
pub(super) fn diverse_offers<'w>(world: &'w World<'_>) -> &'w Bits {
    world.diverse.get_or_init(|| {
        world.for_sale.filter(|offer| {
            if world.sites.offers[offer].pool.min_values.is_empty() {
                return true;
            }
            let stands_in = |&other: &usize| {
                world.facts[other].pool == world.facts[offer].pool
                    && world.facts[other].accelerated == world.facts[offer].accelerated
                    && fits(&world.machines[offer].room, &world.machines[other].room)
            };
            let others = world.for_sale.iter_from(offer).filter(stands_in);
            Diversity::of(&world.sites.offers[offer]).complete(world, others).is_some()
        })
    })
}
