//! The controller's writes to Launches, Pools, Nodes, pods, and what asks for room.

use anyhow::{Context, Result, ensure};
use bayplan_contract::{Condition, Pairs, Taint};
use bayplan_objects::{Kind, Object, Pod, RoomStatus};
use bayplan_reconcile::launch::{CORDONED, FINALIZER, Launch, Stored};
use bayplan_reconcile::{Eviction, NodePatch, PodPatch, Retaint};
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::{Request, Status};
use kube::{Api, Client};
use serde_json::{Map, Value, json};

use super::collection::path_of;
use super::{crds, status_code};

const FIELD_MANAGER: &str = "bayplan";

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

fn stored(launch: &Launch) -> Result<&Stored> {
    launch.stored.as_ref().with_context(|| format!("Launch {} has not been created", launch.name))
}

/// If an earlier try got through unanswered, returns what that made.
pub(crate) async fn create_launch(client: Client, launch: &Launch) -> Result<Launch> {
    let launches = Api::all(client);
    match launches.create(&posting(), &crds::Launch::to_create(launch)).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(launches.get(&launch.name).await?.into()),
        created => Ok(created?.into()),
    }
}

pub(crate) async fn save_status(client: Client, launch: &Launch) -> Result<Launch> {
    let patch = json_patch(json!([
        {"op": "test", "path": "/metadata/uid", "value": stored(launch)?.uid},
        {"op": "add", "path": "/status", "value": launch.status},
    ]))?;
    Ok(Api::<crds::Launch>::all(client).patch_status(&launch.name, &patching(), &patch).await?.into())
}

/// Deletes the Launch and drops our finalizer. It is no error if it has gone.
pub(crate) async fn delete_launch(client: Client, launch: &Launch) -> Result<()> {
    let (launches, stored) = (Api::<crds::Launch>::all(client), stored(launch)?);
    let delete = async {
        if !stored.deleted {
            let preconditions = Some(Preconditions { uid: Some(stored.uid.clone()), resource_version: None });
            launches.delete(&launch.name, &DeleteParams { preconditions, ..DeleteParams::default() }).await?;
        }
        if let Some(index) = stored.finalizers.iter().position(|each| each == FINALIZER) {
            let path = format!("/metadata/finalizers/{index}");
            let patch = json_patch(json!([
                {"op": "test", "path": "/metadata/uid", "value": stored.uid},
                {"op": "test", "path": path, "value": FINALIZER},
                {"op": "remove", "path": path},
            ]))?;
            launches.patch(&launch.name, &patching(), &patch).await?;
        }
        Ok(())
    };
    delete.await.or_else(|error| if status_code(&error) == Some(404) { Ok(()) } else { Err(error) })
}

/// It is no error if the Pool has gone, or is no longer at `version`.
pub(crate) async fn save_pool_status(
    client: &Client,
    name: &str,
    version: Option<&str>,
    (status, former): (&crds::PoolStatus, &crds::PoolStatus),
) -> Result<()> {
    let pools = Request::new(path_of(Kind::Pool));
    let mut written = json!(status);
    // A merge keeps the keys that it does not name.
    former.resources.keys().for_each(|name| written["resources"][name] = json!(status.resources.get(name)));
    let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "status": written}));
    match client.request_text(pools.patch_subresource("status", name, &patching(), &patch)?).await {
        Err(kube::Error::Api(status)) if status.code == 409 => Ok(()),
        Err(kube::Error::Api(status)) if status.code == 404 => {
            let pool = Api::<crds::Pool>::all(client.clone()).get_metadata_opt(name).await?;
            ensure!(pool.is_none(), "the CRD of Pools has no status");
            Ok(())
        }
        written => Ok(written.map(drop)?),
    }
}

