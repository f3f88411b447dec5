//! Dead nodes are replaced, unless too many are.

use bayplan_simulator::{Action, Scenario};
use serde_json::{Value, json};

use crate::build::*;
use crate::native::run_soundly;

/// Five nodes with a pod each, of which `dead` die after ten minutes.
fn failing(app: Value, dead: u32) -> Scenario {
    let mut lasting = pool("default");
    lasting["spec"]["disruption"] = json!({"consolidationPolicy": "WhenEmpty"});
    scenario(
        &cluster(&[lasting, one_to_a_node(app)]),
        vec![(10 * MINUTE, Action::FailNodes(offerings("*"), Some(dead)))],
        HOUR,
    )
}

fn staying_put() -> Value {
    let mut app = deployment("web", 5, 1500);
    pod_spec(&mut app)["tolerations"] =
        json!([{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}]);
    app["spec"]["template"]["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"});
    app
}

#[test]
fn a_stateful_pod_of_a_dead_node_gets_the_spare_that_was_bought_for_it_without_its_week_of_grace() {
    let mut broker = workload("StatefulSet", "broker", 5, 1500);
    pod_spec(&mut broker)["terminationGracePeriodSeconds"] = json!(604_800);
    let outcome = run_soundly(&failing(broker, 1));
    assert_eq!((at(&outcome, 18 * MINUTE).nodes, at(&outcome, 18 * MINUTE).waiting, outcome.launches), (5, 0, 6));
}

#[test]
fn a_node_that_has_been_down_for_half_an_hour_is_replaced_first_and_then_removed() {
    let outcome = run_soundly(&failing(staying_put(), 1));
    assert_eq!((at(&outcome, 40 * MINUTE).nodes, outcome.launches, outcome.fleet.len()), (5, 6, 5));
    assert_eq!((outcome.lost_pods, outcome.waits.len()), (1, 6));
    assert!(outcome.waits[0] < 5 * SECOND, "{:?}", outcome.waits);
}

#[test]
fn repair_stands_back_when_more_than_a_fifth_of_a_pool_is_down() {
    let outcome = run_soundly(&failing(staying_put(), 2));
    assert_eq!((outcome.launches, outcome.lost_pods), (5, 0));
}

#[test]
fn a_kubelet_that_dies_before_its_node_opens_is_not_given_the_whole_join_timeout() {
    let steps = vec![(102 * SECOND, Action::FailNodes(offerings("*"), Some(1)))];
    let mut scenario = scenario(&cluster(&[deployment("web", 1, 1500)]), steps, 30 * MINUTE);
    (scenario.timing.boot, scenario.settings.join_timeout) = (100 * SECOND, 15 * MINUTE);
    let wait = longest_wait(&run_soundly(&scenario));
    assert!((5 * MINUTE..10 * MINUTE).contains(&wait), "{wait}");
}
