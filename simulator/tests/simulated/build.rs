//! Small manifests and scenarios. Adjust a manifest by assignment: `pool["spec"]["limits"] = json!({"cpu": 8})`.

use bayplan_contract::Duration;
use bayplan_objects::{Cluster, Kind, Object, Options};
use bayplan_simulator::{Action, Offerings, Outcome, Sample, Scenario, Step};
use serde_json::{Value, json};

pub(crate) const SECOND: Duration = 1000;
pub(crate) const MINUTE: Duration = 60 * SECOND;
pub(crate) const HOUR: Duration = 60 * MINUTE;
pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";
pub(crate) const HOST: &str = "kubernetes.io/hostname";
pub(crate) const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
pub(crate) const GPU: &str = "nvidia.com/gpu";

pub(crate) fn object(manifest: &Value) -> Object {
    let kind = Kind::ALL.iter().find(|kind| manifest["kind"] == kind.name()).unwrap();
    Object::from_value(*kind, manifest).unwrap()
}

pub(crate) fn scenario(manifests: &[Value], steps: Vec<(Duration, Action)>, duration: Duration) -> Scenario {
    let mut cluster = Cluster::default();
    manifests.iter().for_each(|manifest| drop(cluster.insert(object(manifest))));
    let steps = steps.into_iter().map(|(at, action)| Step { at, action }).collect();
    let options = Options { now: 1_800_000_000_000, ..Options::default() };
    Scenario { cluster, options, steps, duration, ..Scenario::default() }
}

/// `TYPE/ZONE/CAPACITY`, where `*` matches any.
pub(crate) fn offerings(pattern: &str) -> Offerings {
    let mut parts = pattern.split('/').map(|part| Some(part.to_owned()).filter(|part| part != "*"));
    let mut next = || parts.next().flatten();
    Offerings { instance_type: next(), zone: next(), capacity_type: next() }
}

/// With 4 GiB a CPU, on demand in each of `zones`.
pub(crate) fn instance_type(name: &str, cpus: u32, price: f64, zones: &[&str]) -> Value {
    let offerings: Vec<_> =
        zones.iter().map(|zone| json!({"zone": zone, "capacityType": "on-demand", "price": price})).collect();
    let capacity = json!({"cpu": cpus.to_string(), "memory": format!("{}Gi", 4 * cpus), "pods": "110"});
    json!({"kind": "InstanceType", "metadata": {"name": name}, "spec": {"capacity": capacity, "offerings": offerings}})
}

/// Adds a spot offering at 40% of the price beside each that it has.
pub(crate) fn with_spot(mut instance_type: Value) -> Value {
    let offerings = instance_type["spec"]["offerings"].as_array_mut().unwrap();
    let spot =
        |it: &Value| json!({"zone": it["zone"], "capacityType": "spot", "price": it["price"].as_f64().unwrap() * 0.4});
    offerings.extend(offerings.iter().map(spot).collect::<Vec<_>>());
    instance_type
}

pub(crate) fn pool(name: &str) -> Value {
    json!({"kind": "Pool", "metadata": {"name": name}, "spec": {}})
}

/// Its pods have the label `app: NAME`.
pub(crate) fn workload(kind: &str, name: &str, replicas: u32, millicores: u32) -> Value {
    let requests = json!({"cpu": format!("{millicores}m"), "memory": format!("{millicores}Mi")});
    let spec = json!({"containers": [{"name": "main", "resources": {"requests": requests}}]});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": spec});
    let size = if kind == "Job" { "parallelism" } else { "replicas" };
    json!({"kind": kind, "metadata": {"name": name}, "spec": {size: replicas, "template": template}})
}

pub(crate) fn pod_spec(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]
}

pub(crate) fn own_pods(workload: &Value) -> Value {
    json!({"matchLabels": workload["spec"]["template"]["metadata"]["labels"]})
}

pub(crate) fn one_to_a_node(mut workload: Value) -> Value {
    let terms = json!([{"topologyKey": HOST, "labelSelector": own_pods(&workload)}]);
    pod_spec(&mut workload)["affinity"] =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
    workload
}

pub(crate) fn spread_over_zones(mut workload: Value) -> Value {
    let rule = json!({"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own_pods(&workload)});
    pod_spec(&mut workload)["topologySpreadConstraints"] = json!([rule]);
    workload
}

pub(crate) fn starting_first(mut workload: Value) -> Value {
    workload["spec"]["template"]["metadata"]["annotations"] = json!({"bayplan.dev/start-first": "true"});
    workload
}

pub(crate) fn budget(workload: &Value, field: &str, value: u32) -> Value {
    let spec = json!({"selector": own_pods(workload), field: value});
    json!({"kind": "PodDisruptionBudget", "metadata": workload["metadata"], "spec": spec})
}

/// A node that is not ours, with a NoExecute taint.
pub(crate) fn system_node(name: &str) -> Value {
    json!({
        "kind": "Node", "metadata": {"name": name},
        "spec": {"taints": [{"key": "CriticalAddonsOnly", "effect": "NoExecute"}]},
        "status": {"allocatable": {"cpu": "2", "memory": "8Gi", "pods": "20"}, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

pub(crate) fn deployment(name: &str, replicas: u32, millicores: u32) -> Value {
    workload("Deployment", name, replicas, millicores)
}

/// `c2`, `c4` and `c8` in zones `a`, `b` and `c`, a pool of them, and `more`. A larger type costs more a CPU.
pub(crate) fn cluster(more: &[Value]) -> Vec<Value> {
    let types = [(2, 0.1), (4, 0.21), (8, 0.44)]
        .map(|(cpus, price)| instance_type(&format!("c{cpus}"), cpus, price, &["a", "b", "c"]));
    [&types[..], &[pool("default")], more].concat()
}

/// After this, no node of the pool matches it.
pub(crate) fn drift(mut pool: Value) -> Action {
    pool["spec"]["template"]["metadata"]["labels"]["example.com/revision"] = json!("2");
    Action::Apply(object(&pool))
}

pub(crate) fn evictions(outcome: &Outcome) -> u32 {
    outcome.evictions.values().sum()
}

pub(crate) fn longest_wait(outcome: &Outcome) -> Duration {
    outcome.waits.last().copied().unwrap_or(0)
}

/// The instance types of the nodes at the end, in order.
pub(crate) fn types(outcome: &Outcome) -> Vec<&str> {
    let mut types: Vec<_> = outcome.fleet.values().map(|(_, choice)| choice.instance_type.as_str()).collect();
    types.sort_unstable();
    types
}

/// The world as it last was by `time`.
pub(crate) fn at(outcome: &Outcome, time: Duration) -> Sample {
    *outcome.samples.iter().rfind(|sample| sample.at <= time).unwrap()
}
