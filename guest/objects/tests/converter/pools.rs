use std::collections::BTreeSet;

use bayplan_contract::{InstanceType, OfferedLabels, amount, lookup};
use bayplan_objects::{Built, History, Object, Options, Pool, build};

use crate::support::{Inspect, NOW, bare_cluster, built, cluster, live, offline, options, parse, prepared, texts};

fn requiring(kind: &str, requirements: &str) -> String {
    format!("{kind} main: spec: {{template: {{spec: {{requirements: [{requirements}]}}}}}}")
}

#[test]
fn a_pool_has_its_settings_or_the_defaults() {
    let built = live(&[
        "Pool plain",
        "NodePool theirs",
        "Pool tuned: spec: {weight: 10, limits: {cpu: 100, nodes: 5},
            template: {spec: {expireAfter: 2h, requirements: [{key: kubernetes.io/arch, operator: Exists, minValues: 2}]}},
            disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: Never}}",
    ]);
    let settings = ["plain", "theirs", "tuned"].map(|name| built.pool(name));
    assert_eq!(
        settings.map(|pool| (pool.weight, &*pool.consolidation, pool.consolidate_after, pool.expire_after)),
        [
            (0, "WhenEmptyOrUnderutilized", Some(0), None),
            (0, "WhenEmptyOrUnderutilized", Some(0), Some(720 * 3_600_000)),
            (10, "WhenEmpty", None, Some(7_200_000)),
        ]
    );
    assert_eq!(built.pool("tuned").limits, [("cpu".into(), 100_000), ("nodes".into(), 5)]);
    assert_eq!(built.pool("tuned").min_values, [("kubernetes.io/arch".into(), 2)]);
    assert_eq!(lookup(&built.pool("theirs").labels, "karpenter.sh/nodepool"), Some("theirs"));
}

#[test]
fn only_labels_of_the_pools_own_become_choices() {
    let pool = requiring(
        "Pool",
        "{key: team, operator: In, values: [b, a, c]}, {key: team, operator: NotIn, values: [c]},
         {key: tenant, operator: Exists}, {key: optional, operator: NotIn, values: [x]},
         {key: kubernetes.io/arch, operator: In, values: [amd64]},
         {key: topology.ebs.csi.aws.com/zone, operator: In, values: [a]},
         {key: karpenter.k8s.aws/instance-size, operator: NotIn, values: [metal]},
         {key: karpenter.k8s.aws/instance-local-nvme, operator: Gt, values: [100]}",
    );
    let built = live(&[&pool, "Pod a: spec: {nodeSelector: {tenant: acme}}"]);
    let choices = built.pool("main").label_choices.iter().map(|(key, values)| format!("{key}: {}", values.join(" ")));
    assert_eq!(choices.collect::<Vec<_>>(), ["team: b a", "tenant: acme main"]);
    assert_eq!(built.warnings.len(), 2);
    built.assert_warns("pool main excludes by the label karpenter.k8s.aws/instance-size");
    built.assert_warns("pool main requires the label karpenter.k8s.aws/instance-local-nvme, which no instance type");
}

