//! Tries a policy on the latest snapshot before it may act.

use anyhow::{Result, bail};
use bayplan_contract::{Condition, Exposure, NodeState, PodGroup, PodState, Snapshot, Timestamp};
use bayplan_pass::{Refusal, RefusalKind, decide};

use super::Serving;

const SAMPLE: usize = 100;

/// Calls every hook that a pass does. Blocks.
pub(super) fn run(candidate: &Serving, snapshot: &Snapshot, now: Timestamp) -> Result<()> {
    let (policy, context) = (&candidate.policy, candidate.context(now));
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

    if let Some(unsound) = unsound(&decide(policy, &context, snapshot)?.refused) {
        bail!(unsound);
    }
    Ok(())
}

/// A refusal that shows the policy to be broken. Running into a limit or a budget does not.
pub(super) fn unsound(refused: &[Refusal]) -> Option<String> {
    let refusal = refused.iter().find(|each| matches!(each.kind, RefusalKind::Unknown | RefusalKind::Unjustified))?;
    Some(format!("the guard refused its decisions: {}", refusal.reason))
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
