//! Which nodes could go, for what cause, and how well each earns its price.

use bayplan_contract::internal::KARPENTER_POOL;
use bayplan_contract::words::{cause, consolidation, phase};
use bayplan_contract::{Node, Pool, Taint, keys, lookup};

use crate::planner::fleet::Fleet;
use crate::planner::model::{World, resource_cost};
use crate::planner::outcome::Outcome;
use crate::planner::packing::{add_scaled, fits};

pub(super) struct Candidate {
    pub(super) node: usize,
    /// None if its pool is gone.
    pub(super) pool: Option<usize>,
    /// The pods that would have to move.
    pub(super) pods: Vec<u32>,
    pub(super) cause: &'static str,
    /// For a node that must go whatever it costs, why.
    pub(super) compulsion: Option<String>,
    pub(super) cost: f64,
    pub(super) priced: bool,
}

/// By node, the pods on it that are not being deleted.
pub(super) fn residents(world: &World<'_>) -> Vec<Vec<u32>> {
    let mut pods = vec![Vec::new(); world.snapshot.nodes.len()];
    for (id, pod) in (0..).zip(&world.snapshot.pods) {
        if let Some(node) = pod.node.filter(|_| !pod.terminating) {
            pods[node as usize].push(id);
        }
    }
    pods
}

/// A node with these resident `pods` as a candidate, or why it stays, as a phrase that follows "it".
pub(super) fn assess(
    world: &World<'_>,
    index: usize,
    mut pods: Vec<u32>,
    outcome: &mut Outcome,
) -> Result<Candidate, String> {
    let node = &world.snapshot.nodes[index];
    let name = node.pool.as_ref().ok_or("is not a node of ours")?;
    if node.phase != phase::RUNNING {
        return Err(format!("is {}", node.phase));
    }
    node.protected.clone().map_or(Ok(()), Err)?;
    let protected = pods.iter().find_map(|&pod| world.group(world.group_of(pod)).protected.as_ref());
    protected.map_or(Ok(()), |why| Err(format!("runs a pod that {why}")))?;
    pods.retain(|&pod| !world.group(world.group_of(pod)).node_bound);
    world.hooks.allow_removal(node).map_err(|why| format!("is kept by the policy: {why}"))?;

    let pool = world.snapshot.pools.iter().position(|pool| pool.name == *name);
    let (cause, compulsion) = match pool {
        Some(pool) => cause_in(world, &world.snapshot.pools[pool], node, pods.is_empty(), outcome)?,
        None if pods.is_empty() => (cause::EMPTY, None),
        None => return Err(format!("runs pods, and its pool {name} is gone")),
    };
    let offer = world.offer_of_node[index].map(|offer| &world.facts[offer]).filter(|facts| facts.priced);
    let price = offer.map(|facts| facts.cost).or(node.price);
    let cost = price
        .or(world.offer_of_node[index].map(|offer| world.facts[offer].cost))
        .unwrap_or_else(|| resource_cost(&node.capacity));
    Ok(Candidate { node: index, pool, pods, cause, compulsion, cost, priced: price.is_some() })
}

fn cause_in(
    world: &World<'_>,
    pool: &Pool,
    node: &Node,
    empty: bool,
    outcome: &mut Outcome,
) -> Result<(&'static str, Option<String>), String> {
    if let Some(drift) = drift(world, pool, node) {
        return Ok((cause::DRIFTED, Some(format!("it no longer matches pool {}: {drift}", pool.name))));
    }
    let expiry = node.created_at.zip(pool.expire_after).map(|(created, after)| created.saturating_add(after));
    if expiry.is_some_and(|expiry| outcome.has_come(expiry)) {
        return Ok((cause::EXPIRED, Some(format!("it is older than the expireAfter of pool {}", pool.name))));
    }
    let busy_nodes_too =
        [consolidation::WHEN_EMPTY_OR_UNDERUTILIZED, consolidation::BALANCED].contains(&pool.consolidation.as_str());
    match pool.consolidate_after {
        None => Err(format!("is in pool {}, which never consolidates", pool.name)),
        Some(_) if !empty && !busy_nodes_too => {
            Err(format!("runs pods, and pool {} gives back only empty nodes", pool.name))
        }
        Some(after) if node.pods_changed_at.is_some_and(|at| !outcome.has_come(at.saturating_add(after))) => {
            Err("has had pods come or go within its pool's consolidateAfter".into())
        }
        Some(_) => Ok((if empty { cause::EMPTY } else { cause::UNDERUTILIZED }, None)),
    }
}

