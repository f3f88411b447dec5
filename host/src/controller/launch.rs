//! The `Launch` custom resource: the durable record of one node, or of one whole slice.

#![allow(clippy::duplicated_attributes, reason = "columns share their types")]

use std::collections::BTreeMap;
use std::fmt;

use bayplan_contract as contract;
use jiff::Timestamp;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Keeps a Launch until its machine is gone, or is known to live on without it.
pub(super) const FINALIZER: &str = "bayplan.dev/machine";
/// The label on a Node that names its Launch.
pub(super) const LAUNCH_LABEL: &str = "bayplan.dev/launch";
/// The annotation that marks a Node's cordon as ours, and holds its time.
pub(crate) const CORDONED: &str = "bayplan.dev/cordoned";
pub(super) const MOST_OFFERINGS: usize = 64;

/// What was decided. It is written before the provider is called, and never changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "bayplan.dev",
    version = "v1alpha1",
    kind = "Launch",
    plural = "launches",
    category = "bayplan",
    status = "LaunchStatus",
    derive = "PartialEq",
    doc = "The record of one node, or one whole slice, that Bayplan has bought or adopted.",
    printcolumn(name = "Pool", type_ = "string", json_path = ".spec.pool"),
    printcolumn(name = "Type", type_ = "string", json_path = ".status.offering.instanceType"),
    printcolumn(name = "Zone", type_ = "string", json_path = ".status.offering.zone"),
    printcolumn(name = "Capacity", type_ = "string", json_path = ".status.offering.capacityType"),
    printcolumn(name = "Price", type_ = "number", json_path = ".status.offering.price"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Node", type_ = "string", json_path = ".status.nodes[0]"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Hosts", type_ = "integer", json_path = ".spec.hosts", priority = "1"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".spec.reason", priority = "1"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = "1")
)]
#[x_kube(validation = Rule::new("self == oldSelf").message("a Launch's spec cannot be changed"))]
#[serde(rename_all = "camelCase")]
pub(crate) struct LaunchSpec {
    /// The Pool that it belongs to.
    #[schemars(length(min = 1, max = 253))]
    pub(crate) pool: String,
    /// What to buy, best first. The later ones are for stock-outs.
    #[schemars(length(min = 1, max = MOST_OFFERINGS))]
    pub(crate) offerings: Vec<Offer>,
    /// How many nodes it stands for: 1, or the size of the slice.
    #[schemars(range(min = 1, max = 65536))]
    pub(crate) hosts: u32,
    /// The slice that its nodes make up, as `NAMESPACE/JOBSET/JOB-KEY`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) slice: Option<String>,
    /// The labels of its nodes, less those that come from the instance type and the offering.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) labels: BTreeMap<String, String>,
    /// The lasting taints of its nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) taints: Vec<NodeTaint>,
    /// The Pool's node class at the time, as `GROUP/KIND/NAME`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) node_class: Option<String>,
    /// The pods that it was bought for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) pods: Vec<PlannedPod>,
    /// The time of the pass that decided it. The nodes of one pass open together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub(crate) decided_at: Option<Timestamp>,
    /// The id of the removal whose pods it takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) replaces: Option<String>,
    /// The digest of the policy that decided it. Absent if the machine was adopted.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) policy_digest: String,
    /// Why, in a sentence.
    #[serde(default)]
    pub(crate) reason: String,
    /// True if the machine was there before this record. Nothing is ever bought for such a Launch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) adopted: bool,
}

/// One way to buy a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Offer {
    /// The instance type.
    pub(crate) instance_type: String,
    /// The zone.
    pub(crate) zone: String,
    /// `on-demand`, `spot` or `reserved`.
    pub(crate) capacity_type: String,
    /// The price of one node an hour, if known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub(crate) price: Option<f64>,
}

/// A taint on a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct NodeTaint {
    /// The key.
    pub(crate) key: String,
    /// The value.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) value: String,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    pub(crate) effect: String,
}

/// A pod that room is kept for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct PlannedPod {
    /// `NAMESPACE/NAME`.
    pub(crate) name: String,
    /// A digest of its owner and shape. Any pod with the same one may take its place.
    pub(crate) likeness: String,
    /// Which host of a slice it is for, from 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) host: u32,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// How far a Launch has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub(crate) enum Phase {
    #[default]
    Recorded,
    Requested,
    Registered,
    Ready,
    Draining,
    Removing,
    Failed,
}

