//! Keeps the updates on which a policy failed, since a `JudgeRequest` can be run only once.

use std::cell::OnceCell;

use anyhow::Result;
use bayplan_contract::{
    Classification, ClusterTaints, Context, Decisions, Description, Exposure, MemberCluster, Needs, NodeState,
    PodState, Snapshot, Taint, TaintEdit, Timestamp, Toleration, Verdict,
};
use bayplan_pass::Decider;

use crate::policy::Serving;
use crate::sandbox::{Error, Policy};

enum Updates {
    Pods(Vec<(PodState, PodState)>, bool),
    Nodes(Vec<(NodeState, NodeState)>),
}

/// Answers as its policy does.
pub(super) struct Witness<'a> {
    policy: &'a Policy,
    failed_on: OnceCell<(Timestamp, Updates)>,
}

impl<'a> Witness<'a> {
    pub(super) fn new(policy: &'a Policy) -> Self {
        Self { policy, failed_on: OnceCell::new() }
    }

    /// Puts those updates to another policy.
    pub(super) fn into_replay(self) -> impl Fn(&Serving) -> Result<()> + use<> {
        let failed_on = self.failed_on.into_inner();
        move |other| {
            match &failed_on {
                Some((now, Updates::Pods(pods, all))) => other.policy.pod_changes(&other.context(*now), pods, *all)?,
                Some((now, Updates::Nodes(nodes))) => other.policy.node_changes(&other.context(*now), nodes)?,
                None => Vec::new(),
            };
            Ok(())
        }
    }

    fn keep(&self, context: &Context, updates: Updates) {
        self.failed_on.get_or_init(|| (context.now, updates));
    }
}

macro_rules! pass_on {
    ($($call:ident($($argument:ident: $type:ty),*) -> $answer:ty;)+) => {$(
        fn $call(&self, $($argument: $type),*) -> Result<$answer, Error> {
            Decider::$call(self.policy, $($argument),*)
        }
    )+};
}

impl Decider for Witness<'_> {
    type Error = Error;

    fn pod_changes(
        &self,
        context: &Context,
        changes: &[(PodState, PodState)],
        unfiltered: bool,
    ) -> Result<Vec<Option<String>>, Error> {
        let answer = self.policy.pod_changes(context, changes, unfiltered);
        answer.inspect_err(|_| self.keep(context, Updates::Pods(changes.to_vec(), unfiltered)))
    }

    fn node_changes(
        &self,
        context: &Context,
        changes: &[(NodeState, NodeState)],
    ) -> Result<Vec<Option<String>>, Error> {
        self.policy.node_changes(context, changes).inspect_err(|_| self.keep(context, Updates::Nodes(changes.to_vec())))
    }

    pass_on! {
        describe() -> Description;
        validate(settings: &str) -> Needs;
        classify(context: &Context, pods: &[PodState]) -> Vec<Classification>;
        judge(context: &Context, exposures: &[Exposure]) -> Vec<Verdict>;
        edit_taints(context: &Context, edits: &[TaintEdit]) -> Vec<Vec<Taint>>;
        add_defaults(context: &Context, domain: &str, tolerations: &[Vec<Toleration>]) -> Vec<Vec<Toleration>>;
        taint_clusters(context: &Context, clusters: &[MemberCluster]) -> Vec<ClusterTaints>;
        plan(context: &Context, snapshot: &Snapshot) -> Decisions;
    }
}
