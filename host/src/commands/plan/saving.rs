//! Works out what consolidation saves once it has run its course, at list prices alone.

use bayplan_contract::{Context, Move, Snapshot, keys};
use bayplan_pass::{Outcome, PlanInput};

use crate::policy::repack::consolidate;
use crate::report::{Consolidated, Cost, PriceBasis};
use crate::sandbox::{Error, Policy};

/// Where the fleet ends up after `outcome`'s waiting pods have their nodes. None if no node is ours.
pub(super) fn work_out(
    policy: &Policy,
    plan_input: &PlanInput,
    outcome: &Outcome,
    prices: &PriceBasis,
) -> Result<Option<Consolidated>, Error> {
    if plan_input.snapshot.nodes.iter().all(|node| node.pool.is_none()) {
        return Ok(None);
    }
    let mut start = plan_input.snapshot.clone();
    let provisioning: Vec<Move> = outcome.accepted.iter().filter(|step| step.removals.is_empty()).cloned().collect();
    start.apply(&provisioning, plan_input.context.now);
    let baseline = cost(&start, prices);

    let end = run(policy, &plan_input.context, start.clone(), prices)?;
    let hourly_saving = if end.kept_to_list_prices {
        baseline.hourly_above(&end.cost)
    } else {
        keep_to_list_prices(&mut start, prices);
        let end = run(policy, &plan_input.context, start, prices)?;
        if end.kept_to_list_prices { baseline.hourly_above(&end.cost) } else { 0.0 }
    };
    let has_uncounted_moves = !end.kept_to_list_prices;
    Ok(Some(Consolidated { cost: end.cost, baseline, hourly_saving, has_uncounted_moves, complete: end.complete }))
}

/// How a series of passes ended.
struct End {
    cost: Cost,
    /// Whether every node that came or went had a list price.
    kept_to_list_prices: bool,
    complete: bool,
}

fn run(policy: &Policy, context: &Context, mut snapshot: Snapshot, prices: &PriceBasis) -> Result<End, Error> {
    let before = nodes_without_list_price(&snapshot, prices);
    let complete = consolidate(policy, context, &mut snapshot)?;
    let kept_to_list_prices = nodes_without_list_price(&snapshot, prices) == before;
    Ok(End { cost: cost(&snapshot, prices), kept_to_list_prices, complete })
}

fn cost(snapshot: &Snapshot, prices: &PriceBasis) -> Cost {
    prices.costs_of_nodes(snapshot).sum()
}

/// The type, zone and capacity type of each node whose price is estimated or unknown, sorted.
fn nodes_without_list_price(snapshot: &Snapshot, prices: &PriceBasis) -> Vec<[Option<String>; 3]> {
    let inexact = snapshot.nodes.iter().filter(|node| !prices.cost_of_node(node).is_exact());
    let labels = [keys::INSTANCE_TYPE, keys::ZONE, keys::CAPACITY_TYPE];
    let mut nodes: Vec<_> = inexact.map(|node| labels.map(|key| node.label(key).map(str::to_owned))).collect();
    nodes.sort_unstable();
    nodes
}

/// Rules out every move that would buy or give back a node without a list price.
fn keep_to_list_prices(snapshot: &mut Snapshot, prices: &PriceBasis) {
    for node in snapshot.nodes.iter_mut().filter(|node| !prices.cost_of_node(node).is_exact()) {
        node.protected.get_or_insert_with(|| "has no list price".to_owned());
    }
    for offering in snapshot.instance_types.iter_mut().flat_map(|instance_type| &mut instance_type.offerings) {
        offering.available &= offering.price.is_some() && !prices.estimates(&offering.capacity_type);
    }
}
