use serde_json::json;

use super::{names, wait_for_running_pods};
use crate::control_plane::{ControlPlane, build, has_condition, wait_for, wait_until};

const FLAGS: [&str; 5] = ["--provider", "simulated", "--simulated-device-delay", "1s", "--no-leader-election"];

#[test]
fn the_simulated_provider_does_a_kubelets_work_and_outlives_the_process() {
    let cluster = ControlPlane::start();
    let mut gpu = build::instance_type("g8", 8, 32, 1.0);
    gpu["spec"]["capacity"]["nvidia.com/gpu"] = json!("1");
    let mut pool = build::pool("main");
    let lasting = json!({"key": "drivers", "effect": "PreferNoSchedule"});
    pool["spec"]["template"]["spec"]["taints"] = json!([lasting]);
    pool["spec"]["template"]["spec"]["startupTaints"] = json!([{"key": "drivers", "effect": "NoSchedule"}]);
    let mut web = build::deployment("web", 1, "1", "1Gi");
    let spec = &mut web["spec"]["template"]["spec"];
    spec["containers"][0]["resources"]["limits"] = json!({"nvidia.com/gpu": 1});
    spec["initContainers"] =
        json!([{"name": "setup", "image": "pause"}, {"name": "proxy", "image": "pause", "restartPolicy": "Always"}]);
    spec["terminationGracePeriodSeconds"] = json!(3600);
    cluster.apply_objects([gpu, pool, web]);
    let mut bayplan = cluster.run(&FLAGS);
    wait_until("the Deployment is available", || {
        has_condition(&cluster.get("deployments", "web").unwrap(), "Available")
    });
    let (nodes, pod) = (names(&cluster.list("nodes")), names(&cluster.running_pods()).remove(0));
    assert_eq!(nodes.len(), 1);
    assert_eq!(cluster.get("nodes", &nodes[0]).unwrap()["spec"]["taints"], json!([lasting]));
    wait_until("the Node has a heartbeat", || {
        cluster.get("leases", &format!("kube-node-lease/{}", nodes[0])).is_some()
    });

    // While nothing runs, the node controller would mark the Node and its pods as lost.
    bayplan.kill();
    let lost = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    cluster.patch_status("nodes", &nodes[0], &lost);
    cluster.patch_status("pods", &pod, &lost);
    let _bayplan = cluster.run(&FLAGS);
    let is_ready = |resource, name: &str| has_condition(&cluster.get(resource, name).unwrap(), "Ready");
    wait_until("both are Ready again", || is_ready("nodes", &nodes[0]) && is_ready("pods", &pod));

    let mut job = build::pod("once", "100m", "64Mi");
    job["spec"]["restartPolicy"] = json!("Never");
    let template = json!({"metadata": {"annotations": {"bayplan.dev/simulated-run-time": "1s"}}, "spec": job["spec"]});
    cluster.apply_objects([
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": {"template": template}}),
    ]);
    wait_until("the Job completes", || has_condition(&cluster.get("jobs", "once").unwrap(), "Complete"));

    cluster.patch("pods", &pod, &json!({"metadata": {"annotations": {"bayplan.dev/simulated-unready": ""}}}));
    wait_until("the pod is not Ready", || !is_ready("pods", &pod));
    assert_eq!(names(&cluster.list("nodes")), nodes);

    // The cloud takes the machine back.
    cluster.delete("nodes", &nodes[0]);
    wait_until("its pod goes with it", || cluster.get("pods", &pod).is_none());
    wait_for_running_pods(&cluster, 1);
    let successor = wait_for("a pod runs", || names(&cluster.running_pods()).pop());
    cluster.scale("web", 0);
    wait_until("a deleted pod stops well within its grace period", || cluster.get("pods", &successor).is_none());
}
