//! `bayplan policy new`, and the project that it makes.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{json_of, launch_of, plan, stderr_of_failure, stdout_of};
use crate::support::{bayplan, in_checkout};

fn new(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = bayplan();
    command.current_dir(folder).args(["policy", "new"]).args(arguments);
    command
}

/// Runs cargo in a new project. The same versions and one build folder make later runs quick.
fn cargo_in(project: &Path) -> impl Fn(&[&str]) -> String {
    fs::copy(in_checkout("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    move |arguments| {
        let mut command = Command::new(in_checkout("scripts/with-wasm-rust"));
        command.arg("cargo").args(arguments).current_dir(project).env_remove("CARGO_TARGET_DIR");
        stdout_of(command.env("CARGO_BUILD_BUILD_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("new-project")))
    }
}

#[test]
fn a_new_rule_passes_its_test_is_small_and_serves_in_a_list_or_in_place_of_a_policy() {
    let folder = tempfile::tempdir().unwrap();
    stdout_of(&mut new(folder.path(), &["my-rule"]));
    let project = folder.path().join("my-rule");
    let cargo = cargo_in(&project);
    assert!(cargo(&["test"]).contains("an_avoided_type_is_not_bought ... ok"));
    cargo(&["build", "--release"]);
    let module = project.join("target/wasm32-unknown-unknown/release/my_rule.wasm");
    assert!(fs::metadata(&module).unwrap().len() < 300_000);

    let bought = |command: &mut Command| launch_of(&json_of(command), "shop/ledger")["instanceType"].clone();
    let (usual, list) = (bought(&mut plan("builtin".as_ref())), project.join("rules.yaml"));
    assert_eq!(bought(plan("builtin".as_ref()).arg("--rules").arg(&list)), usual);
    fs::write(&list, fs::read_to_string(&list).unwrap().replace("[]", &format!("[{usual}]"))).unwrap();
    let other = bought(plan("builtin".as_ref()).arg("--rules").arg(&list));
    assert_ne!(other, usual);

    let settings = project.join("settings.json");
    fs::write(&settings, json!({"avoidTypes": [usual], "planner": {"effort": 2}}).to_string()).unwrap();
    assert_eq!(bought(plan(&module).arg("--settings").arg(&settings)), other);
    fs::write(&settings, "avoidType: []").unwrap();
    assert!(stderr_of_failure(plan(&module).arg("--settings").arg(&settings)).contains("unknown setting `avoidType`"));
}

#[test]
fn a_new_whole_policy_passes_its_test_builds_with_plain_cargo_and_decides() {
    let folder = tempfile::tempdir().unwrap();
    stdout_of(&mut new(folder.path(), &["my-rules", "--whole"]));
    let project = folder.path().join("my-rules");
    let cargo = cargo_in(&project);
    assert!(cargo(&["test"]).contains("an_avoided_type_is_not_bought ... ok"));

    let source = fs::read_to_string(project.join("src/lib.rs")).unwrap();
    let trap = "impl Policy for Rules {
        fn price(&self, _: &Call, offer: &Offer<'_>) -> Option<f64> {
            bayplan_policy::log::warn(format_args!(\"avoiding {:?}\", self.avoid_types));
            assert!(self.avoid_types != [\"everything\"], \"nothing is left to buy\");
            offer.offering.price
        }";
    fs::write(project.join("src/lib.rs"), source.replace("impl Policy for Rules {", trap)).unwrap();
    cargo(&["build"]);

    let module = project.join("target/wasm32-unknown-unknown/debug/my_rules.wasm");
    let avoiding = |instance_type: &str| {
        let settings = project.join("settings.json");
        fs::write(&settings, json!({ "avoidTypes": [instance_type] }).to_string()).unwrap();
        let mut command = plan(&module);
        command.arg("--settings").arg(settings);
        command
    };
    let (built_in, unchanged) = (json_of(&mut plan("builtin".as_ref())), json_of(&mut avoiding("none")));
    assert_eq!(unchanged["launches"], built_in["launches"]);

    let usual = launch_of(&built_in, "shop/ledger")["instanceType"].as_str().unwrap();
    assert_ne!(launch_of(&json_of(&mut avoiding(usual)), "shop/ledger")["instanceType"], usual);

    let crash = stderr_of_failure(&mut avoiding("everything"));
    assert!(crash.contains("panicked at src/lib.rs") && crash.contains("nothing is left to buy"), "{crash}");
    assert!(crash.contains("avoiding [\"everything\"]"), "{crash}");
}

#[test]
fn the_dependency_comes_from_git_or_from_a_path() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = |arguments: &[&str]| {
        stdout_of(&mut new(folder.path(), arguments));
        fs::read_to_string(folder.path().join(arguments[0]).join("Cargo.toml")).unwrap()
    };
    let from_git = manifest(&["deep/a", "--sdk-git", "https://git.example/bayplan", "--sdk-rev", "v1"]);
    assert!(from_git.contains(r#"bayplan-rule = { git = "https://git.example/bayplan", rev = "v1" }"#), "{from_git}");
    assert!(from_git.contains("name = \"a\""));

    let sdk = in_checkout("guest/rule").canonicalize().unwrap();
    for (name, given) in [("b", in_checkout("")), ("c", sdk.clone()), ("d", in_checkout("guest/policy"))] {
        assert!(manifest(&[name, "--sdk-path", given.to_str().unwrap()]).contains(&format!("path = {sdk:?}")));
    }
}

#[test]
fn a_refused_project_leaves_the_folder_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("taken")).unwrap();
    fs::write(folder.path().join("taken/Cargo.toml"), "mine").unwrap();
    for (arguments, complaint) in [
        (&["taken"][..], "taken already exists"),
        (&["My Rules"], "cannot name a policy"),
        (&["rules-2"], "cannot name a policy"),
        (&[".."], "cannot name a policy"),
        (&["serde"], "is the name of a crate"),
        (&["rules", "--sdk-path", "taken"], "taken is not a Bayplan checkout"),
        (&["rules", "--sdk-rev", "v1"], "--sdk-git"),
    ] {
        let error = stderr_of_failure(&mut new(folder.path(), arguments));
        assert!(error.contains(complaint), "{arguments:?}: {error}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(folder.path().join("taken/Cargo.toml")).unwrap(), "mine");
}
