//! Spread constraints and pod affinities as topology rules over numbered selectors.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use bayplan_contract::words::topology;
use bayplan_contract::{Pairs, Requirement, TopologyRule, lookup, set_pair};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::aliases::canonical;
use crate::matcher::PodSelector;
use crate::model::affinity::{PodTerm, Spread};
use crate::model::pod_spec::PodSpec;
use crate::selector::equals;
use crate::warning::Absences;
use crate::{Cluster, Kind, Selector};

const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// The weight of a `ScheduleAnyway` spread, which has none of its own.
const SOFT_SPREAD_WEIGHT: u32 = 50;

pub(super) struct Topology<'a> {
    cluster: &'a Cluster,
    pub(super) selectors: IndexSet<PodSelector<'a>, FxBuildHasher>,
    /// The labels of every namespace that has an object or a pod.
    namespaces: OnceCell<BTreeMap<&'a str, Pairs>>,
    selected_namespaces: FxHashMap<Selector, Rc<BTreeSet<&'a str>>>,
    pub(super) absences: Absences,
}

impl PodSpec {
    /// Whether its topology rules depend on its pod's labels.
    pub(super) fn reads_own_labels(&self) -> bool {
        let mut terms = [&self.affinity.pod, &self.affinity.anti]
            .into_iter()
            .flat_map(|each| each.required.iter().chain(each.preferred.iter().map(|each| &each.pod_affinity_term)));
        self.spreads.iter().any(|spread| !spread.match_label_keys.is_empty())
            || terms.any(|term| !term.match_label_keys.is_empty() || !term.mismatch_label_keys.is_empty())
    }
}

/// A selector with the pod's own values for some keys added. Keys that the pod lacks are ignored.
fn narrowed(selector: &Selector, labels: &Pairs, same: &[String], different: &[String]) -> Selector {
    let own = |key: &String| Some(equals(key, lookup(labels, key)?));
    let different = different.iter().filter_map(own).map(|each| Requirement { operator: "NotIn".to_owned(), ..each });
    Selector::new(selector.requirements().iter().cloned().chain(same.iter().filter_map(own)).chain(different))
}

impl<'a> Topology<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            selectors: IndexSet::default(),
            namespaces: OnceCell::new(),
            selected_namespaces: FxHashMap::default(),
            absences: Absences::default(),
        }
    }

    pub(super) fn rules(&mut self, spec: &'a PodSpec, namespace: &'a str, labels: &Pairs) -> Vec<TopologyRule> {
        let mut rules: Vec<_> = spec.spreads.iter().map(|spread| self.spread(spread, namespace, labels)).collect();
        // The scheduler counts a pod towards required affinity only if it matches all the terms.
        let (affinity, anti) = (&spec.affinity.pod, &spec.affinity.anti);
        let required = affinity.required.iter().map(|term| self.selector(term, namespace, labels));
        if let Some(all) = required.reduce(PodSelector::and) {
            for term in &affinity.required {
                rules.push(self.rule(topology::AFFINITY, &term.topology_key, all.clone(), 0));
            }
        }
        let hard = anti.required.iter().map(|term| (topology::ANTI_AFFINITY, term, 0));
        let soft =
            [(topology::AFFINITY, affinity), (topology::ANTI_AFFINITY, anti)].into_iter().flat_map(|(kind, each)| {
                let preferred = each.preferred.iter().filter(|each| each.weight > 0);
                preferred.map(move |each| (kind, &each.pod_affinity_term, each.weight.min(100)))
            });
        for (kind, term, weight) in hard.chain(soft) {
            let selector = self.selector(term, namespace, labels);
            rules.push(self.rule(kind, &term.topology_key, selector, weight));
        }
        rules
    }

    fn rule(&mut self, kind: &str, key: &str, selector: PodSelector<'a>, weight: u32) -> TopologyRule {
        let selector = self.selectors.insert_full(selector).0 as u32;
        TopologyRule { kind: kind.to_owned(), key: canonical(key).into(), selector, weight, ..TopologyRule::default() }
    }

    fn spread(&mut self, spread: &Spread, namespace: &'a str, labels: &Pairs) -> TopologyRule {
        let selector = spread.label_selector.as_ref().map(|each| narrowed(each, labels, &spread.match_label_keys, &[]));
        // For a spread, unlike an affinity, the scheduler counts no pod under an empty selector.
        let selector = PodSelector::within(namespace, selector.filter(|selector| !selector.is_empty()));
        let weight = if spread.is_hard() { 0 } else { SOFT_SPREAD_WEIGHT };
        TopologyRule {
            max_skew: spread.max_skew.max(1),
            min_domains: spread.min_domains.max(1),
            honor_affinity: spread.node_affinity_policy != "Ignore",
            honor_taints: spread.node_taints_policy == "Honor",
            ..self.rule(topology::SPREAD, &spread.topology_key, selector, weight)
        }
    }

    fn selector(&mut self, term: &'a PodTerm, namespace: &'a str, labels: &Pairs) -> PodSelector<'a> {
        let Some(selector) = &term.label_selector else { return PodSelector::within(namespace, None) };
        let labels = narrowed(selector, labels, &term.match_label_keys, &term.mismatch_label_keys);
        let listed = term.namespaces.iter().map(String::as_str);
        let namespaces = match &term.namespace_selector {
            None if term.namespaces.is_empty() => return PodSelector::within(namespace, Some(labels)),
            None => Some(Rc::new(listed.collect())),
            Some(selector) if selector.is_empty() => None,
            Some(selector) if term.namespaces.is_empty() => Some(self.select_namespaces(selector)),
            Some(selector) => Some(Rc::new(self.select_namespaces(selector).iter().copied().chain(listed).collect())),
        };
        PodSelector { namespaces, labels }
    }

    fn select_namespaces(&mut self, selector: &Selector) -> Rc<BTreeSet<&'a str>> {
        let cluster = self.cluster;
        let namespaces = self.namespaces.get_or_init(|| {
            let pods = cluster.pods.values().map(|pod| pod.meta.namespace.as_str());
            let daemons = cluster.daemon_sets.values().map(|daemon_set| daemon_set.meta.namespace.as_str());
            let names: BTreeSet<&str> =
                cluster.namespaces.iter().map(|(name, _)| name).chain(pods).chain(daemons).collect();
            let labelled = names.into_iter().map(|name| {
                let mut labels = cluster.namespaces.get(name).map(|each| each.meta.labels.to_vec()).unwrap_or_default();
                set_pair(&mut labels, NAMESPACE_NAME, name);
                (name, labels)
            });
            labelled.collect()
        });
        Rc::clone(self.selected_namespaces.entry(selector.clone()).or_insert_with(|| {
            if selector.requirements().iter().any(|each| each.key != NAMESPACE_NAME) {
                let missing = namespaces.keys().filter(|name| cluster.namespaces.get(name).is_none());
                missing.for_each(|name| self.absences.note(Kind::Namespace, name));
            }
            Rc::new(namespaces.iter().filter(|(_, labels)| selector.matches(labels)).map(|(name, _)| *name).collect())
        }))
    }
}