/// The conditions are replaced whole, so they must be those that we read.
pub(crate) async fn save_room_status(client: Client, object: &Object, status: &RoomStatus) -> Result<Object> {
    let (kind, meta) = (object.kind(), object.meta());
    let written = |Condition { kind, status, reason, message, since }: &Condition| {
        let since = jiff::Timestamp::from_millisecond(since.unwrap_or_default()).unwrap_or_default();
        json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since})
    };
    let conditions = Vec::from_iter(status.conditions.iter().map(written));
    let mut patch =
        json!({"metadata": {"resourceVersion": meta.resource_version}, "status": {"conditions": conditions}});
    status.replicas.into_iter().for_each(|replicas| patch["status"]["replicas"] = replicas.into());
    let objects = Request::new(format!("/apis/{}/namespaces/{}/{}", kind.api_version(), meta.namespace, kind.plural()));
    let request = objects.patch_subresource("status", &meta.name, &patching(), &Patch::Merge(patch))?;
    Ok(Object::from_json(kind, &client.request_text(request).await?)?)
}

pub(crate) async fn patch_node(client: Client, change: &NodePatch) -> Result<Object> {
    let patch = Patch::Merge(merge_patch(change));
    let request = Request::new(path_of(Kind::Node)).patch(&change.node.meta.name, &patching(), &patch)?;
    Ok(Object::from_json(Kind::Node, &client.request_text(request).await?)?)
}

fn merge_patch(NodePatch { node, labels, unlabel, annotations, retaint }: &NodePatch) -> Value {
    let map = |pairs: &Pairs| Map::from_iter(pairs.iter().map(|(key, value)| (key.clone(), value.as_str().into())));
    let mut patch = json!({"metadata": {"uid": node.meta.uid, "labels": map(labels), "annotations": map(annotations)}});
    for key in unlabel {
        patch["metadata"]["labels"][key] = Value::Null;
    }
    if let Some(Retaint { taints, cordon }) = retaint {
        let written = |taint: &Taint| {
            let added_at = taint.added_at.and_then(|time| jiff::Timestamp::from_millisecond(time).ok());
            json!({"key": taint.key, "value": taint.value, "effect": taint.effect, "timeAdded": added_at})
        };
        // The list is replaced whole, so it must be the one that we read.
        patch["metadata"]["resourceVersion"] = node.meta.resource_version.as_str().into();
        patch["spec"] = json!({"taints": taints.iter().map(written).collect::<Vec<_>>()});
        if let Some(cordoned_at) = cordon {
            patch["spec"]["unschedulable"] = cordoned_at.is_some().into();
            patch["metadata"]["annotations"][CORDONED] = json!(cordoned_at);
        }
    }
    patch
}

/// Sets `status.nominatedNodeName`, or with no node clears it.
pub(crate) async fn nominate(client: Client, pod: &Pod, node: Option<&str>) -> Result<Object> {
    patch_pod_status(client, pod, json!({"metadata": {"uid": pod.meta.uid}, "status": {"nominatedNodeName": node}}))
        .await
}

/// Goes through the status, which takes labels and annotations too. Leave to patch pods would also cover their images.
pub(crate) async fn patch_pod(client: Client, PodPatch { pod, label, annotation }: &PodPatch) -> Result<Object> {
    let metadata = json!({
        "resourceVersion": pod.meta.resource_version, "labels": {label.0: label.1}, "annotations": {annotation.0: annotation.1},
    });
    patch_pod_status(client, pod, json!({"metadata": metadata})).await
}

async fn patch_pod_status(client: Client, pod: &Pod, patch: Value) -> Result<Object> {
    let request = pods_of(pod).patch_subresource("status", &pod.meta.name, &patching(), &Patch::Merge(patch))?;
    Ok(Object::from_json(Kind::Pod, &client.request_text(request).await?)?)
}

pub(crate) async fn evict(client: Client, pod: &Pod) -> Result<Eviction> {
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

/// It is no error if the pod has gone, or another has taken its name.
pub(crate) async fn delete_pod(client: Client, pod: &Pod, grace_seconds: u32) -> Result<()> {
    let preconditions = Preconditions { uid: Some(pod.meta.uid.clone()), resource_version: None };
    let params = DeleteParams::default().preconditions(preconditions).grace_period(grace_seconds);
    match client.request_text(pods_of(pod).delete(&pod.meta.name, &params)?).await {
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
        deleted => Ok(deleted.map(drop)?),
    }
}

/// The detail that names the budget, where there is one.
fn cause_of(status: &Status) -> String {
    let cause = status.details.iter().flat_map(|details| &details.causes).next();
    cause.map_or(&status.message, |cause| &cause.message).clone()
}
