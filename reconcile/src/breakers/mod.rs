//! All that holds an action back whatever the policy says: pauses, closed pools, caps, stopped
//! workloads and offerings that have failed.

mod pauses;
mod setbacks;
pub mod stored;
mod trips;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use bayplan_contract::{Choice, Duration, Snapshot, Timestamp};
use bayplan_objects::{Kind, Lessons};

use crate::calls::{Purpose, Subject};
use crate::turn::{Turn, datetime};
use crate::{Call, Count, Reason, Regarding};
pub use pauses::{Action, Pause, Terms, in_force};
pub(crate) use setbacks::{Setback, Setbacks};
use stored::{Changes, Data, Unavailable};
pub(crate) use trips::{Admission, Proposal, Workload, buys_for_waiting, is_by_choice, is_purchase};
pub use trips::{Breaker, Caps, Trip, Trips};

/// How long a pool launches nothing after a launch that could not even be tried.
const CLOSED_FOR: Duration = 30_000;
/// How long a workload whose launch has failed yields to the others under the rate.
const FAILING_FOR: Duration = 600_000;
/// These keep the state well inside a ConfigMap.
const MOST_OFFERINGS: usize = 500;
const MOST_LESSON_BYTES: usize = 256 << 10;

/// Why a pool may not launch, or may not remove. It displays as a phrase that follows "it".
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Hold {
    Paused,
    /// Its last launch could not even be tried.
    Closed(String),
    /// Its provider allows no removal now.
    Frozen(String),
    /// Its Pool cannot be read, so what it allows is unknown.
    Unreadable,
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Paused => f.write_str("is paused"),
            Self::Unreadable => f.write_str("is in a Pool that cannot be read"),
            Self::Closed(why) | Self::Frozen(why) => f.write_str(why),
        }
    }
}

/// The breakers that are tripped, as of one moment.
#[derive(Clone, Debug)]
pub(crate) struct Tripped(BTreeMap<String, Trip>);

impl Tripped {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Why nothing is bought for the workload's pods, as a phrase that follows "a pod that".
    pub(crate) fn stopped(&self, workload: &Workload) -> Option<String> {
        let trip = self.0.get(&workload.to_string())?;
        Some(format!("belongs to {workload}, which is stopped until {:.0}: {}", trip.until, trip.reason))
    }

    /// Why a workload, or `pool/NAME`, is not to be moved, as a phrase that follows "a pod that" or "it".
    pub(crate) fn resting(&self, subject: &str) -> Option<String> {
        let trip = self.0.get(&[trips::CHURN, subject].concat())?;
        Some(format!("belongs to {subject}, which rests until {:.0}: {}", trip.until, trip.reason))
    }
}

/// How far the launches of the last admission are from being on record.
#[derive(Clone, Copy, Default, PartialEq)]
enum RateRecord {
    #[default]
    Settled,
    Wanted,
    Saving,
}

#[derive(Default)]
pub(crate) struct Breakers {
    trips: Trips,
    pauses: Vec<Pause>,
    setbacks: Setbacks,
    /// What nodes have shown of their types, which keeps those that are too small from being bought again.
    lessons: Arc<Lessons>,
    /// Until when each workload counts as one whose launches fail.
    failing: BTreeMap<Workload, Timestamp>,
    /// Why and until when each pool launches nothing.
    closed_pools: BTreeMap<String, (String, Timestamp)>,
    unavailable: Vec<Unavailable>,
    /// The keys of the resets that have been carried out, which linger until the watch shows them deleted.
    resets: Vec<String>,
    /// Our keys, as we last wrote them.
    written: Changes,
    /// Whether they may differ from that.
    unsaved: bool,
    rate_record: RateRecord,
}

impl Breakers {
    pub(crate) fn new(data: &Data, now: Timestamp) -> Self {
        let pauses = in_force(data, datetime(now).unwrap_or_default());
        let (trips, setbacks) = (stored::value(data, stored::BREAKERS), stored::value(data, stored::SETBACKS));
        Self {
            trips,
            setbacks,
            pauses,
            lessons: Arc::new(stored::value(data, stored::LESSONS)),
            unsaved: true,
            ..Self::default()
        }
    }

    /// The one answer to "may this be done in that pool now".
    pub(crate) fn hold(&self, action: Action, pool: &str, cx: &Turn) -> Option<Hold> {
        if self.pauses.iter().any(|pause| pause.covers(action, pool)) {
            return Some(Hold::Paused);
        }
        match action {
            Action::Launches => {
                let (why, _) = self.closed_pools.get(pool).filter(|(_, until)| cx.now < *until)?;
                Some(Hold::Closed(why.clone()))
            }
            Action::Removals if cx.cluster.unreadable_of(Kind::Pool).any(|name| name == pool) => Some(Hold::Unreadable),
            Action::Removals => cx.cluster.provider.frozen.get(pool).cloned().map(Hold::Frozen),
        }
    }

