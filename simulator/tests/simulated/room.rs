//! Buffers, provisioning requests and a policy's own headroom, under the running controller.

use bayplan_contract::Pool;
use bayplan_objects::Kind;
use bayplan_policy::{Call, Headroom, Policy};
use bayplan_simulator::Action;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::build::*;
use crate::native::{run_soundly, run_under};

#[test]
fn pods_start_at_once_in_a_buffer_which_then_fills_again() {
    let manifests = cluster(&[&buffer("spare", 4, 1000)[..], &[deployment("web", 0, 1000)]].concat());
    let steps = vec![scale(10, "web", 4), (40 * MINUTE, Action::Delete(Kind::CapacityBuffer, "default/spare".into()))];
    let outcome = run_soundly(&scenario(&manifests, steps, 2 * HOUR));
    assert!(longest_wait(&outcome) < SECOND, "{:?}", outcome.waits);
    assert_eq!([9, 39, 119].map(|minute| at(&outcome, minute * MINUTE).nodes), [2, 4, 2]);
    assert_eq!((outcome.launches, evictions(&outcome)), (4, 0));
}

#[test]
fn a_buffer_keeps_its_nodes_over_a_restart_and_follows_a_drift() {
    let steps = vec![(30 * SECOND, Action::CrashController(10 * SECOND)), (30 * MINUTE, drift(pool("default")))];
    let outcome = run_soundly(&scenario(&cluster(&buffer("spare", 3, 3000)), steps, 3 * HOUR));
    assert!(outcome.samples.iter().all(|sample| sample.at < 5 * MINUTE || sample.nodes >= 3));
    assert_eq!((outcome.launches, types(&outcome)), (6, vec!["c4"; 3]));
}

#[test]
fn a_request_keeps_its_room_until_its_pods_come_or_its_booking_ends() {
    let mut job = workload("Job", "train", 3, 7000);
    job["spec"]["template"]["metadata"]["annotations"] =
        json!({"autoscaling.x-k8s.io/consume-provisioning-request": "train"});
    let manifests = cluster(&request("train", 3, 7000));
    let consumed = run_soundly(&scenario(&manifests, vec![apply(8, &job)], HOUR));
    assert_eq!((consumed.launches, consumed.fleet.len(), consumed.pending.len()), (3, 3, 0));
    assert!(longest_wait(&consumed) < SECOND, "{:?}", consumed.waits);

    let unused = run_soundly(&scenario(&manifests, Vec::new(), HOUR));
    assert_eq!((unused.launches, at(&unused, 10 * MINUTE).nodes, unused.fleet.len()), (3, 3, 0));
}

#[test]
fn a_request_that_only_checks_or_does_not_fit_buys_nothing() {
    let [template, mut checking] = request("check", 1, 1000);
    checking["spec"]["provisioningClassName"] = json!("check-capacity.autoscaling.x-k8s.io");
    let mut limited = pool("default");
    limited["spec"]["limits"] = json!({"nodes": "2"});
    let manifests = cluster(&[&request("train", 3, 7000)[..], &[template, checking, limited]].concat());
    assert_eq!(run_soundly(&scenario(&manifests, Vec::new(), HOUR)).launches, 0);
}

#[test]
fn no_pod_is_moved_for_cost_if_it_would_land_in_a_buffer() {
    let apps = [deployment("small", 1, 500), deployment("web", 0, 1200)];
    let steps = vec![scale(5, "web", 1), apply(10, &buffer("spare", 1, 7800)[1])];
    let manifests = cluster(&[&buffer("spare", 0, 7800)[..], &apps, &[deployment("gone", 1, 1400)]].concat());
    let outcome = run_soundly(&scenario(&manifests, [steps, vec![scale(20, "gone", 0)]].concat(), 6 * HOUR));
    assert_eq!((types(&outcome), outcome.launches, evictions(&outcome)), (vec!["c2", "c2", "c8"], 3, 0));
}

#[derive(Default, Serialize, Deserialize)]
struct Roomy {}

impl Policy for Roomy {
    fn headroom(&self, _: &Call, _: &Pool) -> Option<Headroom> {
        Some(Headroom { requests: vec![("cpu".to_owned(), 7000)], pods: 3 })
    }
}

#[test]
fn a_policy_gets_as_much_headroom_as_its_pool_allows_and_keeps_it() {
    for (allowed, kept) in [(0, 0), (2, 2), (10, 3)] {
        let mut pool = pool("default");
        pool["spec"]["maxSpareNodes"] = json!(allowed);
        let manifests = cluster(&[pool, deployment("web", 0, 7000)]);
        let outcome = run_under::<Roomy>(&scenario(&manifests, vec![scale(30, "web", 1)], 3 * HOUR));
        let nodes = [29, 179].map(|minute| at(&outcome, minute * MINUTE).nodes);
        assert_eq!((nodes, outcome.launches, evictions(&outcome)), ([kept, kept + 1], kept + 1, 0));
        assert_eq!(longest_wait(&outcome) < SECOND, kept > 0);
    }
}
