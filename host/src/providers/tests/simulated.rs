use super::conformance::{self, Cloud};
use super::stand_ins::Server;
use super::{ApiServer, request};
use crate::providers::Request;

struct Simulated(Server);

impl Cloud for Simulated {
    fn flags(&self) -> Vec<&str> {
        let faults = ["--simulated-stock-out", "*/*/spot", "--simulated-never-join", "*/silent"];
        [["--provider", "simulated", "--simulated-boot-delay", "300ms"], faults].concat()
    }

    fn request(&self, id: &str, zone: &str, capacity_type: &str) -> Request {
        request(id, "simulated", "c4", zone, capacity_type)
    }

    async fn bought(&self) -> usize {
        let path = "/apis/coordination.k8s.io/v1/leases?labelSelector=bayplan.dev/simulated";
        self.0.list(path).await.unwrap().len()
    }
}

#[tokio::test]
async fn the_simulated_provider_conforms() {
    let api_server = ApiServer::shared();
    let server = api_server.with_crds(Vec::new()).await;
    conformance::check(&server, &Simulated(server.clone())).await;
}
