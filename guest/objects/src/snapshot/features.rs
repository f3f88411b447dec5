//! Kubelet features that a pod needs, and that the scheduler looks for in a node's `status.declaredFeatures`.

use std::collections::BTreeMap;

use bayplan_contract::{NodeRule, Requirement, keys};

use crate::Cluster;
use crate::model::pod_spec::PodSpec;

/// Keeps the pod off the nodes that lack a feature, and out of the pools whose nodes all do.
pub(super) fn rules(spec: &PodSpec, cluster: &Cluster) -> impl Iterator<Item = NodeRule> {
    spec.needed_features().map(|feature| {
        let (mut nodes, mut pools) = (Vec::new(), BTreeMap::<&str, bool>::new());
        for node in cluster.nodes.values() {
            let lacks = !node.features.iter().any(|declared| declared == feature);
            nodes.extend(lacks.then(|| node.meta.name.clone()));
            node.meta.label(keys::POOL).into_iter().for_each(|pool| *pools.entry(pool).or_insert(true) &= lacks);
        }
        let pools = pools.into_iter().filter(|(_, lacks)| *lacks).map(|(pool, _)| pool.to_owned()).collect();
        let none_of =
            |(key, values): (&str, _)| Requirement { key: key.to_owned(), operator: "NotIn".to_owned(), values };
        let term = [(keys::POOL, pools), (keys::NODE_NAME, nodes)].map(none_of).into();
        NodeRule { source: format!("need of the kubelet feature {feature}"), terms: vec![term], weight: 0 }
    })
}
