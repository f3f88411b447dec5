//! One YAML value, and the JSON that kubectl would make of it.

use std::rc::Rc;

/// Keys whose scalars Kubernetes types as strings. There `1.10`, `010` and `no` stay as written.
const TEXT_KEYS: [&str; 15] = [
    "annotations",
    "capacityType",
    "generateName",
    "key",
    "labels",
    "matchLabels",
    "name",
    "namespace",
    "nodeName",
    "nodeSelector",
    "resourceVersion",
    "status",
    "value",
    "values",
    "zone",
];
/// Those of [`TEXT_KEYS`] that hold a map of strings.
const TEXT_MAPS: [&str; 4] = ["annotations", "labels", "matchLabels", "nodeSelector"];

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) value: Value,
    pub(super) line: usize,
    /// About how many bytes of JSON it makes, aliases included.
    pub(super) size: usize,
    /// How many levels it has below itself, aliases included.
    pub(super) height: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    /// An unquoted scalar, whose spelling gives its type.
    Plain(Rc<str>),
    Text(Rc<str>),
    Sequence(Rc<[Node]>),
    Mapping(Rc<[(Rc<str>, Node)]>),
}

/// How to read unquoted scalars.
#[derive(Clone, Copy, PartialEq)]
enum Scalars {
    BySpelling,
    TextOrNull,
    /// As in a map of labels, where nothing means the empty string.
    Text,
}

impl Node {
    /// JSON in which each value is as many lines below the start as it is in the YAML.
    pub(super) fn to_json(&self) -> String {
        let mut writer = Writer { json: Vec::with_capacity(self.size), line: self.line };
        writer.write(self, Scalars::BySpelling, false);
        String::from_utf8(writer.json).unwrap_or_default()
    }
}

struct Writer {
    json: Vec<u8>,
    line: usize,
}

impl Writer {
    fn write(&mut self, node: &Node, scalars: Scalars, is_text_map: bool) {
        self.json.extend((self.line..node.line).map(|_| b'\n'));
        self.line = self.line.max(node.line);
        match &node.value {
            Value::Plain(text) if is_null(text) && scalars == Scalars::Text => self.string(""),
            Value::Plain(text) if is_null(text) => self.json.extend(b"null"),
            Value::Plain(text) if scalars == Scalars::BySpelling => match literal(text) {
                Some(literal) => self.json.extend(literal.to_string().as_bytes()),
                None => self.string(text),
            },
            Value::Plain(text) | Value::Text(text) => self.string(text),
            Value::Sequence(items) => self.each(b'[', items, b']', |writer, item| writer.write(item, scalars, false)),
            Value::Mapping(fields) => self.each(b'{', fields, b'}', |writer, (key, value)| {
                writer.string(key);
                writer.json.push(b':');
                let scalars = match (is_text_map, TEXT_KEYS.contains(&&**key)) {
                    (true, _) => Scalars::Text,
                    (false, true) => Scalars::TextOrNull,
                    (false, false) => Scalars::BySpelling,
                };
                writer.write(value, scalars, TEXT_MAPS.contains(&&**key));
            }),
        }
    }

    fn each<T>(&mut self, open: u8, parts: &[T], close: u8, write: impl Fn(&mut Self, &T)) {
        self.json.push(open);
        for (index, part) in parts.iter().enumerate() {
            self.json.extend((index > 0).then_some(b','));
            write(self, part);
        }
        self.json.push(close);
    }

    fn string(&mut self, text: &str) {
        // Writing to a vector cannot fail.
        let _ = serde_json::to_writer(&mut self.json, text);
    }
}

pub(super) fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

/// The boolean or number that an unquoted scalar spells in YAML 1.1, which kubectl speaks.
fn literal(text: &str) -> Option<serde_json::Value> {
    match text {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => return Some(true.into()),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => return Some(false.into()),
        _ => {}
    }
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let unsigned = unsigned.replace('_', "");
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)].into_iter().find_map(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix).filter(|digits| !digits.starts_with(['-', '+']))?;
        i64::from_str_radix(digits, radix).ok()
    });
    match prefixed {
        Some(integer) => Some((sign * integer).into()),
        // An integer too large for 64 bits would lose digits as a float.
        None if unsigned.bytes().all(|byte| byte.is_ascii_digit()) => None,
        None => serde_json::Number::from_f64(sign as f64 * unsigned.parse::<f64>().ok()?).map(Into::into),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unquoted_scalars_mean_what_they_do_to_kubectl() {
        let numbers =
            [("12", 12), ("-3", -3), ("+3", 3), ("0", 0), ("010", 8), ("09", 9), ("0x1F", 31), ("1_000", 1000)];
        for (text, number) in numbers {
            assert_eq!(literal(text), Some(json!(number)), "{text}");
        }
        assert_eq!((literal(".5"), literal("1e3")), (Some(json!(0.5)), Some(json!(1000.0))));
        assert_eq!((literal("yes"), literal("Off")), (Some(json!(true)), Some(json!(false))));
        for text in
            ["100m", "1Gi", "4x4", "10.0.0.1", "2026-01-01", ".inf", "1e999", "0-5", "99999999999999999999", "."]
        {
            assert_eq!(literal(text), None, "{text}");
        }
    }
}
