//! How close `bayplan simulate` comes to the real control plane, on one timeline. Each seed takes ten minutes.
//!
//! | Variable | Chooses |
//! |---|---|
//! | `BAYPLAN_CALIBRATION_SEEDS` | The seeds, as `1,2,3` |
//! | `BAYPLAN_CALIBRATION_BINARY` | The `bayplan` to measure, in place of the one that cargo built |
//! | `BAYPLAN_CALIBRATION_KEEP` | A folder that keeps each seed's inputs, figures, journal and log |

mod inputs;
mod meter;
mod real;
mod watch;
#[allow(dead_code, clippy::duplicate_mod, reason = "the benchmarks use the rest")]
#[path = "../../bench/workloads.rs"]
mod workloads;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use self::inputs::Inputs;
use crate::control_plane::succeed;

const COST_TOLERANCE: f64 = 0.05;
const EVICTION_TOLERANCE: f64 = 0.3;

/// The totals of one run, under the keys of `bayplan simulate -o json`.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
struct Figures {
    cost: f64,
    evictions: u32,
    launches: u32,
}

impl Figures {
    fn row(&self, seed: u64, side: &str) -> String {
        let Self { cost, evictions, launches } = self;
        format!("seed {seed} {side:<9} ${cost:.4}, {evictions} evictions, {launches} launches")
    }
}

#[test]
#[ignore = "takes half an hour"]
fn the_simulator_is_within_5_percent_of_the_real_cost_and_30_percent_of_the_evictions() {
    let seeds = env::var("BAYPLAN_CALIBRATION_SEEDS").unwrap_or_else(|_| "1,2,3".to_owned());
    let seeds = seeds.split(',').map(|seed| seed.trim().parse().expect("seeds are numbers with commas between"));
    let chosen = |variable| env::var_os(variable).map(PathBuf::from);
    let binary = chosen("BAYPLAN_CALIBRATION_BINARY").unwrap_or_else(|| env!("CARGO_BIN_EXE_bayplan").into());
    let scratch = tempfile::tempdir().unwrap();
    let root = chosen("BAYPLAN_CALIBRATION_KEEP").unwrap_or_else(|| scratch.path().to_owned());

    // The slow half goes first, so that its figures are kept whatever becomes of the other.
    let play = |seed| {
        let (folder, inputs) = (root.join(format!("seed-{seed}")), Inputs::draw(seed));
        inputs.write(&folder.join("inputs"));
        let real = real::play(&binary, &inputs, &folder);
        std::fs::write(folder.join("real.json"), serde_json::to_string(&real).unwrap()).unwrap();
        println!("{}", real.row(seed, "real"));
        (seed, folder, real)
    };
    let played: Vec<_> = seeds.map(play).collect();
    let (real, simulated): (Vec<_>, Vec<_>) =
        played.iter().map(|(seed, folder, real)| (*real, simulate(&binary, *seed, folder))).unzip();

    let gap = |name: &str, figure: fn(&Figures) -> f64| {
        let [real, simulated] = [&real, &simulated].map(|runs| median(runs.iter().map(figure).collect()));
        let gap = if real == simulated { 0.0 } else { simulated / real - 1.0 };
        println!("median {name}: real {real:.4}, simulated {simulated:.4} ({:+.1}%)", gap * 100.0);
        gap.abs()
    };
    let (cost, evictions) = (gap("cost", |run| run.cost), gap("evictions", |run| run.evictions.into()));
    assert!(cost <= COST_TOLERANCE, "the costs are too far apart");
    assert!(evictions <= EVICTION_TOLERANCE, "the evictions are too far apart");
}

fn simulate(binary: &Path, seed: u64, folder: &Path) -> Figures {
    let mut command = Command::new(binary);
    command.args(["simulate", "-o", "json", "--for", &format!("{}s", inputs::END_SECONDS)]);
    command.args(["--seed", &seed.to_string(), "--now", "2026-01-01T12:00:00Z", "-f"]).arg(folder.join("inputs"));
    let report = succeed(&mut command, "");
    std::fs::write(folder.join("simulated.json"), &report).unwrap();
    let figures: Figures = serde_json::from_str(&report).unwrap();
    println!("{}", figures.row(seed, "simulated"));
    figures
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
