//! What a fleet would cost once consolidation had run its course.

use std::collections::BTreeMap;

use bayplan_contract::{Context, Snapshot};
use bayplan_pass::{Decider, decide};

use crate::cost::by_pool;

/// A policy that never settles is cut off here.
const MOST_ROUNDS: usize = 20;

/// A pool as it is, and as it would be. Costs are sums of known hourly prices.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct PoolCost {
    pub(super) nodes: usize,
    pub(super) cost: f64,
    pub(super) repacked_nodes: usize,
    pub(super) repacked_cost: f64,
}

/// Each pool before and after [`consolidate`]. Waiting pods are left out, so both costs are for the same pods.
pub(super) fn repack<D: Decider>(
    policy: &D,
    context: &Context,
    snapshot: &Snapshot,
) -> Result<BTreeMap<String, PoolCost>, D::Error> {
    let mut repacked = snapshot.clone();
    repacked.pods.retain(|pod| pod.node.is_some());
    repacked.nodes.iter_mut().for_each(|node| node.pods_changed_at = None);
    consolidate(policy, context, &mut repacked)?;
    let mut pools: BTreeMap<String, PoolCost> = BTreeMap::new();
    for (name, (nodes, cost)) in by_pool(snapshot) {
        pools.insert(name, PoolCost { nodes, cost, ..PoolCost::default() });
    }
    for (name, (nodes, cost)) in by_pool(&repacked) {
        let pool = pools.entry(name).or_default();
        (pool.repacked_nodes, pool.repacked_cost) = (nodes, cost);
    }
    Ok(pools)
}

/// Plans, guards and applies removals until none is left, and says whether that point was reached.
///
/// What only paces the moves is lifted. What protects a pod or a node still holds.
pub(crate) fn consolidate<D: Decider>(
    policy: &D,
    context: &Context,
    snapshot: &mut Snapshot,
) -> Result<bool, D::Error> {
    snapshot.explain_pods.clear();
    snapshot.explain_nodes.clear();
    snapshot.pools.iter_mut().for_each(|pool| pool.budgets.clear());
    // A budget that allows one eviction allows them all, given time. One that allows none may never.
    let pods = u32::try_from(snapshot.pods.len()).unwrap_or(u32::MAX);
    snapshot.disruption_budgets.iter_mut().filter(|budget| budget.allowed > 0).for_each(|budget| budget.allowed = pods);
    for _ in 0..MOST_ROUNDS {
        let mut moves = decide(policy, context, snapshot)?.accepted;
        // Room that comes free may let waiting pods in, but that is no part of the saving.
        moves.retain(|step| !step.removals.is_empty());
        if moves.is_empty() {
            return Ok(true);
        }
        snapshot.apply(&moves, context.now);
    }
    Ok(false)
}
