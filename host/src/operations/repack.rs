//! What a fleet would cost once consolidation had run its course.

use std::collections::BTreeMap;

use bayplan_contract::{Context, Snapshot};
use bayplan_pass::{Decider, decide};

/// A policy that never settles is cut off here.
const MOST_ROUNDS: usize = 20;

/// A pool as it is, and as it would be. Costs are sums of known hourly prices.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct PoolCost {
    pub(crate) nodes: usize,
    pub(crate) cost: f64,
    pub(crate) repacked_nodes: usize,
    pub(crate) repacked_cost: f64,
}

/// Plans, guards and applies until nothing moves, with all that only paces consolidation lifted.
///
/// Waiting pods are left out, so that both costs are for the same pods. What protects a pod still holds.
pub(crate) fn repack<D: Decider>(
    policy: &D,
    context: &Context,
    snapshot: &Snapshot,
) -> Result<BTreeMap<String, PoolCost>, D::Error> {
    let mut repacked = unpaced(snapshot);
    for _ in 0..MOST_ROUNDS {
        let moves = decide(policy, context, &repacked)?.accepted;
        if moves.is_empty() {
            break;
        }
        repacked.apply(&moves, context.now);
    }
    let mut pools: BTreeMap<String, PoolCost> = BTreeMap::new();
    for (name, (nodes, cost)) in fleet(snapshot) {
        pools.insert(name, PoolCost { nodes, cost, ..PoolCost::default() });
    }
    for (name, (nodes, cost)) in fleet(&repacked) {
        let pool = pools.entry(name).or_default();
        (pool.repacked_nodes, pool.repacked_cost) = (nodes, cost);
    }
    Ok(pools)
}

fn unpaced(snapshot: &Snapshot) -> Snapshot {
    let mut snapshot = snapshot.clone();
    snapshot.pods.retain(|pod| pod.node.is_some());
    snapshot.explain_pods.clear();
    snapshot.explain_nodes.clear();
    snapshot.nodes.iter_mut().for_each(|node| node.pods_changed_at = None);
    for pool in &mut snapshot.pools {
        pool.budgets.clear();
        pool.consolidate_after = pool.consolidate_after.map(|_| 0);
    }
    // A budget that allows one eviction allows them all, given time. One that allows none may never.
    let pods = u32::try_from(snapshot.pods.len()).unwrap_or(u32::MAX);
    snapshot.disruption_budgets.iter_mut().filter(|budget| budget.allowed > 0).for_each(|budget| budget.allowed = pods);
    snapshot
}

/// Each pool's count of nodes and the sum of their known prices.
pub(super) fn fleet(snapshot: &Snapshot) -> BTreeMap<String, (usize, f64)> {
    let mut pools: BTreeMap<_, _> = snapshot.pools.iter().map(|pool| (pool.name.clone(), (0, 0.0))).collect();
    for node in &snapshot.nodes {
        if let Some(pool) = &node.pool {
            let (nodes, cost) = pools.entry(pool.clone()).or_default();
            *nodes += 1;
            *cost += node.price.unwrap_or(0.0);
        }
    }
    pools.values_mut().for_each(|(_, cost)| *cost = round_price(*cost));
    pools
}

/// Drops the noise that adding prices leaves in the last digits.
pub(super) fn round_price(price: f64) -> f64 {
    (price * 1e6).round() / 1e6 + 0.0
}
