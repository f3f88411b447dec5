//! The calls that are under way, and how soon each subject may be called again.
//!
//! Nothing is queued. A call that cannot start now is asked for again by the next round, if it is
//! still wanted then, so no call is ever made on the strength of an old decision.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::{Duration, Timestamp};
use bayplan_objects::Pod;

use crate::breakers::stored::Changes;
use crate::launch::{Launch, NeverJoined};
use crate::{CallId, Failure};

/// How many calls on one kind of subject run at once.
const LANE_WIDTH: usize = 48;
const LONGEST_BACKOFF: Duration = 15_000;

/// What a call works on. Each subject has one call at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Launch(String),
    Machine(String),
    Node(String),
    Pod(String),
    Removal(String),
    Room(String),
    StoredState,
    MachineList,
}

impl Subject {
    fn lane(&self) -> usize {
        match self {
            Self::Launch(_) => 0,
            Self::Machine(_) => 1,
            Self::Node(_) => 2,
            Self::Pod(_) => 3,
            Self::Removal(_) => 4,
            Self::StoredState | Self::MachineList => 5,
            Self::Room(_) => 6,
        }
    }
}

/// Why a call was made: which part takes its reply, and what that part knew at the time.
pub(crate) enum Purpose {
    Launch(Arc<Launch>, LaunchCall),
    RemoveMachine(String),
    Patch,
    Nominate { pod: String, node: Option<String>, times: u32 },
    Evict { removal: String, pod: Arc<Pod> },
    RereadPods { removal: String, is_last_look: bool },
    SaveState(Changes),
    ListMachines,
}

pub(crate) enum LaunchCall {
    Create,
    Save,
    Delete,
    Request,
    Abandon(NeverJoined),
}

pub(crate) struct Ended {
    pub(crate) subject: Subject,
    /// How many of its calls had failed in a row before this one.
    failures: u32,
}

#[derive(Default)]
pub(crate) struct Calls {
    started: u64,
    pending: BTreeMap<CallId, (Subject, Purpose)>,
    running: BTreeSet<Subject>,
    lanes: [usize; 7],
    /// Until when each subject rests, and how many of its calls have failed in a row.
    resting: BTreeMap<Subject, (Timestamp, u32)>,
}

impl Calls {
    /// No call that has started has this id or a later one.
    pub(crate) fn next_id(&self) -> CallId {
        CallId(self.started)
    }

    pub(crate) fn is_running(&self, subject: &Subject) -> bool {
        self.running.contains(subject)
    }

    /// When the subject may next be called. None while it is busy.
    pub(crate) fn free_at(&self, subject: &Subject) -> Option<Timestamp> {
        let is_busy = self.lanes[subject.lane()] >= LANE_WIDTH || self.is_running(subject);
        (!is_busy).then(|| self.resting.get(subject).map_or(Timestamp::MIN, |(until, _)| *until))
    }

    pub(crate) fn can_start(&self, subject: &Subject, now: Timestamp) -> bool {
        self.free_at(subject).is_some_and(|at| at <= now)
    }

    pub(crate) fn start(&mut self, subject: Subject, purpose: Purpose, now: Timestamp) -> Option<CallId> {
        let id = self.can_start(&subject, now).then(|| self.next_id())?;
        self.started += 1;
        self.lanes[subject.lane()] += 1;
        self.running.insert(subject.clone());
        self.pending.insert(id, (subject, purpose));
        Some(id)
    }

    pub(crate) fn end(&mut self, id: CallId) -> Option<(Ended, Purpose)> {
        let (subject, purpose) = self.pending.remove(&id)?;
        self.running.remove(&subject);
        self.lanes[subject.lane()] -= 1;
        let failures = self.resting.remove(&subject).map_or(0, |(_, failures)| failures);
        Some((Ended { subject, failures }, purpose))
    }

    /// Starts no call on `subject` before `until`.
    pub(crate) fn rest(&mut self, subject: Subject, until: Timestamp) {
        self.resting.insert(subject, (until, 0));
    }

    /// Rests the subject of a call that failed, for twice as long as last time.
    pub(crate) fn back_off(&mut self, Ended { subject, failures }: Ended, failure: &Failure, now: Timestamp) {
        // The server is busy, or the object changed under us, which the watch is about to say.
        if matches!(failure.code(), Some(404 | 409 | 429)) && failures < 5 {
            tracing::debug!(?subject, "will try again: {failure}");
        } else {
            tracing::warn!(?subject, "will try again: {failure}");
        }
        let least: Duration = if failure.code() == Some(429) { 1000 } else { 50 };
        let pause = (least << failures.min(10)).min(LONGEST_BACKOFF);
        self.resting.insert(subject, (now + pause, failures.saturating_add(1)));
    }

    /// When the next subject will have rested, and so may want another try.
    pub(crate) fn next_rested(&mut self, now: Timestamp) -> Option<Timestamp> {
        let running = &self.running;
        self.resting.retain(|subject, (until, _)| now < *until + LONGEST_BACKOFF || running.contains(subject));
        self.resting.values().map(|(until, _)| *until).filter(|until| now < *until).min()
    }
}
