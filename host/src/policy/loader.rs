//! Fetches and compiles a policy and its rules.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client};
use tokio::sync::watch;

use super::Serving;
use super::source::{PolicyArgs, Source, check_rules, parse_data, read_rules, read_small};
use super::status::{Cause, Fault};
use super::track_record::{RuleVersion, Version};
use super::wanted::Wanted;
use super::workloads::WorkloadWatch;
use crate::blocking::unblock;
use crate::kube::crds::policy::{self as resource, BUILTIN};
use crate::kube::crds::rule_spec::DataSource;
use crate::sandbox::{self, Sandbox};

const FETCH_TIME: Duration = Duration::from_secs(60);
const DATA_TIME: Duration = Duration::from_secs(10);
/// The state keeps the settings and rules of several policies in one ConfigMap.
const LONGEST_SETTINGS: usize = 64 * 1024;
const DOCKER_CONFIG: &str = ".dockerconfigjson";

/// A policy and its rules that have been read, and not yet run.
#[derive(Clone)]
pub(super) struct Fetched {
    pub(super) version: Version,
    /// By digest. A rule in CEL has none.
    pub(super) components: BTreeMap<String, Arc<[u8]>>,
}

pub(crate) struct Loader {
    flags: PolicyArgs,
    falls_back: bool,
    sandbox: Sandbox,
    client: Client,
    /// The controller's. None in a dry run.
    namespace: Option<String>,
    pub(super) workloads: WorkloadWatch,
    /// Counts the requests to load everything again.
    reloads: watch::Sender<u64>,
}

impl Loader {
    pub(crate) fn new(flags: PolicyArgs, falls_back: bool, client: Client, namespace: Option<&str>) -> Result<Self> {
        let (namespace, (workloads, reloads)) = (namespace.map(str::to_owned), Default::default());
        Ok(Self { sandbox: flags.sandbox()?, flags, falls_back, client, namespace, workloads, reloads })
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
        let refused = |error| Fault::new(Cause::Refused, error);
        let settings = wanted.settings.clone().map_or_else(|| self.flags.settings(), Ok).map_err(refused)?;
        let specs = match wanted.rules.clone() {
            Some(specs) => check_rules(&specs).map(|()| specs),
            None => self.flags.rules.as_deref().map_or(Ok(Vec::new()), read_rules),
        };
        let mut components = BTreeMap::new();
        let mut keep = |bytes: Arc<[u8]>| components.entry(sandbox::digest(&bytes)).insert_entry(bytes).key().clone();
        let digest = keep(self.read(&wanted.source, wanted.pull_secret.as_deref()).await?);
        let mut rules = Vec::new();
        for spec in specs.map_err(refused)? {
            let of_rule = |fault: Fault| Fault::new(fault.cause, format!("the rule {}: {}", spec.name, fault.message));
            let digest = match &spec.source {
                Some(source) => keep(self.read(source, spec.pull_secret.as_deref()).await.map_err(of_rule)?),
                None => spec.digest_of_cel(),
            };
            rules.push(RuleVersion { digest, spec });
        }
        let source = wanted.source.parse().map_or_else(|_| wanted.source.clone(), |source: Source| source.to_string());
        Ok(Fetched {
            version: Version { digest, source, pull_secret: wanted.pull_secret.clone(), settings, rules },
            components,
        })
    }

    pub(super) async fn read(&self, source: &str, pull_secret: Option<&str>) -> Result<Arc<[u8]>, Fault> {
        let source = source.parse().map_err(|error| Fault::new(Cause::Refused, error))?;
        let bytes = tokio::time::timeout(FETCH_TIME, self.pull(&source, pull_secret)).await;
        let bytes = bytes.unwrap_or_else(|_| Err(anyhow!("{source} did not arrive within {FETCH_TIME:?}")));
        bytes.map_err(|error| Fault::new(Cause::FetchFailed, error))
    }

