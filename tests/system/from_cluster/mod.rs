//! `bayplan plan --from-cluster`, and the dump that `plan` asks for, against a real API server.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::control_plane::{ControlPlane, build, succeed, wait_until};
use crate::support::in_checkout;

/// More than one page of a list.
const PODS: usize = 520;

#[test]
fn a_reader_gets_the_same_plan_from_the_cluster_as_from_its_dump() {
    let cluster = ControlPlane::start_api_only();
    cluster.install_crds();
    cluster.apply_objects(build::catalog().into_iter().chain([build::pool("general")]));
    cluster.create("serviceaccounts", &json!({"metadata": {"name": "default", "namespace": "default"}}));
    cluster.create("nodes", &build::node("old", "2", "8Gi"));
    let mut resident = build::pod("resident", "1", "1Gi");
    resident["spec"]["nodeName"] = "old".into();
    cluster.create("pods", &resident);
    for index in 0..PODS {
        cluster.create("pods", &build::pod(&format!("web-{index}"), "100m", "100Mi"));
    }
    let plan = |source: &[&str]| {
        let mut command = cluster.bayplan();
        command.args(["plan", "--now", "2030-01-01T00:00:00Z", "-o", "json"]).args(source).output().unwrap()
    };

    // A user who may only list shows that nothing else is sent.
    let reader = cluster.path("reader");
    let mut config: Value =
        serde_json::from_str(&cluster.kubectl(&["config", "view", "--raw", "--flatten", "-o", "json"])).unwrap();
    config["users"][0]["user"]["as"] = "reader".into();
    fs::write(&reader, config.to_string()).unwrap();
    let as_reader = || plan(&["--from-cluster", "--kubeconfig", reader.to_str().unwrap()]);
    let refused = as_reader();
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("may not list pods"), "{refused:?}");

    let grant = |name: &str, groups: Value, resources: Value| {
        let rules = json!([{"apiGroups": groups, "resources": resources, "verbs": ["list"]}]);
        let api_version = "rbac.authorization.k8s.io/v1";
        cluster.apply_objects([
            json!({"apiVersion": api_version, "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}),
        ]);
        cluster.kubectl(&["create", "clusterrolebinding", name, "--clusterrole", name, "--user", "reader"]);
    };
    grant("lists-little", json!([""]), json!(["pods", "nodes"]));
    wait_until("the reader may list pods", || as_reader().status.success());
    assert!(String::from_utf8_lossy(&as_reader().stderr).contains("may not list namespaces, daemonsets"));

    grant("lists-all", json!(["*"]), json!(["*"]));
    let live = || serde_json::from_slice::<Value>(&as_reader().stdout).unwrap();
    wait_until("the reader may list everything", || live()["warnings"] == json!([]));
    let live = live();
    let homes = ["launches", "placements"].into_iter().flat_map(|key| live[key].as_array().unwrap());
    assert_eq!(homes.map(|home| home["pods"].as_array().unwrap().len()).sum::<usize>(), PODS);
    assert_eq!(live["launches"][0]["pool"], "general");

    let manual = fs::read_to_string(in_checkout("docs/plan.md")).unwrap();
    let script = manual.split("```").find_map(|block| block.strip_prefix("sh\nmkdir -p dump")).unwrap();
    let mut shell = Command::new("bash");
    shell.current_dir(cluster.path("")).env("KUBECONFIG", cluster.kubeconfig());
    succeed(&mut shell, &format!("mkdir -p dump{script}\ntrue"));
    let dumped = plan(&["-f", cluster.path("dump").to_str().unwrap()]);
    assert_eq!(serde_json::from_slice::<Value>(&dumped.stdout).unwrap(), live);
}
