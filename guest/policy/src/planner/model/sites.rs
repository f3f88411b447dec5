//! Which sites pass a rule on labels or taints. Each distinct test runs once on each distinct value.

use std::cell::RefCell;
use std::rc::Rc;

use bayplan_contract::words::effect;
use bayplan_contract::{NodeRule, Pool, Requirement, Shape, Snapshot, Taint, Toleration, keys, lookup};
use rustc_hash::FxHashMap;

use super::OfferFacts;
use super::sets::Sets;
use crate::Offer;
use crate::planner::bits::Bits;

/// The name of a node that does not exist yet: present, and equal to nothing that a pod can ask for.
const UNBORN: &str = "(a new node)";

type Cache<K, V> = RefCell<FxHashMap<K, Rc<V>>>;

/// One label on every site.
pub(in crate::planner) struct Column<'a> {
    pub(in crate::planner) key: &'a str,
    values: Vec<&'a str>,
    /// By site from `first` on: an index into `values`. Offers are left out if none can have the label.
    ids: Vec<Option<u32>>,
    first: usize,
}

impl Column<'_> {
    pub(in crate::planner) fn of_site(&self, site: usize) -> Option<u32> {
        *self.ids.get(site.wrapping_sub(self.first))?
    }
}

pub(in crate::planner) struct Sites<'a> {
    pub(in crate::planner) offers: Vec<Offer<'a>>,
    pub(in crate::planner) sets: Sets,
    pub(in crate::planner) all: Rc<Bits>,
    snapshot: &'a Snapshot,
    /// The distinct lists of taints, each with its sites.
    taints: Vec<(&'a [Taint], Vec<usize>)>,
    columns: Cache<&'a str, Column<'a>>,
    meeting: Cache<&'a Requirement, Bits>,
    passing: Cache<&'a [Vec<Requirement>], Bits>,
    tolerating: Cache<(&'a [Toleration], bool), Bits>,
}

impl<'a> Sites<'a> {
    pub(super) fn new(offers: Vec<Offer<'a>>, facts: &[OfferFacts], snapshot: &'a Snapshot) -> Self {
        let mut taints: Vec<(&[Taint], Vec<usize>)> =
            snapshot.pools.iter().map(|pool| (&pool.taints[..], Vec::new())).collect();
        facts.iter().enumerate().for_each(|(site, facts)| taints[facts.pool].1.push(site));
        let mut ids: FxHashMap<&[Taint], usize> = FxHashMap::default();
        for (index, node) in snapshot.nodes.iter().enumerate() {
            let id = *ids.entry(&node.taints).or_insert_with(|| {
                taints.push((&node.taints, Vec::new()));
                taints.len() - 1
            });
            taints[id].1.push(offers.len() + index);
        }
        let (sets, columns, meeting, passing, tolerating): (Sets, _, _, _, _) = Default::default();
        let all = sets.intern(Bits::full(offers.len() + snapshot.nodes.len()));
        Self { offers, sets, all, snapshot, taints, columns, meeting, passing, tolerating }
    }

    pub(in crate::planner) fn count(&self) -> usize {
        self.offers.len() + self.snapshot.nodes.len()
    }

    fn may_be_offered(&self, key: &str) -> bool {
        let of_pool = |pool: &Pool| {
            lookup(&pool.labels, key).is_some()
                || pool.label_choices.iter().any(|(chosen, _)| chosen == key)
                || pool.extensions.iter().any(|(learnt, _)| learnt.ends_with(key))
        };
        [keys::ZONE, keys::CAPACITY_TYPE, keys::INSTANCE_TYPE, keys::POOL, keys::TPU_TOPOLOGY].contains(&key)
            || self.snapshot.pools.iter().any(of_pool)
            || self.snapshot.instance_types.iter().any(|each| lookup(&each.labels, key).is_some())
    }

    pub(in crate::planner) fn column(&self, key: &'a str) -> Rc<Column<'a>> {
        let build = || {
            let named = key == keys::HOSTNAME || key == keys::NODE_NAME;
            let first = if named || self.may_be_offered(key) { 0 } else { self.offers.len() };
            let of_offers = self.offers[first..].iter().map(|offer| if named { Some(UNBORN) } else { offer.get(key) });
            let (mut ids, mut values) = (FxHashMap::default(), Vec::new());
            let mut id = |value: &'a str| {
                *ids.entry(value).or_insert_with(|| {
                    values.push(value);
                    values.len() as u32 - 1
                })
            };
            let labels = of_offers.chain(self.snapshot.nodes.iter().map(|node| node.label(key)));
            let ids = labels.map(|value| value.map(&mut id)).collect();
            Rc::new(Column { key, values, ids, first })
        };
        self.columns.borrow_mut().entry(key).or_insert_with(build).clone()
    }

    pub(in crate::planner) fn meeting(&self, requirement: &'a Requirement) -> Rc<Bits> {
        let build = || {
            let column = self.column(&requirement.key);
            let passes: Vec<bool> = column.values.iter().map(|value| requirement.admits(Some(value))).collect();
            let absent = requirement.admits(None);
            let meets = |site| column.of_site(site).map_or(absent, |id| passes[id as usize]);
            self.sets.intern(Bits::from_fn(self.count(), meets))
        };
        self.meeting.borrow_mut().entry(requirement).or_insert_with(build).clone()
    }

    pub(in crate::planner) fn passing(&self, rule: &'a NodeRule) -> Rc<Bits> {
        let build = || {
            let mut sites = Bits::empty(self.count());
            for term in &rule.terms {
                let mut passing = Bits::full(self.count());
                term.iter().for_each(|requirement| passing.keep(&self.meeting(requirement)));
                sites.add(&passing);
            }
            self.sets.intern(sites)
        };
        self.passing.borrow_mut().entry(&rule.terms).or_insert_with(build).clone()
    }

    /// The sites whose taints the pod tolerates; if `gladly`, their PreferNoSchedule taints too.
    pub(in crate::planner) fn tolerating(&self, shape: &'a Shape, gladly: bool) -> Rc<Bits> {
        let build = || {
            let tolerated = |taint: &Taint| {
                (!gladly && taint.effect == effect::PREFER_NO_SCHEDULE)
                    || shape.tolerations.iter().any(|toleration| toleration.tolerates(taint))
            };
            let mut bits = Bits::empty(self.count());
            let lists = self.taints.iter().filter(|(taints, _)| taints.iter().all(tolerated));
            lists.flat_map(|(_, sites)| sites).for_each(|&site| bits.insert(site));
            self.sets.intern(bits)
        };
        self.tolerating.borrow_mut().entry((&shape.tolerations, gladly)).or_insert_with(build).clone()
    }

    /// The sites whose labels and taints let the pod in.
    pub(in crate::planner) fn admitting(&self, shape: &'a Shape) -> Rc<Bits> {
        let rules = shape.node_rules.iter().filter(|rule| rule.weight == 0);
        rules.fold(self.tolerating(shape, false), |sites, rule| self.sets.and(&sites, &self.passing(rule)))
    }
}
