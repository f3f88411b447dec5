//! What steps do to the figures.

use super::*;

#[test]
fn without_a_timeline_the_pods_wait_for_one_node_which_is_billed_from_its_boot() {
    let ran = Scratch::new().run(&format!("{SIMULATE} -o json"));
    assert_eq!(ran.stderr, "");
    let run = ran.json();
    assert_eq!(json!([run["launches"], run["evictions"], run["violations"]]), json!([1, 0, []]));
    assert_eq!(ending(&run), json!([1, 0.1, 0]));
    assert!((0.047..0.05).contains(&number(&run["cost"])), "{}", run["cost"]);
    let [median, p95] = ["median", "p95"].map(|key| number(&run["waitSeconds"][key]));
    assert!(36.0 < median && median <= p95 && p95 < 120.0, "{median} {p95}");
}

#[test]
fn timing_sets_how_long_pods_wait() {
    let (scratch, slow) = (Scratch::new(), timeline(&[]) + "  timing: {boot: 5m}\n");
    let run = scratch.write("day.yaml", slow).run(&format!("{SIMULATE} -f day.yaml -o json")).json();
    assert!(number(&run["waitSeconds"]["median"]) > 240.0, "{}", run["waitSeconds"]);
}

#[test]
fn a_workload_that_grows_gets_nodes_and_one_that_is_deleted_gives_them_back() {
    assert_eq!(ending(&play(&[GROW], "-o json").json()), json!([3, 0.3, 0]));
    let deleted = play(&["{at: 10m, delete: {object: Deployment/shop/web}}"], "-o json").json();
    assert_eq!(ending(&deleted), json!([0, 0.0, 0]));
}

#[test]
fn repeating_steps_show_in_the_samples_until_their_last_time() {
    let up = "{at: 5m, every: 10m, until: 15m, scale: {workload: shop/web, replicas: 6}}";
    let run = play(&[up, "{at: 9m, every: 10m, scale: {workload: shop/web, replicas: 0}}"], "-o json").json();
    let samples = run["samples"].as_array().unwrap();
    let nodes_at = |minute: f64| {
        number(&samples.iter().find(|sample| number(&sample["atSeconds"]) >= minute * 60.0).unwrap()["nodes"])
    };
    assert_eq!([4.0, 8.0, 18.0, 28.0].map(nodes_at), [1.0, 3.0, 3.0, 0.0]);
}

#[test]
fn pods_that_a_stock_out_or_a_cap_leaves_waiting_are_shown_and_fail_a_strict_run() {
    let sold_out = play(&["{at: 5m, stockOut: {zone: a, for: 1h}}", GROW], "--strict");
    assert!(sold_out.code == Some(1) && sold_out.stdout.contains("Still waiting: 4 pods"), "{sold_out:?}");
    let capped = play(&[GROW], "--max-hourly-cost 0.25 -o json").json();
    assert_eq!(ending(&capped), json!([2, 0.2, 2]));
    assert!(capped["final"]["pending"][0]["pod"].as_str().unwrap().starts_with("shop/web-"), "{}", capped["final"]);
}
