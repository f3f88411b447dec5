//! With `bayplan.dev/start-first`, a Deployment's new pod is Ready before the old one goes.

use bayplan_simulator::{Action, Scenario};
use serde_json::Value;

use crate::build::*;
use crate::native::run_soundly;

/// Pods take three minutes to start, and the pool drifts after ten.
fn drifting(more: &[Value], mut steps: Vec<(i64, Action)>) -> Scenario {
    steps.push((10 * MINUTE, drift(pool("default"))));
    let mut scenario = scenario(&cluster(more), steps, HOUR);
    scenario.timing.pod_start = 3 * MINUTE;
    scenario
}

fn web(replicas: u32) -> Value {
    starting_first(deployment("web", replicas, 400))
}

#[test]
fn a_single_replica_serves_until_its_successor_does_even_under_a_budget_that_allows_no_eviction() {
    for more in [vec![web(1)], vec![web(1), budget(&web(1), "minAvailable", 1)], vec![spread_over_zones(web(1))]] {
        let outcome = run_soundly(&drifting(&more, Vec::new()));
        assert_eq!([13, 20].map(|minute| at(&outcome, minute * MINUTE).evictions), [0, 1]);
        assert_eq!((evictions(&outcome), outcome.fleet.len(), outcome.lost_pods), (1, 1, 0));
    }
}

#[test]
fn the_next_leader_finishes_a_handover() {
    let outcome = run_soundly(&drifting(&[web(3)], vec![(11 * MINUTE, Action::CrashController(2 * MINUTE))]));
    assert_eq!((evictions(&outcome), outcome.launches, outcome.fleet.len()), (3, 2, 1));
}

#[test]
fn a_pod_whose_successor_is_not_ready_in_time_goes_back_to_its_replica_set() {
    let mut scenario = drifting(&[web(1)], vec![(15 * MINUTE, Action::Scale("default/web".into(), 0))]);
    scenario.settings.drain_timeout = MINUTE;
    let outcome = run_soundly(&scenario);
    // Only its ReplicaSet could have deleted it.
    assert_eq!((evictions(&outcome), outcome.fleet.len(), outcome.lost_pods), (0, 0, 0));
}

#[test]
fn a_pod_does_not_outlive_a_deployment_that_is_scaled_away_during_its_handover() {
    let outcome = run_soundly(&drifting(&[web(1)], vec![(12 * MINUTE, Action::Scale("default/web".into(), 0))]));
    assert_eq!((at(&outcome, 14 * MINUTE).evictions, outcome.fleet.len()), (1, 0));
}
