//! Which waiting pods wait for which: a *follower* has a required affinity that counts a *leader*.

use std::collections::BTreeMap;

use super::Demand;
use crate::planner::model::{Rule, RuleKind, World};

/// The demands on both sides of one counter, as indexes.
#[derive(Default)]
pub(super) struct Tie {
    pub(super) leaders: Vec<usize>,
    pub(super) followers: Vec<usize>,
}

pub(super) fn required<'w>(world: &'w World<'_>, group: usize) -> impl Iterator<Item = &'w Rule> + use<'w> {
    world.tenants[group].rules.iter().filter(|rule| rule.kind == RuleKind::Affinity && rule.weight == 0)
}

/// By counter: the ties on one node, or else those above the node level.
pub(super) fn among(world: &World<'_>, demands: &[Demand], per_node: bool) -> BTreeMap<usize, Tie> {
    let mut ties = BTreeMap::<usize, Tie>::new();
    for (index, demand) in demands.iter().enumerate() {
        for rule in required(world, demand.group).filter(|rule| world.counters[rule.counter].per_node() == per_node) {
            ties.entry(rule.counter).or_default().followers.push(index);
        }
    }
    let is_needed = !ties.is_empty();
    for (index, demand) in demands.iter().enumerate().take_while(|_| is_needed) {
        for counter in &world.tenants[demand.group].marks {
            ties.get_mut(counter).into_iter().for_each(|tie| tie.leaders.push(index));
        }
    }
    ties
}
