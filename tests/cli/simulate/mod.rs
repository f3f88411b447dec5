//! `bayplan simulate`, as people use it.

mod cases;
mod comparing;
mod input;
mod output;
mod timeline;

use serde_json::{Value, json};

use crate::guests::scratch::{Ran, Scratch, WEB};

/// Half an hour of two pods that fill a `c2`, which costs 0.1 an hour.
const SIMULATE: &str = "simulate -f catalog.yaml -f web.yaml --for 30m --now 2026-01-01T12:00:00Z";
const GROW: &str = "{at: 10m, scale: {workload: shop/web, replicas: 6}}";

/// The first step is on line 6.
fn timeline(steps: &[&str]) -> String {
    let steps: String = steps.iter().map(|step| format!("  - {step}\n")).collect();
    format!("apiVersion: bayplan.dev/v1alpha1\nkind: Timeline\nmetadata: {{name: day}}\nspec:\n  steps:\n{steps}")
}

fn play(steps: &[&str], flags: &str) -> Ran {
    Scratch::new().write("day.yaml", timeline(steps)).run(&format!("{SIMULATE} -f day.yaml {flags}"))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// The final nodes, hourly cost and waiting pods.
fn ending(run: &Value) -> Value {
    json!([run["final"]["nodes"], run["final"]["hourlyCost"], run["final"]["pendingPods"]])
}
