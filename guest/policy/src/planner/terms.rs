//! The scheduler's topology filters, for one group at one moment.

use std::rc::Rc;

use super::bits::Bits;
use super::fleet::{Fleet, Host};
use super::model::{Partition, Rule, RuleKind, Variant};

/// What keeps a pod out of a domain.
#[derive(Clone, Copy, Debug)]
pub(super) enum Obstacle {
    /// One of its own rules.
    Own(Rule),
    /// Another pod's anti-affinity or host port.
    Repelled,
}

pub(super) struct Terms<'w> {
    pub(super) group: usize,
    pub(super) variant: &'w Variant,
    pub(super) partition: &'w Partition,
    /// By rule: for a spread above the node level, its domains.
    domains: Vec<Vec<u32>>,
    /// By rule: the least count of bound pods in a domain whose new nodes are in doubt. Pods that are planned there
    /// may never come, so nothing is bought elsewhere on the strength of them.
    ceilings: Vec<u32>,
    /// By rule: for a spread, the count in its emptiest domain.
    pub(super) floors: Vec<u32>,
}

impl<'w> Terms<'w> {
    /// A spread's domains are those of the existing and planned nodes, and those where a node for this pod could be
    /// launched, within limits and with the least doubt.
    pub(super) fn new(fleet: &Fleet<'w, '_>, group: usize, variant: &'w Variant) -> Self {
        let hard = fleet.world.profile(group).hard();
        Self::over(fleet, group, variant, |region, sites| {
            fleet.may_buy(group, hard, region) && !hard.regions[hard.trusted..].contains(&region)
                || sites.intersects(&fleet.occupied)
        })
    }

    /// Enough for [`Self::obstacle_on_host`] on a planned host, to which no floor applies.
    pub(super) fn on_new_node(fleet: &Fleet<'w, '_>, group: usize, variant: &'w Variant) -> Self {
        let (partition, (domains, ceilings, floors)) = (&fleet.world.profile(group).partition, Default::default());
        Self { group, variant, partition, domains, ceilings, floors }
    }

    /// The group's hard terms, with only the domains that have a node.
    pub(super) fn among_occupied(fleet: &Fleet<'w, '_>, group: usize) -> Self {
        Self::over(fleet, group, fleet.world.profile(group).hard(), |_, sites| sites.intersects(&fleet.occupied))
    }

    /// With the domains of the regions that are `present`.
    fn over(fleet: &Fleet<'w, '_>, group: usize, variant: &'w Variant, present: impl Fn(usize, &Bits) -> bool) -> Self {
        let partition = &fleet.world.profile(group).partition;
        let domains_of = |rule: &Rule| {
            let counter = &fleet.world.counters[rule.counter];
            if counter.per_node() || !matches!(rule.kind, RuleKind::Spread { .. }) {
                return Vec::new();
            }
            let domain = |(region, (sites, site)): (usize, &(Rc<Bits>, usize))| {
                counter.domain(*site, None).filter(|_| present(region, sites))
            };
            let mut domains: Vec<u32> = partition.regions.iter().enumerate().filter_map(domain).collect();
            domains.sort_unstable();
            domains.dedup();
            domains
        };
        let (domains, floors) = (variant.rules.iter().map(domains_of).collect(), vec![0; variant.rules.len()]);
        let hard = fleet.world.profile(group).hard();
        let ceiling_of = |rule: &Rule| {
            let doubted = hard.regions[hard.trusted..].iter().filter(|&&it| present(it, &partition.regions[it].0));
            let domains =
                doubted.filter_map(|&it| fleet.world.counters[rule.counter].domain(partition.regions[it].1, None));
            domains.filter_map(|domain| Some(fleet.bound.get(rule.counter)?.matched(domain))).min().unwrap_or(u32::MAX)
        };
        let ceilings = variant.rules.iter().map(ceiling_of).collect();
        let mut terms = Self { group, variant, partition, domains, ceilings, floors };
        terms.refresh(fleet);
        terms.refresh_node_floors(fleet);
        terms
    }

    /// Catches up with pods that were placed since, above the node level.
    pub(super) fn refresh(&mut self, fleet: &Fleet<'_, '_>) {
        let rules = self.variant.rules.iter().zip(&self.domains).zip(&self.ceilings);
        for (((rule, domains), ceiling), floor) in rules.zip(&mut self.floors) {
            let tally = &fleet.tallies[rule.counter];
            if matches!(rule.kind, RuleKind::Spread { min_domains, .. } if domains.len() >= min_domains.max(1) as usize)
            {
                *floor = domains.iter().map(|&domain| tally.matched(domain)).min().unwrap_or(0).min(*ceiling);
            }
        }
    }

