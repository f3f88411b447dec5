//! Pools of a size, reservations and commitments, under the running controller.

use bayplan_simulator::{Action, Outcome};
use serde_json::{Value, json};

use crate::build::*;
use crate::native::run_soundly;

fn sized(field: &str, nodes: u32) -> Value {
    let mut pool = pool("default");
    pool["spec"][field] = json!(nodes);
    pool
}

fn nodes_at<const N: usize>(outcome: &Outcome, minutes: [i64; N]) -> [u32; N] {
    minutes.map(|minute| at(outcome, minute * MINUTE).nodes)
}

#[test]
fn a_fixed_pool_has_its_size_whatever_the_demand() {
    let manifests = cluster(&[sized("replicas", 3), deployment("web", 0, 1500)]);
    let steps = vec![
        scale(10, "web", 5),
        (20 * MINUTE, Action::Interrupt(offerings("*"), Some(1))),
        scale(30, "web", 1),
        apply(60, &sized("replicas", 1)),
    ];
    let outcome = run_soundly(&scenario(&manifests, steps, 2 * HOUR));
    assert_eq!(nodes_at(&outcome, [5, 19, 29, 59, 119]), [3, 3, 3, 3, 1]);
    assert_eq!((at(&outcome, 19 * MINUTE).waiting, outcome.launches, outcome.pending.len()), (2, 4, 0));
}

#[test]
fn a_pool_is_not_below_its_size_while_it_is_renewed() {
    for field in ["replicas", "minNodes"] {
        let outcome =
            run_soundly(&scenario(&cluster(&[sized(field, 2)]), vec![(10 * MINUTE, drift(sized(field, 2)))], 2 * HOUR));
        assert!(outcome.samples.iter().all(|sample| sample.at < 5 * MINUTE || sample.nodes >= 2), "{field}");
        assert_eq!((outcome.launches, outcome.fleet.len()), (4, 2), "{field}");
    }
}

#[test]
fn a_pool_grows_above_its_minimum_and_comes_back_to_it() {
    let manifests = cluster(&[sized("minNodes", 2), deployment("web", 0, 1500)]);
    let outcome = run_soundly(&scenario(&manifests, vec![scale(10, "web", 5), scale(30, "web", 0)], 2 * HOUR));
    assert_eq!((nodes_at(&outcome, [5, 29, 119]), at(&outcome, 29 * MINUTE).waiting), ([2, 5, 2], 0));
}

#[test]
fn reservations_are_used_first_and_given_up_last() {
    let mut pool = pool("default");
    pool["spec"]["template"]["spec"]["requirements"] = json!([{"key": CAPACITY_TYPE, "operator": "Exists"}]);
    let manifests = [with_reservation(instance_type("c2", 2, 0.1, &["a", "b"]), 2), pool, deployment("web", 20, 1500)];
    let outcome = run_soundly(&scenario(&manifests, vec![scale(20, "web", 2)], 4 * HOUR));
    assert!((at(&outcome, 19 * MINUTE).hourly_cost - 1.8).abs() < 1e-9);
    assert_eq!(Vec::from_iter(outcome.fleet.values().map(|(_, it)| it.capacity_type.as_str())), ["reserved"; 2]);
}

#[test]
fn a_commitment_is_used_up_and_then_nothing_moves() {
    let types = [instance_type("plain", 2, 0.1, &["a"]), instance_type("committed", 2, 0.15, &["a"])];
    let manifests =
        [&types[..], &[pool("default"), commitment(0.45, &["committed"]), deployment("web", 5, 1500)]].concat();
    let outcome = run_soundly(&scenario(&manifests, Vec::new(), 24 * HOUR));
    assert_eq!(crate::build::types(&outcome), ["committed", "committed", "committed", "plain", "plain"]);
    assert_eq!((outcome.launches, evictions(&outcome)), (5, 0));
    assert!((outcome.cost - 0.2 * 24.0).abs() < 0.01, "{}", outcome.cost);
}
