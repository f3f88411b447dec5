//! The trait that a policy implements.

use bayplan_contract::{Decisions, Node, OfferedLabels, PodGroup, PodNote, Snapshot, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Settings;

/// A node that could be launched: a pool, an instance type and an offering.
pub type Offer<'a> = OfferedLabels<'a>;

/// What a hook knows besides its subject.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Call {
    /// The time of the call.
    pub now: Timestamp,
    /// True when no scheduler has seen the pods, as with `bayplan plan`.
    pub offline: bool,
    /// The settings of the built-in logic.
    pub settings: Settings,
}

/// A policy. The implementing struct is its own settings. Every method has a default.
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Policy: Default + Serialize + DeserializeOwned {
    /// Allows the pods of `group` on a new node of `offer`, or says why not.
    fn admit(&self, call: &Call, group: &PodGroup, offer: &Offer<'_>) -> Result<(), String> {
        Ok(())
    }

    /// The price an hour that the planner ranks `offer` by. Reports and caps keep the catalog's.
    fn price(&self, call: &Call, offer: &Offer<'_>) -> Option<f64> {
        offer.offering.price
    }

    /// Allows the removal of `node`, or says why it stays.
    fn allow_removal(&self, call: &Call, node: &Node) -> Result<(), String> {
        Ok(())
    }

    /// Waiting pods to buy nothing for in this pass, with the reasons. They are reported as unplaced.
    fn withhold(&self, call: &Call, snapshot: &Snapshot) -> Vec<PodNote> {
        Vec::new()
    }

    /// Makes the whole plan.
    fn plan(&self, call: &Call, snapshot: &Snapshot) -> Decisions {
        crate::plan(self, call, snapshot)
    }
}

/// The policy that overrides nothing.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct DefaultPolicy {}

impl Policy for DefaultPolicy {}
