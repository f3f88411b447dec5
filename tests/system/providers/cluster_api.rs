use std::time::Duration;

use serde_json::json;

use super::stand_ins::StandIn;
use super::stand_ins::cluster_api::{MIN_SIZE, Version, template};
use super::{install, kubelet, wait_for_running_pods};
use crate::control_plane::{ControlPlane, assert_stays, build, wait_until};

#[test]
fn machine_deployments_grow_by_price_to_their_maximum_and_shrink_to_their_minimum() {
    let (cluster, version) = (ControlPlane::start(), Version("v1beta2"));
    install(&cluster, version.crds());
    let deployment = |name: &str, max: u32, price: &str| {
        let mut deployment = version.deployment(name, "a", max);
        deployment["metadata"]["annotations"]["bayplan.dev/price"] = json!(price);
        deployment["metadata"]["annotations"]["bayplan.dev/consolidate-after"] = json!("1s");
        deployment
    };
    let (mut cheap, dear) = (deployment("cheap", 2, "0.1"), deployment("dear", 5, "0.3"));
    (cheap["metadata"]["annotations"][MIN_SIZE], cheap["spec"]["replicas"]) = (json!("1"), json!(1));
    cluster.apply_objects([template(), cheap, dear]);
    let stand_in = StandIn::start(&cluster.kubeconfig(), async move |server| version.reconcile(server).await);
    let _stand_ins = [stand_in, kubelet(&cluster)];
    let _bayplan = cluster.run(&["--provider", "cluster-api", "--cluster-api-cluster", "default/work"]);
    let pool_of_node =
        || cluster.list("nodes").pop().map(|node| node["metadata"]["labels"]["bayplan.dev/pool"].clone());
    wait_until("the Machine that was there is adopted", || pool_of_node() == Some(json!("cheap")));

    let counts =
        || ["cheap", "dear"].map(|name| cluster.get("machinedeployments", name).unwrap()["spec"]["replicas"].clone());
    cluster.apply_objects([build::deployment("web", 4, "3", "1Gi")]);
    wait_for_running_pods(&cluster, 4);
    assert_stays("each pod has one Machine", Duration::from_secs(4), || {
        counts() == [2, 2] && cluster.list("machines").len() == 4
    });

    cluster.scale("web", 0);
    wait_until("one Machine is left", || cluster.list("machines").len() == 1 && cluster.list("launches").len() == 1);
    assert_stays("it is the minimum", Duration::from_secs(3), || {
        counts() == [1, 0] && cluster.list("launches")[0]["status"]["phase"] == "Ready"
    });
}
