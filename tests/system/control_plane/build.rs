//! Small objects as JSON. Adjust one by assignment: `pool["spec"]["limits"] = json!({"cpu": 8})`.

use serde_json::{Value, json};

/// Its pods have the label `app: NAME`, and go at once when deleted.
pub(crate) fn deployment(name: &str, replicas: u32, cpu: &str, memory: &str) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod_spec(cpu, memory)},
        },
    })
}

/// A pod with no controller.
pub(crate) fn pod(name: &str, cpu: &str, memory: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": {"app": name}},
        "spec": pod_spec(cpu, memory),
    })
}

fn pod_spec(cpu: &str, memory: &str) -> Value {
    json!({
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "main", "image": "pause", "resources": {"requests": {"cpu": cpu, "memory": memory}}}],
    })
}

/// A Ready node that is not Bayplan's, for `ControlPlane::create`. No kubelet runs the pods bound to it.
pub(crate) fn node(name: &str, cpu: &str, memory: &str) -> Value {
    let resources = json!({"cpu": cpu, "memory": memory, "pods": "110"});
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"capacity": resources, "allocatable": resources, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// A pool that allows every type.
pub(crate) fn pool(name: &str) -> Value {
    json!({
        "apiVersion": "bayplan.dev/v1alpha1", "kind": "Pool", "metadata": {"name": name},
        "spec": {"template": {"spec": {"requirements": []}}},
    })
}

/// An amd64 type with no overhead, on demand in zones `a` and `b`.
pub(crate) fn instance_type(name: &str, cpu: u32, memory_gib: u32, price: f64) -> Value {
    let offerings = ["a", "b"].map(|zone| json!({"zone": zone, "capacityType": "on-demand", "price": price}));
    json!({
        "apiVersion": "bayplan.dev/v1alpha1", "kind": "InstanceType",
        "metadata": {"name": name, "labels": {"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux"}},
        "spec": {
            "capacity": {"cpu": cpu.to_string(), "memory": format!("{memory_gib}Gi"), "pods": "110"},
            "offerings": offerings,
        },
    })
}

/// `c2`, `c4`, `c8` and `c16`: that many CPUs with 4 GiB each. A larger type costs a little more per CPU.
pub(crate) fn catalog() -> Vec<Value> {
    let sizes = [(2, 0.1), (4, 0.21), (8, 0.44), (16, 0.92)];
    sizes.into_iter().map(|(cpu, price)| instance_type(&format!("c{cpu}"), cpu, cpu * 4, price)).collect()
}

/// The driver of the devices that [`device_class`] selects.
pub(crate) const DEVICE_DRIVER: &str = "cards.example.com";

/// The class `card`.
pub(crate) fn device_class() -> Value {
    let selectors = json!([{"cel": {"expression": format!("device.driver == '{DEVICE_DRIVER}'")}}]);
    json!({"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": {"name": "card"}, "spec": {"selectors": selectors}})
}

/// `devices` is the `spec.devices` of each of its claims.
pub(crate) fn claim_template(namespace: &str, name: &str, devices: Value) -> Value {
    json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate",
        "metadata": {"name": name, "namespace": namespace}, "spec": {"spec": {"devices": devices}},
    })
}
