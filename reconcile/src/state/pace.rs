//! How often rounds run, and how often the provider is asked for its machines.

use bayplan_contract::{Duration, Timestamp};

use crate::turn::Outbox;

/// The least time between two rounds, so that a burst of events is handled as one.
const ROUND_GAP: Duration = 25;
/// The time between rounds while something waits for a timeout, and while nothing does.
const BUSY_TICK: Duration = 1000;
pub(super) const IDLE_TICK: Duration = 30_000;
/// Rounds and lists are spaced by a millisecond for this many things that they hold, which bounds their share of time.
const ITEMS_A_MILLISECOND: usize = 20;
const LISTING_RETRY: Duration = 2000;

/// A thing that recurs: no sooner than `earliest`, and by `wanted` if that is later.
struct Recurring {
    earliest: Timestamp,
    wanted: Timestamp,
}

impl Recurring {
    fn after(items: usize, period: Duration, now: Timestamp) -> Self {
        let gap = Duration::try_from(items / ITEMS_A_MILLISECOND).unwrap_or(IDLE_TICK);
        Self { earliest: now + gap.max(ROUND_GAP), wanted: now + period }
    }
}

pub(super) struct Pace {
    round: Recurring,
    listing: Recurring,
}

impl Pace {
    pub(super) fn new(now: Timestamp) -> Self {
        Self { round: Recurring { earliest: now, wanted: now }, listing: Recurring { earliest: now, wanted: now } }
    }

    pub(super) fn take_wishes(&mut self, out: &mut Outbox) {
        self.round.wanted = self.round.wanted.min(out.round_by.take().unwrap_or(Timestamp::MAX));
        if std::mem::take(&mut out.relist) {
            self.listing.wanted = self.listing.earliest;
        }
    }

    /// A pass starts at the end of a round, so one that is due calls for a round.
    pub(super) fn round_due(&self, pass: Option<Timestamp>) -> Timestamp {
        self.round.wanted.min(pass.unwrap_or(Timestamp::MAX)).max(self.round.earliest)
    }

    pub(super) fn round_ended(&mut self, backlog: usize, next_rested: Option<Timestamp>, now: Timestamp) {
        self.round = Recurring::after(backlog, if backlog == 0 { IDLE_TICK } else { BUSY_TICK }, now);
        self.round.wanted = self.round.wanted.min(next_rested.unwrap_or(Timestamp::MAX));
    }

    pub(super) fn listing_due(&self) -> Timestamp {
        self.listing.wanted.max(self.listing.earliest)
    }

    pub(super) fn listing_started(&mut self, machines: usize, now: Timestamp) {
        self.listing = Recurring::after(machines, IDLE_TICK, now);
    }

    pub(super) fn listing_failed(&mut self, now: Timestamp) {
        self.listing = Recurring { earliest: now + LISTING_RETRY, wanted: now };
    }
}
