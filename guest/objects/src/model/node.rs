//! Nodes.

use bayplan_contract::{Condition, NodeState, Resources, Taint};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::common::{Time, conditions, true_condition};
use super::plain_views;
use crate::quantity::to_resources;
use crate::{Meta, Quantities};

pub(crate) const NOT_READY: &str = "node.kubernetes.io/not-ready";
pub(crate) const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

/// The annotation with which an operator asks for a node of ours to be replaced.
pub const REPLACE_ANNOTATION: &str = "bayplan.dev/replace";

/// A node.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Written")]
pub struct Node {
    /// Its metadata.
    pub meta: Meta,
    /// `spec.unschedulable`.
    pub cordoned: bool,
    /// Its taints.
    pub taints: Vec<Taint>,
    /// What it has.
    pub capacity: Resources,
    /// What it offers pods.
    pub allocatable: Resources,
    /// Its conditions.
    pub conditions: Vec<Condition>,
    /// How many volumes are attached to it.
    pub attached_volumes: usize,
    /// The features that its kubelet declares.
    pub features: Vec<String>,
    /// The cloud that its `providerID` names.
    #[serde(skip)]
    pub cloud: Option<&'static str>,
}

plain_views!(Node);

impl Node {
    /// Whether it is Ready.
    pub fn is_ready(&self) -> bool {
        true_condition(&self.conditions, "Ready").is_some()
    }

    /// Its `...Ready` conditions that do not hold. Only the kubelet's own counts when it is unknown.
    pub fn failing_conditions(&self) -> impl Iterator<Item = &Condition> {
        let fails = |it: &&Condition| it.status == "False" || it.kind == "Ready" && it.status == "Unknown";
        self.conditions.iter().filter(|condition| condition.kind.ends_with("Ready")).filter(fails)
    }

    /// Why the node itself forbids its removal, as a phrase that follows "it".
    pub fn protection(&self) -> Option<&'static str> {
        if self.meta.do_not_disrupt().is_some() {
            return Some("is marked do-not-disrupt");
        }
        let disabled = self.meta.annotation("cluster-autoscaler.kubernetes.io/scale-down-disabled");
        (disabled == Some("true")).then_some("is marked scale-down-disabled")
    }

    /// The node as significance sees it.
    pub fn state(&self) -> NodeState {
        NodeState {
            name: self.meta.name.clone(),
            labels: self.meta.labels.to_vec(),
            annotations: self.meta.annotations.to_vec(),
            taints: self.taints.clone(),
            allocatable: self.allocatable.clone(),
            conditions: self.conditions.clone(),
            cordoned: self.cordoned,
            deleted_at: self.meta.deleted_at,
            extensions: Vec::new(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    taints: Vec<WrittenTaint>,
    #[serde(rename = "providerID")]
    provider_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenTaint {
    key: String,
    value: String,
    effect: String,
    time_added: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    capacity: Quantities,
    allocatable: Quantities,
    #[serde(deserialize_with = "conditions")]
    conditions: Vec<Condition>,
    #[serde(rename = "volumesAttached")]
    volumes_attached: Vec<IgnoredAny>,
    #[serde(rename = "declaredFeatures")]
    features: Vec<String>,
}

impl From<Written> for Node {
    fn from(Written { metadata, spec, status }: Written) -> Self {
        let either =
            |first: &Quantities, second: &Quantities| to_resources(if first.is_empty() { second } else { first });
        let taints = spec.taints.into_iter().map(|WrittenTaint { key, value, effect, time_added }| Taint {
            key,
            value,
            effect,
            added_at: time_added.map(|time| time.0),
        });
        Self {
            meta: metadata,
            cordoned: spec.unschedulable,
            taints: taints.collect(),
            capacity: either(&status.capacity, &status.allocatable),
            allocatable: either(&status.allocatable, &status.capacity),
            conditions: status.conditions,
            attached_volumes: status.volumes_attached.len(),
            features: status.features,
            cloud: crate::catalog::clouds::of_provider_id(&spec.provider_id),
        }
    }
}
