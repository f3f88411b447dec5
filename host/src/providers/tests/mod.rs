//! The providers against a real API server, with a stand-in for each cloud.

mod cluster_api;
mod conformance;
mod gke;
mod karpenter;
mod simulated;
#[path = "../../../../tests/system/providers/stand_ins/mod.rs"]
mod stand_ins;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use bayplan_contract::{Choice, keys};
use clap::Parser;
use serde_json::Value;
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

use super::{Machine, PricedChoice, Provider, ProviderArgs, ProviderError, Request};
use stand_ins::{SILENT, Server};

/// Long enough for a machine that is busy with other things.
const PATIENCE: Duration = Duration::from_secs(180);

/// etcd and kube-apiserver, which stop when this is dropped.
struct ApiServer(TempDir);

impl ApiServer {
    fn start() -> Self {
        #[allow(deprecated, reason = "as in `main`")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let server = Self(tempfile::Builder::new().prefix("bayplan-control-plane-").tempdir().unwrap());
        let started =
            server.script("up").args(["--api-only", "--owner", &std::process::id().to_string()]).output().unwrap();
        assert!(started.status.success(), "{}", String::from_utf8_lossy(&started.stderr));
        server
    }

    /// One that tests of different providers share if they run at the same time.
    fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<ApiServer>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap();
        let server = running.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *running = Arc::downgrade(&server);
        server
    }

    fn script(&self, action: &str) -> Command {
        let mut command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/control-plane"));
        command.arg(action).arg(self.0.path());
        command
    }

    fn kubeconfig(&self) -> PathBuf {
        self.0.path().join("kubeconfig")
    }

    async fn with_crds(&self, crds: Vec<Value>) -> Server {
        let server = Server::connect(&self.kubeconfig()).await;
        for crd in crds {
            server.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd).await.unwrap();
            let spec = &crd["spec"];
            let path =
                format!("/apis/{}/{}", spec["group"].as_str().unwrap(), spec["versions"][0]["name"].as_str().unwrap());
            let served = |list: Value| {
                list["resources"].as_array().unwrap().iter().any(|each| each["name"] == spec["names"]["plural"])
            };
            until("a CRD is served", async || server.get(&path).await.is_ok_and(served)).await;
        }
        server
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        self.script("down").status().ok();
    }
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    provider: ProviderArgs,
}

async fn build(server: &Server, flags: &[&str]) -> anyhow::Result<Arc<dyn Provider>> {
    Flags::try_parse_from([&["run"], flags].concat())?.provider.build(server.client.clone()).await
}

/// A provider as the leader has it. Dropping it is a crash: nothing is finished or saved.
struct Leader {
    provider: Arc<dyn Provider>,
    _serving: AbortOnDropHandle<()>,
}

impl std::ops::Deref for Leader {
    type Target = dyn Provider;

    fn deref(&self) -> &Self::Target {
        &*self.provider
    }
}

impl Leader {
    async fn start(server: &Server, flags: &[&str]) -> Self {
        let provider = build(server, flags).await.unwrap();
        let serving = provider.clone();
        Self { provider, _serving: AbortOnDropHandle::new(tokio::spawn(async move { serving.serve().await })) }
    }

    async fn machine(&self, id: &str) -> Option<Machine> {
        past_retries(async || self.list().await).await.unwrap().into_iter().find(|machine| machine.id == id)
    }

    async fn buy(&self, request: &Request) -> Result<(), ProviderError> {
        past_retries(async || self.launch(request).await).await
    }

    async fn joined(&self, id: &str) -> Machine {
        let whole = |machine: &Machine| {
            machine.state == super::MachineState::Running && machine.nodes.len() == machine.hosts as usize
        };
        eventually(&format!("{id} has joined"), async || self.machine(id).await.filter(whole)).await
    }

    async fn give_back(&self, id: &str) {
        until(&format!("{id} is gone"), async || match self.remove(id).await {
            Ok(()) | Err(ProviderError::Retry(_)) => false,
            Err(ProviderError::NotFound) => true,
            Err(error) => panic!("cannot remove {id}: {error:?}"),
        })
        .await;
        until(&format!("{id} is not listed"), async || self.machine(id).await.is_none()).await;
    }
}

async fn eventually<T>(what: &str, probe: impl AsyncFn() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(150)).await;
    }
}

async fn until(what: &str, holds: impl AsyncFn() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

async fn past_retries<T>(call: impl AsyncFn() -> Result<T, ProviderError>) -> Result<T, ProviderError> {
    let settled = async || match call().await {
        Err(ProviderError::Retry(cause)) => {
            eprintln!("trying again: {cause}");
            None
        }
        answer => Some(answer),
    };
    eventually("a call needs no retry", settled).await
}

/// A request for one node of 4 CPUs.
fn request(id: &str, pool: &str, instance_type: &str, zone: &str, capacity_type: &str) -> Request {
    let choice = Choice { instance_type: instance_type.into(), zone: zone.into(), capacity_type: capacity_type.into() };
    let size = vec![(keys::CPU.into(), 4000), (keys::MEMORY.into(), 16 << 30), (keys::PODS.into(), 110)];
    let offer = PricedChoice { choice, price: None };
    Request { id: id.into(), pool: pool.into(), offer, capacity: size.clone(), allocatable: size, ..Request::default() }
}
