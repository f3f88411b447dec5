//! Consolidation, expiry and drift.

use bayplan_contract::{DisruptionBudget, NodeBudget, Snapshot, keys};
use bayplan_policy::testing::{NOW, instance_type, node, pod, snapshot};

use crate::{add_rule, catalog, machine, plan, removed, types};

/// One pod of `cpu` on a node of `cores`.
fn lone_pod(cpu: i64, cores: i64) -> Snapshot {
    let mut cluster = catalog().node(node("old", &machine(cores))).pod(pod("web").cpu(cpu).on("old")).build();
    cluster.explain_nodes = vec!["old".into()];
    cluster
}

#[track_caller]
fn assert_stays(cluster: &Snapshot, because: &str) {
    let decisions = plan(cluster);
    assert_eq!(decisions.moves, []);
    let said = decisions.node_explanations[0].1.join(" ");
    assert!(said.starts_with("It stays") && said.contains(because), "{said}");
}

#[test]
fn an_oversized_node_is_replaced_and_a_right_one_is_not() {
    let decisions = plan(&lone_pod(1500, 8));
    assert_eq!((removed(&decisions), types(&decisions)), (vec!["old Underutilized".to_owned()], vec!["c2".to_owned()]));
    assert_stays(&lone_pod(1500, 2), "other nodes for its pods would cost");
}

#[test]
fn a_protected_pod_of_a_daemon_set_keeps_its_node() {
    let mut cluster = lone_pod(100, 8);
    cluster.groups[0].node_bound = true;
    assert_eq!(removed(&plan(&cluster)), ["old Empty"]);
    cluster.groups[0].protected = Some("is marked do-not-disrupt".into());
    assert_stays(&cluster, "runs a pod that is marked do-not-disrupt");
}

#[test]
fn several_small_nodes_become_one_when_that_is_cheaper() {
    let (small, large) = (
        instance_type("small", 2, 8).offering("a", "on-demand", 0.1),
        instance_type("large", 8, 32).offering("a", "on-demand", 0.3),
    );
    let empty = snapshot().instance_type(small.clone()).instance_type(large);
    let cluster = ["n1", "n2", "n3", "n4"]
        .iter()
        .fold(empty, |cluster, name| cluster.node(node(name, &small)).pod(pod("web").cpu(1900).on(name)));
    let decisions = plan(&cluster.build());
    assert_eq!((removed(&decisions).len(), types(&decisions), decisions.moves.len()), (4, vec!["large".to_owned()], 1));
}

#[test]
fn a_move_that_saves_next_to_nothing_is_not_made() {
    let mut cluster = lone_pod(1500, 2);
    cluster.instance_types.push(instance_type("rival", 2, 4).offering("a", "on-demand", 0.101).build());
    assert_stays(&cluster, "would save only");
}

#[test]
fn each_thing_that_protects_a_node_is_named() {
    type Protect = fn(&mut Snapshot);
    let protections: [(Protect, &str); 9] = [
        (|cluster| cluster.nodes[0].pool = None, "not a node of ours"),
        (|cluster| cluster.nodes[0].protected = Some("is marked do-not-disrupt".into()), "do-not-disrupt"),
        (|cluster| cluster.groups[0].protected = Some("has no controller".into()), "a pod that has no controller"),
        (|cluster| cluster.pools[0].consolidation = "WhenEmpty".into(), "only empty nodes"),
        (|cluster| cluster.pools[0].consolidate_after = None, "never consolidates"),
        (|cluster| cluster.pools[0].min_nodes = 1, "minimum size"),
        (|cluster| cluster.pools[0].name = "renamed".into(), "its pool default is gone"),
        (
            |cluster| cluster.pools[0].budgets = vec![NodeBudget { causes: vec!["Underutilized".into()], allowed: 0 }],
            "budget of pool",
        ),
        (
            |cluster| {
                cluster.disruption_budgets =
                    vec![DisruptionBudget { name: "shop/web".into(), ..DisruptionBudget::default() }];
                cluster.groups[0].disruption_budgets = vec![0];
            },
            "shop/web allows no eviction",
        ),
    ];
    for (protect, because) in protections {
        let mut cluster = lone_pod(1500, 8);
        protect(&mut cluster);
        assert_stays(&cluster, because);
    }
}

