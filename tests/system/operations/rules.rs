//! Rules in a running controller: swaps, data, owners, rollback, shadows and recordings.

use std::fs;

use serde_json::{Value, json};

use super::policy_objects::{judged, policy};
use super::{cluster, command, run, settles_at, status, wait_for_event};
use crate::control_plane::{ControlPlane, build, wait_for, wait_until};
use crate::support::guests::Guest;

const ZONE: &str = "topology.kubernetes.io/zone";
const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";

fn nodes_with(cluster: &ControlPlane, label: &str, value: &str) -> usize {
    cluster.list("nodes").iter().filter(|node| node["metadata"]["labels"][label] == value).count()
}

fn wait_for_rules(cluster: &ControlPlane, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    wait_for(what, || Some(status(cluster)["policy"]["rules"].take()).filter(&holds))
}

#[test]
fn a_feed_changes_the_next_launch_without_a_swap_and_bad_data_is_refused() {
    let cluster = cluster();
    let mut running = run(&cluster, &["--no-leader-election"]);
    running.wait_until_ready();
    let feed = |text: &str| {
        let metadata = json!({"name": "feed", "namespace": "bayplan"});
        cluster.apply_objects([
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"now": text}}),
        ]);
    };
    let rules = |admit: &str| {
        let rule = json!({"name": "feed", "admit": admit, "data": {"configMap": "feed", "key": "now"}});
        cluster.apply_objects([policy("main", json!({"rules": [rule]}))]);
    };
    feed("zone: b");
    rules("offer.zoen == data.zone");
    assert!(judged(&cluster, "main", "Refused")["lastError"].to_string().contains("the rule feed: admit: 1:6"));
    rules("offer.zone == data.zone");
    assert_eq!(judged(&cluster, "main", "Serving")["rules"][0]["name"], "feed");
    let swaps = running.metric("bayplan_policy_swaps_total");

    feed("zone: [");
    wait_for_event(&cluster, "RuleDataRefused", "the rule feed keeps the data that it had");
    wait_for_rules(&cluster, "the data is stale", |rules| rules[0]["dataError"].is_string());
    cluster.scale("web", 2);
    settles_at(&cluster, 2);
    assert_eq!(nodes_with(&cluster, ZONE, "b"), 2);

    feed("zone: a");
    wait_for_rules(&cluster, "the data is fresh", |rules| rules[0]["dataError"].is_null());
    cluster.scale("web", 4);
    settles_at(&cluster, 4);
    assert_eq!((nodes_with(&cluster, ZONE, "a"), running.metric("bayplan_policy_swaps_total")), (2, swaps));
}

#[test]
fn a_rule_that_fails_late_goes_back_alone_and_stays_so_across_a_restart() {
    let cluster = cluster();
    let (good, bad) = (Guest::rule("", 0), Guest::rule("(unreachable)", 1));
    let list = |zone: &str| {
        let text = format!("- {{name: zone, admit: \"offer.zone == '{zone}'\"}}\n- {{name: own, source: own.wasm}}");
        fs::write(cluster.path("next.yaml"), text).unwrap();
        fs::rename(cluster.path("next.yaml"), cluster.path("rules.yaml")).unwrap();
    };
    good.write(cluster.path(""), "own.wasm");
    list("a");
    let rules = format!("--rules={}", cluster.path("rules.yaml").display());
    let start = || run(&cluster, &["--no-leader-election", &rules]);
    let mut running = start();
    running.wait_until_ready();
    let ledger = || cluster.get("configmaps", "bayplan/bayplan-state").unwrap()["data"]["ledger"].to_string();
    wait_until("the stack has served well", || ledger().contains(&good.digest()));
    let first = wait_for_rules(&cluster, "both rules serve", |rules| rules[1]["digest"] == good.digest());

    bad.write(cluster.path(""), "own.wasm");
    list("b");
    let has_new_zone = |rules: &Value| rules[0]["digest"].is_string() && rules[0] != first[0];
    wait_for_rules(&cluster, "both changes serve", |rules| has_new_zone(rules) && rules[1]["digest"] == bad.digest());
    cluster.scale("web", 1);
    wait_for_event(&cluster, "PolicyFailed", "the rule own's `judge` trapped");
    let is_mended = |rules: &Value| has_new_zone(rules) && rules[1]["digest"] == good.digest();
    wait_for_rules(&cluster, "one rule has gone back", is_mended);
    cluster.scale("web", 2);
    settles_at(&cluster, 2);
    wait_until("the mended stack has served well", || ledger().matches(&good.digest()).count() == 2);

    drop(running);
    let running = start();
    cluster.scale("web", 3);
    settles_at(&cluster, 3);
    assert_eq!(nodes_with(&cluster, ZONE, "b"), 3);
    assert_eq!(running.metric(&format!("bayplan_rule_info{{rule=\"own\",digest=\"{}\"}}", good.digest())), 1.0);
}