#[test]
fn budgets_round_up_follow_their_schedules_and_are_net_of_leaving_nodes() {
    let mut nodes =
        Vec::from_iter((0..11).map(|index| format!("Node n{index}: metadata: {{labels: {{bayplan.dev/pool: main}}}}")));
    nodes[0].push_str(", spec: {taints: [{key: bayplan.dev/leaving, effect: NoSchedule}]}");
    let allowed = |budgets: &str, minutes: i64| {
        let pool = format!("Pool main: spec: {{disruption: {{budgets: {budgets}}}}}");
        let cluster = cluster(&Vec::from_iter(nodes.iter().chain([&pool]).map(String::as_str)));
        let options = Options { now: NOW + minutes * 60_000, ..options() };
        let built = build(&cluster, &options, &History::default(), &BTreeSet::new());
        Vec::from_iter(built.pool("main").budgets.iter().map(|each| format!("{}{:?}", each.allowed, each.causes)))
    };
    assert_eq!(allowed("null", 0), ["1[]"]);
    assert_eq!(allowed("[]", 0), [""; 0]);
    assert_eq!(allowed("[{nodes: 50%}, {nodes: 0, reasons: [Drifted]}]", 0), ["5[]", r#"0["Drifted"]"#]);
    let working_hours = "[{nodes: 3, schedule: '0 9 * * mon-fri', duration: 8h}]";
    for (minutes, in_force) in [(-181, 0), (-180, 1), (0, 1), (299, 1), (300, 0), (24 * 60, 1), (48 * 60, 0)] {
        assert_eq!(allowed(working_hours, minutes).len(), in_force, "{minutes} minutes from Thursday noon");
    }
    assert_eq!(allowed("[{nodes: 3, schedule: '@midnight', duration: 9999999999h}]", 0), ["2[]"]);
}

#[test]
fn history_closes_freezes_and_supplies_pools() {
    let supplied = |name| match parse(&format!("Pool {name}: spec: {{weight: 2}}")) {
        Ok(Object::Pool(pool)) => Pool::clone(&pool),
        other => panic!("{other:?}"),
    };
    let history = History {
        pools: vec![supplied("supplied"), supplied("main")],
        instance_types: vec![InstanceType { name: "theirs".into(), ..InstanceType::default() }],
        closed_pools: [("main".into(), "is paused".into())].into(),
        frozen_pools: ["supplied".to_owned()].into(),
        ..History::default()
    };
    let cluster = bare_cluster(&["Pool main: spec: {disruption: {budgets: [{nodes: 4}]}}"]);
    let summary = |built: Built| {
        assert_eq!(built.snapshot.instance_types.len(), 1);
        Vec::from_iter(built.snapshot.pools.into_iter().map(|pool| (pool.weight, pool.closed, pool.budgets[0].allowed)))
    };
    assert_eq!(summary(built(&cluster, &history)), [(0, Some("is paused".into()), 4), (2, None, 0)]);
}

#[test]
fn karpenters_nodes_are_ours_only_on_request() {
    let node = |name| format!("Node {name}: metadata: {{labels: {{karpenter.sh/nodepool: {name}}}}}");
    let cluster = cluster(&["NodePool main", &node("main"), &node("unknown")]);
    for (adopt_karpenter_nodes, pool) in [(false, None), (true, Some("main"))] {
        let built =
            build(&cluster, &Options { adopt_karpenter_nodes, ..options() }, &History::default(), &BTreeSet::new());
        assert_eq!(["main", "unknown"].map(|name| built.node(name).pool.as_deref()), [pool, None]);
    }
}

#[test]
fn a_static_node_pool_has_a_fixed_size_and_a_shadowed_one_is_ignored() {
    let built = offline(&["NodePool fixed: spec: {replicas: 3}", "NodePool main: spec: {weight: 5}", "Pool main"]);
    let pools = built.snapshot.pools.iter().map(|pool| (&*pool.name, pool.weight, pool.min_nodes, pool.is_fixed()));
    assert_eq!(pools.collect::<Vec<_>>(), [("fixed", 0, 3, true), ("main", 0, 0, false)]);
    built.assert_warns("NodePool main is ignored");
}

/// The capacity types in which the only pool may buy a type.
fn ways_to_buy<'a>(built: &'a Built, name: &str) -> BTreeSet<&'a str> {
    let (pool, types) = (&built.snapshot.pools[0], &built.snapshot.instance_types);
    let instance_type = types.iter().find(|each| each.name == name).unwrap();
    let allowed = instance_type
        .offerings
        .iter()
        .filter(|offering| OfferedLabels { pool, instance_type, offering, extra: &[] }.unmet_requirement().is_none());
    allowed.map(|offering| offering.capacity_type.as_str()).collect()
}

#[test]
fn the_default_pool_offers_modern_amd64_types_on_demand_or_all_that_are_supplied() {
    let built = prepared(bare_cluster(&[]));
    for name in ["m7i.large", "c6a.xlarge", "r5.large", "g5.xlarge", "p5.48xlarge", "inf2.xlarge", "ct6e-standard-4t"] {
        assert_eq!(ways_to_buy(&built, name), ["on-demand"].into(), "{name}");
    }
    for name in ["m7g.large", "t3.large", "m4.large", "m5.metal", "x2idn.16xlarge"] {
        assert_eq!(ways_to_buy(&built, name), [].into(), "{name}");
    }
    assert_eq!(ways_to_buy(&offline(&[]), "small"), ["on-demand", "spot"].into());
    assert_eq!(live(&[]).snapshot.pools, []);
}

#[test]
fn built_in_spot_is_an_estimate_that_a_pool_has_to_ask_for() {
    let spot = requiring("Pool", "{key: karpenter.sh/capacity-type, operator: In, values: [spot]}");
    for (pool, ways) in
        [("Pool main", &["on-demand"][..]), (&spot, &["spot"]), ("NodePool main", &["on-demand", "spot"])]
    {
        let options = Options { spot_discount: 0.75, ..options() };
        let built = build(&bare_cluster(&[pool]), &options, &History::default(), &BTreeSet::new());
        assert_eq!(Vec::from_iter(ways_to_buy(&built, "m5.large")), ways);
        let m5 = built.snapshot.instance_types.iter().find(|each| each.name == "m5.large").unwrap();
        assert_eq!([m5.offerings[0].price, m5.offerings[1].price], [Some(0.096), Some(0.024)]);
        assert_eq!(built.prices.spot_discount, Some(0.75));
    }
}

