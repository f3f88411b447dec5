//! Where a group's pods may go, with all their preferences and with fewer.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::rc::Rc;

use super::{Partition, Rule, RuleKind, World, has_accelerator};
use crate::planner::bits::Bits;
use crate::planner::packing::{add_scaled, fits};

/// A group's demands with some of its preferences taken as hard.
pub(in crate::planner) struct Variant {
    pub(in crate::planner) sites: Rc<Bits>,
    pub(in crate::planner) rules: Vec<Rule>,
    /// By region: the offers to buy for it there, if any fits.
    pub(in crate::planner) offers: Vec<Option<Rc<Bits>>>,
    /// The regions that have offers, by tier and then by cost.
    pub(in crate::planner) regions: Vec<usize>,
    /// How many of those are in no more doubt than the first.
    pub(in crate::planner) trusted: usize,
    /// Whether it has an offer that is in no doubt.
    pub(in crate::planner) has_sure_offer: bool,
    /// Whether it must share a node with other pods, which the packer cannot arrange.
    pub(in crate::planner) needs_company: bool,
}

pub(in crate::planner) struct Profile {
    pub(in crate::planner) partition: Rc<Partition>,
    /// The most demanding first. The last has no preferences.
    pub(in crate::planner) variants: Vec<Variant>,
    /// The offers that the hard variant allows, whatever their size.
    pub(in crate::planner) allowed: Rc<Bits>,
    least: OnceCell<usize>,
}

impl Profile {
    pub(in crate::planner) fn hard(&self) -> &Variant {
        &self.variants[self.variants.len() - 1]
    }
}

impl<'a> World<'a> {
    pub(in crate::planner) fn profile(&self, group: usize) -> &Profile {
        self.profiles[group].get_or_init(|| {
            let partition = self.partition(group);
            let hard = self.permitted_sites(group);
            let (mut rules, mut soft): (Vec<Rule>, Vec<Rule>) =
                self.tenants[group].rules.iter().partition(|rule| rule.weight == 0);
            let allowed = self.beside_daemons(group, &rules, self.sites.sets.and(&hard, &self.for_sale));
            let mut variants = vec![self.variant(group, &partition, &hard, &rules)];
            if self.settings.preferences {
                let preferred = self.preferred_sites(group, &hard);
                if !Rc::ptr_eq(&preferred, &hard) {
                    variants.push(self.variant(group, &partition, &preferred, &rules));
                }
                soft.sort_by_key(|rule| Reverse(rule.weight));
                for rule in soft {
                    rules.push(rule);
                    variants.push(self.variant(group, &partition, &preferred, &rules));
                }
            }
            variants.reverse();
            Profile { partition, variants, allowed, least: OnceCell::new() }
        })
    }

    /// No cheaper offer than this could hold one of its pods, even without DaemonSets.
    pub(in crate::planner) fn least_for(&self, group: usize) -> usize {
        let (profile, holds) = (self.profile(group), |&site: &usize| {
            self.bare_rooms.get(site).is_none_or(|room| fits(self.need(group), room))
        });
        *profile.least.get_or_init(|| profile.hard().sites.iter().find(holds).unwrap_or(0))
    }

    fn permitted_sites(&self, group: usize) -> Rc<Bits> {
        if self.unobtainable(&self.group(group).shape).is_some() {
            return self.sites.sets.intern(Bits::default());
        }
        let mut sites = self.without_idle_tpus(group, self.sites.admitting(&self.group(group).shape));
        let vetoes = self.hooks.vetoes(self.group(group), &self.sites.offers);
        if !vetoes.is_empty() {
            let mut vetoed = Bits::empty(self.facts.len());
            vetoes.iter().for_each(|(offer, _)| vetoed.insert(*offer));
            let offer_of =
                |site: usize| site.checked_sub(self.facts.len()).map_or(Some(site), |node| self.offer_of_node[node]);
            sites = self.sites.sets.intern(sites.filter(|site| !offer_of(site).is_some_and(|offer| vetoed.has(offer))));
        }
        self.within_rules(group, sites)
    }

