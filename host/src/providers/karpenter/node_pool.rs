//! Karpenter's own NodePools, read only to keep out of their way.

use bayplan_contract::internal::KARPENTER_POOL;
use bayplan_contract::{Requirement, keys};
use bayplan_reconcile::provider::RivalPool;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

use crate::providers::manifests::{condition, items, read_resources, read_taints, strings, text};

#[derive(Debug, PartialEq)]
pub(super) struct NodePool {
    /// None if Karpenter buys nothing in it for waiting pods.
    pub(super) buying: Option<RivalPool>,
}

impl NodePool {
    pub(super) fn read(pool: DynamicObject) -> Option<Self> {
        let (name, data) = (pool.name_any(), &pool.data);
        // A limit that has merely been reached does not count: it opens again whenever a node goes.
        let limits = read_resources(&strings(data, "/spec/limits")).unwrap_or_default();
        let shut =
            |(name, limit): &(String, i64)| *limit == 0 && [keys::CPU, keys::MEMORY, keys::NODES].contains(&&**name);
        let idle = pool.metadata.deletion_timestamp.is_some()
            || data.pointer("/spec/replicas").is_some()
            || condition(data, "/status/conditions", "Ready")["status"] == "False"
            || limits.iter().any(shut);
        let mut labels = strings(data, "/spec/template/metadata/labels");
        labels.insert(KARPENTER_POOL.into(), name.clone());
        let rival = RivalPool {
            title: format!("Karpenter's NodePool {name}"),
            labels: labels.into_iter().collect(),
            requirements: requirements(data, "/spec/template/spec/requirements"),
            taints: read_taints(data, "/spec/template/spec/taints"),
        };
        Some(Self { buying: (!idle).then_some(rival) })
    }
}

pub(super) fn requirements(object: &Value, pointer: &str) -> Vec<Requirement> {
    let requirement = |each: &Value| Requirement {
        key: text(each, "/key").into(),
        operator: text(each, "/operator").into(),
        values: items(each, "/values").iter().filter_map(Value::as_str).map(str::to_owned).collect(),
    };
    items(object, pointer).iter().map(requirement).collect()
}

#[cfg(test)]
mod tests {
    use bayplan_contract::{NodeRule, Shape, Toleration};
    use serde_json::json;

    use super::*;
    use crate::providers::ProviderView;

    fn leaves(spec: Value, status: Value, shape: &Shape) -> bool {
        let pool = serde_json::from_value(json!({"metadata": {"name": "main"}, "spec": spec, "status": status}));
        let rivals = NodePool::read(pool.unwrap()).unwrap().buying.into_iter().collect();
        ProviderView { rivals, ..ProviderView::default() }.left_to(shape).is_some()
    }

    #[test]
    fn a_pool_that_buys_nothing_is_no_rival() {
        let not_ready = json!({"conditions": [{"type": "Ready", "status": "False"}]});
        for (spec, status, rival) in [
            (json!({}), json!({}), true),
            (json!({"limits": {"cpu": 100, "nvidia.com/gpu": 0}}), json!({}), true),
            (json!({"limits": {"cpu": "0"}}), json!({}), false),
            (json!({"replicas": 3}), json!({}), false),
            (json!({}), not_ready, false),
        ] {
            assert_eq!(leaves(spec.clone(), status, &Shape::default()), rival, "{spec}");
        }
    }

    #[test]
    fn a_pod_is_left_to_a_pool_whose_nodes_could_meet_its_rules() {
        let spec = json!({"template": {"metadata": {"labels": {"team": "web"}}, "spec": {"requirements": [
            {"key": keys::ARCH, "operator": "In", "values": ["amd64"]},
            {"key": "karpenter.k8s.aws/instance-cpu", "operator": "Gt", "values": ["4"]},
            {"key": "tier", "operator": "Exists"},
        ]}}});
        for (key, operator, value, left) in [
            ("team", "In", "web", true),
            ("team", "In", "batch", false),
            (keys::ARCH, "In", "arm64", false),
            (keys::ARCH, "NotIn", "amd64", false),
            (keys::ZONE, "In", "a", true),
            ("karpenter.k8s.aws/instance-cpu", "Lt", "6", true),
            ("karpenter.k8s.aws/instance-cpu", "Lt", "5", false),
            ("tier", "NotIn", "gold", true),
            (KARPENTER_POOL, "In", "other", false),
            (keys::POOL, "In", "ours", false),
            (keys::POOL, "NotIn", "ours", true),
        ] {
            let term = vec![Requirement { key: key.into(), operator: operator.into(), values: vec![value.into()] }];
            let node_rules = vec![NodeRule { terms: vec![term], ..NodeRule::default() }];
            let shape = Shape { node_rules, ..Shape::default() };
            assert_eq!(leaves(spec.clone(), json!({}), &shape), left, "{key} {operator} {value}");
        }
    }

    #[test]
    fn a_tainted_pool_serves_only_pods_that_tolerate_it() {
        let spec = json!({"template": {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}});
        let tolerations = vec![Toleration { key: "gpu".into(), operator: "Exists".into(), ..Toleration::default() }];
        assert!(!leaves(spec.clone(), json!({}), &Shape::default()));
        assert!(leaves(spec, json!({}), &Shape { tolerations, ..Shape::default() }));
    }
}
