//! Says where input is wrong.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// What is wrong, and on which line of the text being read.
#[derive(Debug, thiserror::Error)]
#[error("{line}: {message}")]
pub struct Fault {
    /// Counted from 1.
    pub line: usize,
    /// The cause, and if possible the way out.
    pub message: String,
}

impl Fault {
    /// A fault on `line`.
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

/// How many lines of `text` come before `part`, which must be a slice of it.
pub(crate) fn lines_before(text: &str, part: &str) -> usize {
    let offset = part.as_ptr().addr().saturating_sub(text.as_ptr().addr());
    newlines(text.get(..offset).unwrap_or_default())
}

pub(crate) fn newlines(text: &str) -> usize {
    text.bytes().filter(|&byte| byte == b'\n').count()
}

/// The value at a path such as `spec.containers[0].resources.limits.nvidia.com/gpu`, or the
/// deepest one on the way there.
pub(crate) fn find_field<'a>(json: &'a str, path: &str) -> &'a str {
    let step = if let Some((index, rest)) = path.strip_prefix('[').and_then(|path| path.split_once(']')) {
        let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
        index.parse().ok().and_then(|index: usize| Some((*items.get(index)?, rest)))
    } else {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
        // Keys may hold dots, so the longest one that starts the path is meant.
        fields.iter().rev().filter(|(key, _)| !key.is_empty()).find_map(|(key, value)| {
            let rest = path.strip_prefix(key.as_str())?;
            (rest.is_empty() || rest.starts_with(['.', '['])).then_some((*value, rest))
        })
    };
    step.map_or(json, |(value, rest)| find_field(value.get(), rest.strip_prefix('.').unwrap_or(rest)))
}

/// serde_json's message without its position, which counts from the wrong place.
pub fn bare_message(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(message.as_str(), |(bare, _)| bare).to_owned()
}
