//! Carries out removals: taint, wait for the replacements, look again, evict, look again, give back.
//!
//! Each step is read off the Launches and Nodes, so a new leader carries on where the last one stopped.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bayplan_contract::{Timestamp, keys};
use bayplan_objects::{Node, Pod};
use kube::runtime::events::EventType;

use super::Controller;
use super::api::{self, Eviction, node_reference, pod_reference};
use super::cache::{has_taint, is_movable};
use super::fleet::node_of;
use super::jobs::{Subject, then};
use super::launch::{Launch, Phase, Removal};
use super::records::datetime;
use super::reservations::Target;
use crate::clock::now;

/// How long the scheduler may go on binding pods to a node after we have seen its taint.
const TAINT_LAG: Timestamp = 1000;
/// How long past its grace period a pod is waited for. Its kubelet may be dead.
const OVERDUE: Timestamp = 60_000;
const EVICTION_RETRY: Duration = Duration::from_secs(2);
const REREAD_GAP: Duration = Duration::from_millis(200);

/// A removal in progress. Only `launches` and `removal` are durable; the rest can be learnt again.
#[derive(Default)]
pub(super) struct Drain {
    pub(super) launches: Vec<Arc<Launch>>,
    pub(super) removal: Removal,
    tainted_at: Option<Timestamp>,
    /// Why each pod's last eviction was refused, by pod key.
    pub(super) refusals: BTreeMap<String, String>,
    /// Why it must be undone, as a job found.
    pub(super) objection: Option<String>,
}

impl Controller {
    /// Groups the draining Launches by their removal.
    pub(super) fn gather_drains(&mut self) {
        let mut earlier = std::mem::take(&mut self.drains);
        for launch in self.records.launches().filter(|launch| launch.phase() == Phase::Draining) {
            let removal = launch.status.as_ref().and_then(|status| status.removal.clone()).unwrap_or_default();
            let drain = self.drains.entry(removal.id.clone()).or_insert_with(|| Drain {
                launches: Vec::new(),
                removal: Removal::default(),
                ..earlier.remove(&removal.id).unwrap_or_default()
            });
            drain.launches.push(Arc::clone(launch));
            if drain.removal.evicting_since.is_none() {
                drain.removal = removal;
            }
        }
    }

    pub(super) fn reconcile_drains(&mut self, now: Timestamp) {
        for id in self.drains.keys().cloned().collect::<Vec<_>>() {
            let Some(mut drain) = self.drains.remove(&id) else { continue };
            if let Some((why, spared_for)) = self.reason_to_undo(&drain, now) {
                self.undo(&drain, &why, spared_for, now);
            } else {
                self.advance_drain(&mut drain, now);
                self.drains.insert(id, drain);
            }
        }
    }

    pub(super) fn nodes_of<'a>(&'a self, drain: &'a Drain) -> impl Iterator<Item = &'a Arc<Node>> {
        drain.launches.iter().flat_map(|launch| self.fleet.hosts(launch))
    }

