//! A running cluster whose nodes are larger than their pods need, each by its own margin.

use std::path::Path;

use anyhow::{Context, Result};
use bayplan::contract::keys::{CAPACITY_TYPE, CPU, HOSTNAME, INSTANCE_TYPE, MEMORY, PODS, POOL, ZONE};
use bayplan::contract::{InstanceType, amount};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::workloads::{self, DAEMONS, Pod, Rule, ZONES};

/// Deals `pods` out over `nodes` nodes in turn, which keeps each app's replicas apart and spread over the zones.
pub(crate) fn write_running(path: &Path, rng: &mut Rng, pods: &[Pod], nodes: usize) -> Result<()> {
    let mut types = workloads::catalog();
    types.retain(workloads::is_in_cpu_pool);
    types.sort_by(|a, b| workloads::price(a).partial_cmp(&workloads::price(b)).expect("prices are numbers"));
    let daemons = DAEMONS.map(|(name, size)| Pod { app: name.to_owned(), size, rule: Rule::Free });
    let aboard = |node: usize| pods.iter().enumerate().skip(node).step_by(nodes);

    let mut chosen = Vec::new();
    for node in 0..nodes {
        let sizes: Vec<_> = aboard(node).map(|(_, pod)| pod).chain(&daemons).map(|pod| pod.size).collect();
        let margin = rng.i64(100..200);
        let needs = [
            (CPU, sizes.iter().map(|size| size.millicores).sum::<i64>() * margin / 100),
            (MEMORY, sizes.iter().map(|size| size.mebibytes << 20).sum::<i64>() * margin / 100),
            (PODS, sizes.len() as i64),
        ];
        let holds = |each: &&InstanceType| needs.iter().all(|(name, need)| amount(&each.allocatable, name) >= *need);
        chosen.push(types.iter().find(holds).context("no instance type holds a node's pods")?);
    }

    let objects = chosen.into_iter().enumerate().flat_map(|(node, instance_type)| {
        let name = format!("node-{node}");
        let mut objects = vec![node_object(&name, instance_type, ZONES[node % ZONES.len()])];
        objects.extend(aboard(node).map(|(serial, pod)| running(pod, serial, "ReplicaSet", &name)));
        objects.extend(daemons.iter().map(|daemon| running(daemon, node, "DaemonSet", &name)));
        objects
    });
    workloads::write_input(path, objects)
}

fn node_object(name: &str, instance_type: &InstanceType, zone: &str) -> Value {
    let mut labels = workloads::labels(instance_type);
    let own = [
        (HOSTNAME, name),
        (ZONE, zone),
        (POOL, "cpu"),
        (CAPACITY_TYPE, "on-demand"),
        (INSTANCE_TYPE, &instance_type.name),
    ];
    labels.extend(own.map(|(key, value)| (key.to_owned(), value.into())));
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
        "status": {
            "capacity": workloads::quantities(|name| amount(&instance_type.capacity, name)),
            "allocatable": workloads::quantities(|name| amount(&instance_type.allocatable, name)),
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    })
}

fn running(pod: &Pod, serial: usize, owner_kind: &str, node: &str) -> Value {
    let mut object = pod.object(serial);
    let owner =
        json!({"apiVersion": "apps/v1", "kind": owner_kind, "name": pod.app, "uid": pod.app, "controller": true});
    object["metadata"]["ownerReferences"] = json!([owner]);
    object["spec"]["nodeName"] = node.into();
    object["status"] = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    object
}
