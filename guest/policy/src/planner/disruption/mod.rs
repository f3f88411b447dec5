//! Gives capacity back. Each move is tried on the fleet by placing the pods as if they were waiting.
//!
//! Every move for cost lowers the fleet's cost by a margin, so the fleet cannot oscillate. A node that
//! takes pods in a pass is not removed in that pass.

mod budgets;
mod candidates;
mod causes;
mod hurdles;
mod trial;

use std::collections::VecDeque;

use bayplan_contract::words::{cause, phase};

use super::fleet::Fleet;
use super::outcome::Outcome;
use budgets::Budgets;
use candidates::{Appraiser, Candidate};
use trial::Failure;

/// In ranking nodes, the share of their pods that is taken to find no room on the others.
const NEEDS_NEW_NODES: f64 = 0.7;
/// How many of the most promising nodes are repacked together. The batch that gains most is taken.
const BATCHES: [usize; 4] = [12, 4, 2, 1];
/// For each unit of effort: how many repackings a pass may try, and how many hosts it may look at.
const REPACKINGS_PER_EFFORT: u32 = 8;
const STEPS_PER_EFFORT: u64 = 2_000_000;
/// When a pass cannot try every node, it starts part of its search at a place that moves this often.
const ROTATION_MILLISECONDS: i64 = 10_000;

struct Shrinker<'f, 'w, 'a> {
    fleet: &'f mut Fleet<'w, 'a>,
    outcome: &'f mut Outcome,
    budgets: Budgets,
    /// The value of `fleet.steps` at which the search for savings ends.
    limit: u64,
    /// What the commitments covered when the present trial began.
    covered: f64,
}

/// `busy` says, by node, whether this pass has other plans for it.
pub(super) fn plan(fleet: &mut Fleet<'_, '_>, busy: &[bool], outcome: &mut Outcome) {
    let (world, nodes) = (fleet.world, &fleet.world.snapshot.nodes);
    let (mut found, mut about_to_go) = (Vec::new(), Vec::new());
    for (index, pods) in
        candidates::residents(world).into_iter().enumerate().filter(|(index, _)| nodes[*index].slice.is_none())
    {
        about_to_go.extend(candidates::is_about_to_go(world, index, &pods).then_some(index));
        match candidates::assess(world, index, pods, outcome) {
            Ok(candidate) if !busy[index] || candidate.cause == cause::UNHEALTHY && candidate.pods.is_empty() => {
                found.push(candidate)
            }
            Ok(candidate) => outcome.keep_node(&nodes[index].name, candidate.due(), || {
                "has pods about to come to it or be evicted from it".into()
            }),
            Err(why) => {
                // Pods that were moved to it would soon be moved again.
                let due = causes::due(world, &nodes[index], outcome);
                fleet.hosts[index].open &= !(nodes[index].is_held() && matches!(due, Ok(Some(_))));
                let due =
                    due.unwrap_or_else(|_| causes::sickness(&nodes[index], outcome).map(|it| (cause::UNHEALTHY, it)));
                let due = due.as_ref().filter(|_| nodes[index].phase == phase::RUNNING);
                outcome.keep_node(&nodes[index].name, due.map(|(cause, why)| (*cause, why.as_str())), || why);
            }
        }
    }
    candidates::keep_to_sizes(world, &mut found, outcome);
    if found.is_empty() {
        return;
    }
    let (mut compelled, optional): (Vec<_>, Vec<_>) = found.into_iter().partition(|each| each.compulsion.is_some());
    compelled.sort_by_key(|candidate| (candidate.cause != cause::UNHEALTHY, nodes[candidate.node].created_at));
    // These go last, once the pods of metered nodes have had the chance to move in.
    let (prepaid, optional) = optional.into_iter().partition(|each| nodes[each.node].is_prepaid());
    let optional = rank(fleet, &compelled, optional, outcome);
    let limit = fleet.steps + STEPS_PER_EFFORT * u64::from(world.settings.effort.max(1));
    let mut shrinker = Shrinker { fleet, outcome, budgets: Budgets::new(world), limit, covered: 0.0 };
    shrinker.replace_compelled(compelled);
    // Waiting for it to go saves as much as emptying another node into it, and evicts nothing.
    for index in about_to_go.into_iter().filter(|index| !busy[*index]) {
        let host = &mut shrinker.fleet.hosts[index];
        host.open &= !host.arrivals.is_empty();
    }
    let left = shrinker.delete(optional);
    shrinker.replace_for_less(left);
    for candidate in shrinker.delete(prepaid) {
        shrinker.stays(&candidate, || "is paid for, and holds headroom or its pool's minimum".to_owned());
    }
}

