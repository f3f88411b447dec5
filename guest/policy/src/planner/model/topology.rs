//! Spread, pod affinity, anti-affinity and host ports, all as rules on counters of pods by domain.

use std::rc::Rc;

use bayplan_contract::words::{source, topology};
use bayplan_contract::{Shape, TopologyRule, amount, keys};
use rustc_hash::FxHashMap;

use super::MOST_ROOM;
use super::sites::{Column, Sites};
use crate::planner::bits::Bits;

/// Counts the pods that mark it, by domain.
pub(in crate::planner) struct Counter<'a> {
    /// The label whose values are the domains; none if each node is one.
    pub(in crate::planner) column: Option<Rc<Column<'a>>>,
    /// For a spread, the only sites that count. A spread also leaves out terminating pods.
    pub(in crate::planner) eligible: Option<Rc<Bits>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::planner) enum RuleKind {
    Spread { max_skew: u32, min_domains: u32 },
    Affinity,
    AntiAffinity,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::planner) struct Rule {
    pub(in crate::planner) kind: RuleKind,
    pub(in crate::planner) counter: usize,
    /// Zero for a hard rule.
    pub(in crate::planner) weight: u32,
    /// Whether the rule counts its own pod.
    pub(in crate::planner) reflexive: bool,
    /// An index into the shape's topology rules followed by its host ports.
    pub(in crate::planner) origin: usize,
}

