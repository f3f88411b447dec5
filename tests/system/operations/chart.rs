//! The Helm chart. No kubelet runs its pods here, so its command line is run by hand.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::control_plane::{ControlPlane, succeed, wait_until};
use crate::support::{bayplan, in_checkout};

#[test]
fn the_chart_has_the_crds_and_the_version_of_this_build() {
    let in_chart = fs::read_to_string(in_checkout("deploy/chart/crds/bayplan.yaml")).unwrap();
    assert!(in_chart == succeed(bayplan().arg("crds"), ""), "run: bayplan crds > deploy/chart/crds/bayplan.yaml");
    let chart = fs::read_to_string(in_checkout("deploy/chart/Chart.yaml")).unwrap();
    assert!(chart.contains(&format!("appVersion: {}\n", env!("CARGO_PKG_VERSION"))));
}

#[test]
fn the_chart_installs_a_restricted_deployment_whose_arguments_work_and_uninstalls_without_the_crds() {
    let cluster = ControlPlane::start_api_only();
    let helm = |args: &[&str]| {
        let mut helm = Command::new("helm");
        helm.env("KUBECONFIG", cluster.kubeconfig()).current_dir(in_checkout("")).args(args);
        succeed(helm.args(["--namespace", "bayplan"]), "")
    };
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    cluster.create("namespaces", &json!({"metadata": {"name": "bayplan", "labels": labels}}));
    let values = "provider=simulated,breakers.maxHourlyCost=12.5,breakers.unpricedCost=0,\
                  policy.fallback=builtin,policy.settings.planner.effort=3,\
                  policy.rules[0].name=small,policy.rules[0].admit=offer.cpu<64";
    helm(&["install", "bayplan", "deploy/chart", "--set", values]);

    let deployment = cluster.get("deployments", "bayplan/bayplan").unwrap();
    assert_eq!(deployment["spec"]["replicas"], 2);
    let spec = &deployment["spec"]["template"]["spec"];
    assert_eq!(spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
    cluster.create("pods", &json!({"metadata": {"name": "admitted", "namespace": "bayplan"}, "spec": spec}));

    for (name, text) in cluster.get("configmaps", "bayplan/bayplan-settings").unwrap()["data"].as_object().unwrap() {
        fs::write(cluster.path(name), text.as_str().unwrap()).unwrap();
    }
    let args: Vec<String> = (spec["containers"][0]["args"].as_array().unwrap().iter().filter_map(Value::as_str))
        .filter(|arg| *arg != "run" && !arg.starts_with("--listen"))
        .map(|arg| arg.replace("/etc/bayplan/settings/", cluster.path("").to_str().unwrap()))
        .collect();
    assert!(args.contains(&"--unpriced-cost=0".to_owned()), "{args:?}");
    // A new CRD answers watches with 429 until its cache has filled. kubectl retries them.
    for kind in ["pools", "instancetypes", "commitments", "launches", "policies"] {
        cluster.kubectl(&["get", "--raw", &format!("/apis/bayplan.dev/v1alpha1/{kind}?watch=1&timeoutSeconds=1")]);
    }
    let mut running = cluster.run(&Vec::from_iter(args.iter().map(String::as_str)));
    running.wait_until_ready();
    running.wait_for_log("is serving, with the rules small");
    running.kill();
    for line in running.log().lines() {
        assert_eq!(serde_json::from_str::<Value>(line).unwrap()["level"], "INFO", "{line}");
    }

    for pool in [json!({"weight": "heavy"}), json!({"disruption": {"consolidateAfter": "soon"}}), json!({"limit": {}})]
    {
        let pool =
            json!({"apiVersion": "bayplan.dev/v1alpha1", "kind": "Pool", "metadata": {"name": "a"}, "spec": pool});
        cluster.try_apply(&pool.to_string()).unwrap_err();
    }
    helm(&["uninstall", "bayplan"]);
    assert_eq!(cluster.list("customresourcedefinitions").len(), 5);
}

#[test]
fn under_cluster_api_the_controller_gets_a_node_even_if_every_worker_is_its_own() {
    let cluster = ControlPlane::start();
    let mut helm = Command::new("helm");
    helm.env("KUBECONFIG", cluster.kubeconfig()).current_dir(in_checkout(""));
    succeed(helm.args(["install", "bayplan", "deploy/chart", "--set", "provider=cluster-api"]), "");
    let size = json!({"cpu": "4", "memory": "16Gi", "pods": "110"});
    let status = json!({"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]});
    let labels = json!({"bayplan.dev/pool": "workers", "kubernetes.io/hostname": "worker"});
    cluster.create("nodes", &json!({"metadata": {"name": "worker", "labels": labels}, "status": status}));
    wait_until("both replicas are bound", || {
        cluster.list("pods").iter().filter(|pod| pod["spec"]["nodeName"] == "worker").count() == 2
    });
}

#[test]
fn the_chart_refuses_a_misspelt_value_and_renders_what_is_optional() {
    let template = |values: &str| {
        let mut helm = Command::new("helm");
        helm.current_dir(in_checkout("")).args(["template", "deploy/chart", "--set=provider=gke", "--set", values]);
        helm
    };
    let misspelt = template("breakers.maxHourlyCosts=50").output().unwrap();
    assert!(!misspelt.status.success() && String::from_utf8_lossy(&misspelt.stderr).contains("maxHourlyCosts"));
    let all = succeed(
        &mut template("podLabels.team=a,serviceMonitor.enabled=true,alerts.enabled=true,dashboard.enabled=true"),
        "",
    );
    for part in ["kind: PodDisruptionBudget", "kind: ServiceMonitor", "alert: BayplanChurn", "bayplan.json", "team: a"]
    {
        assert!(all.contains(part), "{part}");
    }
}

#[test]
#[ignore = "needs promtool, which conda-forge lacks"]
fn the_alerts_fire_on_an_outage_and_on_churn_and_not_on_a_busy_cluster() {
    succeed(
        Command::new("promtool").args(["test", "rules"]).arg(in_checkout("tests/system/operations/alerts.yaml")),
        "",
    );
}
