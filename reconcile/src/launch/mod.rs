//! Launches: their records, their way to an open node and back, and the machines and Nodes that go with them.

mod fallback;
mod gangs;
mod lifecycle;
mod marks;
mod orphans;
mod persist;
mod phases;
mod record;
mod records;
mod request;
mod stock;
mod tenants;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use bayplan_contract::{DaemonSet, Duration, keys};
use bayplan_objects::{Node, Pod};

use crate::breakers::Breakers;
use crate::calls::{LaunchCall, Subject};
use crate::cluster::{ClusterState, Touched, is_closed, no_schedule};
use crate::provider::MachineState;
use crate::turn::{Turn, datetime};
use crate::{Count, Failure, Reason, Regarding, Reply};
pub(crate) use fallback::{doubts, suspicions};
pub(crate) use lifecycle::NeverJoined;
pub(crate) use orphans::removed as machine_removed;
pub(crate) use phases::{GiveBack, Transition};
pub(crate) use record::MOST_OFFERINGS;
pub use record::{
    CORDONED, Destination, FINALIZER, Gang, LAUNCH_LABEL, Launch, LaunchSpec, LaunchStatus, NodeTaint, Phase,
    PlannedPod, PricedOffering, Removal, Stored,
};
pub(crate) use request::node_class;
pub(crate) use tenants::{is_evictable_daemon, tolerates_leaving};

/// `kubectl delete` waits until it sees the name gone, and an adoption would bring that back at once.
const NAME_STAYS_FREE: Duration = 3000;
/// What the message of an overdue Launch starts with.
const OVERDUE: &str = "overdue. ";
/// In characters. The rest of that message comes from the policy.
const LONGEST_MESSAGE: usize = 1024;

#[derive(Default)]
pub(crate) struct Launches {
    records: records::Records,
    orphans: orphans::Orphans,
    marks: marks::Marks,
    /// The DaemonSets, as of the last pass.
    pub(crate) daemon_sets: Vec<DaemonSet>,
    /// The keys of the pods that a NoExecute taint will evict, by the policy's word in the last pass.
    pub(crate) expelled: BTreeSet<String>,
    /// The nodes whose price a reservation or a commitment may cover, as of the last pass.
    pub(crate) prepaid: HashSet<String>,
}

/// What the other parts may ask.
impl Launches {
    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Launch>> {
        self.records.get(name).map(|record| &record.launch)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<Launch>> {
        self.records.all().map(|record| &record.launch)
    }

    pub(crate) fn in_flight(&self) -> impl Iterator<Item = &Arc<Launch>> {
        self.records.active.iter().filter_map(|name| self.get(name)).filter(|launch| launch.in_flight())
    }

    /// Those whose machines the cloud is taking back.
    pub(crate) fn taken_back<'a>(&'a self, cluster: &'a ClusterState) -> impl Iterator<Item = &'a Arc<Launch>> {
        let is_going = |launch: &Launch| {
            cluster.machines.get(&launch.machine_id()).is_some_and(|machine| machine.state == MachineState::Leaving)
        };
        let active = self.records.active.iter().filter_map(|name| self.get(name));
        active.filter(move |launch| launch.phase() == Phase::Removing && is_going(launch))
    }

    /// The id of each removal that is under way.
    pub(crate) fn removals(&self) -> impl Iterator<Item = &String> {
        self.records.removals().keys()
    }

    pub(crate) fn drained_by(&self, removal: &str) -> impl Iterator<Item = &Arc<Launch>> {
        self.records.removals().get(removal).into_iter().flatten().filter_map(|name| self.get(name))
    }

    pub(crate) fn has_removal(&self, id: &str) -> bool {
        self.records.removals().contains_key(id)
    }

    pub(crate) fn is_durable(&self, name: &str) -> bool {
        self.records.get(name).is_some_and(records::Record::is_durable)
    }

    pub(crate) fn of_node(&self, node: &str, cluster: &ClusterState) -> Option<&Arc<Launch>> {
        self.records.of_machine(cluster.machines.of_node(node)?).map(|record| &record.launch)
    }

    pub(crate) fn is_leaving(&self, node: &str, cluster: &ClusterState) -> bool {
        match self.of_node(node, cluster) {
            Some(launch) => !launch.is_staying(),
            None => cluster.machines.of_node(node).is_some_and(|machine| self.orphans.is_discarded(machine)),
        }
    }

    /// Whether the pod will have to leave the node that it is bound to.
    pub(crate) fn is_displaced(&self, pod: &Pod, cluster: &ClusterState) -> bool {
        self.is_leaving(&pod.node, cluster)
            || cluster.cache.node(&pod.node).is_none()
            || !self.expelled.is_empty() && self.expelled.contains(&pod.key())
    }

    /// Whether the starting taint keeps any DaemonSet off a node.
    pub(crate) fn daemons_wait(&self) -> bool {
        self.daemon_sets.iter().any(|each| each.shape.untolerated(&[no_schedule(keys::STARTING)]).is_some())
    }

    /// Whether a node of ours cannot run pods yet, but is expected to.
    pub(crate) fn is_starting(&self, node: &Node, cx: &Turn) -> bool {
        let Some(launch) = self.of_node(&node.meta.name, cx.cluster) else { return false };
        let young = launch.status.opened_at.is_some_and(|at| cx.now - at.as_millisecond() < cx.settings.join_timeout);
        launch.in_flight() || is_closed(node) || young && cx.cluster.readiness(node, launch).is_being_set_up()
    }

    /// How many Launches, machines and Nodes the next round will look at.
    pub(crate) fn backlog(&self) -> usize {
        self.records.active.len() + self.orphans.len() + self.marks.len()
    }
}

/// What they may do.
impl Launches {
    /// Enters a new Launch, which is written in the next round.
    pub(crate) fn record(&mut self, name: &str, spec: LaunchSpec, phase: Phase, cx: &mut Turn) {
        let offering = spec.offerings.first().cloned();
        let status = LaunchStatus { phase, since: datetime(cx.now), offering, ..LaunchStatus::default() };
        self.records.add(Launch { name: name.to_owned(), stored: None, spec, status }, crate::CallId(0));
        cx.want_round();
    }

