use serde_json::{Value, json};

use super::conformance::{self, Cloud};
use super::stand_ins::cluster_api::{HOLD, LABELS, MAX_SIZE, MIN_SIZE, Version, template};
use super::stand_ins::{SILENT, Server, StandIn, condition, name};
use super::{ApiServer, Leader, eventually, past_retries, request, until};
use crate::providers::{ProviderError, Request};

const FLAGS: [&str; 4] = ["--provider", "cluster-api", "--cluster-api-cluster", "default/work"];
const DELETE_FIRST: &str = "cluster.x-k8s.io/delete-machine";
const LEDGER: &str = "bayplan.dev/ledger";

struct Management {
    server: Server,
    version: Version,
    kubeconfig: String,
    _stand_in: StandIn,
}

impl Cloud for Management {
    fn flags(&self) -> Vec<&str> {
        [&FLAGS[..], &["--cluster-api-kubeconfig", &self.kubeconfig]].concat()
    }

    fn request(&self, id: &str, zone: &str, capacity_type: &str) -> Request {
        let name = format!("{zone}-{capacity_type}");
        request(id, &name, &name, zone, capacity_type)
    }

    async fn bought(&self) -> usize {
        let deployments = self.server.list(&self.version.path("machinedeployments")).await.unwrap();
        deployments.iter().map(|each| each["spec"]["replicas"].as_u64().unwrap() as usize).sum()
    }
}

impl Management {
    async fn start(api_server: &ApiServer, version: Version) -> Self {
        let server = api_server.with_crds(version.crds()).await;
        server
            .create("/apis/infrastructure.cluster.x-k8s.io/v1/namespaces/default/vmtemplates", &template())
            .await
            .unwrap();
        let mut spot = version.deployment("a-spot", "a", 3);
        spot["metadata"]["annotations"][LABELS] = json!("karpenter.sh/capacity-type=spot");
        let mut foreign = version.deployment("foreign", "a", 3);
        foreign["spec"]["clusterName"] = json!("another");
        for deployment in [
            version.deployment("a-on-demand", "a", 3),
            version.deployment("silent-on-demand", SILENT, 3),
            spot,
            foreign,
        ] {
            server.create(&version.path("machinedeployments"), &deployment).await.unwrap();
        }
        let stand_in = StandIn::start(&api_server.kubeconfig(), async move |server| version.reconcile(server).await);
        Self { server, version, kubeconfig: api_server.kubeconfig().to_str().unwrap().into(), _stand_in: stand_in }
    }

    async fn patch(&self, target: &str, patch: Value) {
        self.server.patch(&self.version.path(&format!("machinedeployments/{target}")), &patch).await.unwrap();
    }

    async fn annotate(&self, annotations: Value) {
        self.patch("a-on-demand", json!({"metadata": {"annotations": annotations}})).await;
    }

    async fn leader(&self) -> Leader {
        Leader::start(&self.server, &FLAGS).await
    }

    async fn check(&self) {
        conformance::check(&self.server, self).await;
        self.a_change_that_a_crash_cut_short_is_made_once().await;
        self.machines_are_adopted_and_kept_within_bounds().await;
    }

    async fn a_change_that_a_crash_cut_short_is_made_once(&self) {
        for (id, scaled_before_the_crash) in [("before", false), ("after", true)] {
            let ledger = json!({"change": {"from": 0, "add": {"id": id, "at": 0}}}).to_string();
            self.annotate(json!({LEDGER: ledger})).await;
            if scaled_before_the_crash {
                self.patch("a-on-demand", json!({"spec": {"replicas": 1}})).await;
            }
            let provider = self.leader().await;
            provider.buy(&self.request(id, "a", "on-demand")).await.unwrap();
            let machine = provider.joined(id).await;
            assert_eq!((provider.list().await.unwrap().len(), self.bought().await), (1, 1), "{id}");

            drop(provider);
            let ledger =
                json!({"change": {"from": 1, "remove": machine.nodes[0].trim_start_matches("vm-")}}).to_string();
            self.annotate(json!({LEDGER: ledger})).await;
            let provider = self.leader().await;
            until("the removal is finished unasked", async || provider.list().await.unwrap().is_empty()).await;
            assert_eq!(self.bought().await, 0);
        }

        // An order that never got its Machine is taken back.
        self.annotate(json!({HOLD: "yes"})).await;
        let provider = self.leader().await;
        provider.buy(&self.request("unfilled", "a", "on-demand")).await.unwrap();
        provider.give_back("unfilled").await;
        assert_eq!(self.bought().await, 0);
        self.annotate(json!({HOLD: null})).await;
    }

