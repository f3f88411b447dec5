//! TPU slices come and go whole. The test plays the JobSet controller, under a stand-in CRD.

use std::time::Duration;

use super::*;
use crate::control_plane::assert_stays;

/// One pod of a Job that needs a 4x4 slice: four hosts of four chips.
fn worker(restart: u32, index: u32) -> Value {
    let mut pod = build::pod(&format!("train-{restart}-{index}"), "1", "1Gi");
    pod["metadata"]["labels"] = json!({
        "jobset.sigs.k8s.io/jobset-name": "train",
        "jobset.sigs.k8s.io/job-key": "0123456789abcdef",
        "jobset.sigs.k8s.io/restart-attempt": restart.to_string(),
        "batch.kubernetes.io/job-completion-index": index.to_string(),
    });
    pod["spec"]["nodeSelector"] =
        json!({"cloud.google.com/gke-tpu-accelerator": "tpu-v6e-slice", "cloud.google.com/gke-tpu-topology": "4x4"});
    pod["spec"]["containers"][0]["resources"]["limits"] = json!({"google.com/tpu": "4"});
    pod
}

#[test]
fn a_slice_comes_whole_outlives_a_restart_of_its_job_set_and_goes_with_it() {
    let cluster = ControlPlane::start();
    let mut hosts = build::instance_type("tpu-4", 8, 32, 10.0);
    hosts["metadata"]["labels"]["cloud.google.com/gke-tpu-accelerator"] = "tpu-v6e-slice".into();
    hosts["spec"]["capacity"]["google.com/tpu"] = "4".into();
    hosts["spec"]["offerings"][1]["price"] = json!(11.0);
    cluster.apply_objects([hosts, build::pool("default")]);
    // The CRD comes after the controller has found it absent.
    let mut controller = run(&cluster, &["--simulated-never-join", "tpu-4/a", "--join-timeout", "10s"]);
    controller.wait_until_ready();
    cluster.apply_crds(&stand_in_crd("jobset.x-k8s.io", "v1alpha2", "JobSet", "Namespaced"));
    let metadata = json!({"name": "train", "namespace": "default"});
    let job_set = json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": metadata, "spec": {}});
    cluster.apply_objects([job_set, worker(0, 0)]);

    wait_until("three hosts have come up in zone a", || cluster.list("nodes").len() == 3);
    assert!(cluster.list("nodes").iter().all(|node| has_taint(node, STARTING)));
    wait_until_settled(&cluster, 1);
    let nodes = cluster.list("nodes");
    assert_eq!(nodes.len(), 4);
    assert!(nodes.iter().all(|node| node["metadata"]["labels"]["topology.kubernetes.io/zone"] == "b"));
    assert_eq!(launches_in(&cluster, "Ready").iter().map(|it| &it["spec"]["hosts"]).collect::<Vec<_>>(), [4]);
    cluster.apply_objects((1..4).map(|index| worker(0, index)));
    wait_until_settled(&cluster, 4);

    let (nodes, bought) = (names(&cluster, "nodes"), machines(&cluster));
    let kept = || names(&cluster, "nodes") == nodes && machines(&cluster) == bought && is_settled(&cluster);
    // The new leader comes while the old pods still hold every chip.
    cluster.apply_objects([worker(1, 0)]);
    assert_stays("no second slice is bought", Duration::from_secs(4), kept);
    cluster.kubectl(&["delete", "pods", "--all"]);
    assert_stays("the empty slice is kept", Duration::from_secs(4), kept);
    cluster.apply_objects((0..4).map(|index| worker(2, index)));
    wait_until_settled(&cluster, 4);
    assert!(kept());

    cluster.kubectl(&["delete", "jobset", "train"]);
    cluster.kubectl(&["delete", "pods", "--all"]);
    wait_until("the slice has gone", || cluster.list("nodes").is_empty() && is_settled(&cluster));
}
