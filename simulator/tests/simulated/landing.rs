//! The scheduler is steered to the plan.

use bayplan_simulator::{Action, Scenario};
use serde_json::json;

use crate::build::*;
use crate::native::run_soundly;

#[test]
fn a_tight_plan_needs_no_second_launch_whatever_its_nodes_are_called() {
    let mut lasting = pool("default");
    lasting["spec"]["disruption"] = json!({"consolidateAfter": "Never"});
    let manifests = cluster(&[
        lasting,
        deployment("large", 3, 3000),
        deployment("medium", 6, 1500),
        deployment("small", 11, 500),
        one_to_a_node(deployment("lonely", 3, 500)),
        spread_over_zones(deployment("spread", 2, 1000)),
    ]);
    let is_late = |seed: &u64| {
        let outcome = run_soundly(&Scenario { seed: *seed, ..scenario(&manifests, Vec::new(), 5 * MINUTE) });
        longest_wait(&outcome) > 80 * SECOND
    };
    assert_eq!((0..100).filter(is_late).collect::<Vec<_>>(), [0; 0]);
}

#[test]
fn a_node_keeps_its_room_for_the_pod_that_waits_for_its_devices() {
    let mut with_gpu = instance_type("g4", 4, 1.0, &["a"]);
    with_gpu["spec"]["capacity"][GPU] = json!("1");
    let mut model = deployment("model", 1, 3000);
    pod_spec(&mut model)["containers"][0]["resources"]["limits"] = json!({GPU: "1"});
    let steps = vec![(70 * SECOND, Action::Scale("default/web".into(), 1))];
    let mut scenario = scenario(&cluster(&[with_gpu, model, deployment("web", 0, 1500)]), steps, 10 * MINUTE);
    scenario.timing.devices = 90 * SECOND;
    let outcome = run_soundly(&scenario);
    assert_eq!((outcome.launches, types(&outcome)), (2, vec!["c2", "g4"]));
}