#[test]
fn consolidate_after_sets_the_next_call() {
    let mut cluster = lone_pod(1500, 8);
    (cluster.pools[0].consolidate_after, cluster.nodes[0].pods_changed_at) = (Some(60_000), Some(NOW - 1000));
    assert_stays(&cluster, "consolidateAfter");
    assert_eq!(plan(&cluster).wake_at, Some(NOW + 59_000));
}

#[test]
fn no_pod_is_moved_to_an_empty_node_that_is_about_to_go() {
    let mut cluster = lone_pod(1500, 2);
    cluster.nodes.extend(catalog().node(node("emptied", &machine(2))).build().nodes);
    (cluster.pools[0].consolidate_after, cluster.nodes[1].pods_changed_at) = (Some(60_000), Some(NOW - 1000));
    assert_eq!(plan(&cluster).moves, []);
    cluster.nodes[1].pods_changed_at = Some(NOW - 60_000);
    assert_eq!(removed(&plan(&cluster)), ["emptied Empty"]);

    // A pod that must move anyway needs no new node.
    (cluster.nodes[0].drift, cluster.nodes[1].pods_changed_at) = (Some("its image is old".into()), Some(NOW - 1000));
    let decisions = plan(&cluster);
    assert_eq!((removed(&decisions), types(&decisions).len()), (vec!["old Drifted".to_owned()], 0));
}

#[test]
fn nor_to_one_whose_only_pods_are_expendable() {
    let mut cluster = catalog().node(node("old", &machine(2))).pod(pod("web").cpu(1500).on("old"));
    cluster = cluster.node(node("emptied", &machine(2))).pod(pod("filler").cpu(10).priority(-100).on("emptied"));
    let mut cluster = cluster.build();
    (cluster.pools[0].consolidate_after, cluster.nodes[1].pods_changed_at) = (Some(60_000), Some(NOW - 1000));
    assert_eq!(plan(&cluster).moves, []);
}

#[test]
fn a_budget_caps_the_empty_nodes_that_go() {
    let mut cluster =
        ["n1", "n2", "n3"].iter().fold(catalog(), |cluster, name| cluster.node(node(name, &machine(2)))).build();
    cluster.pools[0].budgets =
        vec![NodeBudget { causes: vec![], allowed: 2 }, NodeBudget { causes: vec!["Drifted".into()], allowed: 0 }];
    assert_eq!(removed(&plan(&cluster)), ["n1 Empty", "n2 Empty"]);
}

#[test]
fn an_expired_node_is_replaced_even_at_the_pools_limit() {
    let mut cluster = lone_pod(1500, 2);
    (cluster.pools[0].expire_after, cluster.pools[0].limits) = (Some(1000), vec![("nodes".into(), 1)]);
    assert_eq!(plan(&cluster).moves, [], "without a creation time it never expires");
    cluster.nodes[0].created_at = Some(NOW - 1000);
    let decisions = plan(&cluster);
    assert_eq!((removed(&decisions), types(&decisions)), (vec!["old Expired".to_owned()], vec!["c2".to_owned()]));
}

#[test]
fn a_changed_pool_is_drift_and_a_changed_price_is_not() {
    let mut cluster = lone_pod(1500, 2);
    cluster.nodes[0].price = Some(0.09);
    assert_eq!(plan(&cluster).moves, []);
    cluster.pools[0].labels.push(("team".into(), "blue".into()));
    assert_eq!(removed(&plan(&cluster)), ["old Drifted"]);
}

#[test]
fn consolidation_keeps_a_preference_that_is_met() {
    let nodes = catalog().node(node("n1", &machine(2))).node(node("n2", &machine(2)));
    let mut cluster = nodes.pod(pod("web").cpu(100).on("n1").replicas(2)).build();
    cluster.pods[1].node = Some(1);
    assert_eq!(removed(&plan(&cluster)).len(), 1);
    add_rule(&mut cluster, 0, "anti-affinity", keys::HOSTNAME, 0).weight = 100;
    assert_eq!(plan(&cluster).moves, []);
}
