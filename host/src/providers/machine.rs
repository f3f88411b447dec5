//! What is asked of a provider, and what it reports.

use bayplan_contract::{Choice, Pairs, Resources, Taint, Timestamp, keys, set_pair};
use bayplan_objects::NodeClassRef;
use serde::{Deserialize, Serialize};

/// The Node label that holds a machine's id, where a provider can set labels.
pub(crate) const MACHINE_LABEL: &str = "bayplan.dev/machine";

/// One node, or one whole slice, to buy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Request {
    /// A DNS label of at most 56 characters that is never used again: new for each Launch, and for each
    /// attempt after a stock-out.
    pub(crate) id: String,
    pub(crate) pool: String,
    pub(crate) offer: Offer,
    /// Offers that hold the same pods, best first. A provider may buy one of them instead.
    pub(crate) alternatives: Vec<Offer>,
    /// The pool's labels and the launch's own, which hold whatever type is bought.
    pub(crate) labels: Pairs,
    /// The labels of the chosen instance type, which a real cloud sets by itself.
    pub(crate) type_labels: Pairs,
    pub(crate) annotations: Pairs,
    /// The pool's lasting taints.
    pub(crate) taints: Vec<Taint>,
    /// The pool's startup taints. Providers add [`keys::STARTING`] where they can.
    pub(crate) startup_taints: Vec<Taint>,
    /// Of one host, by the catalog.
    pub(crate) capacity: Resources,
    /// Of one host, by the catalog.
    pub(crate) allocatable: Resources,
    pub(crate) node_class: Option<NodeClassRef>,
    /// The pool's `terminationGracePeriod`, as written there.
    pub(crate) termination_grace_period: Option<String>,
    pub(crate) slice: Option<SliceRequest>,
}

/// An offering and its price an hour.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub(crate) choice: Choice,
    pub(crate) price: Option<f64>,
}

/// What makes a request a slice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SliceRequest {
    /// `NAMESPACE/JOBSET/JOB-KEY`.
    pub(crate) name: String,
    pub(crate) hosts: u32,
    pub(crate) leader_labels: Pairs,
    pub(crate) leader_annotations: Pairs,
}

impl Request {
    /// How many Nodes it makes.
    pub(crate) fn hosts(&self) -> u32 {
        self.slice.as_ref().map_or(1, |slice| slice.hosts)
    }

    /// The startup taints that a Node sheds. One that the pool also lists as lasting stays.
    pub(super) fn taints_to_shed(&self) -> impl Iterator<Item = &Taint> {
        let lasts = |taint: &Taint| self.taints.iter().any(|each| each.key == taint.key && each.effect == taint.effect);
        self.startup_taints.iter().filter(move |taint| !lasts(taint))
    }

    /// `labels`, with those that make a Node ours.
    pub(super) fn own_labels(&self) -> Pairs {
        let mut labels = self.labels.clone();
        set_pair(&mut labels, keys::POOL, &self.pool);
        set_pair(&mut labels, MACHINE_LABEL, &self.id);
        labels
    }
}

/// A machine of ours, as its provider sees it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Machine {
    /// Its request's id. One that the provider made by itself has a stable id of the same form, and is
    /// listed only once its Node has registered, so that it is adopted and never collected.
    pub(crate) id: String,
    pub(crate) pool: String,
    pub(crate) state: State,
    /// What was really bought, once that is known.
    pub(crate) choice: Option<Choice>,
    /// How many Nodes it has when whole.
    pub(crate) hosts: u32,
    /// The name of the slice that it is.
    pub(crate) slice: Option<String>,
    /// Its Nodes, known without our labels. One that has just registered may so far have only [`MACHINE_LABEL`].
    pub(crate) nodes: Vec<String>,
    pub(crate) created_at: Option<Timestamp>,
}

/// How far a machine has come. One that has failed stays listed until it is removed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum State {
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
