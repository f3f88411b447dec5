//! Timelines that are played on a real control plane and measured from outside: against the simulator, and against
//! Karpenter.

mod calibration;
mod curve;
mod duel;
mod inputs;
mod karpenter;
mod meter;
mod paper;
mod play;
mod watch;
#[allow(dead_code, clippy::duplicate_mod, reason = "the benchmarks use the rest")]
#[path = "../../bench/workloads.rs"]
mod workloads;

use std::env;
use std::path::PathBuf;

/// The words of an environment variable, which has commas between them.
fn chosen(variable: &str, default: &str) -> Vec<String> {
    env::var(variable).as_deref().unwrap_or(default).split(',').map(|word| word.trim().to_owned()).collect()
}

/// `BAYPLAN_LIVE_SEEDS`.
fn seeds() -> Vec<u64> {
    chosen("BAYPLAN_LIVE_SEEDS", "1,2,3").iter().map(|seed| seed.parse().expect("a seed is a number")).collect()
}

/// `BAYPLAN_LIVE_BINARY`, or the `bayplan` that cargo built.
fn binary() -> PathBuf {
    env::var_os("BAYPLAN_LIVE_BINARY").map_or_else(|| env!("CARGO_BIN_EXE_bayplan").into(), PathBuf::from)
}

/// The folder that keeps each run's inputs, figures, journal and log: in `BAYPLAN_LIVE_KEEP`, or in `target/tmp`.
fn kept(name: &str) -> PathBuf {
    env::var_os("BAYPLAN_LIVE_KEEP").map_or_else(|| env!("CARGO_TARGET_TMPDIR").into(), PathBuf::from).join(name)
}
