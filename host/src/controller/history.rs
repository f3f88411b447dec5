//! Tells the snapshot what the objects do not: launches in flight, reservations, pauses and the past.

use std::collections::{HashMap, HashSet};

use bayplan_contract::{Choice, Timestamp, keys, lookup, set_pair};
use bayplan_objects::{History, Kind, LaunchInFlight, Node, NodeHistory, SliceHistory};

use super::Controller;
use super::cache::has_taint;
use super::fleet::node_of;
use super::launch::{Launch, Offer, Phase};
use super::reservations::Target;
use super::watch::Source;

/// What a snapshot calls a host that has not registered.
fn name_in_flight(launch: &Launch, host: u32) -> String {
    if launch.spec.hosts == 1 { launch.name().to_owned() } else { format!("{}/{host}", launch.name()) }
}

impl Controller {
    /// Whether a node of ours has yet to open, or to shed its startup taints and report its devices.
    pub(super) fn is_starting(&self, node: &Node, now: Timestamp) -> bool {
        let Some(launch) = self.launch_of(&node.meta.name) else { return false };
        let opened_at = launch.status.as_ref().and_then(|status| status.opened_at);
        let young = opened_at.is_some_and(|at| now - at.as_millisecond() < self.settings.join_timeout);
        let unfinished = || {
            let mut startup =
                self.pool(&launch.spec.pool).into_iter().flat_map(|it| &it.spec.template.spec.startup_taints);
            startup.any(|taint| has_taint(node, &taint.key))
                || launch.offering().is_some_and(|offer| self.catalog.lacks_devices(&offer.instance_type, node))
        };
        launch.in_flight() || has_taint(node, keys::STARTING) || young && unfinished()
    }

    /// The history, and the target that each launch in flight stands for, by its name in the snapshot.
    pub(super) fn history(&self, now: Timestamp) -> (History, HashMap<String, Target>) {
        let mut history = History {
            unavailable: self.catalog.unavailable.keys().cloned().collect(),
            corrections: self.catalog.corrections.clone(),
            sees_job_sets: self.cache.serves(Source::Objects(Kind::JobSet)),
            scope: self.settings.scope.clone(),
            pools: self.supplied.pools.clone(),
            instance_types: self.supplied.instance_types.clone(),
            ..History::default()
        };
        self.describe_pools(&mut history);
        let targets = self.describe_launches(&mut history);

        let mut awaited = HashSet::new();
        for (pod, reservation) in self.reservations.held() {
            let name = match (node_of(&self.records, &reservation.target), &reservation.target) {
                (None, Target::Launch(name, host)) => self.records.get(name).map(|it| name_in_flight(it, *host)),
                (node, _) => node.cloned(),
            };
            awaited.extend(name.clone());
            history.nominations.extend(name.map(|name| (pod.clone(), name)));
        }
        for (name, node) in self.cache.cluster.nodes().iter() {
            let launch = self.launch_of(name);
            let bought = launch.and_then(|launch| launch.offering()).map(|offer| offer.instance_type.clone());
            let awaits = awaited.contains(name).then(|| "is waiting for pods that were planned onto it".to_owned());
            let known = NodeHistory {
                pool: launch.map(|launch| launch.spec.pool.clone()),
                instance_type: bought.filter(|name| self.catalog.get(name).is_some()),
                starting: self.is_starting(node, now) && !self.is_leaving(name),
                leaving: self.is_leaving(name),
                pods_changed_at: self.cache.pods_changed_at(name),
                taints_seen_at: self.cache.taints_seen_at(name),
                protected: self
                    .protection(node, now)
                    .or(awaits.filter(|_| launch.is_some_and(|it| it.spec.slice.is_none()))),
                slice: launch.filter(|launch| launch.phase() <= Phase::Ready).and_then(|it| it.spec.slice.clone()),
            };
            history.nodes.insert(name.to_owned(), known);
        }
        (history, targets)
    }

    fn describe_pools(&self, history: &mut History) {
        let listed = self.cache.cluster.pools().values().map(|pool| &pool.meta.name);
        for pool in listed.chain(self.supplied.pools.iter().map(|pool| &pool.meta.name)) {
            let paused = self.restraints.launches_paused(pool).then(|| "is paused".to_owned());
            let closed = paused.or_else(|| self.closed_pools.get(pool).map(|(why, _)| why.clone()));
            history.closed_pools.extend(closed.map(|why| (pool.clone(), why)));
            if self.restraints.removals_paused(pool) {
                history.frozen_pools.insert(pool.clone());
            }
        }
    }

