//! Removals.

use super::*;

/// `old` has one pod, which would fit on `roomy`.
fn shrinkable() -> (Snapshot, [Move; 1]) {
    (cluster(&[("old", 2), ("roomy", 4), ("idle", 2)], &[(1, Some(0))]), [drain("old", &[("roomy", &[0])])])
}

#[test]
fn only_a_node_of_ours_goes_once_and_for_a_known_cause() {
    let (mut snapshot, shrink) = shrinkable();
    accepts(&snapshot, &shrink);
    refuses(&snapshot, &[remove("idle", "Whim")], Unknown, "the cause \"Whim\"");
    refuses(&snapshot, &[remove("idle", cause::EMPTY), remove("idle", cause::EMPTY)], Conflict, "already leaving");
    refuses(
        &snapshot,
        &[Move { removals: remove("old", cause::EMPTY).removals, ..shrink[0].clone() }],
        Unjustified,
        "as empty",
    );
    snapshot.nodes[0].pool = None;
    refuses(&snapshot, &shrink, Ownership, "node old is not ours");
}

#[test]
fn a_deleted_pool_loses_only_its_empty_nodes() {
    let (mut snapshot, shrink) = shrinkable();
    snapshot.pools.clear();
    accepts(&snapshot, &[remove("idle", cause::EMPTY)]);
    refuses(&snapshot, &shrink, Protected, "its pool main no longer exists");
}

#[test]
fn protection_holds_a_node() {
    let (mut snapshot, shrink) = shrinkable();
    snapshot.groups[0].shape.unmodelled = vec!["resource claim gpu".into()];
    refuses(&snapshot, &shrink, Protected, "resource claim gpu");
    snapshot.groups[0].protected = Some("has no controller".into());
    refuses(&snapshot, &shrink, Protected, "a pod in shop that has no controller");
    snapshot.pods[0].terminating = true;
    refuses(&snapshot, &[remove("old", cause::EMPTY)], Protected, "has no controller");
    snapshot.groups[0].protected = None;
    accepts(&snapshot, &[remove("old", cause::EMPTY)]);
    snapshot.nodes[0].protected = Some("is marked do-not-disrupt".into());
    refuses(&snapshot, &[remove("old", cause::EMPTY)], Protected, "it is marked do-not-disrupt");
}

#[test]
fn every_movable_pod_needs_somewhere_to_go_that_stays() {
    let (mut snapshot, [shrink]) = shrinkable();
    refuses(&snapshot, &[drain("old", &[])], Stranded, "1 of its pods would have nowhere to go");
    refuses(&snapshot, &[shrink.clone(), remove("roomy", cause::EMPTY)], Conflict, "an earlier move places pods on it");
    refuses(&snapshot, &[remove("roomy", cause::EMPTY), shrink], Conflict, "roomy, which is leaving");
    snapshot.groups[0].node_bound = true;
    accepts(&snapshot, &[remove("old", cause::EMPTY)]);
}

#[test]
fn node_budgets_cover_their_causes_and_expiry_too() {
    let (mut snapshot, [shrink]) = shrinkable();
    snapshot.pools[0].budgets = vec![NodeBudget { causes: vec![cause::EMPTY.into()], allowed: 0 }];
    refuses(&snapshot, &[shrink.clone(), remove("idle", cause::EMPTY)], Budget, "pool main's budget of 0");
    snapshot.pools[0].budgets = vec![NodeBudget { causes: vec![], allowed: 1 }];
    refuses(&snapshot, &[shrink, remove("idle", cause::EXPIRED)], Budget, "budget of 1");
}

#[test]
fn a_pool_keeps_its_minimum_counting_replacements_and_not_leavers() {
    let (mut snapshot, shrink) = shrinkable();
    snapshot.pools[0].min_nodes = 2;
    accepts(&snapshot, &shrink);
    snapshot.nodes[2].phase = phase::LEAVING.into();
    refuses(&snapshot, &shrink, Limit, "under its minimum of 2 nodes");
    accepts(&snapshot, &[Move { launches: vec![launch("c2", &[0])], ..drain("old", &[]) }]);
}

#[test]
fn a_disruption_budget_must_allow_one_eviction_however_many_pods_it_covers() {
    let mut snapshot = cluster(&[("old", 2), ("roomy", 4)], &[(1, Some(0)), (1, Some(0))]);
    let shrink = [drain("old", &[("roomy", &[0, 1])])];
    snapshot.groups.iter_mut().for_each(|group| group.disruption_budgets = vec![0]);
    snapshot.disruption_budgets =
        vec![DisruptionBudget { name: "shop/web".into(), allowed: 1, unready_evictable: true }];
    accepts(&snapshot, &shrink);
    snapshot.disruption_budgets[0].allowed = 0;
    refuses(&snapshot, &shrink, Budget, "disruption budget shop/web allows no eviction");
    snapshot.pods.iter_mut().for_each(|pod| pod.ready = false);
    accepts(&snapshot, &shrink);
    snapshot.disruption_budgets[0].unready_evictable = false;
    refuses(&snapshot, &shrink, Budget, "shop/web");
}

#[test]
fn a_running_pod_moves_only_where_its_tolerations_let_it() {
    let (mut snapshot, shrink) = shrinkable();
    let taint = Taint { key: "dedicated".into(), effect: "NoSchedule".into(), ..Taint::default() };
    let replace = [Move { launches: vec![launch("c2", &[0])], ..drain("old", &[]) }];
    accepts(&snapshot, &replace);
    (snapshot.nodes[1].taints, snapshot.pools[0].taints) = (vec![taint.clone()], vec![taint]);
    refuses(&snapshot, &shrink, Requirements, "is moved to roomy, whose labels or taints keep it off");
    refuses(&snapshot, &replace, Requirements, "c2, whose labels or taints keep it off");
    snapshot.groups[0].shape.tolerations = vec![Toleration { operator: "Exists".into(), ..Toleration::default() }];
    accepts(&snapshot, &shrink);
    accepts(&snapshot, &replace);
}

#[test]
fn protection_gives_way_only_on_a_node_that_is_down_or_under_a_deadline() {
    let (mut snapshot, [shrink]) = shrinkable();
    let because = |cause: &str| [Move { removals: remove("old", cause).removals, ..shrink.clone() }];
    refuses(&snapshot, &because(cause::UNHEALTHY), Unjustified, "has no failing condition");
    snapshot.groups[0].protected = Some("is marked do-not-disrupt".into());
    snapshot.nodes[0].set_failing("KernelReady", Some(0));
    refuses(&snapshot, &because(cause::UNHEALTHY), Protected, "do-not-disrupt");

    let mut with_deadline = snapshot.clone();
    with_deadline.pools[0].set_termination_grace_period(60_000);
    accepts(&with_deadline, &because(cause::EXPIRED));
    refuses(&with_deadline, &because(cause::UNDERUTILIZED), Protected, "do-not-disrupt");

    snapshot.nodes[0].set_failing("Ready", Some(0));
    accepts(&snapshot, &because(cause::UNHEALTHY));
    refuses(&snapshot, &because(cause::EXPIRED), Protected, "do-not-disrupt");
    refuses(&snapshot, &[remove("old", cause::UNHEALTHY)], Stranded, "nowhere to go");
}
