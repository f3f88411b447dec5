//! Whether a pod may be bound to a node: taints, labels, room, ports, spread, affinity and anti-affinity.

use bayplan_contract::words::topology;
use bayplan_contract::{TopologyRule, amount, offered};
use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::{Class, Host, Layout};

/// How many of the pods that a rule selects each domain has.
pub(super) type Counts<'a> = FxHashMap<&'a str, i64>;

/// What one pod's rules find in the cluster, worked out once for all nodes.
pub(crate) struct Filters<'a> {
    class: &'a Class,
    rules: Vec<(&'a TopologyRule, Counts<'a>)>,
    /// The label and value of each domain from which another pod's anti-affinity keeps it.
    forbidden: FxHashSet<(&'a str, &'a str)>,
}

fn repels<'a>(class: &'a Class, other: &Class) -> impl Iterator<Item = &'a TopologyRule> {
    let rules = class.shape().topology.iter().filter(|rule| rule.weight == 0 && rule.kind == topology::ANTI_AFFINITY);
    rules.filter(|rule| class.demands.selects(rule.selector, &other.meta))
}

/// For a spread, every domain that counts is there, if only with 0.
pub(super) fn count<'a>(class: &Class, rule: &'a TopologyRule, layout: &'a Layout) -> Counts<'a> {
    let (shape, is_spread) = (class.shape(), rule.kind == topology::SPREAD);
    let alike = || shape.topology.iter().filter(|it| it.kind == rule.kind && (it.weight == 0) == (rule.weight == 0));
    let counts_here = |host: &Host| {
        let mut node_rules = shape.node_rules.iter().filter(|it| it.weight == 0 && !it.source.starts_with("volume"));
        !is_spread
            || alike().all(|each| host.label(&each.key).is_some())
                && (!rule.honor_affinity || node_rules.all(|each| each.admits(|key| host.label(key))))
                && (!rule.honor_taints || shape.untolerated(&host.taints).is_none())
    };
    let mut counts = Counts::default();
    for host in layout.hosts.values().filter(|host| is_spread && counts_here(host)) {
        counts.extend(host.label(&rule.key).map(|domain| (domain, 0)));
    }
    let selected = layout.placed().filter(|(other, _)| class.demands.selects(rule.selector, &other.meta));
    for (host, census) in selected.flat_map(|(_, hosts)| hosts).filter(|(host, _)| counts_here(host)) {
        if let Some(domain) = host.label(&rule.key) {
            *counts.entry(domain).or_default() += if is_spread { census.live } else { census.all };
        }
    }
    counts
}

impl<'a> Filters<'a> {
    pub(crate) fn new(class: &'a Class, layout: &'a Layout) -> Self {
        let hard = class.shape().topology.iter().filter(|rule| rule.weight == 0);
        let mut forbidden = FxHashSet::default();
        for (other, hosts) in layout.placed().filter(|(other, _)| repels(other, class).next().is_some()) {
            for (host, _) in hosts {
                forbidden.extend(repels(other, class).filter_map(|rule| Some((&*rule.key, host.label(&rule.key)?))));
            }
        }
        Self { class, rules: hard.map(|rule| (rule, count(class, rule, layout))).collect(), forbidden }
    }

    /// `nominees` are the other pods that are nominated to the node, which count as if they were there.
    pub(crate) fn admit(&self, host: &Host, nominees: &[&Class]) -> bool {
        self.class.shape().unmodelled.is_empty()
            && has_room(self.class, host, nominees)
            && host.suits(self.class.shape())
            && self.rules.iter().all(|(rule, counts)| self.holds(rule, counts, host, nominees))
            && !self.forbidden.iter().any(|(key, domain)| host.label(key) == Some(domain))
            && !nominees.iter().any(|other| repels(other, self.class).any(|rule| host.label(&rule.key).is_some()))
    }

    fn holds(&self, rule: &TopologyRule, counts: &Counts, host: &Host, nominees: &[&Class]) -> bool {
        let selects = |other: &Class| self.class.demands.selects(rule.selector, &other.meta);
        let Some(domain) = host.label(&rule.key) else { return rule.kind == topology::ANTI_AFFINITY };
        let bound = counts.get(domain).copied().unwrap_or(0);
        let here = bound + nominees.iter().filter(|other| selects(other)).count() as i64;
        match rule.kind.as_str() {
            topology::ANTI_AFFINITY => here == 0,
            // The first of a group that wants to be together may go anywhere.
            topology::AFFINITY => bound > 0 || counts.is_empty() && selects(self.class),
            _ => {
                let elsewhere = counts.iter().filter(|(other, _)| **other != domain).map(|(_, count)| *count);
                let domains = counts.len() + usize::from(!counts.contains_key(domain));
                let least = if domains < rule.min_domains as usize { 0 } else { elsewhere.fold(here, i64::min) };
                here + i64::from(selects(self.class)) - least <= rule.max_skew.into()
            }
        }
    }
}

pub(crate) fn has_room(class: &Class, host: &Host, nominees: &[&Class]) -> bool {
    let shape = class.shape();
    let has_enough = |(name, needed): &(String, i64)| {
        let kept = nominees.iter().map(|other| amount(&other.shape().requests, name));
        let total = kept.chain([*needed]).fold(amount(&host.requested, name), i64::saturating_add);
        total <= offered(&host.allocatable, name)
    };
    let held = || host.ports.iter().chain(nominees.iter().flat_map(|other| &other.shape().host_ports));
    shape.requests.iter().all(has_enough)
        && !shape.host_ports.iter().any(|port| held().any(|it| it.conflicts_with(port)))
}
