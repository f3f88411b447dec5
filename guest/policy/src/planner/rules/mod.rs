//! What the host's rules have ruled, indexed for planning.

mod exceptions;

use bayplan_contract::rulings::{NO_POD, OfferIds, Refusal, Ruling};
use bayplan_contract::{PodNote, Pool, Snapshot};
use rustc_hash::FxHashMap;

use crate::Headroom;

pub(super) struct Rules<'a> {
    rulings: &'a [Ruling],
    pub(super) ids: OfferIds,
    /// Each with its rule, in the rules' order.
    pub(super) refusals: Vec<(&'a Ruling, &'a Refusal)>,
    /// By group: indexes into `refusals`.
    of_groups: Vec<Vec<usize>>,
    of_no_pod: Vec<usize>,
    /// By node: the id of the offer that it was bought as. Empty while nothing is refused.
    pub(super) offers_of_nodes: Vec<Option<u32>>,
    /// By node name: why, as a phrase that follows "it".
    pub(super) kept: FxHashMap<&'a str, String>,
    /// By node name: why, as a sentence.
    pub(super) replaced: FxHashMap<&'a str, String>,
}

impl<'a> Rules<'a> {
    /// Also returns another snapshot to plan on, if some pods are excepted from refusals and so leave their groups.
    pub(super) fn new(rulings: &'a [Ruling], snapshot: &'a Snapshot) -> (Self, Option<Snapshot>) {
        let ids = OfferIds::new(snapshot);
        let refusals = Vec::from_iter(rulings.iter().flat_map(|it| it.refusals.iter().map(move |each| (it, each))));
        let (mut of_groups, mut of_no_pod) = (vec![Vec::new(); snapshot.groups.len()], Vec::new());
        for (index, group) in refusals.iter().enumerate().flat_map(|(at, it)| it.1.groups.iter().map(move |g| (at, *g)))
        {
            let list = if group == NO_POD { Some(&mut of_no_pod) } else { of_groups.get_mut(group as usize) };
            list.into_iter().for_each(|list| list.push(index));
        }
        let nodes = snapshot.nodes.iter().take_while(|_| !refusals.is_empty());
        let offers_of_nodes = nodes.map(|node| ids.of_node(snapshot, node)).collect();
        // In reverse, so that the first rule is the one that is named.
        let by_node = |list: fn(&'a Ruling) -> &'a [(String, String)], say: fn(&str, &str) -> String| {
            let said =
                |ruling: &'a Ruling| list(ruling).iter().map(move |(node, why)| (&**node, say(&ruling.rule, why)));
            rulings.iter().rev().flat_map(said).collect()
        };
        let kept = by_node(|it| &it.kept, |rule, why| format!("is kept by the rule {rule}: {why}"));
        let replaced =
            by_node(|it| &it.replaced, |rule, why| format!("the rule {rule} asks for its replacement: {why}"));
        let mut rules = Self { rulings, ids, refusals, of_groups, of_no_pod, offers_of_nodes, kept, replaced };
        let split = exceptions::split(&mut rules, snapshot);
        rules.enforce(snapshot, split.as_ref().unwrap_or(snapshot));
        (rules, split)
    }

    fn enforce(&mut self, snapshot: &'a Snapshot, split: &Snapshot) {
        if !self.refusals.iter().any(|(ruling, _)| ruling.enforce) {
            return;
        }
        for (pod, node) in split.pods.iter().filter(|pod| !pod.terminating).filter_map(|pod| Some((pod, pod.node?))) {
            let broken = self.refusing_on(pod.group as usize, node).find(|(ruling, _)| ruling.enforce);
            if let Some((Ruling { rule, .. }, Refusal { reason, .. })) = broken {
                let why = || format!("it runs a pod that the rule {rule} refuses there: {reason}");
                self.replaced.entry(&snapshot.nodes[node as usize].name).or_insert_with(why);
            }
        }
    }

    /// Indexes into `refusals`. A group that the rules never saw is headroom, which is no pod.
    pub(super) fn of_group(&self, group: usize) -> &[usize] {
        self.of_groups.get(group).unwrap_or(&self.of_no_pod)
    }

    /// The refusals that keep a group off an offer, by its id.
    pub(super) fn refusing(&self, group: usize, id: u32) -> impl Iterator<Item = (&'a Ruling, &'a Refusal)> {
        let all = self.of_group(group).iter().map(|&index| self.refusals[index]);
        all.filter(move |(_, refusal)| refusal.offers.binary_search(&id).is_ok())
    }

    pub(super) fn refusing_on(&self, group: usize, node: u32) -> impl Iterator<Item = (&'a Ruling, &'a Refusal)> {
        let id = self.offers_of_nodes.get(node as usize).copied().flatten();
        id.into_iter().flat_map(move |id| self.refusing(group, id))
    }

    /// Each rule that set the price of an offer, with that price. The last one stands.
    pub(super) fn prices(&self, id: u32) -> impl DoubleEndedIterator<Item = (&'a str, f64)> {
        self.rulings.iter().filter_map(move |Ruling { rule, prices, .. }| {
            Some((rule.as_str(), prices[prices.binary_search_by_key(&id, |it| it.0).ok()?].1))
        })
    }

    /// The first rule's note is last, and so stands.
    pub(super) fn withheld(&self, snapshot: &Snapshot) -> Vec<PodNote> {
        let of_rule = |Ruling { rule, withheld, .. }: &Ruling| {
            let note = |why| PodNote { pods: Vec::new(), reason: format!("the rule {rule} withholds it: {why}") };
            let mut notes = FxHashMap::from_iter(withheld.iter().map(|(group, why)| (*group, note(why))));
            for (id, pod) in (0..).zip(&snapshot.pods).filter(|(_, pod)| pod.node.is_none()) {
                notes.get_mut(&pod.group).into_iter().for_each(|note| note.pods.push(id));
            }
            notes.into_values()
        };
        self.rulings.iter().rev().filter(|it| !it.withheld.is_empty()).flat_map(of_rule).collect()
    }

    /// What the last rule that asks for room in the pool asks for, with its name.
    pub(super) fn headroom(&self, pool: &Pool) -> Option<(&'a str, Headroom)> {
        self.rulings.iter().rev().find_map(|ruling| {
            let (_, pods, requests) = ruling.headroom.iter().find(|(name, ..)| *name == pool.name)?;
            Some((ruling.rule.as_str(), Headroom { requests: requests.clone(), pods: *pods }))
        })
    }

    pub(super) fn notices(&self, snapshot: &Snapshot) -> Vec<String> {
        let own =
            self.rulings.iter().flat_map(|it| it.notices.iter().map(|text| format!("the rule {}: {text}", it.rule)));
        let unallowed = snapshot.pools.iter().filter(|pool| pool.max_spare_nodes() == 0).filter_map(|pool| {
            let (rule, _) = self.headroom(pool)?;
            Some(format!("the rule {rule} asks for headroom in pool {}, which has no maxSpareNodes", pool.name))
        });
        own.chain(unallowed).collect()
    }
}
