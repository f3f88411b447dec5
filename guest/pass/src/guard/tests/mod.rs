//! The guard, rule by rule. Each rule has a move that meets it and one that breaks it.

use bayplan_contract::words::{cause, owner, phase, role};
use bayplan_contract::*;

use super::RefusalKind::{self, *};
use super::guard;
use crate::fixtures::*;

fn refusals(snapshot: &Snapshot, moves: &[Move]) -> Vec<(usize, RefusalKind, String)> {
    let outcome = guard(snapshot, Decisions { moves: moves.to_vec(), ..Decisions::default() });
    assert_eq!(outcome.accepted.len() + outcome.refused.len(), moves.len());
    outcome.refused.into_iter().map(|refusal| (refusal.index, refusal.kind, refusal.reason)).collect()
}

#[track_caller]
fn accepts(snapshot: &Snapshot, moves: &[Move]) {
    assert_eq!(refusals(snapshot, moves), []);
}

/// The last move is refused, and no other.
#[track_caller]
fn refuses(snapshot: &Snapshot, moves: &[Move], kind: RefusalKind, words: &str) {
    let refused = refusals(snapshot, moves);
    let [(index, found, reason)] = &refused[..] else { panic!("expected one refusal, got {refused:?}") };
    assert_eq!((*index, *found), (moves.len() - 1, kind), "{reason}");
    assert!(reason.contains(words), "{reason}");
}

mod capacity;
mod launches;
mod removals;
mod slices;

#[test]
fn a_refused_move_leaves_no_trace() {
    let mut snapshot = cluster(&[("old", 2), ("roomy", 2)], &[(1, Some(0)), (1, None), (1, None), (1, None)]);
    snapshot.pools[0].limits = amounts(&[("nodes", 3)]);
    snapshot.pools[0].budgets = vec![NodeBudget { causes: vec![], allowed: 1 }];
    let sound = Move { launches: vec![launch("c2", &[0, 1])], ..drain("old", &[("roomy", &[2, 3])]) };
    let mut spoilt = sound.clone();
    spoilt.placements.push(Placement { node: "absent".into(), pods: vec![] });
    assert_eq!(refusals(&snapshot, &[spoilt, sound]), [(0, Unknown, "there is no node \"absent\"".into())]);
}

#[test]
fn each_waiting_pod_is_accounted_for_once() {
    let snapshot = cluster(&[("old", 2)], &[[(1, None); 5].as_slice(), &[(1, Some(0))]].concat());
    let note = |pods: &[u32], reason: &str| PodNote { pods: pods.to_vec(), reason: reason.into() };
    let decisions = Decisions {
        moves: vec![buy("c99", &[0, 1]), buy("c2", &[0]), Move::default()],
        unplaced: vec![note(&[0, 1, 2, 2, 5, 99], "too large")],
        ignored: vec![note(&[2, 3], "too lowly"), note(&[3], "again")],
        ..Decisions::default()
    };
    let outcome = guard(&snapshot, decisions);
    assert_eq!(outcome.accepted, [buy("c2", &[0])]);
    let refused = "the guard refused the policy's move: there is no instance type \"c99\"";
    let silence = "the policy made no decision on it";
    assert_eq!(outcome.unplaced, [note(&[1], refused), note(&[2], "too large"), note(&[4], silence)]);
    assert_eq!(outcome.ignored, [note(&[3], "too lowly")]);
}

#[test]
fn a_long_reason_is_cut_short_between_letters() {
    let (snapshot, essay) = (cluster(&[], &[(1, None); 3]), "é".repeat(100_000));
    let mut step = buy("c2", &[0]);
    step.launches[0].reason = essay.clone();
    let unplaced = vec![PodNote { pods: vec![2], reason: essay.clone() }];
    let outcome =
        guard(&snapshot, Decisions { moves: vec![step, buy(&essay, &[1])], unplaced, ..Decisions::default() });
    let notes = outcome.unplaced.iter().map(|note| &note.reason);
    for reason in notes.chain([&outcome.accepted[0].launches[0].reason, &outcome.refused[0].reason]) {
        assert!(reason.len() <= 1000 && reason.ends_with("é..."), "{} bytes", reason.len());
    }
}

/// Judged on the snapshot that results, by sums that share nothing with the ledger.
#[test]
fn whatever_a_policy_asks_for_no_node_overflows_and_no_pod_or_limit_is_lost() {
    let mut accepted = 0;
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let names = ["n0", "n1", "n2", "n3", "absent"];
        let bound = (0..4).map(|node| (1, Some(node)));
        let pods: Vec<_> = bound.chain((0..6).map(|_| (random.i64(1..4), None))).collect();
        let mut snapshot = cluster(&[("n0", 2), ("n1", 2), ("n2", 4), ("n3", 4)], &pods);
        snapshot.pools[0].limits = amounts(&[("cpu", 18_000)]);
        snapshot.pools[0].budgets = vec![NodeBudget { causes: vec![], allowed: 1 }];
        let mut step = || {
            let mut step = Move::default();
            for _ in 0..random.u8(1..3) {
                let (ids, name): (Vec<_>, _) =
                    ((0..random.u8(..3)).map(|_| random.u32(..11)).collect(), names[random.usize(..5)]);
                match random.u8(..3) {
                    0 => step.launches.push(launch(["c2", "c4", "c99"][random.usize(..3)], &ids)),
                    1 => step.placements.push(Placement { node: name.into(), pods: ids }),
                    _ => step.removals.extend(drain(name, &[]).removals),
                }
            }
            step
        };
        let outcome = guard(&snapshot, Decisions { moves: (0..200).map(|_| step()).collect(), ..Decisions::default() });
        accepted += outcome.accepted.len();

        assert_eq!(snapshot.apply(&outcome.accepted, 0).len(), pods.len(), "seed {seed}");
        let cpu = |pod: &Pod| amount(&snapshot.groups[pod.group as usize].shape.requests, "cpu");
        for (node, index) in snapshot.nodes.iter().zip(0..) {
            let used: i64 = snapshot.pods.iter().filter(|pod| pod.node == Some(index)).map(cpu).sum();
            assert!(used <= amount(&node.allocatable, "cpu"), "seed {seed}");
        }
        assert!(snapshot.nodes.iter().map(|node| amount(&node.capacity, "cpu")).sum::<i64>() <= 18_000, "seed {seed}");
        assert!(outcome.accepted.iter().flat_map(|step| &step.removals).count() <= 1, "seed {seed}");
        let waiting = snapshot.pods.iter().filter(|pod| pod.node.is_none()).count();
        assert_eq!(outcome.unplaced.iter().flat_map(|note| &note.pods).count(), waiting, "seed {seed}");
    }
    assert!(accepted > 1000, "only {accepted} moves were accepted, so little was tested");
}
