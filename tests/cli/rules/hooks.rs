//! What each hook does to a plan, and how reasons name the rule.

use super::*;

const OLD: &str = "2026-01-01T00:00:00Z";

fn web() -> [Value; 1] {
    [deployment("web", 1, 1, json!({}))]
}

#[test]
fn a_launch_names_the_rule_that_refused_a_cheaper_one_and_an_unplaced_pod_the_one_that_left_it_nothing() {
    let no_c2 = "- {name: no-c2, admit: \"offer.instanceType != 'c2'\"}\n";
    let planned = plan(&web(), no_c2);
    assert_eq!(
        (each(&planned["launches"], "instanceType"), each(&planned["rules"], "name")),
        (vec!["c8"], vec!["no-c2"])
    );
    assert_eq!(each(&planned["launches"][0]["alternatives"], "instanceType").iter().find(|it| **it == "c2"), None);
    assert_says(
        &planned["launches"][0]["reason"],
        "but the rule no-c2 refuses it: `offer.instanceType != 'c2'` is false",
    );

    let both = format!("{no_c2}- {{name: small, admit: offer.cpu < 4, reason: large nodes fail hard}}");
    assert_eq!(
        each(&plan(&web(), &both)["unplaced"], "reason"),
        ["the rule small allows no node for it: large nodes fail hard"]
    );
    assert_says(&try_plan(&web(), &both, "--explain shop/web").succeeds(), "1 type removed by the rule no-c2");
}

#[test]
fn pods_that_differ_only_in_what_a_rule_reads_fare_differently() {
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"env": "prod"}}});
    let objects = [deployment("db", 1, 2, json!({"tier": "db"})), deployment("web", 1, 2, json!({})), namespace];
    for test in ["pod.labels.tier == 'db'", "pod.owner.name == 'db' && pod.namespaceLabels.env == 'prod'"] {
        let planned =
            plan(&objects, &format!("- {{name: safe, admit: \"!({test}) || offer.capacityType != 'spot'\"}}"));
        let mut bought = Vec::from_iter(
            planned["launches"].as_array().unwrap().iter().map(|it| json!([it["pods"], it["capacityType"]])),
        );
        bought.sort_by_key(Value::to_string);
        assert_eq!(json!(bought), json!([[["shop/db-0"], "on-demand"], [["shop/web-0"], "spot"]]), "{test}");
    }
}

#[test]
fn prices_stack_in_order_and_the_bill_stays_the_catalogs() {
    let flat = "- {name: flat, price: \"offer.capacityType == 'spot' ? offer.listPrice : 0.05\"}\n";
    let shun = "- {name: shun, price: \"offer.capacityType == 'spot' ? offer.price * 2.0 : offer.price\"}\n";
    let planned = plan(&web(), &[flat, shun].concat());
    assert_eq!((each(&planned["launches"], "capacityType"), &planned["hourlyCost"]), (vec!["on-demand"], &json!(0.1)));
    assert_says(&planned["launches"][0]["reason"], "the rules flat and shun rank it as $0.0800 and this as $0.0500");
    assert_eq!(each(&plan(&web(), &[shun, flat].concat())["launches"], "capacityType"), ["spot"]);
}

#[test]
fn a_move_that_only_a_rule_calls_cheaper_says_what_it_adds_to_the_bill() {
    let [mut node, pod] = wasteful_node("old", ("ReplicaSet", "web"), OLD);
    node["metadata"]["labels"]["karpenter.sh/capacity-type"] = "spot".into();
    let rules = "- {name: odd, price: \"offer.cpu == 8 && offer.capacityType == 'on-demand' ? 0.01 : offer.price\"}";
    let planned = plan(&[node, pod], rules);
    assert_says(
        &planned["removals"][0]["reason"],
        "for $0.2280 an hour more, which the rule odd ranks as $0.1420 less",
    );
}

#[test]
fn a_rule_withholds_pods_by_the_fleets_totals() {
    let objects =
        [&wasteful_node("old", ("ReplicaSet", "old"), OLD)[..], &[deployment("web", 1, 8, json!({}))]].concat();
    let unplaced =
        |cap| plan(&objects, &format!("- {{name: cap, withhold: fleet.hourlyCost > {cap}}}"))["unplaced"].take();
    assert_eq!(each(&unplaced(0.3), "reason"), ["the rule cap withholds it: `fleet.hourlyCost > 0.3` is true"]);
    assert_eq!(unplaced(0.4), json!([]));
}

#[test]
fn a_rule_has_a_node_replaced_unless_another_keeps_it() {
    let never = pool(json!({"disruption": {"consolidateAfter": "Never"}}));
    let objects = [&wasteful_node("old", ("ReplicaSet", "web"), OLD)[..], &[never]].concat();
    let renew = "- {name: renew, replace: node.age > 3 * 86400, reason: it is over three days old}\n";
    let planned = plan(&objects, renew);
    assert_eq!(
        each(&planned["removals"], "reason"),
        ["the rule renew asks for its replacement: it is over three days old"]
    );
    assert_eq!(
        (each(&planned["removals"], "cause"), planned["launches"][0]["pods"][0].as_str()),
        (vec!["Drifted"], Some("shop/old"))
    );

    let frozen = format!("{renew}- {{name: freeze, allowRemoval: time.hour < 12, timeZone: Europe/Berlin}}");
    assert_says(
        &try_plan(&objects, &frozen, "--explain old").succeeds(),
        "is kept by the rule freeze: `time.hour < 12` is false",
    );
    assert_eq!(
        each(&plan(&objects, &frozen.replace("Europe/Berlin", "America/New_York"))["removals"], "node"),
        ["old"]
    );
}

#[test]
fn no_rule_keeps_a_dead_node() {
    let [mut node, pod] = wasteful_node("dead", ("ReplicaSet", "web"), OLD);
    node["status"]["conditions"] =
        json!([{"type": "Ready", "status": "Unknown", "lastTransitionTime": "2026-01-05T10:00:00Z"}]);
    assert_eq!(
        each(&plan(&[node, pod], "- {name: freeze, allowRemoval: 'false'}")["removals"], "cause"),
        ["Unhealthy"]
    );
}

#[test]
fn a_refusal_holds_for_nodes_that_are_bought_for_no_pod() {
    let rules = "- {name: no-c2, admit: \"offer.instanceType != 'c2'\", headroom: \"{'pods': 9, 'cpu': 1}\"}";
    for spec in [json!({"minNodes": 2}), json!({"maxSpareNodes": 5})] {
        assert_eq!(each(&plan(&[pool(spec)], rules)["launches"], "instanceType"), ["c8", "c8"]);
    }
    assert_says(
        &plan(&[], rules)["warnings"],
        "the rule no-c2 asks for headroom in pool general, which has no maxSpareNodes",
    );
}
