//! Topology, preferences, nominations and NoExecute.

use bayplan_contract::keys::{HOSTNAME, ZONE};
use bayplan_policy::testing::{NOW, launches, node, pod};

use crate::{add_rule, catalog, in_zone, machine, placed, plan, types, zones};

#[test]
fn a_spread_alternates_between_existing_room_and_new_nodes() {
    let mut cluster = catalog().node(node("in-a", &machine(16))).pod(pod("web").cpu(1000).replicas(6)).build();
    add_rule(&mut cluster, 0, "spread", ZONE, 0);
    let decisions = plan(&cluster);
    assert_eq!((placed(&decisions)[0].1.len(), zones(&decisions)), (2, vec!["b".to_owned(), "c".to_owned()]));
}

#[test]
fn too_few_domains_hold_a_spread_at_its_skew() {
    let mut cluster = catalog().pod(pod("web").cpu(100).replicas(5)).build();
    add_rule(&mut cluster, 0, "spread", ZONE, 0).min_domains = 4;
    let decisions = plan(&cluster);
    assert_eq!((launches(&decisions).len(), decisions.unplaced[0].pods.len()), (3, 2));
    assert!(decisions.unplaced[0].reason.contains("spread over topology.kubernetes.io/zone"));
}

#[test]
fn a_running_pods_anti_affinity_binds_newcomers() {
    let mut cluster =
        catalog().node(node("in-a", &machine(16))).pod(pod("loner").on("in-a")).pod(pod("web").cpu(100)).build();
    add_rule(&mut cluster, 0, "anti-affinity", ZONE, 1);
    cluster.groups[0].protected = Some("is pinned".into());
    assert_eq!(zones(&plan(&cluster)), ["b"]);
}

#[test]
fn affinity_to_a_waiting_pod_grows_that_pods_node() {
    let mut cluster = catalog().pod(pod("web").cpu(1500).replicas(2)).pod(pod("cache").cpu(1500).replicas(2)).build();
    add_rule(&mut cluster, 0, "affinity", HOSTNAME, 1);
    add_rule(&mut cluster, 0, "anti-affinity", HOSTNAME, 0);
    add_rule(&mut cluster, 1, "anti-affinity", HOSTNAME, 1);
    let decisions = plan(&cluster);
    assert_eq!((types(&decisions), decisions.unplaced), (vec!["c4".to_owned(); 2], vec![]));
}

#[test]
fn pods_that_must_stay_together_get_one_node() {
    let mut cluster = catalog().pod(pod("ranks").cpu(2000).replicas(7)).build();
    add_rule(&mut cluster, 0, "affinity", HOSTNAME, 0);
    assert_eq!(types(&plan(&cluster)), ["c16"]);
}

#[test]
fn preferences_are_met_when_buying_but_do_not_buy_on_their_own() {
    let mut cluster = catalog().pod(pod("web").cpu(100)).build();
    cluster.groups[0].shape.node_rules = vec![in_zone("nowhere", 100), in_zone("c", 50), in_zone("b", 1)];
    assert_eq!(zones(&plan(&cluster)), ["c"]);
    cluster.nodes.push(node("in-a", &machine(2)).build());
    assert_eq!(placed(&plan(&cluster)), [("in-a", &[0][..])]);
}

#[test]
fn a_preferred_anti_affinity_is_dropped_when_domains_run_out() {
    let mut cluster = catalog().pod(pod("web").cpu(100).replicas(5)).build();
    add_rule(&mut cluster, 0, "anti-affinity", ZONE, 0).weight = 100;
    let decisions = plan(&cluster);
    assert_eq!((zones(&decisions), decisions.unplaced), (["a", "b", "c"].map(String::from).to_vec(), vec![]));
}

#[test]
fn a_preempting_pod_keeps_its_room_from_others() {
    let pods = catalog().node(node("old", &machine(4))).pod(pod("victim").cpu(3000).on("old"));
    let mut cluster = pods.pod(pod("urgent").cpu(4000).priority(9)).pod(pod("web").cpu(1000)).build();
    (cluster.pods[0].terminating, cluster.pods[1].nominated) = (true, Some(0));
    let decisions = plan(&cluster);
    assert_eq!((placed(&decisions), &launches(&decisions)[0].pods), (vec![("old", &[1][..])], &vec![2]));
}

#[test]
fn capacity_is_launched_ahead_of_an_eviction_and_not_before() {
    let failing = node("failing", &machine(2)).taint("node.kubernetes.io/unreachable", "NoExecute");
    let mut cluster = catalog().node(failing).pod(pod("web").cpu(2000).on("failing")).build();
    cluster.pods[0].evicted_at = Some(NOW + 300_000);
    let early = plan(&cluster);
    assert_eq!((early.moves, early.wake_at), (vec![], Some(NOW + 120_000)));
    cluster.pods[0].evicted_at = Some(NOW + 180_000);
    assert_eq!(launches(&plan(&cluster))[0].pods, [0]);
}

#[test]
fn an_unmodelled_constraint_is_reported_and_not_guessed_at() {
    let mut cluster = catalog().pod(pod("web").cpu(100)).build();
    cluster.groups[0].shape.unmodelled = vec!["resource claim gpu".into()];
    let decisions = plan(&cluster);
    assert!(decisions.moves.is_empty() && decisions.unplaced[0].reason.ends_with("resource claim gpu"));
}
