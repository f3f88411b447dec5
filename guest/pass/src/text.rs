//! A policy's own words, cut to size.

/// The most bytes kept of a reason. One is repeated for each pod that it covers, and must fit an Event.
const MAX_REASON: usize = 1000;

pub(crate) fn clip(text: &str) -> String {
    if text.len() <= MAX_REASON {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(MAX_REASON - 3)])
}
