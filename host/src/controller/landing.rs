//! Gets planned pods onto their nodes: nominates them, and then opens the nodes.
//!
//! When any node opens, kube-scheduler tries every waiting pod again. A pod whose own node is still
//! closed then loses its nomination, or takes room elsewhere. So the nodes of a batch open together.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use bayplan_contract::words::effect;
use bayplan_contract::{Timestamp, keys};
use bayplan_objects::Pod;
use kube::runtime::events::EventType;
use tokio::time::Instant;

use super::cache::{is_live, is_waiting};
use super::fleet::node_of;
use super::jobs::{Subject, then};
use super::launch::{Launch, Phase, PlannedPod};
use super::records::instant;
use super::reservations::{Reservation, Target};
use super::watch::status_code;
use super::{Controller, api};
use crate::operations::Workload;

/// How long room is kept for a pod that nothing keeps from taking it.
const LANDING_TIME: Timestamp = 90_000;
/// The scheduler clears a nomination each time that it fails to place the pod.
const MOST_NOMINATIONS: u32 = 5;

/// What we have told the scheduler about one pod.
pub(super) struct Nomination {
    node: String,
    times: u32,
}

#[derive(Default)]
pub(super) struct Landing {
    /// By pod key.
    nominations: HashMap<String, Nomination>,
    /// Since when each Launch that has yet to open has had all its nodes Ready.
    up_since: HashMap<String, Timestamp>,
}

impl Landing {
    pub(super) fn is_idle(&self) -> bool {
        self.nominations.is_empty()
    }
}

pub(super) fn workload(pod: &Pod) -> Workload {
    let (kind, name) = pod.meta.owner.as_ref().map_or(("Pod", &pod.meta.name), |owner| (&owner.kind, &owner.name));
    Workload { namespace: pod.meta.namespace.clone(), kind: kind.to_owned(), name: name.clone() }
}

impl Controller {
    /// Takes up the reservations of Launches that an earlier leader made.
    pub(super) fn restore_reservations(&mut self, now: Timestamp) {
        if self.unreserved.is_empty() {
            return;
        }
        for name in std::mem::take(&mut self.unreserved) {
            let Some(launch) = self.records.get(&name).cloned() else { continue };
            let status = launch.status.clone().unwrap_or_default();
            let landing =
                launch.in_flight() || status.opened_at.is_some_and(|at| now < at.as_millisecond() + LANDING_TIME);
            for pod in &launch.spec.pods {
                let moved_from = launch.spec.replaces.as_ref().map(|_| launch.spec.pool.as_str());
                self.restore(pod, Target::Launch(name.clone(), pod.host), moved_from, landing, now);
            }
            for destination in status.removal.iter().flat_map(|removal| &removal.placements) {
                for pod in &destination.pods {
                    self.restore(pod, Target::Node(destination.node.clone()), Some(&launch.spec.pool), true, now);
                }
            }
        }
        for (key, pod) in self.cache.cluster.pods().iter().filter(|(_, pod)| is_waiting(pod)) {
            self.reservations.inherit(key, || pod.likeness(), now);
        }
    }

    fn restore(&mut self, pod: &PlannedPod, target: Target, moved_from: Option<&str>, landing: bool, now: Timestamp) {
        let (likeness, moved_from) = (pod.likeness.clone(), moved_from.map(str::to_owned));
        let reservation = Reservation { target, likeness, renewed_at: now, moved_from };
        match self.cache.pod(&pod.name).filter(|live| is_live(live)) {
            Some(live) if live.node.is_empty() && landing => self.reservations.hold(pod.name.clone(), reservation),
            Some(live)
                if self.is_doomed(&live.node) && node_of(&self.records, &reservation.target) != Some(&live.node) =>
            {
                self.reservations.hold(pod.name.clone(), reservation);
            }
            None if landing => self.reservations.leave_vacant(reservation),
            _ => {}
        }
    }

    /// Whether the target has yet to take pods. None if it never will.
    pub(super) fn is_coming(&self, target: &Target, now: Timestamp) -> Option<bool> {
        if let Target::Launch(name, _) = target {
            let launch = self.records.get(name).filter(|launch| launch.phase() <= Phase::Ready)?;
            if launch.in_flight() {
                return Some(true);
            }
        }
        let name = node_of(&self.records, target)?;
        let incoming = || self.surroundings.incoming.iter().any(|node| node.name == *name).then_some(true);
        self.cache
            .node(name)
            .filter(|_| !self.is_leaving(name))
            .map(|node| self.is_starting(node, now))
            .or_else(incoming)
    }