    pub(crate) fn pauses(&self) -> &[Pause] {
        &self.pauses
    }

    pub(crate) fn tripped(&self) -> impl Iterator<Item = Breaker> {
        self.trips.tripped.keys().map(|name| Breaker::of(name))
    }

    pub(crate) fn copy_tripped(&self) -> Tripped {
        Tripped(self.trips.tripped.clone())
    }

    pub(crate) fn has_stopped(&self, workload: &Workload) -> bool {
        self.trips.tripped.contains_key(&workload.to_string())
    }

    pub(crate) fn close_pool(&mut self, pool: &str, why: String, now: Timestamp) {
        self.closed_pools.insert(pool.to_owned(), (why, now + CLOSED_FOR));
    }

    /// Sorts moves into those that fit under the caps, and the rest.
    pub(crate) fn admit(&mut self, snapshot: &Snapshot, proposals: Vec<Proposal>, cx: &mut Turn) -> Admission {
        let caps = &cx.settings.caps;
        let admission = self.change_trips(cx, |trips, now| trips.admit(caps, snapshot, proposals, now));
        admission.held_back.iter().for_each(|(_, by, _)| cx.count(Count::HeldBack(Some(*by))));
        if admission.moves.iter().any(|step| !step.launches.is_empty()) {
            self.rate_record = RateRecord::Wanted;
        }
        admission
    }

    /// Notes that these shares of workloads, which an admitted move was to disturb, have stayed where they were.
    pub(crate) fn spared(&mut self, shares: &[(String, f64)], cx: &mut Turn) {
        let caps = &cx.settings.caps;
        self.change_trips(cx, |trips, _| trips.refund(caps, shares));
    }

    pub(crate) fn setbacks(&self) -> &Setbacks {
        &self.setbacks
    }

    pub(crate) fn lessons(&self) -> &Arc<Lessons> {
        &self.lessons
    }

    pub(crate) fn remember(&mut self, lessons: &Lessons) {
        if *self.lessons != *lessons {
            (self.lessons, self.unsaved) = (Arc::new(lessons.clone()), true);
        }
    }

    pub(crate) fn set_back(&mut self, choice: Choice, setback: Setback, now: Timestamp) {
        self.setbacks.note(choice, setback, now);
        self.unsaved = true;
    }

    pub(crate) fn came_up(&mut self, choice: &Choice) {
        self.unsaved |= self.setbacks.succeeded(choice);
    }

    /// Notes that a launch for these workloads has run out of offerings.
    pub(crate) fn launch_failed(
        &mut self,
        nodes: u32,
        decided_at: Option<jiff::Timestamp>,
        workloads: Vec<Workload>,
        now: Timestamp,
    ) {
        self.failing.retain(|_, until| now < *until);
        self.failing.extend(workloads.into_iter().map(|workload| (workload, now + FAILING_FOR)));
        decided_at.into_iter().for_each(|decided_at| self.trips.launch_failed(nodes as usize, decided_at));
        self.unsaved = true;
    }

    pub(crate) fn is_failing(&self, workload: &Workload, now: Timestamp) -> bool {
        self.failing.get(workload).is_some_and(|until| now < *until)
    }

    /// Whether new Launches must wait until the rate has counted them in the stored state, or that has
    /// been tried. A controller that crashes in a loop would otherwise launch at any rate.
    pub(crate) fn awaits_rate_record(&self) -> bool {
        self.rate_record != RateRecord::Settled
    }

    /// Notes that a node opened for pods of `workload`, and that they did not land on it.
    pub(crate) fn did_not_land(&mut self, workload: &Workload, launched_at: Timestamp, cx: &mut Turn) {
        let launched_at = datetime(launched_at).unwrap_or_default();
        self.change_trips(cx, |trips, now| trips.did_not_land(workload, launched_at, now));
    }

    /// Keeps the offerings that a snapshot avoids, for `bayplan status`.
    pub(crate) fn note_unavailable(&mut self, snapshot: &Snapshot) {
        let offerings = snapshot.instance_types.iter().flat_map(|instance_type| {
            instance_type.offerings.iter().filter(|offering| !offering.available).map(|offering| Unavailable {
                instance_type: instance_type.name.clone(),
                zone: offering.zone.clone(),
                capacity_type: offering.capacity_type.clone(),
            })
        });
        self.unavailable = offerings.take(MOST_OFFERINGS).collect();
        self.unsaved = true;
    }

