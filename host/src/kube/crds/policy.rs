//! The `Policy` custom resource.

#![allow(clippy::duplicated_attributes, reason = "each printcolumn repeats its keys")]

use jiff::Timestamp;
use kube::{CustomResource, KubeSchema};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Condition;
use super::rule_spec::RuleSpec;

/// The source that names the built-in policy.
pub(crate) const BUILTIN: &str = "builtin";
pub(crate) const OBJECT_NAME: &str = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$";

/// A policy component, its settings and its rules.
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
    pub(crate) source: String,
    /// A Secret of type `kubernetes.io/dockerconfigjson` in the controller's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = OBJECT_NAME))]
    pub(crate) pull_secret: Option<String>,
    /// The policy's settings. The policy itself validates them.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub(crate) settings: Map<String, Value>,
    /// Rules that its planner applies, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) rules: Vec<RuleSpec>,
    /// `active` decides; `shadow` plans on the same snapshots, and only reports how it differs.
    #[serde(default)]
    pub(crate) mode: Mode,
}

fn builtin() -> String {
    BUILTIN.to_owned()
}

pub(crate) fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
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
    pub(crate) observed_generation: Option<i64>,
    /// The digest of the component that runs. After a refusal or a rollback it is the earlier one's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) digest: Option<String>,
    /// The rules that run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) rules: Vec<RuleStatus>,
    /// Why this spec does not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_error: Option<String>,
    /// `Ready` is true while this spec runs.
    pub(crate) conditions: Vec<Condition>,
    /// How a shadow has compared with the active policy since it was loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) shadow: Option<ShadowStatus>,
}

/// One rule that runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RuleStatus {
    /// Its name.
    pub(crate) name: String,
    /// The digest of its component or, for CEL, of its expressions and settings.
    pub(crate) digest: String,
    /// Why it has kept older data than its source holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) data_error: Option<String>,
}

/// How a shadow has compared with the active policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ShadowStatus {
    /// The passes that both planned.
    pub(crate) passes: u64,
    /// Those in which they would launch or remove different nodes.
    pub(crate) differing_passes: u64,
    /// The latest of those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_difference: Option<Difference>,
}

/// One pass in which a shadow differed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Difference {
    /// When.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub(crate) time: Option<Timestamp>,
    /// What the fleet would cost an hour after the active policy's decisions.
    pub(crate) active_hourly_cost: f64,
    /// What it would cost after the shadow's.
    pub(crate) shadow_hourly_cost: f64,
    /// The decisions of the active policy that the shadow did not make.
    pub(crate) only_active: Vec<String>,
    /// The shadow's decisions that the active policy did not make.
    pub(crate) only_shadow: Vec<String>,
}
