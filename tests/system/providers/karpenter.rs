use std::time::Duration;

use serde_json::{Value, json};

use super::stand_ins::{StandIn, karpenter, name};
use super::{install, kubelet, names, wait_for_running_pods};
use crate::control_plane::kwok::Karpenter;
use crate::control_plane::{ControlPlane, assert_stays, build, has_condition, wait_until};

const FLAGS: [&str; 2] = ["--provider", "karpenter"];
const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";

/// A Pool and one type, `c4`, which is cheaper as spot.
fn pool_and_type() -> [Value; 2] {
    let mut pool = build::pool("main");
    let either = json!({"key": CAPACITY_TYPE, "operator": "In", "values": ["spot", "on-demand"]});
    pool["spec"]["template"]["spec"] = json!({"nodeClassRef": karpenter::node_class(), "requirements": [either]});
    pool["spec"]["disruption"] =
        json!({"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1s", "budgets": [{"nodes": "100%"}]});
    let mut c4 = build::instance_type("c4", 4, 16, 0.2);
    c4["spec"]["overhead"] = json!({"cpu": "100m", "memory": "10Mi"});
    c4["spec"]["offerings"] = json!([{"zone": "a", "capacityType": "on-demand", "price": 0.2}, {"zone": "a", "capacityType": "spot", "price": 0.1}]);
    [pool, c4]
}

/// Deletes a claim as an interruption would, and waits for its pod to run elsewhere.
fn interrupt_a_node(cluster: &ControlPlane, pods: usize) {
    let lost = cluster.list("nodeclaims").remove(0);
    cluster.delete("nodeclaims", name(&lost));
    wait_until("another claim takes its place", || {
        let claims = names(&cluster.list("nodeclaims"));
        claims.len() == pods && !claims.iter().any(|claim| claim == name(&lost))
    });
    wait_until("every pod runs elsewhere", || {
        let running = cluster.running_pods();
        running.len() == pods && running.iter().all(|pod| pod["spec"]["nodeName"] != lost["status"]["nodeName"])
    });
}

fn scale_to_nothing(cluster: &ControlPlane) {
    cluster.scale("web", 0);
    wait_until("the claims and their Nodes are gone", || {
        cluster.list("nodeclaims").is_empty() && cluster.list("nodes").is_empty()
    });
}

#[test]
fn pods_get_node_claims_once_their_node_pool_is_shut_and_spot_falls_back_to_on_demand() {
    let cluster = ControlPlane::start();
    install(&cluster, karpenter::crds());
    let _stand_ins = [StandIn::start(&cluster.kubeconfig(), karpenter::reconcile), kubelet(&cluster)];
    cluster.apply_objects(
        pool_and_type().into_iter().chain([karpenter::node_pool("general"), build::deployment("web", 2, "3", "1Gi")]),
    );
    let mut bayplan = cluster.run(&FLAGS);
    bayplan.wait_until_ready();
    wait_until("both pods wait", || {
        cluster.list("pods").iter().filter(|pod| pod["status"]["conditions"].is_array()).count() == 2
    });
    assert_stays("the pods are left to the NodePool", Duration::from_secs(4), || cluster.list("launches").is_empty());

    cluster.patch("nodepools", "general", &json!({"spec": {"limits": {"cpu": "0"}}}));
    wait_for_running_pods(&cluster, 2);
    let claims = cluster.list("nodeclaims");
    assert_eq!(
        claims.iter().map(|claim| &claim["metadata"]["labels"][CAPACITY_TYPE]).collect::<Vec<_>>(),
        ["on-demand"; 2]
    );
    assert!(bayplan.log().contains("is sold out"));

    interrupt_a_node(&cluster, 2);
    scale_to_nothing(&cluster);
}

#[test]
fn a_pod_gets_its_efa_at_once_although_the_cheapest_type_has_no_image() {
    let cluster = ControlPlane::start();
    install(&cluster, karpenter::crds());
    let _stand_ins = [StandIn::start(&cluster.kubeconfig(), karpenter::reconcile), kubelet(&cluster)];
    let [pool, _] = pool_and_type();
    let types = [("arm4", 0.1), ("c4", 0.2)].map(|(name, price)| {
        let mut listed = build::instance_type(name, 4, 16, price);
        listed["spec"]["capacity"][karpenter::EFA] = json!("1");
        listed["spec"]["offerings"] = json!([{"zone": "a", "capacityType": "on-demand", "price": price}]);
        listed
    });
    let mut app = build::deployment("web", 1, "3", "1Gi");
    app["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = json!({karpenter::EFA: "1"});
    cluster.apply_objects(types.into_iter().chain([pool, app]));
    let bayplan = cluster.run(&FLAGS);

    wait_for_running_pods(&cluster, 1);
    assert_eq!(cluster.list("launches").len(), 1);
    assert!(bayplan.log().contains("no instance types satisfy requirements of amis"));
}

#[test]
#[ignore = "needs Karpenter built from its Go module: run `make test-karpenter`"]
fn the_real_karpenter_turns_our_claims_into_nodes_that_run_pods() {
    let cluster = ControlPlane::start();
    let offering = |capacity_type: &str, price: f64| {
        let pins = [(CAPACITY_TYPE, capacity_type), ("topology.kubernetes.io/zone", "a")];
        json!({"Price": price, "Requirements": pins.map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}))})
    };
    let types = json!([{
        "name": "c4", "architecture": "amd64", "operatingSystems": ["linux"], "resources": {"cpu": "4", "memory": "16Gi"},
        "offerings": [offering("on-demand", 0.2), offering("spot", 0.1)],
    }]);
    let _karpenter = Karpenter::start(&cluster, &types, &cluster.path("karpenter.log"));
    let _kubelet = kubelet(&cluster);

    // Without its node class, this Karpenter treats every claim as a stock-out.
    cluster.apply_objects(pool_and_type().into_iter().chain([build::deployment("web", 3, "3", "1Gi")]));
    let mut bayplan = cluster.run(&FLAGS);
    bayplan.wait_for_log("is sold out");
    bayplan.kill();
    let class =
        json!({"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "metadata": {"name": "default"}});
    cluster.apply_objects([class]);
    let _bayplan = cluster.run(&FLAGS);

    wait_for_running_pods(&cluster, 3);
    wait_until("Karpenter calls three claims Ready", || {
        let claims = cluster.list("nodeclaims");
        claims.len() == 3 && claims.iter().all(|claim| has_condition(claim, "Ready"))
    });
    println!("{}", cluster.kubectl(&["get", "launches,nodeclaims,pods", "--output", "wide"]));
    interrupt_a_node(&cluster, 3);
    scale_to_nothing(&cluster);
}
