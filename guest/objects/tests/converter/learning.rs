//! What running nodes show of those to come.

use std::collections::BTreeSet;

use bayplan_contract::{OfferedLabels, Offering, amount};
use bayplan_objects::{Built, History, LaunchInFlight, Lessons, Options, build};

use crate::support::*;

const HOUR: i64 = 3_600_000;
const GPU: &str = "nvidia.com/gpu";
const BASE: [&str; 4] = [
    "Pool a",
    "Pool b",
    "InstanceType g: spec: {capacity: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 2}, offerings: [{zone: a}, {zone: b}]}",
    "Pod picky: spec: {nodeSelector: {model: new}}",
];

/// A `g` of pool `a` that was made so many hours from [`NOW`].
fn node(name: &str, hours: i64, labels: &str, resources: &str) -> String {
    let created = jiff::Timestamp::from_millisecond(NOW + hours * HOUR).unwrap();
    format!(
        "Node {name}: metadata: {{creationTimestamp: '{created}',
            labels: {{bayplan.dev/pool: a, node.kubernetes.io/instance-type: g, topology.kubernetes.io/zone: a, {labels}}}}},
         status: {{allocatable: {{{resources}}}, conditions: [{{type: Ready, status: 'True'}}]}}"
    )
}

/// A pass so many hours from [`NOW`], with what an `earlier` one stored.
fn pass(earlier: Option<&Built>, hours: i64, objects: &[&str]) -> Built {
    let stored = earlier.map_or("{}".to_owned(), |it| serde_json::to_string(&it.lessons.within(1 << 20)).unwrap());
    let history = History { lessons: serde_json::from_str::<Lessons>(&stored).unwrap().into(), ..History::default() };
    let options = Options { now: NOW + hours * HOUR, ..options() };
    build(&bare_cluster(&[&BASE[..], objects].concat()), &options, &history, &BTreeSet::new())
}

