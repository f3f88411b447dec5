//! Tells the operator of nodes that should go for drift, expiry or repair, and do not.

use std::collections::BTreeMap;

use bayplan_contract::words::cause;
use bayplan_contract::{Duration, Timestamp};

use super::Planned;
use crate::Count;
use crate::breakers::Admission;
use crate::launch::Launches;
use crate::turn::Turn;

const CAUSES: [&str; 3] = [cause::DRIFTED, cause::EXPIRED, cause::UNHEALTHY];
/// Waiting this long for its turn is routine.
const PATIENCE: Duration = 30_000;
/// What holds a node can change with each pass, and each telling is a write.
const RETELL_AFTER: Duration = 600_000;
const MOST_TOLD_A_PASS: usize = 20;

/// By node: when it may next be told of.
#[derive(Default)]
pub(super) struct Overdue(BTreeMap<String, Timestamp>);

impl Overdue {
    pub(super) fn tell(&mut self, planned: &Planned, admission: &Admission, launches: &mut Launches, cx: &mut Turn) {
        let outcome = &planned.outcome;
        let refused =
            outcome.refused.iter().filter_map(|it| Some((outcome.decisions.moves.get(it.index)?, &it.reason)));
        let stopped = refused.chain(admission.held_back.iter().map(|(step, _, why)| (step, why)));
        let stopped = stopped.flat_map(|(step, why)| {
            let sentence = move |reason| format!("It stays, although {reason}: {why}.");
            step.removals.iter().map(move |it| (it.node.as_str(), it.cause.as_str(), sentence(&it.reason)))
        });
        let kept = outcome.decisions.overdue().map(|(node, cause, sentence)| (node, cause, sentence.to_owned()));

        let (mut earlier, mut counts, mut told) = (std::mem::take(&mut self.0), BTreeMap::new(), 0);
        for (node, cause, sentence) in kept.chain(stopped) {
            let (cause, launch) = (CAUSES.into_iter().find(|it| *it == cause), launches.of_node(node, cx.cluster));
            let Some((cause, launch)) = cause.zip(launch.cloned()).filter(|_| !self.0.contains_key(node)) else {
                continue;
            };
            *counts.entry((launch.spec.pool.clone(), cause)).or_default() += 1;
            let mut due = earlier.remove(node).unwrap_or(cx.now + PATIENCE);
            if due <= cx.now && told < MOST_TOLD_A_PASS {
                launches.set_overdue(&launch, &sentence, cx);
                (due, told) = (cx.now + RETELL_AFTER, told + 1);
            }
            self.0.insert(node.to_owned(), due);
        }
        launches.clear_overdue(|node| self.0.contains_key(node), cx);
        cx.count(Count::Overdue(counts));
    }
}
