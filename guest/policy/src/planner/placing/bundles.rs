//! Pods that must share a node are given one together, or the first could take one that the rest cannot use.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::buying::Booking;
use super::repair::Promise;
use super::ties::{self, Tie};
use super::{Demand, seating};
use crate::planner::bits::Bits;
use crate::planner::fleet::Fleet;
use crate::planner::model::{RuleKind, World, has_accelerator};
use crate::planner::packing::fits;
use crate::planner::terms::Terms;

/// How far leaders of leaders are fetched.
const LONGEST_CHAIN: u32 = 8;
/// How many hosts with room, and how many regions, are tried for one bundle.
const MOST_TRIES: usize = 32;
/// No node runs more pods.
const LARGEST: usize = 1024;

/// Seats each bundle on a host that holds all of it. With `bookings`, books the others a region.
pub(super) fn place<'w>(
    fleet: &mut Fleet<'w, '_>,
    demands: &mut [Demand],
    mut bookings: Option<&mut Vec<Booking<'w>>>,
    promises: &mut Vec<Promise>,
) {
    let (world, ties) = (fleet.world, ties::among(fleet.world, demands, true));
    let is_wanted = |tie: &&Tie| !tie.leaders.is_empty();
    let mut followers = Vec::from_iter(ties.values().filter(is_wanted).flat_map(|tie| &tie.followers).copied());
    followers.sort_unstable();
    followers.dedup();
    for follower in followers {
        let group = demands[follower].group;
        if company(world, group).all(|counter| fleet.tallies[counter].populated() > 0) {
            seating::seat(fleet, &mut demands[follower], world.profile(group).hard(), None, None, promises);
        }
        while world.profile(group).hard().needs_company {
            let mut bundle = Bundle { fleet, demands, ties: &ties, pods: Vec::new(), copies: BTreeMap::new() };
            let least = bundle.add_with_leaders(follower, LONGEST_CHAIN).map(|()| bundle.pods.len());
            least.inspect(|_| bundle.add_followers());
            let mut pods = bundle.pods;
            let placed = least.map_or(0, |least| {
                let anchors = Vec::from_iter(pods.iter().flat_map(|(demand, _)| demands[*demand].anchors.last()));
                let ids = Vec::from_iter(pods.iter().map(|(_, pod)| *pod));
                if seat(fleet, &ids, &anchors, promises) {
                    return ids.len();
                }
                bookings.as_mut().and_then(|all| book(fleet, &ids, least, &anchors, all, promises)).unwrap_or(0)
            });
            pods.drain(placed..).rev().for_each(|(demand, pod)| demands[demand].pods.push(pod));
            pods.iter().for_each(|(demand, _)| drop(demands[*demand].anchors.pop()));
            if placed == 0 {
                break;
            }
        }
    }
}

/// The counters of which a group's node must have a pod.
fn company<'w>(world: &'w World<'_>, group: usize) -> impl Iterator<Item = usize> + use<'w> {
    let counters = world.counters.as_slice();
    let per_node =
        Vec::from_iter(ties::required(world, group).map(|rule| rule.counter).filter(|it| counters[*it].per_node()));
    per_node.into_iter()
}

struct Bundle<'b, 'w, 'a> {
    fleet: &'b Fleet<'w, 'a>,
    demands: &'b mut [Demand],
    ties: &'b BTreeMap<usize, Tie>,
    /// Each with its demand, in an order in which they can be bound.
    pods: Vec<(usize, u32)>,
    /// By demand.
    copies: BTreeMap<usize, usize>,
}

impl Bundle<'_, '_, '_> {
    fn marks(&self, demand: usize) -> &[usize] {
        &self.fleet.world.tenants[self.demands[demand].group].marks
    }

    fn has(&self, counter: usize) -> bool {
        self.copies.keys().any(|&demand| self.marks(demand).contains(&counter))
    }

    fn add(&mut self, demand: usize) -> Option<()> {
        self.pods.push((demand, self.demands[demand].pods.pop()?));
        *self.copies.entry(demand).or_default() += 1;
        Some(())
    }

    fn add_with_leaders(&mut self, demand: usize, depth: u32) -> Option<()> {
        self.demands[demand].pods.first()?;
        for counter in company(self.fleet.world, self.demands[demand].group) {
            let founds = self.marks(demand).contains(&counter) && self.fleet.tallies[counter].populated() == 0;
            if !founds && !self.has(counter) {
                let tie = self.ties.get(&counter)?;
                let is_free = |it: &&usize| !self.demands[**it].pods.is_empty() && !tie.followers.contains(it);
                let founder = || tie.leaders.iter().find(|&&it| it != demand && !self.demands[it].pods.is_empty());
                self.add_with_leaders(*tie.leaders.iter().find(is_free).or_else(founder)?, depth.checked_sub(1)?)?;
            }
        }
        self.add(demand)
    }

    /// Adds the share of each follower that falls to these leaders, given how many others wait.
    fn add_followers(&mut self) {
        let (world, mut at) = (self.fleet.world, 0);
        let mut counters = Vec::from_iter(self.copies.keys().flat_map(|&demand| self.marks(demand)).copied());
        while let Some(&counter) = counters.get(at) {
            at += 1;
            let Some(tie) = self.ties.get(&counter) else { continue };
            let others = tie.leaders.iter().filter(|leader| !tie.followers.contains(leader));
            let nodes = 1 + others.map(|&leader| self.demands[leader].pods.len()).sum::<usize>();
            for &follower in &tie.followers {
                let (group, held) = (self.demands[follower].group, self.copies.get(&follower).copied().unwrap_or(0));
                let is_served = |it: usize| {
                    self.has(it) || self.marks(follower).contains(&it) && self.fleet.tallies[it].populated() == 0
                };
                if !company(world, group).all(is_served) {
                    continue;
                }
                let share =
                    (held + self.demands[follower].pods.len()).div_ceil(nodes).min(most_on_a_node(world, group));
                (held..share).take(LARGEST.saturating_sub(self.pods.len())).for_each(|_| _ = self.add(follower));
                let more = Vec::from_iter(self.marks(follower).iter().filter(|it| !counters.contains(it)).copied());
                counters.extend(more.into_iter().filter(|_| self.copies.contains_key(&follower)));
            }
        }
    }
}

