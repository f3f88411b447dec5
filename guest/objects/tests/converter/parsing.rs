use std::sync::Arc;

use bayplan_objects::{Kind, Object, Quantity, Selector, parse_duration};

use crate::support::{Inspect, cluster, live, owned_by, parse};

fn pod(line: &str) -> Arc<bayplan_objects::Pod> {
    let Ok(Object::Pod(pod)) = parse(line) else { panic!("{:?}", parse(line)) };
    pod
}

#[test]
fn quantities_are_exact_and_round_up() {
    for (text, millicores, units) in [
        ("0", 0, 0),
        ("-0", 0, 0),
        ("250m", 250, 1),
        ("0.1", 100, 1),
        (".5", 500, 1),
        ("5.", 5000, 5),
        ("+2", 2000, 2),
        ("1n", 1, 1),
        ("1500u", 2, 1),
        ("1e3", 1_000_000, 1000),
        ("12E-1", 1200, 2),
        ("1E", i64::MAX, 1_000_000_000_000_000_000),
        ("1.5Gi", 1_610_612_736_000, 1_610_612_736),
        ("0.1Ki", 102_400, 103),
        ("4294967296001m", 4_294_967_296_001, 4_294_967_297),
        ("1.00000000000000000000000000000000000000000000001", 1001, 2),
        ("0.0000000000000000008673617379884035472059622406959533691406250Ei", 1000, 1),
        ("1e-2000000000", 1, 1),
        ("0e2000000000", 0, 0),
        ("1e2000000000", i64::MAX, i64::MAX),
        ("8Ei", i64::MAX, i64::MAX),
    ] {
        let quantity: Quantity = text.parse().unwrap();
        assert_eq!((quantity.amount("cpu"), quantity.amount("memory")), (millicores, units), "{text}");
    }
    for text in ["", ".", "Gi", "1GB", "1K", "1gi", "1 Gi", "1.2.3", "1e", "1e1.5", "-1", "--1", "0x10", "١"] {
        assert!(text.parse::<Quantity>().is_err(), "{text}");
    }
}

