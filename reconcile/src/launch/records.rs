//! The Launches, as this controller has last read or meant them.
//!
//! A change shows here at once and is written behind, so no pass can miss an earlier pass's launches.
//! Nothing outside is done on a record's word until it is [`Record::is_durable`].

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use bayplan_contract::Timestamp;

use super::{Launch, LaunchStatus, Phase};
use crate::CallId;

pub(super) struct Record {
    pub(super) launch: Arc<Launch>,
    /// Whether its status differs from the one in the API server.
    unsaved: bool,
    /// Whether a watch has shown it. If not, it may be newer than a list that lacks it.
    watched: bool,
    /// Whether we have deleted it, and only wait to hear so.
    pub(super) erased: bool,
    /// A list of machines from before this call may not show what has been done for it.
    pub(super) needs_list_since: CallId,
    /// Since when it has been Ready with no Node.
    pub(super) nodeless_since: Option<Timestamp>,
}

impl Record {
    pub(super) fn is_durable(&self) -> bool {
        self.launch.stored.is_some() && !self.unsaved
    }
}

#[derive(Default)]
pub(super) struct Records {
    by_name: BTreeMap<String, Record>,
    by_machine: BTreeMap<String, String>,
    /// The names of the draining Launches, by their removal's id.
    by_removal: BTreeMap<String, BTreeSet<String>>,
    /// Those that a round must look at: all but the ones that are Ready, saved and unchanged.
    pub(super) active: BTreeSet<String>,
    /// The machines whose Launch has come, changed or gone.
    pub(super) touched: BTreeSet<String>,
}

fn uid(launch: &Launch) -> Option<&str> {
    launch.stored.as_ref().map(|stored| stored.uid.as_str())
}

fn version(launch: &Launch) -> u64 {
    launch.stored.as_ref().map_or(0, |stored| stored.version)
}

fn removal_id(launch: &Launch) -> Option<&str> {
    (launch.phase() == Phase::Draining).then(|| launch.status.removal.as_ref().map_or("", |removal| &removal.id))
}

impl Records {
    pub(super) fn get(&self, name: &str) -> Option<&Record> {
        self.by_name.get(name)
    }

    /// For the fields that no index reads.
    pub(super) fn notes(&mut self, name: &str) -> Option<&mut Record> {
        self.by_name.get_mut(name)
    }

