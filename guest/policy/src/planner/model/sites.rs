//! Which sites pass a rule on labels or taints. Each distinct test runs once on each distinct value.

use std::cell::RefCell;
use std::rc::Rc;

use bayplan_contract::words::effect;
use bayplan_contract::{Node, NodeRule, Requirement, Shape, Snapshot, Taint, Toleration, keys, offered};
use rustc_hash::FxHashMap;

use super::OfferFacts;
use crate::Offer;
use crate::planner::bits::Bits;

/// The name of a node that does not exist yet: present, and equal to nothing that a pod can ask for.
const UNBORN: &str = "(a new node)";

type Cache<K, V> = RefCell<FxHashMap<K, Rc<V>>>;

/// One label on every site.
pub(in crate::planner) struct Column<'a> {
    pub(in crate::planner) key: &'a str,
    values: Vec<&'a str>,
    /// By site: an index into `values`.
    pub(in crate::planner) of_site: Vec<Option<u32>>,
}

pub(in crate::planner) struct Sites<'a> {
    pub(in crate::planner) offers: Vec<Offer<'a>>,
    nodes: &'a [Node],
    /// The distinct lists of taints, each with its sites.
    taints: Vec<(&'a [Taint], Vec<usize>)>,
    columns: Cache<&'a str, Column<'a>>,
    meeting: Cache<&'a Requirement, Bits>,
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
        let (columns, meeting, tolerating) = Default::default();
        Self { offers, nodes: &snapshot.nodes, taints, columns, meeting, tolerating }
    }

    pub(in crate::planner) fn count(&self) -> usize {
        self.offers.len() + self.nodes.len()
    }

    pub(in crate::planner) fn column(&self, key: &'a str) -> Rc<Column<'a>> {
        let build = || {
            let named = key == keys::HOSTNAME || key == keys::NODE_NAME;
            let of_offers = self.offers.iter().map(|offer| if named { Some(UNBORN) } else { offer.get(key) });
            let (mut ids, mut values) = (FxHashMap::default(), Vec::new());
            let mut id = |value: &'a str| {
                *ids.entry(value).or_insert_with(|| {
                    values.push(value);
                    values.len() as u32 - 1
                })
            };
            let labels = of_offers.chain(self.nodes.iter().map(|node| node.label(key)));
            let of_site = labels.map(|value| value.map(&mut id)).collect();
            Rc::new(Column { key, values, of_site })
        };
        self.columns.borrow_mut().entry(key).or_insert_with(build).clone()
    }

    pub(in crate::planner) fn meeting(&self, requirement: &'a Requirement) -> Rc<Bits> {
        let build = || {
            let column = self.column(&requirement.key);
            let passes: Vec<bool> = column.values.iter().map(|value| requirement.admits(Some(value))).collect();
            let absent = requirement.admits(None);
            Rc::new(Bits::from_fn(self.count(), |site| column.of_site[site].map_or(absent, |id| passes[id as usize])))
        };
        self.meeting.borrow_mut().entry(requirement).or_insert_with(build).clone()
    }

    pub(in crate::planner) fn passing(&self, rule: &'a NodeRule) -> Bits {
        let mut sites = Bits::empty(self.count());
        for term in &rule.terms {
            let mut passing = Bits::full(self.count());
            term.iter().for_each(|requirement| passing.keep(&self.meeting(requirement)));
            sites.add(&passing);
        }
        sites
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
            Rc::new(bits)
        };
        self.tolerating.borrow_mut().entry((&shape.tolerations, gladly)).or_insert_with(build).clone()
    }

    /// The sites whose labels and taints let the pod in.
    pub(in crate::planner) fn admitting(&self, shape: &'a Shape) -> Bits {
        let mut sites = Bits::clone(&self.tolerating(shape, false));
        shape.node_rules.iter().filter(|rule| rule.weight == 0).for_each(|rule| sites.keep(&self.passing(rule)));
        sites
    }

    /// Where a DaemonSet's pod runs. On a site that wholly lacks a resource that it requests, it never will.
    pub(super) fn running(&self, daemon: &'a Shape) -> Bits {
        self.admitting(daemon).filter(|site| {
            let allocatable = match self.offers.get(site) {
                Some(offer) => &offer.instance_type.allocatable,
                None => &self.nodes[site - self.offers.len()].allocatable,
            };
            daemon.requests.iter().all(|(name, need)| *need <= 0 || offered(allocatable, name) > 0)
        })
    }
}