#[test]
fn a_share_of_a_deployment_follows_its_replicas_and_a_recording_replays_without_the_rule() {
    let cluster = cluster();
    let rules = json!([
        {"name": "cheap", "price": "offer.capacityType == 'spot' ? offer.price / 2.0 : offer.price"},
        {"name": "share", "admit": "offer.capacityType != 'spot'", "except": "pod.owner.replicas / 2", "enforce": true},
    ]);
    cluster.apply_objects([policy("main", json!({"rules": rules}))]);
    cluster.scale("web", 4);
    wait_until("the pods exist", || cluster.list("pods").len() == 4);
    let folder = cluster.path("passes");
    let _running =
        run(&cluster, &["--no-leader-election", "--record-keep=1000", &format!("--record={}", folder.display())]);
    settles_at(&cluster, 4);
    assert_eq!(nodes_with(&cluster, CAPACITY_TYPE, "spot"), 2);

    let replay = |file: fs::DirEntry| command(&cluster, &["plan", "-o", "json", "-f", file.path().to_str().unwrap()]);
    let buys = |file: &fs::DirEntry| {
        file.file_name().to_string_lossy().starts_with("pass-")
            && fs::read_to_string(file.path()).unwrap().contains("\"launches\":[{")
    };
    let replays = Vec::from_iter(fs::read_dir(&folder).unwrap().flatten().filter(buys).map(replay));
    assert!(replays.iter().any(|plan| plan.contains("the rule share refuses it")), "{replays:?}");

    // A scale-down takes the pods of least deletion cost, which leaves only those on spot.
    for pod in cluster.running_pods() {
        let node = cluster.get("nodes", pod["spec"]["nodeName"].as_str().unwrap()).unwrap();
        let cost = if node["metadata"]["labels"][CAPACITY_TYPE] == "spot" { "1" } else { "0" };
        let patch = json!({"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": cost}}});
        cluster.patch("pods", pod["metadata"]["name"].as_str().unwrap(), &patch);
    }
    cluster.scale("web", 2);
    wait_until("one pod of two is on spot", || {
        cluster.running_pods().len() == 2 && nodes_with(&cluster, CAPACITY_TYPE, "spot") == 1
    });
}

#[test]
fn a_shadow_sees_a_label_by_which_the_active_policy_does_not_group() {
    let cluster = cluster();
    let admit = "pod.labels.app != 'critical' || offer.capacityType == 'spot'";
    cluster.apply_objects([policy("next", json!({"mode": "shadow", "rules": [{"name": "picky", "admit": admit}]}))]);
    cluster.apply_objects([build::deployment("critical", 1, "2", "1Gi")]);
    cluster.scale("web", 1);
    let mut pool = cluster.get("pools", "default").unwrap()["spec"].take();
    pool["limits"] = json!({"nodes": "0"});
    cluster.patch("pools", "default", &json!({"spec": pool}));
    let _running = run(&cluster, &["--no-leader-election"]);
    judged(&cluster, "next", "Shadowing");
    wait_until("both pods wait", || {
        cluster.list("pods").iter().filter(|it| it["status"]["conditions"][0]["reason"] == "Unschedulable").count() == 2
    });

    cluster.patch("pools", "default", &json!({"spec": {"limits": null}}));
    let difference = wait_for("the shadow differs", || {
        Some(judged(&cluster, "next", "Shadowing")["shadow"]["lastDifference"].take()).filter(|it| !it.is_null())
    });
    assert_eq!(json!([difference["activeHourlyCost"], difference["shadowHourlyCost"]]), json!([0.2, 0.22]));
}
