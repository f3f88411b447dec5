//! How close `bayplan simulate` comes to the real control plane, on one timeline. Each seed takes ten minutes.

use std::path::Path;
use std::process::Command;

use serde::Deserialize;

use super::inputs::{Inputs, Pacing};
use super::play::{Side, play};
use super::{binary, kept, seeds};
use crate::control_plane::succeed;

const PACING: Pacing = Pacing { wave_gap: 30, ends: [240, 390, 540] };
const MOST_CPUS: i64 = 64;
const COST_TOLERANCE: f64 = 0.05;
const EVICTION_TOLERANCE: f64 = 0.3;

/// The totals of one run, under the keys of `bayplan simulate -o json`.
#[derive(Clone, Copy, Deserialize)]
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
    let binary = binary();
    // The slow half goes first, so that its figures are kept whatever becomes of the other.
    let play = |seed| {
        let folder = kept("calibration").join(format!("seed-{seed}"));
        let phases = play(Side::Bayplan(&binary), &Inputs::draw("services", seed, MOST_CPUS, PACING), &folder);
        let real = Figures {
            cost: phases.iter().map(|phase| phase.cost).sum(),
            evictions: phases.iter().map(|phase| phase.evictions).sum(),
            launches: phases.iter().map(|phase| phase.launches).sum(),
        };
        println!("{}", real.row(seed, "real"));
        (seed, folder, real)
    };
    let played: Vec<_> = seeds().into_iter().map(play).collect();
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
    command.args(["simulate", "-o", "json", "--for", &format!("{}s", PACING.ends[2])]);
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
