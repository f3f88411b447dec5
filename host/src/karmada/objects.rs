//! The little that failover needs of Karmada's objects.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use bayplan_contract::{Condition, MemberCluster, Taint, Timestamp, Toleration};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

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
    pub(super) clusters: BTreeMap<String, MemberCluster>,
    pub(super) bindings: BTreeMap<String, Binding>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Binding {
    pub(super) kind: Kind,
    /// Where it is scheduled. None are listed once it is being deleted.
    pub(super) clusters: Vec<String>,
    /// Its tolerations, or why it must be left alone.
    pub(super) tolerations: Result<Vec<Toleration>, String>,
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
            let cluster = member_cluster(object)?;
            replace(&mut self.clusters, cluster.name.clone(), cluster)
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

#[derive(Deserialize)]
struct Status {
    conditions: Option<Vec<StatusCondition>>,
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

#[derive(Deserialize)]
struct ClusterSpec {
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

#[derive(Deserialize)]
struct BindingSpec {
    clusters: Option<Vec<Target>>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Placement {
    cluster_tolerations: Option<Vec<k8s_openapi::api::core::v1::Toleration>>,
}

fn parse<T: DeserializeOwned>(object: &Value) -> Result<T> {
    serde_path_to_error::deserialize(object).map_err(|error| anyhow!("{}: {}", error.path(), error.inner()))
}

pub(super) fn member_cluster(object: &Value) -> Result<MemberCluster> {
    let Object::<ClusterSpec> { metadata, spec, status } = parse(object)?;
    let taints = spec.and_then(|spec| spec.taints).into_iter().flatten().map(|taint| Taint {
        key: taint.key,
        value: taint.value.unwrap_or_default(),
        effect: taint.effect,
        added_at: taint.time_added.map(|time| time.as_millisecond()),
    });
    let mut conditions = status.and_then(|status| status.conditions).into_iter().flatten();
    let ready = conditions.find(|condition| condition.r#type == "Ready").map(|ready| Condition {
        kind: ready.r#type,
        status: ready.status,
        reason: ready.reason.unwrap_or_default(),
        message: ready.message.unwrap_or_default(),
        since: ready.last_transition_time.map(|time| time.as_millisecond()),
    });
    let labels = metadata.labels.into_iter().flatten().collect();
    Ok(MemberCluster { name: metadata.name, labels, taints: taints.collect(), ready, extensions: Vec::new() })
}

fn binding(kind: Kind, object: &Value) -> Result<(String, Binding)> {
    let Object::<BindingSpec> { metadata, spec, .. } = parse(object)?;
    let targets = spec.and_then(|spec| spec.clusters).filter(|_| metadata.deletion_timestamp.is_none());
    let mut clusters: Vec<String> = targets.into_iter().flatten().map(|target| target.name).collect();
    clusters.sort();
    clusters.dedup();
    let tolerations = if object["spec"]["failover"]["cluster"]["statePreservation"].is_null() {
        tolerations(&metadata).map_err(|error| format!("{error:#}"))
    } else {
        Err("it asks for state preservation, which only Karmada's own taint manager provides".to_owned())
    };
    Ok((kind.key(metadata.namespace.as_deref(), &metadata.name), Binding { kind, clusters, tolerations }))
}

fn tolerations(metadata: &Metadata) -> Result<Vec<Toleration>> {
    let annotation = metadata.annotations.as_ref().and_then(|all| all.get(PLACEMENT_ANNOTATION));
    let text = annotation.with_context(|| format!("it has no annotation {PLACEMENT_ANNOTATION}"))?;
    let placement: Placement =
        serde_json::from_str(text).with_context(|| format!("its annotation {PLACEMENT_ANNOTATION} is malformed"))?;
    let convert = |toleration: k8s_openapi::api::core::v1::Toleration| Toleration {
        key: toleration.key.unwrap_or_default(),
        operator: toleration.operator.unwrap_or_default(),
        value: toleration.value.unwrap_or_default(),
        effect: toleration.effect.unwrap_or_default(),
        seconds: toleration.toleration_seconds,
    };
    Ok(placement.cluster_tolerations.into_iter().flatten().map(convert).collect())
}
