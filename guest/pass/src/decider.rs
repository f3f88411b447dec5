//! The calls that a policy answers.

use bayplan_contract::{
    Classification, ClusterTaints, Context, Decisions, Description, Exposure, MemberCluster, Needs, NodeState,
    PodState, Snapshot, Taint, TaintEdit, Toleration, Verdict,
};

/// Something that answers the calls of the `bayplan:policy` contract, which documents each.
pub trait Decider {
    /// Why a call failed.
    type Error: From<WrongLength>;

    /// `manifest.describe`.
    fn describe(&self) -> Result<Description, Self::Error>;

    /// `manifest.validate`.
    fn validate(&self, settings: &str) -> Result<Needs, Self::Error>;

    /// `predicates.classify`.
    fn classify(&self, context: &Context, pods: &[PodState]) -> Result<Vec<Classification>, Self::Error>;

    /// `significance.pod-changes`.
    fn pod_changes(
        &self,
        context: &Context,
        changes: &[(PodState, PodState)],
        unfiltered: bool,
    ) -> Result<Vec<Option<String>>, Self::Error>;

    /// `significance.node-changes`.
    fn node_changes(
        &self,
        context: &Context,
        changes: &[(NodeState, NodeState)],
    ) -> Result<Vec<Option<String>>, Self::Error>;

    /// `tolerations.judge`.
    fn judge(&self, context: &Context, exposures: &[Exposure]) -> Result<Vec<Verdict>, Self::Error>;

    /// `tolerations.edit-taints`.
    fn edit_taints(&self, context: &Context, edits: &[TaintEdit]) -> Result<Vec<Vec<Taint>>, Self::Error>;

    /// `tolerations.add-defaults`.
    fn add_defaults(
        &self,
        context: &Context,
        domain: &str,
        tolerations: &[Vec<Toleration>],
    ) -> Result<Vec<Vec<Toleration>>, Self::Error>;

    /// `tolerations.taint-clusters`.
    fn taint_clusters(&self, context: &Context, clusters: &[MemberCluster]) -> Result<Vec<ClusterTaints>, Self::Error>;

    /// `planner.plan`.
    fn plan(&self, context: &Context, snapshot: &Snapshot) -> Result<Decisions, Self::Error>;
}

/// A batched call did not give one answer for each question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the policy's `{call}` gave {answered} answers for {asked} inputs")]
pub struct WrongLength {
    /// The call's name in the contract.
    pub call: &'static str,
    /// How many inputs it was given.
    pub asked: usize,
    /// How many answers it gave.
    pub answered: usize,
}

impl WrongLength {
    /// Passes `answers` on if there are `asked` of them.
    pub fn check<T>(call: &'static str, asked: usize, answers: Vec<T>) -> Result<Vec<T>, Self> {
        if answers.len() == asked { Ok(answers) } else { Err(Self { call, asked, answered: answers.len() }) }
    }
}

impl From<WrongLength> for String {
    fn from(error: WrongLength) -> Self {
        error.to_string()
    }
}
