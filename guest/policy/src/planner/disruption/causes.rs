//! Why a node must go whatever that costs: it is sick, it has drifted, a rule says so, or it is too old.

use bayplan_contract::internal::KARPENTER_POOL;
use bayplan_contract::words::{ASKED_TO_REPLACE, cause};
use bayplan_contract::{Duration, Node, Pool, Taint, keys, lookup};

use crate::planner::model::World;
use crate::planner::outcome::Outcome;

/// The conditions that call for repair, with how many minutes each may fail first.
const PATIENCE: [(&str, Duration); 6] = [
    ("Ready", 30),
    ("StorageReady", 30),
    ("NetworkingReady", 30),
    ("KernelReady", 30),
    ("ContainerRuntimeReady", 30),
    ("AcceleratedHardwareReady", 10),
];
/// When more than one node in this many is sick, the cause is likely to lie elsewhere, and new ones would catch it.
const MOST_SICK: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occupancy {
    Busy,
    /// All the pods that would move are being deleted.
    Emptying,
    Empty,
}

/// The cause, and a sentence for it. An error says why a sick node stays, as a phrase that follows "it".
pub(super) fn compulsion(
    world: &World<'_>,
    pool: &Pool,
    node: &Node,
    occupancy: Occupancy,
    outcome: &mut Outcome,
) -> Result<Option<(&'static str, String)>, String> {
    let is_empty = occupancy != Occupancy::Busy;
    // Kubernetes has given its pods up, and those of a StatefulSet come back only once it has gone.
    if node.is_down() && occupancy == Occupancy::Emptying && world.settings.repair {
        return Ok(Some((cause::UNHEALTHY, "it is down, and its pods have been evicted".to_owned())));
    }
    if let Some(sickness) = sickness(node, outcome).filter(|_| world.settings.repair) {
        let fellows = || world.snapshot.nodes.iter().filter(|other| other.pool == node.pool);
        let (sick, all) = (fellows().filter(|other| watched(other).next().is_some()).count(), fellows().count());
        if sick <= all.div_ceil(MOST_SICK) {
            return Ok(Some((cause::UNHEALTHY, sickness)));
        } else if !is_empty {
            return Err(format!("is unhealthy, but so are {sick} of the {all} nodes of pool {}", pool.name));
        }
    }
    if node.is_down() {
        return if is_empty { Ok(None) } else { Err("is down, and may yet come back".to_owned()) };
    }
    if let Some(drift) = drift(world, pool, node) {
        let why =
            if drift == ASKED_TO_REPLACE { drift } else { format!("it no longer matches pool {}: {drift}", pool.name) };
        return Ok(Some((cause::DRIFTED, why)));
    }
    if let Some(why) = world.rules.replaced.get(node.name.as_str()) {
        return Ok(Some((cause::DRIFTED, why.clone())));
    }
    let expiry = node.created_at.zip(pool.expire_after).map(|(created, after)| created.saturating_add(after));
    let has_expired = expiry.is_some_and(|expiry| outcome.has_come(expiry));
    Ok(has_expired.then(|| (cause::EXPIRED, format!("it is older than the expireAfter of pool {}", pool.name))))
}

/// Whether pods that were moved to the node would soon be moved again: within an hour, and a quarter of its life.
pub(super) fn expires_soon(world: &World<'_>, node: &Node) -> bool {
    let pool = world.pool_of(node);
    let age = node.created_at.map(|created| world.now.saturating_sub(created));
    age.zip(pool.and_then(|pool| pool.expire_after)).is_some_and(|(age, life)| age >= life - (life / 4).min(3_600_000))
}

/// The [`compulsion`] of a node that something holds.
pub(super) fn due(
    world: &World<'_>,
    node: &Node,
    outcome: &mut Outcome,
) -> Result<Option<(&'static str, String)>, String> {
    let pool = world.pool_of(node);
    pool.map_or(Ok(None), |pool| compulsion(world, pool, node, Occupancy::Busy, outcome))
}

/// The node's failing conditions that call for repair, each with its patience and since when it has failed.
fn watched(node: &Node) -> impl Iterator<Item = (&str, Duration, Option<i64>)> {
    let patience = |kind: &str| PATIENCE.iter().find(|(watched, _)| *watched == kind).map(|(_, minutes)| *minutes);
    node.failing_conditions().filter_map(move |(kind, since)| Some((kind, patience(kind)?, since)))
}

pub(super) fn sickness(node: &Node, outcome: &mut Outcome) -> Option<String> {
    let mut is_due = |minutes: Duration, since: i64| outcome.has_come(since.saturating_add(minutes * 60_000));
    let (kind, minutes, _) = watched(node).find(|(_, minutes, since)| since.is_some_and(|it| is_due(*minutes, it)))?;
    Some(format!("its condition {kind} has failed for {minutes} minutes"))
}

/// Compares the pool with what was launched or, where that is not known, with the node as it is.
fn drift(world: &World<'_>, pool: &Pool, node: &Node) -> Option<String> {
    let launched = node.launched_with();
    let (labels, taints) = launched.as_ref().map_or((&node.labels, &node.taints), |(labels, taints)| (labels, taints));
    // A node need not repeat every label that the catalog knows of its type.
    let of_type = |key: &str| {
        let name = node.label(keys::INSTANCE_TYPE)?;
        lookup(&world.snapshot.instance_types.iter().find(|each| each.name == name)?.labels, key)
    };
    // What the machine is outranks what its pool called it.
    let given = |key: &str| lookup(labels, key).filter(|_| of_type(key).is_none());
    let label = |key: &str| given(key).or_else(|| node.label(key)).or_else(|| of_type(key));
    let unmet =
        || pool.requirements.iter().find(|each| !each.admits(label(&each.key))).map(|each| format!("it fails {each}"));
    let unlabelled = || {
        let mut own = pool.labels.iter().filter(|(key, _)| key != keys::POOL && key != KARPENTER_POOL);
        own.find(|(key, value)| label(key) != Some(value) && of_type(key).is_none())
            .map(|(key, value)| format!("it lacks the label {key}={value}"))
    };
    let lacking = |wanted: &[Taint], had: &[Taint]| {
        let same = |a: &Taint, b: &Taint| (&a.key, &a.value, &a.effect) == (&b.key, &b.value, &b.effect);
        wanted.iter().find(|taint| !had.iter().any(|each| same(each, taint))).map(Taint::to_string)
    };
    let untainted = || lacking(&pool.taints, taints).map(|taint| format!("it lacks the taint {taint}"));
    let overtainted = || lacking(&launched.as_ref()?.1, &pool.taints).map(|taint| format!("it has the taint {taint}"));
    node.drift.clone().or_else(unmet).or_else(unlabelled).or_else(untainted).or_else(overtainted)
}
