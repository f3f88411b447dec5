//! The fleet's cost, the saving, and the warnings that go with them.

use super::*;

const SAVING: &[&str] = &["-o", "json", "--saving"];

fn pool(capacity_types: &[&str]) -> Value {
    let requirements = json!([{"key": "karpenter.sh/capacity-type", "operator": "In", "values": capacity_types}]);
    json!({
        "apiVersion": "bayplan.dev/v1alpha1", "kind": "Pool", "metadata": {"name": "default"},
        "spec": {"template": {"spec": {"requirements": requirements}}, "disruption": {"budgets": [{"nodes": "1"}]}},
    })
}

/// A four-CPU node of ours, with one pod of one CPU.
fn busy_node(name: &str, instance_type: &str, zone: &str, capacity_type: &str) -> [Value; 2] {
    let ready = json!([{"type": "Ready", "status": "True"}]);
    let resources = json!({"cpu": 4, "memory": "16Gi", "pods": 58});
    let labels = json!({
        "bayplan.dev/pool": "default", "node.kubernetes.io/instance-type": instance_type,
        "topology.kubernetes.io/zone": zone, "karpenter.sh/capacity-type": capacity_type,
    });
    let node = json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
        "status": {"capacity": resources, "allocatable": resources, "conditions": ready},
    });
    let mut pod = pod(&format!("on-{name}"), "1");
    pod["metadata"]["ownerReferences"] = json!([{"kind": "ReplicaSet", "name": "web", "controller": true}]);
    pod["spec"]["nodeName"] = name.into();
    pod["status"] = json!({"phase": "Running", "conditions": ready});
    [node, pod]
}

pub(super) fn eight_quarter_full_nodes(price: Option<f64>) -> Vec<Value> {
    let nodes = (0..8).flat_map(|index| busy_node(&format!("n{index}"), "c4", "a", "on-demand"));
    nodes.chain([instance_type("c4", 4, price), pool(&["on-demand"])]).collect()
}

pub(super) fn budget(allowed: u32) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "all", "namespace": "shop"},
        "spec": {"selector": {}, "maxUnavailable": allowed},
        "status": {"disruptionsAllowed": allowed, "currentHealthy": 8, "desiredHealthy": 8 - allowed, "expectedPods": 8},
    })
}

#[test]
fn the_saving_is_that_of_the_whole_course_and_not_of_one_budget_limited_pass() {
    let objects = eight_quarter_full_nodes(Some(0.2));
    let fleet = &plan_objects(&objects, SAVING).json()["fleet"];
    assert_eq!([&fleet["present"]["nodes"], &fleet["planned"]["nodes"], &fleet["consolidated"]["nodes"]], [8, 7, 2]);
    assert_eq!(
        (&fleet["consolidated"]["hourlySaving"], &fleet["consolidated"]["complete"]),
        (&json!(1.2), &json!(true))
    );
    assert!(plan_objects(&objects, &[]).stdout.contains("saves $1.2000 an hour, $876 a month"));
}

#[test]
fn nodes_for_waiting_pods_do_not_count_against_the_saving() {
    let mut objects = eight_quarter_full_nodes(Some(0.2));
    objects.push(deployment("new", 5, "4"));
    let consolidated = &plan_objects(&objects, SAVING).json()["fleet"]["consolidated"];
    assert_eq!((&consolidated["nodes"], &consolidated["hourlySaving"]), (&json!(7), &json!(1.2)));
    let table = plan_objects(&objects, &[]).stdout;
    assert!(table.contains("That is measured from $2.6000 an hour"), "{table}");
}

#[test]
fn a_disruption_budget_that_allows_nothing_is_not_lifted() {
    for (allowed, saving) in [(0, 0.0), (1, 1.2)] {
        let mut objects = eight_quarter_full_nodes(Some(0.2));
        objects.push(budget(allowed));
        let plan = plan_objects(&objects, SAVING).json();
        assert_eq!((&plan["fleet"]["consolidated"]["hourlySaving"], &plan["warnings"]), (&json!(saving), &json!([])));
    }
}

#[test]
fn removals_with_no_budget_in_sight_carry_a_warning_and_the_dump_command() {
    let stderr = plan_objects(&eight_quarter_full_nodes(Some(0.2)), &[]).stderr;
    assert!(
        stderr.contains("no PodDisruptionBudget in sight") && stderr.contains("kubectl get -A -o json"),
        "{stderr}"
    );
}