/// What has happened so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LaunchStatus {
    /// Recorded, Requested, Registered, Ready, Draining, Removing or Failed.
    pub(crate) phase: Phase,
    /// When it entered that phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub(crate) since: Option<Timestamp>,
    /// What it waits for, or what went wrong.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) message: String,
    /// Which of `spec.offerings` is being tried, from 0.
    pub(crate) attempt: u32,
    /// What is being bought, or was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) offering: Option<Offer>,
    /// The names of its Nodes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) nodes: Vec<String>,
    /// When its nodes were opened to the scheduler.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub(crate) opened_at: Option<Timestamp>,
    /// Since when a slice that had come up whole has lacked a Ready host.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub(crate) broken_since: Option<Timestamp>,
    /// The removal that it is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) removal: Option<Removal>,
    /// After a removal was undone: until when its nodes are left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub(crate) spared_until: Option<Timestamp>,
}

/// A move that gives nodes back. Each Launch that it removes carries a copy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Removal {
    /// Names the move.
    pub(crate) id: String,
    /// `Empty`, `Underutilized`, `Drifted`, `Expired` or `Released`.
    pub(crate) cause: String,
    /// Why, in a sentence.
    pub(crate) reason: String,
    /// The digest of the policy that decided it.
    pub(crate) policy_digest: String,
    /// How many Launches the move removes. If fewer carry it, it is undone.
    pub(crate) launch_count: u32,
    /// The Launches that must be Ready before any pod is evicted.
    pub(crate) replacements: Vec<String>,
    /// The pods of this Launch's nodes that go to existing nodes.
    pub(crate) placements: Vec<Destination>,
    /// True for a slice whose JobSet no longer runs, so that none of its pods is protected.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) job_over: bool,
    /// When eviction began.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub(crate) evicting_since: Option<Timestamp>,
}

/// An existing node, and pods that room is kept for on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Destination {
    /// The node's name.
    pub(crate) node: String,
    /// The pods.
    pub(crate) pods: Vec<PlannedPod>,
}

impl Launch {
    pub(crate) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn phase(&self) -> Phase {
        self.status.as_ref().map_or(Phase::Recorded, |status| status.phase)
    }

    /// Whether its nodes have yet to open.
    pub(crate) fn in_flight(&self) -> bool {
        self.phase() < Phase::Ready
    }

    /// What is being bought, or was.
    pub(super) fn offering(&self) -> Option<&Offer> {
        self.status.as_ref().and_then(|status| status.offering.as_ref()).or(self.spec.offerings.first())
    }

    /// The names of its Nodes.
    pub(super) fn nodes(&self) -> &[String] {
        self.status.as_ref().map_or(&[], |status| &status.nodes)
    }

    pub(super) fn created_at(&self) -> contract::Timestamp {
        self.metadata.creation_timestamp.as_ref().map_or(0, |time| time.0.as_millisecond())
    }

    /// When it entered its phase.
    pub(crate) fn since(&self) -> contract::Timestamp {
        let since = self.status.as_ref().and_then(|status| status.since);
        since.map_or_else(|| self.created_at(), |since| since.as_millisecond())
    }
}

impl fmt::Display for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} in {}", self.capacity_type, self.instance_type, self.zone)
    }
}

impl Offer {
    pub(super) fn new(choice: &contract::Choice, price: Option<f64>) -> Self {
        let contract::Choice { instance_type, zone, capacity_type } = choice.clone();
        Self { instance_type, zone, capacity_type, price }
    }

    pub(super) fn choice(&self) -> contract::Choice {
        let Self { instance_type, zone, capacity_type, .. } = self.clone();
        contract::Choice { instance_type, zone, capacity_type }
    }
}

impl From<&contract::Taint> for NodeTaint {
    fn from(taint: &contract::Taint) -> Self {
        Self { key: taint.key.clone(), value: taint.value.clone(), effect: taint.effect.clone() }
    }
}

impl From<&NodeTaint> for contract::Taint {
    fn from(taint: &NodeTaint) -> Self {
        let NodeTaint { key, value, effect } = taint.clone();
        Self { key, value, effect, added_at: None }
    }
}
