//! Finds room for the pods that wait, and for those that are about to lose their node.

use bayplan_contract::words::phase;
use bayplan_contract::{Pod, PodNote};

use super::fleet::Fleet;
use super::gangs::Gangs;
use super::outcome::Outcome;
use super::placing::{self, Style};
use super::rejections::Rejections;
use super::{headroom, moves, nominations, sizes, slices};

/// The packer's steps for each unit of effort.
const STEPS_PER_EFFORT: u64 = 1_500_000;

/// Returns, by node, whether it is spoken for: pods are coming to it or fleeing from it.
pub(super) fn plan(fleet: &mut Fleet<'_, '_>, withheld: &[PodNote], outcome: &mut Outcome) -> Vec<bool> {
    let (world, snapshot) = (fleet.world, fleet.world.snapshot);
    let Triage { waiting, unimportant, on_slices, displaced, frugal, spare } = triage(fleet, withheld, outcome);
    slices::plan(fleet, &on_slices, outcome);

    let start = fleet.mark();
    displaced.iter().for_each(|&pod| fleet.lift(pod));
    let node_of = |pod: &u32| snapshot.pods[*pod as usize].node.map(|node| node as usize);
    let mut busy = vec![false; snapshot.nodes.len()];
    for node in displaced.iter().filter_map(node_of) {
        (busy[node], fleet.hosts[node].open) = (true, false);
    }
    let gangs = Gangs::among(world, &waiting);
    let mut pods = nominations::honour(fleet, &[&waiting[..], &displaced, &frugal].concat());
    if !pods.is_empty() {
        fleet.fill_fullest_first();
    }
    let style = Style { settle: true, steps: STEPS_PER_EFFORT * u64::from(world.settings.effort) };
    let frugal = Vec::from_iter(pods.extract_if(.., |pod| frugal.binary_search(pod).is_ok()));
    for pod in placing::seat_all_on_existing(fleet, &frugal) {
        outcome.ignore(&[pod], world.group(world.group_of(pod)).buys_nothing().unwrap_or_default());
    }
    let pools = || 0..snapshot.pools.len();
    pools().filter(|&pool| snapshot.pools[pool].is_fixed()).for_each(|pool| _ = sizes::fill(fleet, pool));
    let mut left = gangs.place(fleet, pods, style, outcome);

    left.retain(|pod| node_of(pod).is_none());
    for demand in placing::demands(world, &left) {
        outcome.leave(&demand.pods, &Rejections::reason(fleet, demand.group));
    }
    headroom::place(fleet, &spare, style);
    pools().for_each(|pool| _ = sizes::fill(fleet, pool));
    for mut demand in placing::demands(world, &unimportant) {
        placing::seat_on_existing(fleet, &mut demand);
        let (priority, cutoff) = (world.group(demand.group).shape.priority, world.settings.priority_cutoff);
        outcome.ignore(
            &demand.pods,
            &format!("its priority of {priority} is below the cut-off of {cutoff}, so it buys nothing"),
        );
    }

    let (launches, placements) = moves::since(fleet, start, f64::INFINITY);
    outcome.moves.extend(gangs.moves(launches, placements));
    busy.iter_mut().enumerate().for_each(|(node, busy)| *busy |= fleet.is_receiving(node));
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
    /// Room has been bought for them by other means. Ascending.
    frugal: Vec<u32>,
    /// They stand for headroom.
    spare: Vec<u32>,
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
        } else if world.is_headroom(id) {
            triage.spare.push(id);
        } else if group.buys_nothing().is_some() && group.gang().is_none() {
            triage.frugal.push(id);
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
