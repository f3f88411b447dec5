//! Which changes to pods and nodes deserve a new pass.

use bayplan_contract::{Condition, ContainerState, NodeState, PodState};

pub(crate) fn pod_change(before: &PodState, after: &PodState) -> Option<&'static str> {
    first_changed([
        ("metadata.uid", before.uid != after.uid),
        ("spec.nodeName", before.node != after.node),
        ("status.phase", before.phase != after.phase),
        ("status.message", before.message != after.message),
        ("status.podIP", before.ip != after.ip),
        ("metadata.deletionTimestamp", before.deleted_at != after.deleted_at),
        ("metadata.annotations", before.annotations != after.annotations),
        ("metadata.labels", before.labels != after.labels),
        ("metadata.ownerReferences", before.owner_kind != after.owner_kind),
        ("status.containerStatuses", differ(containers(before, false), containers(after, false))),
        ("status.initContainerStatuses", differ(containers(before, true), containers(after, true))),
        ("status.conditions", differ(before.conditions.iter().map(wording), after.conditions.iter().map(wording))),
        ("spec.containers.resources", before.requests != after.requests),
        ("spec.tolerations", differ(before.tolerations.iter(), after.tolerations.iter())),
        ("spec.schedulingGates", differ(before.gates.iter(), after.gates.iter())),
        ("spec.nodeSelector", differ(before.selected_keys.iter(), after.selected_keys.iter())),
        ("status.nominatedNodeName", before.nominated_node != after.nominated_node),
        ("extensions", before.extensions != after.extensions),
    ])
}

pub(crate) fn node_change(before: &NodeState, after: &NodeState) -> Option<&'static str> {
    first_changed([
        ("metadata.deletionTimestamp", before.deleted_at != after.deleted_at),
        ("spec.unschedulable", before.cordoned != after.cordoned),
        ("spec.taints", differ(before.taints.iter(), after.taints.iter())),
        ("status.allocatable", before.allocatable != after.allocatable),
        ("status.conditions", differ(before.conditions.iter().map(status), after.conditions.iter().map(status))),
        ("metadata.labels", before.labels != after.labels),
        ("metadata.annotations", before.annotations != after.annotations),
        ("extensions", before.extensions != after.extensions),
    ])
}

fn first_changed<const N: usize>(fields: [(&'static str, bool); N]) -> Option<&'static str> {
    fields.into_iter().find_map(|(field, changed)| changed.then_some(field))
}

/// Compares two short lists as sets.
fn differ<I: Iterator<Item: PartialEq> + Clone>(before: I, after: I) -> bool {
    let lacks_any = |list: &I, mut items: I| items.any(|item| !list.clone().any(|listed| listed == item));
    !before.clone().eq(after.clone()) && (lacks_any(&before, after.clone()) || lacks_any(&after, before))
}

fn containers(pod: &PodState, init: bool) -> impl Iterator<Item: PartialEq> + Clone {
    pod.containers.iter().filter(move |container| container.init == init).map(progress)
}

fn progress(container: &ContainerState) -> impl PartialEq {
    // Only a waiting container's reason changes while its state does not.
    let why = (container.state == "waiting").then_some((&container.reason, &container.message));
    (&container.name, container.ready, container.restarts, &container.state, why)
}

fn wording(condition: &Condition) -> impl PartialEq {
    (status(condition), &condition.reason, &condition.message)
}

fn status(condition: &Condition) -> (&str, &str) {
    (&condition.kind, &condition.status)
}