#[derive(Default)]
pub(in crate::planner) struct Tenant {
    pub(in crate::planner) need: Vec<i64>,
    pub(in crate::planner) rules: Vec<Rule>,
    /// The counters that count its pods.
    pub(in crate::planner) marks: Vec<usize>,
    /// The counters whose pods it keeps out of its domain, which binds those pods too.
    pub(in crate::planner) repels: Vec<usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Subject<'a> {
    /// The pods that all these selectors match.
    Pods { selectors: Vec<u32>, key: &'a str, eligible: Option<Rc<Bits>> },
    /// The pods that hold a port on one address or, if that is empty, on any.
    Port { protocol: &'a str, port: u16, ip: &'a str },
}

struct Indexer<'a, 's> {
    sites: &'s Sites<'a>,
    ids: FxHashMap<Subject<'a>, usize>,
    counters: Vec<Counter<'a>>,
    /// By their first selector: counters, with all their selectors.
    by_selector: FxHashMap<u32, Vec<(usize, Vec<u32>)>>,
    labelled: FxHashMap<&'a str, Bits>,
}

pub(super) fn index<'a>(
    shapes: &[(&'a Shape, &[u32])],
    resources: &[&str],
    sites: &Sites<'a>,
) -> (Vec<Tenant>, Vec<Counter<'a>>) {
    let (ids, counters, by_selector, labelled) = Default::default();
    let mut indexer = Indexer { sites, ids, counters, by_selector, labelled };
    let mut tenants: Vec<Tenant> = shapes.iter().map(|(shape, _)| indexer.tenant(shape, resources)).collect();
    for (tenant, (_, selected_by)) in tenants.iter_mut().zip(shapes) {
        for (counter, selectors) in selected_by.iter().filter_map(|each| indexer.by_selector.get(each)).flatten() {
            if selectors.iter().all(|selector| selected_by.contains(selector)) {
                tenant.marks.push(*counter);
            }
        }
        tenant.marks.sort_unstable();
        tenant.marks.dedup();
        for rule in &mut tenant.rules {
            rule.reflexive = tenant.marks.contains(&rule.counter);
            if rule.kind == RuleKind::AntiAffinity && rule.weight == 0 && !tenant.repels.contains(&rule.counter) {
                tenant.repels.push(rule.counter);
            }
        }
    }
    (tenants, indexer.counters)
}

impl<'a> Indexer<'a, '_> {
    fn tenant(&mut self, shape: &'a Shape, resources: &[&str]) -> Tenant {
        let need = resources.iter().map(|name| amount(&shape.requests, name).clamp(0, 2 * MOST_ROOM)).collect();
        let mut tenant = Tenant { need, ..Tenant::default() };
        for (origin, rule) in shape.topology.iter().enumerate() {
            let (mut selectors, mut eligible) = (vec![rule.selector], None);
            let kind = match rule.kind.as_str() {
                topology::SPREAD => {
                    eligible = Some(Rc::new(self.eligible(shape, rule)));
                    RuleKind::Spread { max_skew: rule.max_skew.max(1), min_domains: rule.min_domains }
                }
                topology::AFFINITY if rule.weight == 0 => {
                    // The scheduler counts only pods that match every required term.
                    let required = shape.topology.iter().filter(|each| each.kind == rule.kind && each.weight == 0);
                    selectors = required.map(|each| each.selector).collect();
                    selectors.sort_unstable();
                    selectors.dedup();
                    RuleKind::Affinity
                }
                topology::AFFINITY => RuleKind::Affinity,
                _ => RuleKind::AntiAffinity,
            };
            let counter = self.counter(Subject::Pods { selectors, key: &rule.key, eligible });
            tenant.rules.push(Rule { kind, counter, weight: rule.weight, reflexive: false, origin });
        }
        for (index, held) in shape.host_ports.iter().enumerate() {
            let (protocol, port) = (held.protocol.as_str(), held.port);
            let counter = self.counter(Subject::Port { protocol, port, ip: &held.ip });
            tenant.marks.extend([counter, self.counter(Subject::Port { protocol, port, ip: "" })]);
            let origin = shape.topology.len() + index;
            tenant.rules.push(Rule { kind: RuleKind::AntiAffinity, counter, weight: 0, reflexive: true, origin });
        }
        tenant
    }

    /// The sites that a spread counts: those with every key that the pod spreads over, and by its policies.
    fn eligible(&mut self, shape: &'a Shape, rule: &TopologyRule) -> Bits {
        let sites = self.sites;
        let mut eligible = Bits::full(sites.count());
        let alike = |each: &&TopologyRule| each.kind == rule.kind && (each.weight == 0) == (rule.weight == 0);
        for key in shape.topology.iter().filter(alike).map(|each| each.key.as_str()) {
            eligible.keep(self.labelled.entry(key).or_insert_with(|| {
                let column = sites.column(key);
                Bits::from_fn(sites.count(), |site| column.of_site[site].is_some())
            }));
        }
        if rule.honor_affinity {
            let own =
                shape.node_rules.iter().filter(|each| each.weight == 0 && !each.source.starts_with(source::VOLUME));
            own.for_each(|each| eligible.keep(&sites.passing(each)));
        }
        if rule.honor_taints {
            eligible.keep(&sites.tolerating(shape, false));
        }
        eligible
    }

    fn counter(&mut self, subject: Subject<'a>) -> usize {
        *self.ids.entry(subject).or_insert_with_key(|subject| {
            let id = self.counters.len();
            self.counters.push(match subject {
                Subject::Pods { selectors, key, eligible } => {
                    self.by_selector.entry(selectors[0]).or_default().push((id, selectors.clone()));
                    let column = (*key != keys::HOSTNAME).then(|| self.sites.column(key));
                    Counter { column, eligible: eligible.clone() }
                }
                Subject::Port { .. } => Counter { column: None, eligible: None },
            });
            id
        })
    }
}

impl Counter<'_> {
    pub(in crate::planner) fn per_node(&self) -> bool {
        self.column.is_none()
    }

    /// The domain of a site, if it has one. A per-node counter needs to know which host stands there.
    pub(in crate::planner) fn domain(&self, site: usize, host: Option<usize>) -> Option<u32> {
        if self.eligible.as_ref().is_some_and(|eligible| !eligible.has(site)) {
            return None;
        }
        match &self.column {
            Some(column) => column.of_site[site],
            None => host.map(|host| host as u32),
        }
    }
}
