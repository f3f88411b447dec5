//! Devices, gangs, room for pods that do not exist, and capacity that is fixed or paid for.

use std::time::Duration;

use super::*;
use crate::control_plane::{assert_stays, has_condition};

const AUTOSCALING: &str = "autoscaling.x-k8s.io";

fn types(cluster: &ControlPlane) -> Vec<String> {
    let nodes = cluster.list("nodes");
    let mut types =
        Vec::from_iter(nodes.iter().map(|node| text(&node["metadata"]["labels"]["node.kubernetes.io/instance-type"])));
    types.sort();
    types
}

fn eager_pool() -> Value {
    let mut pool = build::pool("default");
    pool["spec"]["disruption"] = json!({"consolidateAfter": "1s", "budgets": [{"nodes": "100%"}]});
    pool
}

fn with_cards(name: &str, count: u32, memory: &str, price: f64) -> Value {
    let mut listed = build::instance_type(name, 16, 64, price);
    listed["spec"]["devices"] =
        json!([{"driver": build::DEVICE_DRIVER, "count": count, "capacity": {"memory": {"value": memory}}}]);
    listed
}

fn claiming(name: &str, replicas: u32, least_memory: &str) -> [Value; 2] {
    let expression =
        format!("device.capacity['{}'].memory.compareTo(quantity('{least_memory}')) >= 0", build::DEVICE_DRIVER);
    let request = json!({"deviceClassName": "card", "selectors": [{"cel": {"expression": expression}}]});
    let mut app = build::deployment(name, replicas, "1", "1Gi");
    app["spec"]["template"]["spec"]["resourceClaims"] = json!([{"name": "card", "resourceClaimTemplateName": name}]);
    [build::claim_template("default", name, json!({"requests": [{"name": "card", "exactly": request}]})), app]
}

#[test]
fn the_scheduler_allocates_the_devices_of_nodes_that_were_bought_from_zero() {
    let cluster = ControlPlane::start();
    let cards =
        [with_cards("one", 1, "16Gi", 1.0), with_cards("four", 4, "16Gi", 3.0), with_cards("big", 1, "80Gi", 5.0)];
    cluster.apply_objects(build::catalog().into_iter().chain(cards).chain([eager_pool(), build::device_class()]));
    cluster.apply_objects([claiming("small", 5, "8Gi"), claiming("large", 1, "40Gi")].concat());
    wait_until_unschedulable(&cluster, 6);
    let _controller = run(&cluster, &["--simulated-device-delay", "4s"]);

    wait_until_settled(&cluster, 6);
    assert_eq!(types(&cluster), ["big", "four", "one"]);
    assert_eq!(cluster.list("launches").len(), 3);
    let allocated = |pod: &Value| {
        let claim =
            cluster.get("resourceclaims", &text(&pod["status"]["resourceClaimStatuses"][0]["resourceClaimName"]));
        let result = &claim.unwrap()["status"]["allocation"]["devices"]["results"][0];
        assert_eq!(result["pool"], pod["spec"]["nodeName"]);
        (text(&result["pool"]), text(&result["device"]))
    };
    assert_eq!(BTreeSet::from_iter(cluster.running_pods().iter().map(allocated)).len(), 6);

    cluster.kubectl(&["delete", "deployments", "--all"]);
    wait_until("the nodes have gone with their slices", || {
        cluster.list("nodes").is_empty() && cluster.list("resourceslices").is_empty()
    });
}

