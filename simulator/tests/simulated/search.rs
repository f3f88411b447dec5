//! Looks for broken invariants in random clusters, timelines and faults.
//!
//! `BAYPLAN_SEEDS=17` replays one seed and prints all that happens, and `BAYPLAN_SEEDS=0..10000` searches further.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use bayplan_simulator::{Invariant, Outcome, Scenario, Violation};

use crate::build::HOUR;
use crate::native::run;
use crate::random::draw;
use crate::random_capacity;

type Draw = fn(u64) -> Scenario;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("BAYPLAN_SEEDS") else { return 0..300 };
    let number = |text: &str| text.parse::<u64>().expect("BAYPLAN_SEEDS is a seed, or FROM..TO");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to))
}

/// Each seed's outcome, in order.
fn run_all(draw: Draw, seeds: Range<u64>) -> Vec<(u64, Outcome)> {
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let ours = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < seeds.end);
        let run_one =
            |seed| std::panic::catch_unwind(|| run(&draw(seed))).unwrap_or_else(|_| panic!("seed {seed} panics"));
        ours.map(|seed| (seed, Outcome { waits: Vec::new(), samples: Vec::new(), ..run_one(seed) })).collect::<Vec<_>>()
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut outcomes: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    outcomes.sort_by_key(|(seed, _)| *seed);
    outcomes
}

/// Prints the scenario, and has every event of its run printed.
fn narrate(draw: Draw, seed: u64) {
    let Scenario { timing, settings, steps, .. } = draw(seed);
    println!("{timing:?}\n{:?}, join timeout {} s", settings.caps, settings.join_timeout / 1000);
    steps.iter().for_each(|step| println!("{step:?}"));
    let events = tracing_subscriber::fmt().with_env_filter("bayplan_simulator=trace").with_ansi(false);
    events.without_time().with_level(false).with_target(false).try_init().ok();
}

#[test]
fn random_runs_hold_the_invariants() {
    search(draw);
}

#[test]
fn random_runs_with_all_kinds_of_capacity_hold_them_too() {
    search(random_capacity::draw);
}

fn search(draw: Draw) {
    if seeds().count() == 1 {
        narrate(draw, seeds().start);
    }
    let outcomes = run_all(draw, seeds());
    let days = (outcomes.len() as i64 * draw(0).duration) as f64 / (24 * HOUR) as f64;
    let faults: u32 = outcomes.iter().map(|(_, outcome)| outcome.faults).sum();
    println!("{} seeds, {days:.0} simulated days, {faults} faults", outcomes.len());
    let mut broken = BTreeMap::<Invariant, Vec<(u64, &Violation)>>::new();
    for (seed, outcome) in &outcomes {
        outcome.violations.iter().for_each(|each| broken.entry(each.invariant).or_default().push((*seed, each)));
    }
    for (invariant, violations) in &broken {
        println!("\n{} seeds break this: {}", violations.len(), invariant.promise());
        violations.iter().take(10).for_each(|(seed, violation)| println!("  seed {seed}: {violation}"));
        println!("  The first came after:\n    {}", violations[0].1.trace.join("\n    "));
    }
    assert!(broken.is_empty(), "replay one with BAYPLAN_SEEDS");
}

#[test]
fn a_seed_replays_its_run_exactly() {
    for seed in 0..5 {
        assert_eq!(run(&draw(seed)), run(&draw(seed)), "seed {seed}");
    }
    let other_chances = Scenario { seed: 1, ..draw(0) };
    assert_ne!(run(&draw(0)), run(&other_chances));
}
