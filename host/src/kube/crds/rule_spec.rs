//! One entry of a Policy's `spec.rules`, or of the file of `--rules`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::policy::{OBJECT_NAME, any_object};

/// One rule: a component, or CEL expressions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a rule such as {name: no-c2, admit: EXPRESSION}")]
pub(crate) struct RuleSpec {
    /// What reasons call it.
    #[schemars(length(max = 63), regex(pattern = "^[A-Za-z0-9][-._A-Za-z0-9]*$"))]
    pub(crate) name: String,
    /// Its component: the path of a file, or `oci://REGISTRY/NAME:TAG` or `...@DIGEST`. A rule in CEL has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) source: Option<String>,
    /// A Secret of type `kubernetes.io/dockerconfigjson` in the controller's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = OBJECT_NAME))]
    pub(crate) pull_secret: Option<String>,
    /// Its settings. A component validates them, and CEL reads them as `settings`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub(crate) settings: Map<String, Value>,
    /// Where its data is. That may change without the rule being loaded again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) data: Option<DataSource>,
    /// The time zone of its clock, such as `Europe/Berlin`. The default is UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) time_zone: Option<String>,
    /// CEL: whether `pod` may go on a node of `offer`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) admit: Option<String>,
    /// CEL: how many pods of the workload of `pod` may go where `admit` refuses them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) except: Option<String>,
    /// With `admit`: whether a node is replaced once it runs a pod that is refused there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) enforce: Option<bool>,
    /// CEL: the price to rank `offer` by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) price: Option<String>,
    /// CEL: whether nothing is bought for `pod`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) withhold: Option<String>,
    /// CEL: whether `node` may go.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) allow_removal: Option<String>,
    /// CEL: whether `node` is to be replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) replace: Option<String>,
    /// CEL: the room to keep free in `pool`, such as `{'pods': 3, 'cpu': 1, 'memoryGiB': 2}`, or `{}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) headroom: Option<String>,
    /// What reasons say in place of the expression.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

/// Up to 1 MiB of YAML or JSON: a file, or a key of a ConfigMap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "{file: PATH} or {configMap: NAME, key: KEY}")]
pub(crate) struct DataSource {
    /// The path of a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<PathBuf>,
    /// A ConfigMap in the controller's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = OBJECT_NAME))]
    pub(crate) config_map: Option<String>,
    /// Its key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<String>,
}
