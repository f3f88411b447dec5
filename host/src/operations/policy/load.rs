//! Fetches and compiles a policy.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use super::ledger::Version;
use super::resource::Fault;
use super::wanted::Wanted;
use super::{Serving, blocking};
use crate::operations::Operations;
use crate::policy_source::Source;
use crate::sandbox::{self, Policy};

const FETCH_TIME: Duration = Duration::from_secs(60);
/// The state keeps the settings of several policies in one ConfigMap.
const LONGEST_SETTINGS: usize = 64 * 1024;
const DOCKER_CONFIG: &str = ".dockerconfigjson";

/// A policy that has been read, and not yet run.
#[derive(Clone)]
pub(super) struct Fetched {
    pub(super) version: Version,
    pub(super) bytes: Arc<[u8]>,
}

impl Operations {
    pub(super) async fn fetch(&self, wanted: &Wanted) -> Result<Fetched, Fault> {
        let settings = wanted.settings.clone().map_or_else(|| self.0.policies.flags.settings(), Ok);
        let settings = settings.map_err(|error| Fault::new(Fault::REFUSED, error))?;
        let source = wanted.source.parse().map_err(|error| Fault::new(Fault::REFUSED, error))?;
        let bytes = tokio::time::timeout(FETCH_TIME, self.read(&source, wanted.pull_secret.as_deref())).await;
        let bytes = bytes.unwrap_or_else(|_| Err(anyhow!("{source} did not arrive within {FETCH_TIME:?}")));
        let bytes = bytes.map_err(|error| Fault::new(Fault::FETCH_FAILED, error))?;
        let (source, pull_secret) = (source.to_string(), wanted.pull_secret.clone());
        Ok(Fetched { version: Version { digest: sandbox::digest(&bytes), source, pull_secret, settings }, bytes })
    }

    async fn read(&self, source: &Source, pull_secret: Option<&str>) -> Result<Arc<[u8]>> {
        let mut pull = self.0.policies.flags.sandbox.pull();
        if let Some((name, state)) = pull_secret.zip(self.0.state.as_ref()) {
            let place = format!("the pull secret {}/{name}", state.namespace);
            let secret = Api::<Secret>::namespaced(self.0.client.clone(), &state.namespace).get(name).await;
            let mut data = secret.with_context(|| format!("cannot read {place}"))?.data.unwrap_or_default();
            let config = data.remove(DOCKER_CONFIG).with_context(|| format!("{place} has no key {DOCKER_CONFIG}"))?;
            pull.docker_config = Some(config.0);
        }
        Ok(source.fetch(&pull).await?.into())
    }

    /// Compiles `fetched`, unless `compiled` is that already, and has it validate its settings.
    pub(super) async fn compile(&self, fetched: &Fetched, compiled: Option<Policy>) -> Result<Arc<Serving>> {
        let (sandbox, Fetched { version, bytes }) = (self.0.policies.sandbox.clone(), fetched.clone());
        ensure!(version.settings.len() <= LONGEST_SETTINGS, "the settings are longer than {LONGEST_SETTINGS} bytes");
        blocking(move || {
            let policy = compiled.map_or_else(|| sandbox.load(&bytes), Ok)?;
            let needs = policy.validate(&version.settings)?;
            Ok(Serving::new(policy, version.settings, needs))
        })
        .await
    }
}