    /// Takes in the commands' keys. None means that the ConfigMap has gone.
    pub(crate) fn take_stored(&mut self, data: Option<&Data>, cx: &mut Turn) {
        let nothing = Data::new();
        if data.is_none() {
            tracing::warn!("the state was deleted, and every pause with it");
            (self.written, self.unsaved) = (Changes::new(), true);
        }
        let data = data.unwrap_or(&nothing);
        self.set_pauses(in_force(data, datetime(cx.now).unwrap_or_default()), cx);
        let asked = || data.iter().filter(|(key, _)| key.starts_with(stored::RESET));
        let done = std::mem::replace(&mut self.resets, asked().map(|(key, _)| key.clone()).collect());
        self.written.retain(|key, _| !key.starts_with(stored::RESET) || data.contains_key(key));
        for (_, name) in asked().filter(|(key, _)| !done.contains(key)) {
            self.change_trips(cx, |trips, _| trips.reset(name));
            if name == stored::ALL {
                (self.setbacks, self.lessons) = Default::default();
            }
            cx.out.replan = true;
        }
    }

    /// When something runs out by itself.
    pub(crate) fn next_expiry(&self) -> Option<Timestamp> {
        let pauses = self.pauses.iter().filter_map(|pause| pause.terms.until);
        let times = pauses.chain(self.trips.tripped.values().map(|trip| trip.until));
        // Rounded up, so that the time has passed when it comes.
        times.map(|time| time.as_millisecond() + 1).chain(self.closed_pools.values().map(|(_, until)| *until)).min()
    }

    pub(crate) fn expire(&mut self, cx: &mut Turn) {
        let now = datetime(cx.now).unwrap_or_default();
        let lasting = self.pauses.iter().filter(|pause| pause.terms.until.is_none_or(|until| now < until));
        self.set_pauses(lasting.cloned().collect(), cx);
        self.closed_pools.retain(|_, (_, until)| cx.now < *until);
        self.change_trips(cx, Trips::expire);
        cx.out.replan = true;
    }

    pub(crate) fn is_unsaved(&self) -> bool {
        self.unsaved
    }

    /// Writes those of our keys that differ from what we last wrote, and deletes the resets that are done.
    pub(crate) fn save(&mut self, cx: &mut Turn) {
        if !self.unsaved || !cx.can_call(&Subject::StoredState) {
            return;
        }
        self.unsaved = false;
        let ours = [
            stored::change(stored::BREAKERS, &self.trips),
            stored::change(stored::UNAVAILABLE, &self.unavailable),
            stored::change(stored::SETBACKS, &self.setbacks),
            stored::change(stored::LESSONS, &self.lessons.within(MOST_LESSON_BYTES)),
        ];
        let all = ours.into_iter().chain(self.resets.iter().map(|key| (key.clone(), None)));
        let changes: Changes = all.filter(|(key, value)| self.written.get(key) != Some(value)).collect();
        if changes.is_empty() || cx.settings.dry_run {
            self.rate_record = RateRecord::Settled;
            return;
        }
        if self.rate_record == RateRecord::Wanted {
            self.rate_record = RateRecord::Saving;
        }
        cx.call(Subject::StoredState, Purpose::SaveState(changes.clone()), Call::SaveState(changes));
    }

    pub(crate) fn saved(&mut self, changes: Changes, succeeded: bool) {
        if self.rate_record == RateRecord::Saving {
            self.rate_record = RateRecord::Settled;
        }
        if succeeded {
            self.written.extend(changes);
        } else {
            // It may have got through all the same.
            self.written.retain(|key, _| !changes.contains_key(key));
            self.unsaved = true;
        }
    }

    fn set_pauses(&mut self, pauses: Vec<Pause>, cx: &mut Turn) {
        let former = std::mem::replace(&mut self.pauses, pauses);
        for pause in self.pauses.iter().filter(|pause| !former.contains(pause)) {
            announce(Reason::Paused, format!("paused {pause}"), cx);
        }
        for pause in former.iter().filter(|pause| self.pauses.iter().all(|other| other.key() != pause.key())) {
            announce(Reason::Resumed, format!("resumed {pause}"), cx);
        }
        if self.pauses != former {
            cx.out.replan = true;
            cx.want_round();
        }
    }

    /// Changes the breakers, and reports those that trip or close.
    fn change_trips<T>(&mut self, cx: &mut Turn, change: impl FnOnce(&mut Trips, jiff::Timestamp) -> T) -> T {
        let before: Vec<String> = self.trips.tripped.keys().cloned().collect();
        let result = change(&mut self.trips, datetime(cx.now).unwrap_or_default());
        for (name, trip) in self.trips.tripped.iter().filter(|(name, _)| before.binary_search(name).is_err()) {
            announce(Reason::BreakerTripped, format!("breaker {name} tripped: {}", trip.reason), cx);
        }
        for name in before.iter().filter(|name| !self.trips.tripped.contains_key(*name)) {
            tracing::info!(breaker = name, "breaker closed");
        }
        self.unsaved = true;
        result
    }
}

fn announce(reason: Reason, note: String, cx: &mut Turn) {
    // A pause's reason is an operator's text, and must not forge a line.
    let line = note.replace(char::is_control, " ");
    if reason.is_warning() {
        tracing::warn!(reason = reason.as_str(), "{line}");
    } else {
        tracing::info!(reason = reason.as_str(), "{line}");
    }
    cx.event(Regarding::Controller, reason, note);
}
