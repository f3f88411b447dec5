//! Which nodes could go, for what cause, and how well each earns its price.

use bayplan_contract::words::{cause, consolidation, phase};
use bayplan_contract::{Duration, Node, Pool};
use rustc_hash::FxHashSet;

use super::causes::{self, Occupancy};
use crate::planner::fleet::Fleet;
use crate::planner::model::{World, resource_cost};
use crate::planner::outcome::Outcome;
use crate::planner::packing::fits;

/// A rollout that has made no pod for this long is paused or stuck, and is not waited for.
const ROLLOUT_PAUSE: Duration = 300_000;

pub(super) struct Candidate {
    pub(super) node: usize,
    /// None if its pool is gone.
    pub(super) pool: Option<usize>,
    /// The pods that would have to move.
    pub(super) pods: Vec<u32>,
    pub(super) cause: &'static str,
    /// For a node that must go whatever it costs, why.
    pub(super) compulsion: Option<String>,
    /// Whether it goes whatever protects its pods.
    pub(super) overrides_pods: bool,
    pub(super) cost: f64,
    pub(super) priced: bool,
    /// What moving its pods for cost must save an hour.
    pub(super) hurdle: f64,
    /// Whether other nodes' pods may move to it, if it stays.
    pub(super) takes_pods: bool,
}

impl Candidate {
    /// If it must go: the cause, and why.
    pub(super) fn due(&self) -> Option<(&'static str, &str)> {
        self.compulsion.as_deref().map(|why| (self.cause, why))
    }
}

