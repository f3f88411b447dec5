//! The policy in service: where those who call it meet those who look after it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use bayplan_contract::{Context, Needs, Snapshot, Timestamp};
use bayplan_reconcile::{PlanRequest, Planned, PolicyRef};
use tokio::sync::{Notify, broadcast, watch};

use super::blame::{FailedCall, Failures, Task};
use super::track_record::Version;
use super::trial;
use super::workloads::WorkloadWatch;
use crate::kube::crds::rule_spec::RuleSpec;
use crate::sandbox::{self, Policy};

/// How far the shadows may fall behind before they skip passes.
const SHADOW_BACKLOG: usize = 4;

/// A policy with its settings, and how it has fared since it was put to work.
pub(crate) struct Serving {
    pub(crate) policy: Policy,
    /// What the controller knows it by.
    pub(crate) reference: Arc<PolicyRef>,
    /// In the order of the policy's.
    pub(super) rules: Vec<RuleSpec>,
    /// Why its planner is behind the host's, if it is.
    pub(super) planner_lag: Option<String>,
    workloads: WorkloadWatch,
    /// It has made a sound pass.
    pub(super) proved: AtomicBool,
    pub(super) failures: Failures,
}

impl Serving {
    pub(super) fn new(
        policy: Policy,
        version: Version,
        needs: Needs,
        planner_lag: Option<String>,
        workloads: WorkloadWatch,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let (id, digest) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), policy.digest().to_owned());
        let reference = Arc::new(PolicyRef { id, digest, settings: version.settings, group_by: needs.group_by });
        let (rules, (proved, failures)) =
            (version.rules.into_iter().map(|rule| rule.spec).collect(), Default::default());
        Arc::new(Self { policy, reference, rules, planner_lag, workloads, proved, failures })
    }

    /// Makes a whole pass, whichever policy it was asked of: pods are classified and grouped as this one needs. Blocks.
    pub(crate) fn plan(&self, request: &PlanRequest) -> Result<Planned, sandbox::Error> {
        let mut request = request.clone().with_workloads(self.workloads.latest());
        request.policy = self.reference.clone();
        request.run(&self.policy)
    }

    pub(crate) fn digest(&self) -> &str {
        &self.reference.digest
    }

    pub(crate) fn context(&self, now: Timestamp) -> Context {
        self.reference.context(now)
    }
}

/// A pass that the policy answered.
#[derive(Clone)]
pub(crate) struct Pass {
    pub(crate) serving: Arc<Serving>,
    pub(crate) request: Arc<PlanRequest>,
    pub(crate) planned: Arc<Planned>,
}

impl Pass {
    pub(super) fn snapshot(&self) -> &Snapshot {
        &self.planned.input.snapshot
    }

    pub(super) fn now(&self) -> Timestamp {
        self.planned.input.context.now
    }
}

/// The active policy of one term, and its passes.
#[derive(Clone)]
pub(crate) struct Active {
    serving: watch::Sender<Option<Arc<Serving>>>,
    latest: watch::Sender<Option<Pass>>,
    passes: broadcast::Sender<Pass>,
    verdicts: Arc<Notify>,
}

impl Active {
    pub(crate) fn new() -> Self {
        let (serving, latest, verdicts) = Default::default();
        Self { serving, latest, passes: broadcast::Sender::new(SHADOW_BACKLOG), verdicts }
    }

    /// The policy to call. None means hold.
    pub(crate) fn serving(&self) -> watch::Receiver<Option<Arc<Serving>>> {
        self.serving.subscribe()
    }

    /// The policy goes on serving until another has been found to do better.
    pub(crate) fn failed(&self, serving: &Serving, call: FailedCall) {
        serving.failures.add(call);
        self.verdicts.notify_one();
    }

    pub(crate) fn succeeded(&self, serving: &Serving, task: Task) {
        if serving.failures.clear(task) {
            self.verdicts.notify_one();
        }
    }

    pub(crate) fn passed(&self, pass: Pass) {
        if let Err(unsound) = trial::check_sound(&pass.planned.outcome) {
            self.failed(&pass.serving, FailedCall::of_plan(&unsound, pass.request.clone()));
        } else {
            self.succeeded(&pass.serving, Task::Plan);
            if !pass.serving.proved.swap(true, Ordering::Relaxed) {
                self.verdicts.notify_one();
            }
        }
        self.latest.send_replace(Some(pass.clone()));
        // Fails only while no shadow listens.
        let _ = self.passes.send(pass);
    }

    pub(crate) fn latest_pass(&self) -> watch::Receiver<Option<Pass>> {
        self.latest.subscribe()
    }

    pub(super) fn every_pass(&self) -> broadcast::Receiver<Pass> {
        self.passes.subscribe()
    }

    pub(super) fn set(&self, serving: Arc<Serving>) {
        self.serving.send_replace(Some(serving));
    }

    /// Resolves when a policy has proved itself, failed or recovered. For one waiter.
    pub(super) async fn verdict(&self) {
        self.verdicts.notified().await;
    }
}
