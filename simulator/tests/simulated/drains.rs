//! A drain hurts no workload. The invariants watch the order and the pace of each.

use bayplan_simulator::Action;
use serde_json::{Value, json};

use crate::build::*;
use crate::native::run_soundly;

fn drifting(more: &[Value]) -> bayplan_simulator::Scenario {
    scenario(&cluster(more), vec![(10 * MINUTE, drift(pool("default")))], HOUR)
}

#[test]
fn replicas_go_one_at_a_time_however_long_they_take_to_start() {
    let mut scenario = drifting(&[deployment("web", 4, 400)]);
    scenario.timing.pod_start = 5 * MINUTE;
    let outcome = run_soundly(&scenario);
    assert_eq!((at(&outcome, 14 * MINUTE).evictions, evictions(&outcome), outcome.launches), (1, 4, 2));
}

#[test]
fn a_critical_pod_goes_after_the_others() {
    let (web, mut mounter) = (deployment("web", 3, 400), deployment("mounter", 1, 100));
    pod_spec(&mut mounter)["priorityClassName"] = json!("system-cluster-critical");
    assert_eq!(evictions(&run_soundly(&drifting(&[budget(&web, "minAvailable", 2), web, mounter]))), 4);
}

#[test]
fn a_pod_keeps_its_node_until_the_next_has_its_devices_and_has_shed_its_startup_taints() {
    let with_gpu = |name, price| {
        let mut listed = instance_type(name, 4, price, &["a"]);
        listed["spec"]["capacity"][GPU] = json!("1");
        listed
    };
    let (mut model, mut tainted) = (deployment("model", 1, 1000), pool("default"));
    pod_spec(&mut model)["containers"][0]["resources"]["limits"] = json!({GPU: "1"});
    tainted["spec"]["template"]["spec"]["startupTaints"] =
        json!([{"key": "example.com/network", "effect": "NoSchedule"}]);
    for (pool, app) in [(pool("default"), model), (tainted, deployment("web", 1, 1000))] {
        let cheaper = (10 * MINUTE, Action::Apply(object(&with_gpu("cheap", 1.0))));
        let mut scenario = scenario(&[with_gpu("dear", 2.0), pool, app], vec![cheaper], HOUR);
        scenario.timing.devices = 4 * MINUTE;
        let outcome = run_soundly(&scenario);
        assert_eq!((at(&outcome, 13 * MINUTE).evictions, evictions(&outcome)), (0, 1));
        assert_eq!(types(&outcome), ["cheap"]);
        assert!(outcome.waits[0] < 5 * SECOND, "its successor waited {} ms", outcome.waits[0]);
    }
}

#[test]
fn a_pod_that_tolerates_the_drain_is_evicted_once_and_its_node_goes() {
    for toleration in [json!({"operator": "Exists", "effect": "NoSchedule"}), json!({"operator": "Exists"})] {
        let mut relay = deployment("relay", 1, 500);
        pod_spec(&mut relay)["tolerations"] = json!([toleration]);
        let steps = vec![(5 * MINUTE, Action::Scale("default/bulk".into(), 0))];
        let outcome = run_soundly(&scenario(&cluster(&[relay, deployment("bulk", 1, 7000)]), steps, HOUR));
        assert_eq!((evictions(&outcome), types(&outcome)), (1, vec!["c2"]));
    }
}

#[test]
fn replicas_that_come_back_are_not_taken_down_together() {
    let mut relay = deployment("relay", 3, 100);
    pod_spec(&mut relay)["tolerations"] = json!([{"operator": "Exists"}]);
    let steps = vec![(5 * MINUTE, Action::Scale("default/bulk".into(), 0))];
    let outcome = run_soundly(&scenario(&cluster(&[relay, deployment("bulk", 1, 7000)]), steps, 3 * HOUR));
    // Each is tried once, and the one that got away is moved back so that its new node can go.
    assert!(outcome.lost_pods <= 1 && evictions(&outcome) <= 4, "{} lost, {:?}", outcome.lost_pods, outcome.evictions);
}

#[test]
fn protection_for_a_time_holds_for_that_time() {
    let mut job = deployment("job", 1, 1000);
    job["spec"]["template"]["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "30m"});
    let outcome = run_soundly(&drifting(&[job]));
    assert_eq!([30, 35].map(|minute| at(&outcome, minute * MINUTE).evictions), [0, 1]);
}

#[test]
fn a_pool_with_a_grace_period_replaces_a_protected_pods_node_at_its_end() {
    let (mut keeper, mut strict) = (deployment("keeper", 1, 1000), pool("default"));
    keeper["spec"]["template"]["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"});
    pod_spec(&mut keeper)["terminationGracePeriodSeconds"] = json!(300);
    assert_eq!(evictions(&run_soundly(&drifting(&[keeper.clone()]))), 0);

    strict["spec"]["template"]["spec"]["terminationGracePeriod"] = json!("30m");
    let outcome = run_soundly(&scenario(&cluster(&[keeper, strict.clone()]), vec![(10 * MINUTE, drift(strict))], HOUR));
    assert_eq!([35, 37].map(|minute| at(&outcome, minute * MINUTE).evictions), [0, 1]);
    assert_eq!((outcome.fleet.len(), outcome.launches, outcome.lost_pods), (1, 2, 0));
}

#[test]
fn a_node_waits_for_its_volumes_to_detach_but_not_for_ever() {
    let mut node = system_node("old");
    node["spec"] = json!({});
    node["metadata"]["labels"] = json!({"bayplan.dev/pool": "default"});
    let nodes_left = |node: &Value| {
        let outcome = run_soundly(&scenario(&cluster(std::slice::from_ref(node)), Vec::new(), 5 * MINUTE));
        [1, 3].map(|minute| at(&outcome, minute * MINUTE).nodes)
    };
    assert_eq!(nodes_left(&node), [0, 0]);
    node["status"]["volumesAttached"] = json!([{"name": "disk", "devicePath": ""}]);
    assert_eq!(nodes_left(&node), [1, 0]);
}

#[test]
fn a_fleet_that_shrinks_by_60_percent_settles_near_a_fresh_plan() {
    let sizes = [("web", 25, 700), ("api", 15, 1300), ("db", 10, 2500), ("cache", 10, 300)];
    let types = [(2, 0.12), (4, 0.22), (8, 0.42), (16, 0.8)]
        .map(|(cpus, price)| instance_type(&format!("c{cpus}"), cpus, price, &["a"]));
    let final_cost = |share: u32, steps| {
        let apps = sizes.map(|(name, replicas, millicores)| deployment(name, replicas * share / 100, millicores));
        let outcome = run_soundly(&scenario(&[&types[..], &apps, &[pool("default")]].concat(), steps, 2 * HOUR));
        at(&outcome, 110 * MINUTE).hourly_cost
    };
    let shrink =
        sizes.map(|(name, replicas, _)| (5 * MINUTE, Action::Scale(format!("default/{name}"), replicas * 40 / 100)));
    let (settled, fresh) = (final_cost(100, shrink.to_vec()), final_cost(40, Vec::new()));
    assert!(settled <= 1.10 * fresh, "{settled} against {fresh}");
}
