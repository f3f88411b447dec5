use serde_json::{Value, json};

use super::stand_ins::gke::Gke;
use super::stand_ins::{condition, crd};
use super::{install, kubelet, names, wait_for_running_pods};
use crate::control_plane::{ControlPlane, build, wait_until};

/// The one Job of the JobSet `train`, as JobSet's controller makes it.
fn job(attempt: u32) -> Value {
    let marks = json!({
        "jobset.sigs.k8s.io/jobset-name": "train",
        "jobset.sigs.k8s.io/job-key": "5f1d7a0c9e3b4a6d8c2e1f0b7a9d3c5e4f6a8b0c",
        "jobset.sigs.k8s.io/restart-attempt": attempt.to_string(),
    });
    let pod = json!({
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 0,
        "nodeSelector": {"cloud.google.com/gke-tpu-accelerator": "tpu-v6e-slice", "cloud.google.com/gke-tpu-topology": "4x4"},
        "containers": [{"name": "main", "image": "pause", "resources": {"limits": {"google.com/tpu": 4}}}],
    });
    let template = json!({"metadata": {"labels": marks, "annotations": marks}, "spec": pod});
    json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train-slice-0"},
        "spec": {"completionMode": "Indexed", "completions": 4, "parallelism": 4, "template": template},
    })
}

#[test]
fn a_job_set_gets_one_node_pool_keeps_it_through_a_restart_and_gives_it_back() {
    let cluster = ControlPlane::start();
    install(&cluster, vec![crd("jobset.x-k8s.io", "v1alpha2", "JobSet", "Namespaced", json!({"status": {}}))]);
    let (gke, _kubelet) = (Gke::start(&cluster.kubeconfig()), kubelet(&cluster));
    let mut pool = build::pool("tpu");
    pool["spec"]["template"]["spec"]["requirements"] = json!([
        {"key": "cloud.google.com/gke-tpu-accelerator", "operator": "Exists"},
        {"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["us-east5-b"]},
        {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]},
    ]);
    let job_set = json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "train"},
        "spec": {"replicatedJobs": [{"name": "slice", "template": {"spec": job(0)["spec"]}}]},
    });
    cluster.apply_objects([pool, job_set, job(0)]);
    let _bayplan = cluster.run(&gke.flags());
    wait_for_running_pods(&cluster, 4);
    let hosts = names(&cluster.list("nodes"));
    let pools: Vec<_> = gke.cloud.lock().unwrap().pools.values().cloned().collect();
    let [slice] = pools.as_slice() else { panic!("{pools:?}") };
    assert_eq!((&slice["config"]["machineType"], &slice["initialNodeCount"]), (&json!("ct6e-standard-4t"), &json!(4)));
    assert_eq!(
        (&slice["locations"], &slice["placementPolicy"]["tpuTopology"]),
        (&json!(["us-east5-b"]), &json!("4x4"))
    );

    cluster.kubectl(&["delete", "job", "train-slice-0", "--cascade=foreground"]);
    wait_for_running_pods(&cluster, 0);
    cluster.apply_objects([job(1)]);
    wait_for_running_pods(&cluster, 4);
    assert_eq!((names(&cluster.list("nodes")), gke.cloud.lock().unwrap().operations.len()), (hosts, 1));

    let ended = json!({"terminalState": "Completed", "conditions": [condition("Completed", "True", "")]});
    cluster.patch_status("jobsets", "train", &json!({"status": ended}));
    cluster.kubectl(&["delete", "job", "train-slice-0"]);
    wait_until("the node pool is deleted", || {
        gke.cloud.lock().unwrap().pools.is_empty() && cluster.list("launches").is_empty()
    });
}
