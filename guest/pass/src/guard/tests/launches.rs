//! Launches and placements.

use super::*;

fn changed(mut step: Move, change: impl FnOnce(&mut Launch)) -> Move {
    change(&mut step.launches[0]);
    step
}

fn or_else(step: Move, instance_type: &str, zone: &str) -> Move {
    changed(step, |launch| launch.alternatives.push(choice(instance_type, zone)))
}

#[test]
fn every_name_and_id_must_exist() {
    let (snapshot, sound) = (cluster(&[], &[(1, None)]), || buy("c2", &[0]));
    accepts(&snapshot, &[sound()]);
    refuses(&snapshot, &[buy("c99", &[0])], Unknown, "no instance type \"c99\"");
    refuses(&snapshot, &[buy("c2", &[u32::MAX])], Unknown, "no pod with id 4294967295");
    refuses(&snapshot, &[changed(sound(), |launch| launch.pool = "gold".into())], Unknown, "no pool \"gold\"");
    refuses(&snapshot, &[or_else(sound(), "c4", "z")], Unknown, "c4 has no \"spot\" offering in zone \"z\"");
    refuses(&snapshot, &[place("absent", &[0])], Unknown, "no node \"absent\"");
}

#[test]
fn nothing_is_bought_out_of_stock_or_from_a_closed_pool() {
    let mut snapshot = cluster(&[], &[(1, None)]);
    snapshot.instance_types[1].offerings[0].available = false;
    accepts(&snapshot, &[or_else(buy("c2", &[0]), "c4", "b")]);
    refuses(&snapshot, &[buy("c4", &[0])], Unavailable, "c4 is out of stock as spot in zone a");
    refuses(&snapshot, &[or_else(buy("c2", &[0]), "c4", "a")], Unavailable, "c4 is out of stock");
    snapshot.pools[0].closed = Some("is paused".into());
    refuses(&snapshot, &[buy("c2", &[0])], Unavailable, "it is paused");
}

#[test]
fn a_launch_and_its_alternatives_meet_the_pools_requirements_and_min_values() {
    let mut snapshot = cluster(&[], &[(1, None)]);
    snapshot.pools[0].requirements = vec![is(keys::ZONE, "a")];
    snapshot.pools[0].min_values = vec![(keys::INSTANCE_TYPE.into(), 2)];
    accepts(&snapshot, &[or_else(buy("c2", &[0]), "c4", "a")]);
    refuses(&snapshot, &[or_else(buy("c2", &[0]), "c4", "b")], Requirements, "requires topology.kubernetes.io/zone=a");
    refuses(&snapshot, &[or_else(buy("c2", &[0]), "c2", "a")], Requirements, "(minValues), and the launch has 1");
}

#[test]
fn a_launch_picks_its_labels_from_the_pools_choices_and_invents_none() {
    let mut snapshot = cluster(&[], &[(1, None)]);
    snapshot.pools[0].label_choices = vec![("team".into(), vec!["red".into(), "blue".into()])];
    let labelled = |labels: &[_]| [changed(buy("c2", &[0]), |launch| launch.labels = pairs(labels))];
    accepts(&snapshot, &labelled(&[("team", "blue")]));
    refuses(&snapshot, &labelled(&[]), Requirements, "team set to one of [red, blue]");
    refuses(&snapshot, &labelled(&[("team", "green")]), Requirements, "team set to one of");
    refuses(&snapshot, &labelled(&[("team", "red"), ("trusted", "yes")]), Requirements, "the label \"trusted\"");
    refuses(&snapshot, &labelled(&[("team", "green"), ("team", "red")]), Requirements, "each key once");
}

#[test]
fn pods_must_fit_beside_the_daemon_sets_that_would_run_there() {
    let mut snapshot = cluster(&[], &[(1, None), (1, None)]);
    accepts(&snapshot, &[buy("c2", &[0, 1])]);
    let node_rules = vec![NodeRule { terms: vec![vec![is(keys::ZONE, "b")]], ..NodeRule::default() }];
    let shape = Shape { requests: cores(1), node_rules, ..Shape::default() };
    snapshot.daemon_sets = vec![DaemonSet { shape, ..DaemonSet::default() }];
    accepts(&snapshot, &[or_else(buy("c2", &[0, 1]), "c4", "b")]);
    let words = "the alternative c2 need 2 cpu, and it has 1 free after DaemonSets";
    refuses(&snapshot, &[or_else(buy("c4", &[0, 1]), "c2", "b")], Capacity, words);
    snapshot.groups[0].shape.requests = amounts(&[("nvidia.com/gpu", 1)]);
    refuses(&snapshot, &[buy("c4", &[0])], Capacity, "need 1 nvidia.com/gpu, and it has 0 free");
}

