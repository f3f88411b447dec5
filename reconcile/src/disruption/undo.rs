//! Decides when a removal is off, and undoes it.

use std::collections::BTreeMap;
use std::fmt;

use bayplan_contract::internal::is_expendable;
use bayplan_contract::words::cause;
use bayplan_contract::{Duration, Timestamp};

use super::Progress;
use super::drain::{Drain, Resident};
use super::evictions::Wait;
use crate::breakers::{Action, Breakers, Hold};
use crate::cluster::{is_movable, workload_of};
use crate::launch::{GiveBack, Launch, Launches, Removal, Transition, tolerates_leaving};
use crate::turn::Turn;

/// How long a node is left alone after a drain of it failed.
const SPARED_AFTER_FAILURE: Duration = 600_000;
/// The same, when the cluster merely changed under a drain that had not begun.
const SPARED_AFTER_CHANGE: Duration = 15_000;
/// The same, when another try would end in the same way.
const SPARED_AFTER_RETURN: Duration = 6 * 3_600_000;
/// How often in a row a replacement may fail before that counts as a failure of the drain.
const QUICK_TRIES: u32 = 3;

/// How long a drain may wait for what no amount of waiting is likely to bring. Its pods count as moved meanwhile,
/// which can mislead the plans for their siblings.
const LONGEST_STALL: Duration = 180_000;

/// Why a removal is off.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Undo {
    Held(Hold),
    PoolDeleted(String),
    RecordedInPart,
    ProtectedNode {
        node: String,
        why: &'static str,
    },
    ProtectedPod {
        pod: String,
        node: String,
        why: String,
    },
    Unevictable {
        pod: String,
        why: String,
    },
    /// Those of this workload tolerate every taint that would keep them off.
    PodsComeBack(String),
    ReplacementLost(String),
    DestinationLost(String),
    /// With a pod that was left, and why.
    TimedOut(Option<(String, String)>),
}

impl fmt::Display for Undo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Held(Hold::Paused) => f.write_str("removals are paused"),
            Self::Held(hold) => write!(f, "it {hold}"),
            Self::PoolDeleted(pool) => write!(f, "pool {pool} no longer exists"),
            Self::RecordedInPart => f.write_str("the removal was recorded only in part"),
            Self::ProtectedNode { node, why } => write!(f, "node {node} {why}"),
            Self::ProtectedPod { pod, node, why } => write!(f, "pod {pod} on {node} {why}"),
            Self::Unevictable { pod, why } => write!(f, "pod {pod} cannot be evicted: {why}"),
            Self::PodsComeBack(workload) => write!(f, "the pods of {workload} tolerate its taints, and come back"),
            Self::ReplacementLost(name) => write!(f, "its replacement {name} did not come up, or has gone"),
            Self::DestinationLost(node) => write!(f, "node {node}, which was to take its pods, no longer can"),
            Self::TimedOut(None) => f.write_str("it did not finish in time"),
            Self::TimedOut(Some((pod, why))) => write!(f, "it did not finish in time: {pod}: {why}"),
        }
    }
}

impl Undo {
    fn spared_for(&self, has_begun: bool, is_repeat: bool) -> Duration {
        match self {
            Self::Held(Hold::Paused) => 0,
            Self::PodsComeBack(_) => SPARED_AFTER_RETURN,
            Self::TimedOut(_) => SPARED_AFTER_FAILURE,
            Self::ReplacementLost(_) if is_repeat => SPARED_AFTER_FAILURE,
            _ if has_begun => SPARED_AFTER_FAILURE,
            _ => SPARED_AFTER_CHANGE,
        }
    }
}

/// Until when a node is left alone, if it is. The long spell after pods came back ends when they have gone.
pub(crate) fn spared_until(launch: &Launch, cx: &Turn) -> Option<jiff::Timestamp> {
    let mut pods = launch.status.nodes.iter().flat_map(|node| cx.cluster.cache.pods_on(node));
    let until = launch.status.spared_until.filter(|until| cx.now < until.as_millisecond())?;
    let is_early =
        cx.now < launch.since() + SPARED_AFTER_FAILURE || until.as_millisecond() - cx.now <= SPARED_AFTER_FAILURE;
    (is_early || pods.any(|pod| is_movable(pod) && tolerates_leaving(pod))).then_some(until)
}

/// Why the pod forbids the removal, if it does. Under a deadline it can only delay it.
pub(super) fn objection(removal: &Removal, Resident { pod, node, launch, .. }: Resident, cx: &Turn) -> Option<Undo> {
    if pod.is_done() || removal.job_over || launch.has_given_up(node, cx) {
        return None;
    }
    let protection = || cx.cluster.cache.objects.protection(pod, cx.now).filter(|_| launch.grace_period(cx).is_none());
    let needs_node = || is_movable(pod) && !is_expendable(pod.priority());
    let why = protection()
        .or_else(|| (is_movable(pod) && !cx.settings.scope.admits(pod)).then(|| "is out of scope".to_owned()))
        .or_else(|| (removal.cause == cause::EMPTY && needs_node()).then(|| "has just arrived".to_owned()))?;
    Some(Undo::ProtectedPod { pod: pod.key(), node: pod.node.clone(), why })
}

/// Pods that come back go down with their node, all at once. So that may not be more than their workload's share.
fn too_many_back(drain: &Drain, cx: &Turn) -> Option<Undo> {
    let mut back = BTreeMap::<String, u32>::new();
    for Resident { pod, launch, .. } in drain.residents(cx.cluster) {
        if is_movable(pod) && launch.has_come_back(pod) && launch.grace_period(cx).is_none() {
            workload_of(pod).into_iter().for_each(|workload| *back.entry(workload).or_default() += 1);
        }
    }
    let (workload, _) = back.into_iter().find(|(it, count)| *count > cx.cluster.cache.replicas.of(it).share())?;
    Some(Undo::PodsComeBack(workload))
}

