//! What the host asks a policy before the plan, seen through the frozen guest and its recording.

use bayplan::contract::Context;
use bayplan::sandbox::{Limits, Sandbox};
use bayplan_objects::{Cluster, History, Kind, Object, Options};
use serde_json::{Value, json};

use super::frozen;
use super::scratch::Scratch;
use crate::support::guests::text;

fn pod(name: &str, spec: Value) -> Object {
    Object::from_value(Kind::Pod, &json!({"metadata": {"name": name, "namespace": "shop"}, "spec": spec})).unwrap()
}

#[test]
fn the_policy_sets_pods_aside_across_batches_and_says_when_taints_evict() {
    let mut cluster = Cluster::default();
    for (name, effect) in [("down", "NoExecute"), ("fenced", "NoSchedule")] {
        let node = json!({"metadata": {"name": name}, "spec": {"taints": [{"key": "k", "effect": effect}]}});
        cluster.insert(Object::from_value(Kind::Node, &node).unwrap());
    }
    let patient = json!([{"key": "k", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}]);
    cluster.insert(pod("hasty", json!({"nodeName": "down"})));
    cluster.insert(pod("patient", json!({"nodeName": "down", "tolerations": patient})));
    cluster.insert(pod("safe", json!({"nodeName": "fenced"})));
    for index in 0..2100 {
        let gates = if index % 700 == 699 { json!([{"name": format!("gate-{index}")}]) } else { json!([]) };
        cluster.insert(pod(&format!("waiting-{index:04}"), json!({"schedulingGates": gates})));
    }

    let policy = Sandbox::new(Limits::default()).unwrap().load(frozen::guest().bytes()).unwrap();
    let context = Context { now: 1000, settings: "{}".into(), ..Context::default() };
    let options = Options { now: 1000, ..Options::default() };
    let plan_input =
        bayplan_pass::prepare(&policy, &cluster, context, &options, &History::default()).unwrap().plan_input;

    let set_aside: Vec<_> = plan_input.set_aside.iter().map(|each| format!("{} {}", each.pod, each.reason)).collect();
    assert_eq!(set_aside, ["shop/waiting-0699 gate-699", "shop/waiting-1399 gate-1399", "shop/waiting-2099 gate-2099"]);
    assert_eq!(plan_input.snapshot.pods.len(), 2100);
    let pods = plan_input.pod_names.iter().zip(&plan_input.snapshot.pods);
    let mut evicted: Vec<_> = pods.filter_map(|(name, pod)| Some((name.as_str(), pod.evicted_at?))).collect();
    evicted.sort_unstable();
    assert_eq!(evicted, [("shop/hasty", 1000), ("shop/patient", 31_000)]);
}

/// `recording_v1.json` is frozen: every later release must read it.
#[test]
fn a_v1_recording_replays_exactly_or_under_another_policy() {
    let scratch = Scratch::new();
    scratch.write("pass.json", text("recording_v1.json")).write("frozen.wasm", frozen::guest().bytes());

    let replayed = scratch.run("plan -f pass.json --policy frozen.wasm -o json");
    assert!(replayed.stderr.contains("the decisions are those that"), "{replayed:?}");
    let replayed = replayed.json();
    assert_eq!(replayed["launches"][1]["pods"], json!(["shop/web-1"]));
    assert_eq!(replayed["hourlyCost"], 0.2);
    assert_eq!(replayed["ignored"], json!([{"pod": "shop/gated", "reason": "example.com/quota"}]));

    let repacked = scratch.run("plan -f pass.json -o json");
    assert!(repacked.stderr.contains("the decisions differ from those that sha256:"), "{repacked:?}");
    let repacked = repacked.json();
    assert_eq!(repacked["launches"][0]["pods"], json!(["shop/web-0", "shop/web-1"]));
    assert_eq!((&repacked["hourlyCost"], &repacked["refused"]), (&json!(0.1), &json!([])));
}

#[test]
fn the_slice_of_an_ended_job_set_leaves_a_dump_whole_or_not_at_all() {
    let labels = json!({
        "bayplan.dev/pool": "default", "cloud.google.com/gke-tpu-topology": "2x4",
        "bayplan.dev/slice-namespace": "ml", "bayplan.dev/slice-jobset": "train", "bayplan.dev/slice-job-key": "key",
    });
    let scratch = Scratch::new();
    for name in ["a", "b"] {
        let host = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
                          "status": {"capacity": {"google.com/tpu": 4}}});
        scratch.write(&format!("{name}.json"), host.to_string());
    }
    let ended = json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet",
                       "metadata": {"name": "train", "namespace": "ml"}, "status": {"terminalState": "Completed"}});
    scratch.write("ended.json", ended.to_string());
    for (files, expected) in [
        ("-f a.json -f b.json -f ended.json", json!([["a", "Released", 0], ["b", "Released", 0]])),
        ("-f a.json -f ended.json", json!([])),
        ("-f a.json -f b.json", json!([])),
    ] {
        let plan = scratch.run(&format!("plan -f catalog.yaml {files} -o json")).json();
        let removals = plan["removals"].as_array().unwrap().iter();
        let removals: Value = removals.map(|each| json!([each["node"], each["cause"], each["move"]])).collect();
        assert_eq!((removals, &plan["refused"]), (expected, &json!([])), "{files}");
    }
}
