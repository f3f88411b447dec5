//! Node classes and live prices, under the Karpenter provider.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::stand_ins::{StandIn, is_deleting, karpenter};
use super::{install, kubelet, wait_for_running_pods};
use crate::control_plane::{ControlPlane, build, succeed, wait_until};
use crate::support::aws::{Aws, REGION};

const HASH: &str = "karpenter.k8s.aws/ec2nodeclass-hash";
const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";

fn pool_and_class(status: Value) -> [Value; 2] {
    let mut pool = build::pool("main");
    pool["spec"]["template"]["spec"] =
        json!({"nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "main"}});
    pool["spec"]["disruption"] = json!({"consolidateAfter": "Never", "budgets": [{"nodes": "1"}]});
    let annotations = json!({HASH: "1", format!("{HASH}-version"): "v4"});
    let class = json!({
        "apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "main", "annotations": annotations},
        "spec": {"amiSelectorTerms": [{"alias": "al2023@latest"}]}, "status": status,
    });
    [pool, class]
}

#[test]
fn a_new_image_or_a_changed_class_rolls_the_fleet_within_its_budget() {
    let cluster = ControlPlane::start();
    install(&cluster, karpenter::crds());
    let _stand_ins = [StandIn::start(&cluster.kubeconfig(), karpenter::reconcile), kubelet(&cluster)];
    let status = |image: &str| json!({"subnets": [{"zone": "b"}], "amis": [{"id": image, "requirements": []}]});
    let workload = [build::instance_type("c4", 4, 16, 0.2), build::deployment("web", 3, "3", "1Gi")];
    cluster.apply_objects(pool_and_class(status("ami-1")).into_iter().chain(workload));
    let bayplan = cluster.run(&["--provider", "karpenter"]);
    wait_for_running_pods(&cluster, 3);

    let new_class = json!({"metadata": {"annotations": {HASH: "2"}}});
    for (change, hash) in [(json!({"status": status("ami-2")}), "1"), (new_class, "2")] {
        cluster.patch("ec2nodeclasses", "main", &change);
        wait_until("every node is current", || {
            let (claims, launches) = (cluster.list("nodeclaims"), cluster.list("launches"));
            let leaving = launches.iter().filter(|launch| launch["status"]["phase"] == "Draining").count();
            assert!(leaving <= 1 && claims.iter().filter(|claim| !is_deleting(claim)).count() <= 4, "{launches:#?}");
            let is_current =
                |it: &Value| it["status"]["imageID"] == "ami-2" && it["metadata"]["annotations"][HASH] == hash;
            claims.len() == 3 && claims.iter().all(is_current) && cluster.running_pods().len() == 3
        });
    }
    assert!(cluster.list("nodes").iter().all(|node| node["metadata"]["labels"]["topology.kubernetes.io/zone"] == "b"));
    assert!(bayplan.log().contains("its image ami-1 is no longer one of node class main"));
    assert_eq!(bayplan.metric("bayplan_launches_total{step=\"requested\"}"), 9.0);
}

#[test]
fn the_next_launch_follows_the_spot_price_which_is_kept_over_an_outage() {
    let (cluster, aws) = (ControlPlane::start(), Aws::start());
    install(&cluster, karpenter::crds());
    let reservation =
        json!({"id": "cr-1", "instanceType": "c5.large", "availabilityZone": format!("{REGION}b"), "state": "active"});
    let [mut pool, class] = pool_and_class(json!({"capacityReservations": [reservation]}));
    let zones = ["a", "b"].map(|zone| format!("{REGION}{zone}"));
    pool["spec"]["template"]["spec"]["requirements"] = json!([
        {"key": CAPACITY_TYPE, "operator": "Exists"}, {"key": "topology.kubernetes.io/zone", "operator": "In", "values": zones},
    ]);
    cluster.apply_objects([pool, class, build::deployment("web", 0, "1500m", "1Gi")]);
    let bayplan = cluster.run_with(&["--provider", "karpenter", "--aws-refresh", "1s"], |command| {
        aws.direct(command).env("AWS_REGION", REGION);
    });
    let next_launch = |replicas: u32| {
        cluster.scale("web", replicas);
        wait_until("there is a claim for each pod", || cluster.list("nodeclaims").len() == replicas as usize);
        let launches = cluster.list("launches");
        let latest = launches
            .iter()
            .max_by_key(|it| it["spec"]["decidedAt"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
        let offering = &latest.unwrap()["spec"]["offerings"][0];
        json!([offering["instanceType"], offering["capacityType"], offering["price"].as_f64()])
    };
    assert_eq!(next_launch(1), json!(["c5.large", "reserved", 0.0]));
    assert_eq!(next_launch(2), json!(["c5.large", "spot", 0.03]));

    let status = || succeed(cluster.bayplan().arg("status"), "");
    let read_at = || bayplan.metric("bayplan_catalog_read_timestamp_seconds{part=\"spot\"}");
    aws.cloud().spot.insert("c5.large", 0.09);
    // A round that was under way may have missed the change.
    for _ in 0..2 {
        let before = read_at();
        wait_until("spot prices are read again", || read_at() > before);
    }
    aws.cloud().fault = Some((StatusCode::INTERNAL_SERVER_ERROR, "InternalError"));
    wait_until("status tells of the outage", || {
        status().lines().any(|it| it.starts_with("  spot, read ") && it.contains("InternalError"))
    });
    assert!(status().contains("Catalog of AWS eu-west-1:"), "{}", status());
    assert_eq!(next_launch(3), json!(["m5.large", "spot", 0.04]));
}