#[test]
fn durations_are_read_as_go_reads_them() {
    for (text, milliseconds) in [("0", 0), ("30s", 30_000), ("1h30m", 5_400_000), ("1.5h", 5_400_000), ("1us", 1)] {
        assert_eq!(parse_duration(text), Ok(milliseconds), "{text}");
    }
    assert_eq!(parse_duration("30m1h30m"), Ok(7_200_000));
    for forever in ["9999999h".to_owned(), format!("{}h", "9".repeat(60))] {
        assert_eq!(parse_duration(&forever), Ok(i64::MAX));
    }
    for text in ["", "5", "1d", "h", "-1s", "1h 30m", "1..5s", "1h30", "5M", "1h.h", "١h"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}

#[test]
fn selectors_are_read_as_kubectl_reads_them() {
    let labels = [("app", "web"), ("size", "4")].map(|(key, value)| (key.to_owned(), value.to_owned()));
    for (text, matches) in [
        ("", true),
        ("app=web, size == 4", true),
        ("app!=web", false),
        ("tier!=web", true),
        ("app in (api, web),!tier", true),
        ("app notin (api,web)", false),
        ("size,size>3,size<5", true),
        ("app=", false),
    ] {
        assert_eq!(text.parse::<Selector>().unwrap().matches(&labels), matches, "{text}");
    }
    for text in ["=web", "app=a b", "app in web", "app in (web", "!app=web", "app,", "size>big", "app like (a)"] {
        assert!(text.parse::<Selector>().is_err(), "{text}");
    }
}

#[test]
fn a_kind_is_known_by_its_group_and_name() {
    assert_eq!(Kind::of("policy/v1beta1", "PodDisruptionBudget"), Some(Kind::PodDisruptionBudget));
    assert_eq!(Kind::of("karpenter.sh/v1", "NodePool"), Some(Kind::NodePool));
    for (api_version, kind) in [("v1", "Secret"), ("longhorn.io/v1", "Node"), ("batch.volcano.sh/v1alpha1", "Job")] {
        assert_eq!(Kind::of(api_version, kind), None);
    }
}

#[test]
fn numbers_booleans_and_nulls_pass_for_what_was_meant() {
    let loose = pod("Pod a: metadata: {labels: {version: 2, canary: true, empty: null}, annotations: null, creationTimestamp: null},
        spec: {containers: [{resources: {requests: {cpu: 0.5, memory: 1000}, limits: null}, ports: null}], priority: '7',
               hostNetwork: 'false', affinity: null, tolerations: [{key: spot, value: true, tolerationSeconds: 30.0}]},
        status: {conditions: [{type: Ready, status: true}]}");
    let exact = pod("Pod a: metadata: {labels: {version: '2', canary: 'true', empty: ''}},
        spec: {containers: [{resources: {requests: {cpu: 500m, memory: 1k}}}], priority: 7,
               tolerations: [{key: spot, value: 'true', tolerationSeconds: 30}]},
        status: {conditions: [{type: Ready, status: 'True'}]}");
    assert_eq!(loose, exact);
}

#[test]
fn secrets_and_commands_are_never_kept() {
    let object = parse(
        "Pod a: metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2, team: shop}},
        spec: {containers: [{command: [hunter2], args: [hunter2], env: [{name: KEY, value: hunter2}]}],
               volumes: [{name: key, secret: {secretName: hunter2}}]},
        status: {containerStatuses: [{state: {terminated: {reason: Error, message: hunter2}}}]}",
    );
    let kept = format!("{object:?}");
    assert!(kept.contains("shop") && !kept.contains("hunter2"), "{kept}");
}

#[test]
fn errors_name_the_field_and_the_cause() {
    let requirement = |text| format!("Pool a: spec: {{template: {{spec: {{requirements: [{{key: a, {text}}}]}}}}}}");
    let budget = |text| format!("Pool a: spec: {{disruption: {{budgets: [{{{text}}}]}}}}");
    let offerings = |text| format!("InstanceType a: spec: {{capacity: {{cpu: 1}}, offerings: [{text}]}}");
    for (line, start) in [
        (
            "Pod a: spec: {containers: [{}, {resources: {requests: {memory: 1GB}}}]}",
            "spec.containers[1].resources.requests.memory: `1GB` is not a quantity",
        ),
        ("Pod a: spec: {containers: {name: a}}", "spec.containers: invalid type: a map, expected a list"),
        ("Pod a: spec: [1]", "spec: invalid type: a list, expected a map"),
        ("Node a: metadata: {creationTimestamp: yesterday}", "metadata.creationTimestamp: `yesterday` is not a time"),
        (
            "Deployment a: spec: {replicas: -1}",
            "spec.replicas: invalid value: integer `-1`, expected a whole number from 0",
        ),
        ("Deployment a: spec: {replicas: many}", "spec.replicas: invalid type: a string, expected a whole number"),
        (
            "Deployment a: spec: {selector: {matchExpressions: [{operator: Gt}]}}",
            "spec.selector: unknown operator `Gt`",
        ),
        (
            "Pod a: spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
                {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Notin}]}]}}}}",
            "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0]\
             .matchExpressions[0].operator: unknown operator `Notin`; did you mean `NotIn`?",
        ),
        ("PodDisruptionBudget a: spec: {minAvailable: 150%}", "spec.minAvailable: `150%` is neither"),
        ("Pool a: spec: {limts: {}}", "spec.limts: unknown field `limts`; did you mean `limits`?"),
        ("Pool a: sepc: {}", "sepc: unknown field `sepc`; did you mean `spec`?"),
        (
            "Pool a: spec: {requirements: []}",
            "spec.requirements: unknown field `requirements`; expected one of template",
        ),
        (
            "Pool a: spec: {template: {spec: {expireAfter: 30d}}}",
            "spec.template.spec.expireAfter: `30d` is not a duration",
        ),
        (
            "Pool a: spec: {template: {spec: {taints: [{key: a}]}}}",
            "spec.template.spec.taints[0]: missing field `effect`",
        ),
        ("Pool a: spec: {replicas: 3, minNodes: 1}", "spec.minNodes: a pool with replicas has that many nodes"),
        ("Pool a: spec: {replicas: 5001}", "spec.replicas: it must be at most 5000"),
        ("Commitment a: spec: {hourlyCost: 0}", "spec.hourlyCost: it must be above 0"),
        (
            "Commitment a: spec: {hourlyCost: 1, requirement: []}",
            "spec.requirement: unknown field `requirement`; did you mean",
        ),
        (
            "Commitment a: spec: {hourlyCost: 1, requirements: [{key: topology.gke.io/zone, operator: Exists}]}",
            "spec.requirements[0].key: it must be a label of instance types",
        ),
        (&requirement("operator: In"), "spec.template.spec.requirements[0].values: In needs"),
        (&requirement("operator: Gt, values: [a]"), "spec.template.spec.requirements[0].values: a comparison"),
        (&requirement("operator: In, values: [a], minValues: 2"), "spec.template.spec.requirements[0].minValues"),
        (
            &budget("reasons: [Drift]"),
            "spec.disruption.budgets[0].reasons: unknown reason `Drift`; did you mean `Drifted`?",
        ),
        (&budget("schedule: '@daily'"), "spec.disruption.budgets[0].schedule: a schedule needs a duration"),
        (&budget("schedule: often, duration: 1h"), "spec.disruption.budgets[0].schedule: `often` is not a cron"),
        ("InstanceType a: metadata: {lables: {}}", "metadata.lables: unknown field `lables`; did you mean `labels`?"),
        ("InstanceType a", "spec.capacity: it is missing"),
        (
            "InstanceType a: spec: {capacity: {cpus: 1}}",
            "spec.capacity.cpus: unknown resource `cpus`; did you mean `cpu`?",
        ),
        ("InstanceType a: spec: {capacity: {nodes: 2}}", "spec.capacity.nodes: unknown resource `nodes`"),
        (
            "Pool a: spec: {template: {spec: {taints: [{key: '', effect: NoSchedule}]}}}",
            "spec.template.spec.taints[0].key: a taint needs a key",
        ),
        ("Pool a: spec: {limits: {node: 1}}", "spec.limits.node: unknown resource `node`; did you mean `nodes`?"),
        (&offerings("{price: -1}"), "spec.offerings[0].price: a price must be"),
        (&offerings("{capacityType: ondemand}"), "spec.offerings[0].capacityType: unknown capacity type"),
        (&offerings("{zone: a}, {zone: a}"), "spec.offerings[1]: an earlier offering"),
    ] {
        let error = parse(line).expect_err(line).to_string();
        assert!(error.starts_with(start) && !error.contains(" at line "), "{error}");
    }
    assert_eq!(Object::from_json(Kind::Pod, "{}").unwrap_err().path, "metadata.name");
    assert!(Object::from_json(Kind::Pod, r#"{"metadata": {"name": "a"}} trailing"#).is_err());
}

#[test]
fn only_our_own_kinds_refuse_unknown_fields() {
    parse("NodePool a: spec: {template: {spec: {somethingNew: 1}}}").unwrap();
    parse("Pool a: metadata: {managedFields: [{a: b}], finalizers: [a], uid: a}, status: {anything: 1}").unwrap();
}

#[test]
fn a_clone_of_the_store_is_unaffected_by_later_changes() {
    let mut cluster = cluster(&["Pod a", "Pod shop/a", "Node shop/a"]);
    let before = cluster.clone();
    let replaced = cluster.insert(parse("Pod a: spec: {nodeName: a}").unwrap());
    assert_eq!(replaced, before.get(Kind::Pod, "default/a"));
    assert!(cluster.remove(Kind::Pod, "shop/a").is_some());
    assert_eq!((cluster.keys(Kind::Pod), cluster.keys(Kind::Node)), (vec!["default/a"], vec!["a"]));
    assert_eq!((before.count(Kind::Pod), before.pods().get("default/a").unwrap().node.as_str()), (2, ""));
}

#[test]
fn the_store_shares_what_pods_have_in_common_and_lets_go_of_it() {
    let mut cluster = cluster(&["Pod a: metadata: {labels: {app: web}}", "Pod b: metadata: {labels: {app: web}}"]);
    let labels = |key| Arc::downgrade(&cluster.pods().get(key).unwrap().meta.labels);
    let shared = labels("default/a");
    assert!(shared.ptr_eq(&labels("default/b")));
    for version in 0..200 {
        cluster.insert(
            parse(&format!("Pod {}: metadata: {{labels: {{v: {version}}}}}", ["a", "b"][version % 2])).unwrap(),
        );
    }
    assert!(shared.upgrade().is_none());
}

#[test]
fn a_pods_state_has_its_status_and_gates() {
    let state = pod(&format!(
        "Pod a: metadata: {{uid: u, deletionTimestamp: '1970-01-01T00:00:02Z', {}}}, spec: {{schedulingGates: [{{name: quota}}]}},
         status: {{phase: Pending, podIP: 10.0.0.1, nominatedNodeName: one,
                  initContainerStatuses: [{{name: setup, state: {{terminated: {{reason: Completed}}}}}}],
                  containerStatuses: [{{name: main, restartCount: 3, state: {{waiting: {{reason: Pull, message: why}}}}}}]}}",
        owned_by("Job", "j")
    ))
    .state();
    assert_eq!(
        [&state.owner_kind, &state.phase, &state.ip, &state.nominated_node],
        ["Job", "Pending", "10.0.0.1", "one"]
    );
    assert_eq!((state.deleted_at, state.gates), (Some(2000), vec!["quota".to_owned()]));
    let containers = state.containers.iter().map(|each| (each.init, each.restarts, &*each.state, &*each.reason));
    assert_eq!(containers.collect::<Vec<_>>(), [(true, 0, "terminated", "Completed"), (false, 3, "waiting", "Pull")]);
}

#[test]
fn a_recreated_pod_is_like_the_one_that_it_replaces() {
    let likeness = |name: &str, owner: &str, spec: &str| {
        pod(&format!("Pod {name}: metadata: {{{}}}, spec: {{{spec}}}", owned_by(owner, "web"))).likeness()
    };
    let bound = "nodeName: one, volumes: [{name: kube-api-access-abcde, projected: {}}]";
    assert_eq!(likeness("a", "ReplicaSet", bound), likeness("b", "ReplicaSet", ""));
    assert_ne!(likeness("a", "ReplicaSet", ""), likeness("a", "ReplicaSet", "priority: 1"));
    assert_ne!(likeness("a", "StatefulSet", ""), likeness("b", "StatefulSet", ""));
}

#[test]
fn an_instance_types_overhead_comes_off_its_capacity() {
    let built = live(&[
        "InstanceType big: spec: {capacity: {cpu: 4, memory: 1Gi}, overhead: {cpu: 100m, memory: 2Gi}}",
        "Pool a",
    ]);
    let big = &built.snapshot.instance_types[0];
    assert_eq!(big.allocatable, [("cpu".into(), 3900), ("memory".into(), 0), ("pods".into(), 110)]);
    assert_eq!(big.labels, [("node.kubernetes.io/instance-type".into(), "big".into())]);
    assert_eq!((built.prices.list, built.pool("a").requirements.len()), (None, 0));
}
