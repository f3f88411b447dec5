//! TPU slices.

use bayplan_contract::{JobRole, Slice, Snapshot, keys};
use bayplan_policy::testing::{NOW, instance_type, launches, pod, snapshot};

use crate::{placed, plan, removed, types};

/// A leader and three followers.
fn job(topology: &str, chips: i64) -> Snapshot {
    let host = |chips: i64| {
        let bare = instance_type(&format!("v6e-{chips}t"), 180, 720).resource(keys::TPU, chips);
        bare.label(keys::TPU_ACCELERATOR, "tpu-v6e-slice").offering("a", "on-demand", 9.0).offering("a", "spot", 3.0)
    };
    let worker = pod("worker")
        .request(keys::TPU, chips)
        .selects(keys::TPU_ACCELERATOR, "tpu-v6e-slice")
        .selects(keys::TPU_TOPOLOGY, topology);
    let mut cluster =
        snapshot().instance_type(host(4)).instance_type(host(8)).pod(worker.clone()).pod(worker.replicas(3)).build();
    for (group, role) in cluster.groups.iter_mut().zip(["leader", "follower"]) {
        group.job = Some(JobRole { slice: "ml/train/key".into(), role: role.into() });
    }
    cluster
}

fn running() -> Snapshot {
    let mut cluster = job("4x4", 4);
    cluster.apply(&plan(&cluster).moves, NOW);
    cluster.slices = vec![Slice { name: "ml/train/key".into(), size: 4, owner: "active".into(), ..Slice::default() }];
    cluster
}

#[test]
fn a_leader_gets_its_whole_slice_in_one_move_and_on_demand() {
    let decisions = plan(&job("4x4", 4));
    assert_eq!((decisions.moves.len(), types(&decisions)), (1, vec!["v6e-4t".to_owned(); 4]));
    assert!(
        launches(&decisions).iter().all(|launch| launch.choice.capacity_type == "on-demand" && launch.pods.len() == 1)
    );
    assert_eq!(types(&plan(&job("2x4", 8))), ["v6e-8t"]);
}

#[test]
fn followers_buy_nothing_and_a_job_without_indexes_is_reported() {
    let mut cluster = job("4x4", 4);
    cluster.pods.remove(0);
    let decisions = plan(&cluster);
    assert_eq!((decisions.moves.len(), decisions.ignored[0].pods.len()), (0, 3));
    cluster.groups[1].job.as_mut().unwrap().role = "unindexed".into();
    assert!(plan(&cluster).unplaced[0].reason.contains("not Indexed"));
}

#[test]
fn a_limit_or_a_bad_topology_buys_no_part_of_a_slice() {
    let mut cluster = job("4x4", 4);
    cluster.pools[0].limits = vec![("nodes".into(), 3)];
    for (cluster, cause) in [(cluster, "limit"), (job("3x3", 4), "whole number"), (job("2x2x4", 4), "2 sides")] {
        let decisions = plan(&cluster);
        assert!(decisions.moves.is_empty() && decisions.unplaced[0].reason.contains(cause), "{decisions:?}");
    }
}

#[test]
fn a_restart_reuses_the_slice_and_emptiness_and_age_do_not_end_it() {
    let mut cluster = running();
    cluster.pools[0].expire_after = Some(0);
    cluster.pods.iter_mut().for_each(|pod| pod.node = None);
    let decisions = plan(&cluster);
    assert_eq!((placed(&decisions).len(), launches(&decisions).len(), removed(&decisions).len()), (4, 0, 0));
    cluster.pods.clear();
    assert_eq!(plan(&cluster).moves, []);
}

#[test]
fn a_slice_goes_whole_when_it_is_no_longer_wanted() {
    type Change = fn(&mut Snapshot);
    let changes: [(Change, usize); 7] = [
        (|cluster| cluster.slices[0].owner = "ended".into(), 4),
        (|cluster| cluster.slices[0].owner = "gone".into(), 4),
        (|cluster| cluster.slices[0].owner = "unknown".into(), 0),
        (|cluster| (cluster.slices[0].owner, cluster.slices[0].owner_since) = ("suspended".into(), Some(NOW)), 0),
        (
            |cluster| {
                (cluster.slices[0].owner, cluster.slices[0].owner_since) = ("suspended".into(), Some(NOW - 300_000))
            },
            4,
        ),
        (|cluster| cluster.slices[0].broken_since = Some(NOW - 600_000), 4),
        (|cluster| (cluster.groups, cluster.pods) = (job("4x8", 4).groups, job("4x8", 4).pods), 4),
    ];
    for (index, (change, removals)) in changes.into_iter().enumerate() {
        let mut cluster = running();
        change(&mut cluster);
        assert_eq!(removed(&plan(&cluster)).len(), removals, "change {index}");
    }
}
