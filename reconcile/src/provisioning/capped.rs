//! Asks the policy again where a cap would refuse its plan, so that such a plan does not stand in the way of another.

use std::collections::BTreeSet;

use bayplan_contract::PodNote;
use bayplan_pass::{Decider, Outcome, PlanInput, decide};

use crate::breakers::{Caps, buys_for_waiting, is_purchase};

/// The guarded plan. `input` is left with the snapshot that it was made for.
pub(super) fn decide_within<D: Decider>(caps: &Caps, policy: &D, input: &mut PlanInput) -> Result<Outcome, D::Error> {
    let mut outcome = decide(policy, &input.context, &input.snapshot)?;
    if let Some(limited) = caps.within_max_nodes(&input.snapshot, &outcome.accepted) {
        let second = decide(policy, &input.context, &limited)?;
        if does_more(&second, &outcome) {
            (input.snapshot, outcome) = (limited, second);
        }
    }
    if let Some(affordable) = caps.affordable_part(&input.snapshot, &outcome.accepted) {
        let second = decide(policy, &input.context, &affordable)?;
        if does_more(&second, &outcome) {
            (input.snapshot, outcome) = (affordable, second);
        } else if buys_for_waiting(&outcome.accepted) {
            do_without_purchases(&mut outcome, second);
        }
    }
    if let Some(narrowed) = caps.without_refused_gangs(&input.snapshot, &outcome.accepted) {
        outcome = decide(policy, &input.context, &narrowed)?;
        input.snapshot = narrowed;
    }
    Ok(outcome)
}

fn does_more(second: &Outcome, refused: &Outcome) -> bool {
    let gives_back = second.accepted.iter().any(|step| !step.removals.is_empty());
    buys_for_waiting(&second.accepted) || gives_back && !buys_for_waiting(&refused.accepted)
}

/// Keeps the purchases, so that the cap refuses them by name, and takes the rest from a plan that had none.
///
/// A pod that spreads may fit a node only once its siblings have theirs. Room that was kept for it would keep
/// an empty node, and with it the share of the cap that the siblings need.
fn do_without_purchases(refused: &mut Outcome, without: Outcome) {
    let dropped = refused.accepted.extract_if(.., |step| !is_purchase(step));
    let placed: BTreeSet<u32> = dropped.flat_map(|step| step.placements).flat_map(|it| it.pods).collect();
    let pods = without.unplaced.into_iter().flat_map(|note| note.pods).filter(|id| placed.contains(id)).collect();
    let reason = "it fits a node only after other pods have theirs, which a cap holds back".to_owned();
    refused.unplaced.extend(Some(PodNote { pods, reason }).filter(|note| !note.pods.is_empty()));
    refused.accepted.extend(without.accepted.into_iter().filter(|step| step.launches.is_empty()));
}
