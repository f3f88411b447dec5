//! The functions of the WIT contract, for calling a policy without a sandbox.
//!
//! A component built with [`export!`](crate::export) runs exactly these.

use bayplan_contract::{
    Classification, ClusterTaints, Context, Decisions, Description, Exposure, MemberCluster, Needs, NodeState,
    PodState, Snapshot, Taint, TaintEdit, Toleration, Verdict, keys, lookup, rulings,
};
use serde_json::Value;

use crate::{Call, Policy, settings};

/// `manifest.describe`, for a policy in the crate of this name and version.
pub fn describe<P: Policy>(crate_name: &str, version: &str) -> Description {
    Description {
        name: if P::NAME.is_empty() { crate_name } else { P::NAME }.to_owned(),
        version: version.to_owned(),
        default_settings: Value::Object(settings::defaults::<P>()).to_string(),
        extensions: vec![(keys::PLANNER_REVISION.to_owned(), include_str!("../REVISION").trim().to_owned())],
    }
}

/// `manifest.validate`: the one call that refuses unknown keys.
pub fn validate<P: Policy>(json: &str) -> Result<Needs, String> {
    let parsed = settings::parse::<P>(json)?;
    if let Some(path) = parsed.unknown.first() {
        let defaults = settings::defaults::<P>();
        let section = path.split_once('.').and_then(|(section, _)| defaults.get(section)?.as_object());
        let known: Vec<&str> = section.unwrap_or(&defaults).keys().map(String::as_str).collect();
        let hint = if known.is_empty() { String::new() } else { format!("; expected one of {}", known.join(", ")) };
        return Err(format!("unknown setting `{path}`{hint}"));
    }
    let claims = [
        (keys::APPLIES_RULES, P::PLANS_CAPACITY),
        (keys::REPLICAS_ALIKE, P::CLASSIFIES_REPLICAS_ALIKE),
        (keys::CAPACITY, P::PLANS_CAPACITY),
    ];
    let extensions = claims.into_iter().filter(|(_, holds)| *holds).map(|(key, _)| (key.to_owned(), String::new()));
    Ok(Needs { group_by: parsed.policy.group_by(), extensions: extensions.collect() })
}

/// `predicates.classify`.
pub fn classify<P: Policy>(context: &Context, pods: &[PodState]) -> Result<Vec<Classification>, String> {
    for_each(context, pods, P::classify)
}

/// `significance.pod-changes`. With the filter off, a change that the policy would drop is named `*`.
pub fn pod_changes<P: Policy>(
    context: &Context,
    changes: &[(PodState, PodState)],
    unfiltered: bool,
) -> Result<Vec<Option<String>>, String> {
    for_each(context, changes, |policy: &P, call, (before, after)| {
        let unfiltered = unfiltered || call.settings.significance.all_pod_changes;
        policy.pod_change(call, before, after).or_else(|| unfiltered.then(|| "*".to_owned()))
    })
}

/// `significance.node-changes`.
pub fn node_changes<P: Policy>(
    context: &Context,
    changes: &[(NodeState, NodeState)],
) -> Result<Vec<Option<String>>, String> {
    for_each(context, changes, |policy: &P, call, (before, after)| policy.node_change(call, before, after))
}

/// `tolerations.judge`.
pub fn judge<P: Policy>(context: &Context, exposures: &[Exposure]) -> Result<Vec<Verdict>, String> {
    for_each(context, exposures, P::judge)
}

/// `tolerations.edit-taints`.
pub fn edit_taints<P: Policy>(context: &Context, edits: &[TaintEdit]) -> Result<Vec<Vec<Taint>>, String> {
    for_each(context, edits, P::edit_taints)
}

/// `tolerations.add-defaults`.
pub fn add_defaults<P: Policy>(
    context: &Context,
    domain: &str,
    tolerations: &[Vec<Toleration>],
) -> Result<Vec<Vec<Toleration>>, String> {
    for_each(context, tolerations, |policy: &P, call, existing| policy.add_default_tolerations(call, domain, existing))
}

/// `tolerations.taint-clusters`.
pub fn taint_clusters<P: Policy>(context: &Context, clusters: &[MemberCluster]) -> Result<Vec<ClusterTaints>, String> {
    for_each(context, clusters, P::taint_cluster)
}

/// `planner.plan`.
pub fn plan<P: Policy>(context: &Context, snapshot: &Snapshot) -> Result<Decisions, String> {
    let (policy, mut call) = start::<P>(context)?;
    if let Some(json) = lookup(&context.extensions, rulings::KEY) {
        call.rulings = serde_json::from_str(json).map_err(|error| format!("the rulings cannot be read: {error}"))?;
    }
    Ok(policy.plan(&call, snapshot))
}

fn start<P: Policy>(context: &Context) -> Result<(P, Call), String> {
    let parsed = settings::parse::<P>(&context.settings)?;
    Ok((
        parsed.policy,
        Call { now: context.now, offline: context.offline, settings: parsed.built_in, rulings: Vec::new() },
    ))
}

fn for_each<P: Policy, Subject, Answer>(
    context: &Context,
    subjects: &[Subject],
    hook: impl Fn(&P, &Call, &Subject) -> Answer,
) -> Result<Vec<Answer>, String> {
    let (policy, call) = start::<P>(context)?;
    Ok(subjects.iter().map(|subject| hook(&policy, &call, subject)).collect())
}
