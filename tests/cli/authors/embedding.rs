//! The JSON gateway in other hosts.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{component, installed, json_of, launch_of, objects, plan, stderr_of_failure, stdout_of, wrapped};
use crate::support::in_checkout;

/// A copy of the Node example and of the test beside this file, as if after `npm install`.
fn node_project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in [
        "examples/embedding/node/package.json",
        "examples/embedding/node/plan.js",
        "examples/embedding/node/gateway.js",
        "tests/cli/authors/calls.test.js",
    ] {
        fs::copy(in_checkout(file), folder.path().join(Path::new(file).file_name().unwrap())).unwrap();
    }
    std::os::unix::fs::symlink(installed("node/node_modules"), folder.path().join("node_modules")).unwrap();
    folder
}

fn node(project: &TempDir, script: &str, gateway: &Path) -> Command {
    let mut command = Command::new("node");
    command.arg(project.path().join(script)).arg(gateway).arg(objects());
    command
}

fn python(gateway: &Path) -> Command {
    let mut command = Command::new(installed("python/bin/python"));
    command.arg(in_checkout("examples/embedding/python/plan.py")).arg(gateway).arg(objects());
    command
}

/// The command adds keys of its own, about the input files and the price list.
#[track_caller]
fn assert_matches_the_command(embedded: &Value, policy: &str) {
    let expected = json_of(&mut plan(&component(policy)));
    assert_eq!(embedded["unplaced"][0]["pod"], "shop/giant");
    for key in ["launches", "placements", "unplaced", "ignored", "removals", "refused", "hourlyCost"] {
        assert_eq!(embedded[key], expected[key], "{key}");
    }
    assert_eq!(embedded["policy"]["digest"], expected["policy"]["digest"]);
}

#[test]
fn node_gets_the_decisions_of_bayplan_plan() {
    let plan = json_of(&mut node(&node_project(), "plan.js", &wrapped("default").path().join("gateway.wasm")));
    assert_eq!(launch_of(&plan, "shop/ledger")["capacityType"], "spot");
    assert_matches_the_command(&plan, "default");
}

#[test]
fn python_gets_the_decisions_of_bayplan_plan() {
    let folder = wrapped("default");
    let gateway = folder.path().join("gateway.wasm");
    assert_matches_the_command(&json_of(&mut python(&gateway)), "default");
    let error = stderr_of_failure(python(&gateway).arg(r#"{"planer": {}}"#));
    assert!(error.starts_with("error: settings: unknown setting `planer`"), "{error}");
}

#[test]
fn a_gateway_composed_with_a_custom_policy_follows_it() {
    let plan = json_of(&mut node(&node_project(), "plan.js", &wrapped("spot-first").path().join("gateway.wasm")));
    assert_eq!(launch_of(&plan, "shop/ledger")["capacityType"], "on-demand");
    assert_matches_the_command(&plan, "spot-first");
}

#[test]
fn the_gateway_answers_its_other_calls_and_names_bad_input() {
    stdout_of(&mut node(&node_project(), "calls.test.js", &wrapped("default").path().join("gateway.wasm")));
}
