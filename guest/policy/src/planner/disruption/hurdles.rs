//! What a move for cost must save an hour. In its first hour it has to repay its evictions, the work that they lose,
//! and the time for which old and new nodes run side by side.

use bayplan_contract::words::{consolidation, phase};
use bayplan_contract::{Burden, Duration};

use super::candidates::{Appraiser, Candidate, cost_of};
use crate::planner::model::World;
use crate::planner::outcome::Outcome;
use crate::planner::packing::add_scaled;

const HOUR: f64 = 3_600_000.0;
/// An eviction weighs as much as this share of what an average pod of its pool costs an hour, at best.
const SHARE_OF_A_POD: f64 = 0.25;
/// That average is over this many pods at least, or a pool of a few could keep nodes that are far too dear.
const FEWEST_PODS: usize = 25;
/// The share of an hour for which a node is paid while it is replaced and drained.
const OVERLAP: f64 = 0.05;
/// A pod counts this many times more if its app is down without it, and again if it has state to take along.
const SURCHARGE: f64 = 2.0;
/// Demand that is younger may soon change again, so a move must repay this many times sooner. A replacement serves
/// older demand, and is only spared for long enough to fill.
const HASTE: f64 = 2.5;
const YOUTH: Duration = 45 * 60_000;
const YOUTH_OF_A_REPLACEMENT: Duration = 120_000;
/// Saving this share of a whole pool's price repays any one node's overlap and its evictions of plain pods.
/// A small pool could otherwise stay far too dear.
const AMPLE_SHARE: f64 = 0.1;
/// Under `Balanced`, a move's share of the pool's price must be this many times its share of the pool's weight.
const BALANCE: f64 = 0.5;

#[derive(Clone, Default)]
struct PoolTotals {
    load: Vec<i64>,
    pods: usize,
    price: f64,
    weight: f64,
}

/// As Karpenter weighs a node.
fn weight(pods: usize, burden: &Burden) -> f64 {
    1.0 + (pods as f64 + burden.extra_weight).max(0.0)
}

fn totals(world: &World<'_>) -> Vec<PoolTotals> {
    let snapshot = world.snapshot;
    let mut totals =
        vec![PoolTotals { load: vec![0; world.resources.len()], ..Default::default() }; snapshot.pools.len()];
    let pool_of = |node: &bayplan_contract::Node| {
        snapshot.pools.iter().position(|pool| node.pool.as_ref() == Some(&pool.name) && node.phase != phase::LEAVING)
    };
    let pools: Vec<_> = snapshot.nodes.iter().map(pool_of).collect();
    for (index, pool) in pools.iter().enumerate().filter_map(|(index, pool)| Some((index, (*pool)?))) {
        totals[pool].price += cost_of(world, index).0;
        totals[pool].weight += 1.0 + snapshot.nodes[index].burden().extra_weight;
    }
    for pod in snapshot.pods.iter().filter(|pod| !pod.terminating && !world.group(pod.group as usize).node_bound) {
        if let Some(totals) = pod.node.and_then(|node| pools[node as usize]).map(|pool| &mut totals[pool]) {
            add_scaled(&mut totals.load, world.need(pod.group as usize), 1);
            (totals.pods, totals.weight) = (totals.pods + 1, totals.weight + 1.0);
        }
    }
    totals
}

/// Sets each candidate's hurdle. Returns, by node, what moving its pods would weigh at the usual caution.
pub(super) fn set(
    world: &World<'_>,
    appraiser: &Appraiser,
    candidates: &mut [Candidate],
    outcome: &mut Outcome,
) -> Vec<f64> {
    let (totals, mut harms) = (totals(world), vec![0.0; world.snapshot.nodes.len()]);
    let eviction_price = |pool: &PoolTotals| {
        SHARE_OF_A_POD * appraiser.least_cost(&pool.load).unwrap_or(f64::MAX).min(pool.price)
            / pool.pods.max(FEWEST_PODS) as f64
    };
    let prices: Vec<f64> = totals.iter().map(eviction_price).collect();
    for candidate in candidates.iter_mut().filter(|candidate| !candidate.pods.is_empty()) {
        let Some(pool) = candidate.pool else { continue };
        let (node, pods) = (&world.snapshot.nodes[candidate.node], candidate.pods.len());
        let burden = node.burden();
        let evictions = weight(pods, &burden) - 1.0 + SURCHARGE * f64::from(burden.only_replicas + burden.stateful);
        let hours_run: f64 =
            burden.jobs_started_at.iter().map(|at| world.now.saturating_sub(*at).max(0) as f64 / HOUR).sum();
        let harm = evictions * prices[pool] + (hours_run / pods as f64 + OVERLAP) * candidate.cost;
        let grown_after = if node.is_replacement() { YOUTH_OF_A_REPLACEMENT } else { YOUTH };
        let is_young = node.created_at.is_some_and(|at| !outcome.has_come(at.saturating_add(grown_after)));
        let youth = if is_young { HASTE } else { 1.0 };
        let plain = (pods as f64 * prices[pool] + OVERLAP * candidate.cost).min(harm);
        harms[candidate.node] = (youth * plain).min(AMPLE_SHARE * totals[pool].price) + youth * (harm - plain);
        candidate.hurdle = world.settings.caution * harms[candidate.node];
        if world.snapshot.pools[pool].consolidation == consolidation::BALANCED {
            let PoolTotals { price, weight: all, .. } = totals[pool];
            candidate.hurdle = candidate.hurdle.max(BALANCE * price * weight(pods, &burden) / all.max(1.0));
        }
    }
    harms
}
