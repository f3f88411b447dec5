//! Builds Bayplan's components. The Makefile is the way to call it.

mod build;
mod sources;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// A component that the host has built in, and that is checked in so that stable Rust alone builds the host.
struct Asset {
    name: &'static str,
    package: &'static str,
    profile: &'static str,
    sources: &'static [&'static str],
}

const PLANNER: Asset = Asset {
    name: "default",
    package: "bayplan-default-policy",
    profile: "component",
    sources: &["wit/policy.wit", "wit/types.wit", "guest/contract", "guest/policy", "policies/default"],
};

const ASSETS: [Asset; 5] = [
    PLANNER,
    Asset {
        name: "cel",
        package: "bayplan-cel",
        profile: "component",
        sources: &["wit/rule", "guest/rule", "guest/cel"],
    },
    small("front", "bayplan-front", &["guest/contract", "guest/objects", "guest/pass", "gateway/front"]),
    small("webhook", "bayplan-webhook", &["gateway/front/wit", "gateway/webhook"]),
    small("stderr-log", "bayplan-stderr-log", &["gateway/stderr-log"]),
];

const fn small(name: &'static str, package: &'static str, sources: &'static [&'static str]) -> Asset {
    Asset { name, package, profile: "component-small", sources }
}

/// Rises with each change to the built-in planner, so that a host can tell a policy that carries an older one.
const REVISION: &str = "guest/policy/REVISION";

const EXAMPLES: [&str; 5] = ["committed-use", "gpu-budget", "spot-first", "spot-first-rule", "working-hours"];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["assets"] => ASSETS.iter().try_for_each(Asset::rebuild),
        ["components", folder] => build_components(Path::new(folder)),
        _ => bail!("usage: xtask assets | components FOLDER"),
    }
}

impl Asset {
    fn path(&self) -> PathBuf {
        checkout().join(format!("host/assets/{}.wasm", self.name))
    }

    fn stamp(&self) -> Result<Vec<u8>> {
        Ok(sources::stamp(&sources::digest(self.sources)?))
    }

    fn is_fresh(&self) -> Result<bool> {
        Ok(read(&self.path()).unwrap_or_default().ends_with(&self.stamp()?))
    }

    fn rebuild(&self) -> Result<()> {
        if self.is_fresh()? {
            return Ok(());
        }
        if self.name == PLANNER.name {
            let revision: u32 = fs::read_to_string(checkout().join(REVISION))?.trim().parse()?;
            fs::write(checkout().join(REVISION), format!("{}\n", revision + 1))?;
        }
        let stamp = self.stamp()?;
        let component = build::modules(self.profile, &[self.package])?.component(self.package)?;
        write(&self.path(), &[component, stamp].concat())
    }
}

/// Writes the built-in policy and the Rust examples.
fn build_components(folder: &Path) -> Result<()> {
    let built = build::modules("component-quick", &EXAMPLES)?;
    for example in EXAMPLES {
        write(&folder.join(format!("{example}.wasm")), &built.component(example)?)?;
    }
    write(&folder.join("default.wasm"), &read(&PLANNER.path())?)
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

    #[test]
    fn each_built_in_component_was_built_from_these_sources() {
        for asset in ASSETS {
            assert!(asset.is_fresh().unwrap(), "{}.wasm is older than its sources: run `make policies`", asset.name);
        }
    }

    #[test]
    fn no_built_in_component_holds_a_path_of_the_machine_that_built_it() {
        let here = format!("{}/guest", checkout().display());
        for asset in ASSETS {
            let text = String::from_utf8_lossy(&read(&asset.path()).unwrap()).into_owned();
            for path in
                [&here, "/home/", "/root/", "/Users/", "/tmp/", ".cargo/", ".rustup/", ".cache/", "registry/src"]
            {
                assert!(!text.contains(path), "{}.wasm holds {path}", asset.name);
            }
        }
    }
}