    pub(super) fn expire_reservations(&mut self, now: Timestamp) {
        let (mut reservations, mut stranded) = (std::mem::take(&mut self.reservations), Vec::new());
        let (mut coming, mut dropped) = (HashMap::new(), false);
        reservations.retain(|holder, reservation| {
            let target = &reservation.target;
            let coming = *coming.entry(target.clone()).or_insert_with(|| self.is_coming(target, now));
            let bound = holder.and_then(|key| self.cache.pod(key)).filter(|pod| !pod.node.is_empty());
            if coming == Some(true) || bound.is_some() {
                reservation.renewed_at = now;
            }
            let expired = now >= reservation.renewed_at + LANDING_TIME;
            stranded.extend(holder.filter(|_| expired).map(|key| (key.to_owned(), target.clone())));
            let keep = coming.is_some() && !expired && bound.is_none_or(|pod| self.is_doomed(&pod.node));
            dropped |= !keep;
            keep
        });
        self.reservations = reservations;
        stranded.iter().for_each(|(pod, target)| self.did_not_land(pod, target));
        if dropped {
            self.schedule.change(Instant::now());
        }
    }

    /// A node opened for the pod, which still waits. That counts against its workload, unless siblings did land.
    pub(super) fn did_not_land(&self, key: &str, target: &Target) {
        let (Target::Launch(name, _), Some(pod)) = (target, self.cache.pod(key)) else { return };
        let Some(launch) = self.records.get(name).filter(|launch| !launch.in_flight()) else { return };
        let mut residents = launch.nodes().iter().flat_map(|node| self.cache.pods_on(node));
        if !residents.any(|other| pod.meta.owner.is_some() && other.meta.owner == pod.meta.owner) {
            self.strike(key, launch);
        }
    }

    pub(super) fn strike(&self, key: &str, launch: &Launch) {
        if let Some(pod) = self.cache.pod(key).filter(|pod| is_waiting(pod)) {
            let decided_at = launch.spec.batch.parse().map_or(launch.created_at(), jiff::Timestamp::as_millisecond);
            self.operations.did_not_land(&workload(pod), decided_at);
        }
    }

    pub(super) fn land_pods(&mut self, now: Timestamp) {
        let waves = self.waves(now);
        let opening: HashSet<&String> = waves.iter().flatten().flat_map(|launch| launch.nodes()).collect();
        let (mut unprepared, mut wanted) = (HashSet::new(), Vec::new());
        for (key, reservation) in self.reservations.held() {
            let Some(pod) = self.cache.pod(key).filter(|pod| is_waiting(pod)) else { continue };
            let Some(node) = node_of(&self.records, &reservation.target) else { continue };
            let (current, told) = (&pod.status.nominated_node, self.landing.nominations.get(key));
            // A nomination that is not ours comes from preemption.
            let ours = current.is_empty() || told.is_some_and(|told| told.node == *current);
            if current == node || !ours || !(opening.contains(node) || self.is_open(node)) {
                continue;
            }
            let times = told.filter(|told| told.node == *node).map_or(0, |told| told.times);
            if times == 0 {
                unprepared.insert(node.clone());
            }
            let mode = std::env::var("BAYPLAN_SPREAD").unwrap_or_default();
            let most = if pod.has_hard_spread() { mode.parse().unwrap_or(1) } else { MOST_NOMINATIONS };
            if most == 0 {
                continue;
            }
            if times < most {
                wanted.push((Arc::clone(pod), node.clone(), times));
            }
        }
        for (pod, node, times) in wanted {
            self.nominate(pod, Some(Nomination { node, times: times + 1 }));
        }
        self.withdraw_nominations();
        for wave in &waves {
            if !wave.iter().flat_map(|launch| launch.nodes()).any(|node| unprepared.contains(node)) {
                wave.iter().for_each(|launch| self.mark_open(launch, now));
            }
        }
    }

