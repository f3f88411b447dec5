//! The API server's answers to the controller's calls.

use std::sync::Arc;

use bayplan_contract::{Timestamp, set_pair};
use bayplan_objects::{Kind, Object, Pod, RoomStatus};
use bayplan_reconcile::breakers::stored::Changes;
use bayplan_reconcile::launch::{CORDONED, FINALIZER, Launch, LaunchStatus, Stored};
use bayplan_reconcile::{Failure, NodePatch, PodPatch, Reply};

use super::{Api, Change, whole_seconds};

pub(crate) fn refused(code: u16, message: &str) -> Failure {
    Failure::Refused { code, message: message.to_owned() }
}

fn uid(launch: &Launch) -> Option<&String> {
    launch.stored.as_ref().map(|stored| &stored.uid)
}

impl Api {
    /// The status is a subresource, so it is dropped.
    pub(crate) fn create_launch(&mut self, launch: &Launch, now: Timestamp) -> Reply {
        if let Some(earlier) = self.launches.get(&launch.name) {
            return Reply::Launch(Box::new(Launch::clone(earlier)));
        }
        let (uid, finalizers) = (format!("uid-{}", self.version + 1), vec![FINALIZER.to_owned()]);
        let stored = Some(Stored { uid, created_at: whole_seconds(now), finalizers, ..Stored::default() });
        self.put_launch(Launch { stored, status: LaunchStatus::default(), ..launch.clone() })
    }

    pub(crate) fn save_status(&mut self, launch: &Launch) -> Result<Reply, Failure> {
        let stored = self.launches.get(&launch.name).ok_or_else(|| refused(404, "no such Launch"))?;
        if uid(stored) != uid(launch) {
            return Err(refused(422, "the UID differs"));
        }
        Ok(self.put_launch(Launch { status: launch.status.clone(), ..Launch::clone(stored) }))
    }

    fn put_launch(&mut self, mut launch: Launch) -> Reply {
        self.version += 1;
        launch.stored.iter_mut().for_each(|stored| stored.version = self.version);
        let after = Arc::new(launch.clone());
        let before = self.launches.insert(launch.name.clone(), Arc::clone(&after));
        self.changes.push_back(Change::Launch(before, Some(after)));
        Reply::Launch(Box::new(launch))
    }

    pub(crate) fn delete_launch(&mut self, launch: &Launch) -> Result<Reply, Failure> {
        if self.launches.get(&launch.name).is_some_and(|stored| uid(stored) != uid(launch)) {
            return Err(refused(409, "the UID differs"));
        }
        let before = self.launches.remove(&launch.name);
        self.changes.extend(before.map(|before| Change::Launch(Some(before), None)));
        Ok(Reply::Done)
    }

    pub(crate) fn patch_node(&mut self, patch: &NodePatch) -> Result<Reply, Failure> {
        let (read, name) = (&patch.node.meta, &patch.node.meta.name);
        let stored = &self.node(name).ok_or_else(|| refused(404, "no such Node"))?.meta;
        if stored.uid != read.uid || patch.retaint.is_some() && stored.resource_version != read.resource_version {
            return Err(refused(409, "the Node has been modified"));
        }
        self.edit_node(name, |node| {
            let (labels, annotations) =
                (Arc::make_mut(&mut node.meta.labels), Arc::make_mut(&mut node.meta.annotations));
            patch.labels.iter().for_each(|(key, value)| set_pair(labels, key, value));
            labels.retain(|(key, _)| !patch.unlabel.contains(key));
            patch.annotations.iter().for_each(|(key, value)| set_pair(annotations, key, value));
            let Some(retaint) = &patch.retaint else { return };
            node.taints.clone_from(&retaint.taints);
            if let Some(cordoned_at) = retaint.cordon {
                node.cordoned = cordoned_at.is_some();
                annotations.retain(|(key, _)| key != CORDONED);
                cordoned_at.iter().for_each(|time| set_pair(annotations, CORDONED, &time.to_string()));
            }
        });
        self.read(Kind::Node, name)
    }

    pub(crate) fn patch_pod(&mut self, PodPatch { pod, label, annotation }: &PodPatch) -> Result<Reply, Failure> {
        let stored = self.pod(&pod.key()).ok_or_else(|| refused(404, "no such pod"))?;
        if stored.meta.resource_version != pod.meta.resource_version {
            return Err(refused(409, "the pod has been modified"));
        }
        self.edit_pod(&pod.key(), |pod| {
            for (pairs, (key, value)) in [(&mut pod.meta.labels, label), (&mut pod.meta.annotations, annotation)] {
                let pairs = Arc::make_mut(pairs);
                pairs.retain(|(each, _)| each != key);
                value.iter().for_each(|value| set_pair(pairs, key, value));
            }
        });
        self.read(Kind::Pod, &pod.key())
    }

    pub(crate) fn save_room_status(&mut self, read: &Object, status: RoomStatus) -> Result<Reply, Failure> {
        let mut stored = self.objects.get(read.kind(), &read.key()).ok_or_else(|| refused(404, "no such object"))?;
        if stored.meta().resource_version != read.meta().resource_version {
            return Err(refused(409, "the object has been modified"));
        }
        match &mut stored {
            Object::CapacityBuffer(buffer) => Arc::make_mut(buffer).status = status,
            Object::ProvisioningRequest(request) => Arc::make_mut(request).status = status,
            _ => return Err(refused(405, "it has no such status")),
        }
        self.put(stored);
        self.read(read.kind(), &read.key())
    }

    pub(crate) fn nominate(&mut self, pod: &Pod, node: Option<String>) -> Result<Reply, Failure> {
        if self.same_pod(pod).is_none() {
            return Err(refused(404, "no such pod"));
        }
        self.edit_pod(&pod.key(), |pod| pod.status.nominated_node = node.unwrap_or_default());
        self.read(Kind::Pod, &pod.key())
    }

    /// The pod as it is now, unless it has gone or another has taken its name.
    pub(crate) fn same_pod(&self, pod: &Pod) -> Option<&Arc<Pod>> {
        self.pod(&pod.key()).filter(|stored| stored.meta.uid == pod.meta.uid)
    }

    pub(crate) fn list_pods(&self, nodes: &[String]) -> Reply {
        Reply::Pods(nodes.iter().flat_map(|node| self.pods_on(node)).cloned().collect())
    }

    pub(crate) fn save_state(&mut self, changes: Changes) -> Reply {
        for (key, value) in changes {
            match value {
                Some(value) => self.stored.insert(key, value),
                None => self.stored.remove(&key),
            };
        }
        Reply::Done
    }

    fn read(&self, kind: Kind, key: &str) -> Result<Reply, Failure> {
        self.objects.get(kind, key).map(Reply::Object).ok_or_else(|| refused(404, "gone"))
    }
}
