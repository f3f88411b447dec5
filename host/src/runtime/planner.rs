//! Puts the controller's questions to the policy, off the loop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use bayplan_pass::Plan;
use bayplan_reconcile::{Input, JudgeRequest, Judged, PlanRequest, Planned, PolicyRef};
use tokio::sync::watch;

use crate::blocking::unblock;
use crate::output;
use crate::policy::{Active, FailedCall, Pass, Serving, Task};
use crate::recording::Recorder;

pub(super) struct Planner {
    active: Active,
    offered: watch::Receiver<Option<Arc<Serving>>>,
    /// The policy that the controller was last told of.
    serving: Option<Arc<Serving>>,
    /// The last pass that was asked for. There is one at a time.
    asked: Option<Arc<PlanRequest>>,
    recorder: Option<Arc<Recorder>>,
}

impl Planner {
    pub(super) fn new(active: Active, recorder: Option<Arc<Recorder>>) -> Self {
        let mut offered = active.serving();
        offered.mark_changed();
        Self { offered, active, serving: None, asked: None, recorder }
    }

    /// Resolves when [`Self::switch_policy`] may have news. Safe to cancel.
    pub(super) async fn policy_changed(&mut self) {
        // Cannot fail, as `active` holds the sender.
        let _ = self.offered.changed().await;
    }

    /// Takes up the policy that is on offer, and returns it if it is another.
    pub(super) fn switch_policy(&mut self) -> Option<Option<Arc<PolicyRef>>> {
        let offered = self.offered.borrow_and_update();
        if offered.as_ref().map(Arc::as_ptr) == self.serving.as_ref().map(Arc::as_ptr) {
            return None;
        }
        self.serving.clone_from(&offered);
        Some(offered.as_ref().map(|serving| serving.reference.clone()))
    }

    /// Also says how long it took.
    pub(super) fn plan(&mut self, request: PlanRequest) -> impl Future<Output = Result<(Input, Duration)>> + use<> {
        let request = self.asked.insert(Arc::new(request)).clone();
        let (asker, recorder) = (self.asker(&request.policy), self.recorder.clone());
        unblock(move || {
            let started = Instant::now();
            let planned = asker.plan(request);
            let took = started.elapsed();
            if let Some((recorder, planned)) = recorder.zip(planned.as_ref())
                && let Err(error) = recorder.record(&planned.input, &planned.policy, &planned.outcome.decisions)
            {
                tracing::warn!("cannot record the pass: {error:#}");
            }
            Ok((Input::Planned(planned.map(Arc::new)), took))
        })
    }

    pub(super) fn judge(&self, request: JudgeRequest) -> impl Future<Output = Result<Input>> + use<> {
        let asker = self.asker(&request.policy);
        unblock(move || Ok(Input::Judged(asker.judge(request))))
    }

    pub(super) fn passed(&mut self, planned: Arc<Planned>) {
        if let Some((serving, request)) = self.find(&planned.policy).zip(self.asked.take()) {
            self.active.passed(Pass { serving, request, planned });
        }
    }

    fn find(&self, policy: &PolicyRef) -> Option<Arc<Serving>> {
        self.serving.clone().filter(|serving| serving.reference.id == policy.id)
    }

    fn asker(&self, policy: &PolicyRef) -> Asker {
        Asker { serving: self.find(policy), active: self.active.clone() }
    }
}

/// Asks one question of a policy. If that fails, it hands the question on to be put to the earlier policies.
struct Asker {
    serving: Option<Arc<Serving>>,
    active: Active,
}

impl Asker {
    /// A plan that is answered succeeds only once it has been found sound, in [`Active::passed`].
    fn plan(self, request: Arc<PlanRequest>) -> Option<Planned> {
        let serving = self.serving?;
        let answer = serving.plan(&request);
        answer.map_err(|error| self.active.failed(&serving, FailedCall::of_plan(&error, request))).ok()
    }

    fn judge(self, request: JudgeRequest) -> Option<Judged> {
        let serving = self.serving?;
        let answer = request.clone().run(&serving.policy);
        let replay = move |other: &Serving| {
            let mut request = request.clone();
            request.policy = other.reference.clone();
            Ok(request.run(&other.policy).map(drop)?)
        };
        match &answer {
            Ok(_) => self.active.succeeded(&serving, Task::JudgeChanges),
            Err(error) => self.active.failed(&serving, FailedCall::new(Task::JudgeChanges, error, replay)),
        }
        answer.ok()
    }
}

/// Writes each plan of a dry run as one line of JSON, if it differs from the last. A slow reader misses some.
pub(super) async fn print_plans(mut passes: watch::Receiver<Option<Pass>>) -> Result<()> {
    let mut printed = String::new();
    loop {
        passes.changed().await?;
        let Some(Pass { planned, .. }) = passes.borrow_and_update().clone() else { continue };
        let print = move || {
            let line = serde_json::to_string(&Plan::new(&planned.input, &planned.outcome, &planned.policy.digest))?;
            if line != printed {
                output::print(format_args!("{line}\n"))?;
            }
            Ok(line)
        };
        printed = unblock(print).await?;
    }
}
