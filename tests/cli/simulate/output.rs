//! What is printed, and where.

use super::*;
use crate::support::{bayplan, in_checkout};

#[test]
fn the_seed_alone_decides_the_bytes() {
    let steps = [GROW, "{at: 9m, flakyApi: {for: 5m}}", "{at: 20m, restart: {workload: shop/web}}"];
    let [first, again, other] = [7, 7, 8].map(|seed| play(&steps, &format!("-o json --seed {seed}")).succeeds());
    assert_eq!(first, again);
    let waits = |text: &str| serde_json::from_str::<Value>(text).unwrap()["waitSeconds"].take();
    assert_ne!(waits(&first), waits(&other));
}

#[test]
fn the_controller_logs_only_when_rust_log_asks() {
    let scratch = Scratch::new();
    let logged = Ran::from(scratch.command(SIMULATE).env("RUST_LOG", "bayplan_reconcile=info"));
    let quiet = scratch.run(SIMULATE);
    assert!(logged.stderr.contains("c2") && quiet.stderr.is_empty(), "{logged:?}{quiet:?}");
    assert_eq!(logged.succeeds(), quiet.succeeds());
}

#[test]
fn the_page_plots_both_runs_and_keeps_the_users_text_as_text() {
    let scratch = Scratch::new();
    scratch.write("<b>.yaml", timeline(&[GROW, "{at: 20m, rewriteLabel: {key: team, value: <script>}}"]));
    let page = scratch.run(&format!("{SIMULATE} --versus <b>.yaml -o html")).succeeds();
    assert_eq!(["line first", "line second"].map(|class| page.matches(&format!("\"{class}\"")).count()), [4, 4]);
    assert!(page.contains("Scale shop/web to 6, only in B") && page.contains("team=&lt;script&gt;"), "{page}");
    assert!(!page.contains("<script") && !page.contains("<b>.yaml") && !page.contains("://"), "{page}");
}

#[test]
fn the_example_timelines_fit_the_shop() {
    let files = "-f shop.yaml machines.yaml timelines/day.yaml --versus timelines/outage.yaml";
    let mut command = bayplan();
    command.current_dir(in_checkout("examples")).args([
        "simulate",
        "--for",
        "24h",
        "--pass-period",
        "1h",
        "-o",
        "json",
    ]);
    let day = Ran::from(command.args(["--now", "2026-01-01T00:00:00Z"]).args(files.split(' '))).json();
    assert!(day["lostPods"] == 0 && number(&day["versus"]["lostPods"]) > 0.0, "{}", day["versus"]["lostPods"]);
    assert_eq!(day["final"]["pendingPods"], 0);
}
