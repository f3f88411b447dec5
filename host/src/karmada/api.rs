//! Reads from and writes to Karmada's API server. Every write names the version that it was decided on.

use std::time::Duration;

use anyhow::{Context, Result};
use bayplan_contract::Taint;
use futures::{Stream, StreamExt};
use kube::Client;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use serde_json::{Value, json};

use super::objects::{Kind, TaintSpec};
use crate::kube::Collection;
use crate::kube::watch::{self, Change};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// How a write ended, short of an error.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Written {
    Done,
    /// The object has changed, or gone, since it was read.
    Conflict,
}

#[derive(Clone)]
pub(super) struct Api {
    client: Client,
}

impl Api {
    pub(super) fn new(client: Client) -> Self {
        Self { client }
    }

    fn for_kind(&self, kind: Kind, namespace: Option<&str>) -> kube::Api<DynamicObject> {
        let (group, version) = kind.group_and_version();
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind.name()));
        match namespace {
            Some(namespace) => kube::Api::namespaced_with(self.client.clone(), namespace, &resource),
            None => kube::Api::all_with(self.client.clone(), &resource),
        }
    }

    /// Changes to every kind, for ever.
    pub(super) fn watch(&self) -> impl Stream<Item = (Kind, Change)> + use<> {
        futures::stream::select_all(Kind::ALL.map(|kind| {
            let changes = watch::changes(Collection::new(kind.name(), self.for_kind(kind, None)), &[]);
            changes.map(move |change| (kind, change))
        }))
    }

    pub(super) async fn clusters(&self) -> Result<Vec<Value>> {
        let list = in_time(self.for_kind(Kind::Cluster, None).list(&ListParams::default())).await??;
        Ok(list.items.iter().map(|cluster| json!(cluster)).collect())
    }

    pub(super) async fn get(&self, kind: Kind, key: &str) -> Result<Option<Value>> {
        let (namespace, name) = key.split_once('/').map_or((None, key), |(namespace, name)| (Some(namespace), name));
        Ok(in_time(self.for_kind(kind, namespace).get_opt(name)).await??.map(|object| json!(object)))
    }

    pub(super) async fn set_taints(&self, cluster: &Value, taints: &[Taint]) -> Result<Written> {
        let taints: Vec<TaintSpec> = taints.iter().map(TaintSpec::from).collect();
        Ok(self.patch_spec(Kind::Cluster, cluster, json!({"taints": taints})).await??)
    }

    /// Takes `cluster` out of the binding and leaves a graceful eviction task, in one write.
    pub(super) async fn evict(&self, kind: Kind, binding: &Value, cluster: &str) -> Result<Written> {
        let asked_for = binding["spec"]["failover"]["cluster"]["purgeMode"].as_str().filter(|mode| !mode.is_empty());
        let spec = without_cluster(&binding["spec"], cluster, asked_for.unwrap_or("Gracefully"));
        match self.patch_spec(kind, binding, spec).await? {
            // Through v1.14, Karmada spelt that mode another way.
            Err(kube::Error::Api(status)) if status.code == 422 && status.message.contains("Graciously") => {
                Ok(self.patch_spec(kind, binding, without_cluster(&binding["spec"], cluster, "Graciously")).await??)
            }
            written => Ok(written?),
        }
    }

    async fn patch_spec(&self, kind: Kind, object: &Value, spec: Value) -> Result<kube::Result<Written>> {
        let metadata = &object["metadata"];
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": metadata["resourceVersion"]}, "spec": spec}));
        let params = PatchParams { field_manager: Some("bayplan".to_owned()), ..PatchParams::default() };
        let api = self.for_kind(kind, metadata["namespace"].as_str());
        Ok(match in_time(api.patch(metadata["name"].as_str().unwrap_or_default(), &params, &patch)).await? {
            Ok(_) => Ok(Written::Done),
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(Written::Conflict),
            Err(error) => Err(error),
        })
    }
}

async fn in_time<T>(request: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(REQUEST_TIMEOUT, request).await.context("Karmada's API server did not answer")
}

/// The two lists of a binding's spec that an eviction changes. Their other entries stay as they are.
fn without_cluster(spec: &Value, cluster: &str, purge_mode: &str) -> Value {
    let list = |field: &str| spec[field].as_array().cloned().unwrap_or_default();
    let (leaving, staying): (Vec<_>, Vec<_>) = list("clusters").into_iter().partition(|each| each["name"] == cluster);
    let mut tasks = list("gracefulEvictionTasks");
    if !tasks.iter().any(|task| task["fromCluster"] == cluster) {
        let mut task = json!({
            "fromCluster": cluster,
            "purgeMode": purge_mode,
            "reason": "TaintUntolerated",
            "producer": "TaintManager",
            "message": "evicted by Bayplan",
        });
        if let Some(replicas) = leaving.first().and_then(|target| target["replicas"].as_i64()).filter(|&n| n > 0) {
            task["replicas"] = replicas.into();
        }
        tasks.push(task);
    }
    json!({"clusters": staying, "gracefulEvictionTasks": tasks})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_omits_zero_replicas_and_is_not_listed_twice() {
        let spec = json!({"clusters": [{"name": "east", "replicas": 0}, {"name": "west", "novel": true}]});
        let mut evicted = without_cluster(&spec, "east", "Never");
        assert_eq!(evicted["clusters"], json!([{"name": "west", "novel": true}]));
        assert_eq!(evicted["gracefulEvictionTasks"][0].get("replicas"), None);

        let tasks = evicted["gracefulEvictionTasks"].clone();
        evicted["clusters"] = spec["clusters"].clone();
        assert_eq!(without_cluster(&evicted, "east", "Gracefully")["gracefulEvictionTasks"], tasks);
    }
}
