//! Keeps the pauses and breakers of one term in step with the state, and applies them to moves.

use std::collections::{BTreeMap, HashMap};
use std::pin::pin;
use std::time::Duration;

use bayplan_contract::{Move, Snapshot};
use futures::StreamExt;
use jiff::Timestamp;
use kube::runtime::events::EventType;
use kube::runtime::{WatchStreamExt, watcher};

use super::breakers::{self, Breakers, Trip, Workload};
use super::pauses::{self, Action, Pause};
use super::state::{self, Changes, Data, Unavailable};
use super::{Operations, lock};

const TICK: Duration = Duration::from_secs(1);
/// Keeps the state well inside a ConfigMap.
const MOST_OFFERINGS: usize = 500;

/// What may not be done now.
#[derive(Clone, Debug, Default)]
pub(crate) struct Restraints {
    pauses: Vec<Pause>,
    tripped: BTreeMap<String, Trip>,
}

impl Restraints {
    pub(crate) fn launches_paused(&self, pool: &str) -> bool {
        self.pauses.iter().any(|pause| pause.covers(Action::Launches, pool))
    }

    pub(crate) fn removals_paused(&self, pool: &str) -> bool {
        self.pauses.iter().any(|pause| pause.covers(Action::Removals, pool))
    }

    /// Why nothing is bought for the pods of `workload`, if that is so.
    pub(crate) fn stopped(&self, workload: &Workload) -> Option<String> {
        let trip = self.tripped.get(&workload.to_string())?;
        Some(format!("belongs to {workload}, which is stopped until {:.0}: {}", trip.until, trip.reason))
    }
}

/// The leader's copy of the state, less what concerns policies.
#[derive(Default)]
pub(super) struct LeaderState {
    pauses: Vec<Pause>,
    breakers: Breakers,
    unavailable: Vec<Unavailable>,
}

impl LeaderState {
    pub(super) fn read(data: &Data) -> Self {
        let pauses = pauses::in_force(data, Timestamp::now());
        Self { pauses, breakers: state::value(data, state::BREAKERS), unavailable: Vec::new() }
    }
}

impl Operations {
    pub(crate) fn restraints(&self) -> Restraints {
        let leader_state = lock(&self.0.leader_state);
        Restraints { pauses: leader_state.pauses.clone(), tripped: leader_state.breakers.tripped.clone() }
    }

    /// The moves, of those that the guard accepted, that no pause or breaker holds back.
    pub(crate) async fn admit(&self, snapshot: &Snapshot, mut moves: Vec<Move>) -> Vec<Move> {
        let (restraints, proposed) = (self.restraints(), moves.len());
        if !restraints.pauses.is_empty() {
            let pools: HashMap<&str, &str> =
                snapshot.nodes.iter().filter_map(|node| Some((node.name.as_str(), node.pool.as_deref()?))).collect();
            moves.retain(|step| {
                let mut shrunk = step.removals.iter().filter_map(|removal| pools.get(removal.node.as_str()));
                !step.launches.iter().any(|launch| restraints.launches_paused(&launch.pool))
                    && !shrunk.any(|pool| restraints.removals_paused(pool))
            });
        }
        let paused = ("pause", (proposed - moves.len()) as u64);
        let admission = self.with_breakers(|breakers| breakers.admit(&self.0.caps, snapshot, moves, Timestamp::now()));
        for (by, count) in admission.held_back.into_iter().chain([paused]) {
            self.0.metrics.held_back.get_or_create(&[("by", by)]).inc_by(count);
        }
        // Written first, or a controller that crashes in a loop would launch at any rate.
        if admission.moves.iter().any(|step| !step.launches.is_empty()) {
            self.save_state().await;
        }
        admission.moves
    }

    /// Notes that a node opened for pods of `workload`, and that they did not land on it.
    pub(crate) fn did_not_land(&self, workload: &Workload, launched_at: bayplan_contract::Timestamp) {
        let launched_at = Timestamp::from_millisecond(launched_at).unwrap_or_default();
        self.with_breakers(|breakers| breakers.did_not_land(workload, launched_at, Timestamp::now()));
    }

    pub(super) fn note_unavailable(&self, snapshot: &Snapshot) {
        let offerings = snapshot.instance_types.iter().flat_map(|instance_type| {
            instance_type.offerings.iter().filter(|offering| !offering.available).map(|offering| Unavailable {
                instance_type: instance_type.name.clone(),
                zone: offering.zone.clone(),
                capacity_type: offering.capacity_type.clone(),
            })
        });
        lock(&self.0.leader_state).unavailable = offerings.take(MOST_OFFERINGS).collect();
    }

