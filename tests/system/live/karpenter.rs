//! Karpenter with its kwok provider, given the types and the pool that Bayplan gets.

use std::path::Path;

use bayplan::contract::keys::{CAPACITY_TYPE, CPU, MEMORY, ZONE};
use bayplan::contract::{InstanceType, amount};
use futures::StreamExt;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::inputs::{BOOT, Inputs};
use super::watch::{self, Background};
use super::workloads::{ZONES, price, quantities};
use crate::control_plane::kwok::Karpenter;
use crate::control_plane::{ControlPlane, has_condition, wait_until};

/// What kwok keeps back of every node.
const RESERVED: [(&str, i64); 2] = [(CPU, 100), (MEMORY, 10 << 20)];

fn pin(key: &str, value: &str) -> Value {
    json!({"key": key, "operator": "In", "values": [value]})
}

fn kwok_type(listed: &InstanceType) -> Value {
    let reserved = |name: &str| RESERVED.iter().find(|(each, _)| *each == name).map_or(0, |(_, amount)| *amount);
    let offering =
        |zone| json!({"Price": price(listed), "Requirements": [pin(CAPACITY_TYPE, "on-demand"), pin(ZONE, zone)]});
    json!({
        "name": listed.name, "architecture": "amd64", "operatingSystems": ["linux"],
        "resources": quantities(|name| amount(&listed.allocatable, name) + reserved(name)),
        "offerings": ZONES.map(offering),
    })
}

/// Returns once its NodePool is Ready.
pub(super) fn start(
    cluster: &ControlPlane,
    inputs: &Inputs,
    consolidation: &str,
    log: &Path,
) -> (Karpenter, Background) {
    let karpenter = Karpenter::start(cluster, &inputs.types.iter().map(kwok_type).collect(), log);
    let class = json!({"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"});
    let mut pool = inputs.pool.clone();
    (pool["apiVersion"], pool["kind"]) = ("karpenter.sh/v1".into(), "NodePool".into());
    pool["spec"]["template"] = json!({"spec": {"nodeClassRef": class, "requirements": [pin(CAPACITY_TYPE, "on-demand")], "expireAfter": "Never"}});
    pool["spec"]["disruption"]["consolidationPolicy"] = consolidation.into();
    let class = json!({
        "apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "metadata": {"name": "default"},
        "spec": {"nodeRegistrationDelay": BOOT},
    });
    cluster.apply_objects([class, pool].into_iter().chain(inputs.apps.clone()));
    wait_until("the NodePool is Ready", || cluster.list("nodepools").iter().any(|pool| has_condition(pool, "Ready")));
    let kubelets = watch::follow(&cluster.kubeconfig(), |client, changes| async move {
        changes.for_each_concurrent(16, |change| tend(client.clone(), change.object, change.is_gone)).await;
    });
    (karpenter, kubelets)
}

/// Does for kwok's Nodes what the simulated provider does for its own, and as promptly.
async fn tend(client: Client, object: Value, is_gone: bool) {
    let (is_ready, is_node) = (has_condition(&object, "Ready"), object["kind"] == "Node");
    if is_gone || !is_node && object["spec"]["nodeName"].is_null() {
        return;
    }
    let object: DynamicObject = serde_json::from_value(object).unwrap();
    let api: Api<DynamicObject> = match object.namespace() {
        Some(namespace) => Api::namespaced_with(client, &namespace, &ApiResource::erase::<Pod>(&())),
        None => Api::all_with(client, &ApiResource::erase::<Node>(&())),
    };
    let outcome = if !is_node && object.metadata.deletion_timestamp.is_some() {
        api.delete(&object.name_any(), &DeleteParams::default().grace_period(0)).await.map(drop)
    } else if is_ready {
        Ok(())
    } else {
        let ready =
            json!({"type": "Ready", "status": "True", "lastTransitionTime": jiff::Timestamp::now().to_string()});
        let status = Patch::Strategic(json!({"status": {"phase": "Running", "conditions": [ready]}}));
        api.patch_status(&object.name_any(), &PatchParams::default(), &status).await.map(drop)
    };
    match outcome {
        Err(kube::Error::Api(status)) if status.code == 404 => {}
        Err(error) => eprintln!("the kubelet of {} failed: {error}", object.name_any()),
        Ok(()) => {}
    }
}
