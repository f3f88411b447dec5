//! Finds the files that `-f` names.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

const EXTENSIONS: [&str; 5] = ["yaml", "yml", "json", "jsonl", "ndjson"];
const STDIN: &str = "-";

/// One file, or stdin.
#[derive(Debug)]
pub(super) struct Source {
    path: PathBuf,
    /// Whether it was only found in a folder, where files that are not manifests are to be expected.
    pub(super) in_folder: bool,
}

impl Source {
    pub(super) fn name(&self) -> String {
        if self.path == Path::new(STDIN) { "stdin".to_owned() } else { self.path.display().to_string() }
    }

    pub(super) fn open(&self) -> Result<Box<dyn Read>> {
        if self.path == Path::new(STDIN) {
            return Ok(Box::new(io::stdin().lock()));
        }
        Ok(Box::new(File::open(&self.path).with_context(|| format!("cannot read {}", self.name()))?))
    }
}

/// Whether a file with this extension is read when it is found in a folder.
pub(crate) fn is_input_extension(extension: &OsStr) -> bool {
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Each path as it is, or a folder's manifests at any depth, by name. Hidden ones are left out.
pub(super) fn find(paths: &[PathBuf]) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for path in paths {
        let is_url = path.to_str().is_some_and(|path| path.starts_with("https://") || path.starts_with("http://"));
        ensure!(!is_url, "{} is a URL; fetch it first: `curl -L URL | bayplan ... -f -`", path.display());
        if !path.is_dir() || path == Path::new(STDIN) {
            sources.push(Source { path: path.clone(), in_folder: false });
            continue;
        }
        let before = sources.len();
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in
            walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."))
        {
            let entry = entry.with_context(|| format!("cannot read the folder {}", path.display()))?;
            let extension = entry.path().extension().unwrap_or_default();
            if entry.file_type().is_file() && is_input_extension(extension) {
                sources.push(Source { path: entry.into_path(), in_folder: true });
            }
        }
        ensure!(
            sources.len() > before,
            "the folder {} has no file that ends in .{}",
            path.display(),
            EXTENSIONS.join(", .")
        );
    }
    Ok(sources)
}
