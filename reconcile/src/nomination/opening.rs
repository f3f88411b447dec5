//! Chooses when each Ready node opens to the scheduler, in an order that makes the plan come true.
//!
//! When any node opens, kube-scheduler tries every waiting pod again, and clears the nomination of each
//! whose own node is still closed. So nodes open in steps: wait for the scheduler to fall quiet, nominate
//! the step's pods, lift its taints. Pods that spread cannot all be nominated, and their room would go
//! to any pod that still waits. So the nodes of those open last, and together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::internal::is_expendable;
use bayplan_contract::{Duration, Shape, Timestamp, add_resources, amount, keys, lookup, shortfall};
use bayplan_objects::{Node, Pod};

use super::hints::{Awaited, spreads_beside_sibling};
use super::{Reservations, rivals};
use crate::cluster::{Spreads, is_closed};
use crate::launch::{Launch, Launches, Phase};
use crate::turn::Turn;

/// This many nodes can be opened before the scheduler has tried more than a few pods, and so open together.
const AT_ONCE: usize = 24;
/// Each step has the scheduler try every waiting pod, so a large batch opens several nodes a step.
const MOST_STEPS: usize = 12;
/// A step starts once the scheduler has touched no planned pod for this long,
const QUIET: Duration = 400;
/// or after this long at most, which is longer for the last step, whose nodes cannot all open in one instant.
const LONGEST_PAUSE: Duration = 1500;
const LONGEST_LAST_PAUSE: Duration = 15_000;
/// The scheduler watches pods and nodes apart, and must hear of the nominations first.
const NOMINATION_LAG: Duration = 150;
/// A node that opened before it had its devices would lose its room to pods that need none. Their plugin, being a
/// DaemonSet's, runs while it is closed; this bounds the wait in case it is not, and that for rivals.
const LONGEST_DEVICE_WAIT: Duration = 180_000;
/// The time between rounds while nodes are due to open.
const STEP_TICK: Duration = 100;

#[derive(Default)]
pub(super) struct Opening {
    /// Since when each Launch that has yet to open has had all its nodes Ready.
    up_since: BTreeMap<String, Timestamp>,
    /// The Launches whose pods are being nominated.
    step: BTreeSet<String>,
    step_size: usize,
    /// Since when every nomination of the step has stood.
    prepared_at: Option<Timestamp>,
    /// When the last step ended, or no node was due.
    stepped_at: Timestamp,
    /// When the scheduler last bound or refused a planned pod, or was given cause to.
    pub(super) scheduler_active_at: Timestamp,
}

