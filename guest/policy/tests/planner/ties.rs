//! Pods that need each other.

use bayplan_contract::keys::{HOSTNAME, ZONE};
use bayplan_policy::testing::{launches, node, pod};

use crate::{add_rule, catalog, in_zone, machine, placed, plan, removed, types, zones};

#[test]
fn a_leader_passes_over_a_node_that_has_no_room_for_its_followers() {
    let pods = catalog().pod(pod("leader").cpu(500)).pod(pod("follower").cpu(1500).replicas(2));
    let mut cluster = pods.node(node("small", &machine(2))).node(node("large", &machine(4))).build();
    add_rule(&mut cluster, 1, "affinity", HOSTNAME, 0);
    assert_eq!(placed(&plan(&cluster)), [("large", &[0, 1, 2][..])]);
}

#[test]
fn followers_are_shared_out_among_leaders() {
    let mut cluster = catalog().pod(pod("cache").cpu(1000).replicas(3)).pod(pod("web").cpu(7000).replicas(6)).build();
    add_rule(&mut cluster, 1, "affinity", HOSTNAME, 0);
    add_rule(&mut cluster, 0, "spread", ZONE, 0).max_skew = 1;
    let decisions = plan(&cluster);
    assert_eq!(
        (types(&decisions), zones(&decisions).concat(), decisions.unplaced.len()),
        (vec!["c16".into(); 3], "abc".into(), 0)
    );
}

#[test]
fn the_last_of_a_chain_chooses_the_zone_for_all() {
    let mut cluster = (0..3).fold(catalog(), |all, index| all.pod(pod(&format!("p{index}")).cpu(9000))).build();
    add_rule(&mut cluster, 1, "affinity", ZONE, 0);
    add_rule(&mut cluster, 2, "affinity", ZONE, 1);
    cluster.groups[2].shape.node_rules.push(in_zone("c", 0));
    assert_eq!(zones(&plan(&cluster)), ["c"; 3]);
}

#[test]
fn followers_in_two_zones_get_a_leader_each() {
    let mut cluster =
        catalog().pod(pod("leader").cpu(1000).replicas(2)).pod(pod("x").cpu(1000)).pod(pod("y").cpu(1000)).build();
    for (follower, zone) in [(1, "b"), (2, "c")] {
        add_rule(&mut cluster, follower, "affinity", ZONE, 0);
        cluster.groups[follower].shape.node_rules.push(in_zone(zone, 0));
    }
    let decisions = plan(&cluster);
    assert_eq!((zones(&decisions).concat(), launches(&decisions).len(), decisions.unplaced.len()), ("bc".into(), 2, 0));
}

#[test]
fn tied_pods_move_together_to_the_node_that_holds_them_all() {
    let nodes =
        catalog().node(node("from", &machine(16))).node(node("tight", &machine(4))).node(node("roomy", &machine(8)));
    let pods = nodes
        .pod(pod("pair").cpu(1000).replicas(2).on("from"))
        .pod(pod("a").cpu(3000).on("tight"))
        .pod(pod("b").cpu(5000).on("roomy"));
    let mut cluster = pods.build();
    add_rule(&mut cluster, 0, "affinity", HOSTNAME, 0);
    cluster.groups[1..].iter_mut().for_each(|group| group.protected = Some("is marked".into()));
    let decisions = plan(&cluster);
    assert_eq!(
        (removed(&decisions), placed(&decisions)),
        (vec!["from Underutilized".into()], vec![("roomy", &[0, 1][..])])
    );
}