#[test]
fn requests_that_would_overflow_do_not_wrap_round() {
    let mut snapshot = cluster(&[], &[(1, None); 3]);
    snapshot.groups.iter_mut().for_each(|group| group.shape.requests = amounts(&[("cpu", i64::MAX)]));
    refuses(&snapshot, &[buy("c2", &[0, 1, 2])], Capacity, "it has 2 free");
}

#[test]
fn placements_add_up_and_terminating_pods_hold_their_room_unless_the_node_is_nominated() {
    let mut snapshot = cluster(&[("old", 4)], &[(2, Some(0)), (2, None), (2, None)]);
    let both = [place("old", &[1]), place("old", &[2])];
    snapshot.pods[0].terminating = true;
    refuses(&snapshot, &both, Capacity, "placed on old need 2 cpu, and it has 0 free");
    snapshot.pods[2].nominated = Some(0);
    accepts(&snapshot, &both);
    snapshot.nodes[0].phase = phase::LEAVING.into();
    refuses(&snapshot, &both[..1], Conflict, "old, which is leaving");
}

#[test]
fn limits_count_launches_in_flight_earlier_moves_and_alternatives() {
    let mut snapshot = cluster(&[("coming", 2)], &[(1, None); 3]);
    snapshot.nodes[0].phase = phase::LAUNCHING.into();
    snapshot.pools[0].limits = cores(6);
    let words = "a new c2 would take pool main to 8 cpu, over its limit of 6";
    refuses(&snapshot, &[buy("c2", &[0]), buy("c2", &[1]), buy("c2", &[2])], Limit, words);
    refuses(&snapshot, &[buy("c2", &[0]), or_else(buy("c2", &[1]), "c4", "a")], Limit, "the alternative c4");
    snapshot.pools[0].limits = amounts(&[("nodes", 2)]);
    refuses(&snapshot, &[buy("c2", &[0]), buy("c2", &[1])], Limit, "3 nodes");
}

#[test]
fn a_full_pool_may_replace_a_node_but_not_grow_into_room_that_is_not_yet_free() {
    let mut snapshot = cluster(&[("old", 4)], &[(1, Some(0)), (1, None)]);
    snapshot.pools[0].limits = cores(4);
    let replace = Move { launches: vec![launch("c2", &[0])], ..drain("old", &[]) };
    refuses(&snapshot, &[replace, buy("c2", &[1])], Limit, "over its limit of 4");
}

#[test]
fn a_launch_needs_pods_that_need_it_each_used_once() {
    let running = || cluster(&[("old", 4)], &[(1, Some(0)), (1, None)]);
    refuses(&running(), &[buy("c2", &[])], Unjustified, "no pod needs the launch of c2");
    refuses(&running(), &[buy("c2", &[0])], Unjustified, "runs on old, and has no reason to leave");
    refuses(&running(), &[buy("c2", &[1, 1])], Conflict, "twice");
    refuses(&running(), &[place("old", &[1]), buy("c2", &[1])], Conflict, "twice");

    let mut snapshot = running();
    snapshot.nodes[0].phase = phase::LEAVING.into();
    accepts(&snapshot, &[buy("c2", &[0])]);
    snapshot.groups.iter_mut().for_each(|group| group.node_bound = true);
    refuses(&snapshot, &[buy("c2", &[0])], Unjustified, "DaemonSet");
    refuses(&snapshot, &[buy("c2", &[1])], Unjustified, "DaemonSet");

    let mut snapshot = running();
    snapshot.pods[0].evicted_at = Some(1);
    accepts(&snapshot, &[buy("c2", &[0])]);
    refuses(&snapshot, &[place("old", &[0])], Unjustified, "has to leave old");
    snapshot.pods[0].terminating = true;
    refuses(&snapshot, &[buy("c2", &[0])], Unjustified, "being deleted");
}
