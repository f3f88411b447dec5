//! Turns one file's bytes into Kubernetes objects, whichever syntax it is in, and keeps the line of each value.
//!
//! ```text
//! text -> json | yaml -> lists -> Document
//! ```

mod error;
mod json;
mod limits;
mod lists;
#[cfg(test)]
mod tests;
mod text;
mod yaml;

use std::io::Read;

pub use self::error::{Fault, bare_message};
pub use self::limits::OBJECTS as MOST_OBJECTS;
use self::lists::Lists;
pub use self::lists::{Document, Found};
use self::text::{Position, Text};

/// Gives `sink` everything that `source` holds, in order, while holding only one object in memory.
pub fn read(source: &mut dyn Read, sink: &mut dyn FnMut(Found<'_>) -> Result<(), Fault>) -> Result<(), Fault> {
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
