//! Steers leaders to the zones, or other domains, in which their followers could run.

use std::collections::{BTreeMap, BTreeSet};

use super::Demand;
use super::ties::{self, Tie};
use crate::planner::bits::Bits;
use crate::planner::fleet::Fleet;
use crate::planner::model::Counter;

/// How far followers of followers are heard.
const LONGEST_CHAIN: u32 = 3;

type Domains = BTreeSet<u32>;

/// Gives each leader that could strand a follower the sites that one of its pods should go to.
pub(super) fn set(fleet: &Fleet<'_, '_>, demands: &mut [Demand]) {
    let (world, ties) = (fleet.world, ties::among(fleet.world, demands, false));
    let mut survey = Survey { fleet, ties: &ties, known: BTreeMap::new() };
    for (&id, tie) in ties.iter().filter(|(_, tie)| !tie.leaders.is_empty()) {
        let counter = &world.counters[id];
        let mut wishes =
            Vec::from_iter(tie.followers.iter().map(|&it| survey.wish(demands, it, counter, LONGEST_CHAIN)));
        wishes.retain(|wish| wish.iter().all(|&domain| fleet.tallies[id].matched(domain) == 0));
        // Where leaders follow each other, whichever goes first decides for all.
        let is_mutual = tie.leaders.iter().any(|leader| tie.followers.contains(leader));
        for &leader in &tie.leaders {
            let own = reachable(fleet, demands[leader].group, 1, counter);
            while demands[leader].anchors.len() < demands[leader].pods.len() {
                let (mut domains, unmet) = (own.clone(), wishes.len());
                wishes.retain(|wish| !narrow(&mut domains, wish) || is_mutual);
                if domains != own {
                    let is_within = |site| counter.domain(site, None).is_some_and(|domain| domains.contains(&domain));
                    demands[leader].anchors.push(Bits::from_fn(world.sites.count(), is_within));
                }
                if wishes.len() == unmet {
                    break;
                }
            }
        }
    }
}

/// Keeps those that are wished for, unless that would leave none.
fn narrow(domains: &mut Domains, wish: &Domains) -> bool {
    let overlaps = !domains.is_disjoint(wish);
    domains.retain(|domain| !overlaps || wish.contains(domain));
    overlaps
}

/// The domains in which a node can be bought for the group, or whose hosts have room for so many of its pods.
fn reachable(fleet: &Fleet<'_, '_>, group: usize, pods: usize, counter: &Counter<'_>) -> Domains {
    let (profile, need) = (fleet.world.profile(group), fleet.world.need(group));
    let regions = profile.hard().regions.iter().filter(|&&region| fleet.may_buy(group, profile.hard(), region));
    let mut domains: Domains =
        regions.filter_map(|&it| counter.domain(profile.partition.regions[it].1, None)).collect();
    let mut room = BTreeMap::<u32, i64>::new();
    for (index, host) in fleet.hosts.iter().enumerate().filter(|(_, it)| it.open && profile.hard().sites.has(it.site)) {
        let Some(domain) = counter.domain(host.site, None).filter(|domain| !domains.contains(domain)) else { continue };
        let lanes = need.iter().zip(fleet.free(index)).filter(|(need, _)| **need > 0);
        *room.entry(domain).or_default() += lanes.map(|(need, free)| free.max(&0) / need).min().unwrap_or(0);
    }
    domains.extend(room.into_iter().filter(|(_, copies)| *copies >= pods as i64).map(|(domain, _)| domain));
    domains
}

struct Survey<'s, 'w, 'a> {
    fleet: &'s Fleet<'w, 'a>,
    ties: &'s BTreeMap<usize, Tie>,
    /// By demand and label.
    known: BTreeMap<(usize, &'a str), Domains>,
}

impl<'a> Survey<'_, '_, 'a> {
    /// Where a follower could run, and its own followers with it.
    fn wish(&mut self, demands: &[Demand], index: usize, counter: &Counter<'a>, depth: u32) -> Domains {
        let (world, key_of) = (self.fleet.world, |it: &Counter<'a>| it.column.as_ref().map_or("", |column| column.key));
        if let Some(known) = self.known.get(&(index, key_of(counter))) {
            return known.clone();
        }
        let mut domains = reachable(self.fleet, demands[index].group, demands[index].pods.len(), counter);
        self.known.insert((index, key_of(counter)), domains.clone());
        let led = world.tenants[demands[index].group].marks.iter();
        let led = led.filter(|&&other| depth > 0 && key_of(&world.counters[other]) == key_of(counter));
        for &follower in led.filter_map(|other| self.ties.get(other)).flat_map(|tie| &tie.followers) {
            narrow(&mut domains, &self.wish(demands, follower, counter, depth - 1));
        }
        self.known.insert((index, key_of(counter)), domains.clone());
        domains
    }
}
