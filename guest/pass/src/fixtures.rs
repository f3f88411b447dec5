//! Small snapshots and moves for this crate's tests.

use bayplan_contract::words::{cause, phase};
use bayplan_contract::*;

pub(crate) fn amounts(list: &[(&str, i64)]) -> Resources {
    list.iter().map(|(name, amount)| ((*name).to_owned(), *amount)).collect()
}

pub(crate) fn pairs(list: &[(&str, &str)]) -> Pairs {
    list.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect()
}

pub(crate) fn cores(count: i64) -> Resources {
    amounts(&[("cpu", count * 1000)])
}

pub(crate) fn is(key: &str, value: &str) -> Requirement {
    Requirement { key: key.into(), operator: "In".into(), values: vec![value.into()] }
}

/// The pool `main`, the types `c2` and `c4` in zones `a` and `b`, nodes of the pool as (name, cores),
/// and pods as (cores, node), each in a group of its own.
pub(crate) fn cluster(nodes: &[(&str, i64)], pods: &[(i64, Option<u32>)]) -> Snapshot {
    let instance_type = |size: i64| {
        let price = Some(size as f64 / 20.0);
        let offering =
            |zone: &str| Offering { zone: zone.into(), capacity_type: "spot".into(), price, available: true };
        let (capacity, allocatable, offerings) = (cores(size), cores(size), vec![offering("a"), offering("b")]);
        InstanceType { name: format!("c{size}"), capacity, allocatable, offerings, ..InstanceType::default() }
    };
    let node = |&(name, size): &(&str, i64)| Node {
        name: name.into(),
        capacity: cores(size),
        allocatable: cores(size),
        phase: phase::RUNNING.into(),
        pool: Some("main".into()),
        ..Node::default()
    };
    let group = |&(size, _): &(i64, _)| PodGroup {
        namespace: "shop".into(),
        shape: Shape { requests: cores(size), ..Shape::default() },
        ..PodGroup::default()
    };
    let pod = |(&(_, node), group): (&(_, Option<u32>), u32)| Pod { group, node, ready: true, ..Pod::default() };
    Snapshot {
        groups: pods.iter().map(group).collect(),
        pods: pods.iter().zip(0..).map(pod).collect(),
        nodes: nodes.iter().map(node).collect(),
        pools: vec![Pool { name: "main".into(), ..Pool::default() }],
        instance_types: vec![instance_type(2), instance_type(4)],
        ..Snapshot::default()
    }
}

pub(crate) fn choice(instance_type: &str, zone: &str) -> Choice {
    Choice { instance_type: instance_type.into(), zone: zone.into(), capacity_type: "spot".into() }
}

pub(crate) fn launch(instance_type: &str, pods: &[u32]) -> Launch {
    Launch { pool: "main".into(), choice: choice(instance_type, "a"), pods: pods.to_vec(), ..Launch::default() }
}

pub(crate) fn buy(instance_type: &str, pods: &[u32]) -> Move {
    Move { launches: vec![launch(instance_type, pods)], ..Move::default() }
}

pub(crate) fn place(node: &str, pods: &[u32]) -> Move {
    Move { placements: vec![Placement { node: node.into(), pods: pods.to_vec() }], ..Move::default() }
}

pub(crate) fn remove(node: &str, cause: &str) -> Move {
    let removal = Removal { node: node.into(), cause: cause.into(), reason: String::new() };
    Move { removals: vec![removal], ..Move::default() }
}

/// Removes an underutilized node, and places pods on others.
pub(crate) fn drain(node: &str, destinations: &[(&str, &[u32])]) -> Move {
    let placements = destinations.iter().flat_map(|(node, pods)| place(node, pods).placements).collect();
    Move { placements, ..remove(node, cause::UNDERUTILIZED) }
}
