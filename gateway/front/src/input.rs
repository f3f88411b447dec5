//! Reads the JSON that a gateway passes in.

use std::sync::Arc;

use bayplan_objects::{Cluster, Kind, Node, Object, ParseError, Pod, Translation, translate};
use serde_json::Value;

/// Parses an argument and has `read` read it. Every error starts with the argument's name.
pub(crate) fn argument<T>(name: &str, text: &str, read: impl FnOnce(&Value) -> Result<T, String>) -> Result<T, String> {
    let value = serde_json::from_str(text).map_err(|error| format!("not JSON: {error}"));
    value.and_then(|value| read(&value)).map_err(|cause| format!("{name}: {cause}"))
}

/// The objects of the kinds that are `wanted`.
pub(crate) fn cluster(objects: &str, wanted: fn(Kind) -> bool) -> Result<Cluster, String> {
    let mut cluster = Cluster::default();
    let mut add = |api_version: &str, kind: &str, value: &Value| {
        let objects = match Kind::of(api_version, kind) {
            Some(kind) if !wanted(kind) => Vec::new(),
            Some(known) => {
                vec![Object::from_version(known, api_version, value).map_err(|error| named(kind, value, error))?]
            }
            None if !wanted(Kind::Deployment) => Vec::new(),
            None => match translate(api_version, kind, value).map_err(|error| named(kind, value, error))? {
                Translation::Workloads(objects) => objects,
                Translation::Floor(floor) => {
                    cluster.add_floor(floor);
                    Vec::new()
                }
                Translation::Unexpanded | Translation::Nothing => Vec::new(),
            },
        };
        let twice = |other: Object| Err(format!("{} {} is given twice", other.kind(), other.key()));
        objects.into_iter().try_for_each(|object| cluster.insert(object).map_or(Ok(()), twice))
    };
    argument("objects", objects, |value| visit(value, None, &mut add))?;
    Ok(cluster)
}

/// The depth is bounded by the JSON parser's. `implied` is the type of a typed list's items.
fn visit(
    value: &Value,
    implied: Option<(&str, &str)>,
    add: &mut dyn FnMut(&str, &str, &Value) -> Result<(), String>,
) -> Result<(), String> {
    let may_be_list = value["kind"].as_str().is_none_or(|kind| kind.ends_with("List"));
    if let Some(items) = value.as_array().or(value["items"].as_array().filter(|_| may_be_list)) {
        let implied = stated_type(value).and_then(|(version, kind)| Some((version, kind.strip_suffix("List")?)));
        let implied = implied.filter(|(_, kind)| !kind.is_empty());
        return items.iter().try_for_each(|item| visit(item, implied, add));
    }
    let (api_version, kind) = stated_type(value).or(implied).ok_or("an object lacks `apiVersion` or `kind`")?;
    add(api_version, kind, value)
}

fn stated_type(value: &Value) -> Option<(&str, &str)> {
    value["apiVersion"].as_str().zip(value["kind"].as_str())
}

/// A Pod or a Node. An object that does not state its kind is of the kind `assumed`.
pub(crate) fn pod_or_node(value: &Value, assumed: Kind) -> Result<Object, String> {
    match value["kind"].as_str().unwrap_or(assumed.name()) {
        "Pod" => read(Kind::Pod, value),
        "Node" => read(Kind::Node, value),
        other => Err(format!("expected a {assumed}, found a {other}")),
    }
}

pub(crate) fn pod(value: &Value) -> Result<Arc<Pod>, String> {
    match pod_or_node(value, Kind::Pod)? {
        Object::Pod(pod) => Ok(pod),
        other => Err(format!("expected a Pod, found a {}", other.kind())),
    }
}

pub(crate) fn node(value: &Value) -> Result<Arc<Node>, String> {
    match pod_or_node(value, Kind::Node)? {
        Object::Node(node) => Ok(node),
        other => Err(format!("expected a Node, found a {}", other.kind())),
    }
}

fn read(kind: Kind, value: &Value) -> Result<Object, String> {
    Object::from_value(kind, value).map_err(|error| named(kind.name(), value, error))
}

fn named(kind: &str, value: &Value, error: ParseError) -> String {
    format!("{kind} {}: {error}", value["metadata"]["name"].as_str().unwrap_or("without a name"))
}
