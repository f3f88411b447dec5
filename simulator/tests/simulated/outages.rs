//! There is a way round every outage.

use bayplan_simulator::Action;
use serde_json::{Value, json};

use crate::build::*;
use crate::native::run_soundly;

/// More types than a launch has alternatives, on demand and on spot, and a pool of them.
fn wide_cluster(more: &[Value]) -> Vec<Value> {
    let priced = |index: u32| {
        with_spot(instance_type(&format!("t{index}"), 2, 0.1 + 0.001 * f64::from(index), &["a", "b", "c"]))
    };
    (0..60).map(priced).chain([pool("default")]).chain(more.iter().cloned()).collect()
}

fn only(capacity_type: &str, mut workload: Value) -> Value {
    pod_spec(&mut workload)["nodeSelector"] = json!({CAPACITY_TYPE: capacity_type});
    workload
}

#[test]
fn a_fleet_that_grows_a_node_at_a_time_spreads_over_the_zones() {
    let steps =
        (2..=6).map(|replicas| (i64::from(replicas) * 5 * MINUTE, Action::Scale("default/web".into(), replicas)));
    let outcome = run_soundly(&scenario(&cluster(&[deployment("web", 1, 1900)]), steps.collect(), HOUR));
    let in_zone = |zone| outcome.fleet.values().filter(|(_, choice)| choice.zone == zone).count();
    assert_eq!(["a", "b", "c"].map(in_zone), [2, 2, 2]);
}

#[test]
fn a_dead_zone_costs_one_timeout_and_is_remembered_across_a_crash() {
    let steps = vec![
        (0, Action::NeverJoin(offerings("*/a"), 9 * HOUR)),
        (20 * MINUTE, Action::CrashController(MINUTE)),
        (30 * MINUTE, Action::Scale("default/web".into(), 9)),
    ];
    let outcome = run_soundly(&scenario(&wide_cluster(&[one_to_a_node(deployment("web", 3, 1500))]), steps, HOUR));
    assert_eq!([17, 32].map(|minute| at(&outcome, minute * MINUTE).waiting), [0, 0]);
    assert_eq!((outcome.fleet.len(), outcome.launches), (9, 10));
}

#[test]
fn a_spot_drought_reaches_on_demand_under_a_cost_cap() {
    let drought = vec![(0, Action::StockOut(offerings("*/*/spot"), 9 * HOUR))];
    let mut scenario = scenario(&wide_cluster(&[deployment("web", 2, 1500)]), drought, 30 * MINUTE);
    scenario.settings.caps.max_hourly_cost = Some(50.0);
    let outcome = run_soundly(&scenario);
    assert!(longest_wait(&outcome) < 90 * SECOND, "{:?}", outcome.waits);
    assert_eq!((outcome.launches, evictions(&outcome)), (2, 0));
}

#[test]
fn launches_that_fail_do_not_use_up_the_rate_of_other_workloads() {
    let apps =
        [only("spot", one_to_a_node(deployment("batch", 30, 1500))), only("on-demand", deployment("web", 0, 1000))];
    let steps =
        vec![(0, Action::StockOut(offerings("*/*/spot"), HOUR)), (15 * SECOND, Action::Scale("default/web".into(), 1))];
    let mut scenario = scenario(&wide_cluster(&apps), steps, 5 * MINUTE);
    (scenario.settings.caps.max_launches_per_minute, scenario.timing.boot) = (20, 2 * SECOND);
    let outcome = run_soundly(&scenario);
    assert!(outcome.waits[0] < 10 * SECOND, "{:?}", outcome.waits);
    assert!(outcome.pending.values().any(|why| why.contains("--max-launches-per-minute 20")), "{:?}", outcome.pending);
}

#[test]
fn a_cost_cap_that_refuses_one_large_node_still_allows_small_ones() {
    let catalog = [instance_type("small", 2, 0.2, &["a"]), instance_type("large", 16, 1.0, &["a"])];
    let mut scenario =
        scenario(&[&catalog[..], &[pool("default"), deployment("web", 8, 1900)]].concat(), Vec::new(), HOUR);
    scenario.settings.caps.max_hourly_cost = Some(0.9);
    assert_eq!(types(&run_soundly(&scenario)), ["small"; 4]);
}

#[test]
fn an_offering_that_was_just_interrupted_is_not_bought_again() {
    let manifests = [with_spot(instance_type("c2", 2, 0.1, &["a"])), pool("default"), deployment("web", 1, 1500)];
    let steps = vec![(5 * MINUTE, Action::Interrupt(offerings("*/*/spot"), None))];
    let outcome = run_soundly(&scenario(&manifests, steps, 8 * MINUTE));
    assert_eq!(Vec::from_iter(outcome.fleet.values().map(|(_, choice)| &choice.capacity_type)), ["on-demand"]);
}

#[test]
fn the_pods_of_a_node_that_is_being_taken_back_move_before_it_goes() {
    let steps = vec![(5 * MINUTE, Action::Interrupt(offerings("*"), None))];
    let outcome = run_soundly(&scenario(&cluster(&[deployment("web", 2, 900)]), steps, 15 * MINUTE));
    assert_eq!((outcome.launches, outcome.lost_pods, evictions(&outcome)), (2, 0, 2));
    assert!(outcome.waits[1] < 5 * SECOND, "{:?}", outcome.waits);
}

