//! Tries a policy on the latest snapshot before it may act.

use anyhow::{Result, bail};
use bayplan_contract::{Condition, Exposure, NodeState, PodGroup, PodState};
use bayplan_pass::{Outcome, RefusalKind};

use super::{Pass, Serving};

const SAMPLE: usize = 100;

/// Calls every hook that a pass does. Blocks.
pub(super) fn run(candidate: &Serving, pass: &Pass) -> Result<()> {
    let (policy, context, snapshot) = (&candidate.policy, candidate.context(pass.now()), pass.snapshot());
    let pods: Vec<PodState> = snapshot.groups.iter().take(SAMPLE).map(waiting_pod).collect();
    policy.classify(&context, &pods)?;

    let running = |pod: &PodState| PodState { phase: "Running".to_owned(), ..pod.clone() };
    policy.pod_changes(&context, &Vec::from_iter(pods.iter().map(|pod| (pod.clone(), running(pod)))), false)?;

    let nodes = snapshot.nodes.iter().take(SAMPLE).map(|node| NodeState {
        name: node.name.clone(),
        labels: node.labels.clone(),
        taints: node.taints.clone(),
        allocatable: node.allocatable.clone(),
        ..NodeState::default()
    });
    let cordons: Vec<_> = nodes.map(|node| (node.clone(), NodeState { cordoned: true, ..node })).collect();
    policy.node_changes(&context, &cordons)?;

    let taints: Vec<_> = snapshot.nodes.iter().flat_map(|node| &node.taints).take(SAMPLE).cloned().collect();
    let exposures = pods.into_iter().map(|pod| Exposure { taints: taints.clone(), tolerations: pod.tolerations });
    policy.judge(&context, &Vec::from_iter(exposures))?;

    let outcome = candidate.plan(&pass.request)?.outcome;
    // What the policy in service gets wrong too is no reason to keep that one.
    if check_sound(&pass.planned.outcome).is_ok() { check_refusals(&outcome) } else { Ok(()) }
}

/// Fails for a pass that asks for what cannot be right, and makes no sound launch.
pub(super) fn check_sound(outcome: &Outcome) -> Result<()> {
    if outcome.accepted.iter().any(|step| !step.launches.is_empty()) { Ok(()) } else { check_refusals(outcome) }
}

/// Fails for a refusal that shows the policy to be broken. Running into a limit or a budget does not.
fn check_refusals(outcome: &Outcome) -> Result<()> {
    match outcome.refused.iter().find(|each| matches!(each.kind, RefusalKind::Unknown | RefusalKind::Unjustified)) {
        Some(refusal) => bail!("the guard refused its decisions: {}", refusal.reason),
        None => Ok(()),
    }
}

/// A snapshot has no pod states, so this stands in for one.
fn waiting_pod(group: &PodGroup) -> PodState {
    let [kind, status, reason] = ["PodScheduled", "False", "Unschedulable"].map(str::to_owned);
    PodState {
        namespace: group.namespace.clone(),
        name: "trial".to_owned(),
        labels: group.labels.clone(),
        annotations: group.annotations.clone(),
        phase: "Pending".to_owned(),
        conditions: vec![Condition { kind, status, reason, ..Condition::default() }],
        requests: group.shape.requests.clone(),
        tolerations: group.shape.tolerations.clone(),
        ..PodState::default()
    }
}
