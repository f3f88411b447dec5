//! Where input comes from, and the exit codes.

use std::fs;

use super::*;

#[test]
fn a_folder_gives_its_manifests_at_any_depth_and_other_files_are_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("types.JSON", instance_type("c2", 2, Some(0.1)).to_string()),
        ("apps/web.yml", pod("web", "1").to_string()),
        ("apps/values.yaml", "replicas: 3".to_owned()),
        ("apps/README.md", "# Apps: [".to_owned()),
        (".git/old.yaml", pod("old", "1").to_string()),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let outcome = plan(&["-o", "json", "-f", folder.path().to_str().unwrap()]);
    assert_eq!(placed(&outcome.json()), ["shop/web"]);
    assert!(outcome.stderr.contains("values.yaml:1: kind: missing"), "{}", outcome.stderr);
}

#[test]
fn a_folder_with_no_object_says_what_was_skipped() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("values.yaml"), "replicas: 3").unwrap();
    plan(&["-f", folder.path().to_str().unwrap()]).assert_fails(2, "values.yaml:1: kind: missing");
}

#[test]
fn order_and_repetition_do_not_change_a_byte() {
    let mut objects = vec![instance_type("c2", 2, Some(0.1)), instance_type("c4", 4, Some(0.19))];
    objects.extend([deployment("web", 7, "700m"), deployment("db", 2, "3"), pod("shell", "100m")]);
    let first = plan_objects(&objects, &["-o", "json"]);
    objects.reverse();
    objects.extend(objects.clone());
    assert_eq!(placed(&first.json()).len(), 10);
    assert_eq!(plan_objects(&objects, &["-o", "json"]).stdout, first.stdout);
}

#[test]
fn a_manifest_changes_a_live_workload_without_doubling_its_pods() {
    let mut mailer = deployment("mailer", 5, "250m");
    mailer["metadata"]["namespace"] = "bookings".into();
    let plan = plan_objects(&[mailer], &["-f", "examples/eks-dump.yaml", "-o", "json"]).json();
    let is_new = |pod: &&str| pod.strip_prefix("bookings/mailer-").is_some_and(|index| index.parse::<u32>().is_ok());
    assert_eq!(placed(&plan).into_iter().filter(is_new).count(), 3);
}

#[test]
fn an_unplaced_pod_fails_only_under_strict() {
    let objects = [instance_type("c2", 2, Some(0.1)), pod("big", "64")];
    assert_eq!(plan_objects(&objects, &[]).code, Some(0));
    let strict = plan_objects(&objects, &["--strict"]);
    assert_eq!(strict.code, Some(1));
    assert!(strict.stdout.contains("Unplaced: 1 pod\n  shop/big\n"), "{}", strict.stdout);
}

#[test]
fn bad_input_or_usage_exits_with_2_and_names_the_cause() {
    plan(&[]).assert_fails(2, "--filename");
    plan(&["-f", "no-such-file.yaml"]).assert_fails(2, "cannot read no-such-file.yaml");
    plan(&["-f", "-"]).assert_fails(2, "holds no Kubernetes object");
    plan(&["-f", "-", "--spot-discount", "70"]).assert_fails(2, "such as 0.6 or 60%");
    plan(&["-f", "-", "--context", "prod"]).assert_fails(2, "need --from-cluster");
    plan_objects(&[pod("a", "1"), pod("b", "much")], &[]).assert_fails(2, "stdin:2: Pod shop/b: spec.containers[0]");
    plan_objects(&[pod("a", "1"), pod("a", "2")], &[])
        .assert_fails(2, "stdin:2: Pod shop/a differs from its copy at stdin:1");
    plan_objects(&[deployment("web", 2_000_000_000, "1")], &[])
        .assert_fails(2, "stdin:1: Deployment shop/web: spec.replicas");
}

#[test]
fn a_policy_that_fails_exits_with_3() {
    plan(&["-f", "examples/shop.yaml", "--policy", "LICENSE"]).assert_fails(3, "cannot load LICENSE");
}

#[test]
fn a_recording_is_planned_again_at_its_own_time() {
    use bayplan_contract::{Context, Decisions, Pod, PodGroup, Snapshot};

    let snapshot = Snapshot { groups: vec![PodGroup::default()], pods: vec![Pod::default()], ..Snapshot::default() };
    let rest = json!({
        "digest": "sha256:0", "context": Context { settings: "{}".into(), ..Context::default() }, "snapshot": snapshot,
        "podNames": ["shop/web-0"], "setAside": [], "decisions": Decisions::default(),
    });
    let recording = rest.to_string().replacen('{', r#"{"bayplanRecording":1,"#, 1);
    let replayed = run(bayplan().args(["plan", "-f", "-", "-o", "json"]), &recording).json();
    assert_eq!(replayed["unplaced"][0]["pod"], "shop/web-0");
    run(&mut command(&["-f", "-"]), &recording).assert_fails(2, "carries its own time");
}
