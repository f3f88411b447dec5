//! The loop's calls to the API server, other than its watches.

use std::sync::Arc;

use anyhow::{Context, Result};
use bayplan_objects::{Kind, Node, Object, Pod};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::{Request, Status};
use kube::{Api, Client, Resource};
use serde_json::{Value, json};

use super::launch::{FINALIZER, Launch};
use super::watch::{Page, Source, status_code};

const FIELD_MANAGER: &str = "bayplan";

/// What the API server made of an eviction.
pub(super) enum Eviction {
    Done,
    /// A disruption budget forbids it for now.
    Later(String),
    /// It will not be allowed, as for a pod under two budgets.
    Never(String),
}

fn patching() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}

fn posting() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PostParams::default() }
}

fn json_patch(steps: Value) -> Result<Patch<()>> {
    Ok(Patch::Json(serde_json::from_value(steps)?))
}

fn pods_of(pod: &Pod) -> Request {
    Request::new(format!("/api/v1/namespaces/{}/pods", pod.meta.namespace))
}

/// Creates a Launch. If an earlier try got through unanswered, returns what that made.
pub(super) async fn create_launch(client: Client, launch: &Launch) -> Result<Launch> {
    let launches = Api::<Launch>::all(client);
    match launches.create(&posting(), launch).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(launches.get(launch.name()).await?),
        created => Ok(created?),
    }
}

pub(super) async fn save_status(client: Client, launch: &Launch) -> Result<Launch> {
    let patch = json_patch(json!([
        {"op": "test", "path": "/metadata/uid", "value": launch.metadata.uid},
        {"op": "add", "path": "/status", "value": launch.status},
    ]))?;
    Ok(Api::<Launch>::all(client).patch_status(launch.name(), &patching(), &patch).await?)
}

/// Drops our finalizer and deletes the Launch.
pub(super) async fn erase_launch(client: Client, launch: &Launch) -> Result<()> {
    let (launches, meta) = (Api::<Launch>::all(client), &launch.metadata);
    let erase = async {
        if meta.deletion_timestamp.is_none() {
            let preconditions = Some(Preconditions { uid: meta.uid.clone(), resource_version: None });
            launches.delete(launch.name(), &DeleteParams { preconditions, ..DeleteParams::default() }).await?;
        }
        if let Some(index) = meta.finalizers.iter().flatten().position(|each| each == FINALIZER) {
            let path = format!("/metadata/finalizers/{index}");
            let patch = json_patch(json!([
                {"op": "test", "path": "/metadata/uid", "value": meta.uid},
                {"op": "test", "path": path, "value": FINALIZER},
                {"op": "remove", "path": path},
            ]))?;
            launches.patch(launch.name(), &patching(), &patch).await?;
        }
        Ok(())
    };
    erase.await.or_else(|error| if status_code(&error) == Some(404) { Ok(()) } else { Err(error) })
}

/// Applies a merge patch.
pub(super) async fn patch_node(client: Client, name: &str, patch: Value) -> Result<Object> {
    let request = Source::Objects(Kind::Node).request().patch(name, &patching(), &Patch::Merge(patch))?;
    Ok(Object::from_json(Kind::Node, &client.request_text(request).await?)?)
}

/// Sets `status.nominatedNodeName`, or with no node clears it.
pub(super) async fn nominate(client: Client, pod: &Pod, node: Option<&str>) -> Result<Object> {
    let patch = Patch::Merge(json!({"metadata": {"uid": pod.meta.uid}, "status": {"nominatedNodeName": node}}));
    let request = pods_of(pod).patch_subresource("status", &pod.meta.name, &patching(), &patch)?;
    Ok(Object::from_json(Kind::Pod, &client.request_text(request).await?)?)
}

pub(super) async fn evict(client: Client, pod: &Pod) -> Result<Eviction> {
    let body = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.meta.name, "namespace": pod.meta.namespace},
        "deleteOptions": {"preconditions": {"uid": pod.meta.uid}},
    });
    let request = pods_of(pod).create_subresource("eviction", &pod.meta.name, &posting(), body.to_string().into())?;
    match client.request_text(request).await {
        Ok(_) => Ok(Eviction::Done),
        Err(kube::Error::Api(status)) => match status.code {
            404 | 409 => Ok(Eviction::Done),
            // Admission webhooks also answer 403, and a namespace that is being deleted.
            403 | 429 => Ok(Eviction::Later(cause_of(&status))),
            500 if status.message.contains("more than one PodDisruptionBudget") => Ok(Eviction::Never(status.message)),
            _ => Err(kube::Error::Api(status).into()),
        },
        Err(error) => Err(error.into()),
    }
}

/// The detail that names the budget, where there is one.
fn cause_of(status: &Status) -> String {
    let cause = status.details.iter().flat_map(|details| &details.causes).next();
    cause.map_or(&status.message, |cause| &cause.message).clone()
}

/// A consistent read of the pods on a node. Fails on a malformed one, which might be protected.
pub(super) async fn pods_on(client: Client, node: &str) -> Result<Vec<Arc<Pod>>> {
    let params = ListParams::default().fields(&format!("spec.nodeName={node}"));
    let text = client.request_text(Source::Objects(Kind::Pod).request().list(&params)?).await?;
    let mut pods = Vec::new();
    for item in serde_json::from_str::<Page>(&text)?.items.unwrap_or_default() {
        if let Object::Pod(pod) = Object::from_json(Kind::Pod, item.get()).context("a pod on the node is malformed")? {
            pods.push(pod);
        }
    }
    Ok(pods)
}

pub(super) fn pod_reference(pod: &Pod) -> ObjectReference {
    let namespace = Some(pod.meta.namespace.clone());
    ObjectReference { namespace, ..core_reference("Pod", &pod.meta.name, &pod.meta.uid) }
}

pub(super) fn node_reference(node: &Node) -> ObjectReference {
    core_reference("Node", &node.meta.name, &node.meta.uid)
}

pub(super) fn launch_reference(launch: &Launch) -> ObjectReference {
    launch.object_ref(&())
}

fn core_reference(kind: &str, name: &str, uid: &str) -> ObjectReference {
    ObjectReference {
        api_version: Some("v1".to_owned()),
        kind: Some(kind.to_owned()),
        name: Some(name.to_owned()),
        uid: Some(uid.to_owned()),
        ..ObjectReference::default()
    }
}
