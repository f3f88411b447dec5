//! What `bayplan simulate` and `bayplan plan` make of a live run's inputs.

use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

use super::inputs::Inputs;
use crate::control_plane::succeed;

/// The totals of one run, under the keys of `bayplan simulate -o json`.
#[derive(Clone, Copy, Deserialize)]
pub(super) struct Figures {
    pub(super) cost: f64,
    pub(super) evictions: u32,
    pub(super) launches: u32,
}

/// `planner` is that part of the policy's settings.
pub(super) fn simulate(binary: &Path, inputs: &Inputs, seed: u64, planner: &Value) -> Figures {
    let scratch = tempfile::tempdir().unwrap();
    let (files, settings) = (scratch.path().join("inputs"), scratch.path().join("settings.json"));
    inputs.write(&files);
    std::fs::write(&settings, json!({"planner": planner}).to_string()).unwrap();
    let mut command = Command::new(binary);
    command.args(["simulate", "-o", "json", "--for", &format!("{}s", inputs.ends[2]), "--settings"]).arg(settings);
    command.args(["--seed", &seed.to_string(), "--now", "2026-01-01T12:00:00Z", "-f"]).arg(files);
    serde_json::from_str(&succeed(&mut command, "")).unwrap()
}

/// The bill of a fleet that at every moment is a first plan for the pods that are then wanted.
pub(super) fn ideal_bill(binary: &Path, inputs: &Inputs) -> f64 {
    let ends = inputs.stages.iter().skip(1).map(|(at, _)| *at).chain([inputs.ends[2]]);
    let bill = |((start, deployments), end): (&(u32, Vec<Value>), u32)| {
        let fixed = inputs.manifests().filter(|object| object["kind"] != "Deployment");
        let list =
            json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(fixed.chain(deployments.clone()))});
        let plan = succeed(Command::new(binary).args(["plan", "-f", "-", "-o", "json", "--strict"]), &list.to_string());
        serde_json::from_str::<Value>(&plan).unwrap()["hourlyCost"].as_f64().unwrap() * f64::from(end - start) / 3600.0
    };
    inputs.stages.iter().zip(ends).map(bill).sum()
}
