//! Checks what must hold of every run. It reads the modelled world and the stored Launches, never the
//! controller's own state, and shares no logic with it.

mod calm;
mod capacity;
mod evictions;
mod machines;
mod market;
mod pools;
mod rest;
mod ruled;

use std::collections::BTreeMap;

use bayplan_contract::{Duration, Timestamp};
use bayplan_objects::Object;
use bayplan_reconcile::Settings;

pub(crate) use self::ruled::Ruled;
use crate::agenda::Agenda;
use crate::api::{Api, Change};
use crate::cloud::Cloud;
use crate::kubelets::Kubelets;
use crate::scheduler::Layout;
use crate::workloads::Workloads;
use crate::{Invariant, Violation};

pub(crate) const AUDIT_PERIOD: Duration = MINUTE;
const MINUTE: Duration = 60_000;
/// A pod of a lower priority is promised no node.
const EXPENDABLE_BELOW: i32 = -10;
const HOUR: Duration = 60 * MINUTE;
/// No call can be made on condition that other objects are unchanged, so what happened this late may not have been seen.
const UNSEEN: Duration = 15_000;

/// The world, to look at.
pub(crate) struct View<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) agenda: &'a Agenda,
    pub(crate) api: &'a Api,
    pub(crate) cloud: &'a Cloud,
    pub(crate) kubelets: &'a Kubelets,
    pub(crate) layout: &'a Layout,
    pub(crate) workloads: &'a Workloads,
    pub(crate) ruled: &'a Ruled,
    /// Since when each waiting pod has.
    pub(crate) waiting: &'a BTreeMap<String, Timestamp>,
}

/// What a check has found.
type Breach = (Invariant, String);

/// When things happened within the last hour, by what they happened to.
#[derive(Default)]
struct Hourly(BTreeMap<String, Vec<Timestamp>>);

impl Hourly {
    /// Counts one more, and returns how many that makes.
    fn count(&mut self, subject: &str, now: Timestamp) -> usize {
        let times = self.0.entry(subject.to_owned()).or_default();
        times.retain(|time| now - time < HOUR);
        times.push(now);
        times.len()
    }
}

pub(crate) struct Auditor {
    pub(crate) calm: calm::Calm,
    pub(crate) violations: Vec<Violation>,
    evictions: evictions::Evictions,
    machines: machines::Machines,
    rest: rest::Rest,
    capacity: capacity::Capacity,
}

impl Auditor {
    pub(crate) fn new(start: Timestamp) -> Self {
        let (violations, evictions, machines, rest, capacity) = Default::default();
        Self { calm: calm::Calm::new(start), violations, evictions, machines, rest, capacity }
    }

    fn report(&mut self, breaches: impl IntoIterator<Item = Breach>, view: &View) {
        for (invariant, detail) in breaches {
            if self.violations.iter().all(|earlier| earlier.invariant != invariant) {
                self.violations.push(Violation {
                    at: view.agenda.elapsed(),
                    invariant,
                    detail,
                    trace: view.agenda.trace(),
                });
            }
        }
    }

    /// After each write.
    pub(crate) fn observe(&mut self, change: &Change, view: &View) {
        match change {
            Change::Object(before, after) => {
                if let Some(Object::Pod(pod)) = after.as_ref().or(before.as_ref()) {
                    let before = if let Some(Object::Pod(before)) = before { Some(&**before) } else { None };
                    let after = after.as_ref().map(|_| &**pod);
                    self.evictions.pod_changed(before, after, view);
                    self.machines.pod_changed(before, after, view);
                    self.rest.pod_changed(pod, view);
                    if pod.is_done() {
                        self.calm.change(view.agenda.now);
                    }
                }
            }
            Change::Launch(before, Some(after)) => {
                let breaches = self.machines.launch_changed(before.as_deref(), after, &self.calm, view);
                let opens =
                    after.status.opened_at.is_some() && before.as_ref().is_some_and(|it| it.status.opened_at.is_none());
                self.report(breaches.into_iter().chain(opens.then(|| capacity::opening(after, view)).flatten()), view);
            }
            Change::Launch(_, None) => {}
        }
    }

    /// Before an eviction that the API server allows.
    pub(crate) fn evicting(&mut self, pod: &bayplan_objects::Pod, view: &View) {
        let breaches = self.evictions.check(pod, view);
        let unsettled = rest::unsettled(&format!("{} is evicted", pod.key()), &self.calm, view);
        self.report(breaches.into_iter().chain(unsettled), view);
    }

    /// After the cloud has accepted a new machine.
    pub(crate) fn bought(&mut self, id: &str, view: &View) {
        self.report(machines::over_limit(id, &self.calm, view), view);
        self.report(capacity::bought(id, &self.calm, view), view);
    }

    /// After the controller has written the status of what was `before`.
    pub(crate) fn answered(&mut self, before: &Object, view: &View) {
        self.report(capacity::answered(before, view), view);
    }

    /// Before the cloud is told to take a machine back.
    pub(crate) fn giving_back(&mut self, id: &str, view: &View) {
        self.rest.giving_back(id, view);
        let breaches = self.machines.giving_back(id, view);
        self.report(breaches, view);
    }

    /// Before the controller writes to a Node.
    pub(crate) fn patching(&mut self, node: &str, view: &View) {
        let is_foreign = view.api.node(node).is_some() && view.cloud.of_node(node).is_none();
        self.report(is_foreign.then(|| (Invariant::Protection, format!("foreign node {node} is patched"))), view);
    }

    /// Each [`AUDIT_PERIOD`].
    pub(crate) fn inspect(&mut self, view: &View) {
        let is_open = |invariant| self.violations.iter().all(|earlier| earlier.invariant != invariant);
        let mut breaches = self.machines.inspect(&self.calm, view);
        breaches.extend(is_open(Invariant::PodsRun).then(|| self.rest.stranded_pod(&self.calm, view)).flatten());
        breaches.extend(is_open(Invariant::NodesGo).then(|| self.rest.overdue_node(&self.calm, view)).flatten());
        breaches.extend(self.capacity.inspect(&mut self.rest, &self.calm, view));
        self.report(breaches, view);
    }
}
