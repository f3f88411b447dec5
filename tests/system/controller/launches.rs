//! Nodes come for waiting pods, whatever the cloud does.

use std::time::Duration;

use rustix::process::Signal;

use super::*;
use crate::control_plane::assert_stays;

/// Pods that fill their nodes exactly, some of them one to a node and some spread over zones.
fn workloads() -> Vec<Value> {
    let (mut lonely, mut spread) =
        (build::deployment("lonely", 3, "500m", "1Gi"), build::deployment("spread", 2, "1", "1Gi"));
    lonely["spec"]["template"]["spec"]["affinity"] = json!({"podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "lonely"}}},
        ],
    }});
    spread["spec"]["template"]["spec"]["topologySpreadConstraints"] = json!([{
        "maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "spread"}},
    }]);
    let plain = [("large", 3, "3"), ("medium", 6, "1500m"), ("small", 11, "500m")];
    plain
        .map(|(name, replicas, cpu)| build::deployment(name, replicas, cpu, "1Gi"))
        .into_iter()
        .chain([lonely, spread])
        .collect()
}

#[test]
fn deployments_get_the_planned_nodes_and_keep_them_when_their_records_are_deleted() {
    let cluster = ControlPlane::start();
    let objects = [build::catalog(), vec![lasting_pool("default")], workloads()].concat();
    cluster.apply_objects(objects.iter().cloned().chain([build::pod("huge", "64", "1Gi")]));
    wait_until_unschedulable(&cluster, 26);
    let recordings = cluster.path("recordings");
    let mut controller = run(&cluster, &["--record", recordings.to_str().unwrap(), "--record-keep", "2"]);

    wait_until_settled(&cluster, 25);
    let planned = planned_cost(&cluster, &objects);
    assert!(cost(&cluster) <= planned + 1e-9, "the fleet costs {}, and the plan {planned}", cost(&cluster));
    for launch in cluster.list("launches") {
        assert!(text(&launch["spec"]["policyDigest"]).starts_with("sha256:"), "{launch}");
        let node = cluster.get("nodes", &text(&launch["status"]["nodes"][0])).unwrap();
        assert_eq!(node["metadata"]["labels"]["bayplan.dev/launch"], launch["metadata"]["name"]);
    }
    assert!(wait_for_event(&cluster, "large-", "Launching").contains("Launch default-"));
    assert!(wait_for_event(&cluster, "huge", "Unplaced").contains("64"));
    wait_until("two recordings are kept", || std::fs::read_dir(&recordings).unwrap().count() == 2);

    let nodes = names(&cluster, "nodes");
    cluster.kubectl(&["delete", "launches", "--all", "--timeout=2m"]);
    wait_until("every node is adopted again", || {
        launches_in(&cluster, "Ready").iter().filter(|launch| launch["spec"]["adopted"] == true).count() == nodes.len()
    });
    cluster.delete("pools", "default");
    cluster.kubectl(&["delete", "crd", "launches.bayplan.dev"]);
    assert_stays("every node and pod stays", Duration::from_secs(3), || {
        names(&cluster, "nodes") == nodes && cluster.running_pods().len() == 25
    });

    controller.signal(Signal::TERM);
    assert!(controller.wait_for_exit().success());
}

#[test]
fn a_daemon_set_takes_its_room_before_any_other_pod_can() {
    let cluster = ControlPlane::start();
    let mut agent = build::deployment("agent", 0, "500m", "1Gi");
    agent["kind"] = "DaemonSet".into();
    agent["spec"].as_object_mut().unwrap().remove("replicas");
    let web = build::deployment("web", 12, "500m", "1Gi");
    cluster.apply_objects([build::instance_type("c2", 2, 8, 0.1), lasting_pool("default"), agent, web]);
    wait_until_unschedulable(&cluster, 12);
    let _controller = run(&cluster, &[]);
    wait_until_settled(&cluster, 12 + 4);
    wait_until("no node is cordoned", || {
        cluster.list("nodes").iter().all(|node| node["spec"]["unschedulable"] != true)
    });
    assert_eq!(cluster.list("nodes").len(), 4);
}

