//! Where a group's pods may go, with all their preferences and with fewer.

use std::cmp::Reverse;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Rule, RuleKind, World, has_accelerator};
use crate::planner::bits::Bits;
use crate::planner::packing::fits;

/// The sites, divided into regions that a group's counters above the node level cannot tell apart.
pub(in crate::planner) struct Partition {
    pub(in crate::planner) region_of_site: Vec<u32>,
    /// Each region's sites, and one of them to stand for it.
    pub(in crate::planner) regions: Vec<(Bits, usize)>,
}

/// The label and the eligible sites of each counter that a partition is made for.
pub(super) type PartitionKey<'a> = Vec<(&'a str, Option<Rc<Bits>>)>;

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
    /// Whether it must share a node with other pods, which the packer cannot arrange.
    pub(in crate::planner) needs_company: bool,
}

pub(in crate::planner) struct Profile {
    pub(in crate::planner) partition: Rc<Partition>,
    /// The most demanding first. The last has no preferences.
    pub(in crate::planner) variants: Vec<Variant>,
    /// The offers that the hard variant allows, whatever their size.
    pub(in crate::planner) allowed: Rc<Bits>,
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
            let hard = self.intern(self.permitted_sites(group));
            let (mut rules, mut soft): (Vec<Rule>, Vec<Rule>) =
                self.tenants[group].rules.iter().partition(|rule| rule.weight == 0);
            let allowed = self.intern(self.beside_daemons(group, &rules, hard.and(&self.for_sale)));
            let mut variants = vec![self.variant(group, &partition, &hard, &rules)];
            if self.settings.preferences {
                let preferred = self.intern(self.preferred_sites(group, &hard));
                if preferred != hard {
                    variants.push(self.variant(group, &partition, &preferred, &rules));
                }
                soft.sort_by_key(|rule| Reverse(rule.weight));
                for rule in soft {
                    rules.push(rule);
                    variants.push(self.variant(group, &partition, &preferred, &rules));
                }
            }
            variants.reverse();
            Profile { partition, variants, allowed }
        })
    }

    fn permitted_sites(&self, group: usize) -> Bits {
        let mut sites = self.without_idle_tpus(group, self.sites.admitting(&self.group(group).shape));
        let vetoes = self.hooks.vetoes(self.group(group), &self.sites.offers);
        if !vetoes.is_empty() {
            let mut vetoed = Bits::empty(self.facts.len());
            vetoes.iter().for_each(|(offer, _)| vetoed.insert(*offer));
            let offer_of =
                |site: usize| site.checked_sub(self.facts.len()).map_or(Some(site), |node| self.offer_of_node[node]);
            sites = sites.filter(|site| !offer_of(site).is_some_and(|offer| vetoed.has(offer)));
        }
        sites
    }

    /// Narrows `hard` by each preference in turn, weightiest first, unless that would leave nowhere to go.
    fn preferred_sites(&self, group: usize, hard: &Bits) -> Bits {
        let shape = &self.group(group).shape;
        let mut preferences: Vec<_> = shape.node_rules.iter().filter(|rule| rule.weight > 0).collect();
        preferences.sort_by_key(|rule| Reverse(rule.weight));
        let untainted = Bits::clone(&self.sites.tolerating(shape, true));
        let mut sites = hard.clone();
        for wish in preferences.into_iter().map(|rule| self.sites.passing(rule)).chain([untainted]) {
            if wish.covers(&sites) {
                continue;
            }
            let narrowed = sites.and(&wish);
            let has_node = narrowed.iter_from(self.facts.len()).next().is_some();
            if has_node || self.cheapest_fit(group, &narrowed.and(&self.for_sale)).is_some() {
                sites = narrowed;
            }
        }
        sites
    }

    pub(in crate::planner) fn cheapest_fit(&self, group: usize, offers: &Bits) -> Option<usize> {
        offers.iter().find(|&offer| fits(self.need(group), &self.machines[offer].room))
    }

    /// Drops the offers on which a DaemonSet holds one of the group's ports, repels it, or is repelled by it.
    pub(in crate::planner) fn beside_daemons(&self, group: usize, rules: &[Rule], mut offers: Bits) -> Bits {
        for (mix, with_mix) in &self.daemon_mixes {
            let clashes = |daemon: &usize| {
                let daemon = &self.tenants[*daemon];
                daemon.repels.iter().any(|counter| self.tenants[group].marks.contains(counter))
                    || rules
                        .iter()
                        .any(|rule| rule.kind == RuleKind::AntiAffinity && daemon.marks.contains(&rule.counter))
            };
            if mix.iter().any(clashes) {
                offers = offers.without(with_mix);
            }
        }
        offers
    }

    fn variant(&self, group: usize, partition: &Partition, sites: &Rc<Bits>, rules: &[Rule]) -> Variant {
        let mut buyable = self.beside_daemons(group, rules, sites.and(&self.for_sale));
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
            if with_daemon.intersects(&buyable) { buyable.keep(&with_daemon) } else { needs_company = true }
        }
        let wants_accelerator = has_accelerator(&self.group(group).shape.requests);
        let mut ranked = Vec::new();
        let mut in_region = |(region, (members, _)): (usize, &(Bits, usize))| {
            let mut offers = buyable.and(members);
            // Accelerators are bought only for pods that use them, or that can go nowhere else.
            let plain = offers.without(&self.accelerated);
            if !wants_accelerator && self.cheapest_fit(group, &plain).is_some() {
                offers = plain;
            }
            let best = self.weightiest_fit(group, &offers)?;
            ranked.push((self.facts[best].tier, best, region));
            Some(self.intern(offers))
        };
        let offers = partition.regions.iter().enumerate().map(&mut in_region).collect();
        ranked.sort_unstable();
        let trusted = ranked.iter().take_while(|(tier, ..)| tier.doubt == ranked[0].0.doubt).count();
        let regions = ranked.into_iter().map(|(_, _, region)| region).collect();
        Variant { sites: sites.clone(), rules: rules.to_vec(), offers, regions, trusted, needs_company }
    }

    /// The cheapest of `offers` that holds one pod, in the first tier that has one.
    pub(in crate::planner) fn weightiest_fit(&self, group: usize, offers: &Bits) -> Option<usize> {
        self.tiers.iter().find_map(|tier| self.cheapest_fit(group, &offers.and(tier)))
    }

    fn partition(&self, group: usize) -> Rc<Partition> {
        let tenant = &self.tenants[group];
        let (mut key, mut counters): (PartitionKey<'a>, Vec<_>) = (Vec::new(), Vec::new());
        for counter in tenant.marks.iter().copied().chain(tenant.rules.iter().map(|rule| rule.counter)) {
            let counter = &self.counters[counter];
            let entry = counter.column.as_ref().map(|column| (column.key, counter.eligible.clone()));
            if let Some(entry) = entry.filter(|entry| !key.contains(entry)) {
                key.push(entry);
                counters.push(counter);
            }
        }
        let build = || {
            let mut ids: FxHashMap<Vec<Option<u32>>, u32> = FxHashMap::default();
            let (mut partition, mut domains) =
                (Partition { region_of_site: Vec::new(), regions: Vec::new() }, Vec::new());
            for site in 0..self.sites.count() {
                domains.clear();
                domains.extend(counters.iter().map(|counter| counter.domain(site, None)));
                let region = ids.get(&domains).copied().unwrap_or_else(|| {
                    partition.regions.push((Bits::empty(self.sites.count()), site));
                    ids.insert(domains.clone(), ids.len() as u32);
                    ids.len() as u32 - 1
                });
                partition.regions[region as usize].0.insert(site);
                partition.region_of_site.push(region);
            }
            Rc::new(partition)
        };
        self.partitions.borrow_mut().entry(key).or_insert_with(build).clone()
    }
}