pub(super) fn cause(
    drain: &Drain,
    progress: &Progress,
    launches: &Launches,
    breakers: &Breakers,
    cx: &Turn,
) -> Option<Undo> {
    let (cluster, removal) = (cx.cluster, &drain.removal);
    let busy = drain.is_busy(cluster);
    let of_pool = |pool: &String| {
        let is_lost = busy && !removal.job_over && cluster.pool(pool).is_none();
        let held = breakers.hold(Action::Removals, pool, cx).map(Undo::Held);
        held.or_else(|| is_lost.then(|| Undo::PoolDeleted(pool.clone())))
    };
    let is_held = || drain.residents(cluster).any(|it| it.must_leave(cx) && it.launch.deadline(cx).is_none());
    let is_partial = !drain.has_begun() && drain.launches.len() < removal.launch_count as usize;
    let protected_node = || {
        let mut nodes = drain.nodes(cluster);
        nodes.find_map(|(_, node)| Some(Undo::ProtectedNode { why: node.protection()?, node: node.meta.name.clone() }))
    };
    (drain.launches.iter().find_map(|launch| of_pool(&launch.spec.pool)))
        .or(is_partial.then_some(Undo::RecordedInPart))
        .or_else(|| progress.objection.clone())
        .or_else(protected_node)
        .or_else(|| drain.residents(cluster).find_map(|resident| objection(removal, resident, cx)))
        .or_else(|| too_many_back(drain, cx))
        .or_else(|| drain.needs_replacements(launches, cluster).then(|| lost_destination(drain, launches, cx))?)
        // Pods that are already on their way out cannot be called back, so they are waited for.
        .or_else(|| if is_held() || !drain.has_begun() { timeout(drain, progress, cx) } else { None })
}

fn lost_destination(drain: &Drain, launches: &Launches, cx: &Turn) -> Option<Undo> {
    let is_lost = |name: &&String| launches.get(name).is_none_or(|launch| !launch.is_staying());
    let replacement = drain.removal.replacements.iter().find(is_lost).cloned().map(Undo::ReplacementLost);
    let is_lost = |node: &&String| {
        cx.cluster.cache.node(node).is_none_or(|node| node.cordoned) || launches.is_leaving(node, cx.cluster)
    };
    replacement.or_else(|| drain.destinations().find(is_lost).cloned().map(Undo::DestinationLost))
}

fn timeout(drain: &Drain, progress: &Progress, cx: &Turn) -> Option<Undo> {
    let started = drain.launches.iter().map(|launch| launch.since()).min()?;
    let replaced_by = started.saturating_add(cx.settings.join_timeout);
    let since = drain.removal.evicting_since.map_or(replaced_by, jiff::Timestamp::as_millisecond);
    let since = progress.evicted_at.map_or(since, |evicted_at| evicted_at.max(since));
    let waits = || progress.waits.iter().filter(|(pod, _)| cx.cluster.cache.pod(pod).is_some());
    let is_stalled = |wait: &Wait| match wait {
        Wait::NoDestination => true,
        Wait::Paced(workload) => {
            let census = cx.cluster.cache.replicas.of(workload);
            census.unbound > 0 && cx.now >= census.bound_at + LONGEST_STALL
        }
        Wait::Refused(_) | Wait::Protected(_) | Wait::Tier | Wait::Successor => false,
    };
    let timed_out =
        |wait: Option<(&String, &Wait)>| Undo::TimedOut(wait.map(|(pod, why)| (pod.clone(), why.to_string())));
    if cx.now >= since.saturating_add(cx.settings.drain_timeout) {
        Some(timed_out(waits().next()))
    } else if cx.now >= since.saturating_add(LONGEST_STALL)
        && waits().all(|(_, it)| is_stalled(it) || *it == Wait::Tier)
    {
        waits().find(|(_, wait)| is_stalled(wait)).map(|wait| timed_out(Some(wait)))
    } else {
        None
    }
}

/// By Launch: how many of its removals in a row have been undone, and when the last was.
#[derive(Default)]
pub(super) struct Undone(BTreeMap<String, (u32, Timestamp)>);

impl Undone {
    /// Counts one more.
    fn count(&mut self, launch: &str, now: Timestamp) -> u32 {
        self.0.retain(|_, (_, at)| now - *at < 3 * SPARED_AFTER_FAILURE);
        let (times, at) = self.0.entry(launch.to_owned()).or_default();
        (*times, *at) = (*times + 1, now);
        *times
    }
}

pub(super) fn undo(drain: &Drain, cause: &Undo, undone: &mut Undone, launches: &mut Launches, cx: &mut Turn) {
    // The first failures teach the plan where not to buy. Past those, each try only misleads the plans for other pods.
    let is_repeat = drain.launches.iter().map(|launch| undone.count(&launch.name, cx.now)).max() > Some(QUICK_TRIES);
    let spared_for = cause.spared_for(drain.has_begun(), is_repeat);
    let transition = Transition::Undo { why: cause.to_string(), spared_for };
    drain.launches.iter().for_each(|launch| launches.transition(launch, transition.clone(), cx));
    // Once a pod has been evicted, its successor needs the replacement.
    for name in drain.removal.replacements.iter().filter(|_| !drain.has_begun()) {
        let own = launches.get(name).filter(|it| it.spec.replaces.as_ref() == Some(&drain.removal.id));
        if let Some(launch) = own.filter(|it| it.in_flight() && !cx.cluster.is_busy(&it.machine_id())).cloned() {
            launches.transition(&launch, Transition::GiveBack(GiveBack::Unneeded), cx);
        }
    }
}
