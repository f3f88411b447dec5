//! The cluster as the watches have shown it, and what only watching over time can tell.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::Timestamp;
use bayplan_objects::{Cluster, Handover, Kind, Node, Object, Pod};

use super::replicas::Replicas;
use crate::{Source, version};

/// How far the copy of one kind can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Freshness {
    Stale,
    Current,
    /// The cluster does not serve the kind.
    Absent,
}

#[derive(Default)]
pub(crate) struct Cache {
    pub(crate) objects: Cluster,
    pub(crate) freshness: BTreeMap<Source, Freshness>,
    pub(crate) replicas: Replicas,
    /// The keys of the pods that are bound to each node.
    residents: BTreeMap<String, BTreeSet<String>>,
    /// The keys of the pods that wait for a node, and are not tied to one.
    waiting: BTreeSet<String>,
    /// The keys of the live pods that serve only until their successors do.
    handed_over: BTreeSet<String>,
    /// The names of the nodes whose kubelets no longer report.
    silent: BTreeSet<String>,
    pods_changed_at: BTreeMap<String, Timestamp>,
    taints_seen_at: BTreeMap<String, BTreeMap<(String, String), Timestamp>>,
}

/// Whether the pod still wants a place to run.
pub(crate) fn is_live(pod: &Pod) -> bool {
    !pod.is_done() && pod.meta.deleted_at.is_none()
}

pub(crate) fn is_waiting(pod: &Pod) -> bool {
    pod.node.is_empty() && is_live(pod)
}

/// Whether ending its node would disturb the pod's workload.
pub(crate) fn is_movable(pod: &Pod) -> bool {
    is_live(pod) && !pod.is_node_bound()
}

pub(crate) fn has_taint(node: &Node, key: &str) -> bool {
    node.taints.iter().any(|taint| taint.key == key)
}

fn index(keys: &mut BTreeSet<String>, key: &str, belongs: bool) {
    if belongs {
        keys.insert(key.to_owned());
    } else {
        keys.remove(key);
    }
}

impl Cache {
    pub(crate) fn is_current(&self) -> bool {
        self.freshness.values().all(|freshness| *freshness != Freshness::Stale)
    }

    pub(crate) fn serves(&self, source: Source) -> bool {
        self.freshness.get(&source) == Some(&Freshness::Current)
    }

    pub(crate) fn pod(&self, key: &str) -> Option<&Arc<Pod>> {
        self.objects.pods().get(key)
    }

    pub(crate) fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.objects.nodes().get(name)
    }

    pub(crate) fn pods_on(&self, node: &str) -> impl Iterator<Item = &Arc<Pod>> {
        self.residents.get(node).into_iter().flatten().filter_map(|key| self.pod(key))
    }

    /// The waiting pods that are not tied to a node, with their keys.
    pub(crate) fn waiting_pods(&self) -> impl Iterator<Item = (&String, &Arc<Pod>)> {
        self.waiting.iter().filter_map(|key| Some((key, self.pod(key)?)))
    }

    pub(crate) fn handed_over(&self) -> impl Iterator<Item = (&Arc<Pod>, Handover<'_>)> {
        self.handed_over.iter().filter_map(|key| self.pod(key)).filter_map(|pod| Some((pod, pod.handover()?)))
    }

    pub(super) fn silent_nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.silent.iter().filter_map(|name| self.node(name))
    }

    pub(crate) fn is_busy(&self, node: &str) -> bool {
        self.pods_on(node).any(|pod| is_movable(pod))
    }

    pub(crate) fn pods_changed_at(&self, node: &str) -> Option<Timestamp> {
        self.pods_changed_at.get(node).copied()
    }

    pub(crate) fn taints_seen_at(&self, node: &str) -> BTreeMap<(String, String), Timestamp> {
        self.taints_seen_at.get(node).cloned().unwrap_or_default()
    }

    /// Whether we hold this version of the object, or a later one from the answer to a write.
    pub(crate) fn has_seen(&self, object: &Object) -> bool {
        self.objects.get(object.kind(), &object.key()).is_some_and(|known| {
            let (known, new) = (known.meta(), object.meta());
            known.uid == new.uid && (1..=version(&known.resource_version)).contains(&version(&new.resource_version))
        })
    }

    /// Stores an object, or with none removes it. Returns what was there.
    pub(crate) fn set(&mut self, kind: Kind, key: &str, object: Option<Object>, now: Timestamp) -> Option<Object> {
        let before = match object {
            Some(object) => self.objects.insert(object),
            None => self.objects.remove(kind, key),
        };
        match (kind, &before) {
            (Kind::Pod, Some(Object::Pod(before))) => self.track_pod(key, Some(before), now),
            (Kind::Pod, _) => self.track_pod(key, None, now),
            (Kind::Node, _) => self.track_node(key, now),
            _ => {}
        }
        before
    }

    fn track_pod(&mut self, key: &str, before: Option<&Pod>, now: Timestamp) {
        let after = self.objects.pods().get(key).map(Arc::as_ref);
        self.replicas.track(before, after, now);
        index(&mut self.waiting, key, after.is_some_and(|pod| is_waiting(pod) && !pod.is_node_bound()));
        index(&mut self.handed_over, key, after.is_some_and(|pod| is_live(pod) && pod.handover().is_some()));
        let place = |pod: Option<&Pod>| pod.map(|pod| pod.node.clone()).filter(|node| !node.is_empty());
        let (from, to) = (place(before), place(after));
        if from != to || before.map(is_movable) != after.map(is_movable) {
            for pod in before.into_iter().chain(after).filter(|pod| is_movable(pod)) {
                if let Some(changed_at) = self.pods_changed_at.get_mut(&pod.node) {
                    *changed_at = now;
                }
            }
        }
        if from == to {
            return;
        }
        if let Some(node) = from
            && let Some(residents) = self.residents.get_mut(&node)
            && residents.remove(key)
            && residents.is_empty()
        {
            self.residents.remove(&node);
        }
        if let Some(node) = to {
            self.residents.entry(node).or_default().insert(key.to_owned());
        }
    }

    fn track_node(&mut self, name: &str, now: Timestamp) {
        let mut conditions = self.objects.nodes().get(name).into_iter().flat_map(|node| &node.conditions);
        index(&mut self.silent, name, conditions.any(|each| each.kind == "Ready" && each.status == "Unknown"));
        let earlier = self.taints_seen_at.remove(name).unwrap_or_default();
        let Some(node) = self.objects.nodes().get(name) else {
            self.pods_changed_at.remove(name);
            return;
        };
        // What happened before we looked is unknown, so a node counts as just changed.
        self.pods_changed_at.entry(name.to_owned()).or_insert(now);
        let undated = node.taints.iter().filter(|taint| taint.added_at.is_none());
        let mut seen = BTreeMap::new();
        for taint in undated.map(|taint| (taint.key.clone(), taint.effect.clone())) {
            let seen_at = earlier.get(&taint).copied().unwrap_or(now);
            seen.insert(taint, seen_at);
        }
        if !seen.is_empty() {
            self.taints_seen_at.insert(name.to_owned(), seen);
        }
    }
}
