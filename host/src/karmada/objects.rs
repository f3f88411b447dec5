//! The little that failover needs of Karmada's objects.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use bayplan_contract::{Condition, MemberCluster, Taint, Timestamp, Toleration};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::placement::Placement;

const PLACEMENT_ANNOTATION: &str = "policy.karmada.io/applied-placement";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) enum Kind {
    Cluster,
    ResourceBinding,
    ClusterResourceBinding,
}

impl Kind {
    pub(super) const ALL: [Self; 3] = [Self::Cluster, Self::ResourceBinding, Self::ClusterResourceBinding];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Cluster => "Cluster",
            Self::ResourceBinding => "ResourceBinding",
            Self::ClusterResourceBinding => "ClusterResourceBinding",
        }
    }

    pub(super) fn group_and_version(self) -> (&'static str, &'static str) {
        match self {
            Self::Cluster => ("cluster.karmada.io", "v1alpha1"),
            Self::ResourceBinding | Self::ClusterResourceBinding => ("work.karmada.io", "v1alpha2"),
        }
    }

    /// `NAMESPACE/NAME` for a ResourceBinding, and `NAME` for the rest.
    pub(super) fn key(self, namespace: Option<&str>, name: &str) -> String {
        match self {
            Self::ResourceBinding => format!("{}/{name}", namespace.unwrap_or("default")),
            Self::Cluster | Self::ClusterResourceBinding => name.to_owned(),
        }
    }
}

/// Member clusters and bindings, by key.
#[derive(Clone, Debug, Default)]
pub(crate) struct Federation {
    pub(super) clusters: BTreeMap<String, Member>,
    pub(super) bindings: BTreeMap<String, Binding>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Member {
    /// What the policy sees of it.
    pub(super) cluster: MemberCluster,
    pub(super) is_deleted: bool,
    /// What a placement can select it or spread by.
    fields: BTreeMap<&'static str, Vec<String>>,
    apis: BTreeSet<ResourceType>,
}

impl Member {
    pub(super) fn is_ready(&self) -> bool {
        self.cluster.ready.as_ref().is_some_and(|ready| ready.status == "True")
    }

    pub(super) fn field(&self, name: &str) -> &[String] {
        self.fields.get(name).map_or(&[], Vec::as_slice)
    }

