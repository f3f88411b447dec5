//! Stand-ins for Karpenter, Cluster API and GKE, for the providers' own tests and the whole-system ones.
//!
//! In all of them spot capacity is sold out, and a machine in the zone [`SILENT`] never joins.

pub(crate) mod cluster_api;
pub(crate) mod gke;
pub(crate) mod karpenter;

use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::Duration;

use http::{Method, Request, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};
use tokio::sync::oneshot;

pub(crate) const SILENT: &str = "silent";
pub(crate) const NODES: &str = "/api/v1/nodes";
const ZONE: &str = "topology.kubernetes.io/zone";
const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
/// Names a folder of the real CRDs, as `GROUP_PLURAL.yaml`, to use in place of ours.
const REAL_CRDS: &str = "BAYPLAN_TEST_CRDS";

/// An API server, by path.
#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) client: Client,
}

impl Server {
    pub(crate) async fn connect(kubeconfig: &Path) -> Self {
        let file = Kubeconfig::read_from(kubeconfig).unwrap();
        let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
        Self { client: Client::try_from(config).unwrap() }
    }

    async fn send(&self, method: Method, path: &str, body: &Value) -> kube::Result<Value> {
        let media = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, media);
        self.client.request(request.body(body).unwrap()).await
    }

    pub(crate) async fn get(&self, path: &str) -> kube::Result<Value> {
        self.send(Method::GET, path, &Value::Null).await
    }

    pub(crate) async fn list(&self, path: &str) -> kube::Result<Vec<Value>> {
        Ok(self.get(path).await?["items"].as_array().cloned().unwrap_or_default())
    }

    pub(crate) async fn create(&self, path: &str, object: &Value) -> kube::Result<Value> {
        self.send(Method::POST, &format!("{path}?fieldValidation=Strict"), object).await
    }

    pub(crate) async fn patch(&self, path: &str, patch: &Value) -> kube::Result<Value> {
        self.send(Method::PATCH, &format!("{path}?fieldValidation=Strict"), patch).await
    }

    pub(crate) async fn delete(&self, path: &str) -> kube::Result<()> {
        unless(404, self.send(Method::DELETE, path, &Value::Null).await)
    }

    /// Registers a Ready Node, unless it is there.
    async fn register(&self, name: &str, mut labels: Value, taints: Vec<Value>, size: Value) -> kube::Result<()> {
        labels["kubernetes.io/hostname"] = json!(name);
        labels["kubernetes.io/arch"] = json!("amd64");
        labels["kubernetes.io/os"] = json!("linux");
        let node = json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "spec": {"taints": taints},
            "status": {"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]},
        });
        unless(409, self.create(NODES, &node).await)
    }
}

fn unless(code: u16, answer: kube::Result<Value>) -> kube::Result<()> {
    match answer {
        Err(kube::Error::Api(status)) if status.code == code => Ok(()),
        answer => answer.map(drop),
    }
}

/// A controller on a thread of its own, which stops when this is dropped.
pub(crate) struct StandIn(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl StandIn {
    pub(crate) fn start(
        kubeconfig: &Path,
        reconcile: impl AsyncFn(&Server) -> kube::Result<()> + Send + 'static,
    ) -> Self {
        let (kubeconfig, (stop, stopped)) = (kubeconfig.to_owned(), oneshot::channel());
        let thread = std::thread::spawn(move || {
            let work = async {
                let server = Server::connect(&kubeconfig).await;
                loop {
                    if let Err(error) = reconcile(&server).await {
                        eprintln!("a stand-in will try again: {error}");
                    }
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            };
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                tokio::select! {
                    () = work => {}
                    _ = stopped => {}
                }
            });
        });
        Self(Some((stop, thread)))
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

pub(crate) fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub(crate) fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub(crate) fn condition(kind: &str, status: &str, message: &str) -> Value {
    json!({"type": kind, "status": status, "reason": kind, "message": message, "lastTransitionTime": "2026-01-01T00:00:00Z"})
}

/// A CRD that serves only `version`: the real one if a folder of them is named, else one that takes anything.
pub(crate) fn crd(group: &str, version: &str, kind: &str, scope: &str, subresources: Value) -> Value {
    let plural = format!("{}{}", kind.to_lowercase(), if kind.ends_with('s') { "es" } else { "s" });
    let folder = std::env::var_os(REAL_CRDS).map(PathBuf::from);
    assert!(folder.as_ref().is_none_or(|folder| folder.is_dir()), "{REAL_CRDS} names no folder: {folder:?}");
    if let Some(file) = folder.map(|folder| folder.join(format!("{group}_{plural}.yaml"))).filter(|file| file.exists())
    {
        eprintln!("using {}", file.display());
        let mut crd: Value = serde_saphyr::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
        crd["spec"]["versions"].as_array_mut().unwrap().retain(|each| each["name"] == version);
        crd["spec"]["versions"][0]["storage"] = json!(true);
        return crd;
    }
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema, "subresources": subresources}],
        },
    })
}
