//! The example policies, as components in the host.

use std::fs;

use serde_json::{Value, json};

use super::{component, json_of, launch_of, plan, stdout_of};
use crate::support::{bayplan, in_checkout};

#[test]
fn each_rust_example_passes_its_cases() {
    for example in ["committed-use", "gpu-budget", "spot-first", "working-hours"] {
        let cases = in_checkout(&format!("policies/{example}/cases"));
        stdout_of(bayplan().args(["policy", "test"]).arg(cases).arg("--policy").arg(component(example)));
    }
}

#[test]
fn the_python_policy_classifies_and_the_built_in_one_plans() {
    let folder = tempfile::tempdir().unwrap();
    let paid = folder.path().join("paid.json");
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "paid", "namespace": "shop", "labels": {"cost-center": "42"}},
        "spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "1"}}}]},
    });
    fs::write(&paid, pod.to_string()).unwrap();

    let plan = json_of(plan(&component("python-predicates")).arg("-f").arg(paid));
    assert_eq!(launch_of(&plan, "shop/paid")["pods"], json!(["shop/paid"]));
    let reasons: Vec<&Value> = plan["ignored"].as_array().unwrap().iter().map(|each| &each["reason"]).collect();
    assert_eq!(reasons, ["has no cost-center label, so nobody would pay for its node"; 8]);
}