    pub(super) fn of_machine(&self, id: &str) -> Option<&Record> {
        self.get(self.by_machine.get(id)?)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Record> {
        self.by_name.values()
    }

    pub(super) fn removals(&self) -> &BTreeMap<String, BTreeSet<String>> {
        &self.by_removal
    }

    /// Enters a Launch that is new to us, whether it has been read or has yet to be created.
    pub(super) fn add(&mut self, launch: Launch, needs_list_since: CallId) {
        self.remove(&launch.name);
        let watched = launch.stored.is_some();
        let launch = Arc::new(launch);
        self.file(Record { launch, unsaved: !watched, watched, erased: false, needs_list_since, nodeless_since: None });
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<Record> {
        let record = self.by_name.remove(name)?;
        let machine = record.launch.machine_id();
        if self.by_machine.get(&machine).is_some_and(|owner| owner == name) {
            self.by_machine.remove(&machine);
        }
        if let Some(id) = removal_id(&record.launch)
            && self.by_removal.get_mut(id).is_some_and(|names| names.remove(name) && names.is_empty())
        {
            self.by_removal.remove(id);
        }
        self.active.remove(name);
        self.touched.insert(machine);
        Some(record)
    }

    fn file(&mut self, record: Record) {
        let (name, machine) = (record.launch.name.clone(), record.launch.machine_id());
        if let Some(id) = removal_id(&record.launch) {
            self.by_removal.entry(id.to_owned()).or_default().insert(name.clone());
        }
        self.by_machine.insert(machine.clone(), name.clone());
        self.touched.insert(machine);
        self.active.insert(name.clone());
        self.by_name.insert(name, record);
    }

    fn update(&mut self, name: &str, change: impl FnOnce(&mut Record)) {
        if let Some(mut record) = self.remove(name) {
            change(&mut record);
            self.file(record);
        }
    }

    /// Whether we have a record of this very object, and not just of its name.
    pub(super) fn knows(&self, launch: &Launch) -> bool {
        self.get(&launch.name).is_some_and(|known| uid(&known.launch).is_none_or(|known| Some(known) == uid(launch)))
    }

    /// Takes in what the watch shows of a Launch that we know.
    pub(super) fn watched(&mut self, launch: Launch) {
        self.notes(&launch.name).into_iter().for_each(|record| record.watched = true);
        self.take_stored(launch);
    }

    /// Takes in the answer to a write.
    pub(super) fn written(&mut self, launch: Launch) {
        if self.knows(&launch) {
            self.update(&launch.name, |record| record.unsaved &= record.launch.status != launch.status);
            self.take_stored(launch);
        }
    }

    /// Takes in what the API server holds, unless we know of something later.
    fn take_stored(&mut self, mut launch: Launch) {
        if self.get(&launch.name).is_some_and(|known| version(&launch) > version(&known.launch)) {
            self.update(&launch.name.clone(), |record| {
                if record.unsaved {
                    launch.status.clone_from(&record.launch.status);
                }
                record.launch = Arc::new(launch);
            });
        }
    }

    /// Changes a status, and returns whether that made a difference.
    pub(super) fn edit(&mut self, name: &str, change: impl FnOnce(&mut LaunchStatus)) -> bool {
        let Some(record) = self.get(name) else { return false };
        let mut status = record.launch.status.clone();
        change(&mut status);
        let changed = record.launch.status != status;
        if changed {
            self.update(name, |record| (Arc::make_mut(&mut record.launch).status, record.unsaved) = (status, true));
        }
        changed
    }

    pub(super) fn mark_erased(&mut self, launch: &Launch) {
        if let Some(record) = self.notes(&launch.name) {
            record.erased |= uid(&record.launch) == uid(launch);
        }
    }

    /// The API server has no such Launch. A watch will say so too, unless it never showed it.
    pub(super) fn not_found(&mut self, name: &str) {
        if self.get(name).is_some_and(|record| !record.watched) {
            self.remove(name);
        }
    }

    /// Drops what a list should have held and did not.
    pub(super) fn retain_listed(&mut self, names: &HashSet<String>) {
        let gone =
            self.all().filter(|record| (record.watched || record.erased) && !names.contains(&record.launch.name));
        for name in gone.map(|record| record.launch.name.clone()).collect::<Vec<_>>() {
            self.remove(&name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::Stored;

    fn stored(version: u64, phase: Phase) -> Launch {
        let stored = Some(Stored { uid: "uid".into(), version, ..Stored::default() });
        Launch { name: "one".into(), stored, status: LaunchStatus { phase, ..Default::default() }, ..Launch::default() }
    }

    fn state(records: &Records) -> (Phase, bool) {
        let record = records.get("one").unwrap();
        (record.launch.phase(), record.is_durable())
    }

    #[test]
    fn a_late_watch_event_does_not_undo_a_write() {
        let mut records = Records::default();
        records.add(stored(1, Phase::Recorded), CallId(0));
        records.edit("one", |status| status.phase = Phase::Requested);
        records.watched(stored(2, Phase::Recorded));
        assert_eq!(state(&records), (Phase::Requested, false));

        records.written(stored(10, Phase::Requested));
        records.watched(stored(9, Phase::Recorded));
        assert_eq!(state(&records), (Phase::Requested, true));
    }

    #[test]
    fn a_change_during_a_write_is_still_unsaved_after_it() {
        let mut records = Records::default();
        records.add(stored(1, Phase::Recorded), CallId(0));
        records.edit("one", |status| status.phase = Phase::Failed);
        records.written(stored(2, Phase::Requested));
        assert_eq!(state(&records), (Phase::Failed, false));
    }

    #[test]
    fn a_list_drops_only_what_it_could_have_seen() {
        let mut records = Records::default();
        records.add(Launch { name: "one".into(), ..Launch::default() }, CallId(0));
        records.written(stored(7, Phase::Recorded));
        records.retain_listed(&HashSet::new());
        assert_eq!(records.all().count(), 1);
        records.watched(stored(7, Phase::Recorded));
        records.retain_listed(&HashSet::new());
        assert_eq!(records.all().count(), 0);
    }
}
