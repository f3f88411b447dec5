//! The guard: what the host checks before it acts on a policy's word.
//!
//! Moves are taken in order. Each is entered into a usage as it is checked, and taken out again
//! if any check fails. Topology, and a waiting pod's tolerations and node rules, are the policy's business.

mod gangs;
mod journal;
mod launches;
mod placements;
mod refusal;
mod removals;
mod slices;
#[cfg(test)]
mod tests;
mod usage;

use std::collections::BTreeMap;

use bayplan_contract::{Decisions, Move, PodNote, Snapshot};
use refusal::Checked;
pub use refusal::{Refusal, RefusalKind};
use usage::Usage;

use crate::text::clip;

const MOST_NOTICES: usize = 20;

/// What the host makes of a policy's decisions.
///
/// Each waiting pod is in exactly one of `accepted`, `unplaced` and `ignored`, and every name and id
/// in those is in the snapshot.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// What the policy answered, unchecked.
    pub decisions: Decisions,
    /// The moves to carry out, in order.
    pub accepted: Vec<Move>,
    /// The moves not to.
    pub refused: Vec<Refusal>,
    /// Waiting pods that get no node: by a refusal, by the policy's word, or by its silence.
    pub unplaced: Vec<PodNote>,
    /// Waiting pods that the policy chose to buy nothing for.
    pub ignored: Vec<PodNote>,
    /// What the policy has to tell the operator.
    pub notices: Vec<String>,
}

/// Accepts or refuses each move whole, in time linear in the snapshot and the decisions.
pub fn guard(snapshot: &Snapshot, decisions: Decisions) -> Outcome {
    let mut usage = Usage::new(snapshot);
    let (mut accepted, mut refused) = (Vec::new(), Vec::new());
    for (index, step) in decisions.moves.iter().enumerate() {
        let checked = enter(&mut usage, step);
        usage.settle(checked.is_ok());
        match checked {
            Ok(()) if does_nothing(step) => {}
            Ok(()) => accepted.push(with_clipped_reasons(step.clone())),
            Err((kind, reason)) => refused.push(Refusal { index, kind, reason: clip(&reason) }),
        }
    }

    let waits = snapshot.pods.iter().map(|pod| pod.node.is_none() && !pod.terminating);
    let mut left = Unaccounted(waits.enumerate().map(|(id, waits)| waits && !usage.claimed[id]).collect());
    let mut unplaced = Vec::new();
    for refusal in &refused {
        let reason = format!("the guard refused the policy's move: {}", refusal.reason);
        unplaced.extend(left.take(pods_of(&decisions.moves[refusal.index]), &reason));
    }
    unplaced.extend(left.take_notes(&decisions.unplaced));
    let ignored = left.take_notes(&decisions.ignored);
    unplaced.extend(left.take(0..snapshot.pods.len() as u32, "the policy made no decision on it"));
    let notices = decisions.notices().map(clip).chain(unmet_wishes(snapshot, &unplaced)).take(MOST_NOTICES).collect();
    Outcome { decisions, accepted, refused, unplaced, ignored, notices }
}

/// A sentence on each buffer or request whose stand-ins got no room. They are no pods to report on.
fn unmet_wishes(snapshot: &Snapshot, unplaced: &[PodNote]) -> impl Iterator<Item = String> {
    let mut unmet = BTreeMap::new();
    for (id, note) in unplaced.iter().flat_map(|note| note.pods.iter().map(move |id| (*id, note))) {
        let owner = snapshot.groups.get(snapshot.pods[id as usize].group as usize).and_then(|it| it.stands_in_for());
        owner.into_iter().for_each(|owner| unmet.entry(owner).or_insert((0, &note.reason)).0 += 1);
    }
    unmet.into_iter().map(|(owner, (pods, why))| clip(&format!("{owner} has no room for {pods} of its pods: {why}")))
}

fn enter<'a>(usage: &mut Usage<'a>, step: &'a Move) -> Checked {
    // Removals come first: they are what lets the pods on those nodes justify the rest.
    step.removals.iter().try_for_each(|removal| usage.remove(removal))?;
    let leader = usage.check_slices(step)?;
    step.launches.iter().try_for_each(|launch| usage.launch(step, launch, leader))?;
    step.placements.iter().try_for_each(|placement| usage.place(placement))?;
    usage.check_gangs(step)?;
    step.removals.iter().try_for_each(|removal| usage.check_aftermath(removal))?;
    if let (Some(slice), Some(_)) = (&step.slice, leader) {
        usage.slices.entry(slice).or_default().launched = true;
    }
    Ok(())
}

fn with_clipped_reasons(mut step: Move) -> Move {
    step.launches.iter_mut().for_each(|launch| launch.reason = clip(&launch.reason));
    step.removals.iter_mut().for_each(|removal| removal.reason = clip(&removal.reason));
    step
}

fn does_nothing(step: &Move) -> bool {
    step.launches.is_empty() && step.removals.is_empty() && pods_of(step).next().is_none()
}

fn pods_of(step: &Move) -> impl Iterator<Item = u32> {
    let launched = step.launches.iter().flat_map(|launch| &launch.pods);
    launched.chain(step.placements.iter().flat_map(|placement| &placement.pods)).copied()
}

/// Whether each pod waits, and has neither a node nor a note yet.
struct Unaccounted(Vec<bool>);

impl Unaccounted {
    fn take(&mut self, ids: impl Iterator<Item = u32>, reason: &str) -> Option<PodNote> {
        let pods: Vec<u32> = ids.filter(|&id| self.0.get_mut(id as usize).is_some_and(std::mem::take)).collect();
        (!pods.is_empty()).then(|| PodNote { pods, reason: clip(reason) })
    }

    fn take_notes(&mut self, notes: &[PodNote]) -> Vec<PodNote> {
        notes.iter().filter_map(|note| self.take(note.pods.iter().copied(), &note.reason)).collect()
    }
}
