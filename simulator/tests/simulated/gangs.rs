//! Gangs under the running controller.

use bayplan_simulator::{Action, Scenario};
use serde_json::{Value, json};

use crate::build::*;
use crate::native::run_soundly;

/// Each pod needs a `c8` to itself.
fn training(size: u32) -> [Value; 2] {
    gang(workload("Job", "train", size, 7000), size)
}

#[test]
fn nothing_is_bought_for_a_gang_until_its_pool_could_hold_all_of_it() {
    let mut limited = pool("default");
    limited["spec"]["limits"] = json!({"nodes": "5"});
    let manifests = cluster(&[&training(8)[..], &[limited]].concat());
    let outcome = run_soundly(&scenario(&manifests, vec![apply(30, &pool("default"))], HOUR));
    assert_eq!((at(&outcome, 29 * MINUTE).nodes, outcome.launches, outcome.pending.len()), (0, 8, 0));
}

#[test]
fn a_gang_that_comes_up_in_part_is_given_back_whole() {
    let reserved = with_reservation(instance_type("c8", 8, 0.44, &["b"]), 2);
    let mut pool = pool("default");
    pool["spec"]["template"]["spec"]["requirements"] = json!([{"key": CAPACITY_TYPE, "operator": "Exists"}]);
    let manifests = [&training(4)[..], &[reserved, pool]].concat();
    let mut scenario = scenario(&manifests, vec![(0, Action::NeverJoin(offerings("*/b"), 3 * MINUTE))], 2 * HOUR);
    scenario.settings.join_timeout = 5 * MINUTE;
    let outcome = run_soundly(&scenario);
    let [partial, given_back] = [4, 6].map(|minute| at(&outcome, minute * MINUTE));
    assert_eq!((partial.nodes, partial.waiting, given_back.nodes), (2, 4, 0));
    assert_eq!((outcome.fleet.len(), outcome.pending.len()), (4, 0));
}

#[test]
fn a_crash_leaves_no_part_of_a_gang() {
    let [job, group] = training(6);
    for seed in 0..20 {
        let steps = vec![apply(5, &job), (5 * MINUTE + 500, Action::CrashController(MINUTE))];
        let outcome = run_soundly(&Scenario { seed, ..scenario(&cluster(std::slice::from_ref(&group)), steps, HOUR) });
        assert_eq!((outcome.fleet.len(), outcome.pending.len()), (6, 0), "seed {seed}");
    }
}

#[test]
fn consolidation_leaves_a_gang_alone() {
    let manifests = cluster(&[&gang(deployment("serve", 2, 500), 2)[..], &[deployment("web", 1, 6500)]].concat());
    let outcome = run_soundly(&scenario(&manifests, vec![scale(10, "web", 0)], 2 * HOUR));
    assert_eq!((evictions(&outcome), outcome.pending.len()), (0, 0));
}

#[test]
fn a_leader_worker_set_gets_one_zone_for_each_group_and_gives_it_back() {
    let group = json!({"size": 3, "workerTemplate": deployment("serve", 0, 7000)["spec"]["template"]});
    let annotations = json!({"leaderworkerset.sigs.k8s.io/exclusive-topology": ZONE});
    let set = json!({"kind": "LeaderWorkerSet", "metadata": {"name": "serve", "annotations": annotations}, "spec": {"leaderWorkerTemplate": group}});
    let running = run_soundly(&scenario(&cluster(&[]), vec![apply(1, &set)], HOUR));
    let zones = Vec::from_iter(running.fleet.values().map(|(_, choice)| &choice.zone));
    assert_eq!((&zones, running.pending.len()), (&vec![zones[0]; 3], 0));

    let steps = vec![(10 * MINUTE, Action::Delete(bayplan_objects::Kind::LeaderWorkerSet, "default/serve".into()))];
    let deleted = run_soundly(&scenario(&cluster(&[set]), steps, HOUR));
    assert_eq!((deleted.launches, deleted.fleet.len()), (3, 0));
}

#[test]
fn a_gang_that_a_cap_refuses_keeps_no_other_pod_waiting() {
    let manifests = cluster(&[&training(8)[..], &[deployment("web", 1, 500)]].concat());
    let mut scenario = scenario(&manifests, Vec::new(), 30 * MINUTE);
    scenario.settings.caps.max_hourly_cost = Some(1.0);
    let outcome = run_soundly(&scenario);
    assert_eq!((types(&outcome), outcome.pending.len()), (vec!["c2"], 8));
    assert!(outcome.pending.values().all(|why| why.contains("--max-hourly-cost")), "{:?}", outcome.pending);
}
