//! Carries out removals, and says which nodes are to be left alone.
//!
//! Each stage is read off the Launches and Nodes, so a new leader carries on where the last one stopped.

mod backoffs;
mod drain;
mod evictions;
mod handovers;
mod undo;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::words::cause;
use bayplan_contract::{Duration, Timestamp, keys};
use bayplan_objects::Pod;

use crate::breakers::{Breakers, is_by_choice};
use crate::calls::{Purpose, Subject};
use crate::cluster::has_taint;
use crate::launch::{GiveBack, Launches, Transition};
use crate::nomination::{Reservations, Target};
use crate::turn::Turn;
use crate::{Call, Count, Eviction, Reason, Regarding};
use drain::{Drain, Stage};
use evictions::Wait;
pub(crate) use evictions::{is_replica, paced_by};
use undo::Undo;
pub(crate) use undo::spared_until;

const EVICTION_RETRY: Duration = 2000;
const REREAD_GAP: Duration = 200;
/// The cause of an eviction from a machine that the cloud takes back.
const INTERRUPTED: &str = "Interrupted";

/// What we remember of a removal beyond its record. All of it can be learnt again.
#[derive(Default)]
struct Progress {
    /// When we first saw all its nodes tainted.
    tainted_at: Option<Timestamp>,
    /// When we last evicted a pod, and when we first saw none left.
    evicted_at: Option<Timestamp>,
    emptied_at: Option<Timestamp>,
    /// Why each pod was last left where it is, by its key.
    waits: BTreeMap<String, Wait>,
    /// Why it must be undone, as a call found.
    objection: Option<Undo>,
    /// Whether the eviction of a DaemonSet's pod was refused. That must not keep a node.
    spares_daemons: bool,
}

impl Progress {
    fn drain(&self, id: &str, launches: &Launches) -> Drain {
        Drain { spares_daemons: self.spares_daemons, ..Drain::of(id, launches) }
    }
}

#[derive(Default)]
pub(crate) struct Disruption {
    /// By removal id.
    progress: BTreeMap<String, Progress>,
    pace: evictions::Pace,
    handovers: handovers::Handovers,
    backoffs: backoffs::Backoffs,
    undone: undo::Undone,
}

impl Disruption {
    pub(crate) fn reconcile(
        &mut self,
        reservations: &mut Reservations,
        launches: &mut Launches,
        breakers: &mut Breakers,
        cx: &mut Turn,
    ) {
        self.progress.retain(|id, _| launches.has_removal(id));
        self.pace.expire(cx);
        for id in launches.removals().cloned().collect::<Vec<_>>() {
            let progress = self.progress.entry(id.clone()).or_default();
            let drain = progress.drain(&id, launches);
            if let Some(cause) = undo::cause(&drain, progress, launches, breakers, cx) {
                // A move that stalls would stall again.
                if matches!(cause, Undo::TimedOut(_))
                    && drain.has_begun()
                    && drain.removal.cause == cause::UNDERUTILIZED
                {
                    for launch in &drain.launches {
                        self.backoffs.back_off(&launch.spec.pool, cx.cluster.cache.replicas.total(), cx.now);
                    }
                }
                // The pool still bears the launch, and the node rests if that goes on, so this cannot loop.
                if matches!(cause, Undo::ReplacementLost(_)) && !drain.has_begun() && is_by_choice(&drain.removal.cause)
                {
                    let pods = drain.residents(cx.cluster).map(|resident| resident.pod.as_ref());
                    breakers.spared(&cx.cluster.cache.replicas.shares(pods), cx);
                }
                undo::undo(&drain, &cause, &mut self.undone, launches, cx);
                continue;
            }
            match drain.stage(progress, reservations, launches, cx) {
                Stage::Tainting | Stage::AwaitingDestinations | Stage::AwaitingShutdown | Stage::Detaching => {}
                // The cache may be a moment behind, so the API server has the last word before each of the two
                // steps that cannot be taken back.
                stage @ (Stage::Prepared | Stage::Emptied) => {
                    let nodes = drain.nodes(cx.cluster).map(|(_, node)| node.meta.name.clone()).collect();
                    cx.call(
                        Subject::Removal(id.clone()),
                        Purpose::RereadPods { removal: id, is_last_look: stage == Stage::Emptied },
                        Call::ListPods(nodes),
                    );
                }
                Stage::Evicting => progress.waits.extend(self.pace.evict(&drain, reservations, launches, cx)),
            }
        }
        for launch in launches.taken_back(cx.cluster) {
            let drain = Drain::of_lost(launch);
            // Or their successors could be bound to it.
            if drain.nodes(cx.cluster).all(|(_, node)| has_taint(node, keys::LEAVING)) {
                self.pace.evict(&drain, reservations, launches, cx);
            }
        }
        self.handovers.reconcile(launches, cx);
    }

