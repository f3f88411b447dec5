//! Builds Bayplan's components. The Makefile is the way to call it.

mod build;
mod sources;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// The built-in policy, from the root of the checkout.
const BUILT_IN: &str = "host/assets/default.wasm";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["default"] => rebuild_default(),
        _ => bail!("usage: xtask default"),
    }
}

fn rebuild_default() -> Result<()> {
    let digest = sources::digest()?;
    let built = build::modules(&["bayplan-default-policy"])?;
    let mut component = built.component("bayplan-default-policy")?;
    component.extend(sources::stamp(&digest));
    write(&checkout().join(BUILT_IN), &component)
}

fn write(path: &Path, component: &[u8]) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    // Rewriting the same bytes would make cargo rebuild whatever embeds them.
    if fs::read(path).ok().as_deref() != Some(component) {
        fs::write(path, component).with_context(|| format!("cannot write {}", path.display()))?;
    }
    eprintln!("{}: {} kB", path.display(), component.len() / 1000);
    Ok(())
}

/// Asked at run time, because checkouts that share a build folder share this binary.
fn checkout() -> PathBuf {
    let here = std::env::var_os("CARGO_MANIFEST_DIR").map_or_else(|| env!("CARGO_MANIFEST_DIR").into(), PathBuf::from);
    here.parent().unwrap_or(&here).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built_in() -> Vec<u8> {
        fs::read(checkout().join(BUILT_IN)).unwrap()
    }

    #[test]
    fn the_built_in_policy_was_built_from_these_sources() {
        let stamp = sources::stamp(&sources::digest().unwrap());
        assert!(built_in().ends_with(&stamp), "{BUILT_IN} is older than its sources: run `make policies`");
    }

    #[test]
    fn the_built_in_policy_holds_no_path_of_the_machine_that_built_it() {
        let text = String::from_utf8_lossy(&built_in()).into_owned();
        let here = format!("{}/guest", checkout().display());
        for path in [&here, "/home/", "/root/", "/Users/", "/tmp/", ".cargo/", ".rustup/", ".cache/", "registry/src"] {
            assert!(!text.contains(path), "{BUILT_IN} holds {path}");
        }
    }
}
