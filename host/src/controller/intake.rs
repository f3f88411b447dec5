//! Takes in what the watches report. Every change reaches the cache; the policy says which deserve a pass.

use std::collections::HashSet;
use std::sync::Arc;

use bayplan_objects::{Kind, Node, Object, Pod};
use kube::runtime::events::EventType;
use tokio::time::Instant;

use super::Controller;
use super::cache::{Freshness, is_live, is_waiting};
use super::fleet::node_of;
use super::jobs::{Subject, then};
use super::nodes::see_through_cordon;
use super::watch::{Source, Update, version};
use crate::clock::now;

/// Past this many changes that wait for the policy, a pass is cheaper than asking about more.
const MOST_UNJUDGED: usize = 5000;

/// Before, after, and when we heard.
type Change<T> = (Arc<T>, Arc<T>, Instant);

/// Changes on whose significance the policy has yet to be asked.
#[derive(Default)]
pub(super) struct Unjudged {
    pods: Vec<Change<Pod>>,
    nodes: Vec<Change<Node>>,
}

impl Controller {
    pub(super) fn take_in(&mut self, source: Source, update: Update) {
        match update {
            Update::Object(object) => self.put(object),
            Update::Launch(launch) => {
                let name = launch.name().to_owned();
                if self.records.observe(*launch) {
                    self.unreserved.push(name);
                    self.schedule.change(Instant::now());
                }
                self.round_wanted = true;
            }
            Update::Malformed(object, cause) => {
                let (namespace, name) = (object.namespace.as_deref(), object.name.as_deref());
                tracing::warn!(kind = source.name(), namespace, name, "skipping a malformed object: {cause}");
                self.operations.metrics().malformed(source.name());
                self.operations.event(*object, EventType::Warning, "Malformed", format!("Bayplan skips it: {cause}"));
            }
            Update::Deleted(key) => self.forget(source, &key),
            Update::Listed(keys, listed_at) => self.relist(source, &keys, listed_at, Freshness::Current),
            Update::Absent => {
                if source == Source::Launches {
                    tracing::warn!("launching nothing until the CRDs are there: `bayplan crds | kubectl apply -f -`");
                }
                self.relist(source, &HashSet::new(), u64::MAX, Freshness::Absent);
            }
            Update::Lost => self.set_freshness(source, Freshness::Stale),
        }
    }

    fn relist(&mut self, source: Source, keys: &HashSet<String>, listed_at: u64, freshness: Freshness) {
        match source {
            Source::Launches => self.records.retain_listed(keys, listed_at),
            Source::Objects(kind) => {
                let cluster = &self.cache.cluster;
                let unlisted = cluster.keys(kind).into_iter().filter(|key| !keys.contains(*key));
                let gone = unlisted.filter_map(|key| cluster.get(kind, key));
                let gone = gone.filter(|object| version(&object.meta().resource_version) <= listed_at);
                for key in gone.map(|object| object.key()).collect::<Vec<_>>() {
                    self.forget(source, &key);
                }
            }
        }
        self.set_freshness(source, freshness);
    }

    fn set_freshness(&mut self, source: Source, freshness: Freshness) {
        let was_current = self.cache.is_current();
        self.cache.freshness.insert(source, freshness);
        let current = self.cache.is_current();
        if current && !was_current {
            let cluster = &self.cache.cluster;
            tracing::info!(nodes = cluster.nodes().len(), pods = cluster.pods().len(), "the caches are in sync");
        }
        self.operations.set_synced(current);
        self.schedule.change(Instant::now());
        self.round_wanted = true;
    }

    fn put(&mut self, mut object: Object) {
        if let Object::Node(node) = &mut object {
            see_through_cordon(node);
        }
        if !self.cache.has_seen(&object) {
            self.change(object.kind(), &object.key(), Some(object));
        }
    }

    /// Takes in the answer to a write, without waiting for the watch. An object that has gone stays gone.
    pub(super) fn put_written(&mut self, object: Object) {
        let known = self.cache.cluster.get(object.kind(), &object.key());
        if known.is_some_and(|known| known.meta().uid == object.meta().uid) {
            self.put(object);
        }
    }

    fn forget(&mut self, source: Source, key: &str) {
        match source {
            Source::Objects(kind) => self.change(kind, key, None),
            Source::Launches => {
                self.records.remove(key);
                self.schedule.change(Instant::now());
                self.round_wanted = true;
            }
        }
    }

