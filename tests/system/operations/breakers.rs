//! Breakers, pauses, and the commands that show what a controller is doing.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{QUIET, cluster, command, fleet, run, settles_at, status, stays_at, wait_for_event};
use crate::control_plane::{ControlPlane, assert_stays, build, wait_until};
use crate::support::guests::Guest;

#[track_caller]
fn wait_until_tripped(cluster: &ControlPlane, breaker: &str) {
    wait_for_event(cluster, "BreakerTripped", &format!("breaker {breaker} tripped"));
    wait_until(&format!("status shows {breaker}"), || status(cluster)["breakers"][breaker].is_object());
}

#[test]
fn a_policy_that_asks_for_five_hundred_gpu_nodes_launches_none_beyond_the_caps() {
    let cluster = cluster();
    let mut gpu = build::instance_type("gpu", 8, 32, 3.0);
    gpu["spec"]["capacity"]["nvidia.com/gpu"] = "1".into();
    let mut train = build::deployment("train", 500, "1", "1Gi");
    train["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = json!({"nvidia.com/gpu": "1"});
    cluster.apply_objects([gpu, train]);
    wait_until("500 pods are unschedulable", || {
        cluster.list("pods").iter().filter(|pod| pod["status"]["conditions"][0]["status"] == "False").count() == 500
    });
    // Every one of its launches has a pod, so the guard has no objection.
    let greedy = Guest::buying(500, "default", "gpu", "a").write(cluster.path(""), "greedy.wasm");
    let policy = format!("--policy={}", greedy.display());
    let start = |caps: &[&str]| run(&cluster, &[&[policy.as_str(), "--no-leader-election"], caps].concat());

    let running = start(&["--max-nodes=3"]);
    wait_until_tripped(&cluster, "nodes");
    settles_at(&cluster, 3);
    stays_at(&cluster, 3);
    assert_eq!(running.metric("bayplan_breakers_tripped{breaker=\"nodes\"}"), 1.0);
    assert!(running.metric("bayplan_moves_held_back_total{by=\"nodes\"}") >= 497.0);
    drop(running);

    let running = start(&["--max-hourly-cost=16"]);
    wait_until_tripped(&cluster, "cost");
    settles_at(&cluster, 5);
    stays_at(&cluster, 5);
    wait_until("the fleet's cost is published", || running.metric("bayplan_pool_hourly_cost") == 15.0);
    drop(running);

    let _running = start(&["--max-launches-per-minute=2", "--max-nodes=9"]);
    wait_until_tripped(&cluster, "rate");
    wait_until("resets let the rest through", || {
        if status(&cluster)["breakers"]["rate"].is_object() {
            command(&cluster, &["resume", "--breaker", "all"]);
        }
        cluster.list("launches").len() >= 9
    });
    settles_at(&cluster, 9);
}

#[test]
fn pauses_and_stops_outlive_a_restart_and_show_in_status_and_dump() {
    let cluster = cluster();
    let flags = ["--no-leader-election", "--simulated-stock-out=c2/*/on-demand"];
    let mut running = run(&cluster, &flags);
    cluster.scale("web", 2);
    wait_until("both pods run", || cluster.running_pods().len() == 2);
    wait_until("status shows the stock-out", || status(&cluster)["unavailableOfferings"][0]["instanceType"] == "c2");
    assert_eq!(status(&cluster)["policy"]["digest"], Guest::builtin().digest());

    command(&cluster, &["pause", "--launches", "--pool", "default", "--reason", "audit"]);
    wait_for_event(&cluster, "Paused", "launches in pool default: audit");
    cluster.scale("web", 3);
    wait_until("the third pod is seen", || running.metric("bayplan_pending_pods") == 1.0);
    stays_at(&cluster, 2);

    let dump: Value =
        serde_json::from_str(&command(&cluster, &["dump", "-o", "json", "--address", &running.address])).unwrap();
    assert_eq!(dump["nodes"][1]["requested"]["cpu"], 2000, "{dump}");
    assert_eq!(dump["nodes"][1]["scheduledPods"][0]["phase"], "Running");
    assert_eq!(dump["waitingPods"].as_array().unwrap().len(), 1);
    let agreed = json!({"missed": [], "redundant": []});
    assert_eq!(dump["comparison"], json!({"nodes": agreed, "pods": agreed}));
    assert_eq!(running.http_get("/debug/dump").unwrap().1, command(&cluster, &["dump", "--address", &running.address]));
    running.signal(Signal::USR2);
    running.wait_for_log("Waiting pods: 1");

    // The next process finds the pause, and a stop such as three batches that did not land would leave.
    running.kill();
    let workload =
        format!("default/ReplicaSet/{}", cluster.list("replicasets")[0]["metadata"]["name"].as_str().unwrap());
    let trip = json!({"since": "2000-01-01T00:00:00Z", "until": "2100-01-01T00:00:00Z", "reason": "did not land"});
    let breakers = json!({"tripped": {&workload: trip}}).to_string();
    cluster.patch("configmaps", "bayplan/bayplan-state", &json!({"data": {"breakers": breakers}}));
    let mut running = run(&cluster, &["--no-leader-election"]);
    running.wait_until_ready();
    let report = command(&cluster, &["status"]);
    assert!(report.contains("launches in pool default: audit") && report.contains(&workload), "{report}");
    assert_eq!(running.metric("bayplan_pauses{action=\"launches\"}"), 1.0);
    command(&cluster, &["resume", "--pool", "default"]);
    wait_for_event(&cluster, "Resumed", "launches in pool default");
    stays_at(&cluster, 2);
    command(&cluster, &["resume", "--breaker", &workload]);
    settles_at(&cluster, 3);

    // Beside it, a dry run sees what the paused removals would save.
    command(&cluster, &["pause", "--removals"]);
    wait_for_event(&cluster, "Paused", "removals in the whole cluster");
    cluster.patch("pools", "default", &json!({"spec": {"disruption": {"consolidateAfter": "0s"}}}));
    cluster.scale("web", 0);
    wait_until("the pods are gone", || cluster.list("pods").is_empty());
    let dry_run = cluster.run(&["--dry-run"]);
    dry_run.wait_for_log("as is and repacked");
    // The third node is on spot too, as the stock-out has outlived the restart.
    assert_eq!(dry_run.metric("bayplan_pool_hourly_cost{pool=\"default\"}"), 0.36);
    assert!(dry_run.http_get("/metrics").unwrap().1.contains("bayplan_pool_repacked_hourly_cost{pool=\"default\"} 0"));
    assert_eq!(dry_run.metric("bayplan_pool_repacked_hourly_cost"), 0.0);
    assert_stays("the empty nodes stay", QUIET, || fleet(&cluster) == [3; 3]);
    command(&cluster, &["pause", "--removals", "--for", "1s"]);
    wait_until("the pause runs out and they go", || fleet(&cluster) == [0; 3]);
}

#[test]
fn a_workload_whose_pods_keep_not_landing_is_stopped() {
    let cluster = cluster();
    let running = run(&cluster, &["--no-leader-election"]);
    // No scheduler binds this pod, and each node that opens for it is cordoned, so it always needs another.
    let mut pod = build::pod("lost", "2", "1Gi");
    pod["spec"]["schedulerName"] = "nobody".into();
    cluster.create("pods", &pod);
    let unschedulable = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    cluster.patch_status("pods", "lost", &json!({"status": {"conditions": [unschedulable]}}));
    let cordon_open_nodes = || {
        let mut open = cluster.list("launches");
        open.retain(|launch| launch["status"]["phase"] == "Ready");
        for launch in &open {
            let node = launch["status"]["nodes"][0].as_str().unwrap();
            cluster.patch("nodes", node, &json!({"spec": {"unschedulable": true}}));
        }
        open.len()
    };
    wait_until("the breaker trips", || {
        cordon_open_nodes();
        running.metric("bayplan_breakers_tripped{breaker=\"workload\"}") == 1.0
    });
    wait_until_tripped(&cluster, "default/Pod/lost");
    wait_for_event(&cluster, "Ignored", "default/Pod/lost, which is stopped");
    assert_eq!(cordon_open_nodes(), 3);
    stays_at(&cluster, 3);
    command(&cluster, &["resume", "--breaker", "default/Pod/lost"]);
    wait_until("it gets another node", || cluster.list("launches").len() > 3);
}
