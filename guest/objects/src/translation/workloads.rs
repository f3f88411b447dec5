//! The pods that other controllers' kinds stand for.

use serde_json::{Value, json};

use super::{Floor, Translation};
use crate::{Kind, Object, ParseError};

/// They deploy what lies elsewhere, and so have no sign of pods in themselves.
const DEPLOYERS: [&str; 4] =
    ["helm.toolkit.fluxcd.io", "kustomize.toolkit.fluxcd.io", "helm.cattle.io", "operators.coreos.com"];
/// They talk of pods and make none.
const ONLOOKERS: [&str; 5] =
    ["bayplan.dev", "kyverno.io", "gatekeeper.sh", "autoscaling.k8s.io", "apiextensions.k8s.io"];
const SIGNS_OF_PODS: [&str; 9] =
    ["containers", "container", "image", "imageName", "replicas", "instances", "podTemplate", "nodeSets", "predictor"];

pub(super) fn translate(group: &str, kind: &str, object: &Value) -> Result<Translation, ParseError> {
    let (meta, spec) = (&object["metadata"], &object["spec"]);
    let name = meta["name"].as_str().unwrap_or_default();
    let workload = |kind, name: &str, spec: Value| {
        Object::from_value(kind, &json!({"metadata": {"name": name, "namespace": meta["namespace"]}, "spec": spec}))
    };
    let replicated = |name: &str, replicas: &Value, template: &Value| {
        let selector = json!({"matchLabels": template["metadata"]["labels"]});
        workload(Kind::Deployment, name, json!({"replicas": replicas, "selector": selector, "template": template}))
    };
    let floor = |target: &Value, replicas: &Value, field: &str, default| {
        let count =
            if replicas.is_null() { Some(default) } else { replicas.as_u64().and_then(|it| it.try_into().ok()) };
        let replicas = count.ok_or_else(|| ParseError::new(field, "it must be a whole number"))?;
        Ok(Translation::Floor(floor_of(target, meta["namespace"].as_str().unwrap_or("default"), replicas)))
    };
    let workloads = match (group, kind) {
        ("autoscaling", "HorizontalPodAutoscaler") => {
            return floor(&spec["scaleTargetRef"], &spec["minReplicas"], "spec.minReplicas", 1);
        }
        ("keda.sh", "ScaledObject") => {
            return floor(&spec["scaleTargetRef"], &spec["minReplicaCount"], "spec.minReplicaCount", 0);
        }
        // What a live object makes is in the cluster beside it.
        _ if meta["uid"].is_string() || !spec.is_object() || ONLOOKERS.iter().any(|it| group.ends_with(it)) => {
            Vec::new()
        }
        ("argoproj.io", "Rollout") if spec["workloadRef"].is_object() => {
            return floor(&spec["workloadRef"], &spec["replicas"], "spec.replicas", 1);
        }
        ("batch", "CronJob") if spec["suspend"] == true => Vec::new(),
        ("batch", "CronJob") => vec![workload(Kind::Job, &stand_in(name, kind), spec["jobTemplate"]["spec"].clone())?],
        ("ray.io", "RayCluster" | "RayJob" | "RayService") => {
            let cluster = ["rayClusterSpec", "rayClusterConfig"].iter().find_map(|key| spec.get(key)).unwrap_or(spec);
            let groups = ray_groups(name, cluster).filter(|_| spec["suspend"] != true);
            groups
                .map(|(name, replicas, template)| replicated(&name, &replicas, &template))
                .collect::<Result<_, _>>()?
        }
        ("monitoring.coreos.com", _) if let Some(prefix) = monitor_prefix(kind) => {
            vec![workload(Kind::StatefulSet, &format!("{prefix}-{name}"), monitor(prefix, name, spec))?]
        }
        _ if spec["template"]["spec"]["containers"].is_array()
            && (spec["replicas"].is_number() || matches!(kind, "Rollout" | "ReplicationController" | "CloneSet")) =>
        {
            vec![replicated(&stand_in(name, kind), &spec["replicas"], &spec["template"])?]
        }
        _ if DEPLOYERS.contains(&group)
            || group == "argoproj.io" && kind.starts_with("Application")
            || hints_at_pods(spec) =>
        {
            return Ok(Translation::Unexpanded);
        }
        _ => Vec::new(),
    };
    Ok(if workloads.is_empty() { Translation::Nothing } else { Translation::Workloads(workloads) })
}

/// The name of the workload that stands for an object, which a real one of the same name must not clash with.
fn stand_in(name: &str, kind: &str) -> String {
    format!("{name}-{}", kind.to_lowercase())
}

