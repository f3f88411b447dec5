//! Compiles guest crates, and wraps them as components.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use wit_component::ComponentEncoder;

use crate::checkout;

const TARGET: &str = "wasm32-unknown-unknown";
/// The planner's hottest loops use SIMD.
const SIMD: &str = "-Ctarget-feature=+simd128";

/// The folder that holds compiled core modules.
pub(crate) struct Modules(PathBuf);

pub(crate) fn modules(profile: &str, packages: &[&str]) -> Result<Modules> {
    let target_dir = env::var_os("CARGO_TARGET_DIR").map_or_else(|| "target".into(), PathBuf::from);
    let target_dir = checkout().join(target_dir);
    run(wasm_rust("cargo")
        .args(["build", "--profile", profile, "--target", TARGET, "--target-dir"])
        .arg(&target_dir)
        .args(packages.iter().flat_map(|package| ["--package", package]))
        .env("CARGO_ENCODED_RUSTFLAGS", [remapped_paths()?, vec![SIMD.into()]].concat().join("\x1f")))?;
    Ok(Modules(target_dir.join(TARGET).join(profile)))
}

impl Modules {
    pub(crate) fn component(&self, package: &str) -> Result<Vec<u8>> {
        let path = self.0.join(format!("{}.wasm", package.replace('-', "_")));
        let module = crate::read(&path)?;
        let wrap = || ComponentEncoder::default().validate(true).module(&module)?.encode();
        wrap().with_context(|| format!("cannot wrap {package}"))
    }
}

/// Flags that keep this machine's folders out of panic messages. The last one that matches wins.
fn remapped_paths() -> Result<Vec<String>> {
    // On a new machine there is no registry folder to list until something has been fetched.
    run(wasm_rust("cargo").args(["fetch", "--quiet", "--target", TARGET]))?;
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let registry = cargo_home.context("neither CARGO_HOME nor HOME is set")?.join("registry");
    let indexes = fs::read_dir(registry.join("index")).into_iter().flatten().flatten();
    let sysroot = run(wasm_rust("rustc").args(["--print", "sysroot"]))?;

    let mut folders = vec![(checkout(), "bayplan"), (sysroot.trim().into(), "rust")];
    folders.extend(indexes.map(|index| (registry.join("src").join(index.file_name()), "crates")));
    Ok(folders.iter().map(|(folder, name)| format!("--remap-path-prefix={}={name}", folder.display())).collect())
}

fn wasm_rust(program: &str) -> Command {
    let mut command = Command::new(checkout().join("scripts/with-wasm-rust"));
    command.arg(program).current_dir(checkout());
    command
}

/// Runs a command to its end, and returns what it printed.
fn run(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}
