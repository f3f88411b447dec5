//! The one step from the moves that the guard accepted to those that are carried out.
//!
//! The guard has checked them against the snapshot. This checks them against what has happened since,
//! and against what holds whatever the snapshot says.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::words::phase;
use bayplan_contract::{self as contract, Move, keys};
use bayplan_objects::Pod;
use bayplan_pass::PlanInput;

use super::{Actors, Planned, stand_ins};
use crate::Count;
use crate::breakers::{Action, Admission, Breakers, Proposal, Workload, is_by_choice, is_purchase};
use crate::cluster::{is_live, is_waiting};
use crate::launch::{Launch, Launches, Phase};
use crate::turn::Turn;

/// A pool counts as this many nodes larger, or a small one could not be rearranged once.
const SMALL_POOL: usize = 2;

pub(super) fn admit(planned: &Planned, actors: &mut Actors, cx: &mut Turn) -> Admission {
    let input = &planned.input;
    ousted(planned).for_each(|id| actors.nominations.reservations.cancel(input.pod_name(id)));
    let wanted: Vec<_> =
        planned.outcome.accepted.iter().filter(|step| is_still_wanted(step, input, actors, cx)).collect();
    wanted.iter().filter(|step| is_purchase(step)).for_each(|step| stand_ins::blame(step, planned, actors, cx));
    let Actors { breakers, launches, nominations, .. } = actors;
    // A pod that is to get another node after one opened for it has not landed. That may stop its workload.
    for key in wanted.iter().flat_map(|step| bought_for(step, input, cx)).map(|pod| pod.key()).collect::<Vec<_>>() {
        if let Some(earlier) = nominations.reservations.of(&key) {
            earlier.did_not_land(&key, launches, breakers, cx);
        }
    }
    let mut allowed = Vec::new();
    for step in wanted {
        let mut stopped = bought_for(step, input, cx);
        stopped.retain(|pod| breakers.has_stopped(&Workload::of(pod)));
        let is_stopped = |(_, owner): &(&str, &str)| breakers.has_stopped(&Workload::titled(owner));
        if stand_ins::bought_for(step, input).any(|stand_in| is_stopped(&stand_in)) {
            cx.out.replan = true;
        } else if !stopped.is_empty() {
            // Only a pod that no room is kept for is withheld from the policy. The next pass plans the others.
            stopped.iter().for_each(|pod| nominations.reservations.cancel(&pod.key()));
            cx.out.replan = true;
        } else if is_held(step, launches, breakers, cx) {
            cx.count(Count::HeldBack(None));
        } else {
            let is_retry =
                bought_for(step, input, cx).iter().any(|pod| breakers.is_failing(&Workload::of(pod), cx.now));
            allowed.push(Proposal { step: step.clone(), is_retry, disturbs: disturbed(step, input, cx) });
        }
    }
    // Should a cap not let all through: waiting pods first, by priority, and each workload in turn.
    let mut turns = BTreeMap::<Option<Workload>, u32>::new();
    allowed.sort_by_cached_key(|Proposal { step, .. }| {
        let first = bought_for(step, input, cx).into_iter().max_by_key(|pod| pod.priority());
        let turn = turns.entry(first.map(|pod| Workload::of(pod))).and_modify(|turn| *turn += 1).or_default();
        (!step.removals.is_empty(), Reverse(first.map(|pod| pod.priority())), *turn)
    });
    breakers.admit(&input.snapshot, allowed, cx)
}

/// The waiting pods whose room on a launch the plan gives to others. Were it kept too, it would be promised twice.
fn ousted(planned: &Planned) -> impl Iterator<Item = u32> {
    let (snapshot, outcome) = (&planned.input.snapshot, &planned.outcome);
    let awaited = move |id: u32| {
        let pod = snapshot.pods.get(id as usize).filter(|pod| pod.node.is_none())?;
        Some(&snapshot.nodes.get(pod.nominated? as usize)?.name).filter(|name| planned.targets.contains_key(*name))
    };
    let placed = outcome.accepted.iter().flat_map(|step| &step.placements);
    let newcomers = placed.flat_map(|it| it.pods.iter().map(move |id| (*id, &it.node)));
    let (moved, given): (Vec<u32>, BTreeSet<&String>) =
        newcomers.filter(|(id, node)| awaited(*id) != Some(node)).unzip();
    let bought_for = outcome.accepted.iter().flat_map(|step| &step.launches).flat_map(|it| &it.pods);
    let elsewhere = bought_for.chain(outcome.unplaced.iter().flat_map(|note| &note.pods)).copied().chain(moved);
    elsewhere.filter(move |id| awaited(*id).is_some_and(|node| given.contains(node)))
}

