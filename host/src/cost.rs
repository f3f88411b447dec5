//! Adds up what nodes cost.

use std::collections::BTreeMap;

use bayplan_contract::{Commitments, Snapshot};

/// Each pool's count of nodes and the sum of their known prices, less what commitments cover.
pub(crate) fn by_pool(snapshot: &Snapshot) -> BTreeMap<String, (usize, f64)> {
    let mut pools: BTreeMap<_, _> = snapshot.pools.iter().map(|pool| (pool.name.clone(), (0, 0.0))).collect();
    for (node, price) in snapshot.nodes.iter().zip(Commitments::net_prices(snapshot)) {
        if let Some(pool) = &node.pool {
            let (nodes, cost) = pools.entry(pool.clone()).or_default();
            *nodes += 1;
            *cost += price.unwrap_or(0.0);
        }
    }
    pools.values_mut().for_each(|(_, cost)| *cost = round_price(*cost));
    pools
}

/// Drops the noise that adding prices leaves in the last digits.
pub(crate) fn round_price(price: f64) -> f64 {
    (price * 1e6).round() / 1e6 + 0.0
}