    /// Takes in the pods that are really on a removal's nodes, and moves it on unless one of them objects.
    pub(crate) fn pods_reread(
        &mut self,
        id: &str,
        (is_last_look, pods): (bool, &[Arc<Pod>]),
        launches: &mut Launches,
        breakers: &Breakers,
        cx: &mut Turn,
    ) {
        cx.calls.rest(Subject::Removal(id.to_owned()), cx.now + REREAD_GAP);
        let Some(progress) = self.progress.get_mut(id).filter(|_| launches.has_removal(id)) else { return };
        let drain = progress.drain(id, launches);
        let residents = || pods.iter().filter_map(|pod| drain.resident(pod, cx.cluster));
        progress.objection = residents().find_map(|resident| undo::objection(&drain.removal, resident, cx));
        let is_held = residents().any(|resident| resident.must_leave(cx) || resident.is_shutting_down(cx));
        if undo::cause(&drain, progress, launches, breakers, cx).is_none() {
            // If the API server and the cache disagree, the next round will know more.
            let transition = match (is_held, is_last_look) {
                (true, false) => Transition::Evict,
                (false, true) => {
                    if let Some((first, saving)) = drain.launches.first().zip(drain.saving(launches)) {
                        cx.count(Count::Saved(first.spec.pool.clone(), drain.removal.cause.clone(), saving));
                    }
                    Transition::GiveBack(GiveBack::Drained(drain.removal.reason.clone()))
                }
                _ => return,
            };
            drain.launches.iter().for_each(|launch| launches.transition(launch, transition.clone(), cx));
        }
    }

    pub(crate) fn evicted(&mut self, id: &str, pod: Arc<Pod>, answer: Eviction, launches: &Launches, cx: &mut Turn) {
        let key = pod.key();
        cx.calls.rest(Subject::Pod(key.clone()), cx.now + EVICTION_RETRY);
        if answer == Eviction::Done {
            let launch = launches.of_node(&pod.node, cx.cluster);
            if let Some(launch) = launch.filter(|_| !pod.is_daemon()) {
                let cause = launch.status.removal.as_ref().map_or(INTERRUPTED, |removal| &removal.cause);
                cx.count(Count::Evicted(launch.spec.pool.clone(), cause.to_owned()));
            }
            let why = launch.map_or("", |launch| &launch.status.message);
            let note = format!("node {} is being removed: {why}", pod.node);
            cx.event(Regarding::Pod(Arc::clone(&pod)), Reason::Evicted, note);
        } else {
            self.pace.refused(&key);
        }
        let Some(progress) = self.progress.get_mut(id) else { return };
        match answer {
            Eviction::Done => {
                progress.waits.remove(&key);
                progress.evicted_at = Some(cx.now);
            }
            _ if pod.is_daemon() => progress.spares_daemons = true,
            Eviction::Later(why) => drop(progress.waits.insert(key, Wait::Refused(why))),
            Eviction::Never(why) => progress.objection = Some(Undo::Unevictable { pod: key, why }),
        }
    }

    /// The removals whose replacements must stay closed. They wait for the successors of the evicted pods,
    /// but not for pods that are held back, since those may wait for the successors to run.
    pub(crate) fn holding_replacements(
        &self,
        reservations: &Reservations,
        launches: &Launches,
        cx: &Turn,
    ) -> Vec<String> {
        let holds = |(id, progress): &(&String, &Progress)| {
            let removal = Drain::of(id, launches).removal;
            let Some(since) = removal.evicting_since else { return launches.has_removal(id) };
            let replacements = removal.replacements.iter().filter_map(|name| launches.get(name));
            let closed = replacements.filter(|launch| launch.in_flight());
            let nodes: BTreeSet<&String> = closed.flat_map(|launch| &launch.status.nodes).collect();
            let there = |target: &Target| target.node(launches).is_some_and(|node| nodes.contains(node));
            let unmoved = |key: &String| {
                cx.cluster.cache.pod(key).is_some_and(|pod| !pod.node.is_empty()) && !progress.waits.contains_key(key)
            };
            !nodes.is_empty()
                && cx.now - since.as_millisecond() < cx.settings.open_wait
                && (reservations.vacant().any(|each| there(&each.target))
                    || reservations.held().any(|(key, each)| there(&each.target) && unmoved(key)))
        };
        self.progress.iter().filter(holds).map(|(id, _)| id.clone()).collect()
    }

    /// A pod that a consolidation of `pool` has moved needs a launch that the move had not planned.
    pub(crate) fn move_went_wrong(&mut self, pool: &str, pod: &str, cx: &Turn) {
        if let Some(period) = self.backoffs.back_off(pool, cx.cluster.cache.replicas.total(), cx.now) {
            tracing::warn!(pool, pod, seconds = period / 1000, "a moved pod needs an unplanned launch; backing off");
        }
    }

    /// The nodes that are to take the pods of the removals under way.
    pub(crate) fn receivers(launches: &Launches) -> BTreeSet<String> {
        let mut nodes = BTreeSet::new();
        for drain in launches.removals().map(|id| Drain::of(id, launches)) {
            let replacements = drain.removal.replacements.iter().filter_map(|name| launches.get(name));
            nodes.extend(replacements.flat_map(|launch| &launch.status.nodes).chain(drain.destinations()).cloned());
        }
        nodes
    }

    /// Whether the pool is not to be consolidated for now.
    pub(crate) fn is_backing_off(&self, pool: &str, cx: &Turn) -> bool {
        self.backoffs.holds(pool, || cx.cluster.cache.replicas.total(), cx.now)
    }

    /// The times at which a node is no longer spared, or a back-off ends.
    pub(crate) fn expiries(&self, launches: &Launches) -> impl Iterator<Item = Timestamp> {
        let spared = launches.all().filter_map(|launch| launch.status.spared_until);
        spared.map(jiff::Timestamp::as_millisecond).chain(self.backoffs.ends())
    }
}
