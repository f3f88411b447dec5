//! The rules under `examples/rules`, most of them over time in the simulator.

use super::*;
use crate::support::in_checkout;

fn run(command: &str, objects: &[Value], example: &str, flags: &str) -> Value {
    let scratch = scratch(objects);
    let mut process = scratch.command(&format!("{command} -f objects.json -o json --policy-timeout 5m {flags}"));
    Ran::from(process.arg("--rules").arg(in_checkout(&format!("examples/rules/{example}.yaml")))).json()
}

/// The end of a run from noon, which breaks no invariant.
fn simulate(objects: &[Value], example: &str, hours: u32) -> Value {
    let run = run("simulate", objects, example, &format!("--now {NOON} --for {hours}h"));
    assert_eq!((&run["violations"], &run["final"]["pendingPods"]), (&json!([]), &json!(0)));
    run
}

fn scaling(at: &str, replicas: u32) -> Value {
    ours("Timeline", at, json!({"steps": [{"at": at, "scale": {"workload": "shop/web", "replicas": replicas}}]}))
}

fn count(run: &Value, field: &str, value: &str) -> usize {
    each(&run["final"]["fleet"], field).iter().filter(|each| **each == value).count()
}

#[test]
fn headroom_is_kept_in_business_hours_and_given_back_after_them() {
    let objects = [pool(json!({"maxSpareNodes": 4}))];
    // Berlin is an hour ahead, so work ends after five hours.
    assert_eq!(simulate(&objects, "business-headroom", 4)["final"]["nodes"], 2);
    let evening = simulate(&objects, "business-headroom", 6);
    assert_eq!((&evening["final"]["nodes"], &evening["launches"]), (&json!(0), &json!(2)));
}

#[test]
fn at_most_30_percent_of_a_deployment_is_on_spot_also_after_a_scale_down() {
    // Each pod has a node to itself.
    let web = deployment("web", 20, 5, json!({}));
    let full = simulate(std::slice::from_ref(&web), "spot-share", 2);
    assert_eq!(
        (count(&full, "capacityType", "spot"), &full["launches"], &full["evictions"]),
        (6, &json!(20), &json!(0))
    );

    let shrunk = simulate(&[web, scaling("1h", 7)], "spot-share", 6);
    assert_eq!((count(&shrunk, "capacityType", "spot"), &shrunk["final"]["nodes"]), (2, &json!(7)));
    assert!(shrunk["evictions"].as_u64() <= Some(4), "{}", shrunk["evictions"]);
}

#[test]
fn a_share_that_is_exceeded_is_restored_by_replacing_only_the_surplus() {
    let on_spot = |name: &str| {
        let [mut node, mut pod] = wasteful_node(name, ("ReplicaSet", "web"), "2026-01-01T00:00:00Z");
        node["metadata"]["labels"]["karpenter.sh/capacity-type"] = "spot".into();
        pod["metadata"]["labels"] = json!({"app": "web"});
        pod["spec"]["containers"] = pod_spec(5)["containers"].take();
        [node, pod]
    };
    let objects = [&["a", "b", "c", "d"].map(on_spot).concat()[..], &[deployment("web", 4, 5, json!({}))]].concat();
    let planned = run("plan", &objects, "spot-share", &format!("--now {NOON}"));
    assert_says(&planned["removals"][0]["reason"], "it runs a pod that the rule spot-share refuses there");
    let restored = simulate(&objects, "spot-share", 3);
    assert_eq!((count(&restored, "capacityType", "spot"), &restored["evictions"]), (1, &json!(3)));
}

#[test]
fn neither_a_young_pod_nor_a_nearly_finished_job_is_moved() {
    let job = |name: &str, succeeded: u32| {
        let spec = json!({"completions": 10, "parallelism": 1, "template": {"spec": pod_spec(1)}});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "namespace": "shop"}, "spec": spec, "status": {"succeeded": succeeded}})
    };
    let goes = |owner, created, more: &[Value]| {
        let objects = [&wasteful_node("node", owner, created)[..], more].concat();
        run("plan", &objects, "let-them-finish", &format!("--now {NOON}"))["removals"] != json!([])
    };
    assert!(goes(("ReplicaSet", "web"), "2026-01-05T11:29:00Z", &[]));
    assert!(!goes(("ReplicaSet", "web"), "2026-01-05T11:31:00Z", &[]));
    assert!(goes(("Job", "early"), "2026-01-05T11:00:00Z", &[job("early", 7)]));
    assert!(!goes(("Job", "late"), "2026-01-05T11:00:00Z", &[job("late", 8)]));
}

#[test]
fn a_feed_picks_the_zone() {
    let run = simulate(&[deployment("web", 3, 2, json!({}))], "hourly-feed", 1);
    assert_eq!((count(&run, "zone", "us-east-1b"), &run["final"]["nodes"]), (3, &json!(3)));
}

#[test]
fn no_node_is_above_a_tenth_of_the_cluster() {
    let types = |replicas| {
        let planned = run("plan", &[deployment("web", replicas, 1, json!({}))], "no-giant-nodes", "");
        Vec::from_iter(each(&planned["launches"], "instanceType").into_iter().map(str::to_owned))
    };
    assert_eq!((types(72), types(80)), (vec!["c2".to_owned(); 36], vec!["c8".to_owned(); 10]));
}

#[test]
fn a_rule_in_rust_and_one_in_python_stack() {
    let objects = [
        &wasteful_node("old", ("ReplicaSet", "old"), "2026-01-01T00:00:00Z")[..],
        &[deployment("db", 1, 8, json!({"critical": "true"})), deployment("web", 1, 8, json!({}))],
    ]
    .concat();
    // It is 07:00 and then 10:00 in New York.
    for (now, removals) in [(NOON, 1), ("2026-01-05T15:00:00Z", 0)] {
        let planned = run("plan", &objects, "stacked", &format!("--now {now}"));
        let launches = planned["launches"].as_array().unwrap();
        let bought = |pod: &str| &launches.iter().find(|it| it["pods"][0] == pod).unwrap()["capacityType"];
        assert_eq!([bought("shop/db-0"), bought("shop/web-0")], ["on-demand", "spot"]);
        assert_eq!(planned["removals"].as_array().unwrap().len(), removals);
    }
}
