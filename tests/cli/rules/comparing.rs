//! Comparing rules, and recordings that cannot show what a candidate reads.

use std::fs;

use super::*;
use crate::support::in_checkout;

const SAFE: &str = "- {name: safe, admit: \"pod.labels.critical != 'true' || offer.capacityType != 'spot'\"}";

#[test]
fn diff_and_simulate_show_what_a_rule_costs() {
    let scratch = scratch(&[deployment("db", 1, 2, json!({"critical": "true"}))]);
    scratch.write("safe.yaml", SAFE);
    let diff = scratch.run("policy diff builtin builtin --rules-b safe.yaml -f objects.json -o json").json();
    assert_eq!(json!([diff["same"], diff["a"]["hourlyCost"], diff["b"]["hourlyCost"]]), json!([false, 0.04, 0.1]));
    let both = scratch.run("simulate -f objects.json --for 1h --versus-rules safe.yaml -o json").json();
    assert_eq!(json!([both["final"]["hourlyCost"], both["versus"]["final"]["hourlyCost"]]), json!([0.04, 0.1]));
}

#[test]
fn a_recording_that_has_lost_what_a_candidate_reads_is_never_called_the_same() {
    let scratch = Scratch::new();
    scratch.write("pass.json", fs::read(in_checkout("tests/cli/guests/recording_v1.json")).unwrap());
    scratch.write("whole.wasm", fs::read(in_checkout("target/components/spot-first.wasm")).unwrap());
    let diff = |flags: &str| scratch.run(&format!("policy diff builtin {flags} -f pass.json"));
    diff("whole.wasm").fails(2, "it reads the pod label critical, which the recording was not made to keep");
    assert_says(
        &scratch.run("plan -f pass.json --policy whole.wasm").stderr,
        "this may not be what the policy would decide",
    );
    for (rule, words) in [(SAFE, "the pod label critical"), ("- {name: a, withhold: pod.age < 5}", "pods' ages")] {
        scratch.write("rules.yaml", rule);
        diff("builtin --rules-b rules.yaml").fails(2, words);
    }
    scratch.write("rules.yaml", "- {name: none, admit: offer.cpu < 0}");
    assert_eq!(diff("builtin --rules-b rules.yaml -o json").json()["same"], false);
}
