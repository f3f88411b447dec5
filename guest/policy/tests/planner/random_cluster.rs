//! Small seeded clusters that mix every kind of rule.

use bayplan_contract::{DaemonSet, HostPort, Snapshot, keys};
use bayplan_policy::testing::{instance_type, node, pod, pool};
use fastrand::Rng;

use crate::{ZONES, add_rule, catalog, in_zone, machine};

pub(crate) fn generate(seed: u64) -> Snapshot {
    let rng = &mut Rng::with_seed(seed);
    let gpu = instance_type("gpu", 8, 32).resource("nvidia.com/gpu", 2).offering("a", "on-demand", 2.0).offering(
        "b",
        "on-demand",
        2.1,
    );
    let mut builder = catalog().instance_type(gpu).pool(match rng.u8(..6) {
        0 => pool("default").limit("cpu", rng.i64(2..30) * 1000),
        1 => pool("default").limit("nodes", rng.i64(1..6)),
        2 => pool("default").requires(keys::ZONE, &["a", "b"]),
        _ => pool("default"),
    });
    if rng.bool() {
        builder = builder.pool(pool("tainted").taint("dedicated", "NoSchedule").limit("nodes", 3));
    }
    for index in 0..rng.usize(..4) {
        builder = builder
            .node(node(&format!("node-{index}"), &machine(2 << rng.u32(..3))).label(keys::ZONE, ZONES[rng.usize(..3)]));
    }
    let groups = rng.usize(1..7);
    for _ in 0..groups {
        let pods = pod("app")
            .cpu(rng.i64(1..30) * 100)
            .memory(rng.i64(1..16) * 256)
            .priority(rng.i32(0..2))
            .replicas(rng.usize(1..10));
        builder = builder.pod(match rng.u8(..8) {
            0 => pods.request("nvidia.com/gpu", 1),
            1 => pods.tolerates("dedicated"),
            _ => pods,
        });
    }
    let mut cluster = builder.build();
    cluster.pools.iter_mut().for_each(|pool| pool.weight = rng.i32(0..2));
    cluster.nodes.iter_mut().for_each(|node| node.pool = None);
    if rng.bool() {
        cluster.daemon_sets.push(DaemonSet {
            shape: pod("agent").cpu(200).tolerates("dedicated").group().shape,
            ..DaemonSet::default()
        });
    }
    for group in 0..groups {
        for _ in 0..rng.usize(..3) {
            constrain(&mut cluster, group, rng);
        }
    }
    cluster
}

fn constrain(cluster: &mut Snapshot, group: usize, rng: &mut Rng) {
    let key = if rng.bool() { keys::ZONE } else { keys::HOSTNAME };
    let weight = if rng.u8(..4) == 0 { rng.u32(1..100) } else { 0 };
    let other = if rng.bool() { group } else { rng.usize(..cluster.groups.len()) };
    let has = |kind: &str| cluster.groups[group].shape.topology.iter().any(|rule| rule.kind == kind);
    match rng.u8(..7) {
        0 | 1 if !has("spread") => {
            let rule = add_rule(cluster, group, "spread", key, group);
            (rule.weight, rule.max_skew, rule.honor_taints) = (weight, rng.u32(1..3), rng.bool());
        }
        2 | 3 => add_rule(cluster, group, "anti-affinity", key, other).weight = weight,
        4 if !has("affinity") => add_rule(cluster, group, "affinity", key, other).weight = weight,
        5 => cluster.groups[group].shape.node_rules.push(in_zone(ZONES[rng.usize(..3)], weight)),
        _ => {
            cluster.groups[group].shape.host_ports =
                vec![HostPort { protocol: "TCP".into(), port: rng.u16(80..82), ..HostPort::default() }]
        }
    }
}
