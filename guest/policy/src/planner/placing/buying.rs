//! Turns bookings into new nodes: tier by tier, within limits.

use std::borrow::Cow;
use std::rc::Rc;

use bayplan_contract::words::capacity;
use rustc_hash::FxHashMap;

use super::spread::Spread;
use crate::planner::alternatives::{diverse_offers, meets_min_values};
use crate::planner::bits::Bits;
use crate::planner::fleet::Fleet;
use crate::planner::model::{PREPAID_SHARE, RuleKind, Variant, World};
use crate::planner::packing::{Bin, Item, Machine, pack};
use crate::planner::terms::Terms;

/// How often one tier is packed again as limits take offers away.
const MOST_ROUNDS: usize = 24;

/// What is added in turn to the cost of every node to get fewer, as a share of their mean cost.
const SURCHARGES: [f64; 3] = [0.1, 1.0, 10.0];

/// Up to this many pods, both ways of spending a limit are tried.
const FEW_PODS: usize = 200;

/// Pods that are counted in a region, and wait for a node there.
#[derive(Clone)]
pub(super) struct Booking<'w> {
    /// The group and variant of each pod of a lot, which goes on one node. A lot is one pod, unless pods are tied.
    pub(super) members: Vec<(usize, &'w Variant)>,
    /// Of one lot.
    pub(super) need: Cow<'w, [i64]>,
    pub(super) offers: Rc<Bits>,
    /// Stands for the region.
    pub(super) site: usize,
    /// The lots, end to end.
    pub(super) pods: Vec<u32>,
}

/// Which nodes get what is left of a limit.
#[derive(Clone, Copy, PartialEq)]
enum Rationing {
    /// Each zone's in turn, since a spread can use no more of one zone than of the others.
    ByZone,
    BestFirst,
    /// As `ByZone`, after the nodes that commitments pay for.
    CreditFirst,
}

/// What came of buying.
pub(super) struct Bought {
    /// The pods that got no node.
    pub(super) left: Vec<u32>,
    /// Whether a limit cut a packing short.
    pub(super) is_rationed: bool,
    cost: f64,
}

/// Ends the bookings.
pub(super) fn buy<'w>(fleet: &mut Fleet<'w, '_>, mut bookings: Vec<Booking<'w>>, steps: u64) -> Bought {
    for booking in &mut bookings {
        let lots = (booking.pods.len() / booking.members.len()) as i32;
        booking.members.iter().for_each(|(group, _)| fleet.book(*group, booking.site, -lots));
        booking.pods.reverse();
    }
    let (start, is_small) = (fleet.mark(), bookings.iter().map(|it| it.pods.len()).sum::<usize>() <= FEW_PODS);
    let has_credit = fleet.limits.commitments.has_credit();
    let bought = buy_rationed(fleet, &bookings, Rationing::ByZone, steps);
    let other_way = if has_credit {
        Rationing::CreditFirst
    } else if is_small && bought.is_rationed && bought.left.is_empty() {
        // What the next pool is left with may pack better that way.
        Rationing::BestFirst
    } else {
        return bought;
    };
    fleet.roll_back(start);
    let other = buy_rationed(fleet, &bookings, other_way, steps);
    if other.left.len() <= bought.left.len() && other.cost < bought.cost {
        return other;
    }
    fleet.roll_back(start);
    buy_rationed(fleet, &bookings, Rationing::ByZone, steps)
}

