//! What `bayplan plan` makes of Karmada's Clusters and bindings.

mod destinations;

use std::process::Output;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::bayplan;
use crate::support::karmada::{UNREACHABLE, binding, member};

const NOW: &str = "2030-01-01T12:00:00Z";

fn minutes_ago(minutes: i64) -> Timestamp {
    NOW.parse::<Timestamp>().unwrap() - SignedDuration::from_mins(minutes)
}

/// A cluster that became unreachable an hour ago, and was tainted for it ten minutes ago.
fn tainted(name: &str, ready: &str) -> Value {
    let mut cluster = member(name, ready, minutes_ago(60));
    let taint = |effect| json!({"key": UNREACHABLE, "effect": effect, "timeAdded": minutes_ago(10)});
    cluster["spec"]["taints"] = json!([taint("NoSchedule"), taint("NoExecute")]);
    cluster
}

fn plan(objects: &[Value], format: &str) -> Output {
    let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
    bayplan().args(["plan", "--now", NOW, "-o", format, "-f"]).arg(file.path()).output().unwrap()
}

fn failover(objects: &[Value]) -> Value {
    let output = plan(objects, "json");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["karmada"].take()
}

#[test]
fn a_cluster_is_closed_at_once_and_marked_for_eviction_later() {
    let healthy = ["a", "b"].map(|name| member(name, "True", minutes_ago(60)));
    let failed = [member("east", "Unknown", minutes_ago(1)), member("west", "Unknown", minutes_ago(6))];
    let added = |effect| json!({"key": UNREACHABLE, "effect": effect, "timeAdded": NOW});
    let expected = json!([
        {"cluster": "east", "add": [added("NoSchedule")], "remove": []},
        {"cluster": "west", "add": [added("NoSchedule"), added("NoExecute")], "remove": []},
    ]);
    assert_eq!(failover(&[healthy, failed].concat())["taintChanges"], expected);
}

#[test]
fn each_binding_leaves_when_its_own_toleration_runs_out() {
    let objects = [
        tainted("east", "Unknown"),
        member("west", "True", minutes_ago(60)),
        binding("due", &["east", "west"], Some(600)),
        binding("later", &["east"], Some(601)),
        binding("never", &["east"], None),
        binding("elsewhere", &["west"], Some(0)),
    ];
    let found = failover(&objects);
    assert_eq!(found["evictions"], json!([{"kind": "ResourceBinding", "binding": "default/due", "cluster": "east"}]));
    let later =
        json!({"kind": "ResourceBinding", "binding": "default/later", "cluster": "east", "at": "2030-01-01T12:00:01Z"});
    assert_eq!(found["upcomingEvictions"], json!([later]));
    for format in ["table", "html"] {
        assert!(String::from_utf8(plan(&objects, format).stdout).unwrap().contains("evict from east now"), "{format}");
    }
}

#[test]
fn a_cluster_that_has_recovered_loses_its_taints_and_keeps_its_bindings() {
    let found = failover(&[tainted("east", "True"), binding("web", &["east"], Some(0))]);
    assert_eq!(found["taintChanges"][0]["remove"].as_array().unwrap().len(), 2);
    assert_eq!(found["evictions"], json!([]));
}

#[test]
fn a_widespread_failure_evicts_nothing_and_adds_no_evicting_taint() {
    let found = failover(&[
        tainted("east", "Unknown"),
        member("north", "False", minutes_ago(60)),
        member("west", "True", minutes_ago(60)),
        binding("web", &["east"], Some(0)),
    ]);
    assert_eq!(found["heldBack"], "2 of 3 member clusters are not Ready");
    let closed = json!({"key": "cluster.karmada.io/not-ready", "effect": "NoSchedule", "timeAdded": NOW});
    assert_eq!(found["taintChanges"], json!([{"cluster": "north", "add": [closed], "remove": []}]));
    assert_eq!(found["evictions"], json!([]));
}

#[test]
fn a_binding_that_cannot_be_judged_or_moved_whole_is_reported_and_stays() {
    let [mut bare, mut garbled, mut stateful, mut deleted] =
        ["bare", "garbled", "stateful", "deleted"].map(|name| binding(name, &["east"], Some(0)));
    bare["metadata"]["annotations"] = Value::Null;
    garbled["metadata"]["annotations"]["policy.karmada.io/applied-placement"] = "{".into();
    stateful["spec"]["failover"] = json!({"cluster": {"statePreservation": {"rules": []}}});
    deleted["metadata"]["deletionTimestamp"] = NOW.into();

    let found = failover(&[tainted("east", "Unknown"), bare, garbled, stateful, deleted]);
    assert_eq!(found["evictions"], json!([]));
    let left = found["leftAlone"].as_array().unwrap();
    assert_eq!(left.len(), 3);
    for (entry, cause) in left.iter().zip(["has no annotation", "is malformed", "state preservation"]) {
        assert!(entry["reason"].as_str().unwrap().contains(cause), "{entry}");
    }
}

#[test]
fn a_malformed_or_contradictory_cluster_is_bad_input() {
    let mut malformed = tainted("east", "Unknown");
    malformed["spec"]["taints"][1]["timeAdded"] = "yesterday".into();
    let twice = vec![tainted("east", "Unknown"), tainted("east", "True")];
    for (objects, cause) in [(vec![malformed], "spec.taints[1].timeAdded"), (twice, "another Cluster of this name")] {
        let output = plan(&objects, "json");
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}
