//! The generated traits, each forwarded to [`native`].

use bayplan_contract::{
    Classification, ClusterTaints, Context, Decisions, Description, Exposure, MemberCluster, Needs, NodeState,
    PodState, Snapshot, Taint, TaintEdit, Toleration, Verdict, packed, set_pair,
};

use super::bindings::exports::bayplan::policy::{manifest, planner, predicates, significance, tolerations};
use super::{Component, Exported};
use crate::{log, native};

/// A panic ends in a trap, which carries no message, so the message goes to the log first.
fn logging_panics<T>(call: impl FnOnce() -> T) -> T {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("no message");
        match panic.location() {
            Some(place) => log::error(format_args!("panicked at {place}: {message}")),
            None => log::error(format_args!("panicked: {message}")),
        }
    }));
    call()
}

impl<E: Exported> manifest::Guest for Component<E> {
    fn describe() -> Description {
        logging_panics(|| native::describe::<E::Policy>(E::CRATE, E::VERSION))
    }

    fn validate(settings: String) -> Result<Needs, String> {
        let mut needs = logging_panics(|| native::validate::<E::Policy>(&settings))?;
        set_pair(&mut needs.extensions, packed::KEY, "");
        Ok(needs)
    }
}

impl<E: Exported> predicates::Guest for Component<E> {
    fn classify(context: Context, pods: Vec<PodState>) -> Result<Vec<Classification>, String> {
        logging_panics(|| native::classify::<E::Policy>(&context, &pods))
    }
}

impl<E: Exported> significance::Guest for Component<E> {
    fn pod_changes(
        context: Context,
        changes: Vec<(PodState, PodState)>,
        unfiltered: bool,
    ) -> Result<Vec<Option<String>>, String> {
        logging_panics(|| native::pod_changes::<E::Policy>(&context, &changes, unfiltered))
    }

    fn node_changes(context: Context, changes: Vec<(NodeState, NodeState)>) -> Result<Vec<Option<String>>, String> {
        logging_panics(|| native::node_changes::<E::Policy>(&context, &changes))
    }
}

impl<E: Exported> tolerations::Guest for Component<E> {
    fn judge(context: Context, exposures: Vec<Exposure>) -> Result<Vec<Verdict>, String> {
        logging_panics(|| native::judge::<E::Policy>(&context, &exposures))
    }

    fn edit_taints(context: Context, edits: Vec<TaintEdit>) -> Result<Vec<Vec<Taint>>, String> {
        logging_panics(|| native::edit_taints::<E::Policy>(&context, &edits))
    }

    fn add_defaults(
        context: Context,
        domain: String,
        tolerations: Vec<Vec<Toleration>>,
    ) -> Result<Vec<Vec<Toleration>>, String> {
        logging_panics(|| native::add_defaults::<E::Policy>(&context, &domain, &tolerations))
    }

    fn taint_clusters(context: Context, clusters: Vec<MemberCluster>) -> Result<Vec<ClusterTaints>, String> {
        logging_panics(|| native::taint_clusters::<E::Policy>(&context, &clusters))
    }
}

impl<E: Exported> planner::Guest for Component<E> {
    fn plan(context: Context, mut snapshot: Snapshot) -> Result<Decisions, String> {
        let was_packed = snapshot.unpack();
        let mut decisions = logging_panics(|| native::plan::<E::Policy>(&context, &snapshot))?;
        if was_packed {
            set_pair(&mut decisions.extensions, packed::KEY, "");
        }
        Ok(decisions)
    }
}
