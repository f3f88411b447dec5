//! Compares a Launch with its machine and its Nodes, and takes the next step.

use std::fmt;
use std::sync::Arc;

use bayplan_contract::words::capacity::SPOT;
use bayplan_contract::{Duration, Timestamp};
use bayplan_objects::Node;

use super::{GiveBack, Launch, Launches, Phase, PricedOffering, Transition, orphans, report};
use crate::breakers::{Breakers, Setback, Workload};
use crate::calls::{LaunchCall, Purpose, Subject};
use crate::provider::MachineState;
use crate::turn::{Turn, datetime};
use crate::{Call, Count, Failure, Reason, Reply};

/// How long a failed Launch stays for people to see.
const FAILURE_SHOWN: Duration = 30_000;
/// How long a machine and its Node may seem to lack each other, as their watches differ in speed.
pub(super) const WATCH_SKEW: Duration = 30_000;
/// A kubelet that falls silent before its node opens is not still starting. This allows for a reboot.
const LONGEST_SILENCE: Duration = 240_000;

fn is_silent_since(node: &Node, time: Timestamp) -> bool {
    node.failing_conditions().any(|it| it.status == "Unknown" && it.since.is_some_and(|since| since <= time))
}

/// Why a machine that the provider accepted is given up.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum NeverJoined {
    MachineFailed(String),
    NotRegistered,
    NotReady,
    PartOfSlice { ready: usize, hosts: u32 },
}

impl fmt::Display for NeverJoined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MachineFailed(why) => write!(f, "the machine failed: {why}"),
            Self::NotRegistered => f.write_str("its node did not join in time"),
            Self::NotReady => f.write_str("its node did not become Ready in time"),
            Self::PartOfSlice { ready, hosts } => write!(f, "only {ready} of its {hosts} hosts came up in time"),
        }
    }
}

/// What a Launch calls for.
enum Step {
    Wait,
    Take(Transition),
    Request,
    SoldOut(String),
    /// Give the machine back, and only then move on, so that two never run at once.
    Abandon(NeverJoined),
    RemoveMachine,
    Erase,
}

/// `nodeless_for` is how long it has been Ready with no Node.
fn next_step(launch: &Launch, nodeless_for: Option<Duration>, cx: &Turn) -> Step {
    let (cluster, id, spec) = (cx.cluster, launch.machine_id(), &launch.spec);
    let registered = cluster.hosts(&id).count();
    let in_phase_for = cx.now.saturating_sub(launch.since());
    let has_died =
        || spec.slice.is_none() && cluster.hosts(&id).any(|node| is_silent_since(node, cx.now - LONGEST_SILENCE));
    // The others of its gang are paid for meanwhile, so all its phases and attempts share one timeout.
    let waited = if spec.gang.is_some() { cx.now.saturating_sub(launch.decided_at()) } else { in_phase_for };
    let overdue = waited >= cx.settings.join_timeout || launch.phase() == Phase::Registered && has_died();
    let holds_work = || launch.holds_work(cx);
    // GKE repairs a slice by recreating all of its nodes.
    let patience = if spec.slice.is_some() { cx.settings.join_timeout } else { WATCH_SKEW };
    let give_back = |cause| Step::Take(Transition::GiveBack(cause));

    match (launch.phase(), cluster.machines.get(&id).map(|machine| &machine.state)) {
        (Phase::Failed, None) if in_phase_for < FAILURE_SHOWN && !launch.is_deleted() => Step::Wait,
        (Phase::Removing | Phase::Failed, None) => Step::Erase,
        (Phase::Removing | Phase::Failed, Some(MachineState::Leaving)) => Step::Wait,
        // A pod that tolerates our taint has come since the last look, perhaps while nobody led.
        (Phase::Removing | Phase::Failed, Some(MachineState::Running)) if holds_work() => Step::Take(Transition::Keep),
        (Phase::Removing | Phase::Failed, Some(_)) => Step::RemoveMachine,

        // A registered node outlives its record, and is adopted again if the CRD is still there.
        _ if launch.is_deleted() && (registered > 0 || spec.adopted) => Step::Erase,
        _ if launch.is_deleted() => Step::Take(Transition::Failed("it was deleted before its node registered".into())),

        (Phase::Recorded, None) if spec.adopted => Step::Erase,
        (Phase::Recorded, None) if overdue => {
            Step::Take(Transition::Failed(format!("it could not be requested in time: {}", launch.status.message)))
        }
        (Phase::Recorded, None) => Step::Request,
        (Phase::Recorded, Some(_)) => Step::Take(Transition::Requested),

        (Phase::Requested | Phase::Registered, Some(MachineState::NoCapacity(why))) => Step::SoldOut(why.clone()),
        (Phase::Requested, None | Some(MachineState::Leaving)) if registered == 0 => {
            Step::SoldOut("the machine vanished before its node registered".to_owned())
        }
        (Phase::Requested | Phase::Registered, Some(MachineState::Failed(why))) => {
            Step::Abandon(NeverJoined::MachineFailed(why.clone()))
        }
        (_, None) => give_back(GiveBack::MachineGone),
        (_, Some(MachineState::Leaving)) => give_back(GiveBack::TakenBack),

        (Phase::Requested, _) if registered >= spec.hosts as usize => Step::Take(Transition::Registered),
        (Phase::Registered, _) if overdue && !cluster.is_up(launch) && holds_work() => Step::Take(Transition::Opened),
        (Phase::Requested | Phase::Registered, _) if overdue && !cluster.is_up(launch) => {
            Step::Abandon(match spec.hosts {
                1 if registered == 0 => NeverJoined::NotRegistered,
                1 => NeverJoined::NotReady,
                hosts => NeverJoined::PartOfSlice { ready: cluster.count_hosts(launch, |it| !it.down), hosts },
            })
        }
        (Phase::Ready, _) if nodeless_for >= Some(patience) => give_back(GiveBack::NodeDeleted),
        _ => Step::Wait,
    }
}

