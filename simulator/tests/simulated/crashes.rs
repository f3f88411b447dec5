//! A controller that stops anywhere leaves nothing behind, and buys nothing twice.

use bayplan_simulator::{Action, Scenario};

use crate::build::*;
use crate::native::run_soundly;

#[test]
fn a_crash_between_any_two_calls_of_a_launch_or_a_drain_ends_with_the_same_fleet() {
    let manifests = cluster(&[deployment("web", 0, 900), workload("DaemonSet", "logs", 0, 100)]);
    for seed in 0..200 {
        // The moment moves through the launch and then the drain, and the seed chooses the call.
        let moment = i64::try_from(seed).unwrap() % 50 * 1500;
        let steps = vec![
            (MINUTE, Action::Scale("default/web".into(), 2)),
            (MINUTE + moment, Action::CrashController(20 * SECOND)),
            (10 * MINUTE, drift(pool("default"))),
            (10 * MINUTE + moment, Action::LoseLease),
        ];
        let outcome = run_soundly(&Scenario { seed, ..scenario(&manifests, steps, 30 * MINUTE) });
        assert_eq!((types(&outcome), outcome.launches, evictions(&outcome)), (vec!["c2"], 2, 2), "seed {seed}");
    }
}

#[test]
fn lost_replies_and_an_outage_buy_nothing_twice() {
    for seed in 0..50 {
        let steps = vec![
            (0, Action::FlakyApi(10 * MINUTE)),
            (0, Action::FlakyCloud(10 * MINUTE)),
            (20 * SECOND, Action::ApiOutage(MINUTE)),
        ];
        let manifests = cluster(&[one_to_a_node(deployment("web", 6, 1500))]);
        let outcome = run_soundly(&Scenario { seed, ..scenario(&manifests, steps, 20 * MINUTE) });
        assert_eq!((outcome.launches, outcome.fleet.len(), outcome.pending.len()), (6, 6, 0), "seed {seed}");
    }
}
