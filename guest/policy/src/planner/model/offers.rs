//! Every node that the pools could launch, cheapest first.

use std::cmp::Reverse;

use bayplan_contract::internal::is_accelerator;
use bayplan_contract::{Node, Pairs, Pool, Snapshot, amount, keys, set_pair};
use rustc_hash::FxHashMap;

use crate::Offer;
use crate::planner::hooks::Hooks;

/// A pool's label choices multiply its offers, so only this many combinations are tried.
const MOST_LABEL_VARIANTS: usize = 64;

/// What ranks a machine that has no price, an hour: roughly what clouds charge.
const COST_OF_A_CPU: f64 = 0.032;
const COST_OF_A_GIB: f64 = 0.004;
const COST_OF_AN_ACCELERATOR: f64 = 1.0;

pub(in crate::planner) struct OfferFacts {
    pub(in crate::planner) pool: usize,
    /// An index into the snapshot's instance types.
    pub(in crate::planner) instance_type: usize,
    /// The policy's price or, without one, [`resource_cost`].
    pub(in crate::planner) cost: f64,
    pub(in crate::planner) priced: bool,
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
) -> Vec<(Offer<'a>, OfferFacts)> {
    let mut offers = Vec::new();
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
                let accelerated = has_accelerator(&instance_type.capacity);
                for offer in all.filter(|offer| of_offering.iter().all(|each| each.admits(offer.get(&each.key)))) {
                    let price = hooks.price(&offer);
                    let cost = price.unwrap_or_else(|| resource_cost(&instance_type.capacity));
                    let priced = price.is_some();
                    let tier = Tier { doubt: instance_type.doubt(offer.offering), weight: Reverse(pool.weight) };
                    offers.push((
                        offer,
                        OfferFacts { pool: index, instance_type: type_index, cost, priced, accelerated, tier },
                    ));
                }
            }
        }
    }
    offers.sort_by(|(a, of_a), (b, of_b)| {
        of_a.cost.total_cmp(&of_b.cost).then_with(|| Reverse(a.pool.weight).cmp(&Reverse(b.pool.weight)))
    });
    offers
}

/// For each node of ours, the offer with its pool, type, zone and capacity type.
pub(super) fn match_nodes(offers: &[Offer<'_>], nodes: &[Node]) -> Vec<Option<usize>> {
    const KEYS: [&str; 3] = [keys::INSTANCE_TYPE, keys::ZONE, keys::CAPACITY_TYPE];
    let mut by_labels = FxHashMap::default();
    if nodes.iter().any(|node| node.pool.is_some()) {
        for (index, offer) in offers.iter().enumerate() {
            by_labels.entry((offer.pool.name.as_str(), KEYS.map(|key| offer.get(key)))).or_insert(index);
        }
    }
    let offer = |node: &Node| by_labels.get(&(node.pool.as_deref()?, KEYS.map(|key| node.label(key)))).copied();
    nodes.iter().map(offer).collect()
}
