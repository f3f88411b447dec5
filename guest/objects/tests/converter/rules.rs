use bayplan_objects::Built;

use crate::support::{Inspect, live};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[test]
fn selector_affinity_and_preferences_become_node_rules() {
    let built = live(&[&format!(
        "Pod a: spec: {{nodeSelector: {{disk: ssd, beta.kubernetes.io/arch: arm64}}, affinity: {{nodeAffinity: {{
            {REQUIRED}: {{nodeSelectorTerms: [{{}},
                {{matchExpressions: [{{key: size, operator: Gt, values: [4]}}, {{key: old, operator: DoesNotExist}}]}},
                {{matchFields: [{{key: metadata.name, operator: In, values: [one]}}]}}]}},
            {PREFERRED}: [{{weight: 30, preference: {{matchExpressions: [{{key: fast, operator: Exists}}]}}}}]}}}}}}"
    )]);
    assert_eq!(
        built.rules("a"),
        [
            "node selector: disk=ssd & kubernetes.io/arch=arm64",
            "node affinity: metadata.name=one | old DoesNotExist & size Gt [4]",
            "node affinity (weight 30): fast Exists",
        ]
    );
}

#[test]
fn a_required_affinity_with_only_an_empty_term_admits_no_node() {
    let built =
        live(&[&format!("Pod a: spec: {{affinity: {{nodeAffinity: {{{REQUIRED}: {{nodeSelectorTerms: [{{}}]}}}}}}}}")]);
    assert!(!built.shape("a").may_run_on(|_| Some("anything"), &[]));
}

/// The pods that the first topology rule of `shop/me` counts.
fn counted(built: &Built) -> String {
    let selector = built.shape("shop/me").topology[0].selector;
    let keys = built.pods.iter().map(|pod| pod.key()).filter(|key| built.group(key).selected_by.contains(&selector));
    keys.collect::<Vec<_>>().join(" ")
}

fn among_others(spec: &str) -> Built {
    live(&[
        "Namespace shop",
        "Namespace bank: metadata: {labels: {tier: gold}}",
        "Pod shop/old: metadata: {labels: {app: web, rev: old}}",
        "Pod shop/db: metadata: {labels: {app: db, rev: new}}",
        "Pod bank/web: metadata: {labels: {app: web}}",
        "Pod lab/web: metadata: {labels: {app: web}}",
        &format!("Pod shop/me: metadata: {{labels: {{app: web, rev: new}}}}, spec: {{{spec}}}"),
    ])
}

#[test]
fn an_affinity_term_counts_the_pods_that_the_scheduler_would() {
    let web = "labelSelector: {matchLabels: {app: web}}";
    let expression = |test| format!("labelSelector: {{matchExpressions: [{{{test}}}]}}");
    for (term, expected) in [
        (web.to_owned(), "shop/me shop/old"),
        (String::new(), ""),
        ("labelSelector: {}".to_owned(), "shop/db shop/me shop/old"),
        (expression("key: rev, operator: Exists"), "shop/db shop/me shop/old"),
        (expression("key: app, operator: NotIn, values: [web]"), "shop/db"),
        (expression("key: app, operator: In, values: [db, web, db]"), "shop/db shop/me shop/old"),
        (format!("{web}, namespaces: [lab]"), "lab/web"),
        (format!("{web}, namespaceSelector: {{}}"), "bank/web lab/web shop/me shop/old"),
        (format!("{web}, namespaces: [lab], namespaceSelector: {{matchLabels: {{tier: gold}}}}"), "bank/web lab/web"),
        (format!("{web}, namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: lab}}}}"), "lab/web"),
        (format!("{web}, matchLabelKeys: [rev, absent]"), "shop/me"),
        (format!("{web}, mismatchLabelKeys: [rev]"), "shop/old"),
    ] {
        let built =
            among_others(&format!("affinity: {{podAntiAffinity: {{{REQUIRED}: [{{topologyKey: rack, {term}}}]}}}}"));
        assert_eq!(counted(&built), expected, "{term}");
    }
}

