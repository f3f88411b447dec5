//! The controller as a whole: hands each input to the part that owns it, and runs what is due.
//!
//! A *round* compares what is recorded with what exists, and starts a call for each difference. It looks
//! only at what is under way or has changed, never at the whole cluster. A *pass* asks the policy.

mod intake;
mod pace;

use std::sync::Arc;

use bayplan_contract::Timestamp;
use bayplan_objects::Cluster;

use crate::breakers::Breakers;
use crate::breakers::stored::Data;
use crate::calls::{Calls, Purpose, Subject};
use crate::cluster::ClusterState;
use crate::provisioning::{Actors, Provisioning};
use crate::turn::{Outbox, Turn};
use crate::{Call, Effect, Input, Settings, Status};
use pace::Pace;

/// The controller, for one term of leadership.
pub struct State {
    settings: Arc<Settings>,
    cluster: ClusterState,
    actors: Actors,
    provisioning: Provisioning,
    calls: Calls,
    out: Outbox,
    pace: Pace,
    /// What the driver was last told.
    status: Option<Status>,
    wake_at: Option<Timestamp>,
}

/// Lends a part its [`Turn`]. A method would borrow the whole state.
macro_rules! turn {
    ($state:ident, $now:expr) => {
        Turn {
            now: $now,
            settings: &$state.settings,
            cluster: &$state.cluster,
            calls: &mut $state.calls,
            out: &mut $state.out,
        }
    };
}
use turn;

impl State {
    /// A controller that knows nothing but the data of the state ConfigMap, read since it began to lead.
    /// The names of its Launches come from `seed`, which must differ each time.
    pub fn new(settings: Arc<Settings>, stored: Data, seed: u64, now: Timestamp) -> Self {
        let mut state = Self {
            cluster: ClusterState::new(settings.sources().into_iter().map(|(source, _)| source)),
            actors: Actors { breakers: Breakers::new(&stored, now), ..Actors::default() },
            provisioning: Provisioning::new(&settings, seed, now),
            calls: Calls::default(),
            out: Outbox::default(),
            pace: Pace::new(now),
            status: None,
            wake_at: None,
            settings,
        };
        state.actors.breakers.take_stored(Some(&stored), &mut turn!(state, now));
        state
    }

    /// The objects, as the watches have shown them.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster.cache.objects
    }

    /// Takes one input, and says what to do. `now` must never run backwards.
    pub fn step(&mut self, now: Timestamp, input: Input) -> Vec<Effect> {
        let woke = matches!(input, Input::Wake);
        self.take_in(input, now);
        self.run_due(now);
        self.publish_status();
        let wake_at = self.next_due(now);
        if self.wake_at.replace(wake_at) != Some(wake_at) || woke {
            self.out.effects.push(Effect::WakeAt(wake_at));
        }
        std::mem::take(&mut self.out.effects)
    }

    fn run_due(&mut self, now: Timestamp) {
        let is_due = |time: Option<Timestamp>| time.is_some_and(|time| time <= now);
        if is_due(self.actors.breakers.next_expiry()) {
            self.actors.breakers.expire(&mut turn!(self, now));
        }
        if is_due(self.provisioning.judging_due()) {
            self.provisioning.start_judging(&mut turn!(self, now));
        }
        self.take_wishes(now);
        if is_due(self.round_due(now)) {
            self.round(now);
        }
        if is_due(self.listing_due()) {
            self.pace.listing_started(self.cluster.machines.len(), now);
            let cx = &mut turn!(self, now);
            cx.call(Subject::MachineList, Purpose::ListMachines, Call::ListMachines);
        }
        self.actors.breakers.save(&mut turn!(self, now));
    }

    fn round(&mut self, now: Timestamp) {
        self.cluster.catalog.refresh(&self.cluster.cache.objects, &self.settings.options);
        self.cluster.catalog.lessons = Arc::clone(self.actors.breakers.lessons());
        let touched = std::mem::take(&mut self.cluster.machines.touched);
        let (Actors { breakers, launches, nominations, room, disruption }, cx) =
            (&mut self.actors, &mut turn!(self, now));
        if !cx.settings.dry_run {
            launches.reconcile(touched, breakers, cx);
            nominations.restore(launches, cx);
            disruption.reconcile(&mut nominations.reservations, launches, breakers, cx);
            let held_back = disruption.holding_replacements(&nominations.reservations, launches, cx);
            nominations.reconcile(&held_back, launches, breakers, cx);
            launches.write(breakers, cx);
            room.tell(launches, cx);
        }
        let backlog = if cx.settings.dry_run { 0 } else { launches.backlog() + nominations.backlog() };
        self.pace.round_ended(backlog, self.calls.next_rested(now), now);
        self.take_wishes(now);
        let cx = &mut turn!(self, now);
        if self.provisioning.pass_due(cx).is_some_and(|due| due <= now) {
            self.provisioning.start_pass(&self.actors, cx);
        }
    }

    fn take_wishes(&mut self, now: Timestamp) {
        self.provisioning.take_wishes(&mut turn!(self, now));
        self.pace.take_wishes(&mut self.out);
    }

    /// None while nothing may be done, because what we know may be stale.
    fn round_due(&mut self, now: Timestamp) -> Option<Timestamp> {
        let pass = self.provisioning.pass_due(&turn!(self, now));
        self.cluster.is_current().then(|| self.pace.round_due(pass))
    }

    fn listing_due(&self) -> Option<Timestamp> {
        Some(self.calls.free_at(&Subject::MachineList)?.max(self.pace.listing_due()))
    }

    fn next_due(&mut self, now: Timestamp) -> Timestamp {
        let breakers = &self.actors.breakers;
        let saving = self.calls.free_at(&Subject::StoredState).filter(|_| breakers.is_unsaved());
        let times = [saving, breakers.next_expiry(), self.provisioning.judging_due(), self.listing_due()];
        let first = times.into_iter().chain([self.round_due(now)]).flatten().min();
        first.unwrap_or(now + pace::IDLE_TICK).max(now)
    }

    fn publish_status(&mut self) {
        let (breakers, synced) = (&self.actors.breakers, self.cluster.cache.is_current());
        let is_told = self.status.as_ref().is_some_and(|told| {
            told.synced == synced
                && told.pauses == breakers.pauses()
                && told.tripped.iter().copied().eq(breakers.tripped())
        });
        if !is_told {
            let status = Status { synced, pauses: breakers.pauses().to_vec(), tripped: breakers.tripped().collect() };
            self.out.effects.push(Effect::Status(self.status.insert(status).clone()));
        }
    }
}