fn offer<T>(built: &Built, pool: &str, read: impl Fn(OfferedLabels<'_>) -> T) -> T {
    let (pool, instance_type) = (built.pool(pool), &built.snapshot.instance_types[0]);
    read(OfferedLabels { pool, instance_type, offering: &Offering::default(), extra: &[] })
}

fn room(built: &Built, pool: &str, resource: &str) -> i64 {
    offer(built, pool, |offer| amount(&offer.room(), resource))
}

fn has_model(built: &Built) -> bool {
    offer(built, "a", |offer| offer.get("model") == Some("new"))
}

#[test]
fn a_size_is_learnt_in_both_directions_for_one_pool_and_policies_that_know_no_better_get_the_least() {
    let built = pass(None, 0, &[&node("one", -1, "", "cpu: 3, memory: 17Gi")]);
    assert_eq!([room(&built, "a", "cpu"), room(&built, "a", "memory") >> 30], [3000, 17]);
    assert_eq!([room(&built, "b", "cpu"), room(&built, "b", "memory") >> 30], [4000, 16]);
    assert_eq!(amount(&built.snapshot.instance_types[0].allocatable, "cpu"), 3000);
    assert_eq!(built.pool("a").learnt_from("g"), Some("one"));
}

#[test]
fn a_lesson_outlasts_its_node_for_a_month_but_not_a_change_of_class() {
    let first = pass(None, 0, &[&node("one", -1, "model: new", "cpu: 3, nvidia.com/gpu: 8")]);
    let later = pass(Some(&first), 29 * 24, &[]);
    assert_eq!((room(&later, "a", "cpu"), room(&later, "a", GPU), has_model(&later)), (3000, 8, true));
    assert_eq!(room(&pass(Some(&later), 31 * 24, &[]), "a", "cpu"), 4000);
    let reclassed = "Pool a: spec: {template: {spec: {nodeClassRef: {group: example.com, kind: Class, name: other}}}}";
    assert_eq!(room(&pass(Some(&first), 1, &[reclassed]), "a", "cpu"), 4000);
}

#[test]
fn a_node_that_was_too_small_counts_for_a_day_beside_larger_ones() {
    let (small, large) = (node("small", -1, "", "cpu: 3"), node("large", -1, "", "cpu: 4"));
    let soon = pass(Some(&pass(None, 0, &[&small, &large])), 1, &[&large]);
    assert_eq!((room(&soon, "a", "cpu"), soon.pool("a").learnt_from("g")), (3000, Some("small")));
    assert_eq!(room(&pass(Some(&soon), 49, &[&large]), "a", "cpu"), 4000);
}

#[test]
fn one_broken_node_takes_no_device_from_its_type() {
    let gpus = |counts: &[&str]| {
        let nodes: Vec<_> = (0..).zip(counts).map(|(index, it)| node(&format!("n{index}"), -1, "", it)).collect();
        room(&pass(None, 0, &Vec::from_iter(nodes.iter().map(String::as_str))), "a", GPU)
    };
    let [none, one, split] = ["nvidia.com/gpu: 0", "nvidia.com/gpu: 1", "nvidia.com/mig-1g.5gb: 14"];
    assert_eq!([gpus(&[none]), gpus(&[none, none]), gpus(&[one]), gpus(&[one, one]), gpus(&[split])], [2, 2, 2, 1, 0]);
}

#[test]
fn a_label_that_was_set_by_hand_is_believed_once() {
    let (by_hand, bought) = (node("old", -9, "model: new", "cpu: 4"), node("bought", 0, "", "cpu: 4"));
    let young = pass(Some(&pass(None, 0, &[&by_hand])), 0, &[&by_hand, &bought]);
    assert_eq!((has_model(&young), young.node("bought").label("model")), (true, Some("new")));
    let settled = pass(Some(&young), 1, &[&by_hand, &bought]);
    let removed = pass(Some(&settled), 2, &[&by_hand]);
    assert_eq!([has_model(&settled), has_model(&removed)], [false; 2]);
    assert!(has_model(&pass(Some(&removed), 4, &[&by_hand, &node("later", 3, "model: new", "cpu: 4")])));
}

#[test]
fn a_launch_in_flight_is_expected_to_be_like_its_siblings() {
    let choice = bayplan_contract::Choice { instance_type: "g".into(), ..Default::default() };
    let launch = LaunchInFlight { name: "coming".into(), pool: Some("a".into()), choice, ..LaunchInFlight::default() };
    let proxy = format!(
        "Pod proxy-one: metadata: {{{}}}, spec: {{nodeName: one, resources: {{requests: {{cpu: 1}}}}}}",
        owned_by("Node", "one")
    );
    let cluster =
        bare_cluster(&[&BASE[..], &[&node("one", -1, "model: new", "cpu: 3, nvidia.com/gpu: 8"), &proxy]].concat());
    let built = built(&cluster, &History { launches: vec![launch], ..History::default() });
    let coming = built.node("coming");
    assert_eq!(
        (amount(&coming.allocatable, "cpu"), amount(&coming.capacity, GPU), coming.label("model")),
        (2000, 8, Some("new"))
    );
}

#[test]
fn each_pool_has_the_disk_of_its_own_nodes_on_every_built_in_type() {
    let node = |pool: &str, size: &str| {
        format!("Node {pool}: metadata: {{labels: {{bayplan.dev/pool: {pool}, node.kubernetes.io/instance-type: m5.large}}}},
                 status: {{allocatable: {{ephemeral-storage: {size}}}}}")
    };
    let built = prepared(bare_cluster(&["Pool a", "Pool b", &node("a", "20Gi"), &node("b", "500Gi")]));
    assert_eq!(["a", "b"].map(|pool| room(&built, pool, "ephemeral-storage") >> 30), [20, 500]);
}

#[test]
fn a_label_is_taken_for_the_zone_only_where_nodes_show_that() {
    let rules = |key: &str, value: &str| {
        let labels = "topology.example.com/zone: a, topology.example.com/zone-id: z1, team: a";
        pass(None, 0, &[&node("one", -1, labels, ""), &format!("Pod p: spec: {{nodeSelector: {{{key}: {value}}}}}")])
            .rules("p")
    };
    assert_eq!(rules("topology.example.com/zone", "b"), ["node selector: topology.kubernetes.io/zone=b"]);
    assert_eq!(rules("topology.example.com/zone-id", "z1"), ["node selector: topology.kubernetes.io/zone=a"]);
    assert_eq!(rules("topology.example.com/zone-id", "z2"), ["node selector: topology.example.com/zone-id=z2"]);
    assert_eq!(rules("team", "a"), ["node selector: team=a"]);
}

#[test]
fn gpus_that_pods_get_through_claims_stay_counted_on_nodes_that_list_none() {
    let user = "Pod user: spec: {nodeName: busy, containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]}";
    let nodes = [node("busy", -1, "", "cpu: 4"), node("idle", -1, "", "cpu: 4")];
    let gpus = |more: &[&str]| {
        amount(&pass(None, 0, &[&[&*nodes[0], &nodes[1]], more].concat()).node("idle").allocatable, GPU)
    };
    assert_eq!([gpus(&[]), gpus(&[user])], [0, 2]);
}
