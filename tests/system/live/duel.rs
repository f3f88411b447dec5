//! Bayplan against Karpenter over time. `docs/benchmarks.md` has the method and the variables.

use std::sync::Mutex;
use std::time::Duration;

use serde_json::json;

use super::curve::{self, Point};
use super::inputs::{Inputs, Pacing};
use super::meter::Phase;
use super::play::{self, Side};
use super::{binary, chosen, kept, paper, seeds};

const PACING: Pacing = Pacing { wave_gap: 40, ends: [840, 1560, 2280] };
const MOST_CPUS: i64 = 192;
/// Karpenter can rest for five minutes and then consolidate again.
const SETTLED_AFTER_SECONDS: f64 = 330.0;
/// Between the starts of runs that share the machine, so that their bursts do not coincide.
const STAGGER: Duration = Duration::from_secs(170);
const CAUTIONS: [f64; 5] = [0.0, 0.5, 1.0, 2.0, 3.0];
const SIDES: [&str; 3] = ["bayplan", "WhenEmptyOrUnderutilized", "Balanced"];

#[test]
#[ignore = "takes hours, and needs Karpenter: run `make duel`"]
fn bayplan_against_karpenter() {
    let workloads = chosen("BAYPLAN_DUEL_WORKLOADS", "services,gpu");
    let mut runs = Vec::new();
    for (workload, seed) in workloads.iter().flat_map(|it| seeds().into_iter().map(move |seed| (it, seed))) {
        let sides = chosen("BAYPLAN_DUEL_SIDES", &SIDES.join(","));
        runs.extend(sides.into_iter().filter(|side| !side.is_empty()).map(|side| (workload, seed, side)));
    }
    let lanes: u32 = chosen("BAYPLAN_DUEL_LANES", "6")[0].parse().expect("lanes are a number");
    let runs = Mutex::new(runs.into_iter());
    let next = || runs.lock().unwrap().next();
    std::thread::scope(|scope| {
        for lane in 0..lanes {
            let Some(first) = next() else { break };
            scope.spawn(move || {
                std::thread::sleep(STAGGER * lane);
                for (workload, seed, side) in [first].into_iter().chain(std::iter::from_fn(next)) {
                    run(workload, seed, &side);
                }
            });
        }
    });
    workloads.iter().for_each(|workload| report(workload));
}

fn folder(workload: &str, seed: u64, side: &str) -> std::path::PathBuf {
    kept("duel").join(format!("{workload}-{seed}-{side}"))
}

fn run(workload: &str, seed: u64, side: &str) {
    let (inputs, binary) = (Inputs::draw(workload, seed, MOST_CPUS, PACING), binary());
    let contender = if side == SIDES[0] { Side::Bayplan(&binary) } else { Side::Karpenter(side) };
    play::play(contender, &inputs, &folder(workload, seed, side));
}

/// The sums over one side's phases.
struct Total {
    cost: f64,
    evictions: f64,
    wait: f64,
}

fn row(name: &str, phases: &[Phase]) -> Total {
    let sum = |figure: fn(&Phase) -> f64| phases.iter().map(figure).sum::<f64>();
    let mut waits: Vec<f64> = phases.iter().flat_map(|phase| phase.waits.clone()).collect();
    waits.sort_by(f64::total_cmp);
    let (cost, evictions) = (sum(|it| it.cost), sum(|it| it.evictions.into()));
    let (launches, dearer) = (sum(|it| it.launches.into()), sum(|it| it.dearer_moves.into()));
    let wait = waits[(waits.len() * 95).div_ceil(100) - 1];
    let settled = phases.iter().filter(|phase| phase.quiet_seconds >= SETTLED_AFTER_SECONDS).count();
    println!(
        "| {name} | ${cost:.2} | {evictions} | {launches} | {wait:.1} s | {settled} of {} | {dearer} |",
        phases.len()
    );
    Total { cost, evictions, wait }
}

/// Prints the sides whose runs are all in the folder, from this run or an earlier one.
fn report(workload: &str) {
    println!("\n| {workload} | Bill | Evictions | Launches | p95 wait | Phases settled | Dearer moves |");
    let total = |side: &str| {
        let runs: Option<Vec<_>> =
            seeds().into_iter().map(|seed| play::recall(&folder(workload, seed, side))).collect();
        Some(row(side, &runs?.concat()))
    };
    let [Some(ours), Some(default), Some(balanced)] = SIDES.map(total) else { return };
    let inputs: Vec<_> =
        seeds().into_iter().map(|seed| (seed, Inputs::draw(workload, seed, MOST_CPUS, PACING))).collect();
    let ideal: f64 = inputs.iter().map(|(_, inputs)| paper::ideal_bill(&binary(), inputs)).sum();
    println!("A first plan at every moment: ${ideal:.2}");
    for (side, theirs) in SIDES[1..].iter().zip([&default, &balanced]) {
        let (cost, evictions, wait) =
            (ours.cost / theirs.cost, ours.evictions / theirs.evictions, ours.wait / theirs.wait);
        println!(
            "Against {side}: bill {cost:.3} (goal 0.90), evictions {evictions:.2} (0.6), p95 wait {wait:.2} (1.25)"
        );
    }

    let simulated = |caution: f64| {
        let run =
            |(seed, inputs): &(u64, Inputs)| paper::simulate(&binary(), inputs, *seed, &json!({"caution": caution}));
        let runs: Vec<_> = inputs.iter().map(run).collect();
        let (cost, evictions) =
            (runs.iter().map(|it| it.cost).sum(), runs.iter().map(|it| f64::from(it.evictions)).sum());
        println!("Simulated at caution {caution}: ${cost:.2}, {evictions} evictions");
        Point { label: caution.to_string(), evictions, cost }
    };
    let live = [("Bayplan", ours), ("Karpenter", default), ("Karpenter, Balanced", balanced)]
        .map(|(label, Total { cost, evictions, .. })| Point { label: label.to_owned(), evictions, cost });
    let plot = kept("duel").join(format!("{workload}.svg"));
    std::fs::write(&plot, curve::svg(&CAUTIONS.map(simulated), &live, ideal)).unwrap();
    println!("The plot is {}", plot.display());
}