    /// Follows the commands' keys and the clock, and writes back what has changed.
    pub(super) async fn follow_state(self, mut data: Data) {
        let updates = self.0.state.as_ref().map(|state| {
            let ours = watcher::Config::default().fields(&format!("metadata.name={}", state::NAME));
            watcher(state.maps.clone(), ours).default_backoff()
        });
        let mut updates = pin!(futures::stream::iter(updates).flatten().chain(futures::stream::pending()));
        let (mut listed, mut resets) = (None, Data::new());
        loop {
            self.apply_commands(&data, &mut resets).await;
            self.save_state().await;
            match tokio::time::timeout(TICK, updates.next()).await {
                Ok(Some(Ok(watcher::Event::Apply(map)))) => data = map.data.unwrap_or_default(),
                Ok(Some(Ok(watcher::Event::InitApply(map)))) => listed = map.data,
                Ok(Some(Ok(watcher::Event::InitDone))) => data = listed.take().unwrap_or_default(),
                Ok(Some(Ok(watcher::Event::Delete(_)))) => {
                    tracing::warn!("the state was deleted, and every pause with it");
                    data.clear();
                    self.0.written.lock().await.clear();
                }
                Ok(Some(Err(error))) => tracing::warn!(%error, "cannot watch the state"),
                Ok(Some(Ok(watcher::Event::Init)) | None) | Err(_) => {}
            }
        }
    }

    /// `resets` are those that were found last time. Their keys linger until the watch shows them deleted.
    async fn apply_commands(&self, data: &Data, resets: &mut Data) {
        let now = Timestamp::now();
        let pauses = pauses::in_force(data, now);
        let former = std::mem::replace(&mut lock(&self.0.leader_state).pauses, pauses.clone());
        for pause in pauses.iter().filter(|pause| !former.contains(pause)) {
            self.announce(None, EventType::Normal, "Paused", &format!("paused {pause}"));
        }
        for pause in former.iter().filter(|pause| pauses.iter().all(|other| other.key() != pause.key())) {
            self.announce(None, EventType::Normal, "Resumed", &format!("resumed {pause}"));
        }
        for action in Action::ALL {
            let count = pauses.iter().filter(|pause| pause.action == action).count();
            self.0.metrics.pauses.get_or_create(&[("action", action.as_str())]).set(count as i64);
        }

        let asked = data.iter().filter(|(key, _)| key.starts_with(state::RESET));
        let done = std::mem::replace(resets, asked.map(|(key, name)| (key.clone(), name.clone())).collect());
        let eased = self.with_breakers(|breakers| {
            let before = breakers.tripped.len();
            breakers.expire(now);
            resets.iter().filter(|(key, _)| !done.contains_key(*key)).for_each(|(_, name)| breakers.reset(name));
            breakers.tripped.len() < before
        });
        if eased || pauses != former {
            self.0.changed.notify_one();
        }
        if let Some(state) = self.0.state.as_ref().filter(|_| !resets.is_empty()) {
            self.save_state().await;
            if let Err(error) = state.write(resets.keys().map(|key| (key.clone(), None)).collect()).await {
                tracing::warn!(error = format!("{error:#}"), "cannot acknowledge a reset");
            }
        }
    }

    /// Changes the breakers, and reports those that trip or close.
    fn with_breakers<T>(&self, change: impl FnOnce(&mut Breakers) -> T) -> T {
        let mut leader_state = lock(&self.0.leader_state);
        let before: Vec<String> = leader_state.breakers.tripped.keys().cloned().collect();
        let result = change(&mut leader_state.breakers);
        let tripped = &leader_state.breakers.tripped;
        for (name, trip) in tripped.iter().filter(|(name, _)| before.binary_search(name).is_err()) {
            let note = format!("breaker {name} tripped: {}", trip.reason);
            self.announce(None, EventType::Warning, "BreakerTripped", &note);
        }
        for name in before.iter().filter(|name| !tripped.contains_key(*name)) {
            tracing::info!(breaker = name, "breaker closed");
        }
        for kind in [breakers::NODES, breakers::COST, breakers::RATE, breakers::WORKLOAD] {
            let count = tripped.keys().filter(|name| breakers::kind(name) == kind).count();
            self.0.metrics.tripped.get_or_create(&[("breaker", kind)]).set(count as i64);
        }
        result
    }

    pub(super) async fn save_state(&self) {
        self.save(|| {
            let leader_state = lock(&self.0.leader_state);
            [
                state::change(state::BREAKERS, &leader_state.breakers),
                state::change(state::UNAVAILABLE, &leader_state.unavailable),
            ]
        })
        .await;
    }

    /// Writes those of the leader's keys that differ from what it last wrote. They are read once it is
    /// this write's turn, so that an older value never lands after a newer one.
    pub(super) async fn save<const N: usize>(&self, values: impl FnOnce() -> [(String, Option<String>); N]) {
        let Some(state) = &self.0.state else { return };
        let mut written = self.0.written.lock().await;
        let changes: Changes = values().into_iter().filter(|(key, value)| written.get(key) != Some(value)).collect();
        if changes.is_empty() {
            return;
        }
        match state.write(changes.clone()).await {
            Ok(()) => written.extend(changes),
            Err(error) => tracing::warn!(error = format!("{error:#}"), "the state is not saved"),
        }
    }
}
