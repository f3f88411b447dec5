//! The clock, the queue of what is to happen, chance, and a short memory of what did.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;

use bayplan_contract::{Duration, Timestamp};

use crate::outcome::Clock;
use crate::{Timing, cloud, controller, kubelets};

/// How many lines a violation's trace has.
const TRACE_LENGTH: usize = 30;

pub(crate) enum Event {
    /// The timeline's step with this index.
    Step(usize),
    Sample,
    Audit,
    Schedule,
    SyncWorkloads,
    Kubelet(kubelets::Event),
    Cloud(cloud::Event),
    Controller(controller::Event),
}

impl Event {
    /// Whether it must wait while the API server is down.
    pub(crate) fn needs_api(&self) -> bool {
        !matches!(self, Self::Sample | Self::Audit | Self::Controller(_))
    }
}

pub(crate) struct Agenda {
    pub(crate) start: Timestamp,
    pub(crate) now: Timestamp,
    pub(crate) timing: Timing,
    pub(crate) rng: fastrand::Rng,
    /// How many faults have struck.
    pub(crate) faults: u32,
    /// By time, and then in the order in which they were added.
    queue: BTreeMap<(Timestamp, u64), Event>,
    added: u64,
    trace: VecDeque<String>,
}

impl Agenda {
    pub(crate) fn new(start: Timestamp, timing: Timing, seed: u64) -> Self {
        let rng = fastrand::Rng::with_seed(seed);
        Self { start, now: start, timing, rng, faults: 0, queue: BTreeMap::new(), added: 0, trace: VecDeque::new() }
    }

    pub(crate) fn at(&mut self, time: Timestamp, event: Event) {
        self.added += 1;
        self.queue.insert((time.max(self.now), self.added), event);
    }

    /// Adds an event after about this long.
    pub(crate) fn after(&mut self, delay: Duration, event: Event) {
        let time = self.now.saturating_add(self.vary(delay));
        self.at(time, event);
    }

    /// Within a fifth of `duration`, either way.
    pub(crate) fn vary(&mut self, duration: Duration) -> Duration {
        let spread = duration.max(0) / 5;
        duration.saturating_add(self.rng.i64(-spread..=spread))
    }

    /// Whether a fault strikes now, which it does once in `odds` times.
    pub(crate) fn strikes(&mut self, odds: u32) -> bool {
        let strikes = self.rng.u32(..odds) == 0;
        self.faults += u32::from(strikes);
        strikes
    }

    /// Moves the clock to the next event, unless that comes after `end`.
    pub(crate) fn next(&mut self, end: Timestamp) -> Option<Event> {
        let ((time, _), event) = self.queue.first_entry().filter(|first| first.key().0 <= end)?.remove_entry();
        self.now = time;
        Some(event)
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.now - self.start
    }

    pub(crate) fn note(&mut self, what: impl Display) {
        tracing::trace!("{} {what}", Clock(self.elapsed()));
        if self.trace.len() == TRACE_LENGTH {
            self.trace.pop_front();
        }
        self.trace.push_back(format!("{} {what}", Clock(self.elapsed())));
    }

    pub(crate) fn trace(&self) -> Vec<String> {
        self.trace.iter().cloned().collect()
    }
}