    /// Catches up on spreads over nodes, which takes longer. Returns whether a floor has risen.
    pub(super) fn refresh_node_floors(&mut self, fleet: &Fleet<'_, '_>) -> bool {
        let mut risen = false;
        for (rule, floor) in self.variant.rules.iter().zip(&mut self.floors) {
            if fleet.world.counters[rule.counter].per_node() {
                let least = node_floor(fleet, rule);
                risen |= least > *floor;
                *floor = least;
            }
        }
        risen
    }

    /// Whether no pod matches a required affinity yet, so that the pod may be the first.
    pub(super) fn is_first(&self, fleet: &Fleet<'_, '_>, rule: &Rule) -> bool {
        let mut alike =
            self.variant.rules.iter().filter(|it| (it.kind, it.weight, it.selector) == (rule.kind, 0, rule.selector));
        rule.reflexive && alike.all(|it| fleet.tallies[it.counter].populated() == 0)
    }

    /// What keeps the pod out of the domains of `site`, above the node level.
    pub(super) fn obstacle_in_region(&self, fleet: &Fleet<'_, '_>, site: usize) -> Option<Obstacle> {
        self.obstacle(fleet, site, None)
    }

    /// What keeps the pod off this very node.
    pub(super) fn obstacle_on_host(&self, fleet: &Fleet<'_, '_>, host: usize) -> Option<Obstacle> {
        self.obstacle(fleet, fleet.hosts[host].site, Some(host))
    }

    /// Whether the scheduler would let the pod onto `host`, room aside.
    pub(super) fn admit(&self, fleet: &Fleet<'_, '_>, host: usize) -> bool {
        let site = fleet.hosts[host].site;
        self.variant.sites.has(site)
            && self.obstacle_on_host(fleet, host).is_none()
            && self.obstacle_in_region(fleet, site).is_none()
    }

    fn obstacle(&self, fleet: &Fleet<'_, '_>, site: usize, host: Option<usize>) -> Option<Obstacle> {
        let counters = &fleet.world.counters;
        let applies = |counter: usize| counters[counter].per_node() == host.is_some();
        // A node that is yet to come may come with others that are empty.
        let on_new_node = host.is_some_and(|host| fleet.is_planned(host));
        for (index, rule) in self.variant.rules.iter().enumerate().filter(|(_, rule)| applies(rule.counter)) {
            let tally = &fleet.tallies[rule.counter];
            let matched = counters[rule.counter].domain(site, host).map(|domain| tally.matched(domain));
            let passes = match (rule.kind, matched) {
                (RuleKind::Spread { max_skew, .. }, Some(matched)) => {
                    matched + u32::from(rule.reflexive)
                        <= max_skew.saturating_add(if on_new_node {
                            fleet.head_start(rule.counter)
                        } else {
                            self.floors[index]
                        })
                }
                (RuleKind::Affinity, Some(0)) if rule.weight == 0 => self.is_first(fleet, rule),
                (RuleKind::Affinity, Some(matched)) => matched > 0 || (rule.reflexive && tally.populated() == 0),
                (RuleKind::AntiAffinity, matched) => matched.unwrap_or(0) == 0,
                (_, None) => false,
            };
            if !passes {
                return Some(Obstacle::Own(*rule));
            }
        }
        let repelled = |&counter: &usize| {
            applies(counter)
                && counters[counter].domain(site, host).is_some_and(|domain| fleet.tallies[counter].repels(domain))
        };
        fleet.world.tenants[self.group].marks.iter().any(repelled).then_some(Obstacle::Repelled)
    }
}

/// For a spread over nodes, the count on the emptiest that the scheduler will see. 0 for any other rule.
pub(super) fn node_floor(fleet: &Fleet<'_, '_>, rule: &Rule) -> u32 {
    floor_among(fleet, rule, fleet.hosts.len())
}

/// The same, among so many hosts from the first.
pub(super) fn floor_among(fleet: &Fleet<'_, '_>, rule: &Rule, hosts: usize) -> u32 {
    let (counter, tally) = (&fleet.world.counters[rule.counter], &fleet.tallies[rule.counter]);
    let (RuleKind::Spread { min_domains, skips_drained, .. }, true) = (rule.kind, counter.per_node()) else { return 0 };
    if tally.populated() == 0 {
        return 0;
    }
    let is_seen = |(index, host): &(usize, &Host)| {
        let is_scrapped = fleet.is_planned(*index) && !host.open && !host.is_bought();
        !(is_scrapped || skips_drained && host.is_drained)
    };
    let seen = fleet.hosts[..hosts].iter().enumerate().filter(is_seen);
    let (mut least, mut domains) = (u32::MAX, 0);
    for domain in seen.filter_map(|(index, host)| counter.domain(host.site, Some(index))) {
        (least, domains) = (least.min(tally.matched(domain)), domains + 1);
        if least == 0 {
            break;
        }
    }
    if domains >= min_domains.max(1) { least } else { 0 }
}
