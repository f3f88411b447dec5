//! How much more each pool may launch.

use bayplan_contract::internal::counts_against;
use bayplan_contract::keys;

use super::model::World;

pub(super) struct Limits<'w, 'a> {
    world: &'w World<'a>,
    /// By pool: what is left of each of its limits.
    headroom: Vec<Vec<i64>>,
}

impl<'w, 'a> Limits<'w, 'a> {
    pub(super) fn new(world: &'w World<'a>) -> Self {
        let snapshot = world.snapshot;
        let of_pool = |pool: &bayplan_contract::Pool| {
            let left = |(name, limit): &(String, i64)| {
                let nodes = snapshot.nodes.iter().filter(|node| node.pool.as_ref() == Some(&pool.name));
                nodes.fold(*limit, |left, node| left.saturating_sub(counts_against(&node.capacity, name)))
            };
            pool.limits.iter().map(left).collect()
        };
        Self { world, headroom: snapshot.pools.iter().map(of_pool).collect() }
    }

    pub(super) fn any(&self) -> bool {
        self.headroom.iter().any(|limits| !limits.is_empty())
    }

    fn claims(&self, offer: usize) -> impl Iterator<Item = i64> + use<'w, 'a> {
        let offer = &self.world.sites.offers[offer];
        offer.pool.limits.iter().map(|(name, _)| counts_against(&offer.instance_type.capacity, name))
    }

    /// Counts `nodes` more of `offer` against its pool's limits.
    pub(super) fn claim(&mut self, offer: usize, nodes: i64) {
        let claims = self.claims(offer);
        for (left, claim) in self.headroom[self.world.facts[offer].pool].iter_mut().zip(claims) {
            *left = left.saturating_sub(claim.saturating_mul(nodes));
        }
    }

    /// Counts an existing node out of its pool's limits as it leaves, or with -1 in again.
    pub(super) fn release(&mut self, node: usize, nodes: i64) {
        let node = &self.world.snapshot.nodes[node];
        for (pool, headroom) in self.world.snapshot.pools.iter().zip(&mut self.headroom) {
            for ((name, _), left) in pool.limits.iter().zip(headroom).filter(|_| node.pool.as_ref() == Some(&pool.name))
            {
                *left = left.saturating_add(counts_against(&node.capacity, name).saturating_mul(nodes));
            }
        }
    }

    /// The limit that `nodes` more of `offer` would exceed, as an index into its pool's.
    pub(super) fn exceeded(&self, offer: usize, nodes: i64) -> Option<usize> {
        let headroom = &self.headroom[self.world.facts[offer].pool];
        self.claims(offer).zip(headroom).position(|(claim, left)| claim.saturating_mul(nodes) > *left)
    }

    pub(super) fn allow(&self, offer: usize) -> bool {
        self.exceeded(offer, 1).is_none()
    }

    /// Whether launching all these offers would take a pool past its limit on nodes, of which it has some left.
    pub(super) fn are_too_many(&self, offers: impl Iterator<Item = usize> + Clone) -> bool {
        self.world.snapshot.pools.iter().zip(&self.headroom).enumerate().any(|(index, (pool, headroom))| {
            let left = pool.limits.iter().zip(headroom).find(|((name, _), left)| name == keys::NODES && **left > 0);
            let count = || offers.clone().filter(|&offer| self.world.facts[offer].pool == index).count() as i64;
            left.is_some_and(|(_, left)| count() > *left)
        })
    }

    /// Whether a planned node may become `to`, another offer of its pool.
    pub(super) fn allow_swap(&self, from: usize, to: usize) -> bool {
        let growth = self.claims(to).zip(self.claims(from)).map(|(to, from)| to.saturating_sub(from));
        growth.zip(&self.headroom[self.world.facts[to].pool]).all(|(growth, left)| growth <= *left)
    }
}
