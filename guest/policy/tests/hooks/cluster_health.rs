use bayplan_policy::contract::{ClusterTaints, Condition, MemberCluster, Taint};
use bayplan_policy::testing::NOW;
use bayplan_policy::{DefaultPolicy, native};

use crate::{context, taint};

fn karmada(name: &str, effect: &str, age: i64) -> Taint {
    taint(&format!("cluster.karmada.io/{name}"), effect, Some(age))
}

fn ready(status: &str, age: Option<i64>) -> Option<Condition> {
    let since = age.map(|age| NOW - age * 1000);
    Some(Condition { kind: "Ready".into(), status: status.into(), since, ..Condition::default() })
}

fn answer(ready: Option<Condition>, taints: &[Taint]) -> ClusterTaints {
    let cluster = MemberCluster { ready, taints: taints.to_vec(), ..MemberCluster::default() };
    native::taint_clusters::<DefaultPolicy>(&context("{}"), &[cluster]).unwrap().remove(0)
}

#[test]
fn an_unhealthy_cluster_is_closed_at_once_and_emptied_after_five_minutes() {
    for (status, name) in [("False", "not-ready"), ("Unknown", "unreachable")] {
        let closed = vec![karmada(name, "NoSchedule", 0)];
        let early = answer(ready(status, Some(299)), &[]);
        assert_eq!(early, ClusterTaints { taints: closed.clone(), wake_at: Some(NOW + 1000) });

        let due = answer(ready(status, Some(300)), &closed);
        assert_eq!(due.taints, [karmada(name, "NoSchedule", 0), karmada(name, "NoExecute", 0)]);
        assert_eq!(due.wake_at, None);
    }
}

#[test]
fn taints_that_are_already_right_keep_their_times_and_values() {
    let taints = [
        Taint { value: "x".into(), ..karmada("not-ready", "NoExecute", 100) },
        karmada("not-ready", "NoSchedule", 400),
    ];
    assert_eq!(answer(ready("False", Some(400)), &taints).taints, taints);
}

#[test]
fn a_change_of_failure_swaps_the_taints_without_stopping_the_failover() {
    let before = [karmada("not-ready", "NoSchedule", 900), karmada("not-ready", "NoExecute", 600)];
    let early = answer(ready("Unknown", Some(1)), &before).taints;
    assert_eq!(early, [before[1].clone(), karmada("unreachable", "NoSchedule", 0)]);
    let due = answer(ready("Unknown", Some(300)), &before).taints;
    assert_eq!(due, [karmada("unreachable", "NoSchedule", 0), karmada("unreachable", "NoExecute", 0)]);
}

#[test]
fn recovery_removes_only_the_health_taints() {
    let foreign = taint("maintenance", "NoExecute", None);
    let taints = [karmada("unreachable", "NoSchedule", 9), foreign.clone(), karmada("not-ready", "NoExecute", 9)];
    assert_eq!(answer(ready("True", Some(0)), &taints), ClusterTaints { taints: vec![foreign], wake_at: None });
}

#[test]
fn a_cluster_that_never_reported_is_closed_but_never_emptied() {
    assert_eq!(answer(None, &[]), ClusterTaints { taints: vec![karmada("not-ready", "NoSchedule", 0)], wake_at: None });
}

#[test]
fn a_condition_without_a_time_counts_from_when_the_cluster_was_closed() {
    let waiting = answer(ready("False", None), &[karmada("not-ready", "NoSchedule", 100)]);
    assert_eq!(waiting.wake_at, Some(NOW + 200_000));
}
