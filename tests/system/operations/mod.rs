//! A running controller as its operator sees it: swaps, breakers, pauses, leaders, the chart.

mod bad_objects;
mod benchmark;
mod blame;
mod breakers;
mod chart;
mod leaders;
mod policy_objects;
mod rules;
mod steering;
mod swaps;

use std::time::Duration;

use serde_json::{Value, json};

use crate::control_plane::{ControlPlane, Running, assert_stays, build, succeed, wait_until};

/// Long enough for several passes, so that what has not happened by then was not going to.
const QUIET: Duration = Duration::from_secs(3);

/// A cluster in which each pod of `web` needs a `c2` to itself and no node is given back, so that any
/// surplus launch shows in the count. Spot costs a little more than on-demand.
fn cluster() -> ControlPlane {
    let cluster = ControlPlane::start();
    let mut c2 = build::instance_type("c2", 2, 8, 0.1);
    c2["spec"]["offerings"].as_array_mut().unwrap().push(json!({"zone": "a", "capacityType": "spot", "price": 0.12}));
    let mut pool = build::pool("default");
    pool["spec"]["disruption"] = json!({"consolidateAfter": "Never"});
    cluster.apply_objects([c2, pool, build::deployment("web", 0, "2", "1Gi")]);
    cluster
}

fn run(cluster: &ControlPlane, args: &[&str]) -> Running {
    let quick = ["--provider=simulated", "--simulated-boot-delay=1s", "--batch-window=200ms", "--pass-period=2s"];
    cluster.run(&[&quick, args].concat())
}

/// Waits until `count` pods run, and checks that exactly one machine was bought for each.
#[track_caller]
fn settles_at(cluster: &ControlPlane, count: usize) {
    wait_until(&format!("{count} pods run"), || cluster.running_pods().len() == count);
    assert_eq!(fleet(cluster), [count; 3], "Launches, machines and Nodes");
}

#[track_caller]
fn stays_at(cluster: &ControlPlane, count: usize) {
    assert_stays(&format!("there are {count} Launches"), QUIET, || cluster.list("launches").len() == count);
}

fn fleet(cluster: &ControlPlane) -> [usize; 3] {
    let leases = cluster.list("leases");
    let machines = leases.iter().filter(|lease| !lease["metadata"]["labels"]["bayplan.dev/simulated"].is_null());
    [cluster.list("launches").len(), machines.count(), cluster.list("nodes").len()]
}

fn command(cluster: &ControlPlane, args: &[&str]) -> String {
    succeed(cluster.bayplan().args(args), "")
}

fn status(cluster: &ControlPlane) -> Value {
    serde_json::from_str(&command(cluster, &["status", "-o", "json"])).unwrap()
}

#[track_caller]
fn wait_until_serving(running: &Running, digest: &str) {
    let sample = format!("bayplan_policy_info{{digest=\"{digest}\"}}");
    wait_until(&format!("{digest} serves"), || running.metric(&sample) == 1.0);
}

#[track_caller]
fn wait_for_event(cluster: &ControlPlane, reason: &str, text: &str) {
    wait_until(&format!("an Event {reason} says {text:?}"), || {
        let events = cluster.list("events");
        events.iter().any(|event| event["reason"] == reason && event["message"].as_str().unwrap().contains(text))
    });
}

/// The sorted UIDs of `objects`.
fn identities(objects: Vec<Value>) -> Vec<String> {
    let mut uids: Vec<String> = objects.iter().map(|object| object["metadata"]["uid"].to_string()).collect();
    uids.sort();
    uids
}