#[test]
fn a_stock_out_and_a_node_that_never_joins_give_way_to_the_next_offering() {
    let cluster = ControlPlane::start();
    let mut pool = lasting_pool("default");
    pool["spec"]["template"]["spec"]["requirements"] =
        json!([{"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["a"]}]);
    let types = [("scarce", 0.10), ("broken", 0.11), ("sound", 0.12)];
    let types = types.map(|(name, price)| build::instance_type(name, 2, 8, price));
    cluster.apply_objects(types.into_iter().chain([pool, build::deployment("web", 1, "2", "1Gi")]));
    let _controller =
        run(&cluster, &["--simulated-stock-out", "scarce", "--simulated-never-join", "broken", "--join-timeout", "8s"]);

    wait_until_settled(&cluster, 1);
    let types = || {
        let nodes = cluster.list("nodes");
        Vec::from_iter(nodes.iter().map(|node| text(&node["metadata"]["labels"]["node.kubernetes.io/instance-type"])))
    };
    assert_eq!(types(), ["sound"]);
    assert!(wait_for_event(&cluster, "default-", "StockOut").contains("scarce in a is sold out"));
    assert!(wait_for_event(&cluster, "default-", "NeverJoined").contains("did not join"));

    // The next plan avoids both from the start.
    let earlier: BTreeSet<_> = cluster.list("launches").iter().map(name).collect();
    cluster.scale("web", 2);
    wait_until_settled(&cluster, 2);
    let later = cluster.list("launches").into_iter().filter(|it| !earlier.contains(&name(it)));
    assert_eq!(Vec::from_iter(later.map(|it| text(&it["spec"]["offerings"][0]["instanceType"]))), ["sound"]);
    assert_eq!(types(), ["sound"; 2]);
}

#[test]
fn late_devices_count_as_coming_and_a_smaller_node_corrects_the_catalog() {
    let cluster = ControlPlane::start();
    let mut gpu_type = build::instance_type("g4", 4, 16, 1.0);
    gpu_type["spec"]["capacity"]["nvidia.com/gpu"] = json!("1");
    let mut model = build::deployment("model", 1, "1", "1Gi");
    model["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = json!({"nvidia.com/gpu": "1"});
    cluster.apply_objects([build::catalog(), vec![gpu_type, lasting_pool("default"), model]].concat());
    let _controller = run(&cluster, &["--simulated-device-delay", "6s"]);
    wait_until_settled(&cluster, 1);
    assert_eq!(cluster.list("launches").len(), 1);

    cluster.apply_objects([build::deployment("fits", 1, "3500m", "1Gi")]);
    wait_until_settled(&cluster, 2);
    let is_c4 = |node: &Value| node["metadata"]["labels"]["node.kubernetes.io/instance-type"] == "c4";
    let node = cluster.list("nodes").into_iter().find(is_c4).unwrap();
    cluster.patch_status("nodes", &name(&node), &json!({"status": {"allocatable": {"memory": "10Gi"}}}));
    wait_until("the node's memory is stored as a lesson", || {
        let state = cluster.get("configmaps", "bayplan/bayplan-state").unwrap_or_default();
        state["data"]["lessons"].as_str().is_some_and(|lessons| lessons.contains(&(10_u64 << 30).to_string()))
    });
    cluster.apply_objects([build::deployment("hungry", 1, "3500m", "12Gi")]);
    wait_until_settled(&cluster, 3);
    let bought = cluster.list("launches").into_iter().map(|it| text(&it["status"]["offering"]["instanceType"]));
    assert_eq!(bought.collect::<BTreeSet<_>>(), ["c4", "c8", "g4"].map(str::to_owned).into());
}

#[test]
fn a_node_is_launched_before_a_no_execute_taint_evicts_its_pod() {
    let cluster = ControlPlane::start();
    let mut web = build::deployment("web", 1, "1500m", "1Gi");
    web["spec"]["template"]["spec"]["tolerations"] =
        json!([{"key": "repair", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 3600}]);
    cluster.apply_objects([build::catalog(), vec![lasting_pool("default"), web]].concat());
    // The lead leaves eight seconds in which nothing changes and nothing may be bought.
    let settings = cluster.path("settings.json");
    std::fs::write(&settings, json!({"planner": {"evictionLeadSeconds": 3592}}).to_string()).unwrap();
    let _controller = run(&cluster, &["--settings", settings.to_str().unwrap(), "--pass-period", "1h"]);
    wait_until_settled(&cluster, 1);
    let pod = cluster.running_pods().remove(0);
    let tainted = text(&pod["spec"]["nodeName"]);

    let tainted_at = std::time::Instant::now();
    cluster.patch("nodes", &tainted, &json!({"spec": {"taints": [{"key": "repair", "effect": "NoExecute"}]}}));
    wait_until("a second node is asked for", || cluster.list("launches").len() == 2);
    assert!(tainted_at.elapsed() >= Duration::from_secs(7), "it was launched before the lead time");
    wait_until_settled(&cluster, 1);
    assert_eq!(name(&cluster.running_pods()[0]), name(&pod));

    cluster.patch("nodes", &tainted, &json!({"spec": {"taints": [{"key": "broken", "effect": "NoExecute"}]}}));
    cluster.delete("pods", &name(&pod));
    wait_until("its successor runs", || cluster.running_pods().iter().any(|it| it["spec"]["nodeName"] != tainted));
    assert_eq!(cluster.list("launches").len(), 2);
}
