//! What is kept of a call that failed, so that the policy's fault can be told from the input's.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use bayplan_reconcile::PlanRequest;

use super::Serving;
use super::status::LONGEST_ERROR;
use super::trial::check_sound;
use crate::blocking::unblock;
use crate::output::clip;

/// What a policy is called for. One can keep failing while the others succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Task {
    Plan,
    JudgeChanges,
    Failover,
}

/// Puts the same input to another policy. Blocks.
type Replay = Arc<dyn Fn(&Serving) -> Result<()> + Send + Sync>;

pub(crate) struct FailedCall {
    task: Task,
    pub(super) cause: String,
    replay: Replay,
}

impl FailedCall {
    pub(crate) fn new(
        task: Task,
        cause: &dyn Display,
        replay: impl Fn(&Serving) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { task, cause: clip(&format!("{cause:#}"), LONGEST_ERROR), replay: Arc::new(replay) }
    }

    /// Another policy succeeds on the request only with a plan that is sound.
    pub(crate) fn of_plan(cause: &dyn Display, request: Arc<PlanRequest>) -> Self {
        Self::new(Task::Plan, cause, move |other| check_sound(&other.plan(&request)?.outcome))
    }

    pub(super) async fn succeeds_with(&self, other: &Arc<Serving>) -> bool {
        let (replay, other) = (self.replay.clone(), other.clone());
        unblock(move || replay(&other)).await.is_ok()
    }
}

/// The failures of one policy in service.
#[derive(Default)]
pub(super) struct Failures(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    /// The cause for each task whose last call failed.
    standing: BTreeMap<Task, String>,
    unexamined: Option<FailedCall>,
}

impl Failures {
    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add(&self, call: FailedCall) {
        let mut inner = self.lock();
        inner.standing.insert(call.task, call.cause.clone());
        inner.unexamined = Some(call);
    }

    /// Returns whether the task was failing.
    pub(super) fn clear(&self, task: Task) -> bool {
        self.lock().standing.remove(&task).is_some()
    }

    pub(super) fn standing(&self) -> Option<String> {
        self.lock().standing.values().next().cloned()
    }

    /// The latest failed call, once.
    pub(super) fn take_unexamined(&self) -> Option<FailedCall> {
        self.lock().unexamined.take()
    }
}
