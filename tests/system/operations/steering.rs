//! Seeing and steering: `explain`, `replace`, Pools' status, and what the metrics say of cost.

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};

use super::{cluster, command, run, settles_at, wait_for_event};
use crate::control_plane::{build, wait_for, wait_until};
use crate::support::in_checkout;

#[test]
fn a_node_that_is_to_be_replaced_says_what_holds_it_and_then_goes_after_its_successor_has_come() {
    let cluster = cluster();
    let running = run(&cluster, &["--no-leader-election"]);
    cluster.scale("web", 1);
    settles_at(&cluster, 1);
    let pod = cluster.running_pods().remove(0);
    let [pod, node] = [&pod["metadata"]["name"], &pod["spec"]["nodeName"]].map(|it| it.as_str().unwrap());
    let protect = |value| {
        cluster.patch("pods", pod, &json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": value}}}))
    };
    protect("true");
    let explain = |name: &str| cluster.bayplan().args(["explain", name]).output().unwrap();
    let says = |text: &str| String::from_utf8_lossy(&explain(node).stdout).contains(text);
    wait_until("the answer names the pod", || says(&format!("Its pod default/{pod}")));
    assert!(String::from_utf8_lossy(&explain("nobody").stderr).contains("no live pod, workload or node"));

    let slip = cluster.bayplan().args(["replace", node, "nowhere"]).output().unwrap();
    assert!(!slip.status.success() && !cluster.get("nodes", node).unwrap().to_string().contains("bayplan.dev/replace"));
    command(&cluster, &["replace", node]);
    wait_until("the answer knows of the request", || says("It stays, although"));
    wait_for_event(&cluster, "Overdue", "It stays, although");
    assert_eq!(running.metric("bayplan_overdue_nodes{pool=\"default\",cause=\"Drifted\"}"), 1.0);
    let message = || cluster.list("launches")[0]["status"]["message"].to_string();
    wait_until("its Launch says so", || message().contains("overdue"));
    command(&cluster, &["replace", "--cancel", node]);
    wait_until("its Launch says so no longer", || !message().contains("overdue"));

    command(&cluster, &["replace", node]);
    protect("false");
    wait_until("the node has gone", || cluster.get("nodes", node).is_none() && cluster.list("launches").len() == 1);
    settles_at(&cluster, 1);
    let log = running.log();
    assert!(log.rfind("Recorded:") < log.find("Removing:"), "{log}");
    assert_eq!(running.metric("bayplan_evictions_total{pool=\"default\",cause=\"Drifted\"}"), 1.0);
    let state = cluster.get("configmaps", "bayplan/bayplan-state").unwrap()["data"].to_string();
    assert!(!state.contains("question.") && !state.contains("answer."), "{state}");
}

#[test]
fn pools_and_metrics_show_what_is_spent_and_saved_and_a_routine_removal_warns_of_nothing() {
    let cluster = cluster();
    let mut barren = build::pool("barren");
    barren["spec"]["template"] = json!({"spec": {"requirements": [
        {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["c3"]}]}});
    cluster.apply_objects([barren]);
    let running = run(&cluster, &["--no-leader-election"]);
    cluster.scale("web", 2);
    settles_at(&cluster, 2);
    let status = |pool: &str, holds: fn(&Value) -> bool| {
        wait_for(&format!("the status of {pool}"), || Some(cluster.get("pools", pool)?["status"].take()).filter(holds))
    };
    let barren = status("barren", |it| it["conditions"][0]["status"] == "False");
    assert_eq!(barren["conditions"][0]["reason"], "NoMatchingType");
    let used = status("default", |it| it["nodes"] == 2);
    assert_eq!(json!([used["hourlyCost"], used["resources"]["cpu"]]), json!([0.2, "4"]));
    assert!(cluster.kubectl(&["get", "pools"]).contains("NoMatchingType"));
    wait_until("both waits are counted", || running.metric("bayplan_pod_wait_seconds_count") == 2.0);
    let spend = running.metric("bayplan_spend_total{pool=\"default\"}");
    assert!(spend > 0.0 && spend < 0.2, "{spend}");

    let before = running.log().len();
    cluster.patch("pools", "default", &json!({"spec": {"disruption": {"consolidateAfter": "1s"}}}));
    cluster.scale("web", 1);
    status("default", |it| it["nodes"] == 1);
    wait_until("a Launch has gone", || cluster.list("launches").len() == 1);
    assert_eq!(running.metric("bayplan_hourly_savings_total{pool=\"default\",cause=\"Empty\"}"), 0.1);
    assert!(!running.log()[before..].contains("WARN"), "{}", running.log());

    let (_, metrics) = running.http_get("/metrics").unwrap();
    for file in ["alerts.yaml", "dashboard.json"] {
        for rest in fs::read_to_string(in_checkout("deploy/chart/files").join(file)).unwrap().split("bayplan_").skip(1)
        {
            let name = rest.split(|it: char| !it.is_ascii_lowercase() && it != '_').next().unwrap();
            let name = name.trim_end_matches("_total").trim_end_matches("_bucket");
            assert!(metrics.contains(&format!("bayplan_{name}")) || name == "overdue_nodes", "{file}: {name}");
        }
    }
}

#[test]
fn a_port_that_is_taken_is_an_error() {
    let (cluster, taken) = (cluster(), TcpListener::bind("127.0.0.1:0").unwrap());
    let listen = format!("--listen={}", taken.local_addr().unwrap());
    let ran = cluster.bayplan().args(["run", "--provider=simulated", &listen]).output().unwrap();
    assert!(ran.status.code() == Some(2) && String::from_utf8_lossy(&ran.stderr).contains("cannot listen on"));
}