    async fn machines_are_adopted_and_kept_within_bounds(&self) {
        self.patch("a-on-demand", json!({"metadata": {"annotations": {MIN_SIZE: "2"}}, "spec": {"replicas": 2}})).await;
        self.patch("silent-on-demand", json!({"spec": {"replicas": 1}})).await;
        let provider = self.leader().await;
        let two = async || provider.list().await.ok().filter(|listed| listed.len() == 2);
        let adopted = eventually("Machines with Nodes are adopted", two).await;
        until("a Machine without a Node counts as coming", async || provider.view().await.unwrap().incoming.len() == 1)
            .await;
        let known = provider.view().await.unwrap();
        let pools: Vec<_> = known.objects.iter().filter(|each| each["kind"] == "Pool").map(name).collect();
        assert_eq!(pools, ["a-on-demand", "a-spot", "silent-on-demand"]);
        assert_eq!((known.min_nodes["a-on-demand"], &known.objects[0]["spec"]["limits"]), (2, &json!({"nodes": 3})));
        assert_eq!(known.objects[1]["spec"]["capacity"]["memory"], "16Gi");

        let refused =
            |answer: Result<(), ProviderError>, why: &str| assert!(format!("{answer:?}").contains(why), "{answer:?}");
        refused(provider.remove(&adopted[0].id).await, "minimum size");
        provider.buy(&self.request("third", "a", "on-demand")).await.unwrap();
        let third = provider.joined("third").await;
        refused(provider.buy(&self.request("fourth", "a", "on-demand")).await, "maximum of 3");
        refused(
            provider.buy(&request("theirs", "foreign", "foreign", "a", "on-demand")).await,
            "no opted-in MachineDeployment",
        );

        let status = |kind, status| match (self.version.0, json!({"conditions": [condition(kind, status, "")]})) {
            ("v1beta1", conditions) => json!({"status": {"v1beta2": conditions}}),
            (_, conditions) => json!({"status": conditions}),
        };
        self.patch("a-on-demand/status", status("RollingOut", "True")).await;
        refused(provider.remove(&adopted[0].id).await, "rolling out");
        assert!(provider.view().await.unwrap().frozen["a-on-demand"].ends_with("rolling out"));
        self.patch("a-on-demand/status", status("Paused", "True")).await;
        refused(provider.remove(&adopted[0].id).await, "paused");
        self.patch("a-on-demand/status", status("Paused", "False")).await;

        // Another Machine that is marked could go in place of the drained one. A mark of ours is left from a removal that is off.
        let other = self.version.path(&format!("machines/{}", adopted[1].nodes[0].trim_start_matches("vm-")));
        let mark = |value: &str| json!({"metadata": {"annotations": {DELETE_FIRST: value}}});
        self.server.patch(&other, &mark("yes")).await.unwrap();
        let frozen = async || provider.view().await.unwrap().frozen.remove("a-on-demand");
        until("the pool is frozen", async || frozen().await.is_some_and(|why| why.contains("delete-machine"))).await;
        refused(provider.remove(&adopted[0].id).await, "somebody else");
        self.server.patch(&other, &mark("bayplan")).await.unwrap();
        until("our mark is cleared", async || {
            self.server.get(&other).await.unwrap()["metadata"]["annotations"][DELETE_FIRST].is_null()
        })
        .await;

        // While Cluster API has yet to act on a fall, a rise must wait, or the two would cancel.
        self.annotate(json!({HOLD: "yes"})).await;
        past_retries(async || provider.remove(&adopted[0].id).await).await.unwrap();
        provider.remove(&adopted[0].id).await.unwrap();
        refused(provider.launch(&self.request("fourth", "a", "on-demand")).await, "still scaling down");
        self.annotate(json!({HOLD: null})).await;
        provider.give_back(&adopted[0].id).await;
        let kept = provider.list().await.unwrap();
        assert!(kept.len() == 2 && kept.contains(&adopted[1]) && kept.contains(&third), "{kept:?}");

        // Opting out must not make running machines seem gone.
        self.annotate(json!({MIN_SIZE: null, MAX_SIZE: null})).await;
        until("the pool is frozen", async || provider.view().await.unwrap().frozen.contains_key("a-on-demand")).await;
        assert_eq!(provider.machine("third").await, Some(third));
        refused(provider.remove("third").await, "no longer opts in");
    }
}

#[tokio::test]
async fn the_cluster_api_provider_conforms_and_scales_once_on_v1beta2() {
    let api_server = ApiServer::shared();
    Management::start(&api_server, Version("v1beta2")).await.check().await;
}

#[tokio::test]
async fn the_cluster_api_provider_conforms_and_scales_once_on_v1beta1_and_from_another_cluster() {
    let api_server = ApiServer::start();
    let management = Management::start(&api_server, Version("v1beta1")).await;
    management.check().await;

    let own_cluster = ApiServer::shared();
    let managed = Leader::start(&own_cluster.with_crds(Vec::new()).await, &management.flags()).await;
    assert!(managed.machine("third").await.is_some());
}
