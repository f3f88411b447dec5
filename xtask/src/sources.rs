//! Ties a built-in component to its sources. Its bytes vary with the toolchain, so they cannot be compared.

use std::fs;

use anyhow::Result;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::checkout;

const SECTION: &str = "bayplan:sources";

pub(crate) fn digest(folders: &[&str]) -> Result<String> {
    let (root, mut hash) = (checkout(), Sha256::new());
    for folder in folders {
        for entry in WalkDir::new(root.join(folder)).sort_by_file_name().into_iter().filter_entry(is_built) {
            let path = entry?.into_path();
            if path
                .extension()
                .is_some_and(|extension| ["rs", "wit", "toml", "csv"].iter().any(|known| extension == *known))
            {
                let text = fs::read_to_string(&path)?.replace("\r\n", "\n");
                hash.update(format!("{}\0{text}\0", path.strip_prefix(&root)?.display()));
            }
        }
    }
    Ok(hex::encode(hash.finalize()))
}

fn is_built(entry: &DirEntry) -> bool {
    !["tests", "tests.rs", "testing", "target", "bindings.rs"].iter().any(|name| entry.file_name() == *name)
}

/// A custom section that holds `digest`. Both lengths are under 128, so each takes one byte.
pub(crate) fn stamp(digest: &str) -> Vec<u8> {
    let header = [0, (1 + SECTION.len() + digest.len()) as u8, SECTION.len() as u8];
    [&header, SECTION.as_bytes(), digest.as_bytes()].concat()
}
