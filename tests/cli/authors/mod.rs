//! What policy authors and embedders do. `make test` builds and installs what these need.

mod embedding;
mod examples;
mod new_project;
mod webhook;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{bayplan, in_checkout};

/// A pool that allows spot, six `shop/web` pods, the critical `shop/ledger`, and `shop/giant`, which fits nowhere.
fn objects() -> PathBuf {
    in_checkout("examples/embedding/objects.json")
}

fn component(name: &str) -> PathBuf {
    let path = in_checkout(&format!("target/components/{name}.wasm"));
    assert!(path.exists(), "{name}.wasm is missing: run `make test-components`");
    path
}

/// A folder with the gateway and the webhook around one of those.
fn wrapped(name: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    stdout_of(bayplan().args(["policy", "wrap"]).arg(component(name)).current_dir(folder.path()));
    folder
}

/// Something that `scripts/install-tools` installs.
fn installed(path: &str) -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let full = cache.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache")).join("bayplan").join(path);
    assert!(full.exists(), "{path} is missing: run `make tools`");
    full
}

#[track_caller]
fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout
}

#[track_caller]
fn stderr_of_failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{command:?} succeeded");
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[track_caller]
fn json_of(command: &mut Command) -> Value {
    serde_json::from_str(&stdout_of(command)).unwrap()
}

/// `bayplan plan -o json` on [`objects`]. A debug build compiles a large policy slowly.
fn plan(policy: &Path) -> Command {
    let mut command = bayplan();
    command.args(["plan", "-o", "json", "--policy-timeout", "5m", "-f"]).arg(objects()).arg("--policy").arg(policy);
    command
}

fn launch_of<'a>(plan: &'a Value, pod: &str) -> &'a Value {
    let holds = |launch: &&Value| launch["pods"].as_array().unwrap().contains(&pod.into());
    plan["launches"].as_array().unwrap().iter().find(holds).unwrap_or_else(|| panic!("no launch has {pod}: {plan:#}"))
}
