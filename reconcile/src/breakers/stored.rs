//! The controller's keys in the state ConfigMap.
//!
//! The commands write the `pause.*` and `reset.*` keys, and the leader the rest. Every write is a merge
//! patch of its own keys, so writers never conflict.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Holds a [`super::Trips`].
pub const BREAKERS: &str = "breakers";
/// Holds a list of [`Unavailable`].
pub const UNAVAILABLE: &str = "unavailable";
/// Holds the offerings that have lately failed.
pub(super) const SETBACKS: &str = "setbacks";
/// Holds what nodes have shown of their types.
pub(super) const LESSONS: &str = "lessons";
/// Starts a key whose value names a breaker to reset. The leader deletes the key once it has.
pub const RESET: &str = "reset.";
/// The name that resets every breaker.
pub const ALL: &str = "all";

/// The ConfigMap's data.
pub type Data = BTreeMap<String, String>;
/// New values by key. None deletes the key.
pub type Changes = BTreeMap<String, Option<String>>;

/// An offering that is avoided after a stock-out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unavailable {
    /// Its instance type.
    pub instance_type: String,
    /// Its zone.
    pub zone: String,
    /// Its capacity type.
    pub capacity_type: String,
}

/// The change that gives `key` this value.
pub fn change(key: &str, value: &impl Serialize) -> (String, Option<String>) {
    (key.to_owned(), serde_json::to_string(value).ok())
}

/// The value of `key`, or the default if it is absent or has been damaged.
pub fn value<T: DeserializeOwned + Default>(data: &Data, key: &str) -> T {
    let parsed = data.get(key).map(|text| serde_json::from_str(text)).transpose();
    parsed.inspect_err(|error| tracing::warn!(key, %error, "ignoring damaged state")).ok().flatten().unwrap_or_default()
}
