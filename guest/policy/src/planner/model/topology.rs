//! Spread, pod affinity, anti-affinity and host ports, all as rules on counters of pods by domain.

use std::rc::Rc;

use bayplan_contract::words::{effect, source, topology};
use bayplan_contract::{Shape, Taint, TopologyRule, amount, keys};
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
    /// Whether it is for an affinity.
    pub(in crate::planner) attracts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::planner) enum RuleKind {
    /// With `skips_drained`, a node stops counting once it has the leaving taint.
    Spread {
        max_skew: u32,
        min_domains: u32,
        skips_drained: bool,
    },
    Affinity,
    AntiAffinity,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::planner) struct Rule {
    pub(in crate::planner) kind: RuleKind,
    pub(in crate::planner) counter: usize,
    pub(in crate::planner) selector: u32,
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
    /// The volumes that it shares with other pods, each with the lane of its attach limit.
    pub(in crate::planner) shared_volumes: Vec<(u32, usize)>,
    /// Whether its pods give up their room to those that preempt, and need no other.
    pub(in crate::planner) yields: bool,
    /// Whether it cannot have the room of pods that yield.
    pub(in crate::planner) is_meek: bool,
    pub(in crate::planner) ends_soon: bool,
    pub(in crate::planner) is_headroom: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Subject<'a> {
    Pods {
        selector: u32,
        key: &'a str,
        eligible: Option<*const Bits>,
        attracts: bool,
    },
    /// The pods that hold a port on one address or, if that is empty, on any.
    Port {
        protocol: &'a str,
        port: u16,
        ip: &'a str,
    },
}

struct Indexer<'a, 's> {
    sites: &'s Sites<'a>,
    ids: FxHashMap<Subject<'a>, usize>,
    counters: Vec<Counter<'a>>,
    by_selector: FxHashMap<u32, Vec<usize>>,
    labelled: FxHashMap<&'a str, Rc<Bits>>,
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
        tenant.marks.extend(selected_by.iter().filter_map(|each| indexer.by_selector.get(each)).flatten());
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
            let eligible = (rule.kind == topology::SPREAD).then(|| self.eligible(shape, rule));
            let kind = match rule.kind.as_str() {
                topology::SPREAD => {
                    let leaving =
                        || Taint { key: keys::LEAVING.into(), effect: effect::NO_SCHEDULE.into(), ..Taint::default() };
                    let skips_drained = rule.honor_taints && shape.untolerated(&[leaving()]).is_some();
                    RuleKind::Spread { max_skew: rule.max_skew.max(1), min_domains: rule.min_domains, skips_drained }
                }
                topology::AFFINITY => RuleKind::Affinity,
                _ => RuleKind::AntiAffinity,
            };
            let selector = rule.selector;
            let subject = Subject::Pods {
                selector,
                key: &rule.key,
                eligible: eligible.as_ref().map(Rc::as_ptr),
                attracts: kind == RuleKind::Affinity,
            };
            let counter = self.counter(subject, eligible);
            tenant.rules.push(Rule { kind, counter, selector, weight: rule.weight, reflexive: false, origin });
        }
        for (index, held) in shape.host_ports.iter().enumerate() {
            let (protocol, port) = (held.protocol.as_str(), held.port);
            let counter = self.counter(Subject::Port { protocol, port, ip: &held.ip }, None);
            tenant.marks.extend([counter, self.counter(Subject::Port { protocol, port, ip: "" }, None)]);
            let origin = shape.topology.len() + index;
            tenant.rules.push(Rule {
                kind: RuleKind::AntiAffinity,
                counter,
                selector: 0,
                weight: 0,
                reflexive: true,
                origin,
            });
        }
        tenant
    }

    /// The sites that a spread counts: those with every key that the pod spreads over, and by its policies.
    fn eligible(&mut self, shape: &'a Shape, rule: &TopologyRule) -> Rc<Bits> {
        let sites = self.sites;
        let alike = |each: &&TopologyRule| each.kind == rule.kind && (each.weight == 0) == (rule.weight == 0);
        let labelled = shape.topology.iter().filter(alike).map(|each| {
            let build = || {
                let column = sites.column(&each.key);
                sites.sets.intern(Bits::from_fn(sites.count(), |site| column.of_site(site).is_some()))
            };
            self.labelled.entry(&each.key).or_insert_with(build).clone()
        });
        let own = shape
            .node_rules
            .iter()
            .filter(|each| each.weight == 0 && !each.source.starts_with(source::VOLUME) && !each.is_of_claim());
        let passing = own.filter(|_| rule.honor_affinity).map(|each| sites.passing(each));
        let tolerating = rule.honor_taints.then(|| sites.tolerating(shape, false));
        labelled.chain(passing).chain(tolerating).fold(sites.all.clone(), |all, more| sites.sets.and(&all, &more))
    }

    fn counter(&mut self, subject: Subject<'a>, eligible: Option<Rc<Bits>>) -> usize {
        *self.ids.entry(subject).or_insert_with_key(|subject| {
            let id = self.counters.len();
            self.counters.push(match subject {
                Subject::Pods { selector, key, attracts, .. } => {
                    self.by_selector.entry(*selector).or_default().push(id);
                    Counter {
                        column: (*key != keys::HOSTNAME).then(|| self.sites.column(key)),
                        eligible,
                        attracts: *attracts,
                    }
                }
                Subject::Port { .. } => Counter { column: None, eligible: None, attracts: false },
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
            Some(column) => column.of_site(site),
            None => host.map(|host| host as u32),
        }
    }
}
