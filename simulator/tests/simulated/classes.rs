//! Node classes under the running controller.

use bayplan_simulator::Action;
use serde_json::json;

use crate::build::*;
use crate::native::run_soundly;

#[test]
fn a_fleet_has_its_classs_size_and_follows_its_subnets_over_a_crash() {
    let class = |zone: &str| {
        json!({
            "kind": "EC2NodeClass", "metadata": {"name": "main"},
            "spec": {"kubelet": {"maxPods": 4}}, "status": {"subnets": [{"zone": zone}]},
        })
    };
    let mut pool = pool("default");
    pool["spec"]["template"]["spec"]["nodeClassRef"] =
        json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "main"});
    let steps = vec![apply(30, &class("b")), (31 * MINUTE, Action::CrashController(MINUTE))];
    let outcome = run_soundly(&scenario(&cluster(&[pool, class("a"), deployment("web", 12, 50)]), steps, 4 * HOUR));
    assert_eq!((at(&outcome, 29 * MINUTE).nodes, outcome.launches, evictions(&outcome)), (3, 6, 12));
    assert_eq!(Vec::from_iter(outcome.fleet.values().map(|(_, choice)| choice.zone.as_str())), ["b"; 3]);
}
