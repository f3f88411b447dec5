//! Slices.

use super::*;

const NAME: &str = "ml/train/0";

/// Pods 0 and 1 are waiting leaders of a 2x4 slice, and `c4` has four chips. With `hosts`, the slice
/// exists, and its follower, pod 2, runs on the first.
fn training(hosts: &[(&str, i64)]) -> Snapshot {
    let mut snapshot = cluster(hosts, &[(1, None), (1, None), (1, hosts.first().map(|_| 0))]);
    snapshot.instance_types[1].capacity.push((keys::TPU.into(), 4));
    for (group, role) in snapshot.groups.iter_mut().zip([role::LEADER, role::LEADER, role::FOLLOWER]) {
        group.job = Some(JobRole { slice: NAME.into(), role: role.into() });
        group.shape.node_rules =
            vec![NodeRule { terms: vec![vec![is(keys::TPU_TOPOLOGY, "2x4")]], ..NodeRule::default() }];
    }
    snapshot.nodes.iter_mut().for_each(|node| node.slice = Some(NAME.into()));
    let slice =
        bayplan_contract::Slice { name: NAME.into(), size: 2, owner: owner::ACTIVE.into(), ..Default::default() };
    snapshot.slices.extend(hosts.first().map(|_| slice));
    snapshot
}

fn slice(hosts: usize, pod: u32) -> Move {
    let mut launches = vec![Launch { labels: pairs(&[(keys::TPU_TOPOLOGY, "2x4")]), ..launch("c4", &[]) }; hosts];
    launches[0].pods.push(pod);
    Move { launches, slice: Some(NAME.into()), ..Move::default() }
}

fn release(hosts: &[&str]) -> Move {
    Move { removals: hosts.iter().flat_map(|host| remove(host, cause::RELEASED).removals).collect(), ..Move::default() }
}

#[test]
fn a_slice_has_its_topologys_size_in_one_zone_and_a_leader() {
    let (snapshot, kind) = (training(&[]), RefusalKind::Slice);
    accepts(&snapshot, &[slice(2, 0)]);
    refuses(&snapshot, &[slice(1, 0)], kind, "a 2x4 slice of c4 has 2 hosts, not 1");
    refuses(&snapshot, &[slice(500, 0)], kind, "not 500");
    refuses(&snapshot, &[slice(2, 2)], kind, "without its leader pod");
    refuses(&snapshot, &[Move { slice: Some("ml/other/0".into()), ..slice(2, 0) }], kind, "without its leader pod");
    refuses(&snapshot, &[Move { slice: None, ..slice(1, 0) }], Requirements, "does not offer the label");

    let [mut split, mut unlabelled, mut chipless] = [(); 3].map(|()| slice(2, 0));
    split.launches[1].choice.zone = "b".into();
    refuses(&snapshot, &[split], kind, "differ");
    unlabelled.launches.iter_mut().for_each(|launch| launch.labels.clear());
    refuses(&snapshot, &[unlabelled], kind, "lack the label");
    chipless.launches.iter_mut().for_each(|launch| launch.alternatives.push(choice("c2", "a")));
    refuses(&snapshot, &[chipless], kind, "no whole number of c2");
}

#[test]
fn a_second_slice_of_one_name_needs_the_same_move_to_remove_the_first() {
    refuses(&training(&[]), &[slice(2, 0), slice(2, 1)], RefusalKind::Slice, "already exists");
    let snapshot = training(&[("h0", 4), ("h1", 4)]);
    refuses(&snapshot, &[release(&["h0", "h1"]), slice(2, 0)], RefusalKind::Slice, "already exists");
    accepts(&snapshot, &[Move { removals: release(&["h0", "h1"]).removals, ..slice(2, 0) }]);
}

#[test]
fn a_slice_goes_whole_and_outside_node_budgets() {
    let (mut snapshot, kind) = (training(&[("h0", 4), ("h1", 4), ("plain", 4)]), RefusalKind::Slice);
    snapshot.nodes[2].slice = None;
    snapshot.pools[0].budgets = vec![NodeBudget::default()];
    accepts(&snapshot, &[release(&["h0", "h1"])]);
    refuses(&snapshot, &[release(&["h1"])], kind, "only 1 of the 2 hosts");
    refuses(&snapshot, &[remove("h1", cause::EMPTY)], kind, "only goes whole");
    refuses(&snapshot, &[release(&["plain"])], kind, "no host of a slice");
    snapshot.nodes[0].phase = phase::LEAVING.into();
    accepts(&snapshot, &[release(&["h1"])]);
    accepts(&snapshot, &[release(&["h0", "h1"])]);
}

#[test]
fn a_protected_pod_holds_its_slice_only_while_the_job_set_may_be_running() {
    let (mut snapshot, whole) = (training(&[("h0", 4), ("h1", 4)]), [release(&["h0", "h1"])]);
    snapshot.groups[2].protected = Some("is marked do-not-disrupt".into());
    for state in [owner::ACTIVE, owner::UNKNOWN] {
        snapshot.slices[0].owner = state.into();
        refuses(&snapshot, &whole, Protected, "do-not-disrupt");
    }
    for state in [owner::ENDED, owner::GONE, owner::SUSPENDED] {
        snapshot.slices[0].owner = state.into();
        accepts(&snapshot, &whole);
    }
}
