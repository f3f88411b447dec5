//! Builds Bayplan's components. The Makefile is the way to call it.

mod build;
mod gateway;
mod sources;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// The built-in policy, from the root of the checkout.
const BUILT_IN: &str = "host/assets/default.wasm";

const EXAMPLES: [&str; 4] = ["committed-use", "gpu-budget", "spot-first", "working-hours"];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["default"] => rebuild_default(),
        ["components", folder] => build_components(Path::new(folder)),
        ["gateway", policy, folder] => compose(&build_modules()?, policy.as_ref(), folder.as_ref()),
        _ => bail!("usage: xtask default | components FOLDER | gateway POLICY FOLDER"),
    }
}

fn rebuild_default() -> Result<()> {
    let digest = sources::digest()?;
    let built = build::modules("component", &["bayplan-default-policy"])?;
    let mut component = built.component("bayplan-default-policy")?;
    component.extend(sources::stamp(&digest));
    write(&checkout().join(BUILT_IN), &component)
}

/// Writes the built-in policy, the Rust examples, and the gateway and the webhook around the built-in policy.
fn build_components(folder: &Path) -> Result<()> {
    let built = build_modules()?;
    for example in EXAMPLES {
        write(&folder.join(format!("{example}.wasm")), &built.component(example)?)?;
    }
    let built_in = checkout().join(BUILT_IN);
    write(&folder.join("default.wasm"), &read(&built_in)?)?;
    compose(&built, &built_in, folder)
}

/// Always the same packages, so that cargo picks the same features and compiles nothing twice.
fn build_modules() -> Result<build::Modules> {
    build::modules("component-quick", &[EXAMPLES.as_slice(), &gateway::PACKAGES].concat())
}

fn compose(built: &build::Modules, policy: &Path, folder: &Path) -> Result<()> {
    let composed = gateway::compose(built, &read(policy)?, &read(&checkout().join(BUILT_IN))?)
        .with_context(|| format!("cannot compose {}", policy.display()))?;
    write(&folder.join("gateway.wasm"), &composed.gateway)?;
    write(&folder.join("webhook.wasm"), &composed.webhook)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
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
