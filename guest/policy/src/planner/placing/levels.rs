//! Spreads over nodes, on nodes that are yet to come.
//!
//! Where every node has some of a spread's pods, a new one may take as many and the skew. That holds only if the other
//! new nodes get their share too, which is known once all are planned.

use std::collections::BTreeMap;

use crate::planner::fleet::Fleet;
use crate::planner::model::{Rule, RuleKind};
use crate::planner::terms::node_floor;

/// After so many plans that came out uneven, no new node gets a head start.
const MOST_TRIES: u32 = 3;

pub(super) struct Levels {
    rules: BTreeMap<(usize, u32), Rule>,
    tries: u32,
}

impl Levels {
    /// Gives new nodes a head start on each spread of these pods whose floor is above zero.
    pub(super) fn raise(fleet: &mut Fleet<'_, '_>, pods: &[u32]) -> Self {
        let (world, mut rules) = (fleet.world, BTreeMap::new());
        for run in pods.chunk_by(|&a, &b| world.group_of(a) == world.group_of(b)) {
            for rule in world.tenants[world.group_of(run[0])].rules.iter().filter(|rule| rule.weight == 0) {
                if let (RuleKind::Spread { max_skew, .. }, floor @ 1..) = (rule.kind, node_floor(fleet, rule)) {
                    fleet.head_starts.insert(rule.counter, floor);
                    rules.insert((rule.counter, max_skew), *rule);
                }
            }
        }
        Self { rules, tries: 0 }
    }

    /// Whether the planned nodes are level enough. If not, lowers the head starts for another try.
    pub(super) fn hold(&mut self, fleet: &mut Fleet<'_, '_>) -> bool {
        self.tries += 1;
        let mut hold = true;
        for (&(counter, max_skew), rule) in &self.rules {
            let fullest = fleet.planned().map(|host| fleet.tallies[counter].matched(host as u32)).max().unwrap_or(0);
            if fleet.head_start(counter) > 0 && fullest > node_floor(fleet, rule).saturating_add(max_skew) {
                fleet.head_starts.insert(counter, (fullest - max_skew).min(fleet.head_start(counter)) - 1);
                hold = false;
            }
        }
        if hold || self.tries == MOST_TRIES {
            fleet.head_starts.clear();
        }
        hold
    }
}
