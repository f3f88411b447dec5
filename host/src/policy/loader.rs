//! Fetches and compiles a policy.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use tokio::sync::watch;

use super::Serving;
use super::source::{PolicyArgs, Source};
use super::status::{Cause, Fault};
use super::track_record::Version;
use super::wanted::Wanted;
use crate::blocking::unblock;
use crate::kube::crds::policy::{self as resource, BUILTIN};
use crate::sandbox::{self, Policy, Sandbox};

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

pub(crate) struct Loader {
    flags: PolicyArgs,
    falls_back: bool,
    sandbox: Sandbox,
    /// Those of the controller's namespace. None in a dry run.
    secrets: Option<Api<Secret>>,
    /// Counts the requests to load everything again.
    reloads: watch::Sender<u64>,
}

impl Loader {
    pub(crate) fn new(flags: PolicyArgs, falls_back: bool, secrets: Option<Api<Secret>>) -> Result<Self> {
        Ok(Self { sandbox: flags.sandbox()?, flags, falls_back, secrets, reloads: watch::Sender::default() })
    }

    pub(crate) fn reload(&self) {
        tracing::info!("reloading policies");
        self.reloads.send_modify(|count| *count += 1);
    }

    pub(super) fn reloads(&self) -> watch::Receiver<u64> {
        self.reloads.subscribe()
    }

    /// What `object` asks for, or else the flags.
    pub(super) fn wanted(&self, object: Option<&resource::Policy>) -> Wanted {
        let reloads = *self.reloads.borrow();
        Wanted::new(object, &self.flags, reloads)
    }

    /// What `--fallback` names.
    pub(super) fn fallback(&self) -> Option<Version> {
        self.falls_back.then(|| Version { source: BUILTIN.to_owned(), settings: "{}".to_owned(), ..Version::default() })
    }

    pub(super) async fn fetch(&self, wanted: &Wanted) -> Result<Fetched, Fault> {
        let settings = wanted.settings.clone().map_or_else(|| self.flags.settings(), Ok);
        let settings = settings.map_err(|error| Fault::new(Cause::Refused, error))?;
        let source = wanted.source.parse().map_err(|error| Fault::new(Cause::Refused, error))?;
        let bytes = tokio::time::timeout(FETCH_TIME, self.read(&source, wanted.pull_secret.as_deref())).await;
        let bytes = bytes.unwrap_or_else(|_| Err(anyhow!("{source} did not arrive within {FETCH_TIME:?}")));
        let bytes = bytes.map_err(|error| Fault::new(Cause::FetchFailed, error))?;
        let (source, pull_secret) = (source.to_string(), wanted.pull_secret.clone());
        Ok(Fetched { version: Version { digest: sandbox::digest(&bytes), source, pull_secret, settings }, bytes })
    }

    async fn read(&self, source: &Source, pull_secret: Option<&str>) -> Result<Arc<[u8]>> {
        let mut pull = self.flags.sandbox.pull();
        if let Some((name, secrets)) = pull_secret.zip(self.secrets.as_ref()) {
            let place = format!("the pull secret {}/{name}", secrets.namespace().unwrap_or_default());
            let secret = secrets.get(name).await;
            let mut data = secret.with_context(|| format!("cannot read {place}"))?.data.unwrap_or_default();
            let config = data.remove(DOCKER_CONFIG).with_context(|| format!("{place} has no key {DOCKER_CONFIG}"))?;
            pull.docker_config = Some(config.0);
        }
        Ok(source.fetch(&pull).await?.into())
    }

    /// Compiles `fetched`, unless `compiled` is that already, and has it validate its settings.
    pub(super) async fn compile(&self, fetched: &Fetched, compiled: Option<Policy>) -> Result<Arc<Serving>> {
        let (sandbox, Fetched { version, bytes }) = (self.sandbox.clone(), fetched.clone());
        ensure!(version.settings.len() <= LONGEST_SETTINGS, "the settings are longer than {LONGEST_SETTINGS} bytes");
        unblock(move || {
            let policy = compiled.map_or_else(|| sandbox.load(&bytes), Ok)?;
            let needs = policy.validate(&version.settings)?;
            Ok(Serving::new(policy, version.settings, needs))
        })
        .await
    }
}
