//! A move for cost must repay what it disturbs.

use bayplan_contract::{Burden, Snapshot};
use bayplan_policy::testing::{NOW, SnapshotBuilder, call, instance_type, node, pod, removals, snapshot};
use bayplan_policy::{DefaultPolicy, Policy};

const MINUTE: i64 = 60_000;

/// Thirty pods fill each node of $1 an hour, of which only the first may go. A type of the same size costs `price`.
fn undercut_among(nodes: usize, price: f64) -> Snapshot {
    let [dear, rival] = [("dear", 1.0), ("rival", price)]
        .map(|(name, price)| instance_type(name, 32, 64).offering("a", "on-demand", price));
    let fill = |cluster: SnapshotBuilder, name: String| {
        cluster.node(node(&name, &dear)).pod(pod(&name).cpu(1000).replicas(30).on(&name))
    };
    let filled = (0..nodes).map(|index| format!("old{index}")).fold(snapshot(), fill);
    let mut cluster = filled.instance_type(dear).instance_type(rival).build();
    cluster.nodes[1..].iter_mut().for_each(|node| node.protected = Some("is to stay".into()));
    cluster
}

fn undercut(price: f64) -> Snapshot {
    undercut_among(10, price)
}

fn moves_under(caution: f64, cluster: &Snapshot) -> bool {
    let mut call = call();
    call.settings.planner.caution = caution;
    !removals(&DefaultPolicy {}.plan(&call, cluster)).is_empty()
}

fn moves(cluster: &Snapshot) -> bool {
    moves_under(1.0, cluster)
}

fn burdened(price: f64, change: impl FnOnce(&mut Burden)) -> Snapshot {
    let (mut cluster, mut burden) = (undercut(price), Burden::default());
    change(&mut burden);
    cluster.nodes[0].set_burden(&burden);
    cluster
}

#[test]
fn caution_trades_the_bill_against_evictions() {
    let verdicts = |caution| [0.9, 0.65, 0.3].map(|price| moves_under(caution, &undercut(price)));
    assert_eq!([0.0, 1.0, 2.0].map(verdicts), [[true; 3], [false, true, true], [false, false, true]]);
}

#[test]
fn a_tenth_of_a_pools_price_repays_moving_plain_pods_but_not_others() {
    assert_eq!([0.92, 0.88].map(|price| moves(&undercut_among(1, price))), [false, true]);
    let (mut stateful, mut burden) = (undercut_among(1, 0.88), Burden::default());
    burden.stateful = 30;
    stateful.nodes[0].set_burden(&burden);
    assert!(!moves(&stateful));
}

#[test]
fn pods_that_are_dearer_to_move_need_a_greater_saving() {
    let burdens: [fn(&mut Burden); 4] = [
        |burden| burden.extra_weight = 60.0,
        |burden| burden.only_replicas = 30,
        |burden| burden.stateful = 30,
        |burden| burden.jobs_started_at = vec![NOW - 30 * MINUTE; 30],
    ];
    for (index, burden) in burdens.into_iter().enumerate() {
        assert_eq!([0.6, 0.2].map(|price| moves(&burdened(price, burden))), [false, true], "burden {index}");
    }
    assert!(moves(&burdened(0.8, |burden| burden.extra_weight = -30.0)));
}

#[test]
fn a_node_that_has_just_come_or_is_in_a_rollout_is_left_alone_for_a_while() {
    let aged = |minutes, is_replacement: bool| {
        let mut cluster = undercut(0.6);
        cluster.nodes[0].created_at = Some(NOW - minutes * MINUTE);
        is_replacement.then(|| cluster.nodes[0].set_replacement());
        moves(&cluster)
    };
    let rolled = |minutes| moves(&burdened(0.2, |burden| burden.rolled_at = Some(NOW - minutes * MINUTE)));
    assert_eq!([aged(44, false), aged(46, false), aged(1, true), aged(3, true)], [false, true, false, true]);
    assert_eq!([rolled(4), rolled(6)], [false, true]);
}

#[test]
fn a_balanced_pool_must_save_half_the_share_that_it_disturbs_whatever_the_caution() {
    let balanced = |price| {
        let mut cluster = undercut_among(1, price);
        cluster.pools[0].consolidation = "Balanced".into();
        moves_under(0.0, &cluster)
    };
    assert_eq!([0.51, 0.49].map(balanced), [false, true]);
}

#[test]
fn of_two_nodes_that_could_go_the_one_with_fewer_pods_does() {
    let machine = instance_type("c8", 8, 32).offering("a", "on-demand", 0.4);
    let cluster = snapshot().node(node("many", &machine)).node(node("few", &machine)).instance_type(machine);
    let cluster = cluster.pod(pod("small").cpu(100).replicas(30).on("many")).pod(pod("large").cpu(4000).on("few"));
    let decisions = DefaultPolicy {}.plan(&call(), &cluster.build());
    assert_eq!(Vec::from_iter(removals(&decisions).iter().map(|removal| &removal.node)), ["few"]);
}

#[test]
fn no_pod_is_moved_to_a_node_that_is_about_to_expire() {
    let machine = instance_type("c8", 8, 32).offering("a", "on-demand", 0.4);
    let cluster = snapshot().node(node("old", &machine)).node(node("new", &machine)).instance_type(machine);
    let mut cluster =
        cluster.pod(pod("small").cpu(100).replicas(30).on("old")).pod(pod("large").cpu(4000).on("new")).build();
    cluster.pools[0].expire_after = Some(24 * 60 * MINUTE);
    cluster
        .nodes
        .iter_mut()
        .filter(|node| node.name == "old")
        .for_each(|node| node.created_at = Some(NOW - 1400 * MINUTE));
    let decisions = DefaultPolicy {}.plan(&call(), &cluster);
    assert_eq!(Vec::from_iter(removals(&decisions).iter().map(|removal| &removal.node)), ["old"]);
}
