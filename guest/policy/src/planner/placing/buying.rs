//! Turns bookings into new nodes: tier by tier, within limits.

use std::rc::Rc;

use bayplan_contract::words::capacity;

use super::spread::Spread;
use crate::planner::alternatives::{diverse_offers, meets_min_values};
use crate::planner::bits::Bits;
use crate::planner::fleet::Fleet;
use crate::planner::model::{RuleKind, Variant, World};
use crate::planner::packing::{Bin, Item, Machine, pack};
use crate::planner::terms::Terms;

/// How often one tier is packed again as limits take offers away.
const MOST_ROUNDS: usize = 24;

/// What is added in turn to the cost of every node to get fewer, as a share of their mean cost.
const SURCHARGES: [f64; 3] = [0.1, 1.0, 10.0];

/// Pods that are counted in a region, and wait for a node there.
pub(super) struct Booking<'w> {
    pub(super) demand: usize,
    pub(super) group: usize,
    pub(super) variant: &'w Variant,
    pub(super) region: usize,
    pub(super) pods: Vec<u32>,
}

/// Ends the bookings, and leaves in them the pods that got no node. Returns whether a limit was in the way.
pub(super) fn buy<'w>(fleet: &mut Fleet<'w, '_>, bookings: &mut [Booking<'w>], steps: u64) -> bool {
    if bookings.is_empty() {
        return false;
    }
    let world = fleet.world;
    for booking in bookings.iter_mut() {
        let site = world.profile(booking.group).partition.regions[booking.region].1;
        fleet.book(booking.group, site, -(booking.pods.len() as i32));
        booking.pods.reverse();
    }
    let terms: Vec<Terms<'w>> = bookings.iter().map(|each| Terms::new(fleet, each.group, each.variant)).collect();
    let mut items: Vec<Item<'w>> = bookings.iter().map(|booking| item(world, booking)).collect();
    let mut buyer = Buyer { spread: Spread::of(fleet), terms, bookings };
    let mut limited = false;
    for tier in &world.tiers {
        let mut usable = tier.and(diverse_offers(world));
        for round in 0..MOST_ROUNDS {
            if fleet.limits.any() {
                let within = usable.filter(|offer| fleet.limits.allow(offer));
                limited |= within != usable;
                usable = within;
            }
            items
                .iter_mut()
                .zip(buyer.bookings.iter())
                .for_each(|(item, booking)| item.count = booking.pods.len() as u32);
            let bins = pack_few_enough(fleet, &items, &usable, if round == 0 { steps } else { steps / 8 });
            let mut refused = false;
            for bin in &bins {
                if fleet.limits.allow(bin.machine) { buyer.launch(fleet, bin, &items) } else { refused = true }
            }
            if !refused {
                break;
            }
        }
    }
    limited
}

/// The cheapest packing or, where a limit on nodes would cut that short, one of fewer and larger nodes.
fn pack_few_enough(fleet: &Fleet<'_, '_>, items: &[Item<'_>], usable: &Bits, steps: u64) -> Vec<Bin> {
    let machines = &fleet.world.machines;
    let mut bins = pack(items, machines, usable, steps);
    for share in SURCHARGES {
        if !fleet.limits.are_too_many(bins.iter().map(|bin| bin.machine)) {
            break;
        }
        let surcharge = share * bins.iter().map(|bin| machines[bin.machine].cost).sum::<f64>() / bins.len() as f64;
        let dearer: Vec<_> =
            machines.iter().map(|each| Machine { cost: each.cost + surcharge, ..each.clone() }).collect();
        bins = pack(items, &dearer, usable, steps / 4);
    }
    bins
}

fn item<'w>(world: &'w World<'_>, booking: &Booking<'w>) -> Item<'w> {
    let per_node = |counter: &usize| world.counters[*counter].per_node();
    let caps = booking.variant.rules.iter().filter(|rule| per_node(&rule.counter)).filter_map(|rule| match rule.kind {
        RuleKind::Spread { max_skew, .. } => Some((rule.counter as u32, max_skew)),
        RuleKind::AntiAffinity => Some((rule.counter as u32, rule.reflexive.into())),
        RuleKind::Affinity => None,
    });
    Item {
        need: world.need(booking.group),
        count: 0,
        machines: booking.variant.offers[booking.region].clone().unwrap_or_else(|| Rc::new(Bits::default())),
        marks: world.tenants[booking.group]
            .marks
            .iter()
            .copied()
            .filter(per_node)
            .map(|counter| counter as u32)
            .collect(),
        caps: caps.collect(),
    }
}

struct Buyer<'w, 'b> {
    bookings: &'b mut [Booking<'w>],
    terms: Vec<Terms<'w>>,
    spread: Spread<'w>,
}

impl<'w> Buyer<'w, '_> {
    /// Plans the bin's node. The packer's word is checked: a pod that does not belong stays in its booking.
    fn launch(&mut self, fleet: &mut Fleet<'w, '_>, bin: &Bin, items: &[Item<'_>]) {
        let (offer, start) = (self.least_used(fleet.world, bin, items), fleet.mark());
        let host = fleet.open(offer);
        let mut seated = Vec::new();
        for &(item, copies) in &bin.load {
            for _ in 0..copies {
                let suits = fleet.has_room(host, self.terms[item].group)
                    && self.terms[item].obstacle_on_host(fleet, host).is_none();
                if let Some(pod) = self.bookings[item].pods.pop_if(|_| suits) {
                    fleet.seat(host, pod);
                    seated.push((item, pod));
                }
            }
        }
        if seated.is_empty() || !meets_min_values(fleet, host) {
            fleet.roll_back(start);
            seated.into_iter().for_each(|(item, pod)| self.bookings[item].pods.push(pod));
        } else {
            self.spread.add(&fleet.world.sites.offers[offer]);
        }
    }

    /// Among offers that differ only in zone, or on spot in type, the one that the fleet has least of.
    fn least_used(&self, world: &World<'_>, bin: &Bin, items: &[Item<'_>]) -> usize {
        let (chosen, facts) = (bin.machine, &world.facts);
        let offers = &world.sites.offers;
        let is_spot = |offer: usize| offers[offer].offering.capacity_type == capacity::SPOT;
        let same_cost = |&offer: &usize| facts[offer].cost == facts[chosen].cost;
        let alike = |&offer: &usize| {
            let may_vary = is_spot(chosen) && is_spot(offer) && facts[offer].accelerated == facts[chosen].accelerated;
            (facts[offer].pool, facts[offer].tier) == (facts[chosen].pool, facts[chosen].tier)
                && (facts[offer].instance_type == facts[chosen].instance_type || may_vary)
        };
        let interchangeable = |&offer: &usize| {
            world.machines[offer].room == world.machines[chosen].room
                && bin.load.iter().all(|&(item, _)| items[item].machines.has(offer))
        };
        let twins = (chosen..facts.len()).take_while(same_cost).filter(alike).filter(interchangeable);
        twins.min_by_key(|&offer| self.spread.crowding(&offers[offer])).unwrap_or(chosen)
    }
}
