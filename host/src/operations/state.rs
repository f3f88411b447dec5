//! The ConfigMap that holds what must outlive the controller.
//!
//! The commands write the `pause.*` and `reset.*` keys, and the leader the rest. Every write is a merge
//! patch of its own keys, so writers never conflict.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(super) const NAME: &str = "bayplan-state";
const LABEL: &str = "bayplan.dev/state";
const WRITE_TIME: Duration = Duration::from_secs(10);

pub(crate) const BREAKERS: &str = "breakers";
pub(crate) const POLICY_STATUS: &str = "policy";
pub(crate) const UNAVAILABLE: &str = "unavailable";
pub(super) const LEDGER: &str = "ledger";
/// Starts a key whose value names a breaker to reset. The leader deletes the key once it has.
pub(crate) const RESET: &str = "reset.";

pub(crate) type Data = BTreeMap<String, String>;
/// New values by key. None deletes the key.
pub(crate) type Changes = BTreeMap<String, Option<String>>;

#[derive(Debug, clap::Args)]
pub(crate) struct StateArgs {
    /// The namespace of the controller's Lease and state [default: wherever they are, or else the context's]
    #[arg(long, value_name = "NAME", env = "BAYPLAN_STATE_NAMESPACE")]
    state_namespace: Option<String>,
}

impl StateArgs {
    pub(crate) async fn locate(&self, client: &Client) -> Result<State> {
        let namespace = match &self.state_namespace {
            Some(namespace) => namespace.clone(),
            None => search(client).await?.unwrap_or_else(|| client.default_namespace().to_owned()),
        };
        Ok(State { maps: Api::namespaced(client.clone(), &namespace), namespace })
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
pub(crate) struct State {
    pub(super) maps: Api<ConfigMap>,
    pub(crate) namespace: String,
}

impl State {
    /// None if no controller has run here.
    pub(crate) async fn read(&self) -> Result<Option<Data>> {
        let map = self.maps.get_opt(NAME).await.with_context(|| format!("cannot read {self}"))?;
        Ok(map.map(|map| map.data.unwrap_or_default()))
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

    /// What Events about the controller as a whole are attached to.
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

impl std::fmt::Display for State {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "ConfigMap {}/{NAME}", self.namespace)
    }
}

pub(crate) fn change(key: &str, value: &impl Serialize) -> (String, Option<String>) {
    (key.to_owned(), serde_json::to_string(value).ok())
}

/// The value of `key`, or the default if it is absent or has been damaged.
pub(crate) fn value<T: DeserializeOwned + Default>(data: &Data, key: &str) -> T {
    let parsed = data.get(key).map(|text| serde_json::from_str(text)).transpose();
    parsed.inspect_err(|error| tracing::warn!(key, %error, "ignoring damaged state")).ok().flatten().unwrap_or_default()
}

/// What the leader says of its policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PolicyReport {
    /// None while the controller holds.
    pub(crate) digest: Option<String>,
    pub(crate) source: Option<String>,
    /// Why the policy that serves is not the one that was asked for.
    pub(crate) error: Option<String>,
}

/// An offering that is avoided after a stock-out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Unavailable {
    pub(crate) instance_type: String,
    pub(crate) zone: String,
    pub(crate) capacity_type: String,
}