    /// A cluster that lists no API at all, as in a manifest, is taken to serve them all.
    pub(super) fn lacks(&self, resource: &ResourceType) -> bool {
        !self.apis.is_empty() && !self.apis.contains(resource)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ResourceType {
    api_version: String,
    kind: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Binding {
    pub(super) kind: Kind,
    /// Where it is scheduled. None are listed once it is being deleted.
    pub(super) clusters: Vec<String>,
    /// The clusters of its graceful eviction tasks.
    pub(super) evicted_from: Vec<String>,
    /// The one of its `clusterAffinities` that the scheduler has come to.
    pub(super) affinity_group: String,
    pub(super) resource: Option<ResourceType>,
    /// Whether it has replicas, as a ConfigMap has not.
    pub(super) is_workload: bool,
    /// Or why it must be left alone.
    pub(super) terms: Result<Terms, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Terms {
    /// Those that it was last scheduled with, which say when it leaves.
    pub(super) tolerations: Vec<Toleration>,
    /// What it would be scheduled by next.
    pub(super) placement: Placement,
}

impl Federation {
    /// Takes a document of `bayplan plan`'s input if it is a Cluster or a binding.
    pub(crate) fn offer(&mut self, api_version: &str, kind: &str, json: &str) -> Result<bool> {
        let is_offered =
            |each: &Kind| each.name() == kind && api_version.split_once('/') == Some(each.group_and_version());
        let Some(kind) = Kind::ALL.into_iter().find(is_offered) else { return Ok(false) };
        let object = serde_json::from_str(json)?;
        let before = self.clusters.len() + self.bindings.len();
        // Letting the later of two win would make the plan depend on the order of the input.
        if self.insert(kind, &object)? && self.clusters.len() + self.bindings.len() == before {
            bail!("the input has another {} of this name, with other content", kind.name());
        }
        Ok(true)
    }

    /// Returns whether anything that failover reads has changed.
    pub(super) fn insert(&mut self, kind: Kind, object: &Value) -> Result<bool> {
        fn replace<T: PartialEq>(table: &mut BTreeMap<String, T>, key: String, value: T) -> bool {
            let changed = table.get(&key) != Some(&value);
            table.insert(key, value);
            changed
        }
        Ok(if kind == Kind::Cluster {
            let member = member(object)?;
            replace(&mut self.clusters, member.cluster.name.clone(), member)
        } else {
            let (key, binding) = binding(kind, object)?;
            replace(&mut self.bindings, key, binding)
        })
    }

    pub(super) fn remove(&mut self, kind: Kind, key: &str) -> bool {
        if kind == Kind::Cluster { self.clusters.remove(key).is_some() } else { self.bindings.remove(key).is_some() }
    }

    pub(super) fn clear(&mut self, kind: Kind) {
        self.clusters.retain(|_, _| kind != Kind::Cluster);
        self.bindings.retain(|_, binding| binding.kind != kind);
    }
}

#[derive(Deserialize)]
struct Object<Spec> {
    metadata: Metadata,
    spec: Option<Spec>,
    status: Option<Status>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: Option<String>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    conditions: Option<Vec<StatusCondition>>,
    api_enablements: Option<Vec<ServedApis>>,
    scheduler_observing_affinity_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ServedApis {
    group_version: String,
    resources: Option<Vec<ServedKind>>,
}

#[derive(Deserialize)]
struct ServedKind {
    kind: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StatusCondition {
    r#type: String,
    status: String,
    reason: Option<String>,
    message: Option<String>,
    last_transition_time: Option<jiff::Timestamp>,
}

#[derive(Default, Deserialize)]
struct ClusterSpec {
    provider: Option<String>,
    region: Option<String>,
    /// The older way to give one of `zones`.
    zone: Option<String>,
    zones: Option<Vec<String>>,
    taints: Option<Vec<TaintSpec>>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TaintSpec {
    key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_added: Option<jiff::Timestamp>,
}

impl From<&Taint> for TaintSpec {
    fn from(taint: &Taint) -> Self {
        Self {
            key: taint.key.clone(),
            value: Some(taint.value.clone()).filter(|value| !value.is_empty()),
            effect: taint.effect.clone(),
            time_added: taint.added_at.map(to_second),
        }
    }
}

/// Kubernetes keeps whole seconds. A time beyond what can be written becomes the nearest that can.
pub(super) fn to_second(time: Timestamp) -> jiff::Timestamp {
    jiff::Timestamp::from_second(time.div_euclid(1000).max(0)).unwrap_or(jiff::Timestamp::MAX)
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BindingSpec {
    clusters: Option<Vec<Target>>,
    graceful_eviction_tasks: Option<Vec<EvictionTask>>,
    resource: Option<ResourceType>,
    replicas: Option<i64>,
    replica_requirements: Option<IgnoredAny>,
    components: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EvictionTask {
    from_cluster: String,
}

fn parse<T: DeserializeOwned>(object: &Value) -> Result<T> {
    serde_path_to_error::deserialize(object).map_err(anyhow::Error::msg)
}

pub(super) fn member(object: &Value) -> Result<Member> {
    let Object::<ClusterSpec> { metadata, spec, status } = parse(object)?;
    let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
    let taints = spec.taints.into_iter().flatten().map(|taint| Taint {
        key: taint.key,
        value: taint.value.unwrap_or_default(),
        effect: taint.effect,
        added_at: taint.time_added.map(|time| time.as_millisecond()),
    });
    let mut conditions = status.conditions.into_iter().flatten();
    let ready = conditions.find(|condition| condition.r#type == "Ready").map(|ready| Condition {
        kind: ready.r#type,
        status: ready.status,
        reason: ready.reason.unwrap_or_default(),
        message: ready.message.unwrap_or_default(),
        since: ready.last_transition_time.map(|time| time.as_millisecond()),
    });
    let apis = status.api_enablements.into_iter().flatten().flat_map(|ServedApis { group_version, resources }| {
        let kinds = resources.into_iter().flatten();
        kinds.map(move |served| ResourceType { api_version: group_version.clone(), kind: served.kind })
    });
    let given = |value: Option<String>| Vec::from_iter(value.filter(|value| !value.is_empty()));
    let fields = [
        ("cluster", vec![metadata.name.clone()]),
        ("provider", given(spec.provider)),
        ("region", given(spec.region)),
        ("zone", spec.zones.filter(|zones| !zones.is_empty()).unwrap_or_else(|| given(spec.zone))),
    ];
    let labels = metadata.labels.into_iter().flatten().collect();
    Ok(Member {
        cluster: MemberCluster { name: metadata.name, labels, taints: taints.collect(), ready, extensions: Vec::new() },
        is_deleted: metadata.deletion_timestamp.is_some(),
        fields: fields.into(),
        apis: apis.collect(),
    })
}

fn binding(kind: Kind, object: &Value) -> Result<(String, Binding)> {
    let Object::<BindingSpec> { metadata, spec, status } = parse(object)?;
    let spec = spec.unwrap_or_default();
    let targets = spec.clusters.filter(|_| metadata.deletion_timestamp.is_none());
    let mut clusters: Vec<String> = targets.into_iter().flatten().map(|target| target.name).collect();
    clusters.sort();
    clusters.dedup();
    let binding = Binding {
        kind,
        clusters,
        evicted_from: spec.graceful_eviction_tasks.into_iter().flatten().map(|task| task.from_cluster).collect(),
        affinity_group: status.and_then(|status| status.scheduler_observing_affinity_name).unwrap_or_default(),
        resource: spec.resource,
        is_workload: spec.replicas.is_some_and(|replicas| replicas > 0)
            || spec.replica_requirements.is_some()
            || spec.components.is_some_and(|components| !components.is_empty()),
        terms: terms(&metadata, &object["spec"]).map_err(|error| format!("{error:#}")),
    };
    Ok((kind.key(metadata.namespace.as_deref(), &metadata.name), binding))
}

fn terms(metadata: &Metadata, spec: &Value) -> Result<Terms> {
    ensure!(
        spec["failover"]["cluster"]["statePreservation"].is_null(),
        "it asks for state preservation, which only Karmada's own taint manager provides"
    );
    ensure!(spec["suspension"]["scheduling"] != true, "its scheduling is suspended, so it would go nowhere");
    let annotation = metadata.annotations.as_ref().and_then(|all| all.get(PLACEMENT_ANNOTATION));
    let text = annotation.with_context(|| format!("it has no annotation {PLACEMENT_ANNOTATION}"))?;
    let applied: Placement =
        serde_json::from_str(text).with_context(|| format!("its annotation {PLACEMENT_ANNOTATION} is malformed"))?;
    let wanted: Option<Placement> = parse(&spec["placement"]).context("its spec.placement is malformed")?;
    Ok(Terms { tolerations: applied.cluster_tolerations.clone(), placement: wanted.unwrap_or(applied) })
}