    /// Moves a Launch on, if its phase allows that, and says so to those who watch.
    pub(crate) fn transition(&mut self, launch: &Arc<Launch>, transition: Transition, cx: &mut Turn) {
        let mut taken = false;
        self.records.edit(&launch.name, |status| taken = status.apply(transition.clone(), cx.now));
        if !taken {
            return;
        }
        tracing::debug!(launch = launch.name, ?transition);
        cx.want_round();
        let is_planned = matches!(transition, Transition::Opened | Transition::GiveBack(GiveBack::Drained(_)));
        match transition {
            Transition::Requested | Transition::Registered | Transition::Evict => return,
            Transition::Retry { .. } => {}
            Transition::Opened => {
                report(launch, Reason::Ready, format!("opening {}", launch.status.nodes.join(", ")), cx);
                cx.count(Count::Launch("ready"));
            }
            Transition::Failed(why) => {
                report(launch, Reason::Failed, why, cx);
                cx.count(Count::Launch("failed"));
            }
            Transition::Drain(removal) => {
                let note = format!("{}: {} (policy {})", removal.cause, removal.reason, removal.policy_digest);
                report_with_nodes(launch, Reason::Draining, note, cx);
                return cx.count(Count::Removal("started"));
            }
            Transition::Undo { why, .. } => {
                report_with_nodes(launch, Reason::DrainUndone, why, cx);
                cx.count(Count::Removal("undone"));
            }
            Transition::GiveBack(cause) => {
                report(launch, Reason::Removing, cause.to_string(), cx);
                if matches!(cause, GiveBack::Drained(_)) {
                    cx.count(Count::Removal("done"));
                }
            }
            Transition::Keep => report(launch, Reason::Kept, "a pod arrived before it was given back".to_owned(), cx),
        }
        cx.out.review = true;
        cx.out.replan |= !is_planned;
    }

    /// Says what holds a node that should go.
    pub(crate) fn set_overdue(&mut self, launch: &Arc<Launch>, sentence: &str, cx: &mut Turn) {
        let sentence: String = sentence.chars().take(LONGEST_MESSAGE).collect();
        let message = [OVERDUE, &sentence].concat();
        if launch.phase() == Phase::Ready && self.records.edit(&launch.name, |status| status.message = message) {
            report_with_nodes(launch, Reason::Overdue, sentence, cx);
            cx.want_round();
        }
    }

    /// Takes that back, except where a node `is_overdue` still.
    pub(crate) fn clear_overdue(&mut self, is_overdue: impl Fn(&str) -> bool, cx: &mut Turn) {
        let is_past = |it: &LaunchStatus| it.message.starts_with(OVERDUE) && !it.nodes.iter().any(|it| is_overdue(it));
        for launch in Vec::from_iter(self.all().filter(|launch| is_past(&launch.status)).cloned()) {
            self.records.edit(&launch.name, |status| status.message.clear());
            cx.want_round();
        }
    }

