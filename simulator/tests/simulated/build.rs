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
    let is_it = |kind: &&Kind| {
        manifest["kind"] == kind.name()
            && (manifest["apiVersion"].is_null() || manifest["apiVersion"] == kind.api_version())
    };
    let kind = Kind::ALL.iter().find(is_it).unwrap();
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

pub(crate) fn scale(minute: i64, name: &str, replicas: u32) -> (Duration, Action) {
    (minute * MINUTE, Action::Scale(format!("default/{name}"), replicas))
}

pub(crate) fn apply(minute: i64, manifest: &Value) -> (Duration, Action) {
    (minute * MINUTE, Action::Apply(object(manifest)))
}

pub(crate) const DRIVER: &str = "example.com";

/// With so many devices of a `model`.
pub(crate) fn with_devices(mut instance_type: Value, count: u32, model: &str) -> Value {
    instance_type["spec"]["devices"] =
        json!([{"driver": DRIVER, "count": count, "attributes": {"model": {"string": model}}}]);
    instance_type
}

/// The class `example`, of all devices of [`DRIVER`].
pub(crate) fn device_class() -> Value {
    let selectors = json!([{"cel": {"expression": format!("device.driver == '{DRIVER}'")}}]);
    json!({"kind": "DeviceClass", "metadata": {"name": "example"}, "spec": {"selectors": selectors}})
}

/// The workload, each pod of which claims so many devices, and its claims' template.
pub(crate) fn claiming(mut workload: Value, count: u32, model: Option<&str>) -> [Value; 2] {
    let of_model = |model| json!({"cel": {"expression": format!("device.attributes['{DRIVER}'].model == '{model}'")}});
    let exactly =
        json!({"deviceClassName": "example", "count": count, "selectors": Vec::from_iter(model.map(of_model))});
    let spec = json!({"spec": {"devices": {"requests": [{"name": "main", "exactly": exactly}]}}});
    let template = json!({"kind": "ResourceClaimTemplate", "metadata": workload["metadata"], "spec": spec});
    pod_spec(&mut workload)["resourceClaims"] =
        json!([{"name": "own", "resourceClaimTemplateName": template["metadata"]["name"]}]);
    [workload, template]
}

/// The workload, whose pods are a gang of this size, and its PodGroup.
pub(crate) fn gang(mut workload: Value, size: u32) -> [Value; 2] {
    workload["spec"]["template"]["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] =
        workload["metadata"]["name"].clone();
    let (version, spec) = ("scheduling.x-k8s.io/v1alpha1", json!({"minMember": size}));
    let group = json!({"apiVersion": version, "kind": "PodGroup", "metadata": workload["metadata"], "spec": spec});
    [workload, group]
}

fn pod_template(name: &str, millicores: u32) -> Value {
    json!({"kind": "PodTemplate", "metadata": {"name": name}, "template": deployment(name, 0, millicores)["spec"]["template"]})
}

/// A PodTemplate, and a CapacityBuffer for so many of it.
pub(crate) fn buffer(name: &str, replicas: u32, millicores: u32) -> [Value; 2] {
    let spec = json!({"podTemplateRef": {"name": name}, "replicas": replicas});
    [pod_template(name, millicores), json!({"kind": "CapacityBuffer", "metadata": {"name": name}, "spec": spec})]
}

/// A PodTemplate, and a ProvisioningRequest that buys for so many of it.
pub(crate) fn request(name: &str, count: u32, millicores: u32) -> [Value; 2] {
    let spec = json!({
        "provisioningClassName": "best-effort-atomic-scale-up.autoscaling.x-k8s.io",
        "podSets": [{"podTemplateRef": {"name": name}, "count": count}],
    });
    [pod_template(name, millicores), json!({"kind": "ProvisioningRequest", "metadata": {"name": name}, "spec": spec})]
}

/// Adds a reservation of so many nodes in zone `a`.
pub(crate) fn with_reservation(mut instance_type: Value, count: u32) -> Value {
    let offering = json!({"zone": "a", "capacityType": "reserved", "count": count});
    instance_type["spec"]["offerings"].as_array_mut().unwrap().push(offering);
    instance_type
}

pub(crate) fn commitment(hourly_cost: f64, instance_types: &[&str]) -> Value {
    let requirement = json!({"key": "node.kubernetes.io/instance-type", "operator": "In", "values": instance_types});
    json!({"kind": "Commitment", "metadata": {"name": "plan"}, "spec": {"hourlyCost": hourly_cost, "requirements": [requirement]}})
}
