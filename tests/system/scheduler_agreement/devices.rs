//! Devices for a case's nodes and types, and claims for its waiting pods.

use fastrand::Rng;
use serde_json::{Value, json};

use super::cases::Case;
use super::scheduler::name;
use crate::control_plane::build::{self, DEVICE_DRIVER};

/// Draws from dice of its own, so that a seed's other rules stay what they are.
pub(super) fn add(case: &mut Case, seed: u64) {
    let rng = &mut Rng::with_seed(!seed);
    if rng.bool() {
        return;
    }
    for node in &case.nodes {
        let published = slices(name(node), &devices(rng));
        if let Some(slice) = published.first().filter(|_| rng.u8(..3) == 0) {
            case.devices.push(allocated_claim(slice));
        }
        case.devices.extend(published);
    }
    for listed in case.supply.iter_mut().filter(|object| object["kind"] == "InstanceType") {
        listed["spec"]["devices"] = devices(rng);
    }
    for pod in &mut case.waiting {
        if rng.u8(..3) > 0 {
            let (namespace, name) =
                (pod["metadata"]["namespace"].as_str().unwrap(), format!("case{seed}-{}", name(pod)));
            case.devices.push(build::claim_template(namespace, &name, wish(rng)));
            pod["spec"]["resourceClaims"] = json!([{"name": "cards", "resourceClaimTemplateName": name}]);
        }
    }
}

/// Up to three kinds, as an InstanceType lists them.
fn devices(rng: &mut Rng) -> Value {
    let kinds = [0, 1, 1, 2, 2, 3][rng.usize(..6)];
    let kind = |_| {
        let (model, version, memory) =
            [("x", "7.5.0", "16Gi"), ("y", "8.0.0", "40G"), ("z", "10.0.0", "80Gi")][rng.usize(..3)];
        json!({
            "driver": DEVICE_DRIVER, "count": rng.u8(1..=3), "capacity": {"memory": {"value": memory}},
            "attributes": {"model": {"string": model}, "version": {"version": version}, "socket": {"int": rng.u8(..2)}},
        })
    };
    (0..kinds).map(kind).collect()
}

pub(super) fn slices(node: &str, devices: &Value) -> Vec<Value> {
    let kinds = devices.as_array().map_or(&[][..], Vec::as_slice);
    let slice = |(index, kind): (usize, &Value)| {
        let device = |copy| json!({"name": format!("card-{index}-{copy}"), "attributes": kind["attributes"], "capacity": kind["capacity"]});
        json!({
            "apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": format!("{node}-{index}")},
            "spec": {
                "driver": DEVICE_DRIVER, "nodeName": node, "devices": Value::from_iter((0..kind["count"].as_u64().unwrap()).map(device)),
                "pool": {"name": node, "generation": 1, "resourceSliceCount": kinds.len()},
            },
        })
    };
    kinds.iter().enumerate().map(slice).collect()
}

/// It holds the slice's first device.
fn allocated_claim(slice: &Value) -> Value {
    let (pool, device) = (&slice["spec"]["pool"]["name"], &slice["spec"]["devices"][0]["name"]);
    json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": {"name": name(slice), "namespace": "default"},
        "spec": {"devices": {"requests": [{"name": "held", "exactly": {"deviceClassName": "card"}}]}},
        "status": {"allocation": {"devices": {"results": [{"request": "held", "driver": DEVICE_DRIVER, "pool": pool, "device": device}]}}},
    })
}

fn request(rng: &mut Rng, count: u8) -> Value {
    let expressions = [
        "device.attributes['D'].model == 'x'",
        "device.attributes['D'].model.matches('^[yz]$')",
        "device.capacity['D'].memory.isGreaterThan(quantity('38Gi'))",
        "device.attributes['D'].version.compareTo(semver('8.0.0')) <= 0",
        "cel.bind(own, device.attributes['D'], own.socket == 0 && !has(own.spare))",
        "device.attributes['other.example.com'].?model.orValue('') == ''",
    ];
    let drawn = expressions.get(rng.usize(..expressions.len() + 2));
    let selectors =
        drawn.map(|text| json!({"cel": {"expression": text.replace("'D'", &format!("'{DEVICE_DRIVER}'"))}}));
    json!({"deviceClassName": "card", "count": count, "selectors": Value::from_iter(selectors)})
}

fn wish(rng: &mut Rng) -> Value {
    let count = rng.u8(1..=2);
    let mut first = request(rng, count);
    let one_socket = json!([{"matchAttribute": format!("{DEVICE_DRIVER}/socket")}]);
    match rng.u8(..8) {
        0 => {
            (first["allocationMode"], first["count"]) = ("All".into(), Value::Null);
            json!({"requests": [{"name": "a", "exactly": first}]})
        }
        1 | 2 => {
            let mut second = request(rng, count);
            (first["name"], second["name"]) = ("first".into(), "second".into());
            json!({"requests": [{"name": "a", "firstAvailable": [first, second]}]})
        }
        3 => json!({"requests": [{"name": "a", "exactly": first}, {"name": "b", "exactly": request(rng, 1)}]}),
        4 => json!({"requests": [{"name": "a", "exactly": request(rng, 2)}], "constraints": one_socket}),
        _ => json!({"requests": [{"name": "a", "exactly": first}]}),
    }
}
