//! A pod's demands on a node's labels.

use bayplan_contract::words::source;
use bayplan_contract::{NodeRule, Requirement, keys};

use crate::aliases::requirement;
use crate::model::affinity::NodeTerm;
use crate::model::pod_spec::PodSpec;
use crate::selector::equals;

/// The terms in one order, however they were written. An empty term matches no node, so it is dropped.
pub(super) fn terms<'a>(written: impl IntoIterator<Item = &'a NodeTerm>) -> Vec<Vec<Requirement>> {
    let term = |term: &NodeTerm| {
        let expressions = term.match_expressions.iter().chain(&term.match_fields);
        let operator = |written: &str| if written.is_empty() { "In".to_owned() } else { written.to_owned() };
        sorted(expressions.map(|each| {
            let requirement = requirement(&each.key, &operator(&each.operator), &each.values);
            Requirement { values: sorted(requirement.values), ..requirement }
        }))
    };
    sorted(written.into_iter().map(term).filter(|term| !term.is_empty()))
}

pub(super) fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort_unstable();
    items.dedup();
    items
}

/// The rules of a spec's node selector and node affinity.
pub(super) fn of_spec(spec: &PodSpec) -> Vec<NodeRule> {
    let rule = |source: &str, terms, weight| NodeRule { source: source.to_owned(), terms, weight };
    let selected = spec.node_selector.iter().map(|(key, value)| requirement(key, "In", std::slice::from_ref(value)));
    // Only a DaemonSet's template still has a node name here.
    let named = (!spec.node_name.is_empty()).then(|| equals(keys::NODE_NAME, &spec.node_name));
    let selected = sorted(selected.chain(named));
    let affinity = &spec.affinity.node;
    let preferences = affinity.preferred.iter().filter(|each| each.weight > 0);
    let preferences =
        preferences.map(|each| rule(source::NODE_AFFINITY, terms([&each.preference]), each.weight.min(100)));

    let mut rules = Vec::new();
    rules.extend((!selected.is_empty()).then(|| rule(source::NODE_SELECTOR, vec![selected], 0)));
    rules.extend(affinity.required.as_ref().map(|required| rule(source::NODE_AFFINITY, terms(&required.terms), 0)));
    rules.extend(preferences.filter(|rule| !rule.terms.is_empty()));
    rules
}