#[test]
fn the_built_in_catalog_is_offered_in_the_zones_that_the_input_names() {
    let node = |labels| format!("Node one: metadata: {{labels: {{{labels}}}}}");
    let volume = "PersistentVolume v: spec: {nodeAffinity: {required: {nodeSelectorTerms:
        [{matchExpressions: [{key: topology.ebs.csi.aws.com/zone, operator: In, values: [eu-west-1c]}]}]}}}";
    let pool = requiring("NodePool", "{key: topology.kubernetes.io/zone, operator: In, values: [eu-west-1b]}");
    let abroad = node("topology.kubernetes.io/zone: eu-west-1a");
    for (lines, zones, region) in [
        (&[&*abroad, volume, &pool][..], "eu-west-1a eu-west-1b eu-west-1c", "eu-west-1"),
        (&[&node("topology.kubernetes.io/zone: us-east-1b")], "us-east-1b", "us-east-1"),
        // A node that we launched in a default zone does not narrow them.
        (
            &[&node("topology.kubernetes.io/zone: us-east-1b, bayplan.dev/pool: a")],
            "us-east-1a us-east-1b us-east-1c",
            "us-east-1",
        ),
    ] {
        let built = built(&bare_cluster(lines), &History::default());
        let first = &built.snapshot.instance_types[0];
        assert_eq!(Vec::from_iter(first.offerings.iter().step_by(2).map(|each| &*each.zone)).join(" "), zones);
        assert_eq!(lookup(&first.labels, "topology.kubernetes.io/region"), Some(region));
        let warned = texts(&built.warnings).iter().any(|warning| warning.contains("built-in list for us-east-1"));
        assert_eq!(warned, region != "us-east-1");
    }
}

#[test]
fn a_pools_nodes_show_its_disk_size_and_that_it_buys_spot() {
    let node = |name, labels, disk| {
        format!("Node {name}: metadata: {{labels: {{{labels}}}}}, status: {{capacity: {{ephemeral-storage: {disk}}}}}")
    };
    let nodes = [
        node("a", "bayplan.dev/pool: default, karpenter.sh/capacity-type: spot", "100Gi"),
        node("b", "karpenter.sh/nodepool: other", "200Gi"),
        node("foreign", "", "30Gi"),
    ];
    let built = prepared(bare_cluster(&["Pool default", &nodes[0], &nodes[1], &nodes[2]]));
    assert_eq!(amount(&built.snapshot.instance_types[0].allocatable, "ephemeral-storage"), 89 << 30);
    assert_eq!(ways_to_buy(&built, "m5.large"), ["on-demand", "spot"].into());
    prepared(bare_cluster(&[&nodes[0]])).assert_warns("Pool default is not in the input");
}

#[test]
fn a_pod_that_outgrows_the_assumed_disk_gets_a_way_out() {
    let cluster = bare_cluster(&["Pod a: spec: {containers: [{resources: {requests: {ephemeral-storage: 30Gi}}}]}"]);
    built(&cluster, &History::default()).assert_warns("than the 20 GiB disk of the built-in EC2 types leaves");
    let options = Options { disk_gib: Some(40), ..options() };
    assert_eq!(build(&cluster, &options, &History::default(), &BTreeSet::new()).warnings, []);
}

#[test]
fn no_ec2_type_is_offered_to_a_cluster_on_another_cloud() {
    let azure = "Node a: spec: {providerID: 'azure:///subscriptions/0'}";
    let of_class = "Pool main: spec: {template: {spec: {nodeClassRef: {group: karpenter.azure.com, name: default}}}}";
    for (lines, cloud, has_tpus) in [
        (&[azure][..], Some("Azure"), false),
        (&[of_class], Some("Azure"), false),
        (&["Node a: spec: {providerID: 'gce://project/zone/a'}"], Some("Google Cloud"), true),
        (&["Node a: spec: {providerID: 'kind://docker/a'}"], None, true),
        (&[azure, "Node b: spec: {providerID: 'aws:///us-east-1a/i-1'}"], None, true),
    ] {
        let built = prepared(bare_cluster(lines));
        let has = |name: &str| built.snapshot.instance_types.iter().any(|each| each.name == name);
        assert_eq!((has("m5.large"), has("ct6e-standard-4t")), (cloud.is_none(), has_tpus), "{lines:?}");
        cloud.into_iter().for_each(|cloud| built.assert_warns(&format!("the cluster is on {cloud}")));
    }
}
