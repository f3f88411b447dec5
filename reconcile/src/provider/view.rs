//! What a provider knows beyond its machines.

use std::collections::BTreeMap;

use bayplan_contract::{Node, Pairs, Requirement, Shape, Taint};

/// What the controller adds to its snapshot on a provider's word.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProviderView {
    /// `Pool` and `InstanceType` manifests, to be read as if they were in the cluster. A Pool's maximum is
    /// its `limits.nodes`. A Pool of the same name in the cluster takes the place of one given here.
    pub objects: Vec<serde_json::Value>,
    /// `pool.min-nodes`, by pool.
    pub min_nodes: BTreeMap<String, u32>,
    /// Pools in which nothing may be removed now, each with a phrase for `node.protected`.
    pub frozen: BTreeMap<String, String>,
    /// Nodes on their way that no Launch asked for, in phase `launching`: capacity, but not ours to touch.
    pub incoming: Vec<Node>,
    /// Another autoscaler's pools. Ask [`ProviderView::left_to`].
    pub rivals: Vec<RivalPool>,
}

/// A pool for which another autoscaler buys nodes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RivalPool {
    /// For people, such as `Karpenter's NodePool default`.
    pub title: String,
    /// The labels of its nodes.
    pub labels: Pairs,
    /// What their labels must meet.
    pub requirements: Vec<Requirement>,
    /// Their taints.
    pub taints: Vec<Taint>,
}

impl ProviderView {
    /// The pool of another autoscaler that could serve a pod of this shape. Buy nothing for such a pod.
    pub fn left_to(&self, shape: &Shape) -> Option<&str> {
        self.rivals.iter().find(|pool| pool.could_serve(shape)).map(|pool| pool.title.as_str())
    }
}

impl RivalPool {
    /// Errs towards yes, since we do not know the rival's catalog and a wrong no buys twice.
    fn could_serve(&self, shape: &Shape) -> bool {
        let mut hard_rules = shape.node_rules.iter().filter(|rule| rule.weight == 0);
        shape.untolerated(&self.taints).is_none()
            && hard_rules
                .all(|rule| rule.terms.iter().any(|term| term.iter().all(|one| self.could_meet(term, &one.key))))
    }

    /// Whether a node of the pool could meet all that `term` asks of the label `key`.
    fn could_meet(&self, term: &[Requirement], key: &str) -> bool {
        let on_key = || term.iter().chain(&self.requirements).filter(|each| each.key == key);
        let passes = |value: Option<&str>| on_key().all(|each| each.admits(value));
        if let Some(value) = bayplan_contract::lookup(&self.labels, key) {
            return passes(Some(value));
        }
        if !set_by_cloud(key) && !self.requirements.iter().any(|each| each.key == key) {
            return passes(None);
        }
        // If any value passes, so does one that is listed, one next to a bound, or one that nobody named.
        let listed = || on_key().flat_map(|each| &each.values);
        let bounds = listed().filter_map(|value| value.parse::<i64>().ok());
        let near = bounds.flat_map(|bound| [bound.saturating_sub(1), bound.saturating_add(1)]);
        passes(None)
            || passes(Some("\0"))
            || listed().any(|value| passes(Some(value)))
            || near.into_iter().any(|value| passes(Some(&value.to_string())))
    }
}

/// Whether a cloud, a kubelet or Karpenter decides this label's value.
pub fn set_by_cloud(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    domain.starts_with("karpenter.")
        || domain.starts_with("topology.")
        || ["kubernetes.io", "beta.kubernetes.io", "failure-domain.beta.kubernetes.io"].contains(&domain)
        || ["node.kubernetes.io/instance-type", "node.kubernetes.io/windows-build"].contains(&key)
        || ["karpenter.sh", "kubernetes.azure.com"].into_iter().any(|parent| is_within(domain, parent))
}

/// Whether `domain` is `parent` or a subdomain of it.
pub fn is_within(domain: &str, parent: &str) -> bool {
    domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
