//! `bayplan catalog`.

mod import;
mod list;
mod region;

use std::path::Path;

use serde_json::Value;

use crate::plan::{self, Run};
use crate::support::bayplan;

/// Runs `bayplan` in a folder, with arguments that have no spaces in them.
fn run(folder: &Path, arguments: &str) -> Run {
    plan::run(bayplan().current_dir(folder).args(arguments.split_whitespace()), "")
}

#[track_caller]
fn items(outcome: &Run) -> Vec<Value> {
    outcome.json()["items"].as_array().unwrap().clone()
}
