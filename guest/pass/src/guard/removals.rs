//! Whether a node may be given back.

use bayplan_contract::internal::{count_node, is_expendable, is_job_over};
use bayplan_contract::words::cause;
use bayplan_contract::{Node, Removal, amount, keys};

use super::refusal::{Checked, refuse};
use super::usage::{Usage, is_leaving};

const CAUSES: [&str; 6] =
    [cause::EMPTY, cause::UNDERUTILIZED, cause::DRIFTED, cause::EXPIRED, cause::UNHEALTHY, cause::RELEASED];

impl Usage<'_> {
    /// Checks and enters a removal, before the rest of its move.
    pub(super) fn remove(&mut self, removal: &Removal) -> Checked {
        let (index, node) = self.node(&removal.node)?;
        let (name, released) = (&node.name, removal.cause == cause::RELEASED);
        if !CAUSES.contains(&removal.cause.as_str()) {
            refuse!(Unknown, "the cause {:?} for removing {name} is none of {}", removal.cause, CAUSES.join(", "));
        }
        let Some(pool_name) = &node.pool else { refuse!(Ownership, "node {name} is not ours") };
        if self.nodes[index].removed || (is_leaving(node) && !released) {
            refuse!(Conflict, "node {name} is already leaving");
        }
        if self.nodes[index].requested.is_some() {
            refuse!(Conflict, "node {name} is removed, but an earlier move places pods on it");
        }
        if let Some(why) = &node.protected {
            refuse!(Protected, "node {name} must stay: it {why}");
        }
        if removal.cause == cause::UNHEALTHY && node.failing_conditions().next().is_none() {
            refuse!(Unjustified, "node {name} is removed as unhealthy, but has no failing condition");
        }
        match &node.slice {
            Some(slice) if !released => refuse!(Slice, "node {name} is a host of slice {slice}, which only goes whole"),
            None if released => refuse!(Slice, "node {name} is released, but is no host of a slice"),
            _ => {}
        }

        let pool = self.pool_indexes.get(pool_name.as_str()).copied();
        if !self.job_is_over(node) {
            if !self.overrides_pods(node, removal) {
                self.check_residents(index, node)?;
            }
            let busy = self.movable_pods(index).next().is_some();
            if busy && removal.cause == cause::EMPTY {
                refuse!(Unjustified, "node {name} is removed as empty, but has pods that would have to move");
            }
            if busy && pool.is_none() {
                refuse!(Protected, "node {name} must stay: it is busy, and its pool {pool_name} no longer exists");
            }
        }

        self.check_unsplit(index, removal)?;
        self.nodes.edit(index).removed = true;
        let Some(pool) = pool.filter(|_| !is_leaving(node)) else { return Ok(()) };
        let entry = self.pools.edit(pool);
        count_node(&mut entry.settled, &node.capacity, -1);
        entry.spare -= i64::from(self.nodes[index].is_spare);
        for (budget, left) in self.snapshot.pools[pool].budgets.iter().zip(&mut entry.budgets) {
            if !released && (budget.causes.is_empty() || budget.causes.contains(&removal.cause)) {
                let Some(rest) = left.checked_sub(1) else {
                    refuse!(Budget, "removing {name} exceeds pool {pool_name}'s budget of {} now", budget.allowed)
                };
                *left = rest;
            }
        }
        Ok(())
    }

    /// Checks what a removal leaves behind, once its move's launches and placements are entered.
    pub(super) fn check_aftermath(&self, removal: &Removal) -> Checked {
        let (index, node) = self.node(&removal.node)?;
        // Where protection does not hold, neither a pod that will not come back nor one that cannot be placed does.
        let is_lost =
            |id: u32| self.overrides_pods(node, removal) && self.pod(id).is_ok_and(|(_, it)| !it.can_be_planned());
        let stranded = self.movable_pods(index).filter(|&id| !self.claimed[id as usize] && !is_lost(id)).count();
        if stranded > 0 && removal.cause != cause::RELEASED {
            refuse!(Stranded, "node {} is removed, but {stranded} of its pods would have nowhere to go", node.name);
        }
        if let Some(&pool) = node.pool.as_deref().and_then(|name| self.pool_indexes.get(name)) {
            let (left, pool) = (amount(&self.pools[pool].settled, keys::NODES), &self.snapshot.pools[pool]);
            if left < pool.min_nodes.into() {
                let (name, least) = (&node.name, pool.min_nodes);
                refuse!(Limit, "removing {name} would take pool {} under its minimum of {least} nodes", pool.name);
            }
        }
        Ok(())
    }

    fn overrides_pods(&self, node: &Node, removal: &Removal) -> bool {
        let pool = node.pool.as_deref().and_then(|name| self.pool_indexes.get(name));
        node.overrides_pods(&removal.cause, pool.map(|&pool| &self.snapshot.pools[pool]))
    }

    /// Whether the node hosts a slice whose JobSet no longer runs, so that its pods have nothing to lose.
    fn job_is_over(&self, node: &Node) -> bool {
        let slice = node.slice.as_deref().and_then(|name| self.slices.get(name));
        slice.is_some_and(|slice| is_job_over(slice.owner))
    }

    fn movable_pods(&self, node: usize) -> impl Iterator<Item = u32> {
        let movable = |id: &u32| {
            self.pod(*id).is_ok_and(|(pod, it)| !pod.terminating && !it.node_bound && !is_expendable(it.shape.priority))
        };
        self.residents[node].iter().copied().filter(movable)
    }

    fn check_residents(&self, index: usize, node: &Node) -> Checked {
        let name = &node.name;
        for &id in &self.residents[index] {
            let (pod, group) = self.pod(id)?;
            let namespace = &group.namespace;
            if let Some(why) = &group.protected {
                refuse!(Protected, "node {name} must stay: it has a pod in {namespace} that {why}");
            }
            if pod.terminating || group.node_bound {
                continue;
            }
            if let Some(constraint) = group.shape.unmodelled.first() {
                refuse!(Protected, "node {name} must stay: a pod in {namespace} has an unmodelled {constraint}");
            }
            // One eviction is enough: the API server paces the rest as the pods come back.
            let budgets = group.disruption_budgets.iter();
            for budget in budgets.filter_map(|&budget| self.snapshot.disruption_budgets.get(budget as usize)) {
                if budget.allowed == 0 && (pod.ready || !budget.unready_evictable) {
                    refuse!(Budget, "node {name} must stay: disruption budget {} allows no eviction", budget.name);
                }
            }
        }
        Ok(())
    }
}
