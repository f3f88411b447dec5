//! Says which rule, or the policy, kept a launch from being a cheaper one.

use super::fleet::Fleet;
use super::model::NO_POD;

/// A cheaper offer that would have done for a planned host but for a refusal or a ranking, in words.
pub(super) fn passed_over(fleet: &Fleet<'_, '_>, host: usize) -> Option<String> {
    let (world, chosen) = (fleet.world, fleet.hosts[host].site);
    if world.rules.refusals.is_empty() && !world.is_repriced {
        return None;
    }
    let mut groups = Vec::from_iter(fleet.hosts[host].arrivals.iter().map(|&pod| world.group_of(pod)));
    groups.sort_unstable();
    groups.dedup();
    let mut offers = world.offers_of_pool[world.facts[chosen].pool].and(&world.for_sale);
    offers.keep(if world.plain.has(chosen) { &world.plain } else { &world.for_sale });
    for &group in &groups {
        offers.keep(&world.sites.admitting(&world.group(group).shape));
        offers.keep(world.profile(group).partition.sites_like(chosen));
    }
    groups.extend(groups.is_empty().then_some(NO_POD));
    let (load, cost) = (fleet.load(host), |offer: usize| world.facts[offer].cost);
    let holds = |offer: &usize| world.holds(*offer, &load);
    let listed = |offer: usize| world.sites.offers[offer].offering.price;

    let refused = offers.iter().take_while(|&offer| cost(offer) < cost(chosen)).find(holds).and_then(|offer| {
        let (ruling, refusal) = groups.iter().find_map(|&it| world.rules.refusing(it, world.facts[offer].id).next())?;
        Some((offer, format!("the rule {} refuses it: {}", ruling.rule, refusal.reason)))
    });
    let (offer, why) = refused.or_else(|| {
        let price = listed(chosen).filter(|_| world.is_repriced)?;
        let cheaper =
            offers.iter_from(chosen).filter_map(|offer| Some((offer, listed(offer).filter(|it| *it < price)?)));
        let (offer, _) = cheaper.filter(|(offer, _)| holds(offer)).min_by(|one, other| one.1.total_cmp(&other.1))?;
        let ranker = world.ranker([offer, chosen].into_iter())?;
        Some((offer, format!("{ranker} it as ${:.4} and this as ${:.4}", cost(offer), cost(chosen))))
    })?;
    let crate::Offer { instance_type, offering, .. } = world.sites.offers[offer];
    let (name, zone, capacity_type) = (&instance_type.name, &offering.zone, &offering.capacity_type);
    let price = offering.price.map(|price| format!(" at ${price} an hour")).unwrap_or_default();
    Some(format!("{name} ({zone}, {capacity_type}) would do{price}, but {why}"))
}