/// Launches that wait for each other to open.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Batch<'a> {
    /// Those of the pass at this time.
    Pass(jiff::Timestamp),
    /// A slice or an adopted machine, by its name.
    Alone(&'a str),
    /// Those of the removal with this id.
    Replacements(&'a String),
    /// Those of the purchase for a gang with this id. None opens before all can.
    Gang(&'a String),
}

impl<'a> Batch<'a> {
    fn of(launch: &'a Launch) -> Self {
        if let Some(gang) = &launch.spec.gang {
            return Self::Gang(&gang.id);
        }
        match (&launch.spec.replaces, launch.spec.decided_at) {
            (Some(removal), _) => Self::Replacements(removal),
            (None, Some(decided_at)) if launch.spec.slice.is_none() => Self::Pass(decided_at),
            (None, _) => Self::Alone(&launch.name),
        }
    }
}

impl Opening {
    /// The Launches that open next, once their pods are nominated.
    pub(super) fn present_step(
        &mut self,
        reservations: &Reservations,
        awaited: &Awaited,
        held_back: &[String],
        launches: &Launches,
        cx: &mut Turn,
    ) -> Vec<Arc<Launch>> {
        let mut due = self.due(held_back, launches, cx);
        if !due.is_empty() {
            let outbid = rivals::outbid(&due, reservations, launches, cx);
            let has_waited =
                |name: &String| self.up_since.get(name).is_none_or(|at| cx.now >= at + LONGEST_DEVICE_WAIT);
            // A gang opens whole, and within its own time.
            due.retain(|it| !outbid.contains(&it.name) || it.spec.gang.is_some() || has_waited(&it.name));
        }
        let names: BTreeSet<&String> = due.iter().map(|launch| &launch.name).collect();
        self.step.retain(|name| names.contains(name));
        if due.is_empty() {
            (self.step_size, self.stepped_at) = (0, cx.now);
        } else {
            cx.out.round_by(cx.now + STEP_TICK);
            if self.step.is_empty() {
                self.choose_step(&due, awaited, cx);
            }
        }
        due.retain(|launch| self.step.contains(&launch.name));
        due
    }

    /// Whether the step's nominations have stood for long enough. If so, the step has ended.
    pub(super) fn may_open(&mut self, is_prepared: bool, now: Timestamp) -> bool {
        self.prepared_at = self.prepared_at.or(Some(now)).filter(|_| is_prepared);
        let opens = self.prepared_at.take_if(|at| now >= *at + NOMINATION_LAG).is_some();
        if opens {
            (self.stepped_at, self.scheduler_active_at) = (now, now);
        }
        opens
    }

    fn choose_step(&mut self, due: &[Arc<Launch>], awaited: &Awaited, cx: &Turn) {
        let is_pausing = |longest| cx.now < self.scheduler_active_at + QUIET && cx.now < self.stepped_at + longest;
        if is_pausing(LONGEST_PAUSE) {
            return;
        }
        // A pod can still lose its room in the rush, and need one more node. Only consolidation would mend that.
        let is_repacked = |launch: &Arc<Launch>| cx.cluster.pool(&launch.spec.pool).is_none_or(|it| it.is_repacked());
        if due.len() <= AT_ONCE && due.iter().all(is_repacked) {
            return self.step = due.iter().map(|launch| launch.name.clone()).collect();
        }
        let will_bind = |pod: &Arc<Pod>, node: &str, neighbours: &[Arc<Pod>]| {
            // Counting a spread takes a walk through the namespace, so it is left until few nodes remain.
            let is_allowed = |node: &Arc<Node>| Spreads::without(pod, &cx.cluster.cache.objects).allow(node);
            !pod.has_hard_spread()
                || due.len() <= MOST_STEPS
                    && !spreads_beside_sibling(pod, neighbours)
                    && cx.cluster.cache.node(node).is_some_and(is_allowed)
        };
        let is_exact = |launch: &&Arc<Launch>| {
            let mut pods = launch.status.nodes.iter().filter_map(|node| awaited.get_key_value(node)).peekable();
            let closed = cx.cluster.count_hosts(launch, |readiness| !readiness.closed) == 0;
            closed
                && pods.peek().is_some()
                && pods.all(|(node, pods)| pods.iter().all(|pod| will_bind(pod, node, pods)))
        };
        let mut exact: Vec<_> = due.iter().filter(is_exact).collect();
        if exact.is_empty() && due.len() > 1 && is_pausing(LONGEST_LAST_PAUSE) {
            return;
        }
        // A pod that took the spare room of an early node would leave its own to others, and so on down the line.
        exact.sort_by_cached_key(|launch| Reverse(planned_fill(launch, awaited, cx)));
        self.step_size = self.step_size.max(exact.len().div_ceil(MOST_STEPS));
        let step =
            if exact.is_empty() { due.iter().collect() } else { exact[..self.step_size.min(exact.len())].to_vec() };
        self.step = step.into_iter().map(|launch| launch.name.clone()).collect();
    }

    /// The Launches that need wait no longer, for the rest of their batch or for anything else.
    fn due(&mut self, held_back: &[String], launches: &Launches, cx: &Turn) -> Vec<Arc<Launch>> {
        let (cluster, now) = (cx.cluster, cx.now);
        let mut batches = BTreeMap::<Batch, Vec<&Arc<Launch>>>::new();
        let earlier = std::mem::take(&mut self.up_since);
        for launch in launches.in_flight() {
            batches.entry(Batch::of(launch)).or_default().push(launch);
            if launch.phase() == Phase::Registered && cluster.is_up(launch) {
                if !earlier.contains_key(&launch.name) {
                    // A node that comes up has the scheduler try every waiting pod, as one that opens does.
                    self.scheduler_active_at = now;
                }
                self.up_since.insert(launch.name.clone(), earlier.get(&launch.name).copied().unwrap_or(now));
            }
        }
        let up_for = |launch: &Launch| self.up_since.get(&launch.name).map(|since| now - since);
        let waited = |launch: &Launch| up_for(launch) >= Some(cx.settings.open_wait);
        let clear = |launch: &Launch| {
            let is_clear =
                |node: &Arc<Node>| cluster.readiness(node, launch).may_open() && has_daemons(node, launches, cx);
            up_for(launch).is_some() && cluster.hosts(&launch.machine_id()).all(is_clear)
        };
        let awaits_devices = |launch: &Launch| {
            up_for(launch) < Some(LONGEST_DEVICE_WAIT) && cluster.count_hosts(launch, |it| it.lacks_devices) > 0
        };
        let mut due = Vec::new();
        for (batch, members) in batches {
            let begun = members.iter().all(|launch| clear(launch)) || members.iter().any(|launch| waited(launch));
            if begun && !matches!(batch, Batch::Replacements(id) if held_back.contains(id)) {
                let is_due = |launch: &&Arc<Launch>| (clear(launch) || waited(launch)) && !awaits_devices(launch);
                // A new leader would give back a gang that is not all on record.
                let is_set = |launch: &&Arc<Launch>| is_due(launch) && launches.is_durable(&launch.name);
                if !matches!(batch, Batch::Gang(_)) || members.iter().all(is_set) {
                    due.extend(members.into_iter().filter(is_due).cloned());
                }
            }
        }
        due
    }
}

/// How full its first node will be, in thousandths of the resource that runs out first.
fn planned_fill(launch: &Launch, awaited: &Awaited, cx: &Turn) -> i64 {
    let Some(node) = cx.cluster.hosts(&launch.machine_id()).next() else { return 0 };
    let (name, mut load) = (&node.meta.name, Vec::new());
    let pods = awaited.get(name).into_iter().flatten().chain(cx.cluster.cache.pods_on(name));
    pods.for_each(|pod| add_resources(&mut load, &pod.requests(), 1));
    let fill = |(name, used): &(String, i64)| used.saturating_mul(1000) / amount(&node.allocatable, name).max(1);
    load.iter().map(fill).max().unwrap_or(0)
}

/// Whether each DaemonSet that will run on the node has its pod bound there, so that no other can take its room.
fn has_daemons(node: &Node, launches: &Launches, cx: &Turn) -> bool {
    let (name, labels) = (&node.meta.name, node.canonical_labels());
    let label = |key: &str| if key == keys::NODE_NAME { Some(name.as_str()) } else { lookup(&labels, key) };
    let taints: Vec<_> = node.taints.iter().filter(|taint| taint.key != keys::STARTING).cloned().collect();
    let daemons = cx.cluster.cache.pods_on(name).filter(|pod| pod.is_node_bound());
    let bound: Vec<_> =
        daemons.filter_map(|pod| Some(format!("{}/{}", pod.meta.namespace, pod.meta.owner.as_ref()?.name))).collect();
    let fits =
        |shape: &Shape| !is_expendable(shape.priority) && shortfall(&shape.requests, &node.allocatable).is_none();
    let mut expected = launches.daemon_sets.iter().filter(|it| it.shape.may_run_on(label, &taints) && fits(&it.shape));
    !is_closed(node) || expected.all(|each| bound.contains(&each.name))
}
