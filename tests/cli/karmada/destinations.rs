//! A binding is evicted only if it has another cluster to go to.

use serde_json::{Value, json};

use super::{NOW, failover, minutes_ago, plan, tainted};
use crate::support::karmada::{binding, member};

const NONE_ALLOWED: Option<&str> = Some("its placement allows none");
const EVICTED: Option<&str> = None;

/// A binding on `east` that is due to leave it.
fn placed(name: &str, placement: &Value) -> Value {
    let mut binding = binding(name, &["east"], Some(0));
    binding["spec"]["placement"] = placement.clone();
    binding
}

fn healthy(name: &str) -> Value {
    member(name, "True", minutes_ago(60))
}

/// Each binding is named for its place in `cases`, and comes with why it stays once `east` has failed.
#[track_caller]
fn assert_outcomes(others: &[Value], cases: &[(Value, Option<&str>)]) {
    let mut objects = [&[tainted("east", "Unknown")], others].concat();
    for (index, (binding, _)) in cases.iter().enumerate() {
        objects.push(binding.clone());
        objects.last_mut().unwrap()["metadata"]["name"] = index.to_string().into();
    }
    let found = failover(&objects);
    for (index, (binding, why)) in cases.iter().enumerate() {
        let entry = |list: &str, key: &str| {
            found[list].as_array().unwrap().iter().find(|entry| entry[key] == format!("default/{index}"))
        };
        let reason = entry("leftAlone", "name").map(|entry| entry["reason"].as_str().unwrap());
        let expected = why.map(|why| format!("it has no other cluster to go to: {why}"));
        assert_eq!(reason, expected.as_deref(), "{binding}");
        assert_eq!(entry("evictions", "binding").is_some(), why.is_none(), "{binding}");
        assert_eq!(entry("upcomingEvictions", "binding"), None, "{binding}");
    }
}

