//! What a part is lent for one step: the time, what it may read, and where its effects go.

use bayplan_contract::Timestamp;

use crate::calls::{Calls, Purpose, Subject};
use crate::cluster::ClusterState;
use crate::{Call, Count, Effect, Event, Reason, Regarding, Settings};

/// What the parts have asked for in one step.
#[derive(Default)]
pub(crate) struct Outbox {
    pub(crate) effects: Vec<Effect>,
    /// Something has changed that the policy should look at.
    pub(crate) replan: bool,
    /// Something has gone as planned, which the policy can hear of later.
    pub(crate) review: bool,
    /// A planned pod has come a step closer to its node.
    pub(crate) landing: bool,
    /// The provider's list is out of date.
    pub(crate) relist: bool,
    /// The time by which another round is wanted.
    pub(crate) round_by: Option<Timestamp>,
}

impl Outbox {
    pub(crate) fn round_by(&mut self, time: Timestamp) {
        self.round_by = Some(self.round_by.map_or(time, |earlier| earlier.min(time)));
    }
}

pub(crate) struct Turn<'a> {
    pub(crate) now: Timestamp,
    pub(crate) settings: &'a Settings,
    pub(crate) cluster: &'a ClusterState,
    pub(crate) calls: &'a mut Calls,
    pub(crate) out: &'a mut Outbox,
}

impl Turn<'_> {
    pub(crate) fn can_call(&self, subject: &Subject) -> bool {
        self.calls.can_start(subject, self.now)
    }

    /// Starts a call, unless its subject is busy or resting. Returns whether it did.
    pub(crate) fn call(&mut self, subject: Subject, purpose: Purpose, call: Call) -> bool {
        let id = self.calls.start(subject, purpose, self.now);
        self.out.effects.extend(id.map(|id| Effect::Call(id, call)));
        id.is_some()
    }

    pub(crate) fn event(&mut self, regarding: Regarding, reason: Reason, note: String) {
        self.out.effects.push(Effect::Event(Event { regarding, reason, note }));
    }

    pub(crate) fn count(&mut self, count: Count) {
        self.out.effects.push(Effect::Count(count));
    }

    pub(crate) fn want_round(&mut self) {
        self.out.round_by(self.now);
    }
}

pub(crate) fn datetime(time: Timestamp) -> Option<jiff::Timestamp> {
    jiff::Timestamp::from_millisecond(time).ok()
}
