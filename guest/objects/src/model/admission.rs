//! Namespaces, and the objects by which the API server completes a new pod.

use bayplan_contract::Toleration;
use bayplan_contract::words::effect;
use serde::Deserialize;

use super::common::{Sorted, tolerations};
use super::node::{NOT_READY, UNREACHABLE};
use super::plain_views;
use super::pod_spec::{Amounts, PodSpec};
use crate::{Cluster, Meta};

plain_views!(Namespace, LimitRange, RuntimeClass, PriorityClass);

/// A Namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Namespace {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
}

/// A LimitRange.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct LimitRange {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    spec: LimitRangeSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct LimitRangeSpec {
    limits: Vec<Limit>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Limit {
    r#type: String,
    default_request: Amounts,
    default: Amounts,
    max: Amounts,
    min: Amounts,
}

/// A RuntimeClass.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RuntimeClass {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    overhead: Overhead,
    scheduling: Scheduling,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Overhead {
    pod_fixed: Amounts,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Scheduling {
    node_selector: Sorted<String>,
    #[serde(deserialize_with = "tolerations")]
    tolerations: Vec<Toleration>,
}

/// A PriorityClass.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PriorityClass {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    value: i32,
    global_default: bool,
    preemption_policy: String,
}

const DEFAULT_TOLERATION_SECONDS: i64 = 300;

impl Cluster {
    /// Completes a spec as the API server would when its pod is created. Doing so twice changes nothing.
    pub(crate) fn admit(&self, namespace: &str, spec: &mut PodSpec) {
        let limits = self.limit_ranges.in_namespace(namespace).flat_map(|range| &range.spec.limits);
        for limit in limits.filter(|limit| limit.r#type == "Container") {
            for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
                for defaults in [&limit.default_request, &limit.default, &limit.max, &limit.min] {
                    container.resources.requests.fill(defaults);
                }
            }
        }
        if let Some(class) = self.runtime_classes.get(&spec.runtime_class_name) {
            spec.overhead.fill(&class.overhead.pod_fixed);
            spec.node_selector.fill(&class.scheduling.node_selector);
            for toleration in &class.scheduling.tolerations {
                if !spec.tolerations.contains(toleration) {
                    spec.tolerations.push(toleration.clone());
                }
            }
        }
        spec.priority = spec.priority.or_else(|| self.priority(&spec.priority_class_name));
        if let Some(class) = self.priority_classes.get(&spec.priority_class_name) {
            spec.preemption_policy.0.clone_from(&class.preemption_policy);
        }
        for key in [NOT_READY, UNREACHABLE] {
            spec.tolerate(key, effect::NO_EXECUTE, Some(DEFAULT_TOLERATION_SECONDS));
        }
    }

    /// The priority of pods that name this class, or none if there is no such class.
    fn priority(&self, class: &str) -> Option<i32> {
        match class {
            "" => {
                let defaults = self.priority_classes.values().filter(|class| class.global_default);
                Some(defaults.map(|class| class.value).min().unwrap_or(0))
            }
            "system-cluster-critical" => Some(2_000_000_000),
            "system-node-critical" => Some(2_000_001_000),
            _ => self.priority_classes.get(class).map(|class| class.value),
        }
    }
}
