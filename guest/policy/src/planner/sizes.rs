//! Keeps pools at their fixed size, or at their minimum.

use bayplan_contract::words::phase;

use super::alternatives::diverse_offers;
use super::fleet::Fleet;
use super::model::NO_POD;
use super::placing::Spread;

/// How many more nodes the pool needs, as the plan stands.
pub(super) fn lacking(fleet: &Fleet<'_, '_>, pool: usize) -> usize {
    let (world, terms) = (fleet.world, &fleet.world.snapshot.pools[pool]);
    let counts = |&host: &usize| match world.snapshot.nodes.get(host) {
        Some(node) => {
            node.pool.as_ref() == Some(&terms.name) && node.phase != phase::LEAVING && !fleet.hosts[host].is_drained
        }
        None => fleet.hosts[host].is_bought() && world.facts[fleet.hosts[host].site].pool == pool,
    };
    let least = terms.least_nodes() as usize;
    least - (0..fleet.hosts.len()).filter(counts).take(least).count()
}

/// Plans the nodes that the pool lacks, of its cheapest offer. Returns whether there were enough to be had.
///
/// Do so before pods are placed if its size is fixed, since they are paid for anyway, and otherwise afterwards.
pub(super) fn fill(fleet: &mut Fleet<'_, '_>, pool: usize) -> bool {
    let (world, lacking) = (fleet.world, lacking(fleet, pool));
    if lacking == 0 {
        return true;
    }
    let mut offers = world.offers_of_pool[pool].and(diverse_offers(world));
    offers.keep(&world.within_rules(NO_POD, world.sites.all.clone()));
    let mut spread = Spread::of(fleet);
    (0..lacking).all(|_| {
        let allowed = || offers.iter().filter(|&offer| fleet.limits.allow(offer));
        let rank =
            |offer: usize| (world.facts[offer].tier, world.facts[offer].accelerated, world.facts[offer].cost.to_bits());
        let Some(best) = allowed().map(rank).min() else { return false };
        let equals = allowed().filter(|&offer| rank(offer) == best);
        let Some(offer) = equals.min_by_key(|&offer| spread.crowding(&world.sites.offers[offer])) else { return false };
        let host = fleet.open(offer);
        fleet.hosts[host].is_required = true;
        spread.add(&world.sites.offers[offer]);
        true
    })
}

/// A sentence on each pool that is left below its size.
pub(super) fn notices(fleet: &Fleet<'_, '_>) -> impl Iterator<Item = String> {
    let pools = fleet.world.snapshot.pools.iter().enumerate().filter(|(pool, _)| lacking(fleet, *pool) > 0);
    pools.map(|(index, pool)| {
        let offers = &fleet.world.offers_of_pool[index];
        let refusal = |offer: usize| fleet.world.rules.refusing(NO_POD, fleet.world.facts[offer].id).next();
        let refusals: Option<Vec<_>> = offers.iter().map(refusal).collect();
        let why = match (&pool.closed, refusals.as_deref()) {
            (Some(why), _) => format!("it {why}"),
            (_, Some([(ruling, refusal), ..])) => {
                format!("the rule {} allows no node: {}", ruling.rule, refusal.reason)
            }
            _ if offers.is_empty() => "no instance type meets its requirements".to_owned(),
            _ if offers.intersects(&fleet.world.for_sale) => {
                "a limit, a count or its minValues allow no more".to_owned()
            }
            _ => "all that it could buy is out of stock".to_owned(),
        };
        format!("pool {} lacks {} of its {} nodes: {why}", pool.name, lacking(fleet, index), pool.least_nodes())
    })
}