fn buy_rationed<'w>(fleet: &mut Fleet<'w, '_>, bookings: &[Booking<'w>], rationing: Rationing, steps: u64) -> Bought {
    let (world, first_host, mut is_rationed) = (fleet.world, fleet.hosts.len(), false);
    if bookings.is_empty() {
        return Bought { left: Vec::new(), is_rationed, cost: 0.0 };
    }
    let covered = fleet.limits.commitments.covered();
    let mut items: Vec<Item<'_>> = bookings.iter().map(|booking| item(fleet, booking)).collect();
    let waiting = bookings.iter().map(|booking| booking.pods.len()).collect();
    let mut buyer = Buyer { spread: Spread::of(fleet), bookings, waiting, refused: Vec::new() };
    for tier in &world.tiers {
        let mut usable = tier.and(diverse_offers(world));
        for _ in (0..MOST_ROUNDS).take_while(|_| rationing == Rationing::CreditFirst) {
            buyer.take_stock(fleet, &mut items, &mut usable);
            if !buyer.spend_credit(fleet, &items, &usable, steps / 4) {
                break;
            }
        }
        for round in 0..MOST_ROUNDS + fleet.limits.counts() {
            buyer.take_stock(fleet, &mut items, &mut usable);
            // Once the counts are used up, the packing that is left is the one that costs.
            let is_metered = fleet.limits.counts() > 0 && !usable.iter().any(|offer| fleet.limits.is_counted(offer));
            let mut bins =
                pack_few_enough(fleet, &items, &usable, if round == 0 || is_metered { steps } else { steps / 8 });
            let all_fit = fleet.limits.allow_all(bins.iter().map(|bin| bin.machine));
            if !all_fit && rationing != Rationing::BestFirst {
                take_zones_in_turn(world, &mut bins);
            }
            for bin in &bins {
                if fleet.limits.allow(bin.machine) {
                    buyer.launch(fleet, bin, &items);
                }
            }
            is_rationed |= !all_fit;
            if all_fit {
                break;
            }
        }
    }
    let unpacked = bookings.iter().zip(&buyer.waiting).flat_map(|(booking, waiting)| &booking.pods[..*waiting]);
    let cost = fleet.hosts[first_host..].iter().map(|host| world.facts[host.site].cost).sum::<f64>()
        - (fleet.limits.commitments.covered() - covered);
    Bought { left: unpacked.copied().chain(buyer.refused).collect(), is_rationed, cost }
}

fn take_zones_in_turn(world: &World<'_>, bins: &mut Vec<Bin>) {
    let mut counts = FxHashMap::<_, u32>::default();
    let with_turn = |bin: Bin| {
        let count = counts.entry(&world.sites.offers[bin.machine].offering.zone).or_default();
        *count += 1;
        (*count, bin)
    };
    let mut turns = Vec::from_iter(bins.drain(..).map(with_turn));
    turns.sort_by_key(|(turn, _)| *turn);
    bins.extend(turns.into_iter().map(|(_, bin)| bin));
}

/// The cheapest packing or, where a limit on nodes would cut that short, one of fewer and larger nodes.
fn pack_few_enough(fleet: &Fleet<'_, '_>, items: &[Item<'_>], usable: &Bits, steps: u64) -> Vec<Bin> {
    let machines = &fleet.world.machines;
    let mut bins = pack(items, machines, usable, steps, fleet.ceiling);
    for share in SURCHARGES {
        if !fleet.limits.are_too_many(bins.iter().map(|bin| bin.machine)) {
            break;
        }
        let surcharge = share * bins.iter().map(|bin| machines[bin.machine].cost).sum::<f64>() / bins.len() as f64;
        let dearer: Vec<_> =
            machines.iter().map(|each| Machine { cost: each.cost + surcharge, ..each.clone() }).collect();
        bins = pack(items, &dearer, usable, steps / 4, f64::INFINITY);
    }
    bins
}

fn item<'b>(fleet: &Fleet<'_, '_>, booking: &'b Booking<'_>) -> Item<'b> {
    let (world, members) = (fleet.world, booking.members.iter());
    let per_node = |counter: &usize| world.counters[*counter].per_node();
    let marks = members.clone().flat_map(|(group, _)| &world.tenants[*group].marks).copied().filter(per_node);
    let marks = Vec::from_iter(marks.map(|counter| counter as u32));
    let rules = members.flat_map(|(_, variant)| &variant.rules).filter(|rule| per_node(&rule.counter));
    let caps = rules.filter_map(|rule| {
        let cap = match rule.kind {
            RuleKind::Spread { max_skew, .. } => max_skew.saturating_add(fleet.head_start(rule.counter)),
            RuleKind::AntiAffinity => rule.reflexive.into(),
            RuleKind::Affinity => return None,
        };
        // The packer must be able to load one lot. Whoever breaks a cap within it is turned away at the launch.
        let counter = rule.counter as u32;
        Some((counter, cap.max(marks.iter().filter(|mark| **mark == counter).count() as u32)))
    });
    Item { need: &booking.need, count: 0, machines: booking.offers.clone(), caps: caps.collect(), marks }
}

struct Buyer<'w, 'b> {
    bookings: &'b [Booking<'w>],
    /// By booking: how many of its pods, from the first, have no node yet.
    waiting: Vec<usize>,
    /// Pods that did not belong where the packer put them.
    refused: Vec<u32>,
    spread: Spread<'w>,
}

