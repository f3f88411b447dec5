//! The API server: the one true copy of every object, and a record of each change to one.

mod calls;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use bayplan_contract::{Condition, Timestamp};
use bayplan_objects::{Cluster, Kind, Node, Object, Pod};
use bayplan_reconcile::breakers::stored::Data;
use bayplan_reconcile::launch::Launch;

pub(crate) use calls::refused;

/// Something before and after a write.
pub(crate) enum Change {
    Object(Option<Object>, Option<Object>),
    Launch(Option<Arc<Launch>>, Option<Arc<Launch>>),
}

#[derive(Default)]
pub(crate) struct Api {
    pub(crate) objects: Cluster,
    pub(crate) launches: BTreeMap<String, Arc<Launch>>,
    /// The state ConfigMap.
    pub(crate) stored: Data,
    /// Those that the rest of the world has yet to hear of.
    pub(crate) changes: VecDeque<Change>,
    pub(crate) down_until: Timestamp,
    pub(crate) flaky_until: Timestamp,
    version: u64,
    /// The keys of the pods on each node.
    residents: BTreeMap<String, BTreeSet<String>>,
}

/// Whether the pod is neither done nor being deleted.
pub(crate) fn is_live(pod: &Pod) -> bool {
    !pod.is_done() && pod.meta.deleted_at.is_none()
}

/// Whether the pod is there for its workload's sake, and not for its node's.
pub(crate) fn is_guest(pod: &Pod) -> bool {
    !pod.is_node_bound() || pod.handover().is_some()
}

/// Whether it would be a loss to take the pod's node away.
pub(crate) fn is_tenant(pod: &Pod) -> bool {
    is_live(pod) && !pod.is_node_bound()
}

pub(crate) fn set_condition(conditions: &mut Vec<Condition>, kind: &str, status: &str, reason: &str, now: Timestamp) {
    let former = conditions.iter().position(|each| each.kind == kind).map(|index| conditions.remove(index));
    let since = former.filter(|former| former.status == status).map_or(Some(whole_seconds(now)), |former| former.since);
    conditions.push(Condition {
        kind: kind.into(),
        status: status.into(),
        reason: reason.into(),
        since,
        message: "".into(),
    });
}

pub(crate) fn set_pod_condition(pod: &mut Pod, kind: &str, status: &str, reason: &str, now: Timestamp) {
    let mut conditions = pod.status.conditions();
    set_condition(&mut conditions, kind, status, reason, now);
    pod.status.set_conditions(conditions);
}

/// Kubernetes keeps its times so.
pub(crate) fn whole_seconds(time: Timestamp) -> Timestamp {
    time - time.rem_euclid(1000)
}

impl Api {
    pub(crate) fn pod(&self, key: &str) -> Option<&Arc<Pod>> {
        self.objects.pods().get(key)
    }

    pub(crate) fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.objects.nodes().get(name)
    }

    pub(crate) fn pods_on<'a>(&'a self, node: &str) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.residents.get(node).into_iter().flatten().filter_map(|key| self.pod(key))
    }

    /// Stores an object. It keeps the identity of the one that it replaces.
    pub(crate) fn put(&mut self, mut object: Object) {
        self.version += 1;
        let (kind, key) = (object.kind(), object.key());
        let (former, meta) = (self.objects.get(kind, &key), object.meta_mut());
        meta.resource_version = self.version.to_string();
        match former {
            Some(former) => (meta.uid, meta.created_at) = (former.meta().uid.clone(), former.meta().created_at),
            None if meta.uid.is_empty() => meta.uid = format!("uid-{}", self.version),
            None => {}
        }
        let before = self.objects.insert(object);
        self.changed(&key, before, self.objects.get(kind, &key));
    }

    pub(crate) fn create(&mut self, mut object: Object, now: Timestamp) {
        let meta = object.meta_mut();
        (meta.uid, meta.created_at, meta.deleted_at) = (String::new(), Some(whole_seconds(now)), None);
        self.put(object);
    }

    pub(crate) fn remove(&mut self, kind: Kind, key: &str) {
        if let Some(before) = self.objects.remove(kind, key) {
            self.changed(key, Some(before), None);
        }
    }

    fn changed(&mut self, key: &str, before: Option<Object>, after: Option<Object>) {
        if let Some(Object::Pod(pod)) = &before
            && self.residents.get_mut(&pod.node).is_some_and(|keys| keys.remove(key) && keys.is_empty())
        {
            self.residents.remove(&pod.node);
        }
        if let Some(Object::Pod(pod)) = &after
            && !pod.node.is_empty()
        {
            self.residents.entry(pod.node.clone()).or_default().insert(key.to_owned());
        }
        self.changes.push_back(Change::Object(before, after));
    }

    /// Writes only if `change` makes a difference.
    pub(crate) fn edit_pod(&mut self, key: &str, change: impl FnOnce(&mut Pod)) {
        let Some(former) = self.pod(key) else { return };
        let mut pod = Pod::clone(former);
        change(&mut pod);
        if pod != **former {
            self.put(Object::Pod(Arc::new(pod)));
        }
    }

    /// Writes only if `change` makes a difference.
    pub(crate) fn edit_node(&mut self, name: &str, change: impl FnOnce(&mut Node)) {
        let Some(former) = self.node(name) else { return };
        let mut node = Node::clone(former);
        change(&mut node);
        if node != **former {
            self.put(Object::Node(Arc::new(node)));
        }
    }

    /// A pod that is on a node stays until its kubelet has stopped it.
    pub(crate) fn delete_pod(&mut self, key: &str, now: Timestamp) {
        if self.pod(key).is_some_and(|pod| pod.node.is_empty() || pod.is_done()) {
            return self.remove(Kind::Pod, key);
        }
        self.edit_pod(key, |pod| {
            pod.meta.deleted_at =
                pod.meta.deleted_at.or(Some(whole_seconds(now) + 1000 * i64::from(pod.grace_seconds())))
        });
    }
}