    /// Narrows `hard` by each preference in turn, weightiest first, unless that would leave nowhere to go.
    fn preferred_sites(&self, group: usize, hard: &Rc<Bits>) -> Rc<Bits> {
        let shape = &self.group(group).shape;
        let mut preferences: Vec<_> = shape.node_rules.iter().filter(|rule| rule.weight > 0).collect();
        preferences.sort_by_key(|rule| Reverse(rule.weight));
        let untainted = self.sites.tolerating(shape, true);
        let mut sites = hard.clone();
        for wish in preferences.into_iter().map(|rule| self.sites.passing(rule)).chain([untainted]) {
            let narrowed = self.sites.sets.and(&sites, &wish);
            let has_node = || narrowed.iter_from(self.facts.len()).next().is_some();
            let has_offer = || self.cheapest_fit(group, &self.sites.sets.and(&narrowed, &self.for_sale)).is_some();
            if !Rc::ptr_eq(&narrowed, &sites) && (has_node() || has_offer()) {
                sites = narrowed;
            }
        }
        sites
    }

    pub(in crate::planner) fn cheapest_fit(&self, group: usize, offers: &Bits) -> Option<usize> {
        offers.iter().find(|&offer| self.holds(offer, self.need(group)))
    }

    /// Drops the offers on which a DaemonSet holds one of the group's ports, repels it, is repelled by it, or
    /// has room that it would need and cannot preempt.
    pub(in crate::planner) fn beside_daemons(&self, group: usize, rules: &[Rule], mut offers: Rc<Bits>) -> Rc<Bits> {
        for (mix, with_mix) in &self.daemon_mixes {
            let clashes = |daemon: &usize| {
                let daemon = &self.tenants[*daemon];
                daemon.repels.iter().any(|counter| self.tenants[group].marks.contains(counter))
                    || rules
                        .iter()
                        .any(|rule| rule.kind == RuleKind::AntiAffinity && daemon.marks.contains(&rule.counter))
            };
            if mix.iter().any(clashes) {
                offers = self.sites.sets.intern(offers.without(with_mix));
            } else if self.tenants[group].is_meek && mix.iter().any(|&daemon| self.tenants[daemon].yields) {
                let (mut need, daemons) = (self.need(group).to_vec(), mix.iter().map(|&daemon| &self.tenants[daemon]));
                daemons.filter(|daemon| daemon.yields).for_each(|daemon| add_scaled(&mut need, &daemon.need, 1));
                offers =
                    self.sites.sets.intern(offers.filter(|offer| !with_mix.has(offer) || self.holds(offer, &need)));
            }
        }
        offers
    }

    fn variant(&self, group: usize, partition: &Partition, sites: &Rc<Bits>, rules: &[Rule]) -> Variant {
        let sets = &self.sites.sets;
        let mut buyable = self.beside_daemons(group, rules, sets.and(sites, &self.for_sale));
        let mut needs_company = false;
        for rule in
            rules.iter().filter(|rule| rule.kind == RuleKind::Affinity && self.counters[rule.counter].per_node())
        {
            let mut with_daemon = Bits::empty(self.facts.len());
            let daemon_mixes = self
                .daemon_mixes
                .iter()
                .filter(|(mix, _)| mix.iter().any(|&each| self.tenants[each].marks.contains(&rule.counter)));
            daemon_mixes.for_each(|(_, with_mix)| with_daemon.add(with_mix));
            if with_daemon.intersects(&buyable) {
                buyable = sets.intern(buyable.and(&with_daemon))
            } else {
                needs_company = true
            }
        }
        let wants_accelerator = has_accelerator(&self.group(group).shape.requests);
        let mut ranked = Vec::new();
        let mut in_region = |(region, (members, _)): (usize, &(Rc<Bits>, usize))| {
            let mut offers = sets.and(&buyable, members);
            // Accelerators are bought only for pods that use them, or that can go nowhere else.
            let plain = sets.and(&offers, &self.plain);
            if !wants_accelerator && self.cheapest_fit(group, &plain).is_some() {
                offers = plain;
            }
            let best = self.weightiest_fit(group, &offers)?;
            ranked.push((self.facts[best].tier, best, region));
            Some(offers)
        };
        let offers = partition.regions.iter().enumerate().map(&mut in_region).collect();
        ranked.sort_unstable();
        let trusted = ranked.iter().take_while(|(tier, ..)| tier.doubt == ranked[0].0.doubt).count();
        let has_sure_offer = ranked.first().is_some_and(|(tier, ..)| tier.doubt == 0);
        let regions = ranked.into_iter().map(|(_, _, region)| region).collect();
        Variant { sites: sites.clone(), rules: rules.to_vec(), offers, regions, trusted, has_sure_offer, needs_company }
    }

    /// The cheapest of `offers` that holds one pod, in the first tier that has one.
    fn weightiest_fit(&self, group: usize, offers: &Bits) -> Option<usize> {
        self.tiers.iter().find_map(|tier| offers.iter_and(tier).find(|&offer| self.holds(offer, self.need(group))))
    }
}
