use bayplan_contract::{Choice, amount};
use bayplan_objects::{History, LaunchInFlight, NodeHistory};

use crate::support::{Inspect, built, cluster, live, texts};

const POOL: &str = "Pool main: spec: {template: {metadata: {labels: {team: a}}, spec: {
    taints: [{key: lasting, effect: NoSchedule}], startupTaints: [{key: network, effect: NoSchedule}],
    nodeClassRef: {group: example.com, kind: Class, name: new}}}}";
const GPU: &str = "InstanceType gpu: spec: {capacity: {cpu: 4, nvidia.com/gpu: 1}}";
const YOUNG: &str = "2026-01-01T11:58:00Z";
const OLD: &str = "2026-01-01T11:00:00Z";

fn ours(created: &str, instance_type: &str, rest: &str) -> String {
    format!(
        "Node one: metadata: {{creationTimestamp: '{created}',
            labels: {{bayplan.dev/pool: main, node.kubernetes.io/instance-type: {instance_type}}}}}, {rest}"
    )
}

fn tainted(keys: &str) -> String {
    let taints: Vec<_> = keys.split(' ').map(|key| format!("{{key: {key}, effect: NoSchedule}}")).collect();
    format!("spec: {{taints: [{}]}}", taints.join(", "))
}

fn knowing(node: NodeHistory) -> History {
    History { nodes: [("one".to_owned(), node)].into(), ..History::default() }
}

#[test]
fn taints_that_will_be_shed_are_left_out_only_while_a_node_is_young() {
    let ready = |status| format!("status: {{conditions: [{{type: Ready, status: '{status}'}}]}}");
    let starting = tainted("bayplan.dev/starting lasting network");
    for (created, rest, pod_on, phase, taints) in [
        (YOUNG, starting.clone(), "one", "starting", "lasting"),
        (OLD, starting, "", "running", "bayplan.dev/starting lasting network"),
        (YOUNG, tainted("lasting"), "", "running", "lasting"),
        (YOUNG, ready("False"), "", "starting", ""),
        (YOUNG, ready("False"), "one", "running", "node.kubernetes.io/not-ready"),
        (YOUNG, ready("Unknown"), "", "running", "node.kubernetes.io/unreachable"),
        (OLD, ready("False"), "", "running", "node.kubernetes.io/not-ready"),
        (OLD, "spec: {unschedulable: true}".to_owned(), "", "running", "node.kubernetes.io/unschedulable"),
        (YOUNG, tainted("bayplan.dev/leaving network"), "", "leaving", "bayplan.dev/leaving network"),
        (OLD, tainted("karpenter.sh/disrupted"), "", "leaving", "karpenter.sh/disrupted"),
    ] {
        let built = live(&[POOL, &ours(created, "small", &rest), &format!("Pod a: spec: {{nodeName: '{pod_on}'}}")]);
        let node = built.node("one");
        let keys: Vec<_> = node.taints.iter().map(|taint| taint.key.as_str()).collect();
        assert_eq!((node.phase.as_str(), keys.join(" ").as_str()), (phase, taints), "{created} {rest}");
    }
}

#[test]
fn gpus_that_a_young_node_has_yet_to_report_count_as_coming() {
    for (created, phase, gpus) in [(YOUNG, "starting", 1), (OLD, "running", 0)] {
        let built = live(&[POOL, GPU, &ours(created, "gpu", "status: {allocatable: {cpu: 3, nvidia.com/gpu: 0}}")]);
        let node = built.node("one");
        let amounts =
            [&node.allocatable, &node.capacity].map(|each| (amount(each, "cpu"), amount(each, "nvidia.com/gpu")));
        assert_eq!((node.phase.as_str(), amounts), (phase, [(3000, gpus); 2]));
    }
}

#[test]
fn a_node_is_priced_by_its_type_zone_and_capacity_type() {
    for (labels, price) in [
        ("topology.kubernetes.io/zone: b", Some(0.2)),
        ("failure-domain.beta.kubernetes.io/zone: b", Some(0.2)),
        ("topology.kubernetes.io/zone: elsewhere", Some(0.1)),
        ("karpenter.sh/capacity-type: spot", Some(0.03)),
        ("eks.amazonaws.com/capacityType: SPOT", Some(0.03)),
        ("karpenter.sh/capacity-type: reserved", Some(0.0)),
    ] {
        let built =
            live(&[&format!("Node one: metadata: {{labels: {{node.kubernetes.io/instance-type: small, {labels}}}}}")]);
        let node = built.node("one");
        assert_eq!(
            (node.price, node.pool.as_deref(), node.label("kubernetes.io/hostname")),
            (price, None, Some("one"))
        );
    }
}

#[test]
fn annotations_protect_a_node_and_show_its_drift() {
    for (annotations, protected, drifted) in [
        ("karpenter.sh/do-not-disrupt: true", Some("is marked do-not-disrupt"), false),
        ("cluster-autoscaler.kubernetes.io/scale-down-disabled: true", Some("is marked scale-down-disabled"), false),
        ("bayplan.dev/node-class: example.com/Class/new", None, false),
        ("bayplan.dev/node-class: example.com/Class/old", None, true),
    ] {
        let node =
            format!("Node one: metadata: {{labels: {{bayplan.dev/pool: main}}, annotations: {{{annotations}}}}}");
        let built = live(&[POOL, &node]);
        assert_eq!((built.node("one").protected.as_deref(), built.node("one").drift.is_some()), (protected, drifted));
    }
}