#[test]
fn a_pod_counts_for_required_affinity_only_if_it_matches_every_term() {
    let built = among_others(&format!(
        "affinity: {{podAffinity: {{{REQUIRED}: [{{topologyKey: rack, labelSelector: {{matchLabels: {{app: web}}}}}},
                                                {{topologyKey: row, labelSelector: {{matchLabels: {{rev: old}}}}}}]}}}}"
    ));
    assert_eq!(counted(&built), "shop/old");
    assert_eq!(built.snapshot.selectors, ["app=web,rev=old in shop"]);
}

#[test]
fn a_spread_counts_its_own_namespace_and_nothing_under_an_empty_selector() {
    for (fields, expected) in [
        ("labelSelector: {matchLabels: {app: web}}", "shop/me shop/old"),
        ("labelSelector: {}, matchLabelKeys: [rev]", "shop/db shop/me"),
        ("labelSelector: {}", ""),
        ("matchLabelKeys: [rev]", ""),
    ] {
        let built = among_others(&format!("topologySpreadConstraints: [{{topologyKey: rack, maxSkew: 1, {fields}}}]"));
        assert_eq!(counted(&built), expected, "{fields}");
    }
}

#[test]
fn topology_rules_keep_their_settings_and_weights() {
    let built = among_others(&format!(
        "topologySpreadConstraints: [
            {{topologyKey: failure-domain.beta.kubernetes.io/zone, maxSkew: 2, whenUnsatisfiable: DoNotSchedule}},
            {{topologyKey: rack, maxSkew: 1, minDomains: 3, whenUnsatisfiable: ScheduleAnyway,
              nodeAffinityPolicy: Ignore, nodeTaintsPolicy: Honor}}],
         affinity: {{podAntiAffinity: {{{PREFERRED}: [{{weight: 7, podAffinityTerm: {{topologyKey: row}}}}]}}}}"
    ));
    let rules = built.shape("shop/me").topology.iter().map(|rule| {
        (&*rule.kind, &*rule.key, rule.weight, rule.max_skew, rule.min_domains, rule.honor_affinity, rule.honor_taints)
    });
    assert_eq!(
        rules.collect::<Vec<_>>(),
        [
            ("spread", "topology.kubernetes.io/zone", 0, 2, 1, true, false),
            ("spread", "rack", 50, 1, 3, false, true),
            ("anti-affinity", "row", 7, 0, 0, false, false),
        ]
    );
}

#[test]
fn a_namespace_selector_warns_of_namespaces_whose_labels_are_unknown() {
    let term = "topologyKey: rack, labelSelector: {}, namespaceSelector: {matchLabels: {tier: gold}}";
    among_others(&format!("affinity: {{podAffinity: {{{REQUIRED}: [{{{term}}}]}}}}"))
        .assert_warns("Namespace lab is not");
}

#[test]
fn newer_fields_are_modelled_or_reported() {
    let built = live(&[
        "Node old: metadata: {labels: {bayplan.dev/pool: stale}}",
        "Node new: status: {declaredFeatures: [RestartAllContainersOnContainerExits]}",
        "Pod gang: spec: {schedulingGroup: {podGroupName: g}}",
        "Pod restarts: spec: {containers: [{restartPolicyRules: [{action: RestartAllContainers}]}]}",
        "Pod shrinks: spec: {nodeName: new, resources: {requests: {cpu: 1}}}, status: {resources: {requests: {cpu: 3}}}",
        "Pod choosy: spec: {tolerations: [{key: sla, operator: Gt, value: '900'}]}",
    ]);
    assert_eq!(built.shape("gang").unmodelled, ["scheduling group PodGroup default/g, which is missing"]);
    let may_run_on = |node: &str| built.shape("restarts").may_run_on(|key| built.node(node).label(key), &[]);
    assert_eq!(["old", "new"].map(may_run_on), [false, true]);
    assert!(built.rules("restarts")[0].contains("bayplan.dev/pool NotIn [stale]"));
    assert_eq!(bayplan_contract::amount(&built.shape("shrinks").requests, "cpu"), 3000);
    let tolerates = |value: &str| {
        let taint = bayplan_contract::Taint {
            key: "sla".into(),
            value: value.into(),
            effect: "NoSchedule".into(),
            added_at: None,
        };
        built.shape("choosy").untolerated(&[taint]).is_none()
    };
    assert_eq!(["950", "900", "high"].map(tolerates), [true, false, false]);
}
