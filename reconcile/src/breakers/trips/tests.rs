use bayplan_contract::{Choice, InstanceType, Launch, Node, Offering, Removal};

use super::*;

fn caps() -> Caps {
    Caps { max_nodes: 1000, max_hourly_cost: None, unpriced_cost: None, max_launches_per_minute: 1000, max_churn: 3 }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn choice(instance_type: &str) -> Choice {
    Choice { instance_type: instance_type.to_owned(), ..Choice::default() }
}

/// A fleet of `ours` small nodes, beside one that is not ours.
fn fleet(ours: usize) -> Snapshot {
    let types = [("small", Some(0.1)), ("twin", Some(0.1)), ("gpu", Some(3.0)), ("unpriced", None)];
    let instance_types = types.map(|(name, price)| InstanceType {
        name: name.to_owned(),
        offerings: vec![Offering { price, ..Offering::default() }],
        ..InstanceType::default()
    });
    let mut nodes = vec![Node { pool: Some("default".to_owned()), price: Some(0.1), ..Node::default() }; ours];
    nodes.push(Node { price: Some(100.0), ..Node::default() });
    Snapshot { nodes, instance_types: instance_types.into(), ..Snapshot::default() }
}

fn launch(instance_type: &str, hosts: usize) -> Move {
    Move { launches: vec![Launch { choice: choice(instance_type), ..Launch::default() }; hosts], ..Move::default() }
}

fn proposals(moves: Vec<Move>) -> Vec<Proposal> {
    moves.into_iter().map(|step| Proposal { step, ..Proposal::default() }).collect()
}

fn admitted(breakers: &mut Trips, caps: &Caps, ours: usize, moves: Vec<Move>, second: i64) -> usize {
    breakers.admit(caps, &fleet(ours), proposals(moves), at(second)).moves.iter().map(|step| step.launches.len()).sum()
}

fn web() -> Workload {
    Workload { namespace: "shop".to_owned(), kind: "ReplicaSet".to_owned(), name: "web".to_owned() }
}

#[test]
fn five_hundred_gpu_nodes_stop_at_either_cap() {
    let (mut breakers, flood) = (Trips::default(), vec![launch("gpu", 1); 500]);
    assert_eq!(admitted(&mut breakers, &Caps { max_nodes: 10, ..caps() }, 4, flood.clone(), 0), 6);
    assert_eq!(Vec::from_iter(breakers.tripped.keys()), ["nodes"]);
    assert_eq!(admitted(&mut breakers, &Caps { max_hourly_cost: Some(10.0), ..caps() }, 4, flood, 0), 3);
    assert_eq!(Vec::from_iter(breakers.tripped.keys()), ["cost"]);
}

#[test]
fn a_fleet_may_cost_exactly_its_cap() {
    let caps = Caps { max_hourly_cost: Some(0.3), ..caps() };
    assert_eq!(admitted(&mut Trips::default(), &caps, 0, vec![launch("small", 1); 4], 0), 3);
}

#[test]
fn a_slice_goes_whole_or_not_at_all() {
    let caps = Caps { max_nodes: 3, ..caps() };
    assert_eq!(admitted(&mut Trips::default(), &caps, 0, vec![launch("gpu", 4), launch("small", 1)], 0), 1);
}

#[test]
fn a_fleet_over_its_cap_may_still_shrink() {
    let removal = Move { removals: vec![Removal::default()], ..Move::default() };
    let caps = Caps { max_nodes: 1, max_hourly_cost: Some(0.0), ..caps() };
    assert_eq!(Trips::default().admit(&caps, &fleet(5), proposals(vec![removal]), at(0)).moves.len(), 1);
}

#[test]
fn under_a_cost_cap_an_unpriced_launch_needs_an_allowance() {
    let (capped, moves) = (Caps { max_hourly_cost: Some(10.0), ..caps() }, vec![launch("unpriced", 1); 5]);
    let allowed = Caps { unpriced_cost: Some(4.0), ..capped.clone() };
    for (caps, expected) in [(caps(), 5), (capped, 0), (allowed, 2)] {
        assert_eq!(admitted(&mut Trips::default(), &caps, 0, moves.clone(), 0), expected);
    }
}

#[test]
fn a_cost_cap_strips_only_the_alternatives_that_would_exceed_it() {
    let mut step = launch("small", 1);
    step.launches[0].alternatives = vec![choice("twin"), choice("gpu"), choice("unpriced")];
    let caps = Caps { max_hourly_cost: Some(4.0), ..caps() };
    let admission = Trips::default().admit(&caps, &fleet(0), proposals(vec![step; 2]), at(0));
    assert_eq!(admission.moves[0].launches[0].alternatives, [choice("twin"), choice("gpu")]);
    assert_eq!(admission.moves[1].launches[0].alternatives, [choice("twin")]);
}

#[test]
fn the_rate_holds_across_a_restart_until_the_minute_is_over_or_it_is_reset() {
    let (caps, moves) = (Caps { max_launches_per_minute: 3, ..caps() }, vec![launch("small", 1); 5]);
    let mut first = Trips::default();
    assert_eq!(admitted(&mut first, &caps, 0, moves.clone(), 0), 3);
    let mut second: Trips = serde_json::from_str(&serde_json::to_string(&first).unwrap()).unwrap();
    assert_eq!(admitted(&mut second, &caps, 0, moves.clone(), 59), 0);
    assert_eq!(second.tripped["rate"].until, at(60));
    assert_eq!(admitted(&mut second, &caps, 0, moves.clone(), 60), 3);
    second.reset("rate");
    assert_eq!(admitted(&mut second, &caps, 0, moves, 61), 3);
}

#[test]
fn a_slice_larger_than_the_rate_gets_a_minute_to_itself() {
    let caps = Caps { max_launches_per_minute: 3, ..caps() };
    assert_eq!(admitted(&mut Trips::default(), &caps, 0, vec![launch("gpu", 8); 2], 0), 8);
}

#[test]
fn a_workload_is_stopped_by_three_batches_that_do_not_land_and_not_by_one_large_one() {
    let mut breakers = Trips::default();
    (0..10).for_each(|node| breakers.did_not_land(&web(), at(node), at(100 + node)));
    breakers.did_not_land(&web(), at(99), at(200));
    assert!(breakers.tripped.is_empty());
    breakers.did_not_land(&web(), at(201), at(300));
    assert!(breakers.tripped.contains_key("shop/ReplicaSet/web"));

    let mut reset = breakers.clone();
    reset.reset("shop/ReplicaSet/web");
    assert_eq!(reset, Trips::default());
    breakers.expire(at(300 + 30 * 60));
    assert_eq!(breakers, Trips::default());
}
