//! Runs the loop's calls to the API server and the provider, so that the loop itself never waits.
//!
//! Nothing is queued. A job that cannot start now is asked for again by the next round, if it is
//! still wanted then, so no call is ever made on the strength of an old decision.

use std::collections::{HashMap, HashSet};
use std::mem::{Discriminant, discriminant};
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::Controller;
use super::watch::status_code;

/// How many jobs of one kind of subject run at once.
const LANE_WIDTH: usize = 48;
const JOB_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15);

/// What a job works on. Each subject has one job at a time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    /// The changes whose significance the policy is judging.
    Changes,
    Launch(String),
    Machine(String),
    Node(String),
    Pod(String),
    Removal(String),
}

/// What a finished job does to the controller.
pub(super) type FollowUp = Box<dyn FnOnce(&mut Controller) + Send>;

pub(super) fn then(follow_up: impl FnOnce(&mut Controller) + Send + 'static) -> Result<FollowUp> {
    Ok(Box::new(follow_up))
}

/// Dropping it cancels every job.
#[derive(Default)]
pub(super) struct Jobs {
    tasks: JoinSet<(Subject, Result<FollowUp>)>,
    running: HashSet<Subject>,
    lanes: HashMap<Discriminant<Subject>, usize>,
    /// Until when each subject rests, and how many of its jobs have failed in a row.
    resting: HashMap<Subject, (Instant, u32)>,
}

impl Jobs {
    pub(super) fn is_running(&self, subject: &Subject) -> bool {
        self.running.contains(subject)
    }

    pub(super) fn can_start(&self, subject: &Subject) -> bool {
        self.lanes.get(&discriminant(subject)).is_none_or(|&count| count < LANE_WIDTH)
            && !self.is_running(subject)
            && self.resting.get(subject).is_none_or(|(until, _)| *until <= Instant::now())
    }

    /// Starts `job`, unless its subject is busy or resting.
    pub(super) fn start(&mut self, subject: Subject, job: impl Future<Output = Result<FollowUp>> + Send + 'static) {
        if self.can_start(&subject) {
            *self.lanes.entry(discriminant(&subject)).or_default() += 1;
            self.running.insert(subject.clone());
            self.tasks.spawn(async move {
                (subject, timeout(JOB_TIMEOUT, job).await.unwrap_or_else(|_| Err(anyhow!("no answer came"))))
            });
        }
    }

    /// Starts no job on `subject` for a while.
    pub(super) fn rest(&mut self, subject: Subject, period: Duration) {
        self.resting.insert(subject, (Instant::now() + period, 0));
    }

    /// When the next subject will have rested, and so may want another try.
    pub(super) fn next_rested(&mut self) -> Option<Instant> {
        let (running, now) = (&self.running, Instant::now());
        self.resting.retain(|subject, (until, _)| now < *until + LONGEST_BACKOFF || running.contains(subject));
        self.resting.values().map(|(until, _)| *until).filter(|until| now < *until + Duration::from_millis(100)).min()
    }

    /// Waits for a job to end. A failed one is logged, and has no follow-up. Safe to cancel.
    pub(super) async fn next(&mut self) -> Result<(Subject, Option<FollowUp>)> {
        let Some(ended) = self.tasks.join_next().await else { return std::future::pending().await };
        let (subject, outcome) = ended?;
        self.running.remove(&subject);
        self.lanes.entry(discriminant(&subject)).and_modify(|count| *count -= 1);
        let failures = self.resting.remove(&subject).map_or(0, |(_, failures)| failures);
        match outcome {
            Ok(follow_up) => Ok((subject, Some(follow_up))),
            Err(error) => {
                // The server is busy, or the object changed under us, which the watch is about to say.
                if matches!(status_code(&error), Some(404 | 409 | 429)) && failures < 5 {
                    tracing::debug!(?subject, "will try again: {error:#}");
                } else {
                    tracing::warn!(?subject, "will try again: {error:#}");
                }
                let least = Duration::from_millis(if status_code(&error) == Some(429) { 1000 } else { 50 });
                let pause = (least * (1 << failures.min(10))).min(LONGEST_BACKOFF);
                self.resting.insert(subject.clone(), (Instant::now() + pause, failures.saturating_add(1)));
                Ok((subject, None))
            }
        }
    }
}
