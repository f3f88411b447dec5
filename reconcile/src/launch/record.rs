//! The durable record of one node, or of one whole slice: the content of the `Launch` custom resource.

use std::collections::BTreeMap;
use std::fmt;

use bayplan_contract as contract;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Keeps a Launch until its machine is gone, or is known to live on without it.
pub const FINALIZER: &str = "bayplan.dev/machine";
/// The label on a Node that names its Launch.
pub const LAUNCH_LABEL: &str = "bayplan.dev/launch";
/// The annotation that marks a Node's cordon as ours, and holds its time.
pub const CORDONED: &str = "bayplan.dev/cordoned";
pub(crate) const MOST_OFFERINGS: usize = 64;

/// A Launch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    /// Its name.
    pub name: String,
    /// What the API server adds. None until it has been created.
    pub stored: Option<Stored>,
    /// What was decided.
    pub spec: LaunchSpec,
    /// What has happened since. The default stands for none.
    pub status: LaunchStatus,
}

/// The metadata of a Launch that has been created.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    /// Its UID.
    pub uid: String,
    /// Its resource version.
    pub version: u64,
    /// When it was created.
    pub created_at: contract::Timestamp,
    /// Whether it has a deletion timestamp.
    pub deleted: bool,
    /// Its finalizers.
    pub finalizers: Vec<String>,
}

/// What was decided. It is written before the provider is called, and never changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LaunchSpec {
    /// The Pool that it belongs to.
    #[schemars(length(min = 1, max = 253))]
    pub pool: String,
    /// What to buy, best first. The later ones are for stock-outs.
    #[schemars(length(min = 1, max = MOST_OFFERINGS))]
    pub offerings: Vec<PricedOffering>,
    /// How many nodes it stands for: 1, or the size of the slice.
    #[schemars(range(min = 1, max = 65536))]
    pub hosts: u32,
    /// The slice that its nodes make up, as `NAMESPACE/JOBSET/JOB-KEY`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slice: Option<String>,
    /// The gang that it is bought for, with others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gang: Option<Gang>,
    /// The labels of its nodes, less those that come from the instance type and the offering.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The lasting taints of its nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<NodeTaint>,
    /// The Pool's node class at the time, as `GROUP/KIND/NAME`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_class: Option<String>,
    /// The pods that it was bought for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<PlannedPod>,
    /// The extended resources that they request. A cloud may attach some only when asked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extended_resources: Vec<String>,
    /// The time of the pass that decided it. The nodes of one pass open together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub decided_at: Option<Timestamp>,
    /// The id of the removal whose pods it takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
    /// The digest of the policy that decided it. Absent if the machine was adopted.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub policy_digest: String,
    /// Why, in a sentence.
    #[serde(default)]
    pub reason: String,
    /// True if the machine was there before this record. Nothing is ever bought for such a Launch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
}

/// Launches that open together, or are given back together. Each carries a copy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gang {
    /// Such as `PodGroup default/train`.
    pub name: String,
    /// Names this purchase for it.
    pub id: String,
    /// How many Launches that is.
    pub launch_count: u32,
}

/// One way to buy a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PricedOffering {
    /// The instance type.
    pub instance_type: String,
    /// The zone.
    pub zone: String,
    /// `on-demand`, `spot` or `reserved`.
    pub capacity_type: String,
    /// The price of one node an hour, if known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub price: Option<f64>,
}

/// A taint on a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeTaint {
    /// The key.
    pub key: String,
    /// The value.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    pub effect: String,
}

/// A pod that room is kept for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedPod {
    /// `NAMESPACE/NAME`.
    pub name: String,
    /// A digest of its owner and shape. Any pod with the same one may take its place.
    pub likeness: String,
    /// Which host of a slice it is for, from 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub host: u32,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// How far a Launch has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "docs on variants would turn the CRD's enum into a oneOf")]
pub enum Phase {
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
pub struct LaunchStatus {
    /// Recorded, Requested, Registered, Ready, Draining, Removing or Failed.
    pub phase: Phase,
    /// When it entered that phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub since: Option<Timestamp>,
    /// What it waits for, or what went wrong.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Which of `spec.offerings` is being tried, from 0.
    pub attempt: u32,
    /// What is being bought, or was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offering: Option<PricedOffering>,
    /// The names of its Nodes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// When its nodes were opened to the scheduler.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub opened_at: Option<Timestamp>,
    /// Since when a slice that had come up whole has lacked a Ready host.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub broken_since: Option<Timestamp>,
    /// The removal that it is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removal: Option<Removal>,
    /// After a removal was undone: until when its nodes are left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub spared_until: Option<Timestamp>,
}

/// A move that gives nodes back. Each Launch that it removes carries a copy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Removal {
    /// Names the move.
    pub id: String,
    /// `Empty`, `Underutilized`, `Drifted`, `Expired`, `Unhealthy` or `Released`.
    pub cause: String,
    /// Why, in a sentence.
    pub reason: String,
    /// The digest of the policy that decided it.
    pub policy_digest: String,
    /// How many Launches the move removes. If fewer carry it, it is undone.
    pub launch_count: u32,
    /// The Launches that must be Ready before any pod is evicted.
    pub replacements: Vec<String>,
    /// The pods of this Launch's nodes that go to existing nodes.
    pub placements: Vec<Destination>,
    /// True for a slice whose JobSet no longer runs, so that none of its pods is protected.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub job_over: bool,
    /// When eviction began.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub evicting_since: Option<Timestamp>,
}

/// An existing node, and pods that room is kept for on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Destination {
    /// The node's name.
    pub node: String,
    /// The pods.
    pub pods: Vec<PlannedPod>,
}

impl Launch {
    /// How far it has come.
    pub fn phase(&self) -> Phase {
        self.status.phase
    }

    /// Whether its nodes have yet to open.
    pub fn in_flight(&self) -> bool {
        self.phase() < Phase::Ready
    }

    /// Whether its nodes are capacity: on their way or open, and not leaving.
    pub(crate) fn is_staying(&self) -> bool {
        self.phase() <= Phase::Ready
    }

    /// What is being bought, or was.
    pub fn offering(&self) -> Option<&PricedOffering> {
        self.status.offering.as_ref().or(self.spec.offerings.first())
    }

    /// The identity under which the provider knows its present attempt.
    pub fn machine_id(&self) -> String {
        match self.status.attempt {
            0 => self.name.clone(),
            attempt => format!("{}-{attempt}", self.name),
        }
    }

    pub(crate) fn created_at(&self) -> Option<contract::Timestamp> {
        self.stored.as_ref().map(|stored| stored.created_at)
    }

    /// The time of the pass that decided it, or else of its creation.
    pub(crate) fn decided_at(&self) -> contract::Timestamp {
        self.spec.decided_at.map(Timestamp::as_millisecond).or(self.created_at()).unwrap_or(0)
    }

    pub(crate) fn is_deleted(&self) -> bool {
        self.stored.as_ref().is_some_and(|stored| stored.deleted)
    }

    /// When it entered its phase.
    pub fn since(&self) -> contract::Timestamp {
        self.status.since.map(Timestamp::as_millisecond).or(self.created_at()).unwrap_or(0)
    }
}

impl fmt::Display for PricedOffering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} in {}", self.capacity_type, self.instance_type, self.zone)
    }
}

impl PricedOffering {
    pub(crate) fn new(choice: &contract::Choice, price: Option<f64>) -> Self {
        let contract::Choice { instance_type, zone, capacity_type } = choice.clone();
        Self { instance_type, zone, capacity_type, price }
    }

    /// The offering, without its price.
    pub fn choice(&self) -> contract::Choice {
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
