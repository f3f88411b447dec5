//! The policy that was plugged into this component's imports.

use bayplan_contract::{
    Classification, ClusterTaints, Context, Decisions, Description, Exposure, MemberCluster, Needs, NodeState,
    PodState, Snapshot, Taint, TaintEdit, Toleration, Verdict, lookup, packed,
};
use bayplan_pass::Decider;

use crate::bindings::bayplan::policy::{manifest, planner, predicates, significance, tolerations};

pub(crate) struct Plugged;

impl Decider for Plugged {
    type Error = String;

    fn describe(&self) -> Result<Description, String> {
        Ok(manifest::describe())
    }

    fn validate(&self, settings: &str) -> Result<Needs, String> {
        manifest::validate(settings)
    }

    fn classify(&self, context: &Context, pods: &[PodState]) -> Result<Vec<Classification>, String> {
        predicates::classify(context, pods)
    }

    fn pod_changes(
        &self,
        context: &Context,
        changes: &[(PodState, PodState)],
        unfiltered: bool,
    ) -> Result<Vec<Option<String>>, String> {
        significance::pod_changes(context, changes, unfiltered)
    }

    fn node_changes(
        &self,
        context: &Context,
        changes: &[(NodeState, NodeState)],
    ) -> Result<Vec<Option<String>>, String> {
        significance::node_changes(context, changes)
    }

    fn judge(&self, context: &Context, exposures: &[Exposure]) -> Result<Vec<Verdict>, String> {
        tolerations::judge(context, exposures)
    }

    fn edit_taints(&self, context: &Context, edits: &[TaintEdit]) -> Result<Vec<Vec<Taint>>, String> {
        tolerations::edit_taints(context, edits)
    }

    fn add_defaults(
        &self,
        context: &Context,
        domain: &str,
        existing: &[Vec<Toleration>],
    ) -> Result<Vec<Vec<Toleration>>, String> {
        tolerations::add_defaults(context, domain, existing)
    }

    fn taint_clusters(&self, context: &Context, clusters: &[MemberCluster]) -> Result<Vec<ClusterTaints>, String> {
        tolerations::taint_clusters(context, clusters)
    }

    fn plan(&self, context: &Context, snapshot: &Snapshot) -> Result<Decisions, String> {
        let reads_packed = lookup(&manifest::validate(&context.settings)?.extensions, packed::KEY).is_some();
        let packed = reads_packed.then(|| snapshot.packed()).flatten().and_then(|it| planner::plan(context, &it).ok());
        // The manifest may be the built-in policy's, and the planner another's.
        let packed = packed.filter(|decisions| lookup(&decisions.extensions, packed::KEY).is_some());
        packed.map_or_else(|| planner::plan(context, snapshot), Ok)
    }
}
