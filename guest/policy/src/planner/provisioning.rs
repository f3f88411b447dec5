//! Finds room for the pods that wait, and for those that are about to lose their node.

use bayplan_contract::words::phase;
use bayplan_contract::{Move, Pod, PodNote};

use super::fleet::Fleet;
use super::outcome::Outcome;
use super::placing::{self, Style};
use super::rejections::Rejections;
use super::{moves, nominations, slices};

/// The packer's steps for each unit of effort.
const STEPS_PER_EFFORT: u64 = 1_500_000;

/// Returns, by node, whether it is spoken for: pods are coming to it or fleeing from it.
pub(super) fn plan(fleet: &mut Fleet<'_, '_>, withheld: &[PodNote], outcome: &mut Outcome) -> Vec<bool> {
    let (world, snapshot) = (fleet.world, fleet.world.snapshot);
    let Triage { waiting, unimportant, on_slices, displaced } = triage(fleet, withheld, outcome);
    slices::plan(fleet, &on_slices, outcome);

    let start = fleet.mark();
    displaced.iter().for_each(|&pod| fleet.lift(pod));
    let node_of = |pod: &u32| snapshot.pods[*pod as usize].node.map(|node| node as usize);
    let mut busy = vec![false; snapshot.nodes.len()];
    for node in displaced.iter().filter_map(node_of) {
        (busy[node], fleet.hosts[node].open) = (true, false);
    }
    let pods = nominations::honour(fleet, &[waiting, displaced].concat());
    if !pods.is_empty() {
        fleet.fill_fullest_first();
    }
    let style = Style { settle: true, steps: STEPS_PER_EFFORT * u64::from(world.settings.effort) };
    let mut left = placing::place(fleet, &pods, style);

    left.retain(|pod| node_of(pod).is_none());
    for demand in placing::demands(world, &left) {
        outcome.leave(&demand.pods, &Rejections::reason(fleet, demand.group));
    }
    for mut demand in placing::demands(world, &unimportant) {
        placing::seat_on_existing(fleet, &mut demand);
        let (priority, cutoff) = (world.group(demand.group).shape.priority, world.settings.priority_cutoff);
        outcome.ignore(
            &demand.pods,
            &format!("its priority of {priority} is below the cut-off of {cutoff}, so it buys nothing"),
        );
    }

    let (launches, placements) = moves::since(fleet, start, f64::INFINITY);
    outcome.moves.extend(placements.into_iter().map(|each| Move { placements: vec![each], ..Move::default() }));
    outcome.moves.extend(launches.into_iter().map(|each| Move { launches: vec![each], ..Move::default() }));
    busy.iter_mut().zip(&fleet.hosts).for_each(|(busy, host)| *busy |= !host.arrivals.is_empty());
    busy
}

#[derive(Default)]
struct Triage {
    waiting: Vec<u32>,
    /// Below the priority cut-off: they may use spare room only.
    unimportant: Vec<u32>,
    on_slices: Vec<u32>,
    /// Bound to a node that is leaving or will soon evict them.
    displaced: Vec<u32>,
}

fn triage(fleet: &Fleet<'_, '_>, withheld: &[PodNote], outcome: &mut Outcome) -> Triage {
    let (world, snapshot) = (fleet.world, fleet.world.snapshot);
    let mut held: Vec<Option<&str>> = vec![None; snapshot.pods.len()];
    for note in withheld {
        note.pods
            .iter()
            .for_each(|&pod| held.get_mut(pod as usize).into_iter().for_each(|slot| *slot = Some(&note.reason)));
    }
    let leaving: Vec<bool> = snapshot.nodes.iter().map(|node| node.phase == phase::LEAVING).collect();
    let sliced: Vec<bool> = snapshot.groups.iter().map(|group| slices::slice_of(group).is_some()).collect();
    let lead = i64::from(world.settings.eviction_lead_seconds) * 1000;
    let mut triage = Triage::default();
    for (id, pod) in (0..).zip(&snapshot.pods) {
        let Pod { group: index, node, evicted_at, terminating, .. } = *pod;
        let group = world.group(index as usize);
        let important = group.shape.priority >= world.settings.priority_cutoff;
        if let Some(node) = node {
            let plannable = || important && !terminating && !sliced[index as usize] && group.can_be_planned();
            let mut due =
                || leaving[node as usize] || evicted_at.is_some_and(|at| outcome.has_come(at.saturating_sub(lead)));
            if (leaving[node as usize] || evicted_at.is_some()) && plannable() && due() {
                triage.displaced.push(id);
            }
        } else if let Some(reason) = held[id as usize] {
            outcome.leave(&[id], reason);
        } else if terminating || group.node_bound {
            outcome
                .ignore(&[id], if terminating { "is being deleted" } else { "belongs to one node, and buys no other" });
        } else if !group.shape.unmodelled.is_empty() {
            outcome.leave(
                &[id],
                &format!("has a constraint that Bayplan does not model: {}", group.shape.unmodelled.join(", ")),
            );
        } else if !important {
            triage.unimportant.push(id);
        } else if sliced[index as usize] {
            triage.on_slices.push(id);
        } else {
            triage.waiting.push(id);
        }
    }
    triage
}
