//! A policy's settings file.

use std::path::Path;

use anyhow::{Context, bail};
use serde_json::Value;

use super::read_at_most;

const MAX_BYTES: usize = 1 << 20;

/// The YAML or JSON mapping in a file, as a JSON object. With no file, the empty one.
pub(crate) fn read_settings(path: Option<&Path>) -> anyhow::Result<String> {
    let Some(path) = path else { return Ok("{}".into()) };
    let read = || parse(&read_at_most(path, MAX_BYTES)?.context("the file is larger than 1 MiB")?);
    read().with_context(|| format!("cannot read the settings in {}", path.display()))
}

fn parse(bytes: &[u8]) -> anyhow::Result<String> {
    // A byte order mark, as Windows editors write, overrides UTF-8.
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        bail!("the file is not UTF-8 or UTF-16 text");
    }
    match serde_saphyr::from_str(&text)? {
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
}
