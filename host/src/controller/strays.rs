//! Machines of ours that have no Launch: adopted if a Node has registered, and collected only if not.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bayplan_contract::{Choice, Timestamp, keys};
use bayplan_objects::Node;

use super::Controller;
use super::cache::has_taint;
use super::jobs::{Subject, then};
use super::launch::{Launch, LaunchSpec, Offer, Phase};
use super::lifecycle::WATCH_SKEW;
use super::watch::Source;
use crate::providers::{Error, Machine, State};

/// How long the provider's list may take to show that a machine is going.
const LISTING_LAG: Duration = Duration::from_secs(5);

/// Since when each machine or Node has seemed wrong in every round.
#[derive(Default)]
pub(super) struct Mismatches {
    earlier: HashMap<String, Timestamp>,
    present: HashMap<String, Timestamp>,
}

impl Mismatches {
    pub(super) fn next_round(&mut self) {
        self.earlier = std::mem::take(&mut self.present);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.present.is_empty()
    }

    /// Notes the mismatch for this round, and says whether it is `period` old.
    pub(super) fn has_lasted(&mut self, key: &str, period: Timestamp, now: Timestamp) -> bool {
        let since = self.earlier.get(key).copied().unwrap_or(now);
        self.present.insert(key.to_owned(), since);
        now >= since.saturating_add(period)
    }
}

impl Controller {
    pub(super) fn reconcile_strays(&mut self, now: Timestamp) {
        // Without the CRD every machine would seem a stray.
        if !self.cache.serves(Source::Launches) {
            return;
        }
        let claimed: HashSet<String> = self.records.launches().map(|launch| launch.machine_id()).collect();
        let machines = self.fleet.machines.values();
        let strays = machines.filter(|machine| !claimed.contains(&machine.id));
        for machine in strays.cloned().collect::<Vec<_>>() {
            let hosts = self.fleet.hosts_of_machine(&machine.id).to_vec();
            let busy = hosts.iter().any(|node| self.cache.is_busy(&node.meta.name));
            let dead = matches!(machine.state, State::NoCapacity(_) | State::Failed(_));
            // An earlier attempt of a Launch that has moved on is not wanted, even if it joins late.
            let superseded = self.records.get(&machine.id).is_some()
                || machine.id.rsplit_once('-').is_some_and(|(name, _)| self.is_past_first_attempt(name));
            let leaving = machine.state == State::Leaving;
            if !leaving && !hosts.is_empty() && (busy || !(dead || superseded)) {
                self.adopt(&machine, &hosts, now);
                continue;
            }
            self.fleet.discarded.extend(hosts.iter().map(|node| node.meta.name.clone()));
            if !leaving && (dead || superseded || self.mismatches.has_lasted(&machine.id, WATCH_SKEW, now)) {
                if self.jobs.can_start(&Subject::Machine(machine.id.clone())) {
                    tracing::info!(machine = machine.id, "collecting a machine that has no Launch");
                }
                self.remove_machine(machine.id);
            }
        }
    }

    fn is_past_first_attempt(&self, name: &str) -> bool {
        self.records.get(name).is_some_and(|launch| launch.machine_id() != name)
    }

    pub(super) fn remove_machine(&mut self, id: String) {
        let (provider, subject) = (Arc::clone(&self.provider), Subject::Machine(id.clone()));
        self.jobs.start(subject.clone(), async move {
            match provider.remove(&id).await {
                Ok(()) | Err(Error::NotFound) => then(|it| it.jobs.rest(subject, LISTING_LAG)),
                Err(error) => Err(error.into()),
            }
        });
    }

    fn adopt(&mut self, machine: &Machine, hosts: &[Arc<Node>], now: Timestamp) {
        let name = machine.id.clone();
        let Some(first) = hosts.first() else { return };
        if self.records.get(&name).is_some() || !self.jobs.can_start(&Subject::Launch(name.clone())) {
            return;
        }
        let label = |key| first.meta.label(key).unwrap_or_default().to_owned();
        let choice = machine.choice.clone().unwrap_or_else(|| Choice {
            instance_type: label(keys::INSTANCE_TYPE),
            zone: label(keys::ZONE),
            capacity_type: label(keys::CAPACITY_TYPE),
        });
        let template = self.pool(&machine.pool).map(|pool| &pool.spec.template.spec);
        let lasting = template.into_iter().flat_map(|spec| &spec.taints).map(|taint| taint.record());
        let spec = LaunchSpec {
            pool: machine.pool.clone(),
            offerings: vec![Offer::new(&choice, self.catalog.price(&choice))],
            hosts: machine.hosts.max(1),
            slice: machine.slice.clone(),
            taints: lasting.filter(|taint| has_taint(first, &taint.key)).map(|taint| (&taint).into()).collect(),
            reason: "the machine had a Node and no Launch".to_owned(),
            adopted: true,
            ..LaunchSpec::default()
        };
        let unopened = hosts.iter().all(|node| has_taint(node, keys::STARTING) && !self.cache.is_busy(&node.meta.name));
        self.records.add(Launch::start(&name, spec, if unopened { Phase::Requested } else { Phase::Ready }, now));
        self.round_wanted = true;
    }
}
