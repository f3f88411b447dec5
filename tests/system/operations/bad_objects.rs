//! Pools and InstanceTypes that cannot be read: the CRDs refuse them, and one that is stored does no harm.

use bayplan_objects::{Kind, Object};
use serde_json::{Value, json};

use super::{QUIET, cluster, command, run, settles_at, stays_at};
use crate::control_plane::{ControlPlane, assert_stays, wait_for, wait_until};

const POOLS: &str = "pools.bayplan.dev";

fn object(kind: Kind, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": {"name": name}, "spec": spec})
}

fn requiring(requirement: Value) -> Value {
    json!({"template": {"spec": {"requirements": [requirement]}}})
}

fn scheduled(schedule: &str) -> Value {
    json!({"disruption": {"budgets": [{"nodes": "0", "schedule": schedule, "duration": "1h"}]}})
}

fn offering(offerings: Value) -> Value {
    json!({"capacity": {"cpu": 2}, "offerings": offerings})
}

/// Replaces the CRD of Pools by one with no rules and no status, and returns once it has stored `spec`.
fn store_under_a_lax_crd(cluster: &ControlPlane, name: &str, spec: &Value) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({"name": "v1alpha1", "served": true, "storage": true, "schema": schema});
    cluster.patch("customresourcedefinitions", POOLS, &json!({"spec": {"versions": [version]}}));
    wait_until("the lax CRD is in force", || cluster.try_apply(&object(Kind::Pool, name, spec).to_string()).is_ok());
}

/// The Pool's Ready condition, once it is about the present spec.
#[track_caller]
fn ready(cluster: &ControlPlane, name: &str) -> Value {
    wait_for(&format!("Pool {name} has a status"), || {
        let pool = cluster.get(POOLS, name)?;
        let ready = &pool["status"]["conditions"][0];
        (ready["observedGeneration"] == pool["metadata"]["generation"]).then(|| ready.clone())
    })
}

#[test]
fn the_crds_refuse_what_the_parser_refuses_and_take_what_it_takes() {
    let cluster = ControlPlane::start_api_only();
    cluster.install_crds();
    let mut pools = vec![
        (json!({"weight": 3_000_000_000_u32}), Some("spec.weight")),
        (json!({"limits": {"gpu": "4"}}), Some("unknown resource")),
        (json!({"limits": {"cpu": -1}}), Some("spec.limits.cpu")),
        (json!({"limits": {"cpu": "1e9999999999"}}), Some("spec.limits.cpu")),
        (json!({"limits": {"cpu": 0, "nodes": "1e3", "memory": "1Ei", "a.io/gpu": 4, "hugepages-2Mi": "1Gi"}}), None),
        (requiring(json!({"key": "", "operator": "Exists"})), Some("that nodes share")),
        (requiring(json!({"key": "kubernetes.io/hostname", "operator": "Exists"})), Some("that nodes share")),
        (requiring(json!({"key": "a", "operator": "In"})), Some("at least one value")),
        (requiring(json!({"key": "a", "operator": "In", "values": ["b"], "minValues": 2})), Some("minValues")),
        (requiring(json!({"key": "a", "operator": "Gt", "values": ["4.5"]})), Some("one whole number")),
        (requiring(json!({"key": "a", "operator": "Lte", "values": ["1", "2"]})), Some("one whole number")),
        (requiring(json!({"key": "a", "operator": "Gte", "values": ["-4"]})), None),
        (requiring(json!({"key": "a", "operator": "Exists", "minValues": 2})), None),
        (json!({"template": {"spec": {"taints": [{"key": "", "effect": "NoSchedule"}]}}}), Some("taints[0].key")),
        (json!({"template": {"spec": {"startupTaints": [{"key": "", "effect": "NoExecute"}]}}}), Some("[0].key")),
        (json!({"disruption": {"budgets": [{"schedule": "@daily"}]}}), Some("or neither")),
        (json!({"disruption": {"budgets": [{"duration": "1h"}]}}), Some("or neither")),
    ];
    let slips = ["daily", "@reboot", "0 9 * *", "60 9 * * *", "0 24 * * *", "0 9 0 * *", "0 9 * 13 *"];
    pools.extend(slips.map(|slip| (scheduled(slip), Some("not a cron schedule"))));
    pools.extend(["0 22-6 * * *", "0 9 * * FRI-MON", "0 0 1 nov-feb *"].map(|it| (scheduled(it), Some("backwards"))));
    let sound = [
        "@midnight",
        "0/15 * * * *",
        "0 9 * * mon-fri",
        "*/15 08-17/2,22 ? JAN,7 sat-sun",
        "30 0 9 L,15W * 5#2,friL 2030",
    ];
    pools.extend(sound.map(|schedule| (scheduled(schedule), None)));
    let many = Vec::from_iter((0..256).map(|zone| json!({"zone": format!("australia-southeast{zone}-a")})));
    let types = [
        (json!({"capacity": {}}), Some("spec.capacity")),
        (json!({"capacity": {"cpus": 2}}), Some("unknown resource")),
        (json!({"capacity": {"cpu": -2}}), Some("spec.capacity.cpu")),
        (json!({"capacity": {"cpu": 2}, "overhead": {"nodes": 1}}), Some("unknown resource")),
        (offering(json!([{"price": 1e9}])), Some("price")),
        (offering(json!([{"zone": "a"}, {"zone": "a", "capacityType": "on-demand"}])), Some("keep one")),
        (offering(json!([{"zone": "a"}, {"zone": "a", "capacityType": "spot"}, {"price": 0}])), None),
        (offering(many.into()), None),
    ];

    let cases = pools.iter().map(|case| (Kind::Pool, case)).chain(types.iter().map(|case| (Kind::InstanceType, case)));
    for (index, (kind, (spec, complaint))) in cases.enumerate() {
        let object = object(kind, &format!("case-{index}"), spec);
        assert_eq!(Object::from_value(kind, &object).is_err(), complaint.is_some(), "the parser, on {spec}");
        match (cluster.try_apply(&object.to_string()), complaint) {
            (Ok(()), None) => {}
            (Err(refusal), Some(complaint)) if refusal.contains(complaint) => {}
            (outcome, _) => panic!("{spec}: {outcome:?}"),
        }
    }
}

