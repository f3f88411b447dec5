//! Rules, as operators write and stack them.

mod comparing;
mod examples;
mod hooks;
mod mistakes;

use serde_json::{Value, json};

use crate::guests::scratch::{Ran, Scratch};

/// A Monday.
const NOON: &str = "2026-01-05T12:00:00Z";

/// `c2` and `c8`, on demand and as spot, in two zones. Spot costs 40%.
fn catalog() -> [Value; 2] {
    [(2, 0.1), (8, 0.38)].map(|(cpu, price)| {
        let in_zone = |zone| {
            [("on-demand", price), ("spot", price * 0.4)]
                .map(|(capacity_type, price)| json!({"zone": zone, "capacityType": capacity_type, "price": price}))
        };
        let capacity = json!({"cpu": cpu, "memory": format!("{}Gi", cpu * 4), "pods": 20});
        let offerings = ["us-east-1a", "us-east-1b"].map(in_zone).concat();
        ours("InstanceType", &format!("c{cpu}"), json!({"capacity": capacity, "offerings": offerings}))
    })
}

fn ours(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "bayplan.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn pool(spec: Value) -> Value {
    ours("Pool", "general", spec)
}

fn pod_spec(cpu: u32) -> Value {
    json!({"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]})
}

fn deployment(name: &str, replicas: u32, cpu: u32, mut labels: Value) -> Value {
    labels["app"] = name.into();
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec(cpu)});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

/// An on-demand `c8` that runs one small pod of `owner`, and so is worth replacing.
fn wasteful_node(name: &str, owner: (&str, &str), pod_created: &str) -> [Value; 2] {
    let labels = json!({
        "bayplan.dev/pool": "general", "node.kubernetes.io/instance-type": "c8", "kubernetes.io/hostname": name,
        "topology.kubernetes.io/zone": "us-east-1a", "karpenter.sh/capacity-type": "on-demand",
    });
    let (size, ready) = (json!({"cpu": 8, "memory": "32Gi", "pods": 20}), json!([{"type": "Ready", "status": "True"}]));
    let node = json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": labels, "creationTimestamp": "2026-01-01T00:00:00Z"},
        "status": {"capacity": size, "allocatable": size, "conditions": ready},
    });
    let mut spec = pod_spec(1);
    spec["nodeName"] = name.into();
    let owners = json!([{"apiVersion": "v1", "kind": owner.0, "name": owner.1, "controller": true}]);
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "spec": spec, "status": {"phase": "Running", "conditions": ready},
        "metadata": {"name": name, "namespace": "shop", "ownerReferences": owners, "creationTimestamp": pod_created},
    });
    [node, pod]
}

/// Has `objects.json`: the catalog and `objects`, with a pool unless they have one.
fn scratch(objects: &[Value]) -> Scratch {
    let lacks_pool = objects.iter().all(|object| object["kind"] != "Pool");
    let pools = Vec::from_iter(lacks_pool.then(|| pool(json!({"disruption": {"budgets": [{"nodes": "100%"}]}}))));
    let scratch = Scratch::new();
    let items = [&catalog(), &pools[..], objects].concat();
    scratch.write("objects.json", json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
    scratch
}

fn try_plan(objects: &[Value], rules: &str, flags: &str) -> Ran {
    scratch(objects)
        .write("rules.yaml", rules)
        .run(&format!("plan -f objects.json --rules rules.yaml --now {NOON} {flags}"))
}

fn plan(objects: &[Value], rules: &str) -> Value {
    try_plan(objects, rules, "-o json").json()
}

/// `field` of each item of a list.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_says(text: &(impl ToString + ?Sized), words: &str) {
    assert!(text.to_string().contains(words), "{}", text.to_string());
}