/// Orders candidates by what they promise for the harm that they do, and has the fleet fill nodes in the opposite order.
fn rank(
    fleet: &mut Fleet<'_, '_>,
    compelled: &[Candidate],
    mut optional: Vec<Candidate>,
    outcome: &mut Outcome,
) -> Vec<Candidate> {
    let (world, nodes) = (fleet.world, &fleet.world.snapshot.nodes);
    let appraiser = Appraiser::new(world);
    let (harms, mut promise) = (hurdles::set(world, &appraiser, &mut optional, outcome), vec![f64::MIN; nodes.len()]);
    for candidate in &optional {
        let (node, efficiency) = (&nodes[candidate.node], appraiser.efficiency(fleet, candidate));
        let at_stake = node.commitment().map(|name| -fleet.limits.commitments.marginal(Some(name), -candidate.cost));
        let saving = at_stake.unwrap_or(candidate.cost) * (1.0 - NEEDS_NEW_NODES * efficiency);
        promise[candidate.node] = (saving + 1e-6) / (harms[candidate.node] + 1e-12);
    }
    // Pods move only to nodes that are up and mean to stay.
    for (index, host) in fleet.hosts.iter_mut().enumerate() {
        host.open &=
            nodes.get(index).is_some_and(|node| node.phase == phase::RUNNING && !causes::expires_soon(world, node));
    }
    compelled.iter().for_each(|candidate| fleet.hosts[candidate.node].open = false);
    fleet.order.retain(|&node| fleet.hosts[node].open);
    fleet.order.sort_by(|&a, &b| promise[a].total_cmp(&promise[b]));
    optional.sort_by(|a, b| promise[b.node].total_cmp(&promise[a.node]));
    optional
}

impl Shrinker<'_, '_, '_> {
    fn stays(&mut self, candidate: &Candidate, why: impl FnOnce() -> String) {
        let name = &self.fleet.world.snapshot.nodes[candidate.node].name;
        self.outcome.keep_node(name, candidate.due(), why);
    }

    /// Whether a candidate can still go in this pass. If not, says why.
    fn is_free(&mut self, candidate: &Candidate) -> bool {
        let receiving = || self.fleet.is_receiving(candidate.node).then(|| "takes pods from nodes that go".to_owned());
        let objection = self.budgets.objection(self.fleet.world, candidate).or_else(receiving);
        objection.map(|why| self.stays(candidate, || why)).is_none()
    }

    fn replace_compelled(&mut self, candidates: Vec<Candidate>) {
        // Replacements that may never come must not take the budget from those that will.
        let has_doubts = self.fleet.world.facts.iter().any(|facts| facts.tier.doubt > 0);
        let (doubted, sure): (Vec<_>, Vec<_>) = candidates.iter().partition(|it| has_doubts && self.needs_doubted(it));
        for candidate in sure.into_iter().chain(doubted) {
            if self.is_free(candidate)
                && let Err(failure) = self.try_replacing(&[candidate])
            {
                self.stays(candidate, || failure.to_string());
            }
        }
    }

    /// Removes the nodes whose pods fit on others, and returns the rest.
    fn delete(&mut self, candidates: Vec<Candidate>) -> VecDeque<Candidate> {
        let mut left = VecDeque::new();
        for candidate in candidates {
            let affordable =
                self.fleet.steps < self.limit || candidate.pods.is_empty() || self.is_asked_about(&candidate);
            if self.is_free(&candidate) && !(affordable && self.try_deleting(&candidate).is_ok()) {
                left.push_back(candidate);
            }
        }
        left
    }

    fn is_asked_about(&self, candidate: &Candidate) -> bool {
        self.outcome.is_asked_about(&self.fleet.world.snapshot.nodes[candidate.node].name)
    }

    fn replace_for_less(&mut self, mut queue: VecDeque<Candidate>) {
        let world = self.fleet.world;
        let allowed = REPACKINGS_PER_EFFORT * world.settings.effort.max(1);
        let (mut tried, mut rotated) = (0, false);
        while tried < allowed {
            if tried > allowed / 2 && !std::mem::replace(&mut rotated, true) && queue.len() > allowed as usize {
                let turn = (world.now / ROTATION_MILLISECONDS).unsigned_abs().wrapping_mul(u64::from(allowed / 8));
                queue.rotate_left((turn % queue.len() as u64) as usize);
            }
            let Some(head) = queue.pop_front() else { return };
            if !self.is_free(&head) {
                continue;
            }
            let batch = self.batch(&head, &queue);
            let mut sizes = BATCHES.map(|size| size.min(batch.len())).to_vec();
            sizes.dedup();
            tried += sizes.len() as u32;
            let result = self.try_replacing_best(sizes.iter().map(|&size| &batch[..size]));
            match result {
                Ok(gone) if gone.contains(&head.node) => queue.retain(|candidate| !gone.contains(&candidate.node)),
                Ok(gone) => {
                    queue.retain(|candidate| !gone.contains(&candidate.node));
                    queue.push_front(head);
                }
                Err(failure) => self.stays(&head, || failure.to_string()),
            }
        }
        queue.retain(|candidate| self.is_asked_about(candidate));
        for candidate in &queue {
            if self.is_free(candidate) {
                let failure = self.rehearse(&[candidate]).err().unwrap_or(Failure::Untried);
                self.stays(candidate, || failure.to_string());
            }
        }
    }

    /// `head` and the next candidates that the budgets would let go with it.
    fn batch<'c>(&self, head: &'c Candidate, queue: &'c VecDeque<Candidate>) -> Vec<&'c Candidate> {
        let (world, mut budgets) = (self.fleet.world, self.budgets.clone());
        let next = queue.iter().take(8 * BATCHES[0]).filter(|each| each.priced == head.priced);
        let joins = |candidate: &&Candidate| {
            let free = !self.fleet.is_receiving(candidate.node) && budgets.objection(world, candidate).is_none();
            if free {
                budgets.spend_node(world, candidate);
            }
            free
        };
        [head].into_iter().chain(next).filter(joins).take(BATCHES[0]).collect()
    }
}
