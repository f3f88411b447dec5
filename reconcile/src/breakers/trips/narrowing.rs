//! Puts a cap in the snapshot's own terms, so that a policy whose plan it refuses can make one that it allows.
//!
//! Part of a plan may serve few pods, or none of those that spread. And a replacement that is refused in every pass
//! would keep its pool's budget from all other moves.

use bayplan_contract::{Move, Snapshot, keys};

use super::caps::{Caps, our_nodes};

/// Whether the move buys for waiting pods. Such moves come before replacements.
pub(crate) fn is_purchase(step: &Move) -> bool {
    step.removals.is_empty() && !step.launches.is_empty()
}

pub(crate) fn buys_for_waiting(moves: &[Move]) -> bool {
    moves.iter().any(is_purchase)
}

/// The moves that have the first claim on what a cap leaves.
fn foremost(moves: &[Move]) -> impl Iterator<Item = &Move> {
    let for_waiting = buys_for_waiting(moves);
    moves.iter().filter(move |step| !step.launches.is_empty() && step.removals.is_empty() == for_waiting)
}

impl Caps {
    /// If `--max-nodes` would cut the plan short: the snapshot with that cap as each pool's limit.
    pub(crate) fn within_max_nodes(&self, snapshot: &Snapshot, moves: &[Move]) -> Option<Snapshot> {
        let ours = || snapshot.nodes.iter().filter_map(|node| node.pool.as_ref());
        let (left, counts) =
            (self.max_nodes.saturating_sub(ours().count()), foremost(moves).map(|it| it.launches.len()));
        let more = if buys_for_waiting(moves) {
            (1..counts.sum()).contains(&left).then_some(left as i64)?
        } else {
            // A pool's limit does not count the node that is replaced, and the cap does.
            (counts.min()? > left).then_some(left as i64 - 1)?
        };
        let mut limited = snapshot.clone();
        for pool in &mut limited.pools {
            let most = (ours().filter(|name| **name == pool.name).count() as i64 + more).max(0);
            match pool.limits.binary_search_by(|(name, _)| name.as_str().cmp(keys::NODES)) {
                Ok(index) => pool.limits[index].1 = pool.limits[index].1.min(most),
                Err(index) => pool.limits.insert(index, (keys::NODES.to_owned(), most)),
            }
        }
        Some(limited)
    }

    /// If a cap refuses a gang's nodes, and other pods were to share them: the snapshot in which that gang buys nothing.
    pub(crate) fn without_refused_gangs(&self, snapshot: &Snapshot, moves: &[Move]) -> Option<Snapshot> {
        let in_no_gang = |id: &u32| snapshot.groups[snapshot.pods[*id as usize].group as usize].gang().is_none();
        let mut narrowed = None;
        for (step, gang) in moves.iter().filter(|step| is_purchase(step)).filter_map(|step| Some((step, step.gang()?)))
        {
            let price: Option<f64> = step.launches.iter().map(|it| self.price(snapshot, &it.choice)).sum();
            let (nodes, cost) = (our_nodes(snapshot).count(), price.map(|price| price + self.cost_of(snapshot)));
            let has_others = step.launches.iter().flat_map(|launch| &launch.pods).any(in_no_gang);
            if let Some((_, why)) = self.objection(step.launches.len(), nodes, cost, 0).filter(|_| has_others) {
                let groups = narrowed.get_or_insert_with(|| snapshot.clone()).groups.iter_mut();
                let members = groups.filter(|group| group.gang().is_some_and(|it| it.name == gang));
                members.for_each(|group| group.set_buys_nothing(&format!("belongs to {gang}, for which {why}")));
            }
        }
        narrowed
    }

    /// If the caps allow none of the plan's purchases: the snapshot with only the offerings that they allow on sale.
    pub(crate) fn affordable_part(&self, snapshot: &Snapshot, moves: &[Move]) -> Option<Snapshot> {
        let is_full = our_nodes(snapshot).count() >= self.max_nodes && buys_for_waiting(moves);
        let cost = (is_full || self.max_hourly_cost.is_some()).then(|| self.cost_of(snapshot))?;
        let fits = |price: Option<f64>| {
            !is_full && price.or(self.unpriced_cost).is_some_and(|price| self.affords(cost + price))
        };
        foremost(moves).next()?;
        if foremost(moves).any(|step| fits(step.launches.iter().map(|it| self.price(snapshot, &it.choice)).sum())) {
            return None;
        }
        let mut part = snapshot.clone();
        let offerings = part.instance_types.iter_mut().flat_map(|each| &mut each.offerings);
        offerings.for_each(|offering| offering.available &= fits(offering.price));
        Some(part)
    }
}