#[test]
fn a_gang_is_bought_whole_or_not_at_all() {
    let cluster = ControlPlane::start();
    cluster.apply_crds(&stand_in_crd("scheduling.x-k8s.io", "v1alpha1", "PodGroup", "Namespaced"));
    let group = json!({
        "apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup",
        "metadata": {"name": "train", "namespace": "default"}, "spec": {"minMember": 3},
    });
    let (mut pool, mut app) = (lasting_pool("default"), build::deployment("train", 3, "3", "1Gi"));
    pool["spec"]["limits"] = json!({"nodes": "2"});
    app["spec"]["template"]["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] = "train".into();
    cluster.apply_objects([build::instance_type("c4", 4, 16, 0.2), pool, group, app]);
    wait_until_unschedulable(&cluster, 3);
    let _controller = run(&cluster, &[]);

    wait_until("the pods are told about their gang", || {
        cluster.list("events").iter().any(|event| text(&event["message"]).contains("PodGroup default/train"))
    });
    assert!(cluster.list("launches").is_empty());
    cluster.patch("pools", "default", &json!({"spec": {"limits": {"nodes": "3"}}}));
    wait_until_settled(&cluster, 3);
    let gangs = Vec::from_iter(cluster.list("launches").iter().map(|it| it["spec"]["gang"].clone()));
    assert_eq!(gangs, vec![gangs[0].clone(); 3]);
    assert_eq!(gangs[0]["launchCount"], 3);
}

#[test]
fn a_request_is_provisioned_once_its_nodes_are_ready_and_a_buffer_needs_no_pod() {
    let cluster = ControlPlane::start();
    cluster.apply_crds(&stand_in_crd(AUTOSCALING, "v1", "ProvisioningRequest", "Namespaced"));
    cluster.apply_crds(&stand_in_crd(AUTOSCALING, "v1beta1", "CapacityBuffer", "Namespaced"));
    let metadata = json!({"name": "train", "namespace": "default"});
    let template = &build::deployment("train", 0, "3", "1Gi")["spec"]["template"];
    let template = json!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": metadata, "template": template});
    let request = json!({
        "apiVersion": format!("{AUTOSCALING}/v1"), "kind": "ProvisioningRequest", "metadata": metadata,
        "spec": {
            "provisioningClassName": format!("best-effort-atomic-scale-up.{AUTOSCALING}"),
            "podSets": [{"podTemplateRef": {"name": "train"}, "count": 2}],
        },
    });
    cluster.apply_objects([build::instance_type("c4", 4, 16, 0.2), eager_pool(), template, request]);
    let _controller = run(&cluster, &[]);

    wait_until("the request is provisioned", || {
        has_condition(&cluster.get("provisioningrequests", "train").unwrap(), "Provisioned")
    });
    let booked = names(&cluster, "nodes");
    assert_eq!(
        cluster.list("nodes").iter().filter(|it| has_condition(it, "Ready") && !has_taint(it, STARTING)).count(),
        2
    );

    cluster.apply_objects([json!({
        "apiVersion": format!("{AUTOSCALING}/v1beta1"), "kind": "CapacityBuffer", "metadata": metadata,
        "spec": {"podTemplateRef": {"name": "train"}, "replicas": 1},
    })]);
    wait_until("the buffer has its room", || {
        has_condition(&cluster.get("capacitybuffers", "train").unwrap(), "Provisioning")
    });
    assert_stays("three empty nodes are kept", Duration::from_secs(4), || {
        let nodes = names(&cluster, "nodes");
        nodes.len() == 3 && nodes.is_superset(&booked) && cluster.list("pods").is_empty()
    });
    cluster.delete("provisioningrequests", "train");
    wait_until("only the buffer's node is left", || cluster.list("nodes").len() == 1 && is_settled(&cluster));
    cluster.delete("capacitybuffers", "train");
    wait_until("it has gone too", || cluster.list("nodes").is_empty());
}

#[test]
fn a_pool_of_fixed_size_takes_its_reservation_first_and_gives_it_up_last() {
    let cluster = ControlPlane::start();
    let (mut listed, mut pool) = (build::instance_type("c4", 4, 16, 0.2), build::pool("fixed"));
    listed["spec"]["offerings"][1] = json!({"zone": "b", "capacityType": "reserved", "count": 1});
    pool["spec"]["replicas"] = 3.into();
    pool["spec"]["template"]["spec"]["requirements"] =
        json!([{"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand", "reserved"]}]);
    cluster.apply_objects([listed, pool]);
    let _controller = run(&cluster, &[]);
    let markets = |count: usize| {
        wait_until(&format!("the pool has {count} nodes"), || {
            cluster.list("nodes").len() == count && is_settled(&cluster)
        });
        let market = |node: &Value| text(&node["metadata"]["labels"]["karpenter.sh/capacity-type"]);
        let mut markets = Vec::from_iter(cluster.list("nodes").iter().map(market));
        markets.sort();
        markets
    };
    assert_eq!(markets(3), ["on-demand", "on-demand", "reserved"]);
    cluster.patch("pools", "fixed", &json!({"spec": {"replicas": 1}}));
    assert_eq!(markets(1), ["reserved"]);
}

#[test]
fn a_commitment_draws_pods_to_the_type_that_is_paid_for() {
    let cluster = ControlPlane::start();
    let commitment = |key: &str| {
        let spec = json!({"hourlyCost": 0.45, "requirements": [{"key": key, "operator": "In", "values": ["c8"]}]});
        json!({"apiVersion": "bayplan.dev/v1alpha1", "kind": "Commitment", "metadata": {"name": "plan"}, "spec": spec})
    };
    let refusal = cluster.try_apply(&commitment("topology.kubernetes.io/zone").to_string()).unwrap_err();
    assert!(refusal.contains("must be a label of instance types"), "{refusal}");
    let mut app = build::deployment("web", 2, "1", "1Gi");
    app["spec"]["template"]["spec"]["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
    let objects = [commitment("node.kubernetes.io/instance-type"), lasting_pool("default"), app];
    cluster.apply_objects(build::catalog().into_iter().chain(objects));
    let _controller = run(&cluster, &[]);
    wait_until_settled(&cluster, 2);
    assert_eq!(types(&cluster), ["c2", "c8"]);
}
