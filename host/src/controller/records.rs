//! The Launches, as this controller has last read or meant them.
//!
//! A change shows here at once and is written behind, so no pass can miss an earlier pass's launches.
//! Nothing outside is done on a record's word until it is [`Record::durable`].

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use bayplan_contract::{Timestamp, keys};

use super::launch::{FINALIZER, Launch, LaunchSpec, LaunchStatus, Phase};
use super::watch::version;

pub(super) struct Record {
    pub(super) launch: Arc<Launch>,
    /// Whether its status differs from the one in the API server.
    unsaved: bool,
    /// Whether we have deleted it, and only wait to hear so.
    pub(super) erased: bool,
}

impl Record {
    fn created(&self) -> bool {
        self.launch.metadata.uid.is_some()
    }

    pub(super) fn durable(&self) -> bool {
        self.created() && !self.unsaved
    }
}

#[derive(Default)]
pub(super) struct Records(BTreeMap<String, Record>);

fn version_of(launch: &Launch) -> u64 {
    launch.metadata.resource_version.as_deref().map_or(0, version)
}

pub(super) fn datetime(time: Timestamp) -> Option<jiff::Timestamp> {
    jiff::Timestamp::from_millisecond(time).ok()
}

impl Launch {
    /// A Launch that has yet to be written.
    pub(super) fn start(name: &str, spec: LaunchSpec, phase: Phase, now: Timestamp) -> Self {
        let offering = spec.offerings.first().cloned();
        let mut launch = Self::new(name, spec);
        launch.metadata.labels = Some([(keys::POOL.to_owned(), launch.spec.pool.clone())].into());
        launch.metadata.finalizers = Some(vec![FINALIZER.to_owned()]);
        launch.status = Some(LaunchStatus { phase, since: datetime(now), offering, ..LaunchStatus::default() });
        launch
    }
}

impl LaunchStatus {
    pub(super) fn enter(&mut self, phase: Phase, now: Timestamp, message: impl Into<String>) {
        (self.phase, self.since, self.message) = (phase, datetime(now), message.into());
    }
}

impl Records {
    pub(super) fn record(&self, name: &str) -> Option<&Record> {
        self.0.get(name)
    }

    pub(super) fn get(&self, name: &str) -> Option<&Arc<Launch>> {
        self.0.get(name).map(|record| &record.launch)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Record> {
        self.0.values()
    }

    pub(super) fn launches(&self) -> impl Iterator<Item = &Arc<Launch>> {
        self.all().map(|record| &record.launch)
    }

    /// Enters a Launch that has yet to be created.
    pub(super) fn add(&mut self, launch: Launch) {
        self.0.insert(launch.name().to_owned(), Record { launch: Arc::new(launch), unsaved: true, erased: false });
    }

    /// Takes in what the API server holds, unless we know of something later. Returns whether it is new to us.
    pub(super) fn observe(&mut self, mut launch: Launch) -> bool {
        launch.metadata.managed_fields = None;
        let known = self.0.get_mut(launch.name());
        let Some(record) = known.filter(|known| !known.created() || known.launch.metadata.uid == launch.metadata.uid)
        else {
            self.0.insert(launch.name().to_owned(), Record { launch: Arc::new(launch), unsaved: false, erased: false });
            return true;
        };
        if version_of(&launch) > version_of(&record.launch) {
            if record.unsaved {
                launch.status.clone_from(&record.launch.status);
            }
            record.launch = Arc::new(launch);
        }
        false
    }

    /// Takes in the answer to a write.
    pub(super) fn written(&mut self, launch: Launch) {
        if let Some(record) = self.0.get_mut(launch.name()) {
            record.unsaved &= record.launch.status != launch.status;
            self.observe(launch);
        }
    }

    /// Changes a status, and returns whether that made a difference.
    pub(super) fn edit(&mut self, name: &str, change: impl FnOnce(&mut LaunchStatus)) -> bool {
        let Some(record) = self.0.get_mut(name) else { return false };
        let mut status = record.launch.status.clone().unwrap_or_default();
        change(&mut status);
        let changed = record.launch.status.as_ref() != Some(&status);
        if changed {
            Arc::make_mut(&mut record.launch).status = Some(status);
            record.unsaved = true;
        }
        changed
    }

    pub(super) fn mark_erased(&mut self, launch: &Launch) {
        if let Some(record) = self.0.get_mut(launch.name()) {
            record.erased |= record.launch.metadata.uid == launch.metadata.uid;
        }
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Drops what a list at `listed_at` should have held and did not.
    pub(super) fn retain_listed(&mut self, names: &HashSet<String>, listed_at: u64) {
        self.0
            .retain(|name, record| names.contains(name) || !record.created() || version_of(&record.launch) > listed_at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(version: u64, phase: Phase) -> Launch {
        let mut launch = Launch::new("one", LaunchSpec::default());
        (launch.metadata.uid, launch.metadata.resource_version) = (Some("uid".into()), Some(version.to_string()));
        launch.status = Some(LaunchStatus { phase, ..LaunchStatus::default() });
        launch
    }

    #[test]
    fn a_late_watch_event_does_not_undo_a_write() {
        let mut records = Records::default();
        records.observe(stored(1, Phase::Recorded));
        records.edit("one", |status| status.phase = Phase::Requested);
        records.observe(stored(2, Phase::Recorded));
        assert_eq!(records.get("one").unwrap().phase(), Phase::Requested);
        assert!(!records.record("one").unwrap().durable());

        records.written(stored(10, Phase::Requested));
        records.observe(stored(9, Phase::Recorded));
        assert_eq!(records.get("one").unwrap().phase(), Phase::Requested);
        assert!(records.record("one").unwrap().durable());
    }

    #[test]
    fn a_change_during_a_write_is_still_unsaved_after_it() {
        let mut records = Records::default();
        records.observe(stored(1, Phase::Recorded));
        records.edit("one", |status| status.phase = Phase::Failed);
        records.written(stored(2, Phase::Requested));
        assert_eq!(records.get("one").unwrap().phase(), Phase::Failed);
        assert!(!records.record("one").unwrap().durable());
    }

    #[test]
    fn a_list_drops_only_what_it_could_have_seen() {
        let mut records = Records::default();
        records.add(Launch::new("unwritten", LaunchSpec::default()));
        records.observe(stored(7, Phase::Ready));
        records.retain_listed(&HashSet::new(), 6);
        assert_eq!(records.all().count(), 2);
        records.retain_listed(&HashSet::new(), 7);
        assert_eq!(records.launches().map(|launch| launch.name()).collect::<Vec<_>>(), ["unwritten"]);
    }
}
