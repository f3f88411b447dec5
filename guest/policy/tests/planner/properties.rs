//! What holds for every plan, on seeded random clusters. `BAYPLAN_SEEDS` asks for more of them.

use bayplan_contract::{Decisions, Snapshot};
use bayplan_policy::testing::{NOW, launches};

use crate::random_cluster::generate;
use crate::scheduler_model::refusal;
use crate::{placed, plan};

/// In these, a limit or a node in a new zone makes the planner withdraw pods with a spread, and try again.
const RARE_SEEDS: [u64; 6] = [1385, 1790, 1885, 2098, 2448, 3956];

fn for_each_plan(check: impl Fn(&Snapshot, &Decisions)) {
    let seeds = std::env::var("BAYPLAN_SEEDS").map_or(120, |seeds| seeds.parse().unwrap());
    for seed in (0..seeds).chain(RARE_SEEDS) {
        println!("seed {seed}");
        let cluster = generate(seed);
        check(&cluster, &plan(&cluster));
    }
}

fn applied(cluster: &Snapshot, decisions: &Decisions) -> Snapshot {
    let mut after = cluster.clone();
    after.apply(&decisions.moves, NOW);
    after
}

#[test]
fn each_pod_is_accounted_for_once() {
    for_each_plan(|cluster, decisions| {
        let mut pods: Vec<u32> = launches(decisions).iter().flat_map(|launch| launch.pods.clone()).collect();
        pods.extend(placed(decisions).iter().flat_map(|(_, pods)| *pods));
        pods.extend(decisions.unplaced.iter().chain(&decisions.ignored).flat_map(|note| &note.pods));
        pods.sort_unstable();
        assert!(pods.into_iter().eq(0..cluster.pods.len() as u32));
    });
}

#[test]
fn no_node_is_over_capacity_and_no_rule_is_broken() {
    for_each_plan(|cluster, decisions| {
        let after = applied(cluster, decisions);
        (0..after.pods.len()).for_each(|pod| assert_eq!(refusal(&after, pod), None, "pod {pod}"));
    });
}

#[test]
fn planning_again_launches_nothing_for_pods_that_have_a_node_coming() {
    for_each_plan(|cluster, decisions| {
        let mut in_flight = applied(cluster, decisions);
        in_flight.nodes[cluster.nodes.len()..].iter_mut().for_each(|node| node.phase = "launching".into());
        // Pods that fit a running node bind at once; the others wait for theirs.
        let is_new = |node: &mut u32| *node as usize >= cluster.nodes.len();
        in_flight.pods.iter_mut().for_each(|pod| pod.nominated = pod.node.take_if(is_new));
        assert_eq!(launches(&plan(&in_flight)), [] as [&bayplan_contract::Launch; 0]);
    });
}

#[test]
fn consolidation_only_lowers_the_cost_and_comes_to_rest() {
    for_each_plan(|cluster, decisions| {
        let mut fleet = applied(cluster, decisions);
        let mut keep = [true, false].into_iter().cycle();
        fleet.pods.retain(|pod| pod.node.is_some() && keep.next().unwrap());
        let cost = |fleet: &Snapshot| fleet.nodes.iter().filter_map(|node| node.price).sum::<f64>();
        let pods = fleet.pods.len();
        for _ in 0..30 {
            let decisions = plan(&fleet);
            if decisions.moves.is_empty() {
                return;
            }
            let after = applied(&fleet, &decisions);
            assert!(cost(&after) < cost(&fleet) && after.pods.len() == pods);
            let moved = launches(&decisions)
                .into_iter()
                .flat_map(|launch| &launch.pods)
                .chain(placed(&decisions).into_iter().flat_map(|(_, pods)| pods));
            for &pod in moved {
                // Spread and affinity bind at the moment of scheduling; later moves may undo them.
                let lasting = refusal(&after, pod as usize)
                    .filter(|why| !why.starts_with("spread") && !why.starts_with("affinity"));
                assert_eq!(lasting, None, "pod {pod}");
            }
            fleet = after;
        }
        panic!("the fleet still moves");
    });
}

#[test]
fn giving_up_on_a_hopeless_repacking_changes_no_move() {
    for_each_plan(|cluster, decisions| {
        let mut fleet = applied(cluster, decisions);
        let mut keep = [true, true, false].into_iter().cycle();
        fleet.pods.retain(|pod| pod.node.is_some() && keep.next().unwrap());
        let moves = plan(&fleet).moves;
        // A node that is asked about is always repacked in full.
        fleet.explain_nodes = fleet.nodes.iter().map(|node| node.name.clone()).collect();
        assert_eq!(plan(&fleet).moves, moves);
    });
}
