//! A policy's settings file.

use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::UserMessageFormatter;

use super::read_at_most;

const MAX_BYTES: usize = 1 << 20;

/// The YAML or JSON mapping in a file, as a JSON object. With no file, the empty one.
pub(crate) fn read_settings(path: Option<&Path>) -> anyhow::Result<String> {
    let Some(path) = path else { return Ok("{}".into()) };
    let read = read_small(path).and_then(|bytes| parse(&bytes));
    read.with_context(|| format!("cannot read the settings in {}", path.display()))
}

pub(crate) fn read_small(path: &Path) -> anyhow::Result<Vec<u8>> {
    read_at_most(path, MAX_BYTES)?.context("the file is larger than 1 MiB")
}

/// Reads one YAML or JSON document that a person wrote.
pub(crate) fn parse_yaml<T: DeserializeOwned>(bytes: &[u8]) -> anyhow::Result<T> {
    // A byte order mark, as Windows editors write, overrides UTF-8.
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!malformed, "the file is not UTF-8 or UTF-16 text");
    serde_saphyr::from_str(&text).map_err(|error| {
        // YAML takes these for letters, and then fails in ways that do not show them.
        let no_breaks = text.lines().position(|line| line.contains('\u{a0}'));
        let hint = no_breaks.map(|index| format!("; line {} has a no-break space (U+00A0)", index + 1));
        // The default wording is for programmers, and quotes lines around the fault.
        anyhow!(error.without_snippet().render_with_formatter(&UserMessageFormatter) + &hint.unwrap_or_default())
    })
}

fn parse(bytes: &[u8]) -> anyhow::Result<String> {
    match parse_yaml(bytes)? {
        Value::Null => Ok("{}".into()),
        object @ Value::Object(_) => Ok(object.to_string()),
        _ => bail!("expected a mapping of setting names to values"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaml_and_json_give_the_same_object_however_they_were_saved() {
        let utf16: Vec<u8> = "\u{feff}effort: 2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [&b"effort: 2"[..], b"{\n\t\"effort\": 2\n}", b"\xef\xbb\xbf---\neffort: 2 # more\n", &utf16] {
            assert_eq!(parse(bytes).unwrap(), r#"{"effort":2}"#);
        }
    }

    #[test]
    fn an_empty_file_sets_nothing_and_anything_but_a_mapping_is_refused() {
        assert_eq!(parse(b"").unwrap(), "{}");
        assert_eq!(parse(b"# nothing yet\n").unwrap(), "{}");
        for bytes in [&b"- effort"[..], b"effort", b"effort: [", b"effort: 1\neffort: 2", b"\xff\x00\xff"] {
            assert!(parse(bytes).is_err(), "{}", bytes.escape_ascii());
        }
    }

    #[test]
    fn a_syntax_error_is_one_line_with_its_place() {
        for (text, cause) in [
            ("a: 1\n---\nb: 2", "single YAML document"),
            ("a:\n  b: 1\n  c: d: 2", "not allowed"),
            ("a:\n  b: 1\n  c:\u{a0}2\n  d: 3", "no-break space"),
        ] {
            let error = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(cause) && error.contains("line 3") && !error.contains('\n'), "{error}");
        }
    }
}
