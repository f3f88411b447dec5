//! Karmada's objects, as JSON.

use jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) const UNREACHABLE: &str = "cluster.karmada.io/unreachable";

pub(crate) fn ready_status(status: &str, since: Timestamp) -> Value {
    json!({"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": format!("{since:.0}")}]})
}

pub(crate) fn member(name: &str, ready: &str, since: Timestamp) -> Value {
    json!({
        "apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name},
        "spec": {"syncMode": "Push"}, "status": ready_status(ready, since),
    })
}

/// Two replicas on each cluster, tolerating an unreachable one for `seconds`, or for ever.
pub(crate) fn binding(name: &str, clusters: &[&str], seconds: Option<i64>) -> Value {
    let toleration =
        json!({"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds});
    let placement = json!({"clusterTolerations": [toleration]}).to_string();
    json!({
        "apiVersion": "work.karmada.io/v1alpha2", "kind": "ResourceBinding",
        "metadata": {
            "name": name, "namespace": "default", "annotations": {"policy.karmada.io/applied-placement": placement},
        },
        "spec": {
            "resource": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "clusters": clusters.iter().map(|name| json!({"name": name, "replicas": 2})).collect::<Vec<_>>(),
        },
    })
}