/// By node, the pods on it.
pub(super) fn residents(world: &World<'_>) -> Vec<Vec<u32>> {
    let mut pods = vec![Vec::new(); world.snapshot.nodes.len()];
    for (id, pod) in (0..).zip(&world.snapshot.pods) {
        if let Some(node) = pod.node {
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
    let group = |pod: u32| world.group(world.group_of(pod));
    let protected = pods.iter().find_map(|&pod| group(pod).protected.as_ref());
    let protected = protected.map(|why| format!("runs a pod that {why}"));
    pods.retain(|&pod| keeps_its_node(world, pod));
    let if_unneeded = if pods.is_empty() { Occupancy::Empty } else { Occupancy::Emptying };
    pods.retain(|&pod| !world.snapshot.pods[pod as usize].terminating);
    let occupancy = if pods.is_empty() { if_unneeded } else { Occupancy::Busy };

    let pool = world.snapshot.pools.iter().position(|pool| pool.name == *name);
    let terms = pool.map(|pool| &world.snapshot.pools[pool]);
    let wanted = match terms {
        Some(pool) => causes::compulsion(world, pool, node, occupancy, outcome).and_then(|compelled| match compelled {
            Some((cause, why)) => Ok((cause, Some(why))),
            None if pool.is_fixed() => Ok((if pods.is_empty() { cause::EMPTY } else { cause::UNDERUTILIZED }, None)),
            None if node.is_prepaid() && !pods.is_empty() => Err("is paid for whether or not it runs".to_owned()),
            None => match pods.iter().find_map(|&pod| group(pod).gang()) {
                Some(gang) => Err(format!("runs a pod of {}, which is not moved for cost", gang.name)),
                None => Ok((consolidation_cause(pool, node, pods.is_empty(), outcome)?, None)),
            },
        }),
        None if pods.is_empty() => Ok((cause::EMPTY, None)),
        None => Err(format!("runs pods, and its pool {name} is gone")),
    };
    let overrides_pods = wanted.as_ref().is_ok_and(|(cause, _)| node.overrides_pods(cause, terms));
    protected.filter(|_| !overrides_pods).map_or(Ok(()), Err)?;
    world.hooks.allow_removal(node).map_err(|why| format!("is kept by the policy: {why}"))?;
    let (cause, compulsion) = wanted?;
    let kept = world.rules.kept.get(node.name.as_str()).filter(|_| cause != cause::UNHEALTHY && !node.is_down());
    kept.cloned().map_or(Ok(()), Err)?;
    pods.retain(|&pod| !overrides_pods || group(pod).can_be_planned());
    let (cost, priced) = cost_of(world, index);
    let takes_pods = compulsion.is_none() && !causes::expires_soon(world, node);
    Ok(Candidate { node: index, pool, pods, cause, compulsion, overrides_pods, cost, priced, hurdle: 0.0, takes_pods })
}

/// A pod that would not have bought the node does not keep it, unless a budget speaks for it.
fn keeps_its_node(world: &World<'_>, pod: u32) -> bool {
    let index = world.group_of(pod);
    let group = world.group(index);
    !group.node_bound && (!world.tenants[index].yields || !group.disruption_budgets.is_empty())
}

/// Whether a node with these resident `pods` is empty, and waits out its pool's `consolidateAfter`.
pub(super) fn is_about_to_go(world: &World<'_>, index: usize, pods: &[u32]) -> bool {
    let node = &world.snapshot.nodes[index];
    let is_gone = |&pod: &u32| world.snapshot.pods[pod as usize].terminating || !keeps_its_node(world, pod);
    let pool = || world.pool_of(node);
    let due = || Some(node.pods_changed_at?.saturating_add(pool()?.consolidate_after?));
    pods.iter().all(is_gone) && node.protected.is_none() && !node.is_prepaid() && due().is_some_and(|at| at > world.now)
}

/// Of each pool of a fixed size, compels as many nodes as it has too many, the emptiest first, and drops the others.
pub(super) fn keep_to_sizes(world: &World<'_>, candidates: &mut Vec<Candidate>, outcome: &mut Outcome) {
    let nodes = &world.snapshot.nodes;
    for (index, pool) in world.snapshot.pools.iter().enumerate().filter(|(_, pool)| pool.is_fixed()) {
        let running = nodes.iter().filter(|it| it.pool.as_ref() == Some(&pool.name) && it.phase == phase::RUNNING);
        let mut own = Vec::from_iter(candidates.extract_if(.., |each| each.pool == Some(index)));
        own.sort_by_key(|each| (each.compulsion.is_none(), each.pods.len(), nodes[each.node].is_prepaid()));
        let (size, surplus) = (pool.least_nodes(), running.count().saturating_sub(pool.least_nodes() as usize));
        for (rank, mut candidate) in own.into_iter().enumerate() {
            if candidate.compulsion.is_none() && rank < surplus {
                candidate.compulsion = Some(format!("pool {} has more nodes than its {size} replicas", pool.name));
                candidate.cause = if candidate.pods.is_empty() { cause::EMPTY } else { cause::DRIFTED };
                candidate.takes_pods = false;
            }
            match candidate.compulsion {
                Some(_) => candidates.push(candidate),
                None => outcome.explain_node(&nodes[candidate.node].name, || {
                    format!("It stays: it is one of the {size} replicas of pool {}.", pool.name)
                }),
            }
        }
    }
}

/// What a node costs an hour, and whether that is a price rather than a guess.
pub(super) fn cost_of(world: &World<'_>, index: usize) -> (f64, bool) {
    let (node, offer) = (&world.snapshot.nodes[index], world.offer_of_node[index].map(|offer| &world.facts[offer]));
    let price = offer.filter(|facts| facts.priced && !node.is_prepaid()).map(|facts| facts.cost).or(node.price);
    let cost = price.or(offer.map(|facts| facts.cost)).unwrap_or_else(|| resource_cost(&node.capacity));
    (cost, price.is_some())
}

/// The cause for which a node may go to save money, or why it stays.
fn consolidation_cause(pool: &Pool, node: &Node, empty: bool, outcome: &mut Outcome) -> Result<&'static str, String> {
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
        Some(_) if node.burden().rolled_at.is_some_and(|at| !outcome.has_come(at.saturating_add(ROLLOUT_PAUSE))) => {
            Err("runs pods of a Deployment that is rolling out".into())
        }
        Some(_) => Ok(if empty { cause::EMPTY } else { cause::UNDERUTILIZED }),
    }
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
        let mut seen = FxHashSet::default();
        let is_new =
            |&offer: &usize| seen.insert((world.machines[offer].room.as_ptr(), world.machines[offer].cost.to_bits()));
        let metered = world.for_sale.iter().filter(|&offer| !world.sites.offers[offer].offering.is_prepaid());
        for offer in metered.filter(is_new) {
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

    /// None if nothing is for sale.
    pub(super) fn least_cost(&self, load: &[i64]) -> Option<f64> {
        let cost_on =
            |rates: &Vec<f64>| rates.iter().zip(load).map(|(rate, &used)| rate * used as f64).fold(0.0, f64::max);
        self.rates.iter().map(cost_on).reduce(f64::min)
    }

    /// The share of its cost that a node earns, near 1 for one that is well used.
    pub(super) fn efficiency(&self, fleet: &Fleet<'_, '_>, candidate: &Candidate) -> f64 {
        let world = fleet.world;
        let load = world.need_of(&candidate.pods);
        let fill = || {
            load.iter()
                .zip(fleet.free(candidate.node))
                .map(|(&used, &free)| used as f64 / (used as f64 + free.max(1) as f64))
                .fold(0.0, f64::max)
        };
        self.least_cost(&load).map_or_else(fill, |least| least / (candidate.cost + 1e-6))
    }
}
