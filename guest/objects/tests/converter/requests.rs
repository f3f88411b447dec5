use bayplan_contract::amount;

use crate::support::{Inspect, live, offline, owned_by};

fn asks(cpu: &str) -> String {
    format!("resources: {{requests: {{cpu: {cpu}}}}}")
}

#[test]
fn effective_requests_are_what_the_scheduler_counts() {
    let (one, two, four) = (asks("1"), asks("2"), asks("4"));
    let sidecar = format!("{{restartPolicy: Always, {two}}}");
    let limited = "resources: {limits: {cpu: 8}}";
    for (spec, millicores) in [
        (format!("containers: [{{{one}}}, {{{two}}}]"), 3000),
        (format!("containers: [{{{limited}}}]"), 8000),
        ("containers: [{resources: {requests: {cpu: 0}, limits: {cpu: 8}}}]".to_owned(), 0),
        (format!("containers: [{{{one}}}], initContainers: [{{{four}}}, {{{two}}}]"), 4000),
        (format!("containers: [{{{one}}}], initContainers: [{sidecar}, {{{four}}}]"), 6000),
        (format!("containers: [{{{one}}}], initContainers: [{{{four}}}, {sidecar}]"), 4000),
        (format!("containers: [{{{four}}}], initContainers: [{sidecar}, {sidecar}]"), 8000),
        (format!("containers: [{{{one}}}], initContainers: [{{{four}}}], overhead: {{cpu: 250m}}"), 4250),
        (format!("containers: [{{{one}}}], {four}, overhead: {{cpu: 250m}}"), 4250),
        (format!("containers: [{{}}], {limited}"), 8000),
        (format!("containers: [{{{one}}}], {limited}"), 1000),
        (format!("containers: [{{{0}}}, {{{0}}}]", asks("8E")), i64::MAX),
    ] {
        let built = live(&[&format!("Pod a: spec: {{{spec}}}")]);
        assert_eq!(amount(&built.shape("a").requests, "cpu"), millicores, "{spec}");
    }
}

#[test]
fn only_totals_are_rounded_and_every_pod_takes_a_slot() {
    let container = "{resources: {requests: {memory: 500m, hugepages-2Mi: 2Mi}, limits: {example.com/widget: 1}}}";
    let built = live(&[&format!("Pod a: spec: {{containers: [{container}, {container}]}}")]);
    let expected = [("example.com/widget", 2), ("hugepages-2Mi", 4 << 20), ("memory", 1), ("pods", 1)];
    assert_eq!(built.shape("a").requests, expected.map(|(name, amount)| (name.to_owned(), amount)));
}

#[test]
fn a_pod_in_resize_holds_the_most_of_what_it_asks_and_has() {
    let infeasible = "{type: PodResizePending, status: 'True', reason: Infeasible}";
    for (asked, has, granted, condition, millicores) in
        [("1", "2", 1, "", 2000), ("3", "2", 2, "", 3000), ("1", "2", 4, "", 4000), ("64", "2", 2, infeasible, 2000)]
    {
        let (asked, has) = (asks(asked), asks(has));
        let pod = format!(
            "Pod a: spec: {{nodeName: one, containers: [{{name: main, {asked}}}]}}, status: {{conditions: [{condition}],
             containerStatuses: [{{name: main, {has}, allocatedResources: {{cpu: {granted}}}}}]}}"
        );
        assert_eq!(amount(&live(&["Node one", &pod]).shape("a").requests, "cpu"), millicores, "{pod}");
    }
}

#[test]
fn a_limit_range_fills_in_manifests_of_its_own_namespace_only() {
    let built = offline(&[
        "LimitRange shop/defaults: spec: {limits: [{type: Pod, max: {cpu: 9}},
            {type: Container, defaultRequest: {cpu: 100m}, default: {cpu: 1, memory: 64Mi}}]}",
        "Pod shop/bare: spec: {containers: [{}]}",
        "Pod shop/limited: spec: {containers: [{resources: {limits: {cpu: 2}}}]}",
        "Pod shop/admitted: metadata: {uid: u}, spec: {containers: [{}]}",
        "Pod shop-two/bare: spec: {containers: [{}]}",
    ]);
    let requests = |pod| ["cpu", "memory"].map(|name| amount(&built.shape(pod).requests, name));
    assert_eq!(
        ["shop/bare", "shop/limited", "shop/admitted", "shop-two/bare"].map(requests),
        [[100, 64 << 20], [2000, 64 << 20], [0, 0], [0, 0]]
    );
}