    /// Takes in what the watch shows. Returns whether the Launch is new to us.
    pub(crate) fn observe(&mut self, launch: Launch, cx: &mut Turn) -> bool {
        let is_new = !self.records.knows(&launch);
        if is_new {
            self.records.add(launch, cx.calls.next_id());
            (cx.out.replan, cx.out.relist) = (true, true);
        } else {
            self.records.watched(launch);
        }
        cx.want_round();
        is_new
    }

    pub(crate) fn forget(&mut self, name: &str) {
        self.records.remove(name);
    }

    pub(crate) fn retain_listed(&mut self, names: &HashSet<String>) {
        self.records.retain_listed(names);
    }

    /// The first half of a round: moves each Launch on, and deals with machines that have none.
    pub(crate) fn reconcile(&mut self, touched: Touched, breakers: &mut Breakers, cx: &mut Turn) {
        touched.nodes.iter().for_each(|node| self.marks.check(node));
        for machine in touched.machines {
            let name = self.records.of_machine(&machine).map(|record| record.launch.name.clone());
            self.records.active.extend(name);
            self.records.touched.insert(machine);
        }
        for name in self.records.active.clone() {
            self.advance(&name, breakers, cx);
        }
        self.give_back_broken_gangs(cx);
        self.follow_touched(cx.cluster);
        for (name, spec, phase) in self.orphans.reconcile(&self.records, cx) {
            self.record(&name, spec, phase, cx);
        }
    }

    /// The second half: makes the Nodes and the API server agree with the records.
    pub(crate) fn write(&mut self, breakers: &Breakers, cx: &mut Turn) {
        let unopened: Vec<_> = self.in_flight().map(|launch| launch.machine_id()).collect();
        self.records.touched.extend(unopened.into_iter().chain(self.orphans.ids().cloned()));
        self.follow_touched(cx.cluster);
        self.mark_nodes(cx);
        self.persist(breakers, cx);
    }

    fn follow_touched(&mut self, cluster: &ClusterState) {
        for machine in std::mem::take(&mut self.records.touched) {
            cluster.machines.hosts(&machine).for_each(|node| self.marks.check(node));
            if self.records.of_machine(&machine).is_none() && cluster.machines.get(&machine).is_some() {
                self.orphans.suspect(machine);
            }
        }
    }

    /// Takes in the end of a call that was made when the Launch was as `launch` is.
    pub(crate) fn replied(
        &mut self,
        (launch, call): (Arc<Launch>, LaunchCall),
        reply: Result<Reply, Failure>,
        breakers: &mut Breakers,
        cx: &mut Turn,
    ) -> Result<(), Failure> {
        if let (LaunchCall::Request | LaunchCall::Abandon(_), Some(record)) = (&call, self.records.notes(&launch.name))
        {
            (record.needs_list_since, cx.out.relist) = (cx.calls.next_id(), true);
        }
        match call {
            LaunchCall::Create => self.created(&launch, reply, breakers, cx),
            LaunchCall::Save => self.saved(&launch, reply),
            LaunchCall::Delete => reply.map(|_| {
                self.records.mark_erased(&launch);
                if launch.is_deleted() {
                    cx.calls.rest(Subject::Launch(launch.name.clone()), cx.now + NAME_STAYS_FREE);
                }
            }),
            LaunchCall::Request => self.requested(&launch, reply, breakers, cx),
            LaunchCall::Abandon(why) => self.abandoned(&launch, &why, reply, breakers, cx),
        }
    }

    /// Whether a Launch is still where it was when a call on it began.
    fn is_unchanged(&self, earlier: &Launch) -> bool {
        let stage = |launch: &Launch| (launch.phase(), launch.status.attempt);
        self.get(&earlier.name).is_some_and(|launch| stage(launch) == stage(earlier))
    }
}

/// Logs a step, and publishes it as an Event on the Launch.
fn report(launch: &Arc<Launch>, reason: Reason, note: String, cx: &mut Turn) {
    if reason.is_warning() {
        tracing::warn!(launch = launch.name, "{}: {note}", reason.as_str());
    } else {
        tracing::info!(launch = launch.name, "{}: {note}", reason.as_str());
    }
    cx.event(Regarding::Launch(Arc::clone(launch)), reason, note);
}

fn report_with_nodes(launch: &Arc<Launch>, reason: Reason, note: String, cx: &mut Turn) {
    for node in cx.cluster.hosts(&launch.machine_id()) {
        cx.event(Regarding::Node(Arc::clone(node)), reason, note.clone());
    }
    report(launch, reason, note, cx);
}
