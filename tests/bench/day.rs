//! Times `bayplan simulate` on a day of web services, through the built-in component.

use std::f64::consts::TAU;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::workloads::{self, App};

const HOUR_SECONDS: u32 = 3600;
const DAY_SECONDS: u32 = 24 * HOUR_SECONDS;

#[derive(Deserialize)]
struct Totals {
    cost: f64,
    evictions: u32,
    launches: u32,
    passes: u32,
    violations: Vec<Value>,
}

/// The share of its pods that each Deployment has: half at midnight, and all at noon.
fn load(hour: u32) -> f64 {
    0.75 - 0.25 * (TAU * f64::from(hour) / 24.0).cos()
}

fn write_day(path: &Path, pods: usize, seed: u64) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    let pods = workloads::services(&mut rng, pods);
    let apps = App::all_of(&pods);
    let scalings = (1..24).flat_map(|hour| apps.iter().map(move |app| app.scale_step(hour * HOUR_SECONDS, load(hour))));
    let restarts = apps.iter().map(|app| app.restart_step(rng.u32(HOUR_SECONDS..DAY_SECONDS - HOUR_SECONDS)));
    let timeline = workloads::timeline("day", json!({"steps": scalings.chain(restarts).collect::<Value>()}));
    workloads::write_input(path, apps.iter().map(|app| app.deployment(load(0))).chain([timeline]))
}

/// The figures in a sentence. The time is that of the whole process.
pub(crate) fn measure(folder: &Path, pods: usize, seed: u64) -> Result<String> {
    let input = folder.join(format!("day-{pods}.json"));
    write_day(&input, pods, seed)?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_bayplan"));
    command.args(["simulate", "--for", "24h", "--now", "2030-01-01T00:00:00Z", "-o", "json"]);
    command.args(["--seed", &seed.to_string(), "-f"]).arg(&input).stderr(Stdio::inherit());

    let started = Instant::now();
    let output = command.output()?;
    let seconds = started.elapsed().as_secs_f64();
    ensure!(output.status.success(), "bayplan simulate failed");
    let Totals { cost, evictions, launches, passes, violations } = serde_json::from_slice(&output.stdout)?;
    Ok(format!(
        "A day of {pods} pods takes {seconds:.1} s, {:.0} times as fast as real time, in {passes} passes. \
         It costs ${cost:.2}, with {launches} launches, {evictions} evictions and {} broken invariants.",
        f64::from(DAY_SECONDS) / seconds,
        violations.len()
    ))
}
