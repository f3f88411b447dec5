//! The ConfigMap that holds what must outlive the controller.
//!
//! Every write is a merge patch of the writer's own keys, so writers never conflict.

use std::future::ready;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bayplan_reconcile::breakers::stored::{Changes, Data};
use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::json;

use super::Collection;
use super::watch::{self, Change};

const NAME: &str = "bayplan-state";
const LABEL: &str = "bayplan.dev/state";
const WRITE_TIME: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
pub(crate) struct StateArgs {
    /// The namespace of the controller's Lease and state [default: wherever they are, or else the context's]
    #[arg(long, value_name = "NAME", env = "BAYPLAN_STATE_NAMESPACE")]
    state_namespace: Option<String>,
}

impl StateArgs {
    pub(crate) async fn locate(&self, client: &Client) -> Result<StateMap> {
        let namespace = match &self.state_namespace {
            Some(namespace) => namespace.clone(),
            None => search(client).await?.unwrap_or_else(|| client.default_namespace().to_owned()),
        };
        Ok(StateMap { maps: Api::namespaced(client.clone(), &namespace), namespace })
    }
}

async fn search(client: &Client) -> Result<Option<String>> {
    let ours = ListParams::default().labels(LABEL).fields(&format!("metadata.name={NAME}"));
    let found = match Api::<ConfigMap>::all(client.clone()).list_metadata(&ours).await {
        Err(kube::Error::Api(status)) if status.code == 403 => return Ok(None),
        listed => listed.context("cannot look for Bayplan's state in the cluster")?,
    };
    let mut namespaces: Vec<String> = found.into_iter().filter_map(|map| map.metadata.namespace).collect();
    if namespaces.len() > 1 {
        bail!("Bayplan has state in the namespaces {}: choose one with --state-namespace", namespaces.join(", "));
    }
    Ok(namespaces.pop())
}

#[derive(Clone)]
pub(crate) struct StateMap {
    maps: Api<ConfigMap>,
    pub(crate) namespace: String,
}

impl StateMap {
    /// None if no controller has run here.
    pub(crate) async fn read(&self) -> Result<Option<Data>> {
        let map = self.maps.get_opt(NAME).await.with_context(|| format!("cannot read {self}"))?;
        Ok(map.map(|map| map.data.unwrap_or_default()))
    }

    /// Each new content, or none when it is deleted. `exists` is what was found when it was last read.
    pub(crate) fn changes(&self, mut exists: bool) -> impl Stream<Item = Option<Data>> + use<> {
        let ours = Collection::new("ConfigMap", self.maps.clone()).fields(&format!("metadata.name={NAME}"));
        watch::changes(ours, &[]).filter_map(move |change| {
            ready(match change {
                Change::Applied(object) => {
                    exists = true;
                    let map = object.parse::<ConfigMap>();
                    let map = map.inspect_err(|error| tracing::warn!(%error, "ignoring damaged state"));
                    map.ok().map(|map| Some(map.data.unwrap_or_default()))
                }
                Change::Listed(keys) if !keys.is_empty() => None,
                Change::Listed(_) | Change::Deleted(_) => std::mem::take(&mut exists).then_some(None),
                Change::Absent | Change::Lost(_) => None,
            })
        })
    }

    /// The ConfigMaps of its namespace.
    pub(crate) fn neighbours(&self) -> &Api<ConfigMap> {
        &self.maps
    }

    pub(crate) async fn write(&self, changes: Changes) -> Result<()> {
        let written = tokio::time::timeout(WRITE_TIME, self.patch_or_create(changes)).await;
        written.context("the API server does not answer").flatten().with_context(|| format!("cannot write {self}"))
    }

    async fn patch_or_create(&self, changes: Changes) -> Result<()> {
        let (params, patch) = (PatchParams::default(), Patch::Merge(json!({ "data": changes })));
        match self.maps.patch_metadata(NAME, &params, &patch).await {
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            patched => return Ok(patched.map(drop)?),
        }
        let labels = Some([(LABEL.to_owned(), "true".to_owned())].into());
        let metadata = ObjectMeta { name: Some(NAME.to_owned()), labels, ..ObjectMeta::default() };
        match self.maps.create(&PostParams::default(), &ConfigMap { metadata, ..ConfigMap::default() }).await {
            Err(kube::Error::Api(status)) if status.code == 409 => {}
            created => drop(created?),
        }
        Ok(self.maps.patch_metadata(NAME, &params, &patch).await.map(drop)?)
    }

    pub(super) fn reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some("v1".to_owned()),
            kind: Some("ConfigMap".to_owned()),
            namespace: Some(self.namespace.clone()),
            name: Some(NAME.to_owned()),
            ..ObjectReference::default()
        }
    }
}

impl std::fmt::Display for StateMap {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "ConfigMap {}/{NAME}", self.namespace)
    }
}
