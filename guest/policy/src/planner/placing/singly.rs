//! Places pods one at a time, growing a planned node or adding one. Slow, but it checks every rule as it goes.

use super::repair::Promise;
use super::{Demand, seating};
use crate::planner::alternatives::{meets_min_values, offers_for_arrivals};
use crate::planner::fleet::Fleet;
use crate::planner::model::{Rule, RuleKind, Tier, Variant};
use crate::planner::packing::add_scaled;
use crate::planner::terms::Terms;

/// For each unit of effort, how much work may go into growing planned nodes in one call.
const STEPS_PER_EFFORT: u64 = 2_000_000;
/// How many new nodes are tried for one pod before it is given up.
const MOST_TRIES: usize = 32;

/// Places pods beside the pods that they must or would like to share a node with.
pub(super) fn join_company(fleet: &mut Fleet<'_, '_>, demands: &mut [Demand], promises: &mut Vec<Promise>) {
    sweep(fleet, demands, promises, |variants| {
        &variants[..variants.iter().take_while(|each| each.needs_company).count()]
    });
}

/// Places whatever can still be placed without its preferences.
pub(super) fn place_rest(fleet: &mut Fleet<'_, '_>, demands: &mut [Demand], promises: &mut Vec<Promise>) {
    sweep(fleet, demands, promises, |variants| &variants[variants.len() - 1..]);
}

fn sweep(
    fleet: &mut Fleet<'_, '_>,
    demands: &mut [Demand],
    promises: &mut Vec<Promise>,
    chosen: fn(&[Variant]) -> &[Variant],
) {
    let world = fleet.world;
    let limit = fleet.steps + STEPS_PER_EFFORT * u64::from(world.settings.effort.max(1));
    let mut pending: Vec<&mut Demand> = demands.iter_mut().collect();
    loop {
        let mut progress = false;
        for demand in &mut pending {
            let before = demand.pods.len();
            for variant in chosen(&world.profile(demand.group).variants) {
                seating::seat(fleet, demand, variant, None, None, promises);
                while let Some(&pod) = demand.pods.last() {
                    let terms = Terms::new(fleet, demand.group, variant);
                    if !make_room(fleet, &terms, pod, fleet.steps < limit) {
                        break;
                    }
                    demand.pods.pop();
                    promises.extend(Promise::made(&terms, &terms.floors));
                    seating::seat(fleet, demand, variant, None, None, promises);
                }
            }
            progress |= demand.pods.len() < before;
        }
        pending.retain(|demand| !demand.pods.is_empty() && !world.tenants[demand.group].rules.is_empty());
        if !progress || pending.is_empty() {
            return;
        }
    }
}

/// Seats `pod` by the cheapest change that works: a larger type for a planned host, or a new one.
fn make_room(fleet: &mut Fleet<'_, '_>, terms: &Terms<'_>, pod: u32, may_grow: bool) -> bool {
    let world = fleet.world;
    if terms.variant.regions.is_empty() {
        return false;
    }
    // (tier, added cost, the host to grow, the offer)
    let mut options: Vec<(Tier, f64, Option<usize>, usize)> = Vec::new();
    let tier_of = |offer: usize| world.facts[offer].tier;
    // The first of pods that must share a node starts its own, which has the most room to grow.
    let is_first = |rule: &Rule| rule.weight == 0 && (rule.kind != RuleKind::Affinity || terms.is_first(fleet, rule));
    let founds_company = terms.variant.needs_company && terms.variant.rules.iter().all(is_first);
    if may_grow && !founds_company {
        for host in fleet.planned() {
            let from = fleet.hosts[host].site;
            let grown = grown_offer(fleet, terms, host);
            options
                .extend(grown.map(|to| (tier_of(to), world.facts[to].cost - world.facts[from].cost, Some(host), to)));
        }
    }
    for offers in terms.variant.regions.iter().filter_map(|&region| terms.variant.offers[region].as_ref()) {
        for tier in &world.tiers {
            let (of_tier, reach) = (world.sites.sets.and(offers, tier), fleet.limits.reach());
            let within = of_tier.iter_and(reach.as_deref().unwrap_or(&of_tier));
            let cheapest = within.filter(|&offer| world.holds(offer, world.need(terms.group))).take(2);
            options.extend(cheapest.map(|offer| (tier_of(offer), world.facts[offer].cost, None, offer)));
        }
    }
    options.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    options.into_iter().take(MOST_TRIES).any(|(_, _, host, offer)| {
        let start = fleet.mark();
        let host = host.inspect(|&host| fleet.retype(host, offer)).unwrap_or_else(|| fleet.open(offer));
        let admitted = terms.admit(fleet, host) && fleet.has_room(host, terms.group);
        fleet.seat(host, pod);
        let works = admitted && meets_min_values(fleet, host);
        if !works {
            fleet.roll_back(start);
        }
        works
    })
}

/// The cheapest offer on which a planned host could hold its arrivals and one more pod.
fn grown_offer(fleet: &mut Fleet<'_, '_>, terms: &Terms<'_>, host: usize) -> Option<usize> {
    fleet.steps += 4;
    if !fleet.hosts[host].open || terms.obstacle_on_host(fleet, host).is_some() {
        return None;
    }
    let (world, from) = (fleet.world, fleet.hosts[host].site);
    let mut offers = offers_for_arrivals(fleet, host);
    offers.keep(&world.profile(terms.group).allowed);
    offers.keep(&terms.variant.sites);
    let mut load = fleet.load(host);
    add_scaled(&mut load, world.need(terms.group), 1);
    let mut steps = 50 * fleet.hosts[host].arrivals.len() as u64;
    let grown = offers.iter().inspect(|_| steps += 1).find(|&to| {
        world.facts[to].pool == world.facts[from].pool
            && world.holds(to, &load)
            && fleet.limits.allow_swap(from, to)
            && terms.obstacle_in_region(fleet, to).is_none()
    });
    fleet.steps += steps;
    grown
}
