//! Works out what consolidation saves once it has run its course, at list prices alone.

use bayplan_contract::{Context, Move, Snapshot, keys};
use bayplan_pass::{Outcome, Scene};

use crate::operations::repack::consolidate;
use crate::report::{Cost, PriceBasis, Settled};
use crate::sandbox::{Error, Policy};

/// Where the fleet ends up after `outcome`'s waiting pods have their nodes. None if no node is ours.
pub(super) fn settle(
    policy: &Policy,
    scene: &Scene,
    outcome: &Outcome,
    prices: &PriceBasis,
) -> Result<Option<Settled>, Error> {
    if scene.snapshot.nodes.iter().all(|node| node.pool.is_none()) {
        return Ok(None);
    }
    let mut start = scene.snapshot.clone();
    let provisioning: Vec<Move> = outcome.accepted.iter().filter(|step| step.removals.is_empty()).cloned().collect();
    start.apply(&provisioning, scene.context.now);

    let course = run(policy, &scene.context, start.clone(), prices)?;
    let before = cost(&start, prices);
    if course.is_firm {
        return Ok(Some(Settled::new(
            course.cost,
            before.hourly_cost - course.cost.hourly_cost,
            false,
            course.complete,
        )));
    }
    keep_to_list_prices(&mut start, prices);
    let firm = run(policy, &scene.context, start, prices)?;
    let saving = if firm.is_firm { before.hourly_cost - firm.cost.hourly_cost } else { 0.0 };
    Ok(Some(Settled::new(course.cost, saving, true, course.complete)))
}

/// How a series of passes ended.
struct Course {
    cost: Cost,
    /// Whether every node that came or went had a list price.
    is_firm: bool,
    complete: bool,
}

fn run(policy: &Policy, context: &Context, mut snapshot: Snapshot, prices: &PriceBasis) -> Result<Course, Error> {
    let doubtful_before = doubtful_nodes(&snapshot, prices);
    let complete = consolidate(policy, context, &mut snapshot)?;
    let is_firm = doubtful_nodes(&snapshot, prices) == doubtful_before;
    Ok(Course { cost: cost(&snapshot, prices), is_firm, complete })
}

fn cost(snapshot: &Snapshot, prices: &PriceBasis) -> Cost {
    snapshot.nodes.iter().map(|node| prices.cost_of_node(node)).sum()
}

/// The type and zone of each node whose price is estimated or unknown, sorted.
fn doubtful_nodes(snapshot: &Snapshot, prices: &PriceBasis) -> Vec<[Option<String>; 3]> {
    let doubtful = snapshot.nodes.iter().filter(|node| !prices.cost_of_node(node).is_firm());
    let labels = [keys::INSTANCE_TYPE, keys::ZONE, keys::CAPACITY_TYPE];
    let mut nodes: Vec<_> = doubtful.map(|node| labels.map(|key| node.label(key).map(str::to_owned))).collect();
    nodes.sort_unstable();
    nodes
}

/// Rules out every move that would buy or give back a node without a list price.
fn keep_to_list_prices(snapshot: &mut Snapshot, prices: &PriceBasis) {
    for node in snapshot.nodes.iter_mut().filter(|node| !prices.cost_of_node(node).is_firm()) {
        node.protected.get_or_insert_with(|| "has no list price".to_owned());
    }
    for offering in snapshot.instance_types.iter_mut().flat_map(|instance_type| &mut instance_type.offerings) {
        offering.available &= offering.price.is_some() && !prices.estimates(&offering.capacity_type);
    }
}
