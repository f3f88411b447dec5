//! Pods that are tied, expendable or outsized, and nodes that are not as listed, under the running controller.

use bayplan_simulator::Action;
use serde_json::{Value, json};

use crate::build::*;
use crate::native::run_soundly;

fn following(mut follower: Value, leader: &Value) -> Value {
    let terms = json!([{"topologyKey": HOST, "labelSelector": own_pods(leader)}]);
    pod_spec(&mut follower)["affinity"] =
        json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
    follower
}

#[test]
fn each_leader_gets_a_node_that_holds_its_followers() {
    let apps = ["x", "y"].map(|name| {
        let leader = deployment(name, 1, 500);
        [following(deployment(&format!("{name}-user"), 3, 2000), &leader), leader]
    });
    let outcome = run_soundly(&scenario(&cluster(&apps.concat()), Vec::new(), HOUR));
    assert_eq!((types(&outcome), outcome.launches, at(&outcome, 3 * MINUTE).waiting), (vec!["c8", "c8"], 2, 0));
}

#[test]
fn replicas_that_must_share_a_node_are_not_evicted_for_cost() {
    let app = deployment("app", 7, 1000);
    let outcome =
        run_soundly(&scenario(&cluster(&[following(app.clone(), &app)]), vec![scale(10, "app", 2)], 2 * HOUR));
    assert_eq!((types(&outcome), evictions(&outcome)), (vec!["c8"], 0));
}

#[test]
fn expendable_pods_do_not_keep_a_node() {
    let mut filler = deployment("filler", 3, 100);
    pod_spec(&mut filler)["priority"] = json!(-100);
    let outcome =
        run_soundly(&scenario(&cluster(&[filler, deployment("web", 1, 1000)]), vec![scale(10, "web", 0)], HOUR));
    assert_eq!((outcome.launches, at(&outcome, 9 * MINUTE).waiting, at(&outcome, 13 * MINUTE).nodes), (1, 0, 0));
}

#[test]
fn a_daemon_that_fits_no_node_delays_nobody() {
    let manifests = cluster(&[workload("DaemonSet", "typo", 0, 100_000), deployment("web", 1, 1000)]);
    let outcome = run_soundly(&scenario(&manifests, Vec::new(), HOUR));
    assert_eq!((types(&outcome), outcome.launches), (vec!["c2"], 1));
    assert!(longest_wait(&outcome) < 70 * SECOND, "{:?}", outcome.waits);
}

#[test]
fn what_a_node_showed_outlasts_the_node_and_a_restart() {
    let labels = json!({"bayplan.dev/pool": "default", "node.kubernetes.io/instance-type": "c4", ZONE: "a", CAPACITY_TYPE: "on-demand"});
    let mut small = system_node("small");
    (small["metadata"]["labels"], small["spec"]) = (labels, json!({}));
    let steps = vec![(20 * MINUTE, Action::CrashController(MINUTE)), scale(25, "web", 1)];
    let outcome = run_soundly(&scenario(&cluster(&[small, deployment("web", 0, 3000)]), steps, HOUR));
    assert_eq!((at(&outcome, 19 * MINUTE).nodes, types(&outcome)), (0, vec!["c8"]));
}
