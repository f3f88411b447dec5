//! The loop: it hands each input to the controller, and starts each effect. It waits for nothing else.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bayplan_reconcile::breakers::stored::Data;
use bayplan_reconcile::{Effect, Input, Settings, State};
use futures::FutureExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::calls::Caller;
use super::clock::SteadyClock;
use super::planner::Planner;
use super::reporter::Reporter;
use super::tasks::Tasks;
use crate::clock;
use crate::kube::election::Term;
use crate::telemetry::dump::CacheRequest;

pub(super) struct Driver {
    state: State,
    clock: SteadyClock,
    wake_at: Option<Instant>,
    caller: Caller,
    planner: Planner,
    reporter: Reporter,
    /// Calls and judgements, each of which ends in its answer.
    answers: Tasks<Result<Input>>,
    plans: Tasks<Result<(Input, Duration)>>,
    /// How long the latest plan took.
    plan_time: Duration,
}

impl Driver {
    pub(super) fn new(
        settings: Arc<Settings>,
        stored: Data,
        term: Term,
        caller: Caller,
        planner: Planner,
        reporter: Reporter,
    ) -> Self {
        let now = clock::now();
        Self {
            state: State::new(settings, stored, fastrand::u64(..), now),
            clock: SteadyClock::new(now),
            wake_at: Some(Instant::now()),
            caller,
            planner,
            reporter,
            answers: Tasks::new(term.clone()),
            plans: Tasks::new(term),
            plan_time: Duration::ZERO,
        }
    }

    /// Runs until it is dropped, or a task panics.
    pub(super) async fn run(
        mut self,
        mut news: mpsc::Receiver<Input>,
        cache_requests: &mut mpsc::Receiver<CacheRequest>,
    ) -> Result<()> {
        loop {
            let input = tokio::select! {
                Some(input) = news.recv() => input,
                answer = self.answers.next() => answer??,
                plan = self.plans.next() => {
                    let input;
                    (input, self.plan_time) = plan??;
                    input
                }
                () = sleep_until(self.wake_at.unwrap_or_else(Instant::now)), if self.wake_at.is_some() => {
                    self.wake_at = None;
                    Input::Wake
                }
                () = self.planner.policy_changed() => Input::Wake,
                Some(request) = cache_requests.recv() => {
                    // Whoever asked may have given up.
                    let _ = request.send(self.state.cluster().clone());
                    continue;
                }
            };
            // First, so that nothing is done on the word of a policy that has been replaced.
            if let Some(policy) = self.planner.switch_policy() {
                self.reporter.health.set_has_policy(policy.is_some());
                self.step(Input::Policy(policy));
            }
            self.step(input);
        }
    }

    fn step(&mut self, input: Input) {
        for effect in self.state.step(self.clock.now(clock::now()), input) {
            match effect {
                Effect::Call(id, call) => {
                    self.answers.spawn(self.caller.clone().make(call).map(move |reply| Ok(Input::Reply(id, reply))));
                }
                Effect::Plan(request) => self.plans.spawn(self.planner.plan(*request)),
                Effect::Judge(request) => self.answers.spawn(self.planner.judge(request)),
                Effect::Passed(planned) => {
                    self.reporter.passed(&planned, self.plan_time);
                    self.planner.passed(planned);
                }
                Effect::Event(event) => self.reporter.event(event),
                Effect::Count(count) => self.reporter.metrics.count(count),
                Effect::Status(status) => self.reporter.status(&status),
                Effect::WakeAt(time) => self.wake_at = self.clock.instant_of(time),
            }
        }
    }
}
