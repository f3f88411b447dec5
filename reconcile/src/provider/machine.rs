//! What is asked of a provider, and what it reports.

use bayplan_contract::{Choice, Pairs, Resources, Taint, Timestamp, keys, set_pair};
use bayplan_objects::{Device, NodeClassRef};
use serde::{Deserialize, Serialize};

/// The Node label or annotation that holds a machine's id, where a provider can set one.
pub const MACHINE_LABEL: &str = "bayplan.dev/machine";

/// One node, or one whole slice, to buy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    /// A DNS label of at most 56 characters that is never used again: new for each Launch, and for each
    /// attempt after a stock-out.
    pub id: String,
    /// The name of its pool.
    pub pool: String,
    /// What to buy.
    pub offer: PricedChoice,
    /// Offers that hold the same pods, best first. A provider may buy one of them instead.
    pub alternatives: Vec<PricedChoice>,
    /// The pool's labels and the launch's own, which hold whatever type is bought.
    pub labels: Pairs,
    /// The labels of the chosen instance type, which a real cloud sets by itself.
    pub type_labels: Pairs,
    /// The annotations of its Nodes.
    pub annotations: Pairs,
    /// The pool's lasting taints.
    pub taints: Vec<Taint>,
    /// The pool's startup taints. Providers add [`keys::STARTING`] where they can.
    pub startup_taints: Vec<Taint>,
    /// Of one host, by the catalog.
    pub capacity: Resources,
    /// Of one host, by the catalog.
    pub allocatable: Resources,
    /// What the drivers of one host will publish, by the catalog or its siblings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<Device>,
    /// The extended resources that its pods request.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extended_resources: Vec<String>,
    /// The pool's node class.
    pub node_class: Option<NodeClassRef>,
    /// The pool's `terminationGracePeriod`, as written there.
    pub termination_grace_period: Option<String>,
    /// Set if it is a slice.
    pub slice: Option<SliceRequest>,
}

/// An offering and its price an hour.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PricedChoice {
    /// The offering.
    pub choice: Choice,
    /// Its price, if known.
    pub price: Option<f64>,
}

/// What makes a request a slice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SliceRequest {
    /// `NAMESPACE/JOBSET/JOB-KEY`.
    pub name: String,
    /// How many hosts it has.
    pub hosts: u32,
    /// The labels of its Job's first pod.
    pub leader_labels: Pairs,
    /// The annotations of that pod.
    pub leader_annotations: Pairs,
}

impl Request {
    /// How many Nodes it makes.
    pub fn hosts(&self) -> u32 {
        self.slice.as_ref().map_or(1, |slice| slice.hosts)
    }

    /// The startup taints that a Node sheds. One that the pool also lists as lasting stays.
    pub fn taints_to_shed(&self) -> impl Iterator<Item = &Taint> {
        let lasts = |taint: &Taint| self.taints.iter().any(|each| each.key == taint.key && each.effect == taint.effect);
        self.startup_taints.iter().filter(move |taint| !lasts(taint))
    }

    /// `labels`, with those that make a Node ours.
    pub fn own_labels(&self) -> Pairs {
        let mut labels = self.labels.clone();
        set_pair(&mut labels, keys::POOL, &self.pool);
        set_pair(&mut labels, MACHINE_LABEL, &self.id);
        labels
    }
}

/// A machine of ours, as its provider sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    /// Its request's id. One that the provider made by itself has a stable id of the same form, and is
    /// listed only once its Node has registered, so that it is adopted and never collected.
    pub id: String,
    /// The name of its pool.
    pub pool: String,
    /// How far it has come.
    pub state: MachineState,
    /// What was really bought, once that is known.
    pub choice: Option<Choice>,
    /// How many Nodes it has when whole.
    pub hosts: u32,
    /// The name of the slice that it is.
    pub slice: Option<String>,
    /// Its Nodes, known without our labels. One that has just registered may so far have only [`MACHINE_LABEL`].
    pub nodes: Vec<String>,
    /// When it was asked for.
    pub created_at: Option<Timestamp>,
}

/// How far a machine has come. One that has failed stays listed until it is removed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MachineState {
    /// Asked for.
    Pending,
    /// The cloud has it. Its Nodes may have yet to register, or may never.
    Running,
    /// Being given back or taken back: no longer capacity.
    Leaving,
    /// The offering was sold out.
    NoCapacity(String),
    /// It will not come, for another reason.
    Failed(String),
}
