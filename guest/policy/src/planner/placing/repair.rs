//! Withdraws pods whose rules held only because of other pods that in the end got no node.

use std::collections::BTreeMap;

use crate::planner::fleet::{Fleet, Mark};
use crate::planner::model::RuleKind;
use crate::planner::terms::{Terms, floor_among};

/// A group was placed on the understanding that every domain of a spread would reach some count.
pub(super) struct Promise {
    group: usize,
    /// An index into the rules of the hard variant.
    rule: usize,
    floor: u32,
}

impl Promise {
    pub(super) fn made(terms: &Terms<'_>, floors: &[u32]) -> impl Iterator<Item = Self> {
        // Every variant lists the hard rules first.
        let hard = terms
            .variant
            .rules
            .iter()
            .zip(floors)
            .enumerate()
            .filter(|(_, (rule, floor))| rule.weight == 0 && **floor > 0);
        hard.map(|(rule, (_, &floor))| Self { group: terms.group, rule, floor })
    }
}

/// Checks the seats taken since `start` against the nodes that will really exist. Returns the pods that lose theirs.
/// A planned node that is left empty is not bought.
pub(super) fn withdraw_stranded(
    fleet: &mut Fleet<'_, '_>,
    start: Mark,
    promises: &[Promise],
    shortfall: bool,
) -> Vec<u32> {
    let mut withdrawn = Vec::new();
    loop {
        let before = withdrawn.len();
        fleet.scrap_empty_since(start);
        withdraw_skewed(fleet, start, promises, &mut withdrawn);
        if shortfall || !withdrawn.is_empty() {
            withdraw_lonely(fleet, start, &mut withdrawn);
        }
        if withdrawn.len() == before {
            return withdrawn;
        }
    }
}

/// By group: (host, pod).
type Seats = BTreeMap<usize, Vec<(usize, u32)>>;

fn withdraw_skewed(fleet: &mut Fleet<'_, '_>, start: Mark, promises: &[Promise], withdrawn: &mut Vec<u32>) {
    let (world, mut seats) = (fleet.world, None::<Seats>);
    for promise in promises {
        let hard = world.profile(promise.group).hard();
        let rule = hard.rules[promise.rule];
        let (counter, RuleKind::Spread { max_skew, .. }) = (&world.counters[rule.counter], rule.kind) else { continue };
        let mut floor = Terms::among_occupied(fleet, promise.group).floors[promise.rule];
        if floor >= promise.floor {
            continue;
        }
        let seats = seats.get_or_insert_with(|| {
            let mut by_group = Seats::new();
            for seat in fleet.seats_since(start) {
                by_group.entry(world.group_of(seat.1)).or_default().push(seat);
            }
            by_group
        });
        if counter.per_node() && may_bind_first(fleet, promise.group, seats) {
            floor = floor_among(fleet, &rule, fleet.planned().start);
        }
        for &(host, pod) in seats.get(&promise.group).into_iter().flatten().rev().filter(|_| floor < promise.floor) {
            let domain = counter.domain(fleet.hosts[host].site, Some(host));
            let skewed = domain
                .is_some_and(|domain| fleet.tallies[rule.counter].matched(domain) > floor.saturating_add(max_skew));
            if skewed && !(counter.per_node() && fleet.is_planned(host)) && fleet.hosts[host].arrivals.contains(&pod) {
                fleet.unseat(host, pod);
                withdrawn.push(pod);
            }
        }
    }
}

/// Whether the group's pods can be bound before new, empty nodes lower the floor of a spread over nodes. That is not so
/// if they would then be in the way of pods that were planned before them.
fn may_bind_first(fleet: &Fleet<'_, '_>, group: usize, seats: &Seats) -> bool {
    let (tenants, counters) = (&fleet.world.tenants, &fleet.world.counters);
    let on_new_nodes =
        seats.iter().filter(|(other, seats)| **other != group && seats.iter().any(|it| fleet.is_planned(it.0)));
    !on_new_nodes.flat_map(|(other, _)| &tenants[*other].rules).any(|rule| {
        rule.weight == 0
            && matches!(rule.kind, RuleKind::Spread { .. })
            && !counters[rule.counter].per_node()
            && tenants[group].marks.contains(&rule.counter)
    })
}

fn withdraw_lonely(fleet: &mut Fleet<'_, '_>, start: Mark, withdrawn: &mut Vec<u32>) {
    let world = fleet.world;
    for (host, pod) in fleet.seats_since(start) {
        let site = fleet.hosts[host].site;
        // A pod that matches its own affinity is company enough for its kind.
        let rules = world.tenants[world.group_of(pod)].rules.iter();
        let lonely =
            rules.filter(|rule| rule.kind == RuleKind::Affinity && rule.weight == 0 && !rule.reflexive).any(|rule| {
                let domain = world.counters[rule.counter].domain(site, Some(host));
                domain.is_none_or(|domain| fleet.tallies[rule.counter].matched(domain) == 0)
            });
        if lonely {
            fleet.unseat(host, pod);
            withdrawn.push(pod);
        }
    }
}
