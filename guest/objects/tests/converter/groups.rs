use std::collections::BTreeSet;

use bayplan_objects::{History, Options, Scope, build};

use crate::support::{Inspect, built, cluster, live, options, owned_by};

#[test]
fn names_owners_and_labels_that_nothing_selects_split_no_group() {
    let pod = |name: &str, node: &str| {
        format!(
            "Pod {name}: metadata: {{uid: {name}, labels: {{app: web, team: {name}}}, annotations: {{note: {name}, same: x}}, {}}},
             spec: {{nodeName: '{node}', containers: [{{name: {name}, resources: {{requests: {{cpu: 1}}}}}}]}}",
            owned_by("ReplicaSet", name)
        )
    };
    let cluster = cluster(&["Node one", &pod("a", ""), &pod("b", "one")]);
    let groups = built(&cluster, &History::default()).snapshot.groups;
    assert_eq!(groups.len(), 1);
    assert_eq!(groups[0].labels, [("app".into(), "web".into())]);
    assert_eq!(groups[0].annotations, [("same".into(), "x".into())]);

    for (key, count) in [("team", 2), ("note", 2), ("app", 1)] {
        let options = Options { group_by: vec![key.into()], ..options() };
        assert_eq!(
            build(&cluster, &options, &History::default(), &BTreeSet::new()).snapshot.groups.len(),
            count,
            "{key}"
        );
    }
}

#[test]
fn each_protection_has_its_reason() {
    let (owned, daemon) = (owned_by("ReplicaSet", "web"), owned_by("DaemonSet", "agent"));
    let evict = |value| format!("annotations: {{cluster-autoscaler.kubernetes.io/safe-to-evict: {value}}}");
    let keep = "annotations: {karpenter.sh/do-not-disrupt: true}";
    let claims = "resourceClaims: [{name: gpu}]";
    for (metadata, spec, reason) in [
        (owned.clone(), "", None),
        (String::new(), "", Some("has no controller")),
        (keep.to_owned(), "", Some("has no controller")),
        (evict(true), "", None),
        (format!("{owned}, {keep}"), "", Some("is marked do-not-disrupt")),
        (format!("{owned}, {}", evict(false)), "", Some("is marked not safe to evict")),
        (format!("{owned}, labels: {{a: x}}"), "", None),
        (format!("{owned}, labels: {{a: x, b: x}}"), "", Some("is under more than one disruption budget")),
        (owned.clone(), claims, Some("has resource claim gpu, whose template is missing")),
        (format!("{daemon}, labels: {{a: x, b: x}}"), claims, None),
        (format!("{daemon}, {keep}"), "", Some("is marked do-not-disrupt")),
        ("annotations: {kubernetes.io/config.mirror: x}".to_owned(), "", None),
    ] {
        let cluster = cluster(&[
            "Node one",
            "PodDisruptionBudget a: spec: {selector: {matchLabels: {a: x}}}",
            "PodDisruptionBudget b: spec: {selector: {matchLabels: {b: x}}}",
            "PodDisruptionBudget nothing",
            "PodDisruptionBudget other/all: spec: {selector: {}}",
            &format!("Pod p: metadata: {{{metadata}}}, spec: {{nodeName: one, {spec}}}"),
        ]);
        assert_eq!(built(&cluster, &History::default()).group("p").protected.as_deref(), reason, "{metadata}");
        assert_eq!(cluster.protection(cluster.pods().get("default/p").unwrap(), 0).as_deref(), reason, "{metadata}");
    }
}

#[test]
fn a_budget_allows_what_its_status_says_or_else_what_its_pods_would() {
    let ready = "status: {conditions: [{type: Ready, status: 'True'}]}";
    let pods = ["a", "b", "c", "d"].map(|name| format!("Pod {name}: spec: {{nodeName: one}}, {ready}"));
    let status = |allowed, healthy| {
        format!(
            "status: {{observedGeneration: 1, disruptionsAllowed: {allowed}, currentHealthy: {healthy}, desiredHealthy: 3}}"
        )
    };
    // Four of five pods are healthy.
    for (spec, rest, expected) in [
        ("minAvailable: 2", String::new(), (2, true)),
        ("minAvailable: 50%", String::new(), (1, true)),
        ("maxUnavailable: 1", String::new(), (0, true)),
        ("maxUnavailable: 25%", String::new(), (1, true)),
        ("maxUnavailable: 0", String::new(), (0, false)),
        ("maxUnavailable: 0, unhealthyPodEvictionPolicy: AlwaysAllow", String::new(), (0, true)),
        ("minAvailable: 1", "status: {disruptionsAllowed: 0}".to_owned(), (3, true)),
        ("minAvailable: 1", "metadata: {uid: u}, status: {disruptionsAllowed: 0}".to_owned(), (0, false)),
        ("minAvailable: 1", status(7, 10), (7, true)),
        ("minAvailable: 1", status(0, 2), (0, false)),
        ("minAvailable: 1", format!("metadata: {{generation: 2}}, {}", status(7, 10)), (0, true)),
    ] {
        let budget = format!("PodDisruptionBudget all: spec: {{selector: {{}}, {spec}}}, {rest}");
        let built = live(&["Node one", "Pod e", &pods[0], &pods[1], &pods[2], &pods[3], &budget]);
        let record = &built.snapshot.disruption_budgets[0];
        assert_eq!((record.allowed, record.unready_evictable), expected, "{budget}");
        assert_eq!(built.group("a").disruption_budgets, [0]);
    }
}

#[test]
fn finished_set_aside_and_homeless_pods_are_left_out() {
    let cluster = cluster(&[
        "Node one",
        "Pod aside",
        "Pod done: spec: {nodeName: one}, status: {phase: Succeeded}",
        "Pod homeless: spec: {nodeName: gone}",
        "Pod leaving: metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}, spec: {nodeName: one}",
        "Pod preempting: status: {nominatedNodeName: one}",
    ]);
    let built = build(&cluster, &options(), &History::default(), &["default/aside".to_owned()].into());
    assert_eq!(built.pods.iter().map(|pod| &pod.meta.name).collect::<Vec<_>>(), ["leaving", "preempting"]);
    assert_eq!((built.pod("leaving").terminating, built.pod("preempting").nominated), (true, Some(0)));
    built.assert_warns("Node gone is not in the input");
}

#[test]
fn a_pod_outside_the_scope_asks_for_nothing_and_is_not_evicted() {
    let pod = |key, team, node| {
        format!(
            "Pod {key}: metadata: {{labels: {{team: {team}}}, {}}}, spec: {{nodeName: '{node}'}}",
            owned_by("Job", "j")
        )
    };
    let pods =
        [pod("shop/in", "a", ""), pod("shop/out", "b", ""), pod("lab/out", "a", ""), pod("lab/bound", "a", "one")];
    let cluster = cluster(&["Node one", &pods[0], &pods[1], &pods[2], &pods[3]]);
    let scope = Scope { namespaces: ["shop".to_owned()].into(), selector: "team=a".parse().unwrap() };
    assert_eq!(cluster.waiting_pods(&scope).map(|(key, _)| key).collect::<Vec<_>>(), ["shop/in"]);
    let built = built(&cluster, &History { scope, ..History::default() });
    assert_eq!(built.waiting(), ["in"]);
    assert_eq!(built.group("lab/bound").protected.as_deref(), Some("is outside the autoscaler's scope"));
}