fn drift(world: &World<'_>, pool: &Pool, node: &Node) -> Option<String> {
    // A node need not repeat every label that the catalog knows of its type.
    let of_type = |key: &str| {
        let name = node.label(keys::INSTANCE_TYPE)?;
        lookup(&world.snapshot.instance_types.iter().find(|each| each.name == name)?.labels, key)
    };
    let label = |key: &str| node.label(key).or_else(|| of_type(key));
    let unmet =
        || pool.requirements.iter().find(|each| !each.admits(label(&each.key))).map(|each| format!("it fails {each}"));
    let unlabelled = || {
        let mut own = pool.labels.iter().filter(|(key, _)| key != keys::POOL && key != KARPENTER_POOL);
        own.find(|(key, value)| label(key) != Some(value) && of_type(key).is_none())
            .map(|(key, value)| format!("it lacks the label {key}={value}"))
    };
    let has = |taint: &Taint| {
        node.taints
            .iter()
            .any(|each| (&each.key, &each.value, &each.effect) == (&taint.key, &taint.value, &taint.effect))
    };
    let untainted = || pool.taints.iter().find(|taint| !has(taint)).map(|taint| format!("it lacks the taint {taint}"));
    node.drift.clone().or_else(unmet).or_else(unlabelled).or_else(untainted)
}

/// Estimates what a node's pods would cost at best: as a fraction of the type that suits their mix.
pub(super) struct Appraiser {
    /// For some of the offers that give most room for their cost: what a unit of each resource costs if it is the one that runs out.
    rates: Vec<Vec<f64>>,
}

impl Appraiser {
    pub(super) fn new(world: &World<'_>) -> Self {
        // Thousandths of room for a unit of cost, so that the packer's comparison of rooms applies.
        let mut frontier: Vec<(Vec<i64>, usize)> = Vec::new();
        for offer in world.for_sale.iter() {
            let machine = &world.machines[offer];
            let value: Vec<i64> =
                machine.room.iter().map(|&room| (room as f64 * 1000.0 / (machine.cost + 1e-6)) as i64).collect();
            if !frontier.iter().any(|(other, _)| fits(&value, other)) {
                frontier.retain(|(other, _)| !fits(other, &value));
                frontier.push((value, offer));
            }
        }
        let rates = |&(_, offer): &(Vec<i64>, usize)| {
            let machine = &world.machines[offer];
            machine.room.iter().map(|&room| machine.cost / (room as f64).max(1e-9)).collect()
        };
        Self { rates: frontier.iter().map(rates).collect() }
    }

    /// The share of its cost that a node earns, near 1 for one that is well used.
    pub(super) fn efficiency(&self, fleet: &Fleet<'_, '_>, candidate: &Candidate) -> f64 {
        let world = fleet.world;
        let mut load = vec![0; world.resources.len()];
        candidate.pods.iter().for_each(|&pod| add_scaled(&mut load, world.need(world.group_of(pod)), 1));
        let cost_on =
            |rates: &Vec<f64>| rates.iter().zip(&load).map(|(rate, &used)| rate * used as f64).fold(0.0, f64::max);
        let fill = || {
            load.iter()
                .zip(fleet.free(candidate.node))
                .map(|(&used, &free)| used as f64 / (used as f64 + free.max(1) as f64))
                .fold(0.0, f64::max)
        };
        self.rates.iter().map(cost_on).reduce(f64::min).map_or_else(fill, |least| least / (candidate.cost + 1e-6))
    }
}