#[test]
fn history_adds_what_a_node_does_not_say() {
    let cluster = cluster(&[POOL, &format!("Node one: {}", tainted("lasting network"))]);
    let history = NodeHistory {
        pool: Some("main".into()),
        instance_type: Some("small".into()),
        starting: true,
        pods_changed_at: Some(5),
        taints_seen_at: [(("lasting".into(), "NoSchedule".into()), 7)].into(),
        protected: Some("is backing off".into()),
        ..NodeHistory::default()
    };
    let starting = built(&cluster, &knowing(history));
    let node = starting.node("one");
    assert_eq!((&*node.phase, node.label("bayplan.dev/pool"), node.price), ("starting", Some("main"), Some(0.1)));
    assert_eq!((node.pods_changed_at, node.protected.as_deref()), (Some(5), Some("is backing off")));
    assert_eq!(node.taints.iter().map(|taint| taint.added_at).collect::<Vec<_>>(), [Some(7)]);
    assert_eq!(
        built(&cluster, &knowing(NodeHistory { leaving: true, ..NodeHistory::default() })).node("one").phase,
        "leaving"
    );
}

#[test]
fn a_launch_in_flight_is_a_node_with_its_pods_nominated() {
    let choice = Choice { instance_type: "small".into(), zone: "b".into(), capacity_type: "on-demand".into() };
    let launch = |name: &str| LaunchInFlight {
        name: name.into(),
        pool: Some("main".into()),
        choice: choice.clone(),
        ..LaunchInFlight::default()
    };
    let history = History {
        launches: vec![launch("one"), launch("coming")],
        nominations: [("a", "coming"), ("b", "one"), ("c", "coming"), ("d", "gone")]
            .map(|(pod, node)| (format!("default/{pod}"), node.to_owned()))
            .into(),
        unavailable: [choice.clone()].into(),
        ..History::default()
    };
    let built =
        built(&cluster(&[POOL, "Node one", "Pod a", "Pod b", "Pod c: spec: {nodeName: one}", "Pod d"]), &history);
    let phases = built.snapshot.nodes.iter().map(|node| (&*node.name, &*node.phase));
    assert_eq!(phases.collect::<Vec<_>>(), [("coming", "launching"), ("one", "running")]);
    assert_eq!(["a", "b", "c", "d"].map(|pod| built.pod(pod).nominated), [Some(0), Some(1), Some(0), None]);
    let node = built.node("coming");
    let keys = ["team", "topology.kubernetes.io/zone", "kubernetes.io/arch", "kubernetes.io/hostname"];
    assert_eq!(keys.map(|key| node.label(key).unwrap()), ["a", "b", "amd64", "coming"]);
    assert_eq!((texts(&node.taints), node.price), (vec!["lasting:NoSchedule".to_owned()], Some(0.2)));
    assert_eq!((amount(&node.allocatable, "cpu"), amount(&node.capacity, "cpu")), (2000, 2000));
    let available = built.snapshot.instance_types[0].offerings.iter().map(|each| (&*each.zone, each.available));
    assert_eq!(available.collect::<Vec<_>>(), [("a", true), ("a", true), ("b", false)]);
}

#[test]
fn a_node_of_ours_tells_what_evicting_its_pods_would_disturb() {
    let pod = |name: &str, kind: &str, owner: &str, meta: &str, rest: &str| {
        let owner =
            format!("ownerReferences: [{{apiVersion: apps/v1, kind: {kind}, name: {owner}, controller: true}}]");
        format!("Pod {name}: metadata: {{{owner}, {meta}}}, {rest}")
    };
    let (here, revision) = ("spec: {nodeName: one}", |hash, at| {
        format!("labels: {{pod-template-hash: {hash}}}, creationTimestamp: '{at}'")
    });
    let built = live(&[
        POOL,
        &ours(OLD, "small", ""),
        &pod("web-1", "ReplicaSet", "web-a", &revision("a", OLD), "spec: {nodeName: one, priority: 67108864}"),
        &pod("web-2", "ReplicaSet", "web-b", &revision("b", YOUNG), ""),
        &pod(
            "db-0",
            "StatefulSet",
            "db",
            "annotations: {controller.kubernetes.io/pod-deletion-cost: '-67108864'}",
            here,
        ),
        &pod("job", "Job", "job", "", &format!("{here}, status: {{startTime: '{OLD}'}}")),
        &pod("logs", "DaemonSet", "logs", "", "spec: {nodeName: one, priority: 2000001000}"),
    ]);
    let (burden, time) =
        (built.node("one").burden(), |text: &str| text.parse::<jiff::Timestamp>().unwrap().as_millisecond());
    assert_eq!((burden.extra_weight, burden.only_replicas, burden.stateful), (1.5, 1, 1));
    assert_eq!((burden.jobs_started_at, burden.rolled_at), (vec![time(OLD)], Some(time(YOUNG))));
}
