//! The trait that a policy implements.

use bayplan_contract::{
    Classification, ClusterTaints, Decisions, Exposure, MemberCluster, Node, NodeState, OfferedLabels, PodGroup,
    PodNote, PodState, Pool, Resources, Snapshot, Taint, TaintEdit, Timestamp, Toleration, Verdict,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Settings, cluster_health, predicates, significance, tolerations};

/// A node that could be launched: a pool, an instance type and an offering.
pub type Offer<'a> = OfferedLabels<'a>;

/// Room for pods that may come.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Headroom {
    /// What each would request, with `cpu` in millicores.
    pub requests: Resources,
    /// How many. At most 10,000 count.
    pub pods: u32,
}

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
    pub(crate) rulings: Vec<bayplan_contract::rulings::Ruling>,
}

/// A policy. The implementing struct is its own settings. Every method has a default.
///
/// To build on a default, call the same method of [`DefaultPolicy`], or [`plan`](crate::plan) for the planner.
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Policy: Default + Serialize + DeserializeOwned {
    /// The name that reports show. Empty means the name of the crate that calls [`export!`](crate::export).
    const NAME: &'static str = "";

    /// Whether [`Self::classify`] reads no pod's name, UID or condition times, so that the host may ask once for all
    /// the replicas of a workload. That shortens large passes.
    const CLASSIFIES_REPLICAS_ALIKE: bool = false;

    /// Whether [`Self::plan`] understands claims, gangs, stand-ins, counts and rules, as the built-in planner does. If not,
    /// it sees such pods as unmodelled and an offering whose count is used up as unavailable, and takes no rules.
    const PLANS_CAPACITY: bool = true;

    /// Checks the policy's own settings, beyond what their types say.
    fn validate(&self) -> Result<(), String> {
        Ok(())
    }

    /// The pod label and annotation keys that the hooks read from a [`PodGroup`].
    ///
    /// A group shows only what all its pods share. Pods that differ in a key listed here never share one.
    fn group_by(&self) -> Vec<String> {
        Vec::new()
    }

    /// Says whether `pod` asks for capacity.
    fn classify(&self, call: &Call, pod: &PodState) -> Classification {
        predicates::classify(&call.settings.predicates, call.offline, pod)
    }

    /// The field that makes a change to a pod deserve a new pass, if any does.
    fn pod_change(&self, call: &Call, before: &PodState, after: &PodState) -> Option<String> {
        significance::pod_change(before, after).map(str::to_owned)
    }

    /// The field that makes a change to a node deserve a new pass, if any does.
    fn node_change(&self, call: &Call, before: &NodeState, after: &NodeState) -> Option<String> {
        significance::node_change(before, after).map(str::to_owned)
    }

    /// Says how long a pod or a Karmada binding tolerates the NoExecute taints of the place where it is.
    fn judge(&self, call: &Call, exposure: &Exposure) -> Verdict {
        tolerations::judge(call.now, exposure)
    }

    /// Adds and removes taints as a set.
    fn edit_taints(&self, call: &Call, edit: &TaintEdit) -> Vec<Taint> {
        tolerations::edit(call.now, edit)
    }

    /// Returns `existing` with the tolerations for `DOMAIN/not-ready` and `DOMAIN/unreachable` that it lacks.
    fn add_default_tolerations(&self, call: &Call, domain: &str, existing: &[Toleration]) -> Vec<Toleration> {
        tolerations::with_defaults(&call.settings.tolerations, domain, existing)
    }

    /// The taints that a Karmada member cluster's health calls for.
    fn taint_cluster(&self, call: &Call, cluster: &MemberCluster) -> ClusterTaints {
        cluster_health::taints(&call.settings.tolerations, call.now, cluster)
    }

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

    /// Room to keep free in `pool`. It is asked only of pools that have a `maxSpareNodes`, which bounds what is bought.
    fn headroom(&self, call: &Call, pool: &Pool) -> Option<Headroom> {
        None
    }

    /// Makes the whole plan.
    fn plan(&self, call: &Call, snapshot: &Snapshot) -> Decisions {
        crate::plan(self, call, snapshot)
    }
}

/// The policy that overrides nothing.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct DefaultPolicy {}

impl Policy for DefaultPolicy {
    const NAME: &'static str = "default";
    const CLASSIFIES_REPLICAS_ALIKE: bool = true;
}
