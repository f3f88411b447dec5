//! Questions about one pod, from which the built-in policy decides whether it asks for capacity.

use bayplan_contract::{Classification, PodState, amount, keys, lookup};

use crate::PredicateSettings;

const JOBSET_NAME: &str = "jobset.sigs.k8s.io/jobset-name";
const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";
const DISABLE_AUTO_PROVISIONING: &str = "tpu-provisioner.cloud.google.com/disable-autoprovisioning";
const MIRROR: &str = "kubernetes.io/config.mirror";

/// Whether it has yet to start. A manifest, which has no phase, is pending.
pub fn is_pending(pod: &PodState) -> bool {
    matches!(pod.phase.as_str(), "" | "Pending")
}

/// Whether it has succeeded or failed.
pub fn is_done(pod: &PodState) -> bool {
    matches!(pod.phase.as_str(), "Succeeded" | "Failed")
}

/// Whether the scheduler has tried it and found no node.
pub fn is_unschedulable(pod: &PodState) -> bool {
    pod.conditions
        .iter()
        .any(|each| each.kind == "PodScheduled" && each.status == "False" && each.reason == "Unschedulable")
}

/// Whether it is being deleted.
pub fn is_deleting(pod: &PodState) -> bool {
    pod.deleted_at.is_some()
}

/// Whether a scheduling gate holds it back.
pub fn is_gated(pod: &PodState) -> bool {
    !pod.gates.is_empty()
}

/// Whether its effective request for `resource`, which counts init containers and lone limits, is above zero.
pub fn requests(pod: &PodState, resource: &str) -> bool {
    amount(&pod.requests, resource) > 0
}

/// Whether its node selector or its required node affinity demands the label `key`.
pub fn selects(pod: &PodState, key: &str) -> bool {
    pod.selected_keys.iter().any(|selected| selected == key)
}

/// Whether a label or an annotation names its JobSet.
pub fn is_in_jobset(pod: &PodState) -> bool {
    marks(pod, JOBSET_NAME).any(|name| !name.is_empty())
}

/// Whether it has completion index 0.
pub fn is_leader(pod: &PodState) -> bool {
    marks(pod, COMPLETION_INDEX).any(|index| index == "0")
}

/// Whether a label or an annotation says to buy nothing for it.
pub fn is_auto_provisioning_disabled(pod: &PodState) -> bool {
    marks(pod, DISABLE_AUTO_PROVISIONING).any(|value| value == "true")
}

fn is_bound(pod: &PodState) -> bool {
    !pod.node.is_empty()
}

fn is_daemon(pod: &PodState) -> bool {
    pod.owner_kind == "DaemonSet"
}

fn is_static(pod: &PodState) -> bool {
    pod.owner_kind == "Node" || lookup(&pod.annotations, MIRROR).is_some()
}

/// A Job without completion indexes has no leader to size a slice by.
fn is_unindexed(pod: &PodState) -> bool {
    is_in_jobset(pod) && marks(pod, COMPLETION_INDEX).next().is_none()
}

/// The values of `key` as a label and as an annotation.
fn marks<'a>(pod: &'a PodState, key: &str) -> impl Iterator<Item = &'a str> {
    [lookup(&pod.labels, key), lookup(&pod.annotations, key)].into_iter().flatten()
}

pub(crate) fn classify(settings: &PredicateSettings, offline: bool, pod: &PodState) -> Classification {
    Classification { set_aside: set_aside(settings, offline, pod), facts: facts(pod) }
}

fn set_aside(settings: &PredicateSettings, offline: bool, pod: &PodState) -> Option<String> {
    let wanted = &settings.only_requesting;
    Some(if is_done(pod) {
        format!("has finished ({})", pod.phase)
    } else if is_deleting(pod) {
        "is being deleted".to_owned()
    } else if is_bound(pod) {
        format!("is bound to {}", pod.node)
    } else if !is_pending(pod) {
        format!("is not pending ({})", pod.phase)
    } else if is_gated(pod) {
        format!("has a scheduling gate ({})", pod.gates.join(", "))
    } else if is_daemon(pod) {
        "belongs to a DaemonSet, so a new node would not help it".to_owned()
    } else if is_static(pod) {
        "is a static pod, so a new node would not help it".to_owned()
    } else if is_auto_provisioning_disabled(pod) {
        format!("has auto-provisioning disabled by {DISABLE_AUTO_PROVISIONING}")
    } else if !wanted.is_empty() && !wanted.iter().any(|resource| requests(pod, resource)) {
        format!("does not request {} (predicates.onlyRequesting)", wanted.join(" or "))
    } else if let Some(key) = settings.only_selecting.iter().find(|key| !selects(pod, key)) {
        format!("does not select nodes by {key} (predicates.onlySelecting)")
    } else if !offline && !is_unschedulable(pod) {
        "has not been found unschedulable by the scheduler".to_owned()
    } else {
        return None;
    })
}

fn facts(pod: &PodState) -> Vec<String> {
    let answers = [
        ("pending", is_pending(pod)),
        ("done", is_done(pod)),
        ("unschedulable", is_unschedulable(pod)),
        ("deleting", is_deleting(pod)),
        ("gated", is_gated(pod)),
        ("bound", is_bound(pod)),
        ("daemon", is_daemon(pod)),
        ("static", is_static(pod)),
        ("jobset", is_in_jobset(pod)),
        ("leader", is_leader(pod)),
        ("unindexed", is_unindexed(pod)),
        ("auto-provisioning-disabled", is_auto_provisioning_disabled(pod)),
    ];
    // Nearly every pod requests cpu and memory, so only extended resources are worth the bytes.
    let extended = pod
        .requests
        .iter()
        .filter(|(name, amount)| *amount > 0 && name.contains('/') && !name.starts_with(keys::ATTACHABLE_VOLUMES));
    let holding = answers.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name.to_owned());
    holding
        .chain(extended.map(|(name, _)| format!("requests:{name}")))
        .chain(pod.selected_keys.iter().map(|key| format!("selects:{key}")))
        .collect()
}
