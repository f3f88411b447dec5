//! Where the policy and the rules keep pods off, and how they rank offers.

use std::rc::Rc;

use super::World;
use crate::planner::bits::Bits;

/// In place of a group: a node that is bought for no pod.
pub(in crate::planner) const NO_POD: usize = usize::MAX;

/// One objection to some offers.
pub(in crate::planner) struct Veto {
    /// `the policy`, or `the rule NAME`.
    pub(in crate::planner) by: String,
    pub(in crate::planner) reason: String,
    pub(in crate::planner) remedy: &'static str,
    /// The sites that it leaves.
    pub(in crate::planner) allowed: Rc<Bits>,
}

impl World<'_> {
    fn allowed_by(&self, refusal: usize) -> &Rc<Bits> {
        self.allowed_by_refusals[refusal].get_or_init(|| {
            let (refused, nodes) = (&self.rules.refusals[refusal].1.offers, &self.rules.offers_of_nodes);
            let id = |site: usize| self.facts.get(site).map(|it| it.id).or_else(|| nodes[site - self.facts.len()]);
            let is_allowed = |site| id(site).is_none_or(|id| refused.binary_search(&id).is_err());
            self.sites.sets.intern(Bits::from_fn(self.sites.count(), is_allowed))
        })
    }

    /// Those of `sites` that no rule refuses the group.
    pub(in crate::planner) fn within_rules(&self, group: usize, sites: Rc<Bits>) -> Rc<Bits> {
        self.rules.of_group(group).iter().fold(sites, |sites, &it| self.sites.sets.and(&sites, self.allowed_by(it)))
    }

    /// Every objection to the group, for saying why. Those of the policy are one, with its reason for the first of `among`.
    pub(in crate::planner) fn vetoes(&self, group: usize, among: &Bits) -> Vec<Veto> {
        let vetoes = self.hooks.vetoes(self.group(group), &self.sites.offers);
        let of_policy = vetoes.iter().find(|(offer, _)| among.has(*offer)).map(|(_, reason)| {
            let mut allowed = Bits::full(self.facts.len());
            vetoes.iter().for_each(|(offer, _)| allowed.remove(*offer));
            let (by, remedy) = ("the policy".to_owned(), "change the policy or its settings");
            Veto { by, reason: reason.clone(), remedy, allowed: Rc::new(allowed) }
        });
        let of_rules = self.rules.of_group(group).iter().map(|&index| {
            let (ruling, refusal) = self.rules.refusals[index];
            let (by, remedy) = (format!("the rule {}", ruling.rule), "change the rule or its settings");
            Veto { by, reason: refusal.reason.clone(), remedy, allowed: self.allowed_by(index).clone() }
        });
        of_policy.into_iter().chain(of_rules).collect()
    }

    /// How much more an offer costs by the catalog than it is ranked at.
    pub(in crate::planner) fn discount(&self, offer: usize) -> f64 {
        let listed = self.sites.offers[offer].offering.price.filter(|_| self.facts[offer].repriced);
        listed.map_or(0.0, |listed| listed - self.facts[offer].cost)
    }

    /// Who ranks some of these offers at another price than the catalog's, with the verb: `the rule feed ranks`.
    pub(in crate::planner) fn ranker(&self, offers: impl Iterator<Item = usize>) -> Option<String> {
        let repriced = Vec::from_iter(offers.map(|offer| &self.facts[offer]).filter(|facts| facts.repriced));
        let mut names = Vec::from_iter(repriced.iter().flat_map(|it| self.rules.prices(it.id)).map(|(name, _)| name));
        names.sort_unstable();
        names.dedup();
        match names[..] {
            [] => repriced.first().map(|_| "the policy ranks".to_owned()),
            [name] => Some(format!("the rule {name} ranks")),
            _ => Some(format!("the rules {} rank", names.join(" and "))),
        }
    }
}
