//! Failover between member clusters. One API server plays both the host cluster and Karmada.
//!
//! The bindings' CRDs are stand-ins, unless `BAYPLAN_TEST_CRDS` names a folder that holds Karmada's own.

use std::path::Path;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::control_plane::account::NAMESPACE;
use crate::control_plane::{ControlPlane, Running, assert_stays, succeed, wait_for, wait_until};
use crate::support::karmada::{UNREACHABLE, binding, member, ready_status};

const CLUSTERS: &str = "clusters.cluster.karmada.io";
const BINDINGS: &str = "resourcebindings.work.karmada.io";
const CLUSTER_BINDINGS: &str = "clusterresourcebindings.work.karmada.io";
const MEMBERS: [&str; 3] = ["east", "north", "west"];
const MOMENT: Duration = Duration::from_secs(3);

fn binding_crd(kind: &str, scope: &str, purge_modes: &[&str]) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let open =
        |properties| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    let task = open(json!({"purgeMode": {"type": "string", "enum": purge_modes}}));
    let schema = open(json!({"spec": open(json!({"gracefulEvictionTasks": {"type": "array", "items": task}}))}));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.work.karmada.io")},
        "spec": {
            "group": "work.karmada.io", "scope": scope, "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1alpha2", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

/// Three Ready member clusters, and no binding.
fn federation() -> ControlPlane {
    let plane = ControlPlane::start_api_only();
    for (kind, scope) in [("ResourceBinding", "Namespaced"), ("ClusterResourceBinding", "Cluster")] {
        plane.apply(&match std::env::var_os("BAYPLAN_TEST_CRDS") {
            Some(folder) => {
                let file = Path::new(&folder).join(format!("work.karmada.io_{}s.yaml", kind.to_lowercase()));
                std::fs::read_to_string(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
            }
            None => binding_crd(kind, scope, &["Gracefully", "Directly", "Never"]).to_string(),
        });
    }
    plane.apply(include_str!("cluster_crd.yaml"));
    plane.install_crds();
    for name in MEMBERS {
        plane.create(CLUSTERS, &member(name, "True", Timestamp::now()));
    }
    plane
}

fn run(plane: &ControlPlane, flags: &[&str]) -> Running {
    let kubeconfig = plane.kubeconfig();
    let always = ["--provider", "simulated", "--karmada-kubeconfig", kubeconfig.to_str().unwrap()];
    let mut running = plane.run(&[&always, flags].concat());
    running.wait_until_ready();
    running
}

/// The status is an hour old, so a failure calls for a NoExecute taint at once.
fn report(plane: &ControlPlane, name: &str, status: &str) {
    let since = Timestamp::now() - SignedDuration::from_hours(1);
    plane.patch(CLUSTERS, name, &json!({"status": ready_status(status, since)}));
}

fn taints(plane: &ControlPlane, name: &str) -> Vec<Value> {
    plane.get(CLUSTERS, name).unwrap()["spec"]["taints"].as_array().cloned().unwrap_or_default()
}

fn evicting_since(plane: &ControlPlane, name: &str) -> Option<Timestamp> {
    let taint = taints(plane, name).into_iter().find(|taint| taint["effect"] == "NoExecute")?;
    assert_eq!(taint["key"], UNREACHABLE);
    Some(taint["timeAdded"].as_str().unwrap().parse().unwrap())
}

fn task(plane: &ControlPlane, resource: &str, name: &str) -> Option<Value> {
    plane.get(resource, name).unwrap()["spec"]["gracefulEvictionTasks"].get(0).cloned()
}

#[test]
fn an_unreachable_cluster_loses_a_binding_at_its_deadline_unless_it_recovers_first() {
    let toleration = SignedDuration::from_secs(20);
    let plane = federation();
    let foreign = json!({"key": "example.com/region", "value": "cold", "effect": "NoSchedule"});
    plane.patch(CLUSTERS, "east", &json!({"spec": {"taints": [foreign]}}));
    plane.create(BINDINGS, &binding("web", &["east", "west"], Some(toleration.as_secs())));
    plane.create(BINDINGS, &binding("db", &["north"], Some(toleration.as_secs())));
    let _running = run(&plane, &[]);

    report(&plane, "north", "Unknown");
    wait_for("north is tainted", || evicting_since(&plane, "north"));
    report(&plane, "north", "True");
    wait_until("north's taints are lifted", || taints(&plane, "north").is_empty());

    report(&plane, "east", "Unknown");
    let deadline = wait_for("east is tainted", || evicting_since(&plane, "east")) + toleration;
    let written = wait_for("web is evicted", || task(&plane, BINDINGS, "web"));
    assert!(Timestamp::now() >= deadline, "evicted before {deadline}");
    let expected = json!({
        "fromCluster": "east", "replicas": 2, "purgeMode": "Gracefully",
        "reason": "TaintUntolerated", "producer": "TaintManager", "message": "evicted by Bayplan",
    });
    assert_eq!(written, expected);
    assert_eq!(plane.get(BINDINGS, "web").unwrap()["spec"]["clusters"], json!([{"name": "west", "replicas": 2}]));
    assert!(taints(&plane, "east").contains(&foreign));

    // North was tainted before east, so its deadline has passed too.
    assert_stays("db is on north", MOMENT, || task(&plane, BINDINGS, "db").is_none());
}

#[test]
fn nothing_is_evicted_in_a_dry_run_or_a_widespread_failure_and_then_only_at_the_set_rate() {
    let plane = federation();
    let mut role = binding("role", &["east"], Some(0));
    role["kind"] = "ClusterResourceBinding".into();
    role["metadata"]["namespace"] = Value::Null;
    role["spec"]["failover"] = json!({"cluster": {"purgeMode": "Directly"}});
    plane.create(CLUSTER_BINDINGS, &role);
    plane.create(BINDINGS, &binding("web", &["east"], Some(0)));
    let tasks = || [task(&plane, BINDINGS, "web"), task(&plane, CLUSTER_BINDINGS, "role")];
    let evicted = || tasks().iter().flatten().count();
    report(&plane, "east", "Unknown");

    let dry_run = run(&plane, &["--dry-run"]);
    dry_run.wait_for_log("ResourceBinding default/web: evict from east now");
    assert_stays("nothing is written", MOMENT, || taints(&plane, "east").is_empty() && evicted() == 0);
    drop(dry_run);

    report(&plane, "north", "False");
    let running = run(&plane, &["--karmada-evictions-per-minute", "6"]);
    running.wait_for_log("2 of 3 member clusters are not Ready");
    wait_until("both are closed to new work", || ["east", "north"].iter().all(|name| taints(&plane, name).len() == 1));
    assert_stays("failover is held", MOMENT, || evicting_since(&plane, "east").is_none() && evicted() == 0);

    report(&plane, "north", "True");
    running.wait_for_log("were not Ready a moment ago");
    let mut none_at = Timestamp::now();
    wait_until("both are evicted", || {
        let (asked_at, count) = (Timestamp::now(), evicted());
        none_at = if count == 0 { asked_at } else { none_at };
        count == 2
    });
    assert!(Timestamp::now().duration_since(none_at) >= SignedDuration::from_secs(10));
    assert_eq!(tasks().map(|task| task.unwrap()["purgeMode"].take()), ["Gracefully", "Directly"]);
}

#[test]
fn once_a_pause_ends_even_a_busy_binding_of_an_older_karmada_is_evicted() {
    let plane = federation();
    plane.delete("customresourcedefinitions", BINDINGS);
    wait_until("the CRD is gone", || plane.get("customresourcedefinitions", BINDINGS).is_none());
    plane.apply_crds(&binding_crd("ResourceBinding", "Namespaced", &["Graciously", "Immediately"]).to_string());
    plane.create(BINDINGS, &binding("web", &["east"], Some(0)));
    let running = run(&plane, &[]);
    let steer = |command| succeed(plane.bayplan().args([command, "--removals", "--state-namespace", NAMESPACE]), "");

    steer("pause");
    running.wait_for_log("held back: removals are paused");
    report(&plane, "east", "Unknown");
    assert_stays("web is on east", MOMENT, || task(&plane, BINDINGS, "web").is_none());

    steer("resume");
    let mut edits = 0;
    let written = wait_for("web is evicted", || {
        for _ in 0..20 {
            edits += 1;
            let edit = json!({"metadata": {"annotations": {"example.com/edits": edits.to_string()}}});
            plane.patch(CLUSTERS, "east", &edit);
            plane.patch(BINDINGS, "web", &edit);
        }
        task(&plane, BINDINGS, "web")
    });
    assert_eq!(written["purgeMode"], "Graciously");
    assert_eq!(plane.get(BINDINGS, "web").unwrap()["metadata"]["annotations"]["example.com/edits"], edits.to_string());
}

#[test]
fn a_binding_stays_and_says_why_until_a_cluster_that_it_may_go_to_opens() {
    let plane = federation();
    let closed = json!({"key": "example.com/maintenance", "effect": "NoSchedule"});
    plane.patch(CLUSTERS, "west", &json!({"spec": {"taints": [closed]}}));
    let mut web = binding("web", &["east"], Some(0));
    web["spec"]["placement"] = json!({"clusterAffinity": {"clusterNames": ["east", "west"]}});
    plane.create(BINDINGS, &web);
    report(&plane, "east", "Unknown");

    let running = run(&plane, &[]);
    running.wait_for_log("default/web: left alone: it has no other cluster to go to: west has the taint example.com/");
    wait_for("east is tainted", || evicting_since(&plane, "east"));
    assert_stays("web is on east", MOMENT, || task(&plane, BINDINGS, "web").is_none());

    plane.patch(CLUSTERS, "west", &json!({"spec": {"taints": []}}));
    assert_eq!(wait_for("web is evicted", || task(&plane, BINDINGS, "web"))["fromCluster"], "east");
}
