//! Which machines are bought.

use bayplan_contract::{DaemonSet, keys};
use bayplan_policy::testing::{instance_type, launches, node, pod, snapshot};

use crate::{catalog, machine, placed, plan, types, zones};

#[test]
fn pods_that_complement_each_other_share_machines() {
    let cluster = snapshot()
        .instance_type(instance_type("compute", 8, 8).offering("a", "on-demand", 0.8))
        .instance_type(instance_type("memory", 2, 32).offering("a", "on-demand", 0.8))
        .instance_type(instance_type("both", 8, 32).offering("a", "on-demand", 1.0))
        .pod(pod("hot").cpu(7000).memory(1024).replicas(5))
        .pod(pod("big").cpu(1000).memory(30 << 10).replicas(5));
    assert_eq!(types(&plan(&cluster.build())), ["both"; 5]);
}

#[test]
fn the_order_of_the_catalog_does_not_matter() {
    let gpus = |count: i64, cores: i64, price: f64| {
        instance_type(&format!("g{count}"), cores, 64).resource("nvidia.com/gpu", count).offering(
            "a",
            "on-demand",
            price,
        )
    };
    let pods = pod("train").cpu(1000).request("nvidia.com/gpu", 1).replicas(9);
    let mut cluster = snapshot()
        .instance_type(gpus(8, 16, 6.0))
        .instance_type(gpus(1, 64, 1.0))
        .instance_type(gpus(4, 32, 5.0))
        .pod(pods)
        .build();
    for _ in 0..3 {
        cluster.instance_types.rotate_left(1);
        assert_eq!(types(&plan(&cluster)), ["g1", "g8"]);
    }
}

#[test]
fn accelerators_are_bought_only_for_pods_that_use_them_but_others_ride_along() {
    let cheap_gpu = instance_type("gpu", 8, 32).resource("nvidia.com/gpu", 1).offering("a", "on-demand", 0.01);
    let cluster = catalog().instance_type(cheap_gpu).pod(pod("web").cpu(1500));
    assert_eq!(types(&plan(&cluster.clone().build())), ["c2"]);
    assert_eq!(types(&plan(&cluster.pod(pod("train").request("nvidia.com/gpu", 1)).build())), ["gpu"]);
}

#[test]
fn existing_room_is_used_before_any_is_bought() {
    let cluster = catalog()
        .node(node("old", &machine(4)))
        .pod(pod("resident").cpu(1000).on("old"))
        .pod(pod("web").cpu(1500).replicas(3));
    let decisions = plan(&cluster.build());
    assert_eq!((placed(&decisions), types(&decisions)), (vec![("old", &[1, 2][..])], vec!["c2".to_owned()]));
}

#[test]
fn a_starting_node_keeps_room_for_its_daemon_sets() {
    let mut cluster = catalog().node(node("new", &machine(2))).pod(pod("web").cpu(1800)).build();
    cluster.nodes[0].phase = "starting".into();
    cluster.daemon_sets.push(DaemonSet { shape: pod("agent").cpu(300).group().shape, ..DaemonSet::default() });
    assert_eq!(types(&plan(&cluster)), ["c4"]);
}

#[test]
fn a_daemon_set_takes_no_room_on_types_that_lack_its_device() {
    let mut cluster = catalog().pod(pod("web").cpu(2000)).build();
    let shape = pod("exporter").cpu(300).request("nvidia.com/gpu", 1).group().shape;
    cluster.daemon_sets.push(DaemonSet { shape, ..DaemonSet::default() });
    assert_eq!(types(&plan(&cluster)), ["c2"]);
}

#[test]
fn a_tpu_host_is_never_bought_for_a_pod_without_tpus() {
    let host = instance_type("tpu", 180, 720).resource(keys::TPU, 4).offering("a", "on-demand", 9.0);
    assert_eq!(plan(&catalog().instance_type(host).pod(pod("huge").cpu(64_000)).build()).moves, []);
}

#[test]
fn equal_offers_are_spread_over_zones() {
    assert_eq!(zones(&plan(&catalog().pod(pod("web").cpu(2000).replicas(3)).build())), ["a", "b", "c"]);
}

#[test]
fn a_stock_out_moves_on_and_alternatives_hold_the_same_pods() {
    let mut cluster = catalog().pod(pod("web").cpu(1500)).build();
    cluster.instance_types[0].offerings.iter_mut().for_each(|offering| offering.available = false);
    let decisions = plan(&cluster);
    assert_eq!(types(&decisions), ["c4"]);
    let alternatives = &launches(&decisions)[0].alternatives;
    assert!(alternatives.iter().any(|each| each.instance_type == "c8"));
    assert!(alternatives.iter().all(|each| each.instance_type != "c2"));
}

#[test]
fn without_prices_the_smallest_machine_wins() {
    let mut cluster = catalog().pod(pod("web").cpu(3000)).build();
    cluster.instance_types.iter_mut().flat_map(|each| &mut each.offerings).for_each(|offering| offering.price = None);
    assert_eq!(types(&plan(&cluster)), ["c4"]);
}

#[test]
fn hundreds_of_different_sizes_pack_tightly() {
    let mut rng = fastrand::Rng::with_seed(1);
    let sizes: Vec<i64> = (0..400).map(|_| rng.i64(50..900)).collect();
    let cluster =
        sizes.iter().fold(snapshot().instance_type(machine(8)), |cluster, &cpu| cluster.pod(pod("job").cpu(cpu)));
    let least = (sizes.iter().sum::<i64>() as usize).div_ceil(8000);
    assert!(launches(&plan(&cluster.build())).len() <= least + 1);
}

#[test]
fn each_rule_that_rejects_types_is_named() {
    let arm = instance_type("arm", 64, 128).label(keys::ARCH, "arm64").offering("a", "on-demand", 1.0);
    let mut cluster = catalog().instance_type(arm).pod(pod("huge").cpu(64_000).selects(keys::ARCH, "amd64")).build();
    cluster.explain_pods = vec![0];
    let decisions = plan(&cluster);
    assert_eq!(decisions.unplaced[0].reason, "needs 64 cpu; the largest allowed type has 16");
    let lines = &decisions.pod_explanations[0].1;
    assert!(lines.contains(&"1 type removed by node selector kubernetes.io/arch=amd64.".to_owned()), "{lines:?}");
    assert!(lines.contains(&"4 types removed by room for 64 cpu.".to_owned()), "{lines:?}");
}

#[test]
fn absurd_requests_are_reported() {
    let decisions = plan(&catalog().pod(pod("huge").cpu(i64::MAX).request("memory", i64::MAX).replicas(3)).build());
    assert_eq!((decisions.moves.len(), decisions.unplaced[0].pods.len()), (0, 3));
}