    fn describe_launches(&self, history: &mut History) -> HashMap<String, Target> {
        let mut targets = HashMap::new();
        for launch in self.records.launches().filter(|launch| launch.phase() <= Phase::Ready) {
            let spec = &launch.spec;
            let registered = u32::try_from(launch.nodes().len()).unwrap_or(u32::MAX);
            if let Some(slice) = &spec.slice {
                let broken_since = launch.status.as_ref().and_then(|status| status.broken_since);
                let broken_since = broken_since.map(jiff::Timestamp::as_millisecond);
                history.slices.insert(slice.clone(), SliceHistory { size: spec.hosts, broken_since });
            }
            // A slice that has lost every Node may be under repair, and must not be bought again meanwhile.
            if !(launch.in_flight() || spec.slice.is_some() && registered == 0) {
                continue;
            }
            let mut labels: Vec<_> = spec.labels.clone().into_iter().collect();
            set_pair(&mut labels, keys::POOL, &spec.pool);
            for host in registered..spec.hosts {
                let name = name_in_flight(launch, host);
                targets.insert(name.clone(), Target::Launch(launch.name().to_owned(), host));
                history.launches.push(LaunchInFlight {
                    name,
                    pool: Some(spec.pool.clone()),
                    choice: launch.offering().map(Offer::choice).unwrap_or_default(),
                    labels: labels.clone(),
                    taints: spec.taints.iter().map(Into::into).collect(),
                    slice: spec.slice.clone(),
                    created_at: launch.metadata.uid.as_ref().map(|_| launch.created_at()),
                    ..LaunchInFlight::default()
                });
            }
        }
        history.launches.extend(self.surroundings.incoming.iter().map(|node| {
            let label = |key| lookup(&node.labels, key).unwrap_or_default().to_owned();
            LaunchInFlight {
                name: node.name.clone(),
                pool: node.pool.clone(),
                choice: Choice {
                    instance_type: label(keys::INSTANCE_TYPE),
                    zone: label(keys::ZONE),
                    capacity_type: label(keys::CAPACITY_TYPE),
                },
                labels: node.labels.clone(),
                taints: node.taints.clone(),
                allocatable: Some(node.allocatable.clone()),
                created_at: node.created_at,
                ..LaunchInFlight::default()
            }
        }));
        targets
    }

    /// Why the loop would not remove the node, as a phrase that follows "it".
    fn protection(&self, node: &Node, now: Timestamp) -> Option<String> {
        let Some(launch) = self.launch_of(&node.meta.name) else {
            let unknown = node.meta.label(keys::POOL).is_some() && !self.settings.dry_run;
            return unknown.then(|| "has no machine that the provider knows".to_owned());
        };
        let pool = &launch.spec.pool;
        let spared = launch.status.as_ref().and_then(|status| status.spared_until);
        if let Some(why) = self.surroundings.frozen.get(pool) {
            Some(why.clone())
        } else if self.restraints.removals_paused(pool) {
            Some("is in a pool whose removals are paused".to_owned())
        } else if let Some(until) = spared.filter(|until| now < until.as_millisecond()) {
            Some(format!("is left alone until {until:.0}, after a removal that was undone"))
        } else if self.backoffs.until(pool, now).is_some() && self.cache.is_busy(&node.meta.name) {
            Some("is in a pool whose last consolidation caused an unplanned launch".to_owned())
        } else {
            None
        }
    }

    /// The next time at which the history will change by itself.
    pub(super) fn next_expiry(&self, now: Timestamp) -> Option<Timestamp> {
        let of_launches = self.records.launches().flat_map(|launch| {
            let spared = launch.status.as_ref().and_then(|status| status.spared_until);
            spared.map(jiff::Timestamp::as_millisecond).into_iter().chain(self.backoffs.until(&launch.spec.pool, now))
        });
        let closed = self.closed_pools.values().map(|(_, until)| *until);
        of_launches.chain(closed).chain(self.catalog.unavailable.values().copied()).filter(|at| *at > now).min()
    }
}
