//! The planner, run natively on snapshots. Every plan here must also pass the host's guard.

mod daemons;
mod giving_back;
mod hurdles;
mod packing;
mod pools;
mod properties;
mod random_cluster;
mod rules;
mod scheduler_model;
mod slices;
mod ties;

use bayplan_contract::{Decisions, NodeRule, Requirement, Snapshot, TopologyRule, keys};
use bayplan_policy::testing::{
    InstanceTypeBuilder, SnapshotBuilder, call, instance_type, launches, removals, snapshot,
};
use bayplan_policy::{DefaultPolicy, Policy};

const ZONES: [&str; 3] = ["a", "b", "c"];

/// `cN` has N cores, and larger ones cost a little more a core.
fn machine(cores: i64) -> InstanceTypeBuilder {
    let price = cores as f64 * (0.05 + 0.0005 * cores as f64);
    let bare = instance_type(&format!("c{cores}"), cores, 2 * cores);
    ZONES.iter().fold(bare, |machine, zone| machine.offering(zone, "on-demand", price))
}

fn catalog() -> SnapshotBuilder {
    [2, 4, 8, 16].into_iter().fold(snapshot(), |snapshot, cores| snapshot.instance_type(machine(cores)))
}

#[track_caller]
fn plan(snapshot: &Snapshot) -> Decisions {
    let decisions = DefaultPolicy {}.plan(&call(), snapshot);
    let refused = bayplan_pass::guard(snapshot, decisions.clone()).refused;
    assert!(refused.is_empty(), "{refused:?}");
    decisions
}

fn sorted(items: impl Iterator<Item = String>) -> Vec<String> {
    let mut items: Vec<String> = items.collect();
    items.sort();
    items
}

fn types(decisions: &Decisions) -> Vec<String> {
    sorted(launches(decisions).iter().map(|launch| launch.choice.instance_type.clone()))
}

fn zones(decisions: &Decisions) -> Vec<String> {
    sorted(launches(decisions).iter().map(|launch| launch.choice.zone.clone()))
}

fn removed(decisions: &Decisions) -> Vec<String> {
    sorted(removals(decisions).iter().map(|removal| format!("{} {}", removal.node, removal.cause)))
}

fn placed(decisions: &Decisions) -> Vec<(&str, &[u32])> {
    let placements = decisions.moves.iter().flat_map(|step| &step.placements);
    placements.map(|placement| (placement.node.as_str(), &placement.pods[..])).collect()
}

/// Gives `group` a rule that counts the pods of `counted`.
fn add_rule<'a>(
    snapshot: &'a mut Snapshot,
    group: usize,
    kind: &str,
    key: &str,
    counted: usize,
) -> &'a mut TopologyRule {
    snapshot.selectors = (0..snapshot.groups.len()).map(|group| format!("app={group}")).collect();
    snapshot.groups[counted].selected_by = vec![counted as u32];
    let (kind, key, selector) = (kind.into(), key.into(), counted as u32);
    let rules = &mut snapshot.groups[group].shape.topology;
    rules.push(TopologyRule { kind, key, selector, max_skew: 1, honor_affinity: true, ..TopologyRule::default() });
    rules.last_mut().unwrap()
}

fn in_zone(zone: &str, weight: u32) -> NodeRule {
    let requirement = Requirement { key: keys::ZONE.into(), operator: "In".into(), values: vec![zone.into()] };
    NodeRule { source: "node affinity".into(), terms: vec![vec![requirement]], weight }
}
