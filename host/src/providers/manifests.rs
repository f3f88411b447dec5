//! The pieces of Kubernetes objects that several providers read and write.

use std::collections::BTreeMap;

use bayplan_contract::words::{effect, phase};
use bayplan_contract::{Node, Pairs, Resources, Taint, Timestamp, keys, set_pair};
use bayplan_objects::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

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

/// The string at a JSON pointer, or an empty one.
pub(super) fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The list at a JSON pointer, or an empty one.
pub(super) fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The map at a JSON pointer, with its numbers as text, or an empty one.
pub(super) fn strings(value: &Value, pointer: &str) -> BTreeMap<String, String> {
    let entries = value.pointer(pointer).and_then(Value::as_object).into_iter().flatten();
    entries.map(|(key, value)| (key.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned))).collect()
}

/// The condition of this type in the list at a JSON pointer, or null.
pub(super) fn condition<'a>(value: &'a Value, pointer: &str, kind: &str) -> &'a Value {
    items(value, pointer).iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

pub(super) fn read_taints(value: &Value, pointer: &str) -> Vec<Taint> {
    let taint = |each: &Value| Taint {
        key: text(each, "/key").into(),
        value: text(each, "/value").into(),
        effect: text(each, "/effect").into(),
        added_at: None,
    };
    items(value, pointer).iter().map(taint).collect()
}

/// Resources in the contract's units. The error names the first that is not a quantity.
pub(super) fn read_resources(listed: &BTreeMap<String, String>) -> Result<Resources, String> {
    let amount = |(name, text): (&String, &String)| match text.parse::<Quantity>() {
        Ok(quantity) => Ok((name.clone(), quantity.amount(name))),
        Err(_) => Err(format!("{name} is {text:?}, which is not a quantity")),
    };
    listed.iter().map(amount).collect()
}

/// A node that is on its way, for [`super::ProviderView::incoming`].
pub(super) fn incoming_node(name: &str, labels: BTreeMap<String, String>, allocatable: Resources) -> Node {
    let mut labels = labels.into_iter().collect();
    set_pair(&mut labels, keys::HOSTNAME, name);
    let capacity = allocatable.clone();
    Node { name: name.into(), labels, capacity, allocatable, phase: phase::LAUNCHING.into(), ..Node::default() }
}

/// The entries of an annotation of the form `a, b`.
pub(super) fn comma_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}
