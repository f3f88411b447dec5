//! The settings that every policy has, and how they share one JSON object with a policy's own.

use bayplan_contract::keys::BUILT_IN_SETTINGS;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Policy;
use crate::planner::PlannerSettings;

type Object = Map<String, Value>;

/// The settings of the built-in logic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
#[non_exhaustive]
pub struct Settings {
    /// How the planner weighs its choices.
    pub planner: PlannerSettings,
    /// Which pods ask for capacity.
    pub predicates: PredicateSettings,
    /// Which changes deserve a new pass.
    pub significance: SignificanceSettings,
    /// How long failures are tolerated.
    pub tolerations: TolerationSettings,
}

/// Narrows the pods that ask for capacity, so that another autoscaler can serve the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
#[non_exhaustive]
pub struct PredicateSettings {
    /// Unless empty, a pod must request one of these resources.
    pub only_requesting: Vec<String>,
    /// A pod must select nodes by all of these label keys.
    pub only_selecting: Vec<String>,
}

/// Which changes deserve a new pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
#[non_exhaustive]
pub struct SignificanceSettings {
    /// Turns the filter on pod changes off.
    pub all_pod_changes: bool,
}

/// How long failures are tolerated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
#[non_exhaustive]
pub struct TolerationSettings {
    /// The length of the default toleration for `not-ready`.
    pub not_ready_seconds: u32,
    /// The length of the default toleration for `unreachable`.
    pub unreachable_seconds: u32,
    /// How long a Karmada member cluster may be unhealthy before it gets a NoExecute taint.
    pub cluster_failover_seconds: u32,
}

impl Default for TolerationSettings {
    fn default() -> Self {
        Self { not_ready_seconds: 300, unreachable_seconds: 300, cluster_failover_seconds: 300 }
    }
}

/// One JSON object of settings, split between its readers.
pub(crate) struct Parsed<P> {
    pub(crate) policy: P,
    pub(crate) built_in: Settings,
    /// The paths of the keys that neither reader knows.
    pub(crate) unknown: Vec<String>,
}

pub(crate) fn parse<P: Policy>(json: &str) -> Result<Parsed<P>, String> {
    let (shared, own): (Object, Object) =
        given(json)?.into_iter().partition(|(key, _)| BUILT_IN_SETTINGS.contains(&key.as_str()));
    let mut unknown = Vec::new();
    let built_in: Settings = read(shared, &mut unknown)?;
    built_in.planner.validate()?;

    let policy = match fields_of(&P::default()) {
        // Starting from the defaults spares authors `#[serde(default)]`.
        Some(mut fields) => {
            if let Some(key) = BUILT_IN_SETTINGS.iter().find(|key| fields.contains_key(**key)) {
                return Err(format!("the policy has a setting `{key}`, a name that the built-in settings use"));
            }
            fields.extend(own);
            read(fields, &mut unknown)?
        }
        None => {
            unknown.extend(own.into_iter().map(|(key, _)| key));
            P::default()
        }
    };
    policy.validate()?;
    Ok(Parsed { policy, built_in, unknown })
}

/// Every setting of `P`, the built-in ones included, with its default.
pub(crate) fn defaults<P: Policy>() -> Object {
    fields_of(&P::default()).into_iter().chain(fields_of(&Settings::default())).flatten().collect()
}

fn given(json: &str) -> Result<Object, String> {
    if json.trim().is_empty() {
        return Ok(Object::new());
    }
    match serde_json::from_str(json).map_err(|error| format!("the settings are not JSON: {error}"))? {
        Value::Object(object) => Ok(object),
        Value::Null => Ok(Object::new()),
        _ => Err("the settings must be an object".to_owned()),
    }
}

/// None for a unit struct, which has no settings.
fn fields_of(settings: &impl Serialize) -> Option<Object> {
    match serde_json::to_value(settings) {
        Ok(Value::Object(fields)) => Some(fields),
        _ => None,
    }
}

fn read<T: DeserializeOwned>(fields: Object, unknown: &mut Vec<String>) -> Result<T, String> {
    let mut note = |path: serde_ignored::Path<'_>| unknown.push(path.to_string());
    serde_path_to_error::deserialize(serde_ignored::Deserializer::new(Value::Object(fields), &mut note))
        .map_err(|error| error.to_string())
}
