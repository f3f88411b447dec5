//! Every node that the pools could launch, cheapest first.

use std::cmp::Reverse;

use bayplan_contract::internal::is_accelerator;
use bayplan_contract::{Node, Pairs, Pool, Snapshot, amount, keys, set_pair};
use rustc_hash::FxHashMap;

use crate::Offer;
use crate::planner::hooks::Hooks;
use crate::planner::rules::Rules;

/// A pool's label choices multiply its offers, so only this many combinations are tried.
const MOST_LABEL_VARIANTS: usize = 64;

/// What ranks a machine that has no price, an hour: roughly what clouds charge.
const COST_OF_A_CPU: f64 = 0.032;
const COST_OF_A_GIB: f64 = 0.004;
const COST_OF_AN_ACCELERATOR: f64 = 1.0;

/// What is paid for ranks at this share of its worth, so that none of it is used up for nothing.
pub(in crate::planner) const PREPAID_SHARE: f64 = 1e-3;

pub(in crate::planner) struct OfferFacts {
    pub(in crate::planner) pool: usize,
    /// An index into the snapshot's instance types.
    pub(in crate::planner) instance_type: usize,
    /// What the rules know it by.
    pub(in crate::planner) id: u32,
    /// The price of the policy and the rules or, without one, [`resource_cost`].
    pub(in crate::planner) cost: f64,
    pub(in crate::planner) priced: bool,
    /// Whether that is not the catalog's.
    pub(in crate::planner) repriced: bool,
    pub(in crate::planner) accelerated: bool,
    pub(in crate::planner) tier: Tier,
}

/// Offers are used in this order, whatever they cost: a machine that does not come keeps its pods waiting.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::planner) struct Tier {
    pub(in crate::planner) doubt: u32,
    weight: Reverse<i32>,
}

fn accelerators(resources: &[(String, i64)]) -> f64 {
    resources.iter().filter(|(name, _)| is_accelerator(name)).map(|(_, count)| *count as f64).sum()
}

pub(in crate::planner) fn has_accelerator(resources: &[(String, i64)]) -> bool {
    accelerators(resources) > 0.0
}

pub(in crate::planner) fn resource_cost(resources: &[(String, i64)]) -> f64 {
    amount(resources, keys::CPU) as f64 / 1000.0 * COST_OF_A_CPU
        + amount(resources, keys::MEMORY) as f64 / f64::from(1 << 30) * COST_OF_A_GIB
        + accelerators(resources) * COST_OF_AN_ACCELERATOR
}

/// For each pool, the combinations of its label choices.
pub(in crate::planner) fn label_variants(snapshot: &Snapshot) -> Vec<Vec<Pairs>> {
    let of_pool = |pool: &Pool| {
        pool.label_choices.iter().fold(vec![Pairs::new()], |variants, (key, values)| {
            let extended = variants.iter().flat_map(|variant| {
                values.iter().map(|value| {
                    let mut labels = variant.clone();
                    set_pair(&mut labels, key, value);
                    labels
                })
            });
            extended.take(MOST_LABEL_VARIANTS).collect()
        })
    };
    snapshot.pools.iter().map(of_pool).collect()
}

pub(super) fn list<'a>(
    snapshot: &'a Snapshot,
    variants: &'a [Vec<Pairs>],
    hooks: &dyn Hooks,
    rules: &Rules<'_>,
) -> (Vec<Offer<'a>>, Vec<OfferFacts>) {
    // There can be hundreds of thousands, so they are sorted in a small form, in place.
    let (mut kinds, mut found) = (Vec::new(), Vec::new());
    for (index, (pool, variants)) in snapshot.pools.iter().zip(variants).enumerate() {
        let (of_offering, of_type): (Vec<_>, Vec<_>) =
            pool.requirements.iter().partition(|each| each.key == keys::ZONE || each.key == keys::CAPACITY_TYPE);
        for extra in variants {
            for (type_index, instance_type) in snapshot.instance_types.iter().enumerate() {
                let all = instance_type.offerings.iter().map(|offering| Offer { pool, instance_type, offering, extra });
                let Some(first) = all.clone().next() else { continue };
                if !of_type.iter().all(|each| each.admits(first.get(&each.key))) {
                    continue;
                }
                let is_allowed = |offer: &Offer<'_>| of_offering.iter().all(|each| each.admits(offer.get(&each.key)));
                for (offering, offer) in (0_u32..).zip(all).filter(|(_, offer)| is_allowed(offer)) {
                    let (listed, own) = (offer.offering.price, hooks.price(&offer));
                    let price = match rules.prices(rules.ids.of(index, type_index, offering as usize)).next_back() {
                        // Rules start from the catalog's price, so the policy's own factor comes on top.
                        Some((_, ruled)) => {
                            Some(ruled * own.zip(listed.filter(|it| *it > 0.0)).map_or(1.0, |(own, it)| own / it))
                        }
                        None => own,
                    };
                    let cost = match price {
                        Some(0.0) if offer.offering.is_prepaid() => {
                            PREPAID_SHARE * resource_cost(&instance_type.capacity)
                        }
                        price => price.unwrap_or_else(|| resource_cost(&instance_type.capacity)),
                    };
                    let suspicion = instance_type.suspicion(offer.offering);
                    found.push((
                        cost,
                        (Reverse(pool.weight), suspicion, kinds.len() as u32, offering),
                        (price.is_some(), price.is_some() && price != listed),
                    ));
                }
                kinds.push((first, index, type_index, has_accelerator(&instance_type.capacity)));
            }
        }
    }
    found.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
    let in_full = |(cost, (weight, _, kind, offering), (priced, repriced)): (f64, (_, u32, u32, u32), _)| {
        let (first, pool, instance_type, accelerated) = kinds[kind as usize];
        let offer = Offer { offering: &first.instance_type.offerings[offering as usize], ..first };
        let tier = Tier { doubt: offer.instance_type.doubt(offer.offering), weight };
        let id = rules.ids.of(pool, instance_type, offering as usize);
        (offer, OfferFacts { pool, instance_type, id, cost, priced, repriced, accelerated, tier })
    };
    found.into_iter().map(in_full).unzip()
}

/// For each node of ours, the offer with its pool, type, zone and capacity type.
pub(super) fn match_nodes<'n>(offers: &[Offer<'n>], nodes: &'n [Node]) -> Vec<Option<usize>> {
    const KEYS: [&str; 3] = [keys::INSTANCE_TYPE, keys::ZONE, keys::CAPACITY_TYPE];
    let wanted = |node: &'n Node| Some((node.pool.as_deref()?, KEYS.map(|key| node.label(key))));
    let mut found: FxHashMap<_, Option<usize>> = nodes.iter().filter_map(wanted).map(|key| (key, None)).collect();
    for (index, offer) in offers.iter().enumerate().take(if found.is_empty() { 0 } else { usize::MAX }) {
        if let Some(slot) = found.get_mut(&(offer.pool.name.as_str(), KEYS.map(|key| offer.get(key)))) {
            slot.get_or_insert(index);
        }
    }
    let offer = |node: &'n Node| found[&wanted(node)?];
    nodes.iter().map(offer).collect()
}