#[test]
fn a_binding_stays_unless_its_affinity_allows_another_cluster() {
    let mut west = healthy("west");
    west["metadata"]["labels"] = json!({"tier": "gold"});
    west["spec"] = json!({"provider": "acme", "region": "eu", "zones": ["eu-1", "eu-2"]});
    let field = |key, test, value| json!({"fieldSelector": {"matchExpressions": [{"key": key, "operator": test, "values": [value]}]}});
    let cases = [
        (json!({}), EVICTED),
        (json!({"clusterNames": ["east"]}), NONE_ALLOWED),
        (json!({"clusterNames": ["east", "gone"]}), NONE_ALLOWED),
        (json!({"clusterNames": ["east", "west"]}), EVICTED),
        (json!({"clusterNames": ["east", "west"], "exclude": ["west"]}), NONE_ALLOWED),
        (json!({"labelSelector": {"matchLabels": {"tier": "gold"}}}), EVICTED),
        (json!({"labelSelector": {"matchLabels": {"tier": "gold"}}, "clusterNames": ["east"]}), NONE_ALLOWED),
        (json!({"labelSelector": {"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}}), NONE_ALLOWED),
        (field("provider", "In", "acme"), EVICTED),
        (field("region", "In", "us"), NONE_ALLOWED),
        (field("region", "NotIn", "us"), EVICTED),
        (field("zone", "In", "eu-2"), EVICTED),
        (field("zone", "NotIn", "eu-2"), NONE_ALLOWED),
    ];
    assert_outcomes(&[west], &cases.map(|(affinity, why)| (placed("", &json!({"clusterAffinity": affinity})), why)));
}

#[test]
fn only_the_present_and_later_affinity_groups_count() {
    let group = |name| json!({"affinityName": name, "clusterNames": [name]});
    let at_east = |groups: Value, replicas| {
        let mut binding = placed("", &json!({"clusterAffinities": groups}));
        binding["spec"]["replicas"] = json!(replicas);
        binding["status"] = json!({"schedulerObservingAffinityName": "east"});
        binding
    };
    let mut overflowing = group("east");
    overflowing["overflowAffinities"] = json!([group("west")]);
    let cases = [
        (at_east(json!([group("east"), group("west")]), 2), EVICTED),
        (at_east(json!([group("west"), group("east")]), 2), NONE_ALLOWED),
        (at_east(json!([overflowing]), 2), EVICTED),
        (at_east(json!([overflowing]), 0), NONE_ALLOWED),
    ];
    assert_outcomes(&[healthy("west")], &cases);
}

#[test]
fn a_cluster_that_would_not_take_or_keep_the_binding_is_no_place_to_go() {
    let [mut closed, mut draining, mut deleted, mut bare, plain] =
        ["closed", "draining", "deleted", "bare", "plain"].map(healthy);
    closed["spec"]["taints"] = json!([{"key": "own", "effect": "NoSchedule"}]);
    draining["spec"]["taints"] = json!([{"key": "own", "effect": "NoExecute", "timeAdded": NOW}]);
    deleted["metadata"]["deletionTimestamp"] = NOW.into();
    bare["status"]["apiEnablements"] = json!([{"groupVersion": "v1", "resources": [{"kind": "Pod"}]}]);
    let (sick, recovered) = (member("sick", "False", minutes_ago(1)), tainted("recovered", "True"));
    let to = |name: &str, tolerations: Value| {
        placed("", &json!({"clusterAffinity": {"clusterNames": ["east", name]}, "clusterTolerations": tolerations}))
    };
    let (none, all) = (|| json!([]), || json!([{"operator": "Exists"}]));
    let (mut left_before, mut there_already) = (to("plain", none()), to("closed", none()));
    left_before["spec"]["gracefulEvictionTasks"] = json!([{"fromCluster": "plain"}]);
    there_already["spec"]["clusters"] = json!([{"name": "east"}, {"name": "closed"}]);
    let for_a_while = json!([{"key": "own", "operator": "Exists", "tolerationSeconds": 60}]);
    let cases = [
        (to("sick", all()), Some("sick is not Ready")),
        (to("closed", none()), Some("closed has the taint own:NoSchedule")),
        (to("closed", all()), EVICTED),
        (there_already, EVICTED),
        (to("draining", for_a_while), Some("draining has the taint own:NoExecute")),
        (to("draining", all()), EVICTED),
        (to("deleted", none()), Some("deleted is being deleted")),
        (to("bare", none()), Some("bare does not serve its kind")),
        (left_before, Some("plain is still evicting it")),
        (to("recovered", none()), EVICTED),
    ];
    assert_outcomes(&[closed, draining, deleted, bare, plain, sick, recovered], &cases);
}

#[test]
fn enough_clusters_must_be_left_for_its_spread() {
    let mut others = ["north", "west"].map(healthy);
    others.iter_mut().for_each(|other| other["spec"]["region"] = "eu".into());
    let spread =
        |field, least| placed("", &json!({"spreadConstraints": [{"spreadByField": field, "minGroups": least}]}));
    let mut weighted = spread("cluster", 3);
    weighted["spec"]["placement"]["replicaScheduling"] =
        json!({"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"});
    let cases = [
        (spread("cluster", 2), EVICTED),
        (spread("cluster", 3), Some("too few are left for its spread over 3 clusters")),
        (weighted, EVICTED),
        (spread("region", 2), Some("too few are left for its spread over 2 regions")),
        (spread("zone", 1), Some("north has no zone to spread by, west has no zone to spread by")),
    ];
    assert_outcomes(&others, &cases);
}

#[test]
fn the_last_cluster_keeps_its_bindings_and_the_table_says_why() {
    let (due, later) = (binding("due", &["east"], Some(0)), binding("later", &["east"], Some(3600)));
    assert_outcomes(&[], &[(due.clone(), NONE_ALLOWED), (later, NONE_ALLOWED)]);
    let table = String::from_utf8(plan(&[tainted("east", "Unknown"), due], "table").stdout).unwrap();
    assert!(table.contains("no other cluster"), "{table}");
}

#[test]
fn a_binding_that_would_not_be_scheduled_again_stays() {
    let mut suspended = binding("suspended", &["east"], Some(0));
    suspended["spec"]["suspension"] = json!({"scheduling": true});
    let garbled = placed("garbled", &json!({"clusterAffinity": {"clusterNames": "west"}}));
    let found = failover(&[tainted("east", "Unknown"), healthy("west"), garbled, suspended]);
    assert_eq!(found["evictions"], json!([]));
    for (index, cause) in ["spec.placement is malformed: clusterAffinity.clusterNames", "suspended"].iter().enumerate()
    {
        assert!(found["leftAlone"][index]["reason"].as_str().unwrap().contains(cause), "{found}");
    }
}
