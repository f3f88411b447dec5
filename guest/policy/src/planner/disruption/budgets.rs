//! What is left of the pools' node budgets and the pods' disruption budgets in this pass.

use super::candidates::Candidate;
use crate::planner::model::World;

#[derive(Clone)]
pub(super) struct Budgets {
    /// By pool, then by its budget.
    nodes: Vec<Vec<u32>>,
    /// By pool: how many nodes it has above its minimum.
    above_minimum: Vec<u32>,
    /// By disruption budget.
    evictions: Vec<u32>,
}

impl Budgets {
    pub(super) fn new(world: &World<'_>) -> Self {
        let (snapshot, leaving) = (world.snapshot, bayplan_contract::words::phase::LEAVING);
        let above_minimum = |pool: &bayplan_contract::Pool| {
            let staying =
                snapshot.nodes.iter().filter(|node| node.pool.as_ref() == Some(&pool.name) && node.phase != leaving);
            // A pool that is kept up to its minimum may have a node replaced even there.
            if pool.min_nodes > pool.least_nodes() {
                (staying.count() as u32).saturating_sub(pool.min_nodes)
            } else {
                u32::MAX
            }
        };
        Self {
            nodes: snapshot
                .pools
                .iter()
                .map(|pool| pool.budgets.iter().map(|budget| budget.allowed).collect())
                .collect(),
            above_minimum: snapshot.pools.iter().map(above_minimum).collect(),
            evictions: snapshot.disruption_budgets.iter().map(|budget| budget.allowed).collect(),
        }
    }

    /// The indexes of the budgets of a candidate's pool that cover its cause.
    fn covering(world: &World<'_>, pool: usize, cause: &str) -> impl Iterator<Item = usize> {
        let budgets = world.snapshot.pools[pool].budgets.iter().enumerate();
        budgets
            .filter(move |(_, budget)| budget.causes.is_empty() || budget.causes.iter().any(|each| each == cause))
            .map(|(index, _)| index)
    }

    /// The disruption budgets that evicting a candidate's pods draws on, once for each pod.
    fn drawn_on(world: &World<'_>, candidate: &Candidate) -> impl Iterator<Item = usize> {
        candidate.pods.iter().filter(|_| !candidate.overrides_pods).flat_map(|&pod| {
            let pod = &world.snapshot.pods[pod as usize];
            let budgets = world.group(pod.group as usize).disruption_budgets.iter().map(|&budget| budget as usize);
            budgets.filter(|&budget| pod.ready || !world.snapshot.disruption_budgets[budget].unready_evictable)
        })
    }

    /// Why the candidate may not go now, as a phrase that follows "it".
    pub(super) fn objection(&self, world: &World<'_>, candidate: &Candidate) -> Option<String> {
        if let Some(pool) = candidate.pool {
            let name = &world.snapshot.pools[pool].name;
            if self.above_minimum[pool] == 0 {
                return Some(format!("is needed for the minimum size of pool {name}"));
            }
            if Self::covering(world, pool, candidate.cause).any(|budget| self.nodes[pool][budget] == 0) {
                return Some(format!("has to wait for room in the budget of pool {name}"));
            }
        }
        let spent = Self::drawn_on(world, candidate).find(|&budget| self.evictions[budget] == 0)?;
        Some(format!(
            "runs a pod whose disruption budget {} allows no eviction now",
            world.snapshot.disruption_budgets[spent].name
        ))
    }

    pub(super) fn spend_node(&mut self, world: &World<'_>, candidate: &Candidate) {
        if let Some(pool) = candidate.pool {
            self.above_minimum[pool] -= 1;
            Self::covering(world, pool, candidate.cause).for_each(|budget| self.nodes[pool][budget] -= 1);
        }
    }

    /// One move may need more evictions than a budget allows at once, since the API server paces them. The next must wait.
    pub(super) fn spend_evictions(&mut self, world: &World<'_>, candidate: &Candidate) {
        Self::drawn_on(world, candidate)
            .for_each(|budget| self.evictions[budget] = self.evictions[budget].saturating_sub(1));
    }
}
