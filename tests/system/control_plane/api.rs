//! Reads and writes objects as JSON, without the cost of starting kubectl.
//!
//! A resource is named by its plural, with the group if that is ambiguous: `pods`, `pools.bayplan.dev`.
//! An object is `NAME` or `NAMESPACE/NAME`; the namespace defaults to `default`.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use http::{Method, Request, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::{ControlPlane, wait_for};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

/// Unlike `block_on`, this may also be called from an async test.
fn finish<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = std::sync::mpsc::channel();
    RUNTIME.spawn(async move { sender.send(work.await).ok() });
    receiver.recv().unwrap()
}

#[derive(Clone)]
struct Resource {
    /// Such as `/apis/apps/v1`.
    root: String,
    plural: String,
    namespaced: bool,
}

impl Resource {
    fn collection(&self, namespace: Option<&str>) -> String {
        let Self { root, plural, namespaced } = self;
        if *namespaced {
            format!("{root}/namespaces/{}/{plural}", namespace.unwrap_or("default"))
        } else {
            format!("{root}/{plural}")
        }
    }

    fn object(&self, name: &str) -> String {
        match name.split_once('/') {
            Some((namespace, name)) => format!("{}/{name}", self.collection(Some(namespace))),
            None => format!("{}/{name}", self.collection(None)),
        }
    }
}

pub(super) struct Api {
    client: Client,
    resources: Mutex<HashMap<String, Resource>>,
}

impl Api {
    pub(super) fn connect(kubeconfig: &Path) -> Self {
        let file = Kubeconfig::read_from(kubeconfig).unwrap();
        let client = finish(async move {
            Client::try_from(Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap())
        });
        Self { client: client.unwrap(), resources: Mutex::default() }
    }

    /// `None` if there is no such object.
    fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Option<Value> {
        let media = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        wait_for(&format!("the API server answers {method} {path}"), || {
            let request = Request::builder().method(method.clone()).uri(path).header(header::CONTENT_TYPE, media);
            let request = request.body(body.map(Value::to_string).unwrap_or_default().into_bytes()).unwrap();
            let client = self.client.clone();
            match finish(async move { client.request::<Value>(request).await }) {
                Ok(answer) => Some(Some(answer)),
                Err(kube::Error::Api(status)) if status.code == 404 => Some(None),
                Err(kube::Error::Api(status)) if status.code < 429 => panic!("{method} {path}: {}", status.message),
                // The server is starting, or has closed a connection that we kept.
                Err(_) => None,
            }
        })
    }

    fn resource(&self, name: &str) -> Resource {
        if let Some(known) = self.resources.lock().unwrap().get(name) {
            return known.clone();
        }
        let found = wait_for(&format!("the API server serves {name}"), || self.discover(name));
        self.resources.lock().unwrap().insert(name.to_owned(), found.clone());
        found
    }

    fn discover(&self, name: &str) -> Option<Resource> {
        let (plural, wanted_group) = name.split_once('.').map_or((name, None), |(plural, group)| (plural, Some(group)));
        let groups = self.send(Method::GET, "/apis", None)?;
        let groups = groups["groups"].as_array()?.iter();
        let roots = groups
            .filter(|group| wanted_group.is_none_or(|wanted| group["name"] == wanted))
            .flat_map(|group| group["versions"].as_array().into_iter().flatten())
            .filter_map(|version| Some(format!("/apis/{}", version["groupVersion"].as_str()?)));
        wanted_group.is_none().then(|| "/api/v1".to_owned()).into_iter().chain(roots).find_map(|root| {
            let served = self.send(Method::GET, &root, None)?;
            let entry = served["resources"].as_array()?.iter().find(|entry| entry["name"] == plural)?;
            Some(Resource { root, plural: plural.to_owned(), namespaced: entry["namespaced"] == true })
        })
    }
}

impl ControlPlane {
    pub(crate) fn get(&self, resource: &str, name: &str) -> Option<Value> {
        self.api.send(Method::GET, &self.api.resource(resource).object(name), None)
    }

    /// The objects of every namespace.
    pub(crate) fn list(&self, resource: &str) -> Vec<Value> {
        let Resource { root, plural, .. } = self.api.resource(resource);
        match self.api.send(Method::GET, &format!("{root}/{plural}"), None).map(|mut list| list["items"].take()) {
            Some(Value::Array(items)) => items,
            _ => Vec::new(),
        }
    }

    /// Unlike `apply`, this keeps a Node's status.
    pub(crate) fn create(&self, resource: &str, object: &Value) -> Value {
        let path = self.api.resource(resource).collection(object["metadata"]["namespace"].as_str());
        let created = self.api.send(Method::POST, &format!("{path}?fieldValidation=Strict"), Some(object));
        created.unwrap_or_else(|| panic!("{path} does not exist"))
    }

    /// A JSON merge patch.
    pub(crate) fn patch(&self, resource: &str, name: &str, patch: &Value) -> Value {
        self.patch_at(&self.api.resource(resource).object(name), patch)
    }

    /// A JSON merge patch of the status subresource: `{"status": {...}}`.
    pub(crate) fn patch_status(&self, resource: &str, name: &str, patch: &Value) -> Value {
        self.patch_at(&format!("{}/status", self.api.resource(resource).object(name)), patch)
    }

    fn patch_at(&self, path: &str, patch: &Value) -> Value {
        self.api.send(Method::PATCH, path, Some(patch)).unwrap_or_else(|| panic!("{path} does not exist"))
    }

    /// Asks for deletion with no grace period. Finalizers may still hold the object.
    pub(crate) fn delete(&self, resource: &str, name: &str) {
        self.delete_within(resource, name, 0);
    }

    pub(crate) fn delete_within(&self, resource: &str, name: &str, seconds: u32) {
        let path = format!("{}?gracePeriodSeconds={seconds}", self.api.resource(resource).object(name));
        self.api.send(Method::DELETE, &path, None);
    }

    pub(crate) fn scale(&self, deployment: &str, replicas: u32) {
        self.patch("deployments", deployment, &serde_json::json!({"spec": {"replicas": replicas}}));
    }

    /// The pods that are Running and not being deleted.
    pub(crate) fn running_pods(&self) -> Vec<Value> {
        let mut pods = self.list("pods");
        pods.retain(|pod| pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null());
        pods
    }
}
