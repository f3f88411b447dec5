//! A Deployment's new pod starts before the old one goes, under the real ReplicaSet and disruption controllers.

use super::removals::{budget, ready_pods};
use super::*;

fn pods_of(cluster: &ControlPlane, app: &str) -> Vec<Value> {
    cluster.running_pods().into_iter().filter(|pod| pod["metadata"]["labels"]["app"] == app).collect()
}

fn make_ready(cluster: &ControlPlane, pod: &str) {
    cluster.patch("pods", pod, &json!({"metadata": {"annotations": {UNREADY: null}}}));
}

/// Drifts the node of a single replica that allows no eviction. Returns it and its successor, which is not Ready.
fn hand_over(cluster: &ControlPlane) -> (Running, String, String) {
    let (mut web, mut pool) = (build::deployment("web", 1, "1", "1Gi"), lasting_pool("default"));
    web["spec"]["template"]["metadata"]["annotations"] = json!({"bayplan.dev/start-first": "true", UNREADY: "true"});
    let mut logs = build::deployment("logs", 1, "100m", "10Mi");
    logs["kind"] = "DaemonSet".into();
    logs["spec"].as_object_mut().unwrap().remove("replicas");
    cluster.apply_objects(build::catalog().into_iter().chain([pool.clone(), web, logs, budget("web", 1)]));
    let controller = run(cluster, &[]);
    wait_until_settled(cluster, 2);
    let old = name(&pods_of(cluster, "web")[0]);
    make_ready(cluster, &old);
    wait_until("the pod is Ready", || ready_pods(cluster, "web") == 1);

    pool["spec"]["template"]["metadata"] = json!({"labels": {"example.com/revision": "2"}});
    cluster.apply_objects([pool]);
    let new = wait_for("its successor runs", || pods_of(cluster, "web").iter().map(name).find(|pod| *pod != old));
    assert_eq!((ready_pods(cluster, "web"), pods_of(cluster, "logs").len()), (1, 2));
    (controller, old, new)
}

fn wait_until_only(cluster: &ControlPlane, pod: &str) {
    wait_until("one pod is left, which has an owner", || {
        assert!(ready_pods(cluster, "web") >= 1, "the app is down");
        matches!(&pods_of(cluster, "web")[..], [only] if name(only) == pod && only["metadata"]["ownerReferences"].is_array())
    });
}

#[test]
fn a_single_replica_moves_with_no_downtime_across_a_crash_and_its_nodes_daemon_is_evicted_after_it() {
    let cluster = ControlPlane::start();
    let (mut controller, old, new) = hand_over(&cluster);
    controller.kill();
    let _next = run(&cluster, &[]);
    make_ready(&cluster, &new);
    wait_until_only(&cluster, &new);
    wait_for_event(&cluster, &old, "Evicted");
    wait_for_event(&cluster, "logs-", "Evicted");
    wait_until_settled(&cluster, 2);
}

#[test]
fn a_pod_goes_back_to_its_replica_set_when_its_removal_is_undone() {
    let cluster = ControlPlane::start();
    let (_controller, old, _) = hand_over(&cluster);
    succeed(cluster.bayplan().args(["pause", "--removals"]), "");
    wait_until_only(&cluster, &old);
}

#[test]
fn release_puts_a_pod_back_too() {
    let cluster = ControlPlane::start();
    let (mut controller, old, _) = hand_over(&cluster);
    controller.kill();
    assert!(succeed(cluster.bayplan().arg("release"), "").contains(&format!("pod/{old} released")));
    wait_until_only(&cluster, &old);
}
