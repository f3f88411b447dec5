//! For how long the controller has had a fair chance.

use bayplan_contract::Timestamp;

use crate::Action;

pub(crate) struct Calm {
    /// The last step of any kind, or end of a Job's pod.
    changed_at: Timestamp,
    /// The last step other than a change of replicas or a rollout.
    upset_at: Timestamp,
    /// The last time that an object was applied.
    edited_at: Timestamp,
    /// Until when the controller may be unable to act.
    blocked_until: Timestamp,
    /// When each fault that it can work around ends.
    ends: Vec<Timestamp>,
}

impl Calm {
    pub(super) fn new(start: Timestamp) -> Self {
        Self {
            changed_at: start,
            upset_at: start,
            edited_at: Timestamp::MIN / 2,
            blocked_until: start,
            ends: Vec::new(),
        }
    }

    pub(crate) fn step(&mut self, action: &Action, now: Timestamp) {
        self.change(now);
        match action {
            Action::Scale(..) | Action::Restart(_) => return,
            Action::StockOut(_, duration) | Action::NeverJoin(_, duration) | Action::ZoneOutage(_, duration) => {
                self.ends.retain(|end| now < *end);
                self.ends.push(now.saturating_add(*duration));
            }
            Action::ApiOutage(duration) | Action::FlakyApi(duration) | Action::FlakyCloud(duration) => {
                self.block(now.saturating_add(*duration));
            }
            Action::Apply(_) => self.edited_at = now,
            _ => {}
        }
        self.upset_at = now;
    }

    pub(super) fn change(&mut self, now: Timestamp) {
        self.changed_at = now;
    }

    pub(crate) fn block(&mut self, until: Timestamp) {
        self.blocked_until = self.blocked_until.max(until);
    }

    /// Since when nothing has gone wrong or come right, and no object has been applied. It may lie ahead.
    pub(super) fn since_upset(&self, now: Timestamp) -> Timestamp {
        self.ends.iter().copied().filter(|end| *end <= now).fold(self.upset_at.max(self.blocked_until), i64::max)
    }

    pub(super) fn since_edit(&self) -> Timestamp {
        self.edited_at
    }

    /// Since when the controller has been able to act. It may lie ahead.
    pub(super) fn since_blocked(&self) -> Timestamp {
        self.blocked_until
    }

    /// Since when nothing at all has changed.
    pub(super) fn since_change(&self, now: Timestamp) -> Timestamp {
        self.since_upset(now).max(self.changed_at)
    }
}
