//! The `Policy` custom resource.

#![allow(clippy::duplicated_attributes, reason = "each printcolumn repeats its keys")]

use jiff::Timestamp;
use kube::{CustomResource, KubeSchema};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A policy component and its settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "bayplan.dev",
    version = "v1alpha1",
    kind = "Policy",
    plural = "policies",
    category = "bayplan",
    status = "PolicyStatus",
    doc = "A WebAssembly policy that makes Bayplan's decisions, or shadows the one that does.",
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"),
    printcolumn(name = "Source", type_ = "string", json_path = ".spec.source"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Differing", type_ = "integer", json_path = ".status.shadow.differingPasses"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Digest", type_ = "string", json_path = ".status.digest", priority = "1"),
    printcolumn(name = "Error", type_ = "string", json_path = ".status.lastError", priority = "1")
)]
#[x_kube(validation = Rule::new("!has(self.pullSecret) || self.source.startsWith('oci://')")
    .message("pullSecret needs a source that starts with oci://"))]
#[serde(rename_all = "camelCase")]
pub(crate) struct PolicySpec {
    /// `builtin`, the path of a file that the controller can read, or `oci://REGISTRY/NAME:TAG` or `...@DIGEST`.
    #[serde(default = "builtin")]
    #[schemars(length(min = 1, max = 1024))]
    pub(super) source: String,
    /// A Secret of type `kubernetes.io/dockerconfigjson` in the controller's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub(super) pull_secret: Option<String>,
    /// The policy's settings. The policy itself validates them.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub(super) settings: Map<String, Value>,
    /// `active` decides; `shadow` plans on the same snapshots, and only reports how it differs.
    #[serde(default)]
    pub(super) mode: Mode,
}

fn builtin() -> String {
    super::wanted::BUILTIN.to_owned()
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Mode {
    #[default]
    Active,
    Shadow,
}

/// How the policy fares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PolicyStatus {
    /// The generation of the spec that this status is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    observed_generation: Option<i64>,
    /// The digest of the component that runs. After a refusal or a rollback it is the earlier one's.
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    /// Why this spec does not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_error: Option<String>,
    /// `Ready` is true while this spec runs.
    conditions: Vec<Condition>,
    /// How a shadow has compared with the active policy since it was loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) shadow: Option<ShadowStatus>,
}

/// A condition, as everywhere in Kubernetes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Condition {
    /// `Ready`.
    #[serde(rename = "type")]
    type_: String,
    /// `True`, `False` or `Unknown`.
    status: String,
    /// A word for why.
    reason: String,
    /// A sentence for why.
    message: String,
    /// The generation of the spec that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    observed_generation: Option<i64>,
    /// When its status last changed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    last_transition_time: Timestamp,
}

/// How a shadow has compared with the active policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ShadowStatus {
    /// The passes that both planned.
    pub(super) passes: u64,
    /// Those in which they would launch or remove different nodes.
    pub(super) differing_passes: u64,
    /// The latest of those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) last_difference: Option<Difference>,
}

/// One pass in which a shadow differed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Difference {
    /// When.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub(super) time: Option<Timestamp>,
    /// What the fleet would cost an hour after the active policy's decisions.
    pub(super) active_hourly_cost: f64,
    /// What it would cost after the shadow's.
    pub(super) shadow_hourly_cost: f64,
    /// The decisions of the active policy that the shadow did not make.
    pub(super) only_active: Vec<String>,
    /// The shadow's decisions that the active policy did not make.
    pub(super) only_shadow: Vec<String>,
}

/// Why a spec does not run.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Fault {
    /// The reason of the `Ready` condition.
    pub(super) reason: &'static str,
    pub(super) message: String,
}

impl Fault {
    pub(super) const FETCH_FAILED: &str = "FetchFailed";
    pub(super) const REFUSED: &str = "Refused";
    pub(super) const FAILED: &str = "Failed";
    pub(super) const ROLLED_BACK: &str = "RolledBack";
    pub(super) const MULTIPLE_ACTIVE: &str = "MultipleActive";

    pub(super) fn new(reason: &'static str, cause: impl std::fmt::Display) -> Self {
        Self { reason, message: super::clip(&format!("{cause:#}"), super::LONGEST_ERROR) }
    }
}

fn whole_second() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

impl Policy {
    /// Its next status. `proved` says whether the spec has made a sound pass.
    pub(super) fn judged(&self, digest: Option<&str>, fault: Option<&Fault>, proved: bool) -> PolicyStatus {
        let (status, reason, message) = match (fault, self.spec.mode) {
            (Some(fault), _) => ("False", fault.reason, fault.message.as_str()),
            (None, _) if !proved => ("Unknown", "Starting", "it has yet to make a pass"),
            (None, Mode::Active) => ("True", "Serving", "it makes the decisions"),
            (None, Mode::Shadow) => ("True", "Shadowing", "it plans beside the active policy"),
        };
        let mut conditions = self.status.iter().flat_map(|former| &former.conditions);
        let unchanged = conditions.find(|former| former.type_ == "Ready" && former.status == status);
        let ready = Condition {
            type_: "Ready".to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            observed_generation: self.metadata.generation,
            last_transition_time: unchanged.map_or_else(whole_second, |former| former.last_transition_time),
        };
        PolicyStatus {
            observed_generation: self.metadata.generation,
            digest: digest.map(str::to_owned),
            last_error: fault.map(|fault| fault.message.clone()),
            conditions: vec![ready],
            shadow: None,
        }
    }
}
