//! Running beside another autoscaler: a dry run, and a scope.

use std::time::Duration;

use super::*;
use crate::control_plane::assert_stays;

fn last_plan(controller: &Running) -> Option<Value> {
    controller.log().lines().rev().find_map(|line| serde_json::from_str(line).ok())
}

fn in_namespace(namespace: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

#[test]
fn a_dry_run_needs_no_crd_and_a_scoped_run_serves_only_its_own_pods() {
    let cluster = ControlPlane::start_without_crds();
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "other"}});
    let workload = |name| build::deployment(name, 1, "2", "1Gi");
    cluster.apply_objects([namespace, workload("web"), workload("db"), in_namespace("other", workload("web"))]);
    let offered = [build::catalog(), vec![lasting_pool("default")]].concat();
    let file = cluster.path("pools.json");
    std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": offered}).to_string()).unwrap();

    let dry = cluster.run(&["--dry-run", "-f", file.to_str().unwrap()]);
    let plan = wait_for("three nodes are planned", || last_plan(&dry).filter(|plan| plan["launches"][2].is_object()));
    assert!((plan["hourlyCost"].as_f64().unwrap() - 0.3).abs() < 1e-9, "{plan}");
    assert!(cluster.list("nodes").is_empty() && machines(&cluster).is_empty());
    assert!(!dry.log().contains("WARN"), "{}", dry.log());
    drop(dry);

    // With no files, the pools are Karpenter's and so are the nodes that could go.
    cluster.apply_crds(&stand_in_crd("karpenter.sh", "v1", "NodePool", "Cluster"));
    let mut node_pool = build::pool("theirs");
    (node_pool["apiVersion"], node_pool["kind"]) = ("karpenter.sh/v1".into(), "NodePool".into());
    cluster.apply_objects([node_pool]);
    let mut idle = build::node("idle", "1", "4Gi");
    idle["metadata"]["labels"]["karpenter.sh/nodepool"] = "theirs".into();
    cluster.create("nodes", &idle);
    let dry = cluster.run_with(&["--dry-run"], |command| {
        command.env("ALL_POD_CHANGES_SIGNIFICANT", "true");
    });
    let plan = wait_for("a removal is planned", || last_plan(&dry).filter(|plan| plan["removals"][0].is_object()));
    assert_eq!((&plan["removals"][0]["node"], &plan["launches"][0]["pool"]), (&json!("idle"), &json!("theirs")));

    // A change that decides nothing counts, as the filter is off.
    let changes = |result: &str| dry.metric(&format!("bayplan_changes_total{{kind=\"Pod\",result=\"{result}\""));
    let (before, pod) = (changes("significant"), cluster.list("pods").remove(0));
    cluster.patch_status("pods", &name(&pod), &json!({"status": {"reason": "Noted"}}));
    wait_until("the change is judged", || changes("significant") > before);
    assert_eq!(changes("filtered"), 0.0);
    assert!(!has_taint(&cluster.get("nodes", "idle").unwrap(), LEAVING));
    drop(dry);
    cluster.delete("nodes", "idle");

    let scoped = run(&cluster, &["--namespace", "default", "--selector", "app in (web, api)"]);
    scoped.wait_for_log("bayplan crds");
    cluster.install_crds();
    // The CRD cannot check that a range runs forwards.
    let mut malformed = build::pool("malformed");
    malformed["spec"]["disruption"] =
        json!({"budgets": [{"nodes": "1", "schedule": "0 0 * * fri-1", "duration": "1h"}]});
    cluster.apply_objects(offered.into_iter().chain([malformed]));
    assert!(wait_for_event(&cluster, "malformed", "Malformed").contains("schedule"));
    wait_until_settled(&cluster, 1);
    assert_stays("one node is all", Duration::from_secs(3), || cluster.list("launches").len() == 1);
    let planned = text(&cluster.list("launches")[0]["spec"]["pods"][0]["name"]);
    assert!(planned.starts_with("default/web-"), "{planned}");
}
