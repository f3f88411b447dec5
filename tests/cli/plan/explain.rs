//! `--explain`.

use super::savings::{budget, eight_quarter_full_nodes};
use super::*;
use crate::support::guests::Guest;

fn explain(name: &str) -> Run {
    let mut gated = pod("gated", "1");
    gated["spec"]["schedulingGates"] = json!([{"name": "quota"}]);
    let mut twin = pod("big", "1");
    twin["metadata"]["namespace"] = "lab".into();
    let types = [instance_type("c2", 2, Some(0.1)), instance_type("c4", 4, Some(0.25))];
    plan_objects(
        &[&types[..], &[deployment("web", 2, "1"), pod("big", "64"), gated, twin]].concat(),
        &["--explain", name],
    )
}

#[test]
fn a_pod_is_found_by_its_name_or_its_workloads() {
    let answer = explain("shop/web-0").stdout;
    assert!(answer.starts_with("pod shop/web-0\n") && answer.contains("c2") && answer.contains("c4"), "{answer}");
    for name in ["web-0", "pod/web-0", "shop/web"] {
        assert_eq!(explain(name).stdout, answer);
    }
}

#[test]
fn unplaced_pods_set_aside_pods_and_launches_each_get_an_answer() {
    for (name, expected) in [("shop/big", "64"), ("gated", "gate"), ("default-1", "A new on-demand c2 in a")] {
        let answer = explain(name).stdout;
        assert!(answer.lines().skip(1).any(|line| line.contains(expected)), "{answer}");
    }
}

#[test]
fn a_name_that_is_unknown_or_ambiguous_is_refused() {
    explain("wbe-0").assert_fails(2, "did you mean shop/web-0?");
    explain("big").assert_fails(2, "could be lab/big or shop/big");
}

#[test]
fn the_pods_that_protect_a_node_are_named() {
    let mut objects = eight_quarter_full_nodes(Some(0.2));
    objects.extend((0..7).map(|index| {
        let mut bare = pod(&format!("bare-{index}"), "0");
        bare["spec"]["nodeName"] = "n0".into();
        bare
    }));
    let answer = plan_objects(&objects, &["--explain", "n0"]).stdout;
    assert!(answer.contains("Its pod shop/bare-0 has no controller.") && answer.contains("by 2 more pods"), "{answer}");
    assert!(!answer.contains("on-n0"), "{answer}");

    objects.push(budget(0));
    let answer = plan_objects(&objects, &["--explain", "n1"]).stdout;
    assert!(answer.contains("Its pod shop/on-n1 is under disruption budget shop/all"), "{answer}");
}

#[test]
fn a_node_without_its_domain_is_suggested_in_full() {
    plan(&["-f", "examples/eks-dump.yaml", "--explain", "ip-10-42-77-3"])
        .assert_fails(2, "did you mean ip-10-42-77-3.eu-west-1.compute.internal?");
}

#[test]
fn a_move_that_the_guard_refused_is_not_explained_as_if_it_were_made() {
    let folder = tempfile::tempdir().unwrap();
    let policy = Guest::buying(1, "default", "c9", "a").write(&folder, "policy.wasm");
    let objects = [instance_type("c2", 2, Some(0.1)), pod("web", "1")];
    let answer = plan_objects(&objects, &["--policy", policy.to_str().unwrap(), "--explain", "web"]).stdout;
    assert!(answer.contains("The guard refused the policy's move: ") && answer.contains("c9"), "{answer}");
}
