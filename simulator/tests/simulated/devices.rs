//! Pods that claim devices, under the running controller.

use bayplan_policy::Policy;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::build::*;
use crate::native::{run_soundly, run_under};

/// Beside the usual types, `d1` has one device of model `x`, and `d4` four of model `y` at less for each.
fn with_drivers(more: &[Value]) -> Vec<Value> {
    let one = with_devices(instance_type("d1", 4, 1.0, &["a"]), 1, "x");
    let four = with_devices(instance_type("d4", 16, 3.0, &["a"]), 4, "y");
    cluster(&[&[one, four, device_class()], more].concat())
}

#[test]
fn claims_are_packed_by_price_and_bought_for_once_however_late_the_driver_is() {
    let mut late = scenario(&with_drivers(&claiming(deployment("model", 5, 1000), 1, None)), Vec::new(), HOUR);
    late.timing.devices = 8 * MINUTE;
    let outcome = run_soundly(&late);
    assert_eq!((types(&outcome), outcome.launches, outcome.pending.len()), (vec!["d1", "d4"], 2, 0));
}

#[test]
fn a_selector_rules_out_the_cheaper_devices() {
    let outcome =
        run_soundly(&scenario(&with_drivers(&claiming(deployment("model", 4, 1000), 1, Some("x"))), Vec::new(), HOUR));
    assert_eq!((types(&outcome), outcome.pending.len()), (vec!["d1"; 4], 0));
}

#[test]
fn a_pod_that_any_device_would_serve_does_not_take_the_one_that_was_bought_for_a_choosier_pod() {
    let rare = with_devices(instance_type("rare", 4, 5.0, &["a"]), 1, "z");
    let (easy, choosy) = (deployment("easy", 5, 1000), deployment("choosy", 1, 1000));
    let apps = [claiming(easy, 1, None), claiming(choosy, 1, Some("z"))].concat();
    for seed in 0..20 {
        let mut scenario =
            scenario(&with_drivers(&[&apps[..], std::slice::from_ref(&rare)].concat()), Vec::new(), HOUR);
        scenario.seed = seed;
        let outcome = run_soundly(&scenario);
        let found = (types(&outcome), outcome.launches, outcome.pending.len());
        assert_eq!(found, (vec!["d1", "d4", "rare"], 3, 0), "seed {seed}");
    }
}

#[test]
fn pods_with_claims_are_consolidated() {
    let manifests = with_drivers(&claiming(deployment("model", 4, 1000), 1, None));
    let outcome = run_soundly(&scenario(&manifests, vec![scale(10, "model", 1)], 2 * HOUR));
    assert_eq!((types(&outcome), evictions(&outcome), outcome.pending.len()), (vec!["d1"], 1, 0));
}

#[test]
fn a_class_can_back_an_extended_resource() {
    let (mut class, mut model) = (device_class(), deployment("model", 4, 1000));
    class["spec"]["extendedResourceName"] = json!("example.com/card");
    pod_spec(&mut model)["containers"][0]["resources"]["limits"] = json!({"example.com/card": "1"});
    let outcome = run_soundly(&scenario(&with_drivers(&[class, model]), vec![scale(10, "model", 1)], 2 * HOUR));
    assert_eq!((at(&outcome, 9 * MINUTE).hourly_cost, types(&outcome), outcome.pending.len()), (3.0, vec!["d1"], 0));
}

#[test]
fn pods_that_share_a_claim_share_one_node() {
    let [mut model, template] = claiming(deployment("model", 3, 1000), 1, None);
    pod_spec(&mut model)["resourceClaims"] = json!([{"name": "own", "resourceClaimName": "model"}]);
    let claim = json!({"kind": "ResourceClaim", "metadata": {"name": "model"}, "spec": template["spec"]["spec"]});
    let outcome = run_soundly(&scenario(&with_drivers(&[model, claim]), Vec::new(), HOUR));
    assert_eq!((types(&outcome), outcome.launches, outcome.pending.len()), (vec!["d1"], 1, 0));
}

#[derive(Default, Serialize, Deserialize)]
struct Unaware {}

impl Policy for Unaware {
    const PLANS_CAPACITY: bool = false;
}

#[test]
fn a_policy_that_does_not_understand_claims_serves_the_other_pods() {
    let [model, template] = claiming(deployment("model", 2, 1000), 1, None);
    let manifests = with_drivers(&[model, template, deployment("web", 1, 1000)]);
    let outcome = run_under::<Unaware>(&scenario(&manifests, Vec::new(), HOUR));
    assert_eq!((types(&outcome), outcome.pending.len()), (vec!["c2"], 2));
}