impl Launches {
    pub(super) fn advance(&mut self, name: &str, breakers: &mut Breakers, cx: &mut Turn) {
        self.note_hosts(name, cx);
        let subject = Subject::Launch(name.to_owned());
        let Some(record) = self.records.notes(name) else { return };
        let launch = Arc::clone(&record.launch);
        let is_nodeless = launch.phase() == Phase::Ready && launch.status.nodes.is_empty();
        record.nodeless_since = record.nodeless_since.or(Some(cx.now)).filter(|_| is_nodeless);
        let is_listed = cx.cluster.machines.is_listed_since(record.needs_list_since);
        if !record.is_durable() || record.erased || !is_listed || cx.calls.is_running(&subject) {
            return;
        }
        match next_step(&launch, record.nodeless_since.map(|since| cx.now - since), cx) {
            Step::Wait if launch.phase() == Phase::Ready && !is_nodeless => drop(self.records.active.remove(name)),
            Step::Wait => {}
            Step::Take(transition) => {
                match (&transition, launch.offering().map(PricedOffering::choice)) {
                    (Transition::Registered, Some(choice)) => breakers.came_up(&choice),
                    // Only on spot does that tell of a shortage.
                    (Transition::GiveBack(GiveBack::TakenBack), Some(choice)) if choice.capacity_type == SPOT => {
                        breakers.set_back(choice, Setback::Interrupted, cx.now)
                    }
                    _ => {}
                }
                self.transition(&launch, transition, cx);
            }
            Step::Request => self.request(&launch, breakers, cx),
            Step::SoldOut(why) => self.sold_out(&launch, &why, breakers, cx),
            Step::Abandon(why) => {
                call_on(&launch, LaunchCall::Abandon(why), Call::RemoveMachine(launch.machine_id()), cx)
            }
            Step::RemoveMachine => drop(orphans::remove_machine(launch.machine_id(), cx)),
            Step::Erase => call_on(&launch, LaunchCall::Delete, Call::DeleteLaunch(Arc::clone(&launch)), cx),
        }
    }

