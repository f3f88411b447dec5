//! A launch survives the death of the controller at any step, and that of the API server.

use super::*;

const HOLD: &str = "example.com/hold";

/// Each pod fills a node of the only type, so the count of nodes needed is plain.
#[track_caller]
fn assert_one_node_each(cluster: &ControlPlane, pods: usize) {
    wait_until_settled(cluster, pods);
    assert_eq!(cluster.list("nodes").len(), pods);
    assert_eq!(cluster.list("launches").len(), pods);
}

#[test]
fn a_crash_at_any_step_ends_with_exactly_the_nodes_needed() {
    let cluster = ControlPlane::start();
    let mut pool = lasting_pool("default");
    cluster.apply_objects([
        build::instance_type("c2", 2, 8, 0.1),
        pool.clone(),
        build::deployment("web", 1, "2", "1Gi"),
    ]);
    let slow = ["--provider", "simulated", "--no-leader-election", "--simulated-boot-delay", "6s"];

    // Requested, and not yet registered.
    let mut controller = cluster.run(&slow);
    let first = wait_for_launch(&cluster, "Requested");
    controller.kill();
    controller = run(&cluster, &[]);
    assert_one_node_each(&cluster, 1);
    controller.kill();

    // Recorded, and nothing more.
    cluster.scale("web", 2);
    wait_until_unschedulable(&cluster, 1);
    let waiting = cluster.list("pods").into_iter().find(|pod| pod["spec"]["nodeName"].is_null()).unwrap();
    let mut spec = first["spec"].clone();
    spec["pods"][0]["name"] = format!("default/{}", name(&waiting)).into();
    let metadata = json!({"name": "default-recorded", "finalizers": first["metadata"]["finalizers"]});
    cluster.create(
        "launches",
        &json!({"apiVersion": first["apiVersion"], "kind": "Launch", "metadata": metadata, "spec": spec}),
    );
    controller = run(&cluster, &[]);
    assert_one_node_each(&cluster, 2);
    controller.kill();

    // The provider was called, and that was not recorded.
    controller = cluster.run(&slow);
    cluster.scale("web", 3);
    let launch = wait_for_launch(&cluster, "Requested");
    controller.kill();
    cluster.patch_status("launches", &name(&launch), &json!({"status": {"phase": "Recorded"}}));
    controller = run(&cluster, &["--open-wait", "1h", "--simulated-device-delay", "1h"]);
    assert_one_node_each(&cluster, 3);

    // Registered, and not yet open: a startup taint holds it there.
    pool["spec"]["template"]["spec"]["startupTaints"] = json!([{"key": HOLD, "effect": "NoSchedule"}]);
    cluster.apply_objects([pool.clone()]);
    cluster.scale("web", 4);
    let launch = wait_for_launch(&cluster, "Registered");
    controller.kill();
    cluster.apply_objects([lasting_pool("default")]);
    let starting = json!({"spec": {"taints": [{"key": STARTING, "effect": "NoSchedule"}]}});
    cluster.patch("nodes", &text(&launch["status"]["nodes"][0]), &starting);
    // And an earlier one is recorded as Ready, while its taint was not lifted.
    cluster.patch("nodes", &name(&first), &starting);
    controller = run(&cluster, &[]);
    assert_one_node_each(&cluster, 4);

    // At whatever moment the kill happens to fall, in a larger batch.
    cluster.scale("web", 12);
    wait_until("the batch is being recorded", || cluster.list("launches").len() > 4);
    controller.kill();
    controller = cluster.run(&slow);
    assert_one_node_each(&cluster, 12);

    // The API server goes while machines boot.
    cluster.scale("web", 15);
    wait_for_launch(&cluster, "Requested");
    cluster.while_api_server_is_down(|| {
        wait_until("the controller knows that it is stale", || {
            matches!(controller.http_get("/readyz"), Some((503, _)))
        });
    });
    cluster.scale("web", 16);
    assert_one_node_each(&cluster, 16);

    // A Launch that is deleted before its node registers takes its machine with it.
    cluster.scale("web", 17);
    let launch = wait_for_launch(&cluster, "Requested");
    cluster.delete("launches", &name(&launch));
    assert_one_node_each(&cluster, 17);

    // A machine that has lost its Launch and never joins is collected.
    controller.kill();
    controller = run(&cluster, &["--simulated-never-join", "c2"]);
    cluster.scale("web", 18);
    let lost = name(&wait_for_launch(&cluster, "Requested"));
    controller.kill();
    cluster.patch("launches", &lost, &json!({"metadata": {"finalizers": null}}));
    cluster.delete("launches", &lost);
    assert!(machines(&cluster).contains(&lost));
    let _controller = run(&cluster, &[]);
    assert_one_node_each(&cluster, 18);
}
