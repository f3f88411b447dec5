//! `bayplan plan` under policies that are broken, and under each limit met and exceeded.

use bayplan::contract::{Decisions, Move, WIT_VERSION};
use serde_json::{Value, json};

use super::frozen;
use super::scratch::{Ran, Scratch};
use crate::support::guests::{Guest, text};

const POLICY_FAILED: i32 = 3;

fn plan(guest: &Guest, flags: &str) -> Ran {
    Scratch::new().plan(guest, flags)
}

fn guest(name: &str, key: &str, value: u32) -> Guest {
    Guest::from_fields(name, &[(key, &value.to_string())])
}

fn each(plan: &Value, list: &str, key: &str) -> Value {
    plan[list].as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[test]
fn a_loop_ends_at_the_deadline() {
    plan(&Guest::looping(), "--policy-timeout 1s")
        .fails(POLICY_FAILED, "`plan` timed out: it ran past the deadline of 1s");
}

#[test]
fn a_trap_is_reported_with_the_guests_last_words() {
    plan(&Guest::trapping_from(3), "").succeeds();
    let panic = "`plan` trapped: panicked at src/lib.rs:7:5: the budget is negative";
    plan(&Guest::trapping_from(2), "").fails(POLICY_FAILED, panic);
    plan(&Guest::from_fields("complains", &[]), "").fails(POLICY_FAILED, "trapped: KeyError: 'team'");
    plan(&Guest::from_fields("recurses", &[]), "").fails(POLICY_FAILED, "call stack exhausted");
}

#[test]
fn memory_is_capped() {
    // The guest starts with 3 of the 1,024 pages.
    plan(&guest("grows_memory", "{pages}", 1021), "--policy-memory 64Mi").succeeds();
    plan(&guest("grows_memory", "{pages}", 1022), "--policy-memory 64Mi").fails(POLICY_FAILED, "memory limit of 64MiB");
    plan(&Guest::greedy(), "").fails(POLICY_FAILED, "memory limit of 1GiB");
}

#[test]
fn tables_are_capped() {
    plan(&guest("grows_table", "{elements}", 900_000), "").succeeds();
    plan(&guest("grows_table", "{elements}", 1_100_000), "").fails(POLICY_FAILED, "1000000 table elements");
}

#[test]
fn a_result_is_capped_by_what_it_costs_the_host() {
    plan(&guest("huge_result", "{mebibytes}", 3), "--policy-max-result 4Mi").succeeds();
    plan(&guest("huge_result", "{mebibytes}", 5), "--policy-max-result 4Mi").fails(POLICY_FAILED, "size limit is 4MiB");
    plan(&Guest::huge_result(), "").fails(POLICY_FAILED, "the result of the policy's `plan` is too large");
}

#[test]
fn a_component_is_capped() {
    let guest = Guest::deciding(&Decisions::default());
    let flag = format!("--policy-max-size {}", guest.bytes().len());
    plan(&guest, &flag).succeeds();
    plan(&guest.noted(""), &flag).fails(POLICY_FAILED, "larger than the limit");
}

#[test]
fn the_log_is_capped_and_cannot_steer_the_terminal() {
    let quiet = plan(&guest("chatters", "{lines}", 100), "").stderr;
    assert_eq!(quiet.matches("policy: chatter  [2Jforged\n").count(), 100, "{quiet}");
    let loud = plan(&guest("chatters", "{lines}", 100_000), "");
    assert!(loud.stderr.len() < 64 << 10 && loud.stderr.matches("logs too much").count() == 1);
    loud.succeeds();
}

#[test]
fn what_is_not_a_policy_is_told_what_it_is() {
    for (guest, words) in [
        (Guest::not_wasm(), "the policy is not WebAssembly"),
        (Guest::wrong_interface(), "wrong interface: it exports greet, and none of bayplan:policy/"),
        (Guest::from_text("(module)"), "wrong interface: it exports nothing"),
        (Guest::from_text(&text("wrong_signature.wat")), "wrong interface: `planner.plan` is not as in the contract"),
        (Guest::from_text(r#"(module (import "wasi_snapshot_preview1" "f" (func)))"#), "wasm32-unknown-unknown"),
        (Guest::from_text(&text("frozen_v1.wat").replace("bayplan:policy/log", "acme:net/send")), "acme:net/send"),
        (Guest::from_text(&text("frozen_v1.wat").replace("policy/planner", "policy/planer")), "planer@1.0.0, which"),
    ] {
        plan(&guest, "").fails(POLICY_FAILED, words);
    }
    let scratch = Scratch::new();
    scratch.write("cut.wasm", &frozen::guest().bytes()[..1000]);
    scratch
        .run("plan -f web.yaml --policy cut.wasm")
        .fails(POLICY_FAILED, "cut.wasm: the policy is not valid WebAssembly");
    scratch.run("plan -f web.yaml --policy absent.wasm").fails(2, "cannot read the policy absent.wasm");
}

#[test]
fn an_unknown_version_is_told_which_are_accepted() {
    let of_version = |version| Guest::core_module("panics", &[("{pods}", "9")], version).into_component();
    plan(&of_version("1.0.7"), "").succeeds();
    for version in ["0.9.0", "1.999.0", "2.0.0"] {
        let words = format!("planner@{version}, an unknown version; this host accepts bayplan:policy 1.0.0");
        plan(&of_version(version), "").fails(POLICY_FAILED, &words);
    }
}

#[test]
fn an_answer_that_is_malformed_or_an_error_fails_the_plan() {
    plan(&Guest::from_fields("miscounts", &[]), "").fails(POLICY_FAILED, "`classify` gave 0 answers for 2 inputs");
    plan(&Guest::from_fields("dangles", &[]), "").fails(POLICY_FAILED, "out of bounds");
    plan(&Guest::failing("no budget for March"), "").fails(POLICY_FAILED, "`plan` failed: no budget for March");
}

#[test]
fn an_unknown_type_launches_nothing_and_loses_no_pod() {
    let plan = plan(&Guest::buying(2, "default", "c99", "a"), "").json();
    assert_eq!((&plan["launches"], each(&plan, "refused", "kind")), (&json!([]), json!(["unknown", "unknown"])));
    assert_eq!(each(&plan, "unplaced", "pod"), json!(["shop/web-0", "shop/web-1"]));
    assert!(plan["unplaced"][0]["reason"].as_str().unwrap().ends_with("there is no instance type \"c99\""));
}

#[test]
fn nodes_that_no_pod_needs_are_refused_and_the_rest_stand() {
    let plan_of_500 = plan(&Guest::buying(500, "default", "c4", "a"), "").json();
    assert_eq!(each(&plan_of_500, "launches", "pods"), json!([["shop/web-0"], ["shop/web-1"]]));
    assert_eq!(plan_of_500["refused"].as_array().unwrap().len(), 498);

    let choice =
        bayplan::contract::Choice { instance_type: "c4".into(), zone: "a".into(), capacity_type: "on-demand".into() };
    let launches = vec![bayplan::contract::Launch { pool: "default".into(), choice, ..Default::default() }];
    let idle = Decisions { moves: vec![Move { launches, ..Move::default() }], ..Decisions::default() };
    let plan = plan(&Guest::deciding(&idle), "").json();
    assert_eq!(plan["refused"], json!([{"kind": "unjustified", "reason": "no pod needs the launch of c4"}]));
    assert_eq!((&plan["launches"], each(&plan, "unplaced", "pod")), (&json!([]), json!(["shop/web-0", "shop/web-1"])));
}

#[test]
fn a_core_module_is_wrapped_and_keeps_its_own_digest() {
    let module = Guest::core_module("sets_aside", &[], WIT_VERSION);
    let plan = plan(&module, "").json();
    assert_eq!(each(&plan, "ignored", "reason"), json!(["is frozen", "is frozen"]));
    assert_eq!(plan["policy"]["digest"], module.digest());
}

#[test]
fn refused_settings_are_bad_input_rather_than_a_failure_of_the_policy() {
    let scratch = Scratch::new();
    scratch.write("settings.yaml", "speed: 11");
    let words = "settings.yaml: the policy refuses its settings: takes no settings";
    scratch.plan(&frozen::guest(), "--settings settings.yaml").fails(2, words);
}