/// The share of each workload that a move evicts by choice, and of each pool that it replaces.
fn disturbed(step: &Move, input: &PlanInput, cx: &Turn) -> Vec<(String, f64)> {
    let cache = &cx.cluster.cache;
    let by_choice = step.removals.iter().filter(|removal| is_by_choice(&removal.cause));
    let workloads = cache.replicas.shares(by_choice.flat_map(|removal| cache.pods_on(&removal.node)).map(Arc::as_ref));
    let mut pools = BTreeMap::<String, f64>::new();
    // A node that has no pod can be replaced in a loop too.
    let has_no_pod = |launch: &contract::Launch| launch.pods.iter().all(|id| input.stands_in_for(*id).is_some());
    let is_chosen = step.slice.is_none() && step.removals.iter().any(|removal| is_by_choice(&removal.cause));
    for launch in step.launches.iter().filter(|launch| !workloads.is_empty() || is_chosen && has_no_pod(launch)) {
        let nodes = input.snapshot.nodes.iter().filter(|node| node.pool.as_ref() == Some(&launch.pool)).count();
        *pools.entry(format!("pool/{}", launch.pool)).or_default() += 1.0 / (nodes + SMALL_POOL) as f64;
    }
    workloads.into_iter().chain(pools.into_iter().map(|(pool, share)| (pool, share.min(1.0)))).collect()
}

/// The waiting pods that a move buys for.
fn bought_for<'a>(step: &Move, input: &PlanInput, cx: &Turn<'a>) -> Vec<&'a Arc<Pod>> {
    let pods = step.launches.iter().flat_map(|launch| &launch.pods);
    pods.filter_map(|id| cx.cluster.cache.pod(input.pod_name(*id))).filter(|pod| is_waiting(pod)).collect()
}

fn is_still_wanted(step: &Move, input: &PlanInput, actors: &Actors, cx: &Turn) -> bool {
    let launches = &actors.launches;
    if !step.removals.is_empty() {
        return sources(step, launches, cx).is_some();
    }
    if step.slice.is_some() && launches.all().any(|launch| launch.is_staying() && launch.spec.slice == step.slice) {
        return false;
    }
    let is_for_room = step.slice.is_none() && step.launches.iter().any(|launch| launch.pods.is_empty());
    if is_for_room || stand_ins::bought_for(step, input).next().is_some() {
        // A node whose removal is off looks as if it were leaving until its taint has gone, and its room would be bought again.
        let is_back = |node: &contract::Node| {
            node.phase == phase::LEAVING
                && node.taints.iter().any(|taint| taint.key == keys::LEAVING)
                && launches.of_node(&node.name, cx.cluster).is_some_and(|launch| launch.phase() == Phase::Ready)
        };
        return !input.snapshot.nodes.iter().any(is_back);
    }
    let needs_node = |key: &str| {
        let pod = cx.cluster.cache.pod(key).filter(|pod| is_live(pod));
        pod.is_some_and(|pod| pod.node.is_empty() || launches.is_displaced(pod, cx.cluster))
            && !actors.nominations.has_node_coming(key, launches, cx)
    };
    let placed = step.placements.iter().filter(|_| step.launches.is_empty()).flat_map(|it| &it.pods);
    step.launches.iter().flat_map(|it| &it.pods).chain(placed).any(|id| needs_node(input.pod_name(*id)))
}

fn is_held(step: &Move, launches: &Launches, breakers: &Breakers, cx: &Turn) -> bool {
    let grown = step.launches.iter().map(|launch| (Action::Launches, &launch.pool));
    let shrunk = step.removals.iter().filter_map(|removal| launches.of_node(&removal.node, cx.cluster));
    let mut actions = grown.chain(shrunk.map(|launch| (Action::Removals, &launch.spec.pool)));
    actions.any(|(action, pool)| breakers.hold(action, pool, cx).is_some())
}

/// The Launches that the move removes, with a removal of each. None unless each can go, and goes whole.
pub(super) fn sources<'a>(
    step: &'a Move,
    launches: &Launches,
    cx: &Turn,
) -> Option<Vec<(Arc<Launch>, &'a contract::Removal)>> {
    let removed: BTreeSet<&String> = step.removals.iter().map(|removal| &removal.node).collect();
    let mut sources = BTreeMap::new();
    for removal in &step.removals {
        let launch = launches.of_node(&removal.node, cx.cluster)?;
        let settled = launch.phase() == Phase::Ready || launch.in_flight() && launch.spec.slice.is_some();
        if !settled || !launch.status.nodes.iter().all(|node| removed.contains(node)) {
            return None;
        }
        sources.insert(&launch.name, (Arc::clone(launch), removal));
    }
    Some(sources.into_values().collect())
}
