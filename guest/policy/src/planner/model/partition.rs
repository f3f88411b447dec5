//! The sites, divided into regions that a group's counters above the node level cannot tell apart.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Counter, World};
use crate::planner::bits::Bits;

pub(in crate::planner) struct Partition {
    /// Each region's sites, and the first of them to stand for it.
    pub(in crate::planner) regions: Vec<(Rc<Bits>, usize)>,
    /// Offers are too many to list for each partition, and fall into few regions.
    region_of_node: Vec<u32>,
    first_node: usize,
}

/// The label and the eligible sites of each counter that a partition is made for.
pub(super) type PartitionKey<'a> = Vec<(&'a str, Option<*const Bits>)>;

impl Partition {
    pub(in crate::planner) fn region_of(&self, site: usize) -> usize {
        match site.checked_sub(self.first_node) {
            Some(node) => self.region_of_node[node] as usize,
            None => self.regions.iter().position(|(sites, _)| sites.has(site)).unwrap_or(0),
        }
    }

    pub(in crate::planner) fn sites_like(&self, site: usize) -> &Rc<Bits> {
        &self.regions[self.region_of(site)].0
    }
}

impl<'a> World<'a> {
    pub(super) fn partition(&self, group: usize) -> Rc<Partition> {
        let tenant = &self.tenants[group];
        let (mut key, mut counters): (PartitionKey<'a>, Vec<_>) = (Vec::new(), Vec::new());
        for counter in tenant.marks.iter().copied().chain(tenant.rules.iter().map(|rule| rule.counter)) {
            let counter = &self.counters[counter];
            let entry = counter.column.as_ref().map(|column| (column.key, counter.eligible.as_ref().map(Rc::as_ptr)));
            if let Some(entry) = entry.filter(|entry| !key.contains(entry)) {
                key.push(entry);
                counters.push(counter);
            }
        }
        self.partitions.borrow_mut().entry(key).or_insert_with(|| Rc::new(self.divide(&counters))).clone()
    }

    fn divide(&self, counters: &[&Counter<'a>]) -> Partition {
        let mut parts = vec![Bits::full(self.sites.count())];
        for counter in counters {
            let eligible = counter.eligible.as_ref().unwrap_or(&self.sites.all);
            for index in 0..parts.len() {
                let mut of_domains = BTreeMap::new();
                for site in parts[index].iter_and(eligible) {
                    if let Some(domain) = counter.domain(site, None) {
                        of_domains.entry(domain).or_insert_with(|| Bits::empty(self.sites.count())).insert(site);
                    }
                }
                parts[index] = of_domains.values().fold(std::mem::take(&mut parts[index]), |rest, it| rest.without(it));
                parts.extend(of_domains.into_values());
            }
            parts.retain(|part| !part.is_empty());
        }
        let with_first = |part: Bits| {
            let first = part.iter().next()?;
            Some((self.sites.sets.intern(part), first))
        };
        let mut regions = Vec::from_iter(parts.into_iter().filter_map(with_first));
        regions.sort_by_key(|(_, first)| *first);
        let (first_node, mut region_of_node) = (self.site_of_node(0), vec![0; self.snapshot.nodes.len()]);
        for (region, (sites, _)) in (0..).zip(&regions) {
            sites.iter_from(first_node).for_each(|site| region_of_node[site - first_node] = region);
        }
        Partition { regions, region_of_node, first_node }
    }
}
