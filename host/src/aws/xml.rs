//! Gives EC2's XML the form that the AWS CLI prints, so that one set of types reads both.

use roxmltree::Node;
use serde_json::{Map, Value};

/// What looks like a number, and is printed as text.
const TEXTS: [&str; 2] = ["spotPrice", "nextToken"];

pub(super) fn to_json(text: &str) -> Result<Value, roxmltree::Error> {
    Ok(value_of(roxmltree::Document::parse(text)?.root_element()))
}

fn value_of(element: Node) -> Value {
    let children = Vec::from_iter(element.children().filter(Node::is_element));
    match (children.first(), element.text().map(str::trim).unwrap_or_default()) {
        (Some(first), _) if first.tag_name().name() == "item" => children.into_iter().map(value_of).collect(),
        (Some(_), _) => {
            let fields = children.into_iter().map(|child| (capitalised(child.tag_name().name()), value_of(child)));
            Map::from_iter(fields.filter(|(_, value)| !value.is_null())).into()
        }
        (None, "") => Value::Null,
        (None, text) if TEXTS.contains(&element.tag_name().name()) => text.into(),
        (None, text) => text.parse().map_or_else(|_| text.into(), Value::Number),
    }
}

fn capitalised(name: &str) -> String {
    let mut letters = name.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}