    /// Clears our nominations of pods that no longer have a reservation, as they would keep room for ever.
    fn withdraw_nominations(&mut self) {
        let mut stale = Vec::new();
        self.landing.nominations.retain(|key, told| {
            let Some(pod) = self.cache.pod(key).filter(|pod| is_waiting(pod)) else { return false };
            let (reserved, stands) = (self.reservations.of(key).is_some(), pod.status.nominated_node == told.node);
            stale.extend((stands && !reserved).then(|| Arc::clone(pod)));
            reserved || stands
        });
        stale.into_iter().for_each(|pod| self.nominate(pod, None));
    }

    fn nominate(&mut self, pod: Arc<Pod>, nomination: Option<Nomination>) {
        let (client, key) = (self.client.clone(), pod.key());
        self.jobs.start(Subject::Pod(key.clone()), async move {
            let answer = api::nominate(client, &pod, nomination.as_ref().map(|each| each.node.as_str())).await;
            // A nomination is only a hint, so a refusal must not keep a node closed.
            let patched = match answer.as_ref().map_err(status_code) {
                Ok(_) | Err(None | Some(429 | 500..)) => Some(answer?),
                Err(Some(404 | 409 | 422)) => None,
                Err(Some(code)) => {
                    tracing::warn!(pod = key, code, "the API server refuses a nomination");
                    None
                }
            };
            then(move |controller| {
                match nomination {
                    Some(nomination) => controller.landing.nominations.insert(key, nomination),
                    None => controller.landing.nominations.remove(&key),
                };
                patched.into_iter().for_each(|pod| controller.put_written(pod));
            })
        });
    }

    /// The Launches that may open now, in groups that open together.
    fn waves(&mut self, now: Timestamp) -> Vec<Vec<Arc<Launch>>> {
        let mut batches = BTreeMap::<&str, Vec<&Arc<Launch>>>::new();
        let mut up_since = HashMap::new();
        for launch in self.records.launches().filter(|launch| launch.in_flight()) {
            let (name, spec) = (launch.name(), &launch.spec);
            let alone = spec.slice.is_some() || spec.batch.is_empty();
            let batch = spec.replaces.as_deref().unwrap_or(if alone { name } else { &spec.batch });
            batches.entry(batch).or_default().push(launch);
            if launch.phase() == Phase::Registered && self.fleet.is_up(launch) {
                up_since.insert(name.to_owned(), self.landing.up_since.get(name).copied().unwrap_or(now));
            }
        }
        let patience = self.settings.open_wait;
        let waited = |launch: &Launch| up_since.get(launch.name()).is_some_and(|since| now - since >= patience);
        let clear = |launch: &Launch| up_since.contains_key(launch.name()) && self.has_shed_taints(launch);
        let waves = batches.into_iter().filter_map(|(batch, launches)| {
            let due = launches.iter().all(|launch| clear(launch)) || launches.iter().any(|launch| waited(launch));
            let wave = launches.into_iter().filter(|launch| clear(launch) || waited(launch));
            (due && self.lets_replacements_open(batch, now)).then(|| wave.cloned().collect())
        });
        let waves = waves.collect();
        self.landing.up_since = up_since;
        waves
    }

    /// Whether only our own taint keeps its pods off it.
    fn has_shed_taints(&self, launch: &Launch) -> bool {
        self.fleet.hosts(launch).iter().flat_map(|node| &node.taints).all(|taint| {
            taint.key == keys::STARTING
                || taint.effect == effect::PREFER_NO_SCHEDULE
                || launch.spec.taints.iter().any(|lasting| lasting.key == taint.key)
                || self.catalog_taint(launch, &taint.key)
        })
    }

    /// Clouds taint accelerator nodes with the name of the resource, for good.
    fn catalog_taint(&self, launch: &Launch, key: &str) -> bool {
        let listed = launch.offering().and_then(|offer| self.catalog.get(&offer.instance_type));
        listed.is_some_and(|listed| bayplan_contract::amount(&listed.capacity, key) > 0)
    }

    pub(super) fn mark_open(&mut self, launch: &Launch, now: Timestamp) {
        self.enter(launch, Phase::Ready, now, "");
        self.records.edit(launch.name(), |status| status.opened_at = instant(now));
        self.report(launch, EventType::Normal, "Ready", format!("opening {}", launch.nodes().join(", ")));
        self.operations.metrics().launch("ready");
        self.schedule.landing(Instant::now());
        self.schedule.change(Instant::now());
    }
}
