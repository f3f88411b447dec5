//! Reads the JSON that a gateway passes in.

use std::sync::Arc;

use bayplan_objects::{Cluster, Kind, Node, Object, Pod};
use serde_json::Value;

pub(crate) fn parse(argument: &str, text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| format!("{argument}: not JSON: {error}"))
}

/// The objects of the kinds that are `wanted`.
pub(crate) fn cluster(objects: &str, wanted: fn(Kind) -> bool) -> Result<Cluster, String> {
    let mut cluster = Cluster::default();
    let mut add = |kind, value: &Value| {
        if wanted(kind) {
            let object = read(kind, value)?;
            if cluster.insert(object.clone()).is_some() {
                return Err(format!("{kind} {} is given twice", object.key()));
            }
        }
        Ok(())
    };
    visit(&parse("objects", objects)?, None, &mut add)?;
    Ok(cluster)
}

/// The depth is bounded by the JSON parser's. `implied` is the type of a typed list's items.
fn visit(
    value: &Value,
    implied: Option<(&str, &str)>,
    add: &mut dyn FnMut(Kind, &Value) -> Result<(), String>,
) -> Result<(), String> {
    if let Some(items) = value.as_array().or(value["items"].as_array()) {
        let implied = stated_type(value).and_then(|(version, kind)| Some((version, kind.strip_suffix("List")?)));
        let implied = implied.filter(|(_, kind)| !kind.is_empty());
        return items.iter().try_for_each(|item| visit(item, implied, add));
    }
    let (api_version, kind) =
        stated_type(value).or(implied).ok_or("objects: an object lacks `apiVersion` or `kind`")?;
    Kind::of(api_version, kind).map_or(Ok(()), |kind| add(kind, value))
}

fn stated_type(value: &Value) -> Option<(&str, &str)> {
    value["apiVersion"].as_str().zip(value["kind"].as_str())
}

/// An object of the kind that it states, or of the kind `assumed` if it states none.
pub(crate) fn object(value: &Value, assumed: Kind) -> Result<Object, String> {
    let kind = match stated_type(value) {
        Some((api_version, kind)) => {
            Kind::of(api_version, kind).ok_or(format!("expected a {assumed}, found a {kind}"))?
        }
        None => assumed,
    };
    read(kind, value)
}

pub(crate) fn pod(value: &Value) -> Result<Arc<Pod>, String> {
    match object(value, Kind::Pod)? {
        Object::Pod(pod) => Ok(pod),
        other => Err(format!("expected a Pod, found a {}", other.kind())),
    }
}

pub(crate) fn node(value: &Value) -> Result<Arc<Node>, String> {
    match object(value, Kind::Node)? {
        Object::Node(node) => Ok(node),
        other => Err(format!("expected a Node, found a {}", other.kind())),
    }
}

fn read(kind: Kind, value: &Value) -> Result<Object, String> {
    let name = value["metadata"]["name"].as_str().unwrap_or("without a name");
    Object::from_value(kind, value).map_err(|error| format!("{kind} {name}: {error}"))
}