#[test]
fn an_unreadable_pool_keeps_its_nodes_across_a_restart_and_says_so_until_it_is_mended() {
    let cluster = cluster();
    let dry_run = run(&cluster, &["--dry-run"]);
    dry_run.wait_for_log("is serving");
    assert_stays("it has no status", QUIET, || cluster.get(POOLS, "default").unwrap()["status"].is_null());
    assert!(!dry_run.log().contains("a Pool's status"));
    drop(dry_run);

    let running = run(&cluster, &["--no-leader-election"]);
    assert_eq!(ready(&cluster, "default")["status"], "True");
    cluster.scale("web", 1);
    settles_at(&cluster, 1);
    cluster.scale("web", 0);
    wait_until("the node is empty", || cluster.list("pods").is_empty());
    drop(running);

    let mut spec = requiring(json!({"key": "a", "operator": "Gt", "values": ["four"]}));
    spec["limits"] = json!({"gpu": "4"});
    spec["disruption"] = json!({"consolidateAfter": "Never"});
    store_under_a_lax_crd(&cluster, "default", &spec);
    let mut running = run(&cluster, &["--no-leader-election"]);
    running.wait_for_log("the CRD of Pools has no status");
    running.wait_until_ready();
    stays_at(&cluster, 1);

    cluster.install_crds();
    let unready = ready(&cluster, "default");
    assert_eq!([&unready["status"], &unready["reason"]], ["False", "Malformed"]);
    assert!(unready["message"].as_str().unwrap().starts_with("spec.limits.gpu: unknown resource"), "{unready}");
    assert_eq!(cluster.list("launches")[0]["status"]["phase"], "Ready");

    // What was stored before the rules can be edited, and mended a part at a time.
    cluster.patch(POOLS, "default", &json!({"spec": {"weight": 1, "limits": null}}));
    assert!(ready(&cluster, "default")["message"].as_str().unwrap().contains("requirements[0].values"));
    cluster.patch(POOLS, "default", &json!({"spec": {"template": null}}));
    assert_eq!(ready(&cluster, "default")["status"], "True");
    cluster.scale("web", 2);
    settles_at(&cluster, 2);

    let file = cluster.path("pool.json");
    std::fs::write(&file, cluster.get(POOLS, "default").unwrap().to_string()).unwrap();
    command(&cluster, &["plan", "-f", file.to_str().unwrap()]);
}
