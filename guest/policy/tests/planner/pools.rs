//! Weights, limits, priorities, label choices and minValues.

use bayplan_contract::keys;
use bayplan_policy::testing::{launches, node, pod, pool, snapshot};

use crate::{add_rule, catalog, machine, placed, plan, sorted, types};

#[test]
fn a_weightier_pool_is_used_up_before_a_cheaper_one() {
    let reserved = pool("reserved").requires(keys::INSTANCE_TYPE, &["c16"]).limit("cpu", 16_000);
    let mut cluster = catalog().pool(pool("default")).pool(reserved).pod(pod("web").cpu(2000).replicas(9)).build();
    cluster.pools[1].weight = 10;
    let decisions = plan(&cluster);
    let bought =
        launches(&decisions).into_iter().map(|launch| format!("{} {}", launch.pool, launch.choice.instance_type));
    assert_eq!(sorted(bought), ["default c2", "reserved c16"]);
}

#[test]
fn a_node_limit_makes_nodes_larger() {
    let decisions =
        plan(&catalog().pool(pool("default").limit("nodes", 1)).pod(pod("web").cpu(2000).replicas(4)).build());
    assert_eq!((types(&decisions), decisions.unplaced), (vec!["c8".to_owned()], vec![]));
}

#[test]
fn a_limit_goes_to_the_higher_priority() {
    let pods = catalog().pod(pod("batch").cpu(2000).replicas(2)).pod(pod("api").cpu(1200).priority(100).replicas(2));
    let decisions = plan(&pods.pool(pool("default").limit("cpu", 4000)).build());
    assert_eq!(decisions.unplaced[0].pods.iter().max(), Some(&1));
    assert_eq!(decisions.unplaced[0].reason, "another node for it would exceed the limit of 4 cpu of pool default");
}

#[test]
fn pods_below_the_cut_off_use_spare_room_and_buy_nothing() {
    let decisions =
        plan(&catalog().node(node("old", &machine(2))).pod(pod("filler").cpu(2000).priority(-11).replicas(2)).build());
    assert_eq!((placed(&decisions).len(), launches(&decisions).len(), decisions.ignored[0].pods.len()), (1, 0, 1));
}

#[test]
fn a_launch_picks_the_label_that_its_pods_select() {
    let mut cluster = catalog().pod(pod("web").cpu(100).selects("team", "blue")).build();
    cluster.pools[0].label_choices = vec![("team".into(), vec!["red".into(), "blue".into()])];
    assert_eq!(launches(&plan(&cluster))[0].labels, [("team".to_owned(), "blue".to_owned())]);
}

#[test]
fn min_values_keeps_enough_types_open() {
    let mut cluster = catalog().pod(pod("web").cpu(3000).replicas(4)).pod(pod("huge").cpu(7000)).build();
    cluster.pools[0].min_values = vec![(keys::INSTANCE_TYPE.into(), 3)];
    let decisions = plan(&cluster);
    assert_eq!(types(&decisions), ["c4"; 4]);
    assert!(decisions.unplaced[0].reason.contains("minValues"), "{:?}", decisions.unplaced);
}

#[test]
fn spot_is_chosen_by_price_and_falls_back_to_on_demand() {
    let decisions =
        plan(&snapshot().instance_type(machine(2).offering("a", "spot", 0.01)).pod(pod("web").cpu(100)).build());
    let launch = launches(&decisions)[0];
    assert_eq!(
        (launch.choice.capacity_type.as_str(), launch.alternatives[0].capacity_type.as_str()),
        ("spot", "on-demand")
    );
}

#[test]
fn a_pod_is_withdrawn_when_the_limit_denies_the_pod_that_it_needs() {
    let pools = catalog().pool(pool("db").label("tier", "db").limit("nodes", 0)).pool(pool("default"));
    let mut cluster = pools.pod(pod("db").cpu(1000).selects("tier", "db")).pod(pod("web").cpu(1000)).build();
    add_rule(&mut cluster, 1, "affinity", keys::ZONE, 0);
    assert_eq!(plan(&cluster).moves, []);
}

#[test]
fn a_tainted_pool_is_named_in_the_reason() {
    let decisions =
        plan(&catalog().pool(pool("gpu").taint("dedicated", "NoSchedule")).pod(pod("web").cpu(100)).build());
    assert_eq!(decisions.unplaced[0].reason, "does not tolerate the taint dedicated:NoSchedule of pool gpu");
}