#[test]
fn no_saving_is_claimed_on_unpriced_nodes() {
    let table = plan_objects(&eight_quarter_full_nodes(None), &[]).stdout;
    assert!(table.contains("unpriced") && !table.contains("saves"), "{table}");
}

#[test]
fn no_saving_is_claimed_on_an_estimate() {
    let nodes = (0..4).flat_map(|index| busy_node(&format!("n{index}"), "m5.xlarge", "us-east-1a", "spot"));
    let objects: Vec<_> = nodes.chain([pool(&["spot"])]).collect();
    let fleet = &plan_objects(&objects, &["-o", "json", "--saving", "--spot-discount", "50%"]).json()["fleet"];
    assert_eq!(fleet["present"], json!({"nodes": 4, "hourlyCost": 0.384, "estimated": 4, "unpriced": 0}));
    assert!(fleet["consolidated"]["hourlyCost"].as_f64().unwrap() < 0.384);
    assert_eq!(fleet["consolidated"]["hourlySaving"], 0.0);
    let table = plan_objects(&objects, &[]).stdout;
    assert!(table.contains("~$") && table.contains("60% off") && table.contains("No saving is claimed"), "{table}");
}

#[test]
fn a_move_to_spot_is_not_counted_but_packing_at_list_prices_still_is() {
    let saving = |capacity_types: &[&str]| {
        let nodes = (0..4).flat_map(|index| busy_node(&format!("n{index}"), "m5.xlarge", "us-east-1a", "on-demand"));
        let objects: Vec<_> = nodes.chain([pool(capacity_types)]).collect();
        plan_objects(&objects, SAVING).json()["fleet"]["consolidated"]["hourlySaving"].as_f64().unwrap()
    };
    assert!(saving(&["on-demand"]) >= 3.0 * 0.192 - 1e-9);
    assert_eq!(saving(&["on-demand", "spot"]), saving(&["on-demand"]));
}

#[test]
fn nodes_that_are_not_ours_are_costed_and_left_alone() {
    let [mut node, pod] = busy_node("theirs", "c4", "a", "on-demand");
    node["metadata"]["labels"].as_object_mut().unwrap().remove("bayplan.dev/pool");
    let plan = plan_objects(&[node, pod, instance_type("c4", 4, Some(0.2))], SAVING).json();
    assert_eq!((&plan["fleet"]["present"]["hourlyCost"], &plan["fleet"]["consolidated"]), (&json!(0.2), &Value::Null));
}

#[test]
fn further_passes_run_only_for_an_output_that_shows_the_saving() {
    let objects = eight_quarter_full_nodes(Some(0.2));
    let runs_them = |args: &[&str]| {
        let outcome = plan_objects(&objects, args);
        outcome.succeeded();
        outcome.stderr.contains(", consolidation ")
    };
    assert!(runs_them(&[]) && runs_them(&["-o", "html"]) && runs_them(&["-o", "yaml", "--saving"]));
    assert!(!runs_them(&["-o", "json"]) && !runs_them(&["-o", "yaml"]) && !runs_them(&["--explain", "n0"]));
}

#[test]
fn a_replacement_that_buys_an_estimated_node_says_so() {
    let objects =
        [&busy_node("n0", "m5.xlarge", "us-east-1a", "on-demand")[..], &[pool(&["on-demand", "spot"])]].concat();
    let table = plan_objects(&objects, &[]).stdout;
    assert!(table.contains("an hour less, by estimated prices"), "{table}");
    let answer = plan_objects(&objects, &["--explain", "n0"]).stdout;
    assert!(answer.contains("Spot prices are estimates: 60% off"), "{answer}");
}

#[test]
fn no_node_is_replaced_for_a_saving_that_only_estimated_prices_show() {
    for (instance_type, capacity_type, replaced) in
        [("m5.large", "on-demand", 0), ("m5.xlarge", "spot", 0), ("m5.xlarge", "on-demand", 1)]
    {
        let mut pool = pool(&["on-demand", "spot"]);
        let types = json!({"key": "karpenter.k8s.aws/instance-family", "operator": "In", "values": ["m5"]});
        pool["spec"]["template"]["spec"]["requirements"].as_array_mut().unwrap().push(types);
        let [node, pod] = busy_node("old", instance_type, "us-east-1a", capacity_type);
        let outcome = plan_objects(&[pool, node, pod], &["-o", "json", "--explain", "old"]);
        assert_eq!(outcome.json()["removals"].as_array().unwrap().len(), replaced, "{capacity_type} {instance_type}");
        assert_eq!(outcome.stdout.contains("spot prices that are estimates"), replaced == 0);
    }
}
