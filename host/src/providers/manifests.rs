//! The pieces of Kubernetes objects that several providers read and write.

use std::collections::BTreeMap;

use bayplan_contract::words::effect;
use bayplan_contract::{Pairs, Taint, Timestamp, keys};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::Error;

/// Sorts a failed call to the API server by whether the same call could succeed later.
pub(super) fn api_error(doing: &str, error: &kube::Error) -> Error {
    match error {
        kube::Error::Api(status) if [400, 422].contains(&status.code) => {
            Error::Rejected(format!("cannot {doing}: {}", status.message))
        }
        kube::Error::Api(status) => Error::Retry(format!("cannot {doing}: {}", status.message)),
        _ => Error::Retry(format!("cannot {doing}: {error}")),
    }
}

pub(super) fn has_code(error: &kube::Error, code: u16) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == code)
}

pub(super) fn now() -> Timestamp {
    jiff::Timestamp::now().as_millisecond()
}

pub(super) fn rfc3339(time: Timestamp) -> String {
    format!("{:.0}", jiff::Timestamp::from_millisecond(time).unwrap_or_default())
}

pub(super) fn created_at(meta: &ObjectMeta) -> Option<Timestamp> {
    meta.creation_timestamp.as_ref().map(|time| time.0.as_millisecond())
}

pub(super) fn string_map(pairs: &Pairs) -> BTreeMap<&str, &str> {
    pairs.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

pub(super) fn starting_taint() -> Taint {
    Taint { key: keys::STARTING.into(), effect: effect::NO_SCHEDULE.into(), ..Taint::default() }
}

/// Taints as a manifest has them, each key and effect once.
pub(super) fn taints_json<'a>(taints: impl IntoIterator<Item = &'a Taint>) -> Vec<Value> {
    let distinct: BTreeMap<_, _> =
        taints.into_iter().map(|taint| ((&taint.key, &taint.effect), &taint.value)).collect();
    let one = |((key, effect), value): (_, &String)| match value.as_str() {
        "" => json!({"key": key, "effect": effect}),
        value => json!({"key": key, "value": value, "effect": effect}),
    };
    distinct.into_iter().map(one).collect()
}

/// Resources as a Node's status has them. Attach limits are not among them: they belong to a CSINode.
pub(super) fn quantities<'a>(resources: impl IntoIterator<Item = &'a (String, i64)>) -> BTreeMap<&'a str, String> {
    let listed = resources.into_iter().filter(|(name, _)| !name.starts_with(keys::ATTACHABLE_VOLUMES));
    let text = |name: &str, amount: i64| match name {
        keys::CPU => format!("{amount}m"),
        keys::MEMORY | keys::EPHEMERAL_STORAGE if amount % 1024 == 0 => format!("{}Ki", amount / 1024),
        _ => amount.to_string(),
    };
    listed.map(|(name, amount)| (name.as_str(), text(name, *amount))).collect()
}
