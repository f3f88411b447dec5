//! Asks kube-scheduler whether a pod may run on one given node.
//!
//! Node affinity would be the obvious way to hold a pod to a node, but it changes which domains a spread
//! counts. So each node has a resource that no other has, and the pod requests that.

use serde_json::{Value, json};

use super::cases::{self, NAMESPACES};
use crate::control_plane::{ControlPlane, build, wait_for, wait_until};

pub(super) fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub(super) fn key(pod: &Value) -> String {
    format!("{}/{}", pod["metadata"]["namespace"].as_str().unwrap(), name(pod))
}

fn pin(node: &str) -> String {
    format!("pin.example.com/{node}")
}

pub(super) fn with_pin(node: &Value) -> Value {
    let (mut pinnable, resource) = (node.clone(), pin(name(node)));
    for list in ["capacity", "allocatable"] {
        pinnable["status"][list][&resource] = "1000".into();
    }
    pinnable
}

pub(super) fn pinned(pod: &Value, node: &str) -> Value {
    let mut pod = pod.clone();
    for list in ["requests", "limits"] {
        pod["spec"]["containers"][0]["resources"][list][pin(node)] = "1".into();
    }
    pod
}

pub(super) struct Scheduler {
    cluster: ControlPlane,
    /// The namespaces, volumes, claims and device class that every case shares.
    pub(super) fixtures: Vec<Value>,
}

impl Scheduler {
    pub(super) fn start() -> Self {
        let cluster = ControlPlane::start_without_crds();
        let namespace = |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"colour": name}}});
        cluster.apply_objects(
            NAMESPACES.map(namespace).into_iter().chain(cases::storage()).chain([build::device_class()]),
        );
        wait_until("the namespaces take pods, and the claims are bound", || {
            NAMESPACES.iter().all(|name| cluster.get("serviceaccounts", &format!("{name}/default")).is_some())
                && cluster.list("persistentvolumeclaims").iter().all(|claim| claim["status"]["phase"] == "Bound")
        });
        let all = cluster.kubectl(&[
            "get",
            "namespaces,pv,pvc,storageclasses,deviceclasses",
            "--all-namespaces",
            "--output",
            "json",
        ]);
        let fixtures = serde_json::from_str::<Value>(&all).unwrap()["items"].as_array().unwrap().clone();
        Self { cluster, fixtures }
    }

    pub(super) fn add_nodes(&self, nodes: &[Value]) {
        for node in nodes {
            self.cluster.create("nodes", &with_pin(node));
        }
        wait_until("the nodes are open", || {
            self.cluster.list("nodes").iter().all(|node| !node["spec"].to_string().contains("not-ready"))
        });
    }

    pub(super) fn add_running(&self, pods: &[Value]) {
        for pod in pods {
            let mut live = pod.clone();
            let is_terminating = live["metadata"].as_object_mut().unwrap().remove("deletionTimestamp").is_some();
            self.cluster.create("pods", &live);
            // No kubelet finishes it off.
            if is_terminating {
                self.cluster.delete_within("pods", &key(pod), 3600);
            }
        }
    }

    pub(super) fn add_storage(&self, objects: &[Value]) {
        for object in objects {
            self.cluster.create(&format!("{}s", object["kind"].as_str().unwrap().to_lowercase()), object);
        }
        let is_pending = |volume: &Value| {
            self.cluster.get("persistentvolumes", name(volume)).is_none_or(|it| it["status"]["phase"] != "Available")
        };
        wait_until("the volumes are free", || {
            !objects.iter().filter(|it| it["kind"] == "PersistentVolume").any(is_pending)
        });
    }

    pub(super) fn add_devices(&self, objects: &[Value]) {
        for object in objects {
            let resource = format!("{}s", object["kind"].as_str().unwrap().to_lowercase());
            self.cluster.create(&resource, object);
            if !object["status"].is_null() {
                self.cluster.patch_status(&resource, &key(object), &json!({"status": object["status"]}));
            }
        }
    }

    /// Leaves the pod bound to `node`, or deletes it and returns the scheduler's reason.
    pub(super) fn bind(&self, pod: &Value, node: &str) -> Result<(), String> {
        self.cluster.create("pods", &pinned(pod, node));
        let answer = wait_for("the scheduler answers", || {
            let pod = self.cluster.get("pods", &key(pod))?;
            let scheduled = pod["status"]["conditions"].get(0)?;
            Some(if scheduled["status"] == "True" { Ok(()) } else { Err(scheduled["message"].to_string()) })
        });
        answer.inspect_err(|_| self.remove(pod))
    }

    pub(super) fn remove(&self, pod: &Value) {
        self.cluster.delete("pods", &key(pod));
        let is_its_own = |claim: &Value| claim["metadata"]["ownerReferences"][0]["name"] == name(pod);
        wait_until("its devices are free", || {
            pod["spec"]["resourceClaims"].is_null() || !self.cluster.list("resourceclaims").iter().any(is_its_own)
        });
    }

    pub(super) fn remove_nodes(&self, nodes: &[Value]) {
        nodes.iter().for_each(|node| self.cluster.delete("nodes", name(node)));
    }

    pub(super) fn clear(&self) {
        self.cluster.list("pods").iter().for_each(|pod| self.remove(pod));
        self.remove_nodes(&self.cluster.list("nodes"));
        self.cluster.list("resourceslices").iter().for_each(|slice| self.cluster.delete("resourceslices", name(slice)));
        self.cluster.list("resourceclaims").iter().for_each(|claim| self.cluster.delete("resourceclaims", &key(claim)));
    }
}