    async fn pull(&self, source: &Source, pull_secret: Option<&str>) -> Result<Arc<[u8]>> {
        let mut pull = self.flags.sandbox.pull();
        if let Some((name, namespace)) = pull_secret.zip(self.namespace.as_ref()) {
            let place = format!("the pull secret {namespace}/{name}");
            let secret = Api::<Secret>::namespaced(self.client.clone(), namespace).get(name).await;
            let mut data = secret.with_context(|| format!("cannot read {place}"))?.data.unwrap_or_default();
            let config = data.remove(DOCKER_CONFIG).with_context(|| format!("{place} has no key {DOCKER_CONFIG}"))?;
            pull.docker_config = Some(config.0);
        }
        Ok(source.fetch(&pull).await?.into())
    }

    pub(super) async fn read_data(&self, source: &DataSource) -> Result<Vec<u8>> {
        let DataSource { file, config_map, key } = source.clone();
        if let Some(file) = file {
            return unblock(move || read_small(&file).with_context(|| format!("cannot read {}", file.display()))).await;
        }
        let (name, key) = config_map.zip(key).unwrap_or_default();
        let namespace = self.namespace.as_ref().context("a dry run reads no ConfigMap; give `data: {file: PATH}`")?;
        let (maps, place) =
            (Api::<ConfigMap>::namespaced(self.client.clone(), namespace), format!("the ConfigMap {namespace}/{name}"));
        let map = async { anyhow::Ok(tokio::time::timeout(DATA_TIME, maps.get_opt(&name)).await??) }.await;
        let map =
            map.with_context(|| format!("cannot read {place}"))?.with_context(|| format!("{place} is missing"))?;
        let text = map.data.unwrap_or_default().remove(&key).map(String::into_bytes);
        text.or_else(|| Some(map.binary_data?.remove(&key)?.0)).with_context(|| format!("{place} has no key {key}"))
    }

    /// Compiles what none of `known` has compiled already, and has each part validate its settings.
    pub(super) async fn compile(&self, fetched: &Fetched, known: Vec<Arc<Serving>>) -> Result<Arc<Serving>> {
        let (sandbox, Fetched { version, components }) = (self.sandbox.clone(), fetched.clone());
        let length = version.settings.len() + serde_json::to_string(&version.rules)?.len();
        ensure!(
            length <= LONGEST_SETTINGS + "[]".len(),
            "the settings are longer than {LONGEST_SETTINGS} bytes, rules included"
        );
        let workloads = self.workloads.clone();
        unblock(move || {
            let known = Vec::from_iter(known.iter().map(|serving| &serving.policy));
            let compiled = known.iter().find(|policy| policy.digest() == version.digest).map(|&policy| policy.clone());
            let policy = compiled.map_or_else(|| sandbox.load(&components[&version.digest]), Ok)?;
            let rule = |RuleVersion { digest, spec }: &RuleVersion| {
                let compiled = known.iter().flat_map(|policy| policy.rules()).find(|rule| rule.digest == *digest);
                let load =
                    || sandbox.load_rule(components.get(digest).map(Arc::as_ref)).map_err(|it| it.of_rule(&spec.name));
                spec.configure(compiled.map_or_else(load, |rule| Ok(rule.code.clone()))?)
            };
            let policy = policy.with_rules(version.rules.iter().map(rule).collect::<Result<_>>()?);
            let (needs, lag) = (policy.validate(&version.settings)?, sandbox.planner_lag(&policy));
            Ok(Serving::new(policy, version, needs, lag, workloads))
        })
        .await
    }

    /// Gets what the rules read beside the snapshot: their data, and workloads. It gets all that it can.
    pub(super) async fn supply(&self, serving: &Serving) -> Result<(), Fault> {
        let reads_owners = serving.reference.reads_owners();
        let mut outcome = if reads_owners { self.workloads.start().await } else { Ok(()) };
        for (rule, source) in
            serving.policy.rules().iter().zip(&serving.rules).filter_map(|it| Some((it.0, it.1.data.as_ref()?)))
        {
            let json = self.read_data(source).await.and_then(|bytes| parse_data(&bytes));
            outcome = outcome.and(
                json.map(|json| rule.set_data(json)).with_context(|| format!("the data of the rule {}", rule.name)),
            );
        }
        outcome.map_err(|error| Fault::new(Cause::FetchFailed, error))
    }
}
