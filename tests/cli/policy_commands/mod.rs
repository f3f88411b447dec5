//! `bayplan policy inspect`, `test`, `diff` and `push`.

mod registry;

use std::fs;

use bayplan::contract::Decisions;
use serde_json::json;

use crate::guests::frozen;
use crate::guests::scratch::{Scratch, WEB};
use crate::support::guests::{Guest, text};

const TEST: &str = "policy test cases -f catalog.yaml";

#[test]
fn inspect_shows_what_a_policy_is_and_what_the_builtin_one_fills_in() {
    let (scratch, whole) = (Scratch::new(), frozen::guest());
    scratch.write("whole.wasm", whole.bytes()).write("part.wasm", Guest::from_fields("uses_wasi", &[]).bytes());
    assert_eq!(
        scratch.run("policy inspect whole.wasm -o json").json(),
        json!({
            "name": "frozen", "version": "1.0.0", "digest": whole.digest(), "bytes": whole.bytes().len(),
            "interfaces": ["manifest", "predicates", "significance", "tolerations", "planner"], "fromBuiltin": [],
            "imports": ["bayplan:policy/types@1.0.0", "bayplan:policy/log@1.0.0"], "settings": {},
            "warning": "its planner is older than this host's, or is not Bayplan's; rebuild it, or write it as a rule",
        })
    );
    let table = scratch.run("policy inspect part.wasm").succeeds();
    for line in
        ["Name          none\n", "Interfaces    planner\n", "From builtin  manifest, predicates", "wasi:io/poll"]
    {
        assert!(table.contains(line), "{table}");
    }
}

#[test]
fn the_default_settings_that_inspect_lists_are_accepted_and_a_misspelt_one_is_not() {
    let scratch = Scratch::new();
    let builtin = scratch.run("policy inspect -o json").json();
    assert_eq!(builtin["digest"], Guest::builtin().digest());
    scratch.write("defaults.json", builtin["settings"].to_string()).write("typo.yaml", "efort: 1");
    scratch.run("policy inspect --settings defaults.json").succeeds();
    scratch.run("policy inspect --settings typo.yaml").fails(2, "efort");
}

#[test]
fn test_passes_and_fails_each_case_by_itself() {
    let scratch = Scratch::new();
    scratch.write("cases/right.yaml", WEB).write("cases/wrong.yaml", WEB).write("cases/README.md", "Not a case.");
    scratch.write("cases/right.test.yaml", "expect: {launches: [{instanceType: c2}], unplaced: 0, hourlyCost: 0.1}");
    scratch.write("cases/wrong.test.yaml", "expect: {launches: [{instanceType: c4}]}");
    let ran = scratch.run(TEST);
    let report = "ok    right\nFAIL  wrong\n      launches[0].instanceType: expected \"c4\", found \"c2\"\n\n1 passed, 1 failed\n";
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(1), report));
    assert_eq!(
        scratch.run("policy test cases/right.yaml -f catalog.yaml").succeeds(),
        "ok    right\n\n1 passed, 0 failed\n"
    );
}

#[test]
fn test_fails_a_case_whose_policy_traps_is_refused_or_refuses_its_settings() {
    let scratch = Scratch::new();
    scratch.write("cases/web.yaml", WEB).write("cases/web.test.yaml", "settings: {}");
    for (guest, fault) in [
        (Guest::trapping(), "the budget is negative"),
        (Guest::buying(1, "default", "c99", "a"), "the guard refused a move: there is no instance type"),
    ] {
        let ran = scratch.write("guest.wasm", guest.bytes()).run(&format!("{TEST} --policy guest.wasm --update"));
        assert!(ran.code == Some(1) && ran.stdout.contains(fault), "{ran:?}");
    }
    let ran = scratch.write("cases/web.test.yaml", "settings: {efort: 1}").run(TEST);
    assert!(ran.code == Some(1) && ran.stdout.contains("efort"), "{ran:?}");
}

#[test]
fn update_writes_expectations_that_hold_and_leaves_those_that_do_alone() {
    let (scratch, kept) = (Scratch::new(), "# By design.\nexpect: {launches: 1}\n");
    scratch.write("cases/new.yaml", WEB).write("cases/new.test.yaml", "now: 2026-03-01T09:00:00Z");
    scratch.write("cases/old.yaml", WEB).write("cases/old.test.yaml", kept);
    assert!(scratch.run(&format!("{TEST} --update")).succeeds().starts_with("ok    new (updated)\nok    old\n"));
    let read = |name: &str| fs::read_to_string(scratch.path().join(name)).unwrap();
    assert!(read("cases/new.test.yaml").contains("2026-03-01T09:00:00Z"));
    assert_eq!(read("cases/old.test.yaml"), kept);

    assert!(scratch.run(TEST).succeeds().starts_with("ok    new\nok    old\n"));
    let ran = scratch.write("frozen.wasm", frozen::guest().bytes()).run(&format!("{TEST} --policy frozen.wasm"));
    assert!(ran.code == Some(1) && ran.stdout.contains("hourlyCost: expected 0.1, found 0.2"), "{ran:?}");
}

#[test]
fn test_refuses_a_folder_that_would_silently_check_less_than_was_meant() {
    let scratch = Scratch::new();
    scratch.write("cases/notes.txt", "").run(TEST).fails(2, "holds no case");
    scratch.write("cases/web.test.yaml", "expected: {}").run(TEST).fails(2, "web.test.yaml has no input");
    scratch.write("cases/web.yaml", WEB).run(TEST).fails(2, "unknown field `expected`");
    scratch.write("cases/web.test.json", "{}").run(TEST).fails(2, "to web.test.yaml");
}

