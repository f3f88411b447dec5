use bayplan_policy::contract::{Condition, ContainerState, NodeState, PodState, Toleration};
use bayplan_policy::testing::{NOW, instance_type, node, pod};
use bayplan_policy::{DefaultPolicy, native};

use crate::{context, taint};

fn condition(kind: &str, status: &str) -> Condition {
    Condition { kind: kind.into(), status: status.into(), ..Condition::default() }
}

fn container(name: &str, init: bool, state: &str) -> ContainerState {
    ContainerState { name: name.into(), init, state: state.into(), ..ContainerState::default() }
}

/// What `change` does to a terminating pod with a little of everything.
fn after(change: impl FnOnce(&mut PodState)) -> Option<String> {
    let before = PodState {
        deleted_at: Some(NOW),
        conditions: vec![condition("Ready", "False"), condition("PodScheduled", "True")],
        containers: vec![
            container("app", false, "running"),
            container("proxy", false, "waiting"),
            container("setup", true, "terminated"),
        ],
        ..pod("web").cpu(100).label("a", "").annotation("a", "").on("n1").state()
    };
    let mut after = before.clone();
    change(&mut after);
    native::pod_changes::<DefaultPolicy>(&context("{}"), &[(before, after)], false).unwrap().remove(0)
}

#[track_caller]
fn assert_names(field: &str, change: impl FnOnce(&mut PodState)) {
    assert_eq!(after(change).as_deref(), Some(field));
}

#[test]
fn a_significant_change_names_its_field() {
    assert_names("spec.nodeName", |pod| pod.node = "n2".into());
    assert_names("status.phase", |pod| pod.phase = "Failed".into());
    assert_names("status.message", |pod| pod.message = "evicted".into());
    assert_names("status.podIP", |pod| pod.ip = "10.0.0.1".into());
    assert_names("metadata.uid", |pod| pod.uid = "another".into());
    assert_names("status.containerStatuses", |pod| pod.containers[0].ready = true);
    assert_names("status.containerStatuses", |pod| pod.containers[0].state = "terminated".into());
    assert_names("status.containerStatuses", |pod| pod.containers[1].reason = "ErrImagePull".into());
    assert_names("status.containerStatuses", |pod| pod.containers[1].message = "not found".into());
    assert_names("status.initContainerStatuses", |pod| pod.containers.truncate(2));
    assert_names("status.conditions", |pod| pod.conditions[0].reason = "Probe".into());
    assert_names("status.conditions", |pod| pod.conditions[0].message = "failed".into());
}

#[test]
fn deletion_timestamps_are_compared_by_value() {
    assert_eq!(after(|pod| pod.deleted_at = Some(NOW)), None);
    assert_names("metadata.deletionTimestamp", |pod| pod.deleted_at = Some(NOW + 1000));
}

#[test]
fn a_missing_key_differs_from_an_empty_value() {
    assert_names("metadata.labels", |pod| pod.labels = vec![("b".into(), "x".into())]);
    assert_names("metadata.annotations", |pod| pod.annotations = vec![("b".into(), "x".into())]);
}

#[test]
fn conditions_are_keyed_by_type_and_their_status_counts() {
    assert_eq!(after(|pod| pod.conditions.reverse()), None);
    assert_eq!(after(|pod| pod.conditions[0].since = Some(NOW)), None);
    assert_names("status.conditions", |pod| pod.conditions[0].status = "True".into());
    assert_names("status.conditions", |pod| pod.conditions[0].kind = "Initialized".into());
}

#[test]
fn a_restart_counts_even_when_the_state_looks_the_same() {
    assert_eq!(after(|pod| pod.containers.reverse()), None);
    assert_names("status.containerStatuses", |pod| pod.containers[0].restarts = 1);
    assert_names("status.initContainerStatuses", |pod| pod.containers[2].restarts = 1);
}

#[test]
fn resizes_tolerations_gates_and_nominations_count() {
    assert_names("spec.containers.resources", |pod| pod.requests[0].1 = 200);
    assert_names("spec.tolerations", |pod| pod.tolerations.push(Toleration::default()));
    assert_names("spec.schedulingGates", |pod| pod.gates.push("quota".into()));
    assert_names("status.nominatedNodeName", |pod| pod.nominated_node = "n2".into());
}

#[test]
fn the_host_or_a_setting_turns_the_filter_off() {
    let same = [(pod("web").state(), pod("web").state())];
    let ask =
        |settings, unfiltered| native::pod_changes::<DefaultPolicy>(&context(settings), &same, unfiltered).unwrap();
    assert_eq!(ask("{}", false), [None]);
    assert_eq!(ask("{}", true), [Some("*".into())]);
    assert_eq!(ask(r#"{"significance": {"allPodChanges": true}}"#, false), [Some("*".into())]);
}

#[test]
fn a_node_change_counts_unless_it_is_only_wording_or_order() {
    let after = |change: fn(&mut NodeState)| {
        let built = node("n1", &instance_type("c2", 2, 4)).taint("a", "NoSchedule").taint("b", "NoSchedule");
        let before = NodeState { conditions: vec![condition("Ready", "True")], ..built.state() };
        let mut after = before.clone();
        change(&mut after);
        native::node_changes::<DefaultPolicy>(&context("{}"), &[(before, after)]).unwrap().remove(0).unwrap_or_default()
    };
    assert_eq!(after(|node| node.conditions[0].message = "kubelet is posting ready status".into()), "");
    assert_eq!(after(|node| node.taints.reverse()), "");
    assert_eq!(after(|node| node.conditions[0].status = "Unknown".into()), "status.conditions");
    assert_eq!(after(|node| node.taints.push(taint("c", "NoExecute", None))), "spec.taints");
    assert_eq!(after(|node| node.allocatable[0].1 += 1), "status.allocatable");
    assert_eq!(after(|node| node.cordoned = true), "spec.unschedulable");
    assert_eq!(after(|node| node.deleted_at = Some(NOW)), "metadata.deletionTimestamp");
    assert_eq!(after(|node| node.labels.clear()), "metadata.labels");
    assert_eq!(after(|node| node.annotations.push(("a".into(), "b".into()))), "metadata.annotations");
}
