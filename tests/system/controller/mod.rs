//! `bayplan run` with the simulated provider.

mod capacity;
mod crashes;
mod dry_run;
mod handovers;
mod kueue;
mod launches;
mod removals;
mod services;
mod slices;
mod upgrade;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::control_plane::{ControlPlane, Running, build, succeed, wait_for, wait_until};

const STARTING: &str = "bayplan.dev/starting";
const LEAVING: &str = "bayplan.dev/leaving";
const UNREADY: &str = "bayplan.dev/simulated-unready";

/// Starts a controller that acts at once, on machines that boot quickly.
fn run(cluster: &ControlPlane, more: &[&str]) -> Running {
    let quick = ["--provider", "simulated", "--no-leader-election", "--simulated-boot-delay", "1s"];
    cluster.run(&[&quick, more].concat())
}

/// A pool that keeps every node, so that a surplus one stays to be seen.
fn lasting_pool(name: &str) -> Value {
    let mut pool = build::pool(name);
    pool["spec"]["disruption"] = json!({"consolidateAfter": "Never"});
    pool
}

/// A CRD that takes any object of the kind.
fn stand_in_crd(group: &str, version: &str, kind: &str, scope: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    });
    crd.to_string()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn name(object: &Value) -> String {
    text(&object["metadata"]["name"])
}

fn names(cluster: &ControlPlane, resource: &str) -> BTreeSet<String> {
    cluster.list(resource).iter().map(name).collect()
}

fn has_taint(node: &Value, key: &str) -> bool {
    node["spec"]["taints"].as_array().is_some_and(|taints| taints.iter().any(|taint| taint["key"] == key))
}

/// The ids of the machines that the simulated cloud has.
fn machines(cluster: &ControlPlane) -> BTreeSet<String> {
    let ids = cluster.list("leases").into_iter().filter(|lease| name(lease).ends_with(".simulated.bayplan.dev"));
    ids.map(|lease| text(&lease["metadata"]["labels"]["bayplan.dev/simulated"])).collect()
}

fn launches_in(cluster: &ControlPlane, phase: &str) -> Vec<Value> {
    cluster.list("launches").into_iter().filter(|launch| launch["status"]["phase"] == phase).collect()
}

fn wait_for_launch(cluster: &ControlPlane, phase: &str) -> Value {
    wait_for(&format!("a Launch is {phase}"), || launches_in(cluster, phase).pop())
}

/// What the Ready Launches cost an hour.
fn cost(cluster: &ControlPlane) -> f64 {
    let price = |launch: &Value| launch["status"]["offering"]["price"].as_f64().unwrap();
    launches_in(cluster, "Ready").iter().map(price).sum()
}

/// What `bayplan plan` makes of these objects.
fn planned_cost(cluster: &ControlPlane, objects: &[Value]) -> f64 {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let plan = succeed(cluster.bayplan().args(["plan", "-f", "-", "-o", "json", "--strict"]), &list.to_string());
    serde_json::from_str::<Value>(&plan).unwrap()["hourlyCost"].as_f64().unwrap()
}

/// Whether Launches, machines and open Nodes are one to one.
fn is_settled(cluster: &ControlPlane) -> bool {
    let mut launches = cluster.list("launches");
    launches.retain(|launch| launch["status"]["phase"] != "Failed");
    let recorded = launches.iter().flat_map(|launch| launch["status"]["nodes"].as_array()).flatten().map(text);
    let nodes = cluster.list("nodes");
    launches.iter().all(|launch| launch["status"]["phase"] == "Ready")
        && machines(cluster).len() == launches.len()
        && recorded.collect::<BTreeSet<_>>() == nodes.iter().map(name).collect()
        && !nodes.iter().any(|node| has_taint(node, STARTING) || has_taint(node, LEAVING))
}

#[track_caller]
fn wait_until_settled(cluster: &ControlPlane, pods: usize) {
    wait_until(&format!("{pods} pods run, and nothing is in flight or orphaned"), || {
        cluster.running_pods().len() == pods && is_settled(cluster)
    });
}

/// Waits for an Event with this reason on an object whose name starts with `prefix`, and returns its message.
#[track_caller]
fn wait_for_event(cluster: &ControlPlane, prefix: &str, reason: &str) -> String {
    wait_for(&format!("{prefix}* has the Event {reason}"), || {
        let regards = |event: &Value| text(&event["involvedObject"]["name"]).starts_with(prefix);
        let event = cluster.list("events").into_iter().find(|event| event["reason"] == reason && regards(event))?;
        Some(text(&event["message"]))
    })
}

/// Waits until the scheduler has found no node for this many pods, so that one pass sees them all.
#[track_caller]
fn wait_until_unschedulable(cluster: &ControlPlane, pods: usize) {
    wait_until(&format!("{pods} pods are unschedulable"), || {
        let unschedulable = |pod: &&Value| pod["status"]["conditions"][0]["reason"] == "Unschedulable";
        cluster.list("pods").iter().filter(unschedulable).count() == pods
    });
}
