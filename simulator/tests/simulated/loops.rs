//! Nothing is replaced again and again, or kept for ever.

use bayplan_policy::{Call, Offer, Policy};
use bayplan_simulator::Action;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::build::*;
use crate::native::{run_soundly, run_under};

#[test]
fn a_label_that_another_controller_rewrites_is_no_drift() {
    let mut labelled = pool("default");
    labelled["spec"]["template"]["metadata"]["labels"] = json!({"example.com/team": "unset"});
    let steps = vec![(0, Action::RewriteLabel("example.com/team".into(), "shop".into()))];
    let outcome = run_soundly(&scenario(&cluster(&[labelled, deployment("web", 1, 1500)]), steps, HOUR));
    assert_eq!((outcome.launches, evictions(&outcome)), (1, 0));
}

#[test]
fn a_taint_that_is_dropped_from_the_pool_is_drift() {
    let (mut tainted, mut web) = (pool("default"), deployment("web", 1, 1500));
    tainted["spec"]["template"]["spec"]["taints"] = json!([{"key": "example.com/team", "effect": "NoSchedule"}]);
    pod_spec(&mut web)["tolerations"] = json!([{"key": "example.com/team", "operator": "Exists"}]);
    let steps = vec![(10 * MINUTE, Action::Apply(object(&pool("default"))))];
    assert_eq!(run_soundly(&scenario(&cluster(&[tainted, web]), steps, HOUR)).launches, 2);
}

#[test]
fn a_consolidation_does_not_fall_back_on_a_type_that_saves_nothing() {
    let types = [instance_type("cheap", 4, 0.10, &["a"]), instance_type("usual", 4, 0.14, &["a"])];
    let manifests = [&types[..], &[pool("default"), deployment("web", 1, 3000)]].concat();
    let outcome =
        run_soundly(&scenario(&manifests, vec![(0, Action::StockOut(offerings("cheap"), 9 * HOUR))], 3 * HOUR));
    assert_eq!((outcome.launches, evictions(&outcome)), (1, 0));
}

#[test]
fn a_node_goes_when_its_pod_has_landed_under_a_foreign_taint_that_it_tolerates() {
    let mut dns = deployment("dns", 1, 1000);
    pod_spec(&mut dns)["tolerations"] = json!([{"key": "CriticalAddonsOnly", "operator": "Exists"}]);
    let steps = vec![(10 * SECOND, Action::Apply(object(&system_node("system"))))];
    let outcome = run_soundly(&scenario(&cluster(&[dns]), steps, 5 * MINUTE));
    assert_eq!((outcome.launches, outcome.fleet.len()), (1, 0));
}

/// Finds the zone that was cheapest ten minutes ago dear.
#[derive(Default, Serialize, Deserialize)]
struct Restless {}

impl Policy for Restless {
    fn price(&self, call: &Call, offer: &Offer<'_>) -> Option<f64> {
        let favourite = ["a", "b", "c"][(call.now / (10 * MINUTE) % 3) as usize];
        Some(offer.offering.price? * if offer.offering.zone == favourite { 1.0 } else { 2.0 })
    }
}

#[test]
fn a_policy_whose_prices_keep_changing_moves_pods_no_more_than_the_breaker_allows() {
    let mut scenario = scenario(&cluster(&[deployment("web", 2, 900)]), Vec::new(), 6 * HOUR);
    let moves = |scenario: &_| evictions(&run_under::<Restless>(scenario)) / 2;
    assert!(moves(&scenario) <= 3 + 3 * 6, "{}", moves(&scenario));
    scenario.settings.caps.max_churn = 100;
    assert!(moves(&scenario) >= 34, "{}", moves(&scenario));
}