fn most_on_a_node(world: &World<'_>, group: usize) -> usize {
    let own = world.tenants[group].rules.iter().filter(|it| it.reflexive && it.weight == 0);
    let caps = own.filter(|rule| world.counters[rule.counter].per_node()).map(|rule| match rule.kind {
        RuleKind::Spread { max_skew, .. } => max_skew as usize,
        RuleKind::AntiAffinity => 1,
        RuleKind::Affinity => LARGEST,
    });
    caps.min().unwrap_or(LARGEST)
}

fn hard_terms<'w>(fleet: &Fleet<'w, '_>, pod: u32) -> Terms<'w> {
    let group = fleet.world.group_of(pod);
    Terms::new(fleet, group, fleet.world.profile(group).hard())
}

/// Seats them all on the first host that takes them all.
fn seat(fleet: &mut Fleet<'_, '_>, pods: &[u32], anchors: &[&Bits], promises: &mut Vec<Promise>) -> bool {
    let (world, need) = (fleet.world, fleet.world.need_of(pods));
    let suits = |&host: &usize| {
        let site = fleet.hosts[host].site;
        fleet.hosts[host].open
            && fits(&need, fleet.free(host))
            && anchors.iter().all(|sites| sites.has(site))
            && pods.iter().all(|&pod| world.profile(world.group_of(pod)).hard().sites.has(site))
    };
    let hosts = Vec::from_iter((0..).map_while(|position| fleet.host_at(position)).filter(suits).take(MOST_TRIES));
    fleet.steps += fleet.hosts.len() as u64;
    hosts.into_iter().any(|host| {
        let (start, promised) = (fleet.mark(), promises.len());
        let all_seated = pods.iter().all(|&pod| {
            let terms = hard_terms(fleet, pod);
            let belongs = fleet.has_room(host, terms.group) && terms.admit(fleet, host);
            fleet.seat(host, pod);
            promises.extend(Promise::made(&terms, &terms.floors));
            belongs
        });
        if !all_seated {
            fleet.roll_back(start);
            promises.truncate(promised);
        }
        all_seated
    })
}

/// Books the longest start of `pods` that one node could hold, if that has `least` of them. Returns its length.
fn book<'w>(
    fleet: &mut Fleet<'w, '_>,
    pods: &[u32],
    least: usize,
    anchors: &[&Bits],
    bookings: &mut Vec<Booking<'w>>,
    promises: &mut Vec<Promise>,
) -> Option<usize> {
    let (world, sets) = (fleet.world, &fleet.world.sites.sets);
    let profile = |pod: &u32| world.profile(world.group_of(*pod));
    let allowed =
        |pods: &[u32]| pods.iter().fold(world.for_sale.clone(), |all, pod| sets.and(&all, &profile(pod).allowed));
    let can_be_held =
        |&count: &usize| fleet.limits.cheapest_fit(&world.need_of(&pods[..count]), &allowed(&pods[..count])).is_some();
    let counts = Vec::from_iter(least..=pods.len());
    let pods = &pods[..*counts[..counts.partition_point(can_be_held)].last()?];
    let (need, mut offers) = (world.need_of(pods), allowed(pods));

    let is_plain = !pods.iter().any(|&pod| has_accelerator(&world.group(world.group_of(pod)).shape.requests));
    let wishes = anchors.iter().map(|&sites| sets.intern(sites.clone())).chain(is_plain.then(|| world.plain.clone()));
    for wish in wishes.chain(pods.iter().map(|pod| profile(pod).variants[0].sites.clone())) {
        let narrowed = sets.and(&offers, &wish);
        offers = if fleet.limits.cheapest_fit(&need, &narrowed).is_some() { narrowed } else { offers };
    }
    for _ in 0..MOST_TRIES {
        let site = world.tiers.iter().find_map(|tier| fleet.limits.cheapest_fit(&need, &sets.and(&offers, tier)))?;
        let region = |all: Rc<Bits>, pod: &u32| sets.and(&all, profile(pod).partition.sites_like(site));
        let (region, promised) = (pods.iter().fold(offers.clone(), region), promises.len());
        let is_booked = |pod: &&u32| {
            let terms = hard_terms(fleet, **pod);
            promises.extend(Promise::made(&terms, &terms.floors));
            terms.obstacle_in_region(fleet, site).is_none().then(|| fleet.book(terms.group, site, 1)).is_some()
        };
        let booked = pods.iter().take_while(is_booked).count();
        if booked == pods.len() {
            let members = pods.iter().map(|pod| (world.group_of(*pod), profile(pod).hard())).collect();
            bookings.push(Booking { members, need: need.into(), offers: region, site, pods: pods.to_vec() });
            return Some(booked);
        }
        pods[..booked].iter().for_each(|&pod| fleet.book(world.group_of(pod), site, -1));
        promises.truncate(promised);
        offers = sets.intern(offers.without(&region));
    }
    None
}
