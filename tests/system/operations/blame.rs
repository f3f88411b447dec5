//! Whether a failed pass is the policy's fault or its input's.

use std::path::Path;

use serde_json::json;

use super::policy_objects::{judged, policy};
use super::{cluster, run, settles_at, stays_at, wait_for_event, wait_until_serving};
use crate::control_plane::{ControlPlane, Running};
use crate::support::guests::Guest;

/// Returns once the policy with these settings has made a sound pass, and is on record for it.
fn serve(cluster: &ControlPlane, source: &Path, alternatives: u32) {
    let settings = json!({"planner": {"alternatives": alternatives}});
    cluster.apply_objects([policy("main", json!({"source": source, "settings": settings}))]);
    judged(cluster, "main", "Serving");
}

fn rollbacks(running: &Running) -> f64 {
    running.metric("bayplan_policy_swaps_total{result=\"rolled-back\"}")
}

#[test]
fn an_input_that_fails_the_earlier_policy_too_rolls_nothing_back_even_after_a_restart() {
    let cluster = cluster();
    let [earlier, wanted] = ["earlier", "wanted"].map(|note| Guest::trapping_from(3).noted(note));
    cluster.apply_objects([policy("main", json!({"source": earlier.write(cluster.path(""), "earlier.wasm")}))]);
    let mut running = run(&cluster, &["--no-leader-election"]);
    judged(&cluster, "main", "Serving");
    serve(&cluster, &wanted.write(cluster.path(""), "wanted.wasm"), 1);

    cluster.scale("web", 3);
    wait_for_event(&cluster, "PassFailed", "the budget is negative");
    let status = judged(&cluster, "main", "Failed");
    assert_eq!(status["digest"], wanted.digest());
    assert!(status["lastError"].as_str().unwrap().contains("the budget is negative"), "{status}");
    assert_eq!([rollbacks(&running), running.metric("bayplan_policy_ready")], [0.0; 2]);

    running.kill();
    let running = run(&cluster, &["--no-leader-election"]);
    running.wait_for_log("no earlier policy does better");
    cluster.scale("web", 0);
    assert_eq!(judged(&cluster, "main", "Serving")["digest"], wanted.digest());
    assert_eq!(rollbacks(&running), 0.0);
}

#[test]
fn a_component_that_fails_after_many_changes_of_settings_gives_way_to_the_last_good_one() {
    let cluster = cluster();
    let (good, late) = (Guest::builtin().noted("good"), Guest::trapping_from(3));
    let file = good.write(cluster.path(""), "good.wasm");
    cluster.apply_objects([policy("main", json!({"source": file}))]);
    let mut running = run(&cluster, &["--no-leader-election"]);
    judged(&cluster, "main", "Serving");
    let source = late.write(cluster.path(""), "late.wasm");
    (0..5).for_each(|alternatives| serve(&cluster, &source, alternatives));

    // The good component is now only in the API server.
    running.kill();
    std::fs::remove_file(file).unwrap();
    let running = run(&cluster, &["--no-leader-election"]);
    wait_until_serving(&running, &late.digest());
    cluster.scale("web", 3);
    assert_eq!(judged(&cluster, "main", "RolledBack")["digest"], good.digest());
    settles_at(&cluster, 3);
    stays_at(&cluster, 3);
    assert_eq!(rollbacks(&running), 1.0);
}
