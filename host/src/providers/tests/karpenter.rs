use bayplan_contract::{Shape, Taint, amount, keys};
use serde_json::json;

use super::conformance::{self, Cloud};
use super::stand_ins::karpenter::{self, CLAIMS};
use super::stand_ins::{NODES, Server, StandIn, condition};
use super::{ApiServer, Leader, build, eventually, request, until};
use crate::providers::{MachineState, ProviderError, Request};

const FLAGS: [&str; 2] = ["--provider", "karpenter"];

struct Karpenter(Server);

impl Cloud for Karpenter {
    fn flags(&self) -> Vec<&str> {
        FLAGS.into()
    }

    fn request(&self, id: &str, zone: &str, capacity_type: &str) -> Request {
        let node_class = serde_json::from_value(karpenter::node_class()).unwrap();
        Request { node_class, ..request(id, "main", "c4", zone, capacity_type) }
    }

    async fn bought(&self) -> usize {
        self.0.list(CLAIMS).await.unwrap().len()
    }
}

#[tokio::test]
async fn the_karpenter_provider_conforms_and_keeps_out_of_karpenters_way() {
    let api_server = ApiServer::shared();
    let server = api_server.with_crds(Vec::new()).await;
    let missing = build(&server, &FLAGS).await.err().unwrap();
    assert!(missing.to_string().contains("install Karpenter"), "{missing:#}");

    let cloud = Karpenter(api_server.with_crds(karpenter::crds()).await);
    let stand_in = StandIn::start(&api_server.kubeconfig(), karpenter::reconcile);
    conformance::check(&server, &cloud).await;

    let provider = Leader::start(&server, &FLAGS).await;
    a_claim_is_pinned_and_never_expires(&cloud, &provider).await;
    an_azure_machine_outlasts_a_moment_of_not_being_ready(&cloud, &provider).await;
    drop(stand_in);
    server.delete(&format!("{CLAIMS}/pinned")).await.unwrap();
    until("an interrupted claim is leaving", async || {
        provider.machine("pinned").await.unwrap().state == MachineState::Leaving
    })
    .await;
    foreign_claims_count_and_foreign_pools_keep_their_pods(&cloud, &provider).await;
}

async fn a_claim_is_pinned_and_never_expires(cloud: &Karpenter, provider: &Leader) {
    let request = Request {
        labels: vec![("team".into(), "web".into())],
        taints: vec![Taint { key: "web".into(), effect: "NoSchedule".into(), ..Taint::default() }],
        termination_grace_period: Some("1.5h".into()),
        ..cloud.request("pinned", "a", "on-demand")
    };
    provider.buy(&request).await.unwrap();
    provider.joined("pinned").await;
    let claim = cloud.0.get(&format!("{CLAIMS}/pinned")).await.unwrap();
    let pin = |key: &str, value: &str| json!({"key": key, "operator": "In", "values": [value]});
    let expected = json!({
        "nodeClassRef": karpenter::node_class(),
        "requirements": [pin(keys::INSTANCE_TYPE, "c4"), pin(keys::ZONE, "a"), pin(keys::CAPACITY_TYPE, "on-demand")],
        "taints": [{"key": "web", "effect": "NoSchedule"}],
        "startupTaints": [{"key": keys::STARTING, "effect": "NoSchedule"}],
        "expireAfter": "Never",
        "terminationGracePeriod": "5400s",
    });
    assert_eq!(claim["spec"], expected);
    // Nothing that is its own, or AWS's provider would make it a launch template of its own.
    let labels = json!({
        "team": "web", keys::POOL: "main", "karpenter.sh/nodepool": "bayplan.dev",
        keys::INSTANCE_TYPE: "c4", keys::ZONE: "a", keys::CAPACITY_TYPE: "on-demand",
    });
    assert_eq!(claim["metadata"]["labels"], labels);
}

async fn an_azure_machine_outlasts_a_moment_of_not_being_ready(cloud: &Karpenter, provider: &Leader) {
    let class = json!({"group": "karpenter.azure.com", "kind": "AKSNodeClass", "name": "default"});
    let node_class = serde_json::from_value(class).unwrap();
    provider.buy(&Request { node_class, ..cloud.request("azure", "a", "on-demand") }).await.unwrap();
    provider.joined("azure").await;
    let not_ready = json!({"status": {"conditions": [condition("Ready", "False", "")]}});
    cloud.0.patch(&format!("{NODES}/ip-azure/status"), &not_ready).await.unwrap();
    // By the time that a later claim has joined, the stand-in has looked at this one several times.
    provider.buy(&cloud.request("later", "a", "on-demand")).await.unwrap();
    provider.joined("later").await;
    assert_eq!(provider.machine("azure").await.map(|machine| machine.state), Some(MachineState::Running));
}

async fn foreign_claims_count_and_foreign_pools_keep_their_pods(cloud: &Karpenter, provider: &Leader) {
    let server = &cloud.0;
    let theirs = json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim",
        "metadata": {"name": "theirs", "labels": {"karpenter.sh/nodepool": "general"}},
        "spec": {"nodeClassRef": karpenter::node_class(), "requirements": [], "resources": {"requests": {"cpu": "3"}}},
    });
    server.create(CLAIMS, &theirs).await.unwrap();
    let incoming = eventually("their claim counts", async || provider.view().await.unwrap().incoming.pop()).await;
    assert_eq!((incoming.pool, amount(&incoming.allocatable, keys::CPU)), (None, 3000));
    assert_eq!(
        (provider.machine("theirs").await, provider.remove("theirs").await),
        (None, Err(ProviderError::NotFound))
    );
    server.patch(&format!("{CLAIMS}/theirs/status"), &json!({"status": {"nodeName": "joined"}})).await.unwrap();
    until("their Node takes its place", async || provider.view().await.unwrap().incoming.is_empty()).await;

    server.create("/apis/karpenter.sh/v1/nodepools", &karpenter::node_pool("general")).await.unwrap();
    let any_pod = Shape::default();
    until("pods are left to their pool", async || provider.view().await.unwrap().left_to(&any_pod).is_some()).await;
    let told = Leader::start(server, &[FLAGS, ["--karpenter-ignore-node-pool", "general"]].concat()).await;
    assert_eq!(told.view().await.unwrap().left_to(&any_pod), None);

    let labels = vec![("karpenter.sh/nodepool".into(), "general".into())];
    let handed_over = provider.buy(&Request { labels, ..cloud.request("handed-over", "a", "on-demand") }).await;
    assert!(matches!(handed_over, Err(ProviderError::Rejected(_))), "{handed_over:?}");
}