    pub(super) fn residents<'a>(&'a self, drain: &'a Drain) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.nodes_of(drain).flat_map(|node| self.cache.pods_on(&node.meta.name))
    }

    pub(super) fn destinations<'a>(&self, drain: &'a Drain) -> impl Iterator<Item = &'a String> {
        let removals = drain.launches.iter().filter_map(|launch| launch.status.as_ref()?.removal.as_ref());
        removals.flat_map(|removal| &removal.placements).map(|destination| &destination.node)
    }

    pub(super) fn report_drain(&self, launch: &Launch, kind: EventType, reason: &'static str, note: &str) {
        self.report(launch, kind, reason, note.to_owned());
        for node in self.fleet.hosts(launch) {
            self.operations.event(node_reference(node), kind, reason, note.to_owned());
        }
    }

    fn advance_drain(&mut self, drain: &mut Drain, now: Timestamp) {
        let durable = |launch: &Arc<Launch>| self.records.record(launch.name()).is_some_and(|record| record.durable());
        if !drain.launches.iter().all(durable) || !self.nodes_of(drain).all(|node| has_taint(node, keys::LEAVING)) {
            return;
        }
        if now < *drain.tainted_at.get_or_insert(now) + TAINT_LAG {
            return;
        }
        let up = |name: &String| self.records.get(name).is_some_and(|launch| self.is_usable(launch));
        let open = |node: &String| self.is_coming(&Target::Node(node.clone()), now) == Some(false);
        let prepared = drain.removal.replacements.iter().all(up) && self.destinations(drain).all(open);
        let movable: Vec<_> = self.residents(drain).filter(|pod| is_movable(pod)).cloned().collect();
        if movable.is_empty() {
            if !self.residents(drain).any(|pod| is_departing(pod, now)) {
                self.reread_pods(drain);
            }
        } else if prepared && drain.removal.evicting_since.is_none() {
            self.reread_pods(drain);
        } else if prepared {
            // Evictions that race for one budget are retried inside the API server, past our calling them off.
            let evicting = movable.iter().filter(|pod| self.jobs.is_running(&Subject::Pod(pod.key())));
            let mut owners: HashSet<_> = evicting.map(|pod| pod.meta.owner.clone()).collect();
            for pod in movable {
                if self.jobs.can_start(&Subject::Pod(pod.key())) && owners.insert(pod.meta.owner.clone()) {
                    self.evict(drain, pod);
                }
            }
        }
    }

    /// Whether a replacement is Ready. Its devices cannot be waited for, as their plugin may wait for our taint.
    fn is_usable(&self, launch: &Launch) -> bool {
        (Phase::Registered..=Phase::Ready).contains(&launch.phase()) && self.fleet.is_up(launch)
    }

    /// Reads the nodes' pods from the API server, as the cache may be a moment behind, and takes the next step.
    fn reread_pods(&mut self, drain: &Drain) {
        let (client, id) = (self.client.clone(), drain.removal.id.clone());
        let nodes: Vec<String> = self.nodes_of(drain).map(|node| node.meta.name.clone()).collect();
        self.jobs.start(Subject::Removal(id.clone()), async move {
            let mut pods = Vec::new();
            for node in &nodes {
                pods.extend(api::pods_on(client.clone(), node).await?);
            }
            then(move |controller| controller.pods_reread(&id, &pods, now()))
        });
    }

    fn pods_reread(&mut self, id: &str, pods: &[Arc<Pod>], now: Timestamp) {
        let Some(mut drain) = self.drains.remove(id) else { return };
        drain.objection = pods.iter().find_map(|pod| self.objection(&drain.removal, pod));
        let drained = !pods.iter().any(|pod| is_movable(pod) || is_departing(pod, now));
        self.restraints = self.operations.restraints();
        if self.reason_to_undo(&drain, now).is_none() {
            let unchanged: Vec<_> = drain.launches.iter().filter(|launch| self.is_unchanged(launch)).cloned().collect();
            for launch in unchanged {
                if drained {
                    self.operations.metrics().removal("done");
                    self.enter(&launch, Phase::Removing, now, &drain.removal.reason);
                } else {
                    self.records.edit(launch.name(), |status| {
                        status
                            .removal
                            .iter_mut()
                            .for_each(|it| it.evicting_since = it.evicting_since.or(datetime(now)));
                    });
                }
            }
        }
        self.jobs.rest(Subject::Removal(id.to_owned()), REREAD_GAP);
        self.drains.insert(id.to_owned(), drain);
    }

    fn evict(&mut self, drain: &Drain, pod: Arc<Pod>) {
        let (client, key) = (self.client.clone(), pod.key());
        let (id, reason) = (drain.removal.id.clone(), drain.removal.reason.clone());
        self.jobs.start(Subject::Pod(key.clone()), async move {
            let answer = api::evict(client, &pod).await?;
            then(move |controller| {
                controller.jobs.rest(Subject::Pod(key.clone()), EVICTION_RETRY);
                let Some(drain) = controller.drains.get_mut(&id) else { return };
                match answer {
                    Eviction::Done => {
                        drain.refusals.remove(&key);
                        let note = format!("node {} is being removed: {reason}", pod.node);
                        controller.operations.event(pod_reference(&pod), EventType::Normal, "Evicted", note);
                    }
                    Eviction::Later(why) => drop(drain.refusals.insert(key, why)),
                    Eviction::Never(why) => drain.objection = Some(format!("pod {key} cannot be evicted: {why}")),
                }
            })
        });
    }

    /// Whether the replacements of this removal may open. They wait for the successors of the evicted pods,
    /// but not for pods that a disruption budget holds back, since those wait for the successors to run.
    pub(super) fn lets_replacements_open(&self, removal: &str, now: Timestamp) -> bool {
        let Some(drain) = self.drains.get(removal) else { return true };
        let Some(since) = drain.removal.evicting_since else { return false };
        let replacements = drain.removal.replacements.iter().filter_map(|name| self.records.get(name));
        let nodes: HashSet<&String> = replacements.flat_map(|launch| launch.nodes()).collect();
        let there = |target: &Target| node_of(&self.records, target).is_some_and(|node| nodes.contains(node));
        let unmoved = |key: &String| {
            self.cache.pod(key).is_some_and(|pod| !pod.node.is_empty()) && !drain.refusals.contains_key(key)
        };
        now - since.as_millisecond() >= self.settings.open_wait
            || !(self.reservations.vacant().any(|each| there(&each.target))
                || self.reservations.held().any(|(key, each)| there(&each.target) && unmoved(key)))
    }
}

/// Whether the pod is shutting down, within its grace period.
fn is_departing(pod: &Pod, now: Timestamp) -> bool {
    !pod.is_done() && !pod.is_node_bound() && pod.meta.deleted_at.is_some_and(|at| now < at.saturating_add(OVERDUE))
}
