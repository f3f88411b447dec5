//! Opens Ready nodes to the scheduler, in an order that makes the plan come true.
//!
//! When any node opens, kube-scheduler tries every waiting pod again, and clears the nomination of each
//! whose own node is still closed. So nodes open in steps: wait for the scheduler to fall quiet, nominate
//! the step's pods, lift its taints. Pods that spread cannot all be nominated, and their room would go
//! to any pod that still waits. So their nodes open last, and together.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bayplan_contract::words::effect;
use bayplan_contract::{Timestamp, amount, keys};
use bayplan_objects::Node;
use kube::runtime::events::EventType;
use tokio::time::Instant;

use super::Controller;
use super::cache::{has_taint, is_waiting};
use super::launch::{Launch, Phase};
use super::nodes::cordoned_at;
use super::nominations::Awaited;
use super::records::datetime;

/// Each step has the scheduler try every waiting pod, so a large batch opens several nodes a step.
const MOST_STEPS: usize = 12;
/// A step starts once the scheduler has touched no planned pod for this long,
const QUIET: Timestamp = 400;
/// or after this long at most, which is longer for the last step, whose nodes cannot all open in one instant.
const LONGEST_PAUSE: Timestamp = 1500;
const LONGEST_LAST_PAUSE: Timestamp = 15_000;
/// The scheduler watches pods and nodes apart, and must hear of the nominations first.
const NOMINATION_LAG: Timestamp = 150;
/// How long the DaemonSet controller is given to notice a node.
const DAEMON_LAG: Timestamp = 1000;
/// The time between rounds while nodes are due to open.
const STEP_TICK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Opening {
    /// Since when each Launch that has yet to open has had all its nodes Ready.
    up_since: HashMap<String, Timestamp>,
    /// The Launches whose pods are being nominated.
    step: HashSet<String>,
    step_size: usize,
    /// Since when every nomination of the step has stood.
    prepared_at: Option<Timestamp>,
    /// When the last step ended.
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
    Replacements(&'a str),
}

impl<'a> Batch<'a> {
    fn of(launch: &'a Launch) -> Self {
        match (&launch.spec.replaces, launch.spec.decided_at) {
            (Some(removal), _) => Self::Replacements(removal),
            (None, Some(decided_at)) if launch.spec.slice.is_none() => Self::Pass(decided_at),
            (None, _) => Self::Alone(launch.name()),
        }
    }
}

impl Controller {
    pub(super) fn open_nodes(&mut self, now: Timestamp) {
        let (due, awaited) = (self.due_to_open(now), self.awaited());
        let names: HashSet<&str> = due.iter().map(|launch| launch.name()).collect();
        self.opening.step.retain(|name| names.contains(name.as_str()));
        if due.is_empty() {
            self.opening.step_size = 0;
        } else {
            self.round_by(Instant::now() + STEP_TICK);
            if self.opening.step.is_empty() {
                self.choose_step(&due, &awaited, now);
            }
        }
        let step: Vec<_> = due.iter().filter(|launch| self.opening.step.contains(launch.name())).collect();
        let nodes: HashSet<String> = step.iter().flat_map(|launch| launch.nodes()).cloned().collect();
        let unprepared = self.nominate_pods(&awaited, &nodes);
        let prepared = !step.is_empty() && unprepared.is_disjoint(&nodes);
        self.opening.prepared_at = self.opening.prepared_at.or(Some(now)).filter(|_| prepared);
        if self.opening.prepared_at.take_if(|at| now >= *at + NOMINATION_LAG).is_some() {
            step.into_iter().for_each(|launch| self.mark_open(launch, now));
            (self.opening.stepped_at, self.opening.scheduler_active_at) = (now, now);
        }
    }

    fn choose_step(&mut self, due: &[Arc<Launch>], awaited: &Awaited, now: Timestamp) {
        let is_exact = |launch: &&Arc<Launch>| {
            let mut pods = launch.nodes().iter().filter_map(|node| awaited.get(node)).flatten().peekable();
            let closed = launch.nodes().iter().all(|node| !self.is_open(node));
            closed && pods.peek().is_some() && pods.all(|pod| !pod.has_hard_spread())
        };
        let exact: Vec<_> = due.iter().filter(is_exact).collect();
        let opening = &mut self.opening;
        let longest = if exact.is_empty() && due.len() > 1 { LONGEST_LAST_PAUSE } else { LONGEST_PAUSE };
        if now < opening.scheduler_active_at + QUIET && now < opening.stepped_at + longest {
            return;
        }
        opening.step_size = opening.step_size.max(exact.len().div_ceil(MOST_STEPS));
        let step =
            if exact.is_empty() { due.iter().collect() } else { exact[..opening.step_size.min(exact.len())].to_vec() };
        opening.step = step.into_iter().map(|launch| launch.name().to_owned()).collect();
    }

    /// The Launches that need wait no longer, for the rest of their batch or for anything else.
    fn due_to_open(&mut self, now: Timestamp) -> Vec<Arc<Launch>> {
        let mut batches = BTreeMap::<Batch, Vec<&Arc<Launch>>>::new();
        let mut up_since = HashMap::new();
        for launch in self.records.launches().filter(|launch| launch.in_flight()) {
            let name = launch.name();
            batches.entry(Batch::of(launch)).or_default().push(launch);
            if launch.phase() == Phase::Registered && self.fleet.is_up(launch) {
                up_since.insert(name.to_owned(), self.opening.up_since.get(name).copied().unwrap_or(now));
            }
        }
        let pods =
            self.cache.cluster.pods().values().take_while(|_| self.last_pass.daemons_wait && !up_since.is_empty());
        let newest_daemon =
            pods.filter(|pod| is_waiting(pod) && pod.is_node_bound()).filter_map(|pod| pod.meta.created_at).max();

        let patience = self.settings.open_wait;
        let waited = |launch: &Launch| up_since.get(launch.name()).is_some_and(|since| now - since >= patience);
        let clear = |launch: &Launch| {
            let is_clear =
                |node: &Arc<Node>| self.has_shed_taints(launch, node) && self.has_daemons(node, newest_daemon, now);
            up_since.contains_key(launch.name()) && self.fleet.hosts(launch).iter().all(is_clear)
        };
        let mut due = Vec::new();
        for (batch, launches) in batches {
            let begun = launches.iter().all(|launch| clear(launch)) || launches.iter().any(|launch| waited(launch));
            let held = || matches!(batch, Batch::Replacements(id) if !self.lets_replacements_open(id, now));
            if begun && !held() {
                due.extend(launches.into_iter().filter(|launch| clear(launch) || waited(launch)).cloned());
            }
        }
        self.opening.up_since = up_since;
        due
    }

    /// Whether only our own taint keeps the planned pods off the node.
    fn has_shed_taints(&self, launch: &Launch, node: &Node) -> bool {
        let listed = launch.offering().and_then(|offer| self.catalog.get(&offer.instance_type));
        node.taints.iter().all(|taint| {
            taint.key == keys::STARTING
                || taint.effect == effect::PREFER_NO_SCHEDULE
                || launch.spec.taints.iter().any(|lasting| lasting.key == taint.key)
                // Clouds taint accelerator nodes with the name of the resource, for good.
                || listed.is_some_and(|listed| amount(&listed.capacity, &taint.key) > 0)
        })
    }

    /// Whether the DaemonSets have taken their room, given when the newest of their waiting pods was made.
    fn has_daemons(&self, node: &Node, newest_waiting: Option<Timestamp>, now: Timestamp) -> bool {
        match cordoned_at(node) {
            // Creation times are in whole seconds.
            Some(at) => now >= at + DAEMON_LAG && newest_waiting.is_none_or(|created| created + 1000 < at),
            None => !self.last_pass.daemons_wait || !has_taint(node, keys::STARTING),
        }
    }

    pub(super) fn mark_open(&mut self, launch: &Launch, now: Timestamp) {
        self.enter(launch, Phase::Ready, now, "");
        self.records.edit(launch.name(), |status| status.opened_at = datetime(now));
        self.report(launch, EventType::Normal, "Ready", format!("opening {}", launch.nodes().join(", ")));
        self.operations.metrics().launch("ready");
        self.note_landing(launch, now);
        self.schedule.change(Instant::now());
    }
}
