//! How much more each pool may launch, and what is left of each count and each commitment.

use std::cell::{Ref, RefCell};

use bayplan_contract::internal::counts_against;
use bayplan_contract::{Commitments, keys};
use rustc_hash::FxHashMap;

use super::alternatives::commitment;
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
    /// What is left of each offering that has a count, with its offers.
    stocks: Vec<(i64, Vec<usize>)>,
    /// By offer: an index into `stocks`.
    stock_of: FxHashMap<usize, usize>,
    pub(super) commitments: Commitments<'a>,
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
        let stocks = Vec::from_iter(world.snapshot.stocks().into_iter().map(|stock| {
            let offering = &world.snapshot.instance_types[stock.instance_type].offerings[stock.offering];
            let offers =
                (0..world.facts.len()).filter(|&offer| std::ptr::eq(world.sites.offers[offer].offering, offering));
            (stock.left, Vec::from_iter(offers))
        }));
        let of_stock =
            stocks.iter().enumerate().flat_map(|(stock, (_, offers))| offers.iter().map(move |&it| (it, stock)));
        let (stock_of, commitments) = (of_stock.collect(), Commitments::new(world.snapshot));
        let headroom = pools.iter().map(of_pool).collect();
        Self { world, headroom, largest, claims, starts, reach: reach.into(), stocks, stock_of, commitments }
    }

    /// The offers of which one more may be launched, unless that is all of them.
    pub(super) fn reach(&self) -> Option<Ref<'_, Bits>> {
        if !self.reach.borrow().stale.is_empty() {
            let Reach { offers, stale, tight } = &mut *self.reach.borrow_mut();
            for pool in stale.drain(..) {
                let was_tight = tight.extract_if(.., |each| *each == pool).count() > 0;
                let is_tight = self.largest[pool].iter().zip(&self.headroom[pool]).any(|(most, left)| most > left)
                    || self.used_up().any(|offer| self.world.facts[offer].pool == pool);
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
        if let Some(&stock) = self.stock_of.get(&offer) {
            let (left, offers) = &mut self.stocks[stock];
            let was_left = std::mem::replace(left, *left - nodes) > 0;
            let pools = offers.iter().map(|&offer| self.world.facts[offer].pool).filter(|_| was_left != (*left > 0));
            self.reach.get_mut().stale.extend(pools);
        }
        let price = self.world.sites.offers[offer].offering.price.unwrap_or(0.0);
        self.commitments.charge(commitment(self.world, offer), price * nodes as f64);
    }

    /// The offers whose count is used up.
    pub(super) fn used_up(&self) -> impl Iterator<Item = usize> {
        self.stocks.iter().filter(|(left, _)| *left <= 0).flat_map(|(_, offers)| offers).copied()
    }

    /// How many offerings have a count.
    pub(super) fn counts(&self) -> usize {
        self.stocks.len()
    }

    pub(super) fn is_counted(&self, offer: usize) -> bool {
        self.stock_of.contains_key(&offer)
    }

    pub(super) fn has_stock(&self, offer: usize, nodes: i64) -> bool {
        self.stock_of.get(&offer).is_none_or(|&stock| self.stocks[stock].0 >= nodes)
    }

    /// How much of the price of one more of `offer` a commitment would cover.
    pub(super) fn credit(&self, offer: usize) -> f64 {
        let price = self.world.sites.offers[offer].offering.price.unwrap_or(0.0);
        Some(price - self.commitments.marginal(commitment(self.world, offer), price))
            .filter(|it| *it > 1e-6)
            .unwrap_or(0.0)
    }

    /// Counts an existing node out of its pool's limits as it leaves, or with -1 in again. It holds its
    /// place in a count until it has gone.
    pub(super) fn release(&mut self, node: usize, nodes: i64) {
        let (node, pools) = (&self.world.snapshot.nodes[node], &self.world.snapshot.pools);
        self.commitments.charge(node.commitment(), node.price.unwrap_or(0.0) * -nodes as f64);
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
        self.exceeded(offer, 1).is_none() && self.has_stock(offer, 1)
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

    pub(super) fn allow_all(&self, offers: impl Iterator<Item = usize> + Clone) -> bool {
        let mut taken = vec![0; self.stocks.len()];
        offers.clone().filter_map(|offer| self.stock_of.get(&offer)).for_each(|&stock| taken[stock] += 1);
        self.passed_by(offers).is_empty()
            && taken.iter().zip(&self.stocks).all(|(taken, (left, _))| taken <= left.max(&0))
    }

    /// Whether launching all these offers would take a pool past its limit on nodes, of which it has some left.
    pub(super) fn are_too_many(&self, offers: impl Iterator<Item = usize>) -> bool {
        self.passed_by(offers).iter().any(|(name, left)| *name == keys::NODES && *left > 0)
    }

    /// Whether a planned node may become `to`, another offer of its pool.
    pub(super) fn allow_swap(&self, from: usize, to: usize) -> bool {
        let growth = self.claims(to).iter().zip(self.claims(from)).map(|(to, from)| to.saturating_sub(*from));
        growth.zip(&self.headroom[self.world.facts[to].pool]).all(|(growth, left)| growth <= *left)
            && (from == to || self.has_stock(to, 1))
    }
}
