//! Turns one file's bytes into objects, whichever syntax it is in.

use std::io::Read;

use super::error::Fault;
use super::lists::{Found, Lists};
use super::text::{Position, Text};
use super::{json, yaml};

/// Gives `sink` everything that `source` holds, in order, while holding only one object in memory.
pub(super) fn read(source: &mut dyn Read, sink: &mut dyn FnMut(Found<'_>) -> Result<(), Fault>) -> Result<(), Fault> {
    let position = Position::default();
    let text = Text::open(source, &position).map_err(|error| Fault::new(1, error.to_string()))?;
    let lists = &mut Lists::new(sink);
    if is_json(&text) { json::read(text, &position, lists) } else { yaml::read(text, &position, lists) }
}

/// YAML may start with a bracket too. Text that is neither gets the error of the one it looks like.
fn is_json(text: &Text<'_>) -> bool {
    let head = text.head().trim_start();
    if !head.starts_with(['{', '[']) {
        return false;
    }
    let quotes_its_keys =
        head.trim_start_matches(|letter: char| "{[".contains(letter) || letter.is_whitespace()).starts_with('"');
    json::starts_well(head)
        || (quotes_its_keys && !head.contains("\n---") && !(text.has_ended() && yaml::is_valid(head)))
}
