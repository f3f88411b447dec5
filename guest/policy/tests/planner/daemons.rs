//! DaemonSets and pods that could spoil a plan for everyone.

use bayplan_contract::{DaemonSet, Snapshot};
use bayplan_policy::testing::{launches, node, pod};

use crate::{catalog, machine, placed, plan, types};

fn beside_daemon(millicores: i64, priority: i32, mut cluster: Snapshot) -> Snapshot {
    let shape = pod("agent").cpu(millicores).priority(priority).group().shape;
    cluster.daemon_sets.push(DaemonSet { name: "tenant/agent".into(), shape, ..DaemonSet::default() });
    cluster
}

#[test]
fn a_daemon_that_no_sensible_node_holds_is_named_and_not_bought_for() {
    for cores in [100, 500] {
        let decisions = plan(&beside_daemon(
            cores * 1000,
            0,
            catalog().instance_type(machine(128)).pod(pod("web").cpu(500)).build(),
        ));
        assert_eq!(types(&decisions), ["c2"]);
        assert!(
            decisions.notices().any(|it| it.contains(&format!("tenant/agent requests {cores} cpu"))),
            "{decisions:?}"
        );
    }
}

#[test]
fn a_reason_names_the_daemon_that_changed_the_answer() {
    let with_pod = |millicores| plan(&beside_daemon(1000, 0, catalog().pod(pod("web").cpu(millicores)).build()));
    assert!(launches(&with_pod(1500))[0].reason.ends_with("c2 would do, but DaemonSet tenant/agent takes 1 cpu"));
    assert!(with_pod(16_000).unplaced[0].reason.ends_with("has 15 left, as DaemonSet tenant/agent takes 1 cpu"));
    assert!(!launches(&with_pod(500))[0].reason.contains("DaemonSet"));
}

#[test]
fn only_a_pod_that_preempts_counts_on_the_room_of_a_placeholder() {
    let mut cluster =
        beside_daemon(1500, -1000, catalog().node(node("one", &machine(2))).pod(pod("web").cpu(1500)).build());
    assert_eq!(placed(&plan(&cluster)), [("one", &[0][..])]);
    cluster.groups[0].set_conduct(false, false);
    assert_eq!(types(&plan(&cluster)), ["c4"]);
}

#[test]
fn a_resource_that_nothing_offers_strands_only_its_own_pod() {
    let decisions = plan(&catalog().pod(pod("web").cpu(500)).pod(pod("odd").request("example.com/odd", 1)).build());
    assert_eq!(
        (types(&decisions), &*decisions.unplaced[0].reason),
        (vec!["c2".into()], "needs 1 example.com/odd; no allowed type has any")
    );
}
