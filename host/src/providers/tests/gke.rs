use bayplan_contract::{Pairs, Taint, keys};
use bayplan_reconcile::provider::SliceRequest;
use serde_json::{Value, json};

use super::conformance::{self, Cloud};
use super::stand_ins::gke::Gke;
use super::{ApiServer, Leader, eventually, request};
use crate::providers::{ProviderError, Request};

fn pairs(object: Value) -> Pairs {
    serde_json::from_value::<std::collections::BTreeMap<_, _>>(object).unwrap().into_iter().collect()
}

impl Cloud for Gke {
    fn flags(&self) -> Vec<&str> {
        self.flags()
    }

    fn request(&self, id: &str, zone: &str, capacity_type: &str) -> Request {
        Request {
            labels: pairs(json!({keys::TPU_TOPOLOGY: "2x4"})),
            capacity: vec![(keys::TPU.into(), 4)],
            slice: Some(SliceRequest { name: format!("lab/train/{id}"), hosts: 2, ..SliceRequest::default() }),
            ..request(id, "tpu", "ct6e-standard-4t", zone, capacity_type)
        }
    }

    async fn bought(&self) -> usize {
        self.cloud.lock().unwrap().pools.len()
    }
}

#[tokio::test]
async fn the_gke_provider_conforms_and_asks_for_what_the_leader_selects() {
    let api_server = ApiServer::shared();
    let server = api_server.with_crds(Vec::new()).await;
    let gke = Gke::start(&api_server.kubeconfig());
    conformance::check(&server, &gke).await;

    let disks = [
        "--gke-disk-key",
        "key",
        "--gke-confidential-storage",
        "--gke-disk-type",
        "hyperdisk-balanced",
        "--gke-image-cache",
        "image",
    ];
    let provider = Leader::start(&server, &[&gke.flags()[..], &disks, &["--gke-node-tag", "tpu"]].concat()).await;
    let mut request = gke.request("reserved", "a", "on-demand");
    request.taints =
        vec![Taint { key: "lab".into(), value: "one".into(), effect: "NoSchedule".into(), added_at: None }];
    request.startup_taints = request.taints.clone();
    request.type_labels = pairs(json!({keys::ARCH: "amd64", keys::TPU_ACCELERATOR: "tpu-v6e-slice"}));
    request.labels = pairs(json!({
        keys::TPU_TOPOLOGY: "2x4", "team": "lab", "cloud.google.com/gke-location-hint": "cell",
        "cloud.google.com/reservation-name": "ours", "cloud.google.com/reservation-project": "shared",
    }));
    let slice = request.slice.as_mut().unwrap();
    slice.leader_labels = pairs(json!({"queue": "fast", "private": "yes"}));
    slice.leader_annotations = pairs(json!({
        "tpu-provisioner.cloud.google.com/copy-labels": "queue, absent",
        "tpu-provisioner.cloud.google.com/additional-node-networks": "net:subnet",
        "tpu-provisioner.cloud.google.com/node-service-account": "nodes@demo.invalid",
    }));
    provider.buy(&request).await.unwrap();
    provider.joined("reserved").await;
    let pool = gke.cloud.lock().unwrap().pools.values().next().unwrap().clone();
    let labels = json!({
        "bayplan.dev/machine": "reserved", keys::POOL: "tpu", keys::CAPACITY_TYPE: "on-demand",
        "bayplan.dev/slice-namespace": "lab", "bayplan.dev/slice-jobset": "train",
        "bayplan.dev/slice-job-key": "reserved", "team": "lab", "queue": "fast", "cloud.google.com/gke-location-hint": "cell",
    });
    for (pointer, expected) in [
        ("/config/labels", labels),
        ("/config/taints", json!([{"key": "lab", "value": "one", "effect": "NO_SCHEDULE"}])),
        ("/config/reservationAffinity/values", json!(["projects/shared/reservations/ours"])),
        ("/config/serviceAccount", json!("nodes@demo.invalid")),
        ("/config/oauthScopes", json!(["https://www.googleapis.com/auth/cloud-platform"])),
        ("/management/autoUpgrade", json!(true)),
        ("/config/secondaryBootDisks/0/diskImage", json!("image")),
        ("/placementPolicy", json!({"type": "COMPACT", "tpuTopology": "2x4"})),
        ("/networkConfig/additionalNodeNetworkConfigs", json!([{"network": "net", "subnetwork": "subnet"}])),
    ] {
        assert_eq!(pool.pointer(pointer), Some(&expected), "{pointer}");
    }

    // A deletion that fails is reported, and then made again.
    gke.cloud.lock().unwrap().failing_deletions = 1;
    let ProviderError::Retry(cause) =
        eventually("the deletion fails", async || provider.remove("reserved").await.err()).await
    else {
        panic!("a failed deletion must be retried");
    };
    assert!(cause.contains("An instance is protected"), "{cause}");
    provider.give_back("reserved").await;

    gke.cloud.lock().unwrap().has_no_channel = true;
    for (machine_type, hosts, placement) in [
        ("ct6e-standard-8t", 1, Value::Null),
        ("ct5p-hightpu-4t", 1, Value::Null),
        ("tpu7x-standard-4t", 2, json!({"policyName": "tpu-provisioner-2x4"})),
    ] {
        let mut request = gke.request(machine_type, "a", "on-demand");
        (request.offer.choice.instance_type, request.slice.as_mut().unwrap().hosts) = (machine_type.into(), hosts);
        provider.buy(&request).await.unwrap();
        let cloud = gke.cloud.lock().unwrap();
        let pool = cloud.pools.values().find(|pool| pool["config"]["machineType"] == machine_type).unwrap();
        assert_eq!((&pool["placementPolicy"], &pool["management"]["autoUpgrade"]), (&placement, &json!(false)));
        assert_eq!(pool["config"]["oauthScopes"][0], "https://www.googleapis.com/auth/devstorage.read_only");
    }
    let plain = provider.buy(&super::request("plain", "tpu", "m5.large", "a", "on-demand")).await;
    assert!(matches!(&plain, Err(ProviderError::Rejected(cause)) if cause.contains("only TPU slices")), "{plain:?}");
}
