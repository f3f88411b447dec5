//! Launches the NodeClaims that no NodePool owns. A type named `cN` has N CPUs with 4 GiB each.
//!
//! It has the habits of the clouds' providers. As on AWS, a claim gets its class's image and digest, a machine has EFA only
//! if its claim requests it, and a type without an image, here one named `armN`, is retried.
//! As on Azure, a claim that names no NodePool goes when its Node is not Ready.

use serde_json::{Value, json};

use super::{CAPACITY_TYPE, INSTANCE_TYPE, NODES, SILENT, Server, ZONE, condition, crd, is_deleting, name};

pub(crate) const CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";
const CLASSES: &str = "/apis/karpenter.k8s.aws/v1/ec2nodeclasses";
pub(crate) const EFA: &str = "vpc.amazonaws.com/efa";

pub(crate) fn crds() -> Vec<Value> {
    let own = ["NodeClaim", "NodePool"].map(|kind| crd("karpenter.sh", "v1", kind, "Cluster", json!({"status": {}})));
    own.into_iter().chain([crd("karpenter.k8s.aws", "v1", "EC2NodeClass", "Cluster", json!({}))]).collect()
}

pub(crate) fn node_class() -> Value {
    json!({"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"})
}

/// Karpenter's own pool, which allows any node.
pub(crate) fn node_pool(name: &str) -> Value {
    json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name},
        "spec": {"template": {"spec": {"nodeClassRef": node_class(), "requirements": []}}},
    })
}

pub(crate) async fn reconcile(server: &Server) -> kube::Result<()> {
    for claim in server.list(&format!("{CLAIMS}?labelSelector=bayplan.dev/pool")).await? {
        let (path, node) = (format!("{CLAIMS}/{}", name(&claim)), format!("ip-{}", name(&claim)));
        let requirements = claim["spec"]["requirements"].as_array().unwrap();
        let first =
            |key: &str| requirements.iter().find(|each| each["key"] == key).unwrap()["values"][0].as_str().unwrap();
        if is_deleting(&claim) {
            server.delete(&format!("{NODES}/{node}")).await?;
            server.patch(&path, &json!({"metadata": {"finalizers": []}})).await?;
        } else if claim["metadata"]["finalizers"].is_null() {
            server.patch(&path, &json!({"metadata": {"finalizers": ["karpenter.sh/termination"]}})).await?;
        } else if first(CAPACITY_TYPE) == "spot" {
            server.delete(&path).await?;
        } else if first(INSTANCE_TYPE).starts_with("arm") {
            let message = "creating instance, no instance types satisfy requirements of amis [ami-1]";
            let failed = json!({"type": "Launched", "status": "Unknown", "reason": "LaunchFailed", "message": message});
            server.patch(&format!("{path}/status"), &json!({"status": {"conditions": [failed]}})).await?;
        } else if claim["status"]["providerID"].is_null() {
            let labels =
                json!({INSTANCE_TYPE: first(INSTANCE_TYPE), ZONE: first(ZONE), CAPACITY_TYPE: first(CAPACITY_TYPE)});
            let mut metadata = json!({"labels": labels});
            let mut status =
                json!({"providerID": format!("stand-in://{node}"), "conditions": [condition("Launched", "True", "")]});
            if claim["spec"]["nodeClassRef"]["kind"] == "EC2NodeClass" {
                let class = server
                    .get(&format!("{CLASSES}/{}", claim["spec"]["nodeClassRef"]["name"].as_str().unwrap()))
                    .await?;
                let hashes = class["metadata"]["annotations"].as_object().into_iter().flatten();
                let hashes = hashes.filter(|(key, _)| key.starts_with("karpenter.k8s.aws/"));
                metadata["annotations"] = hashes.map(|(key, value)| (key.clone(), value.clone())).collect();
                status["imageID"] = class["status"]["amis"][0]["id"].clone();
            }
            server.patch(&path, &json!({"metadata": metadata})).await?;
            server.patch(&format!("{path}/status"), &json!({"status": status})).await?;
        } else if claim["status"]["nodeName"].is_null() && first(ZONE) != SILENT {
            let cpu: u32 = first(INSTANCE_TYPE).trim_start_matches('c').parse().unwrap();
            let mut size = json!({"cpu": cpu.to_string(), "memory": format!("{}Gi", cpu * 4), "pods": "110"});
            if !claim["spec"]["resources"]["requests"][EFA].is_null() {
                size[EFA] = json!("1");
            }
            let taints =
                ["taints", "startupTaints"].iter().filter_map(|field| claim["spec"][field].as_array()).flatten();
            server.register(&node, claim["metadata"]["labels"].clone(), taints.cloned().collect(), size).await?;
            server.patch(&format!("{path}/status"), &json!({"status": {"nodeName": node}})).await?;
        } else if claim["spec"]["nodeClassRef"]["kind"] == "AKSNodeClass"
            && claim["metadata"]["labels"]["karpenter.sh/nodepool"].is_null()
        {
            let conditions = server.get(&format!("{NODES}/{node}")).await?["status"]["conditions"].take();
            if !conditions.as_array().into_iter().flatten().any(|it| it["type"] == "Ready" && it["status"] == "True") {
                server.delete(&path).await?;
            }
        }
    }
    Ok(())
}
