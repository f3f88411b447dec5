//! Follows the cluster's Policy objects, and writes their status.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{Patch, PatchParams};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tokio::sync::watch;

use super::resource::{Mode, Policy, PolicyStatus};

const RETRY_TIME: Duration = Duration::from_secs(2);
const WRITE_TIME: Duration = Duration::from_secs(10);

/// By name. None until they have been listed: the policy of the flags must not act in place of an unseen one.
pub(super) type Objects = Option<Arc<BTreeMap<String, Policy>>>;

pub(super) async fn watch(client: Client, objects: watch::Sender<Objects>) {
    let mut events = pin!(watcher::watcher(Api::<Policy>::all(client), watcher::Config::default()));
    let (mut known, mut listed, mut last_error) = (BTreeMap::new(), BTreeMap::new(), String::new());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => {
                listed.clear();
                continue;
            }
            Ok(Event::InitApply(object)) => {
                listed.insert(object.name_any(), object);
                continue;
            }
            Ok(Event::InitDone) => known = std::mem::take(&mut listed),
            Ok(Event::Apply(object)) => drop(known.insert(object.name_any(), object)),
            Ok(Event::Delete(object)) => drop(known.remove(&object.name_any())),
            Err(error) => {
                // Without the CRD there can be no Policy.
                if matches!(&error, watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 404) {
                    objects.send_if_modified(|objects| objects.is_none() && objects.replace(Arc::default()).is_none());
                }
                if std::mem::replace(&mut last_error, error.to_string()) != last_error {
                    tracing::warn!(%error, "cannot watch Policy objects");
                }
                tokio::time::sleep(RETRY_TIME).await;
                continue;
            }
        }
        last_error.clear();
        objects.send_replace(Some(Arc::new(known.clone())));
    }
}

pub(super) fn in_mode(objects: &watch::Receiver<Objects>, mode: Mode) -> Option<Vec<Policy>> {
    Some(objects.borrow().as_ref()?.values().filter(|object| object.spec.mode == mode).cloned().collect())
}

/// A write that fails is made again the next time, as the object still differs.
pub(super) async fn set_status(client: &Client, object: &Policy, status: &PolicyStatus) {
    if object.status.as_ref().is_some_and(|former| json!(former) == json!(status)) {
        return;
    }
    let operations = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": object.metadata.resource_version},
        {"op": "add", "path": "/status", "value": status},
    ]);
    let write = async {
        let patch = Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        Api::<Policy>::all(client.clone()).patch_status(&object.name_any(), &PatchParams::default(), &patch).await
    };
    match tokio::time::timeout(WRITE_TIME, write).await {
        Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409) => {}
        Ok(Err(error)) => tracing::warn!(policy = object.name_any(), %error, "cannot write a Policy's status"),
        Err(_) => tracing::warn!(policy = object.name_any(), "cannot write a Policy's status: no answer came"),
        Ok(Ok(_)) => {}
    }
}
