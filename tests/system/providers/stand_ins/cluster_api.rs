//! Keeps each MachineDeployment of the namespace `default` at its count. Every Machine has 4 CPUs and 16 GiB.

use serde_json::{Value, json};

use super::{INSTANCE_TYPE, NODES, SILENT, Server, ZONE, condition, crd, is_deleting, name};

const CLUSTER: &str = "work";
/// The stand-in does not scale a MachineDeployment that has this annotation.
pub(crate) const HOLD: &str = "stand-in/hold";
pub(crate) const MIN_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
pub(crate) const MAX_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
pub(crate) const LABELS: &str = "capacity.cluster-autoscaler.kubernetes.io/labels";
const GROUP: &str = "cluster.x-k8s.io";
const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";
const DEPLOYMENT_LABEL: &str = "cluster.x-k8s.io/deployment-name";

/// `v1beta1` or `v1beta2`.
#[derive(Clone, Copy)]
pub(crate) struct Version(pub(crate) &'static str);

fn size() -> Value {
    json!({"cpu": "4", "memory": "16Gi", "pods": "110"})
}

/// The infrastructure template of every MachineDeployment.
pub(crate) fn template() -> Value {
    json!({
        "apiVersion": format!("{INFRASTRUCTURE}/v1"), "kind": "VmTemplate",
        "metadata": {"name": "large", "namespace": "default"}, "status": {"capacity": size()},
    })
}

impl Version {
    pub(crate) fn crds(self) -> Vec<Value> {
        let scale = json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"});
        vec![
            crd(GROUP, self.0, "MachineDeployment", "Namespaced", json!({"status": {}, "scale": scale})),
            crd(GROUP, self.0, "Machine", "Namespaced", json!({"status": {}})),
            crd(INFRASTRUCTURE, "v1", "VmTemplate", "Namespaced", json!({})),
        ]
    }

    pub(crate) fn path(self, rest: &str) -> String {
        format!("/apis/{GROUP}/{}/namespaces/default/{rest}", self.0)
    }

    /// An empty MachineDeployment that has opted in.
    pub(crate) fn deployment(self, name: &str, zone: &str, max: u32) -> Value {
        let labels = json!({"cluster.x-k8s.io/cluster-name": CLUSTER, DEPLOYMENT_LABEL: name});
        let template = match self.0 {
            "v1beta1" => json!({"apiVersion": format!("{INFRASTRUCTURE}/v1"), "kind": "VmTemplate", "name": "large"}),
            _ => json!({"apiGroup": INFRASTRUCTURE, "kind": "VmTemplate", "name": "large"}),
        };
        let machine = json!({
            "clusterName": CLUSTER, "failureDomain": zone, "infrastructureRef": template, "bootstrap": {"dataSecretName": "join"},
        });
        json!({
            "apiVersion": format!("{GROUP}/{}", self.0), "kind": "MachineDeployment",
            "metadata": {"name": name, "namespace": "default", "annotations": {MIN_SIZE: "0", MAX_SIZE: max.to_string()}},
            "spec": {
                "clusterName": CLUSTER, "replicas": 0, "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": machine},
            },
        })
    }

    pub(crate) async fn reconcile(self, server: &Server) -> kube::Result<()> {
        let deployments = server.list(&self.path("machinedeployments")).await?;
        let machines = server.list(&self.path("machines")).await?;
        for deployment in deployments.iter().filter(|each| each["metadata"]["annotations"][HOLD].is_null()) {
            let mut members: Vec<_> = machines
                .iter()
                .filter(|each| each["metadata"]["labels"][DEPLOYMENT_LABEL] == name(deployment))
                .collect();
            let marked =
                |machine: &Value| !machine["metadata"]["annotations"]["cluster.x-k8s.io/delete-machine"].is_null();
            members.sort_by_key(|each| (!is_deleting(each), !marked(each), !each["status"]["nodeRef"].is_null()));
            let wanted = deployment["spec"]["replicas"].as_u64().unwrap() as usize;
            let (surplus, kept) = members.split_at(members.len().saturating_sub(wanted));
            for machine in surplus {
                server.delete(&self.path(&format!("machines/{}", name(machine)))).await?;
            }
            for machine in kept.iter().chain(surplus.iter().filter(|machine| is_deleting(machine))) {
                self.advance(server, deployment, machine).await?;
            }
            for _ in members.len()..wanted {
                let template = &deployment["spec"]["template"];
                let metadata = json!({
                    "generateName": format!("{}-", name(deployment)),
                    "labels": template["metadata"]["labels"],
                    "finalizers": ["cluster.x-k8s.io/machine"],
                });
                let machine = json!({"apiVersion": deployment["apiVersion"], "kind": "Machine", "metadata": metadata, "spec": template["spec"]});
                server.create(&self.path("machines"), &machine).await?;
            }
            let status = json!({"observedGeneration": deployment["metadata"]["generation"], "replicas": members.len()});
            if status.as_object().unwrap().iter().any(|(field, value)| deployment["status"][field] != *value) {
                server
                    .patch(
                        &self.path(&format!("machinedeployments/{}/status", name(deployment))),
                        &json!({"status": status}),
                    )
                    .await?;
            }
        }
        Ok(())
    }

    async fn advance(self, server: &Server, deployment: &Value, machine: &Value) -> kube::Result<()> {
        let (path, node) = (self.path(&format!("machines/{}", name(machine))), format!("vm-{}", name(machine)));
        if is_deleting(machine) {
            server.delete(&format!("{NODES}/{node}")).await?;
            return server.patch(&path, &json!({"metadata": {"finalizers": []}})).await.map(drop);
        }
        if !machine["status"].is_null() {
            return Ok(());
        }
        let sold_out = "InsufficientInstanceCapacity: there is no spot capacity";
        let status =
            if deployment["metadata"]["annotations"][LABELS].as_str().is_some_and(|labels| labels.contains("spot")) {
                match self.0 {
                    "v1beta1" => json!({"phase": "Failed", "failureReason": "CreateError", "failureMessage": sold_out}),
                    _ => json!({"conditions": [condition("InfrastructureReady", "False", sold_out)]}),
                }
            } else {
                server.patch(&path, &json!({"spec": {"providerID": format!("stand-in://{node}")}})).await?;
                let zone = &machine["spec"]["failureDomain"];
                if zone == SILENT {
                    json!({"phase": "Provisioned"})
                } else {
                    // As with a real one, the Node gets the cloud's labels and none of ours.
                    server.register(&node, json!({INSTANCE_TYPE: "vm.large", ZONE: zone}), Vec::new(), size()).await?;
                    json!({"phase": "Running", "nodeRef": {"name": node}})
                }
            };
        server.patch(&format!("{path}/status"), &json!({"status": status})).await.map(drop)
    }
}