#[test]
fn diff_shows_cost_and_decisions_side_by_side() {
    let scratch = Scratch::new();
    scratch.write("lavish.wasm", Guest::buying(1, "default", "c4", "a").bytes());
    let command = "policy diff builtin lavish.wasm -f catalog.yaml -f web.yaml";
    let diff = scratch.run(&format!("{command} -o json")).json();
    assert_eq!(json!([diff["same"], diff["a"]["hourlyCost"], diff["b"]["hourlyCost"]]), json!([false, 0.1, 0.3]));
    assert_eq!(
        diff["pods"],
        json!([
            {"name": "shop/web-0", "a": "default/c2 on-demand a", "b": "default/c4 on-demand a"},
            {"name": "shop/web-1", "a": "default/c2 on-demand a", "b": "unplaced"},
        ])
    );
    let ran = scratch.run(&format!("{command} --exit-code"));
    assert!(ran.code == Some(1) && ran.stdout.contains("Hourly cost launched  0.1000  0.3000  +0.2000"), "{ran:?}");
}

#[test]
fn diff_tells_same_decisions_from_a_different_packing_and_names_the_policy_that_failed() {
    let scratch = Scratch::new();
    // As its author, the guest has had the pods grouped by the label that it reads.
    let recording = text("recording_v1.json").replace(&format!("sha256:{:064}", 0), &frozen::guest().digest());
    scratch.write("pass.json", recording).write("frozen.wasm", frozen::guest().bytes());
    let same = scratch.run("policy diff builtin builtin -f pass.json --exit-code").succeeds();
    assert!(same.ends_with("The decisions are the same.\n"), "{same}");
    let repacked = scratch.run("policy diff frozen.wasm builtin -f pass.json -o json").json();
    assert_eq!(json!([repacked["same"], repacked["pods"], repacked["launches"][0]["b"]]), json!([false, [], 1]));
    scratch.write("bad.wasm", Guest::trapping().bytes());
    scratch.run("policy diff builtin bad.wasm -f pass.json").fails(3, "policy B: the policy's `plan` trapped");
}

#[test]
fn test_reads_cases_as_other_systems_save_them_and_says_when_one_checks_nothing() {
    let scratch = Scratch::new();
    let utf16 = "\u{feff}expect: {launches: 1}\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    scratch.write("cases/web.YAML", WEB).write("cases/web.test.yaml", Vec::from_iter(utf16));
    scratch.write("cases/._web.test.yaml", [0, 5, 22, 7]);
    scratch.write("cases/idle.yaml", WEB).write("cases/idle.test.yaml", "expect: {}");
    let report = scratch.run(TEST).succeeds();
    assert!(report.starts_with("ok    idle (expects nothing;") && report.contains("\nok    web\n"), "{report}");
    scratch.run("policy test cases/web.test.yaml").fails(2, "name its input instead");
}

#[test]
fn a_recording_keeps_its_objects_and_time_and_its_settings_unless_any_are_given() {
    let scratch = Scratch::new();
    let choosy = json!(json!({"planner": {"priorityCutoff": 5}}).to_string());
    let recording = text("recording_v1.json").replace(r#""settings": "{}""#, &format!(r#""settings": {choosy}"#));
    scratch.write("cases/pass.json", recording);
    scratch.write("cases/pass.test.yaml", "expect: {launches: 0}").run(TEST).succeeds();
    scratch.write("cases/pass.test.yaml", "settings: {}\nexpect: {launches: 1}").run(TEST).succeeds();
    scratch.write("cases/pass.test.yaml", "now: 2026-03-01T09:00:00Z").run(TEST).fails(2, "its own time");

    let diff = "policy diff builtin builtin -f cases/pass.json";
    let sides = scratch.write("defaults.yaml", "").run(&format!("{diff} --settings-b defaults.yaml -o json")).json();
    assert_eq!(sides["launches"], json!([{"name": "default/c2 on-demand a", "a": 0, "b": 1}]));
    scratch.run(&format!("{diff} --now 2026-03-01T09:00:00Z")).fails(2, "its own time");
}

#[test]
fn diff_lists_only_what_differs_and_warns_once_of_gaps_in_the_input() {
    let scratch = Scratch::new();
    let node = "{apiVersion: v1, kind: Node, metadata: {name: idle, labels: {bayplan.dev/pool: default}}}";
    let homeless = "{apiVersion: v1, kind: Pod, metadata: {name: lost}, spec: {nodeName: absent}}";
    scratch.write("dump.yaml", format!("---\n{node}\n---\n{homeless}\n"));
    scratch.write("lazy.wasm", Guest::deciding(&Decisions::default()).bytes());
    let ran = scratch.run("policy diff builtin lazy.wasm -f catalog.yaml -f dump.yaml -o json");
    assert_eq!(ran.stderr.matches("Node absent is not in the input").count(), 1, "{ran:?}");
    assert_eq!(ran.json()["removals"], json!([{"name": "idle", "a": "Empty", "b": null}]));
    let same = scratch.run("policy diff builtin builtin -f catalog.yaml -f web.yaml -o json").json();
    assert_eq!(json!([same["a"]["launches"], same["launches"]]), json!([1, []]));
}