impl<'w> Buyer<'w, '_> {
    /// Brings what is left to pack, and what may still be bought, up to date.
    fn take_stock(&self, fleet: &Fleet<'_, '_>, items: &mut [Item<'_>], usable: &mut Bits) {
        fleet.limits.reach().into_iter().for_each(|reach| usable.keep(&reach));
        for (item, (booking, waiting)) in items.iter_mut().zip(self.bookings.iter().zip(&self.waiting)) {
            item.count = (waiting / booking.members.len()) as u32;
        }
    }

    /// Packs at marginal prices, and plans the nodes for which those hold. Returns whether there were any.
    fn spend_credit(&mut self, fleet: &mut Fleet<'w, '_>, items: &[Item<'_>], usable: &Bits, steps: u64) -> bool {
        let credits = Vec::from_iter((0..fleet.world.machines.len()).map(|offer| fleet.limits.credit(offer)));
        if !usable.iter().any(|offer| credits[offer] > 0.0) {
            return false;
        }
        let marginal = |(machine, credit): (&Machine, &f64)| Machine {
            cost: (machine.cost - credit).max(0.0) + PREPAID_SHARE * credit,
            ..machine.clone()
        };
        let (machines, hosts) =
            (Vec::from_iter(fleet.world.machines.iter().zip(&credits).map(marginal)), fleet.hosts.len());
        for bin in pack(items, &machines, usable, steps, f64::INFINITY) {
            let credit = credits[bin.machine];
            if credit > 0.0 && fleet.limits.credit(bin.machine) >= credit && fleet.limits.allow(bin.machine) {
                self.launch(fleet, &bin, items);
            }
        }
        fleet.hosts.len() > hosts
    }

    /// Plans the bin's node. The packer's word is checked.
    fn launch(&mut self, fleet: &mut Fleet<'w, '_>, bin: &Bin, items: &[Item<'_>]) {
        let (offer, start) = (self.least_used(fleet, bin, items), fleet.mark());
        let (host, refused) = (fleet.open(offer), self.refused.len());
        let mut taken = Vec::new();
        for &(item, copies) in &bin.load {
            let Booking { members, pods, .. } = &self.bookings[item];
            let count = (copies as usize * members.len()).min(self.waiting[item]);
            self.waiting[item] -= count;
            taken.push((item, count));
            for (&pod, &(group, variant)) in
                pods[self.waiting[item]..][..count].iter().rev().zip(members.iter().cycle())
            {
                let suits = fleet.has_room(host, group)
                    && Terms::on_new_node(fleet, group, variant).obstacle_on_host(fleet, host).is_none();
                if suits { fleet.seat(host, pod) } else { self.refused.push(pod) }
            }
        }
        if fleet.hosts[host].arrivals.is_empty() || !meets_min_values(fleet, host) {
            fleet.roll_back(start);
            self.refused.truncate(refused);
            taken.into_iter().for_each(|(item, count)| self.waiting[item] += count);
        } else {
            self.spread.add(&fleet.world.sites.offers[offer]);
        }
    }

    /// Among offers that differ only in zone, or on spot in type, the one that the fleet has least of.
    fn least_used(&self, fleet: &Fleet<'_, '_>, bin: &Bin, items: &[Item<'_>]) -> usize {
        let (world, chosen, facts) = (fleet.world, bin.machine, &fleet.world.facts);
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
                && fleet.limits.has_stock(offer, 1)
                && bin.load.iter().all(|&(item, _)| items[item].machines.has(offer))
        };
        let twins = (chosen..facts.len()).take_while(same_cost).filter(alike).filter(interchangeable);
        let suspicion = |offer: usize| offers[offer].instance_type.suspicion(offers[offer].offering);
        twins.min_by_key(|&offer| (suspicion(offer), self.spread.crowding(&offers[offer]))).unwrap_or(chosen)
    }
}
