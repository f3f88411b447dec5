//! Where a pod's hard spread constraints would let its successor go.
//!
//! A move is planned whole, but its pods go one by one, and the scheduler judges each as things then stand.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use bayplan_contract::words::{source, topology};
use bayplan_contract::{TopologyRule, keys, lookup};
use bayplan_objects::{Cluster, Demands, Node, Pod};

use super::is_live;

/// Each constraint, with the count of each domain and whether the pod counts itself.
pub(crate) struct Spreads(Vec<(TopologyRule, BTreeMap<String, i64>, bool)>);

fn domain(node: &Node, key: &str) -> Option<String> {
    node.meta.label(key).map(str::to_owned).or_else(|| lookup(&node.canonical_labels(), key).map(str::to_owned))
}

/// The domains that count, each with the pods other than `pod` that the rule selects.
fn counts(rule: &TopologyRule, demands: &Demands, pod: &Pod, objects: &Cluster) -> BTreeMap<String, i64> {
    let (shape, mut domains, mut counts) = (&demands.shape, BTreeMap::new(), BTreeMap::new());
    for (name, node) in objects.nodes().iter() {
        let canonical = LazyCell::new(|| node.canonical_labels());
        let label = |key: &str| match key {
            keys::NODE_NAME => Some(name),
            _ => node.meta.label(key).or_else(|| lookup(&canonical, key)),
        };
        let mut own_rules =
            shape.node_rules.iter().filter(|it| it.weight == 0 && !it.source.starts_with(source::VOLUME));
        let taints: Vec<_> =
            node.taints.iter().filter(|taint| rule.honor_taints && taint.key != keys::STARTING).cloned().collect();
        let is_counted =
            (!rule.honor_affinity || own_rules.all(|it| it.admits(label))) && shape.untolerated(&taints).is_none();
        if let Some(domain) = domain(node, &rule.key).filter(|_| is_counted) {
            counts.insert(domain.clone(), 0);
            domains.insert(name, domain);
        }
    }
    let others =
        objects.pods().in_namespace(&pod.meta.namespace).filter(|it| is_live(it) && it.meta.name != pod.meta.name);
    for other in others.filter(|other| demands.selects(rule.selector, &other.meta)) {
        if let Some(count) = domains.get(other.node.as_str()).and_then(|domain| counts.get_mut(domain)) {
            *count += 1;
        }
    }
    counts
}

impl Spreads {
    /// As they will be once `pod` has gone. Takes a walk through its namespace, if it has any.
    pub(crate) fn without(pod: &Pod, objects: &Cluster) -> Self {
        let Some(demands) = pod.has_hard_spread().then(|| objects.demands(pod)) else { return Self(Vec::new()) };
        let rules = demands.shape.topology.iter().filter(|rule| rule.kind == topology::SPREAD && rule.weight == 0);
        let counted = |rule: &TopologyRule| {
            (rule.clone(), counts(rule, &demands, pod, objects), demands.selects(rule.selector, &pod.meta))
        };
        Self(rules.map(counted).collect())
    }

    pub(crate) fn allow(&self, node: &Node) -> bool {
        self.0.iter().all(|(rule, counts, counts_itself)| {
            let least = counts.values().min().filter(|_| counts.len() >= rule.min_domains as usize);
            let here = domain(node, &rule.key).map(|domain| counts.get(&domain).copied().unwrap_or(0));
            here.is_some_and(|here| here + i64::from(*counts_itself) - least.unwrap_or(&0) <= rule.max_skew.into())
        })
    }
}

#[cfg(test)]
mod tests {
    use bayplan_objects::{Kind, Object};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_that_selects_nodes_by_another_name_of_a_label_keeps_its_spread() {
        let (mut objects, family) = (Cluster::default(), "eks.amazonaws.com/instance-family");
        for zone in ["a", "b"] {
            let node = json!({"metadata": {"name": zone, "labels": {keys::ZONE: zone, family: "m5"}}});
            objects.insert(Object::from_value(Kind::Node, &node).unwrap());
        }
        let spread = json!({
            "maxSkew": 1, "topologyKey": keys::ZONE, "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": "web"}},
        });
        for (name, node) in [("stays", "a"), ("moves", "b")] {
            let spec = json!({"nodeName": node, "nodeSelector": {family: "m5"}, "topologySpreadConstraints": [spread]});
            let pod = json!({"metadata": {"name": name, "labels": {"app": "web"}}, "spec": spec});
            objects.insert(Object::from_value(Kind::Pod, &pod).unwrap());
        }
        let spreads = Spreads::without(objects.pods().get("default/moves").unwrap(), &objects);
        assert_eq!(["a", "b"].map(|node| spreads.allow(objects.nodes().get(node).unwrap())), [false, true]);
    }
}
