//! Bad input, and input that is not all used.

use super::*;
use crate::support::guests::{Guest, text};

#[test]
fn a_bad_timeline_is_refused_with_its_file_line_and_field() {
    for (step, error) in [
        ("{at: 1m, scael: {}}", "scael: unknown field `scael`; did you mean `scale`?"),
        ("{at: 1m, scale: {workload: shop/wbe, replicas: 1}}", "scale.workload: "),
        ("{at: 9h, restart: {workload: shop/wbe}}", "restart.workload: "),
        ("{at: 1m, zoneOutage: {zone: b, for: 1m}}", "zoneOutage.zone: "),
        ("{at: 1m, scale: {workload: shop/web, replicas: 4000000000}}", "scale.replicas: "),
        ("{at: 0s, every: 1ms, loseLease: {}}", "every: with its repeats the timeline is past the limit of 100,000"),
    ] {
        let repeating = "{at: 1m, every: 1m, loseLease: {}}";
        play(&[repeating, step], "").fails(2, &format!("day.yaml:7: Timeline day: spec.steps[1].{error}"));
    }
}

#[test]
fn a_bad_timeline_in_json_is_placed_as_well() {
    let day: Value = serde_saphyr::from_str(&timeline(&["{at: 1m, scale: {workload: a/b, replicas: -3}}"])).unwrap();
    let day = format!("{day:#}");
    let line = day.lines().position(|line| line.contains("-3")).unwrap() + 1;
    let ran = Scratch::new().write("day.json", day).run(&format!("{SIMULATE} -f day.json"));
    ran.fails(2, &format!("day.json:{line}: Timeline day: spec.steps[0].scale.replicas: `-3` is not a whole number"));
}

#[test]
fn a_step_after_the_end_is_a_warning() {
    let ran = play(&["{at: 1h, scale: {workload: shop/web, replicas: 0}}"], "-o json");
    let warning = "day.yaml:6: Timeline day: spec.steps[0].at: the run ends at 30m, so this step never happens";
    assert_eq!(ran.stderr, format!("warning: {warning}\n"));
    assert_eq!(ran.json()["warnings"], json!([warning]));
}

#[test]
fn a_run_needs_objects_and_times_within_the_limits() {
    let scratch = Scratch::new();
    for (length, error) in [("0s", "longer than zero"), ("24", "such as 30s, 10m, 1h30m or 2d"), ("400d", "366d")] {
        scratch.run(&format!("simulate -f web.yaml --for {length}")).fails(2, error);
    }
    scratch.run("simulate -f web.yaml --for 1h --now 1926-01-01T00:00:00Z").fails(2, "before 1970");
    scratch.write("pass.json", text("recording_v1.json"));
    scratch.run("simulate -f pass.json --for 1d").fails(2, "replay it with `bayplan plan`");
}

#[test]
fn a_policy_that_traps_ends_the_run() {
    let scratch = Scratch::new();
    scratch.write("bad.wasm", Guest::trapping().bytes());
    scratch
        .run(&format!("{SIMULATE} --versus-policy bad.wasm"))
        .fails(3, "with policy bad.wasm: the run stopped after");
}

#[test]
fn plan_passes_over_a_timeline() {
    let ran = Scratch::new().write("day.yaml", timeline(&[GROW])).run("plan -f . --strict -o json");
    assert!(ran.stderr.contains("1 Timeline") && !ran.stderr.contains("warning"), "{ran:?}");
    assert_eq!(ran.json()["hourlyCost"], 0.1);
}
