//! How close `bayplan simulate` comes to the real control plane, on one timeline. Each seed takes ten minutes.

use serde_json::json;

use super::inputs::{Inputs, Pacing};
use super::paper::{self, Figures};
use super::play::{Side, play};
use super::{binary, kept, seeds};

const PACING: Pacing = Pacing { wave_gap: 30, ends: [240, 390, 540] };
const MOST_CPUS: i64 = 64;
const COST_TOLERANCE: f64 = 0.05;
const EVICTION_TOLERANCE: f64 = 0.3;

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
    let both = |seed| {
        let inputs = Inputs::draw("services", seed, MOST_CPUS, PACING);
        let phases = play(Side::Bayplan(&binary), &inputs, &kept("calibration").join(format!("seed-{seed}")));
        let real = Figures {
            cost: phases.iter().map(|phase| phase.cost).sum(),
            evictions: phases.iter().map(|phase| phase.evictions).sum(),
            launches: phases.iter().map(|phase| phase.launches).sum(),
        };
        let simulated = paper::simulate(&binary, &inputs, seed, &json!({}));
        println!("{}\n{}", real.row(seed, "real"), simulated.row(seed, "simulated"));
        (real, simulated)
    };
    let (real, simulated): (Vec<_>, Vec<_>) = seeds().into_iter().map(both).unzip();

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

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