#[test]
fn an_on_demand_machine_that_is_taken_back_is_bought_again_at_once() {
    let manifests = [instance_type("c2", 2, 0.1, &["a"]), pool("default"), deployment("web", 1, 1500)];
    let outcome =
        run_soundly(&scenario(&manifests, vec![(5 * MINUTE, Action::Interrupt(offerings("*"), None))], 15 * MINUTE));
    assert!(outcome.waits[0] < 5 * SECOND, "{:?}", outcome.waits);
}

#[test]
fn nothing_is_launched_into_a_zone_whose_nodes_have_fallen_silent() {
    let steps = vec![(5 * MINUTE, Action::ZoneOutage("a".to_owned(), HOUR))];
    let outcome = run_soundly(&scenario(&cluster(&[deployment("web", 6, 1900)]), steps, 20 * MINUTE));
    assert_eq!((outcome.launches, outcome.fleet.len()), (8, 6));
    assert!(longest_wait(&outcome) < 90 * SECOND, "{:?}", outcome.waits);
}

#[test]
fn a_type_that_never_joins_is_given_up_after_two_zones() {
    let catalog = [instance_type("broken", 8, 0.3, &["a", "b", "c"]), instance_type("small", 2, 0.1, &["a", "b", "c"])];
    let steps = vec![(0, Action::NeverJoin(offerings("broken"), 9 * HOUR))];
    let mut scenario = scenario(&[&catalog[..], &[pool("default"), deployment("web", 4, 1900)]].concat(), steps, HOUR);
    scenario.settings.join_timeout = 10 * MINUTE;
    let outcome = run_soundly(&scenario);
    assert!(longest_wait(&outcome) < 22 * MINUTE, "{:?}", outcome.waits);
    assert_eq!(types(&outcome), ["small"; 4]);
}

#[test]
fn machines_that_never_join_do_not_stop_their_workload() {
    let catalog = [instance_type("small", 2, 0.1, &["a"])];
    let steps = vec![(0, Action::NeverJoin(offerings("*/a"), 20 * MINUTE))];
    let mut scenario = scenario(&[&catalog[..], &[pool("default"), deployment("web", 4, 1900)]].concat(), steps, HOUR);
    scenario.settings.join_timeout = 4 * MINUTE;
    let outcome = run_soundly(&scenario);
    assert!(outcome.pending.is_empty() && longest_wait(&outcome) < 35 * MINUTE, "{:?}", outcome.waits);
}

#[test]
fn a_cap_on_nodes_is_spent_on_nodes_that_hold_every_pod() {
    let mut scenario = scenario(&cluster(&[spread_over_zones(deployment("web", 9, 1900))]), Vec::new(), HOUR);
    scenario.settings.caps.max_nodes = 3;
    assert_eq!(run_soundly(&scenario).pending.len(), 0);
}

#[test]
fn replacements_that_never_came_do_not_count_as_moves_of_a_workload() {
    let manifests = [instance_type("small", 2, 0.1, &["a"]), pool("default"), deployment("web", 1, 1500)];
    let steps = vec![(5 * MINUTE, Action::StockOut(offerings("*"), 9 * MINUTE)), (5 * MINUTE, drift(pool("default")))];
    let outcome = run_soundly(&scenario(&manifests, steps, HOUR));
    assert_eq!((at(&outcome, 14 * MINUTE).evictions, at(&outcome, 24 * MINUTE).evictions), (0, 1));
}

#[test]
fn a_cap_is_not_spent_on_an_empty_node_that_a_spread_keeps_its_pod_from() {
    let in_zone = |zone: &str, mut app: Value| {
        pod_spec(&mut app)["nodeSelector"] = json!({ZONE: zone});
        app
    };
    let mut patient = pool("default");
    patient["spec"]["disruption"] = json!({"consolidateAfter": "2m"});
    let manifests = [
        instance_type("c2", 2, 0.1, &["a", "b"]),
        patient,
        spread_over_zones(deployment("web", 0, 1500)),
        in_zone("a", deployment("gone", 3, 1500)),
        in_zone("b", deployment("stays", 1, 1500)),
    ];
    let scale =
        |minutes: i64, name: &str, replicas| (minutes * MINUTE, Action::Scale(format!("default/{name}"), replicas));
    for (max_nodes, max_hourly_cost) in [(4, None), (1000, Some(0.41))] {
        let mut scenario = scenario(&manifests, vec![scale(5, "gone", 0), scale(6, "web", 6)], 25 * MINUTE);
        (scenario.settings.caps.max_nodes, scenario.settings.caps.max_hourly_cost) = (max_nodes, max_hourly_cost);
        let outcome = run_soundly(&scenario);
        assert_eq!(outcome.pending.len(), 3, "{:?}", outcome.pending);
        assert!(outcome.pending.values().all(|why| why.contains("--max-")), "{:?}", outcome.pending);
    }
}
