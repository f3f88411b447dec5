//! Each provider under `bayplan run`, from waiting pods to machines given back.

mod aws;
mod cluster_api;
mod gke;
mod karpenter;
mod simulated;
#[allow(dead_code, reason = "the providers' own tests use the rest")]
mod stand_ins;

use serde_json::{Value, json};

use crate::control_plane::{ControlPlane, has_condition, wait_until};
use stand_ins::{NODES, Server, StandIn, name};

/// Marks every Node Ready and every bound pod Running. Pods must have no grace period.
fn kubelet(cluster: &ControlPlane) -> StandIn {
    StandIn::start(&cluster.kubeconfig(), async |server: &Server| {
        let ready = json!([{"type": "Ready", "status": "True"}]);
        for node in server.list(NODES).await?.iter().filter(|node| !has_condition(node, "Ready")) {
            server.patch(&format!("{NODES}/{}/status", name(node)), &json!({"status": {"conditions": ready}})).await?;
        }
        let pods = "/api/v1/namespaces/default/pods";
        for pod in server.list(&format!("{pods}?fieldSelector=status.phase=Pending,spec.nodeName!=")).await? {
            let status = json!({"status": {"phase": "Running", "conditions": ready}});
            server.patch(&format!("{pods}/{}/status", name(&pod)), &status).await?;
        }
        Ok(())
    })
}

fn install(cluster: &ControlPlane, crds: Vec<Value>) {
    cluster.apply_crds(&json!({"apiVersion": "v1", "kind": "List", "items": crds}).to_string());
}

#[track_caller]
fn wait_for_running_pods(cluster: &ControlPlane, count: usize) {
    wait_until(&format!("{count} pods run"), || cluster.running_pods().len() == count);
}

fn names(objects: &[Value]) -> Vec<String> {
    objects.iter().map(|object| name(object).to_owned()).collect()
}
