//! `bayplan policy test` on cases that run in the simulator.

use super::*;

const TEST: &str = "policy test cases -f catalog.yaml";

fn growing_case(spec: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("cases/grow.yaml", format!("{WEB}---\n{}", timeline(&[GROW]))).write("cases/grow.test.yaml", spec);
    scratch
}

#[test]
fn a_case_is_held_to_its_totals_and_its_final_fleet() {
    let right = "simulate: {for: 15m}\nexpect: {cost: {atMost: 0.05}, final: {fleet: 3, pendingPods: 0}}";
    assert_eq!(growing_case(right).run(TEST).succeeds(), "ok    grow\n\n1 passed, 0 failed\n");
    let ran = growing_case("simulate: {for: 15m}\nexpect: {launches: {atMost: 2}}").run(TEST);
    assert!(ran.code == Some(1) && ran.stdout.contains(r#"launches: expected {"atMost":2}, found 3"#), "{ran:?}");
    growing_case("simulate: {for: soon}").run(TEST).fails(2, "grow.test.yaml: simulate.for: `soon` is not a duration");
}

#[test]
fn update_writes_totals_that_hold() {
    let scratch = growing_case("simulate: {for: 15m, seed: 3}");
    assert!(scratch.run(&format!("{TEST} --update")).succeeds().starts_with("ok    grow (updated)\n"));
    let spec = std::fs::read_to_string(scratch.path().join("cases/grow.test.yaml")).unwrap();
    assert!(["seed: 3", "launches: 3", "instanceType: c2"].iter().all(|line| spec.contains(line)), "{spec}");
    assert!(scratch.run(TEST).succeeds().starts_with("ok    grow\n"));
}

#[test]
fn a_broken_invariant_fails_a_case_that_does_not_expect_it() {
    let idle = crate::support::guests::Guest::deciding(&bayplan::contract::Decisions::default());
    let run = |expect: &str| {
        let scratch = growing_case(&format!("simulate: {{for: 2h}}\nexpect: {expect}"));
        scratch.write("idle.wasm", idle.bytes()).run(&format!("{TEST} --policy idle.wasm"))
    };
    let ran = run("{launches: 0}");
    assert!(ran.code == Some(1) && ran.stdout.contains("pods-run is broken at"), "{ran:?}");
    run("{violations: [{invariant: pods-run}]}").succeeds();
}
