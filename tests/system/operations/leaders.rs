//! Changes of leader, and a controller that goes away altogether.

use rustix::process::Signal;
use serde_json::json;

use super::{cluster, command, identities, run, settles_at, status, stays_at};
use crate::control_plane::{ControlPlane, Running, wait_until};

fn leads(running: &Running) -> bool {
    running.metric("bayplan_leader ") == 1.0
}

fn standby(cluster: &ControlPlane) -> Running {
    let mut running = run(cluster, &["--lease-duration=9s"]);
    running.wait_until_ready();
    assert_eq!(running.http_get("/readyz").unwrap().1, "standing by\n");
    running
}

fn wait_until_launching(cluster: &ControlPlane, beyond: usize) {
    wait_until("the batch has begun", || cluster.list("launches").len() > beyond);
}

#[test]
fn a_change_of_leader_in_mid_batch_ends_with_exactly_the_nodes_needed() {
    let cluster = cluster();
    let mut first = run(&cluster, &["--lease-duration=9s"]);
    first.wait_until_ready();
    let second = standby(&cluster);
    assert_eq!(second.http_get("/debug/dump").unwrap().0, 503);

    cluster.scale("web", 12);
    wait_until_launching(&cluster, 0);
    first.kill();
    settles_at(&cluster, 12);
    assert!(leads(&second));

    // A leader that stalls past its Lease wakes with a batch half done, and must not finish it.
    let mut third = standby(&cluster);
    cluster.scale("web", 24);
    wait_until_launching(&cluster, 12);
    second.signal(Signal::STOP);
    wait_until("the third takes over", || leads(&third));
    second.signal(Signal::CONT);
    second.wait_for_log("lost the Lease");
    settles_at(&cluster, 24);
    assert!(!leads(&second));

    cluster.scale("web", 30);
    wait_until_launching(&cluster, 24);
    third.signal(Signal::TERM);
    assert!(third.wait_for_exit().success());
    settles_at(&cluster, 30);
    stays_at(&cluster, 30);

    cluster.while_api_server_is_down(|| wait_until("a leader that cannot renew steps down", || !leads(&second)));
    cluster.scale("web", 31);
    settles_at(&cluster, 31);
}

#[test]
fn uninstalling_and_reinstalling_under_load_ends_no_node() {
    let cluster = cluster();
    let mut running = run(&cluster, &[]);
    cluster.scale("web", 4);
    settles_at(&cluster, 4);
    cluster.scale("web", 8);
    wait_until("the new nodes have joined", || cluster.list("nodes").len() == 8);
    let (nodes, pods) = (identities(cluster.list("nodes")), identities(cluster.list("pods")));
    let definitions = [cluster.list("pools"), cluster.list("instancetypes")].concat().into_iter().map(|mut object| {
        object["metadata"] = json!({"name": object["metadata"]["name"], "labels": object["metadata"]["labels"]});
        object
    });

    let refusal = cluster.bayplan().arg("release").output().unwrap();
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("is running"), "{refusal:?}");
    running.signal(Signal::TERM);
    assert!(running.wait_for_exit().success());
    assert!(status(&cluster)["leader"].is_null(), "it kept the Lease");

    let foreign = json!({"key": "example.com/theirs", "effect": "PreferNoSchedule"});
    let name = cluster.list("nodes")[0]["metadata"]["name"].as_str().unwrap().to_owned();
    let taints = json!([foreign, {"key": "bayplan.dev/leaving", "effect": "NoSchedule"}]);
    cluster.patch("nodes", &name, &json!({"spec": {"taints": taints}}));
    assert_eq!(command(&cluster, &["release", "--dry-run"]).lines().count(), 16);
    assert_eq!(command(&cluster, &["release"]).lines().count(), 16);
    assert_eq!(command(&cluster, &["release"]), "");
    for node in cluster.list("nodes") {
        let marks = json!([node["metadata"]["labels"], node["spec"]["taints"]]).to_string();
        assert!(!marks.replace("bayplan.dev/simulated", "").contains("bayplan.dev/"), "{marks}");
    }
    assert!(cluster.get("nodes", &name).unwrap()["spec"]["taints"].as_array().unwrap().contains(&foreign));

    for kind in ["launches", "policies", "pools", "instancetypes", "commitments"] {
        cluster.delete("customresourcedefinitions", &format!("{kind}.bayplan.dev"));
    }
    cluster.delete("configmaps", "bayplan/bayplan-state");
    cluster.scale("web", 10);
    wait_until("the CRDs are gone", || cluster.list("customresourcedefinitions").is_empty());

    cluster.install_crds();
    cluster.apply_objects(definitions);
    let _running = run(&cluster, &[]);
    wait_until("the old machines are adopted", || cluster.list("launches").len() >= 10);
    settles_at(&cluster, 10);
    stays_at(&cluster, 10);
    for (before, resource) in [(nodes, "nodes"), (pods, "pods")] {
        let after = identities(cluster.list(resource));
        assert!(before.iter().all(|uid| after.contains(uid)), "one of the {resource} was ended");
    }
}
