//! Gangs, counts, and nodes that no pod asks for.

use super::*;

fn with_gang(mut snapshot: Snapshot, size: u32, domain: Option<&str>) -> Snapshot {
    let gang = bayplan_contract::Gang { name: "PodGroup shop/train", size, domain };
    snapshot.groups.iter_mut().for_each(|group| group.set_gang(gang));
    snapshot
}

fn for_gang(launches: Vec<Launch>) -> Move {
    let mut step = Move { launches, ..Move::default() };
    step.set_gang("PodGroup shop/train");
    step
}

#[test]
fn a_gang_is_bought_whole_in_one_move() {
    let snapshot = with_gang(cluster(&[], &[(2, None); 3]), 3, None);
    accepts(&snapshot, &[for_gang(vec![launch("c4", &[0, 1]), launch("c2", &[2])])]);
    refuses(&snapshot, &[for_gang(vec![launch("c4", &[0, 1])])], RefusalKind::Gang, "only 2 of the 3 pods");
    refuses(&snapshot, &[buy("c4", &[0, 1])], RefusalKind::Gang, "outside that gang's own move");
}

#[test]
fn a_gang_stays_in_its_domain_whichever_alternative_is_bought() {
    let snapshot = with_gang(cluster(&[], &[(2, None); 2]), 2, Some(keys::ZONE));
    let mut step = for_gang(vec![launch("c2", &[0]), launch("c2", &[1])]);
    step.launches[1].alternatives = vec![choice("c4", "a")];
    accepts(&snapshot, &[step.clone()]);
    step.launches[1].alternatives.push(choice("c2", "b"));
    refuses(&snapshot, &[step], RefusalKind::Gang, "differ in topology.kubernetes.io/zone");
}

#[test]
fn a_gang_is_not_split_for_cost() {
    let snapshot = with_gang(cluster(&[("a", 4), ("b", 4)], &[(1, Some(0)), (1, Some(1))]), 2, None);
    let mut step = drain("a", &[("b", &[0])]);
    refuses(&snapshot, &[step.clone()], RefusalKind::Gang, "is removed for cost");
    step.removals[0].cause = cause::DRIFTED.into();
    accepts(&snapshot, &[step]);
}

#[test]
fn a_count_holds_over_nodes_and_earlier_moves() {
    let mut snapshot = cluster(&[("old", 2)], &[(2, None); 2]);
    snapshot.nodes[0].labels = pairs(&[(keys::CAPACITY_TYPE, "spot"), (keys::INSTANCE_TYPE, "c2"), (keys::ZONE, "a")]);
    snapshot.instance_types[0].set_count("a", "spot", 2);
    refuses(&snapshot, &[buy("c2", &[0]), buy("c2", &[1])], Limit, "all 2 spot c2 in zone a are in use");
}

#[test]
fn empty_nodes_are_bought_only_up_to_the_pools_size_and_allowance() {
    let mut snapshot = cluster(&[("busy", 2)], &[(1, Some(0))]);
    snapshot.pools[0].set_sizes(2, false, 0);
    refuses(&snapshot, &vec![buy("c2", &[]); 2], Unjustified, "no pod needs");
    let mut snapshot = cluster(&[("busy", 2)], &[(1, Some(0))]);
    snapshot.pools[0].set_sizes(0, false, 2);
    refuses(&snapshot, &vec![buy("c2", &[]); 3], Unjustified, "no pod needs");
    snapshot.pods.clear();
    refuses(&snapshot, &vec![buy("c2", &[]); 2], Unjustified, "no pod needs");
}

#[test]
fn nothing_is_bought_for_a_pod_that_may_only_use_room() {
    let mut snapshot = cluster(&[("old", 2)], &[(1, None)]);
    snapshot.groups[0].set_buys_nothing("only asks whether there is room");
    accepts(&snapshot, &[place("old", &[0])]);
    refuses(&snapshot, &[buy("c2", &[0])], Unjustified, "may only use room that is there");
}
