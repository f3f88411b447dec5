//! The order in which waiting pods are tried.
//!
//! A pod that fits nowhere is parked until something changes, and then backs off for up to 10 s. As in
//! Kubernetes 1.33 and later, one that is backing off is still tried when no other pod is ready.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::{Duration, Timestamp};

const FIRST_BACKOFF: Duration = 1000;
const LONGEST_BACKOFF: Duration = 10_000;
/// A parked pod is tried again after this long even if nothing has changed.
const LONGEST_PARKING: Duration = 300_000;

#[derive(Clone, Copy)]
struct Entry {
    priority: i32,
    /// When it came, or last failed.
    since: Timestamp,
    failures: u32,
}

impl Entry {
    fn backoff_end(&self) -> Timestamp {
        self.since + (FIRST_BACKOFF << self.failures.saturating_sub(1).min(4)).min(LONGEST_BACKOFF)
    }
}

#[derive(Default)]
pub(super) struct Queue {
    entries: BTreeMap<String, Entry>,
    active: BTreeSet<(Reverse<i32>, Timestamp, String)>,
    backing_off: BTreeSet<(Timestamp, String)>,
    parked: BTreeSet<(Timestamp, String)>,
}

impl Queue {
    pub(super) fn add(&mut self, key: String, priority: i32, now: Timestamp) {
        self.active.insert((Reverse(priority), now, key.clone()));
        self.entries.insert(key, Entry { priority, since: now, failures: 0 });
    }

    pub(super) fn remove(&mut self, key: &str) {
        if let Some((key, entry)) = self.entries.remove_entry(key) {
            self.active.remove(&(Reverse(entry.priority), entry.since, key.clone()));
            self.backing_off.remove(&(entry.backoff_end(), key.clone()));
            self.parked.remove(&(entry.since, key));
        }
    }

    /// The next pod to try. It must then be removed or parked.
    pub(super) fn pop(&mut self, now: Timestamp) -> Option<String> {
        if self.parked.first().is_some_and(|(since, _)| now >= since + LONGEST_PARKING) {
            self.wake(|_| true);
        }
        while let Some((_, key)) = self.backing_off.first().filter(|(end, _)| *end <= now).cloned() {
            self.backing_off.pop_first();
            self.active.extend(self.entries.get(&key).map(|entry| (Reverse(entry.priority), entry.since, key.clone())));
        }
        self.active.pop_first().map(|(.., key)| key).or_else(|| self.backing_off.pop_first().map(|(_, key)| key))
    }

    pub(super) fn park(&mut self, key: String, now: Timestamp) {
        if let Some(entry) = self.entries.get_mut(&key) {
            (entry.since, entry.failures) = (now, entry.failures + 1);
            self.parked.insert((now, key));
        }
    }

    /// Gives another try to the parked pods that a change may have helped.
    pub(super) fn wake(&mut self, may_fit: impl Fn(&str) -> bool) {
        let woken = self.parked.extract_if(.., |(_, key)| may_fit(key));
        self.backing_off.extend(woken.filter_map(|(_, key)| Some((self.entries.get(&key)?.backoff_end(), key))));
    }

    /// When there will next be a pod to try.
    pub(super) fn due(&self) -> Option<Timestamp> {
        let is_ready = !self.active.is_empty() || !self.backing_off.is_empty();
        if is_ready { Some(Timestamp::MIN) } else { self.parked.first().map(|(since, _)| since + LONGEST_PARKING) }
    }
}