    /// Records its Nodes, and what was really bought.
    fn note_hosts(&mut self, name: &str, cx: &mut Turn) {
        let Some(launch) = self.get(name).cloned() else { return };
        let (cluster, id) = (cx.cluster, launch.machine_id());
        if !cluster.machines.hosts(&id).eq(&launch.status.nodes) {
            self.records.edit(name, |status| status.nodes = cluster.machines.hosts(&id).cloned().collect());
        }
        let bought = cluster.machines.get(&id).and_then(|machine| machine.choice.as_ref());
        let meant = launch.offering().map(PricedOffering::choice);
        if let Some(choice) = bought.filter(|&choice| meant.as_ref() != Some(choice)) {
            let listed = launch.spec.offerings.iter().find(|offering| offering.choice() == *choice).cloned();
            let offering = listed.unwrap_or_else(|| PricedOffering::new(choice, cluster.catalog.price(choice)));
            self.records.edit(name, |status| status.offering = Some(offering));
        }
        if launch.spec.slice.is_some() && launch.phase() == Phase::Ready {
            let broken_since = launch.status.broken_since.or(datetime(cx.now)).filter(|_| !cluster.is_up(&launch));
            cx.out.replan |= self.records.edit(name, |status| status.broken_since = broken_since);
        }
    }

    pub(super) fn sold_out(&mut self, launch: &Arc<Launch>, why: &str, breakers: &mut Breakers, cx: &mut Turn) {
        cx.count(Count::Launch("stock-out"));
        let offering = launch.offering().map(PricedOffering::to_string).unwrap_or_default();
        self.try_next(launch, Setback::SoldOut, format!("{offering} is sold out: {why}"), breakers, cx);
    }

    pub(super) fn abandoned(
        &mut self,
        launch: &Arc<Launch>,
        why: &NeverJoined,
        reply: Result<Reply, Failure>,
        breakers: &mut Breakers,
        cx: &mut Turn,
    ) -> Result<(), Failure> {
        super::orphans::gone(reply)?;
        cx.count(Count::Launch("never-joined"));
        if self.is_unchanged(launch) {
            self.try_next(launch, Setback::NeverJoined, why.to_string(), breakers, cx);
        }
        Ok(())
    }

    /// Avoids the present offering for a while, and moves to the next.
    fn try_next(
        &mut self,
        launch: &Arc<Launch>,
        setback: Setback,
        why: String,
        breakers: &mut Breakers,
        cx: &mut Turn,
    ) {
        launch.offering().into_iter().for_each(|offering| breakers.set_back(offering.choice(), setback, cx.now));
        let Some((attempt, offering)) = self.fallback(launch, breakers.setbacks(), cx) else {
            let pods = launch.spec.pods.iter().filter_map(|pod| cx.cluster.cache.pod(&pod.name));
            breakers.launch_failed(
                launch.spec.hosts,
                launch.spec.decided_at,
                pods.map(|pod| Workload::of(pod)).collect(),
                cx.now,
            );
            self.transition(launch, Transition::Failed(format!("{why}; no alternative is left")), cx);
            return;
        };
        let is_same_zone = launch.offering().is_some_and(|failed| failed.zone == offering.zone);
        let is_poor_bet = || {
            is_same_zone && cx.cluster.catalog.choices().any(|other| other.zone != offering.zone)
                || breakers.setbacks().has_failed_twice(&offering.choice(), cx.now)
        };
        // Each try takes long. A new plan can split the pods over other sizes, or spread them over other zones.
        if setback == Setback::NeverJoined && (launch.spec.gang.is_some() || is_poor_bet()) {
            report(launch, Reason::NeverJoined, format!("{why}; planning again"), cx);
            self.transition(launch, Transition::Failed(why), cx);
            return;
        }
        let reason = if setback == Setback::NeverJoined { Reason::NeverJoined } else { Reason::StockOut };
        report(launch, reason, format!("{why}; trying {offering}"), cx);
        self.transition(launch, Transition::Retry { attempt, offering, why }, cx);
    }
}

pub(super) fn call_on(launch: &Arc<Launch>, purpose: LaunchCall, call: Call, cx: &mut Turn) {
    cx.call(Subject::Launch(launch.name.clone()), Purpose::Launch(Arc::clone(launch), purpose), call);
}
