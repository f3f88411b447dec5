//! How much more each pool may launch.

use std::cell::{Ref, RefCell};

use bayplan_contract::internal::counts_against;
use bayplan_contract::keys;
use rustc_hash::FxHashMap;

use super::bits::Bits;
use super::model::World;

pub(super) struct Limits<'w, 'a> {
    world: &'w World<'a>,
    /// By pool: what is left of each of its limits.
    headroom: Vec<Vec<i64>>,
    /// By pool: the most that any of its offers counts against each.
    largest: Vec<Vec<i64>>,
    /// What offers count against their pool's limits, end to end, and by offer where its own start.
    claims: Vec<i64>,
    starts: Vec<u32>,
    reach: RefCell<Reach>,
}

/// The offers of which one more may be launched.
struct Reach {
    offers: Bits,
    /// The pools whose headroom has changed since that was worked out.
    stale: Vec<usize>,
    /// The pools that have an offer out of reach.
    tight: Vec<usize>,
}

impl<'w, 'a> Limits<'w, 'a> {
    pub(super) fn new(world: &'w World<'a>) -> Self {
        let pools = &world.snapshot.pools;
        let of_pool = |pool: &bayplan_contract::Pool| {
            let left = |(name, limit): &(String, i64)| {
                let nodes = world.snapshot.nodes.iter().filter(|node| node.pool.as_ref() == Some(&pool.name));
                nodes.fold(*limit, |left, node| left.saturating_sub(counts_against(&node.capacity, name)))
            };
            pool.limits.iter().map(left).collect()
        };
        let mut largest: Vec<Vec<i64>> = pools.iter().map(|pool| vec![0; pool.limits.len()]).collect();
        let (mut claims, mut known) = (Vec::new(), FxHashMap::default());
        let start = |(offer, facts): (&crate::Offer<'_>, &super::model::OfferFacts)| {
            if offer.pool.limits.is_empty() {
                return 0;
            }
            *known.entry((facts.pool, facts.instance_type)).or_insert_with(|| {
                let (start, capacity) = (claims.len(), offer.capacity());
                claims.extend(offer.pool.limits.iter().map(|(name, _)| counts_against(&capacity, name)));
                largest[facts.pool].iter_mut().zip(&claims[start..]).for_each(|(most, it)| *most = *it.max(most));
                start as u32
            })
        };
        let starts = world.sites.offers.iter().zip(&world.facts).map(start).collect();
        let reach =
            Reach { offers: Bits::full(world.facts.len()), stale: (0..pools.len()).collect(), tight: Vec::new() };
        Self { world, headroom: pools.iter().map(of_pool).collect(), largest, claims, starts, reach: reach.into() }
    }

    /// The offers of which one more may be launched, unless that is all of them.
    pub(super) fn reach(&self) -> Option<Ref<'_, Bits>> {
        if !self.reach.borrow().stale.is_empty() {
            let Reach { offers, stale, tight } = &mut *self.reach.borrow_mut();
            for pool in stale.drain(..) {
                let was_tight = tight.extract_if(.., |each| *each == pool).count() > 0;
                let is_tight = self.largest[pool].iter().zip(&self.headroom[pool]).any(|(most, left)| most > left);
                tight.extend(is_tight.then_some(pool));
                for offer in self.world.offers_of_pool[pool].iter().take_while(|_| was_tight || is_tight) {
                    if self.allow(offer) { offers.insert(offer) } else { offers.remove(offer) }
                }
            }
        }
        Ref::filter_map(self.reach.borrow(), |reach| (!reach.tight.is_empty()).then_some(&reach.offers)).ok()
    }

    /// The cheapest of `offers` that holds `need` and is within its pool's limits.
    pub(super) fn cheapest_fit(&self, need: &[i64], offers: &Bits) -> Option<usize> {
        let reach = self.reach();
        offers.iter_and(reach.as_deref().unwrap_or(offers)).find(|&offer| self.world.holds(offer, need))
    }

    fn claims(&self, offer: usize) -> &[i64] {
        &self.claims[self.starts[offer] as usize..][..self.headroom[self.world.facts[offer].pool].len()]
    }

    fn note_change(&mut self, pool: usize) {
        let stale = &mut self.reach.get_mut().stale;
        stale.extend((!self.headroom[pool].is_empty() && !stale.contains(&pool)).then_some(pool));
    }

    /// Counts `nodes` more of `offer` against its pool's limits.
    pub(super) fn claim(&mut self, offer: usize, nodes: i64) {
        let pool = self.world.facts[offer].pool;
        for (left, claim) in self.headroom[pool].iter_mut().zip(&self.claims[self.starts[offer] as usize..]) {
            *left = left.saturating_sub(claim.saturating_mul(nodes));
        }
        self.note_change(pool);
    }

    /// Counts an existing node out of its pool's limits as it leaves, or with -1 in again.
    pub(super) fn release(&mut self, node: usize, nodes: i64) {
        let (node, pools) = (&self.world.snapshot.nodes[node], &self.world.snapshot.pools);
        let Some(pool) = pools.iter().position(|pool| node.pool.as_ref() == Some(&pool.name)) else { return };
        for ((name, _), left) in pools[pool].limits.iter().zip(&mut self.headroom[pool]) {
            *left = left.saturating_add(counts_against(&node.capacity, name).saturating_mul(nodes));
        }
        self.note_change(pool);
    }

    /// The limit that `nodes` more of `offer` would exceed, as an index into its pool's.
    pub(super) fn exceeded(&self, offer: usize, nodes: i64) -> Option<usize> {
        let headroom = &self.headroom[self.world.facts[offer].pool];
        self.claims(offer).iter().zip(headroom).position(|(claim, left)| claim.saturating_mul(nodes) > *left)
    }

    pub(super) fn allow(&self, offer: usize) -> bool {
        self.exceeded(offer, 1).is_none()
    }

    /// The name of each limit that launching all these offers would pass, with what is left of it now.
    fn passed_by(&self, offers: impl Iterator<Item = usize>) -> Vec<(&str, i64)> {
        let mut after = self.headroom.clone();
        for offer in offers {
            let lefts = after[self.world.facts[offer].pool].iter_mut().zip(self.claims(offer));
            lefts.for_each(|(left, claim)| *left = left.saturating_sub(*claim));
        }
        let names = self.world.snapshot.pools.iter().flat_map(|pool| &pool.limits).map(|(name, _)| name.as_str());
        let limits = names.zip(self.headroom.iter().flatten().copied()).zip(after.into_iter().flatten());
        limits.filter(|((_, now), after)| *after < 0 && after < now).map(|(limit, _)| limit).collect()
    }

    pub(super) fn allow_all(&self, offers: impl Iterator<Item = usize>) -> bool {
        self.passed_by(offers).is_empty()
    }

    /// Whether launching all these offers would take a pool past its limit on nodes, of which it has some left.
    pub(super) fn are_too_many(&self, offers: impl Iterator<Item = usize>) -> bool {
        self.passed_by(offers).iter().any(|(name, left)| *name == keys::NODES && *left > 0)
    }

    /// Whether a planned node may become `to`, another offer of its pool.
    pub(super) fn allow_swap(&self, from: usize, to: usize) -> bool {
        let growth = self.claims(to).iter().zip(self.claims(from)).map(|(to, from)| to.saturating_sub(*from));
        growth.zip(&self.headroom[self.world.facts[to].pool]).all(|(growth, left)| growth <= *left)
    }
}