#[test]
fn manifests_get_their_runtime_class_priority_and_default_tolerations() {
    let built = offline(&[
        "RuntimeClass safe: overhead: {podFixed: {cpu: 250m}},
            scheduling: {nodeSelector: {runtime: safe}, tolerations: [{key: safe, operator: Exists}]}",
        "PriorityClass usual: value: 5, globalDefault: true",
        "PriorityClass high: value: 100",
        "Pod a: spec: {runtimeClassName: safe, priorityClassName: high}",
        "Pod b: spec: {tolerations: [{operator: Exists}]}",
        "Pod c: spec: {priorityClassName: system-node-critical}",
        "Pod d: spec: {priorityClassName: absent, runtimeClassName: absent}",
    ]);
    assert_eq!(["a", "b", "c", "d"].map(|pod| built.shape(pod).priority), [100, 5, 2_000_001_000, 0]);
    assert_eq!(amount(&built.shape("a").requests, "cpu"), 250);
    assert_eq!(built.rules("a"), ["node selector: runtime=safe"]);
    let tolerations = |pod| Vec::from_iter(built.shape(pod).tolerations.iter().map(|each| (&*each.key, each.seconds)));
    assert_eq!(
        tolerations("a"),
        [("safe", None), ("node.kubernetes.io/not-ready", Some(300)), ("node.kubernetes.io/unreachable", Some(300))]
    );
    assert_eq!(tolerations("b"), [("", None)]);
    built.assert_warns("PriorityClass absent is not in the input");
    built.assert_warns("RuntimeClass absent is not in the input");
}

#[test]
fn host_ports_are_those_of_lasting_containers_and_all_on_the_hosts_network() {
    let built = live(&[
        "Pod a: spec: {containers: [{ports: [{containerPort: 1}, {containerPort: 2, hostPort: 80, hostIP: 0.0.0.0}]}],
            initContainers: [{ports: [{hostPort: 81}]},
                             {restartPolicy: Always, ports: [{hostPort: 53, protocol: UDP, hostIP: 127.0.0.1}]}]}",
        "Pod b: spec: {hostNetwork: true, containers: [{ports: [{containerPort: 9100}]}]}",
    ]);
    let ports =
        |pod| Vec::from_iter(built.shape(pod).host_ports.iter().map(|each| (&*each.ip, &*each.protocol, each.port)));
    assert_eq!(ports("a"), [("", "TCP", 80), ("127.0.0.1", "UDP", 53)]);
    assert_eq!(ports("b"), [("", "TCP", 9100)]);
}

#[test]
fn a_daemon_set_is_admitted_and_tolerates_a_nodes_troubles_even_in_a_live_cluster() {
    let built = live(&[
        "LimitRange defaults: spec: {limits: [{type: Container, defaultRequest: {cpu: 100m}}]}",
        "DaemonSet agent: spec: {template: {spec: {hostNetwork: true, containers: [{}],
            tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]}}}",
    ]);
    let shape = &built.snapshot.daemon_sets[0].shape;
    assert_eq!(amount(&shape.requests, "cpu"), 100);
    assert!(shape.tolerations.iter().all(|each| each.seconds.is_none()));
    let keys = shape.tolerations.iter().map(|each| each.key.trim_start_matches("node.kubernetes.io/"));
    assert_eq!(
        keys.collect::<Vec<_>>().join(" "),
        "not-ready unreachable disk-pressure memory-pressure pid-pressure unschedulable network-unavailable"
    );
}

#[test]
fn a_daemon_set_that_is_not_in_the_input_is_inferred_from_its_newest_pod() {
    let pod = |node: &str, created: &str, cpu: &str| {
        format!(
            "Pod agent-{node}: metadata: {{creationTimestamp: '{created}-01-01T00:00:00Z', {}}}, spec: {{containers: [{{{}}}], {}
             affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms:
                [{{matchFields: [{{key: metadata.name, operator: In, values: [{node}]}}]}}]}}}}}}}}",
            owned_by("DaemonSet", "agent"),
            asks(cpu),
            if node == "b" { "nodeName: b," } else { "" }
        )
    };
    let built =
        live(&["Node a", "Node b", "Node c", &pod("a", "2020", "1"), &pod("b", "2025", "2"), &pod("c", "2021", "1")]);
    let daemon_set = &built.snapshot.daemon_sets[0];
    assert_eq!((&*daemon_set.name, amount(&daemon_set.shape.requests, "cpu")), ("default/agent", 2000));
    assert_eq!(daemon_set.shape.node_rules, []);
    built.assert_warns("DaemonSet default/agent is not in the input");
    // The affinity that ties each pod to its node becomes a nomination, and splits no group.
    assert_eq!(built.pod("agent-a").group, built.pod("agent-c").group);
    let group = built.group("agent-c");
    assert_eq!((built.pod("agent-c").nominated, group.node_bound, group.daemon_set), (Some(2), true, Some(0)));
}

#[test]
fn a_pod_that_is_far_too_large_is_unmodelled_and_still_holds_its_room() {
    let many = |item: fn(usize) -> String| Vec::from_iter((0..101).map(item)).join(", ");
    let resources = many(|index| format!("example.com/r{index}: 1"));
    let terms = many(|index| format!("{{topologyKey: k{index}}}"));
    let built = live(&[
        &format!("Pod wide: spec: {{containers: [{{resources: {{requests: {{cpu: 1, {resources}}}}}}}]}}"),
        &format!(
            "Pod picky: spec: {{affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{terms}]}}}}}}"
        ),
    ]);
    assert_eq!(built.shape("wide").requests, [("cpu".to_owned(), 1000), ("pods".to_owned(), 1)]);
    assert_eq!(built.shape("wide").unmodelled, ["more than 100 kinds of resource"]);
    assert_eq!(built.shape("picky").unmodelled, ["more than 100 pod affinity terms and spread constraints"]);
    assert_eq!(built.shape("picky").topology, []);
}