fn floor_of(target: &Value, namespace: &str, replicas: u32) -> Floor {
    let name = target["name"].as_str().unwrap_or_default();
    let (kind, name) = match target["kind"].as_str().unwrap_or("Deployment") {
        "Deployment" => (Kind::Deployment, name.to_owned()),
        "StatefulSet" => (Kind::StatefulSet, name.to_owned()),
        "ReplicaSet" => (Kind::ReplicaSet, name.to_owned()),
        other => (Kind::Deployment, stand_in(name, other)),
    };
    Floor { kind, key: format!("{namespace}/{name}"), replicas }
}

/// The depth is bounded by the JSON parser's.
fn hints_at_pods(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            fields.iter().any(|(key, it)| SIGNS_OF_PODS.contains(&key.as_str()) || hints_at_pods(it))
        }
        Value::Array(items) => items.iter().any(hints_at_pods),
        _ => false,
    }
}

/// The head and each group of workers: a name, how many pods, and their template with KubeRay's labels.
fn ray_groups<'a>(cluster: &'a str, spec: &'a Value) -> impl Iterator<Item = (String, Value, Value)> + 'a {
    let workers =
        spec["workerGroupSpecs"].as_array().into_iter().flatten().filter(|it| it["suspend"] != true).map(|it| {
            let count = |key: &str, default| it[key].as_u64().unwrap_or(default);
            let replicas = count("replicas", 0).min(count("maxReplicas", u64::MAX)).max(count("minReplicas", 0));
            (it["groupName"].as_str().unwrap_or("workers"), replicas.saturating_mul(count("numOfHosts", 1)), it)
        });
    spec.get("headGroupSpec").map(|head| ("headgroup", 1, head)).into_iter().chain(workers).map(
        move |(name, count, group)| {
            let template = &group["template"];
            let mut labels = template["metadata"]["labels"].as_object().cloned().unwrap_or_default();
            labels.extend([("ray.io/cluster".to_owned(), json!(cluster)), ("ray.io/group".to_owned(), json!(name))]);
            let metadata = json!({"labels": labels, "annotations": template["metadata"]["annotations"]});
            (format!("{cluster}-{name}"), json!(count), json!({"metadata": metadata, "spec": template["spec"]}))
        },
    )
}

/// What the Prometheus operator puts before the name of its StatefulSet.
fn monitor_prefix(kind: &str) -> Option<&'static str> {
    match kind {
        "Prometheus" => Some("prometheus"),
        "PrometheusAgent" => Some("prom-agent"),
        "Alertmanager" => Some("alertmanager"),
        "ThanosRuler" => Some("thanos-ruler"),
        _ => None,
    }
}

/// The spec of that StatefulSet, with all shards in one. Sidecars that the operator's own flags size are left out.
fn monitor(prefix: &str, name: &str, spec: &Value) -> Value {
    let mut labels = spec["podMetadata"]["labels"].as_object().cloned().unwrap_or_default();
    let own = [("app.kubernetes.io/name", prefix), ("app.kubernetes.io/instance", name), (prefix, name)];
    labels.extend(own.map(|(key, value)| (key.to_owned(), json!(value))));
    let main = if prefix == "prom-agent" { "prometheus" } else { prefix };
    let mut containers = spec["containers"].as_array().cloned().unwrap_or_default();
    // An entry with the main container's name patches it.
    let patch = containers.extract_if(.., |it| it["name"] == main).last();
    let resources = patch.as_ref().and_then(|it| it.get("resources")).unwrap_or(&spec["resources"]);
    containers.push(json!({"name": main, "resources": resources}));
    containers.extend(spec.get("thanos").map(|it| json!({"name": "thanos-sidecar", "resources": it["resources"]})));
    let shared =
        ["nodeSelector", "tolerations", "affinity", "topologySpreadConstraints", "priorityClassName", "initContainers"];
    let pod: Value =
        shared.iter().map(|key| (*key, spec[key].clone())).chain([("containers", json!(containers))]).collect();
    let claims =
        spec["storage"].get("volumeClaimTemplate").map(|it| [json!({"metadata": {"name": "db"}, "spec": it["spec"]})]);
    let replicas = match (&spec["replicas"], spec["shards"].as_u64()) {
        (replicas, Some(shards)) => json!(replicas.as_u64().unwrap_or(1).saturating_mul(shards)),
        (replicas, None) => replicas.clone(),
    };
    json!({"replicas": replicas, "template": {"metadata": {"labels": labels}, "spec": pod}, "volumeClaimTemplates": claims})
}