    fn change(&mut self, kind: Kind, key: &str, object: Option<Object>) {
        let before = self.cache.set(kind, key, object, now());
        let heard = Instant::now();
        match (before, self.cache.cluster.get(kind, key)) {
            (Some(Object::Pod(before)), Some(Object::Pod(after))) if before.meta.uid == after.meta.uid => {
                self.follow_pod(key, Some(&after));
                if self.unjudged.pods.len() < MOST_UNJUDGED {
                    self.unjudged.pods.push((before, after, heard));
                } else {
                    self.schedule_for_pod(&after, heard);
                }
            }
            (before, Some(Object::Pod(after))) => {
                if before.is_some() {
                    self.follow_pod(key, None);
                }
                self.follow_pod(key, Some(&after));
                self.schedule_for_pod(&after, heard);
            }
            (Some(Object::Node(before)), Some(Object::Node(after))) if before.meta.uid == after.meta.uid => {
                self.round_wanted |= before.meta.labels != after.meta.labels
                    || before.meta.annotations != after.meta.annotations
                    || (&before.taints, &before.allocatable) != (&after.taints, &after.allocatable)
                    || before.is_ready() != after.is_ready();
                if self.unjudged.nodes.len() < MOST_UNJUDGED {
                    self.unjudged.nodes.push((before, after, heard));
                } else {
                    self.schedule.change(heard);
                }
            }
            _ => {
                match kind {
                    Kind::Pod => self.follow_pod(key, None),
                    Kind::InstanceType => self.catalog.invalidate(),
                    _ => {}
                }
                self.round_wanted |= matches!(kind, Kind::Node | Kind::Pool | Kind::InstanceType);
                self.schedule.change(heard);
            }
        }
    }

    /// Keeps the reservations in step with a pod.
    fn follow_pod(&mut self, key: &str, pod: Option<&Pod>) {
        self.round_wanted |= !self.reservations.is_empty() || !self.drains.is_empty();
        let ours = |pod: &Pod| pod.node.is_empty() && !pod.status.nominated_node.is_empty();
        if self.reservations.of(key).is_some() && !pod.is_some_and(ours) {
            self.opening.scheduler_active_at = now();
        }
        match pod.filter(|pod| is_live(pod)) {
            None => self.reservations.vacate(key, now()),
            Some(pod) if pod.node.is_empty() => self.reservations.inherit(key, || pod.likeness(), now()),
            Some(pod) if self.reservations.of(key).is_some() && !self.must_be_vacated(&pod.node) => {
                self.reservations.land(key, |target| node_of(&self.records, target) == Some(&pod.node));
                if let Some(launch) = self.launch_of(&pod.node).cloned() {
                    self.note_landing(&launch, now());
                }
            }
            Some(_) => {}
        }
    }

    fn schedule_for_pod(&mut self, pod: &Pod, heard: Instant) {
        let key = pod.key();
        let unplanned = self.cache.pod(&key).is_some_and(|pod| is_waiting(pod) && !pod.is_node_bound())
            && self.reservations.of(&key).is_none()
            && !self.last_pass.told.contains_key(&key);
        if unplanned && self.settings.scope.admits(pod) {
            self.schedule.demand(heard);
        } else {
            self.schedule.change(heard);
        }
    }

    pub(super) fn has_unjudged(&self) -> bool {
        !(self.unjudged.pods.is_empty() && self.unjudged.nodes.is_empty()) && self.jobs.can_start(&Subject::Changes)
    }

    /// Asks the policy, off the loop, which of the changes so far deserve a pass.
    pub(super) fn judge_changes(&mut self) {
        if !self.has_unjudged() {
            return;
        }
        let Unjudged { pods, nodes } = std::mem::take(&mut self.unjudged);
        // With no policy there is nothing to wake, and a new one starts with a pass.
        let Some(serving) = self.operations.policy() else { return };
        let unfiltered = self.settings.unfiltered;
        let judge = move || {
            let (policy, context) = (&serving.policy, serving.context(now()));
            let ask = || {
                let states: Vec<_> = pods.iter().map(|(before, after, _)| (before.state(), after.state())).collect();
                let on_pods =
                    if pods.is_empty() { vec![] } else { policy.pod_changes(&context, &states, unfiltered)? };
                let states: Vec<_> = nodes.iter().map(|(before, after, _)| (before.state(), after.state())).collect();
                let on_nodes = if nodes.is_empty() { vec![] } else { policy.node_changes(&context, &states)? };
                Ok::<_, crate::sandbox::Error>((on_pods, on_nodes))
            };
            let answer = ask();
            then(move |controller| match answer {
                Ok((on_pods, on_nodes)) => controller.schedule_significant(&pods, &on_pods, &nodes, &on_nodes),
                Err(error) => {
                    controller.operations.policy_failed(&serving, &error);
                    controller.schedule.change(Instant::now());
                }
            })
        };
        self.jobs.start(Subject::Changes, async { tokio::task::spawn_blocking(judge).await? });
    }

    fn schedule_significant(
        &mut self,
        pods: &[Change<Pod>],
        on_pods: &[Option<String>],
        nodes: &[Change<Node>],
        on_nodes: &[Option<String>],
    ) {
        for ((_, pod, heard), field) in pods.iter().zip(on_pods) {
            self.operations.metrics().change(Kind::Pod.name(), field.is_some());
            if let Some(field) = field {
                tracing::trace!(pod = pod.key(), field, "a significant change");
                self.schedule_for_pod(pod, *heard);
            }
        }
        for ((_, node, heard), field) in nodes.iter().zip(on_nodes) {
            self.operations.metrics().change(Kind::Node.name(), field.is_some());
            if let Some(field) = field {
                tracing::trace!(node = node.meta.name, field, "a significant change");
                self.schedule.change(*heard);
            }
        }
    }
}
