//! What becomes of the pods of a pass that do not exist.

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::Move;
use bayplan_contract::words::cause;
use bayplan_pass::PlanInput;

use super::{Actors, Planned};
use crate::breakers::{Admission, Workload, is_purchase};
use crate::launch::{Phase, Removal};
use crate::nomination::Target;
use crate::room::Finding;
use crate::turn::Turn;

/// Each stand-in among `ids`, by its key and with what it stands in for.
pub(super) fn among<'a>(ids: &'a [u32], input: &'a PlanInput) -> impl Iterator<Item = (&'a str, &'a str)> {
    ids.iter().filter_map(|id| Some((input.pod_name(*id), input.stands_in_for(*id)?)))
}

pub(super) fn bought_for<'a>(step: &'a Move, input: &'a PlanInput) -> impl Iterator<Item = (&'a str, &'a str)> {
    step.launches.iter().flat_map(|launch| among(&launch.pods, input))
}

/// Counts a strike against what is bought for again while a node that was bought for it stands idle.
pub(super) fn blame(step: &Move, planned: &Planned, actors: &mut Actors, cx: &mut Turn) {
    let placements = || planned.outcome.accepted.iter().flat_map(|step| &step.placements);
    for (key, owner) in bought_for(step, &planned.input) {
        let launch = actors.room.seats.get(key).and_then(|seat| seat.launch(&actors.launches, cx));
        let Some(launch) = launch.filter(|it| it.phase() == Phase::Ready && cx.cluster.is_up(it)) else { continue };
        let is_used = || placements().any(|placement| launch.status.nodes.contains(&placement.node));
        if !cx.cluster.is_busy(&launch.machine_id()) && !is_used() {
            actors.breakers.did_not_land(&Workload::titled(owner), launch.decided_at(), cx);
        }
    }
}

/// Room that must be bought again while pods are moved for cost was likely taken by them.
pub(super) fn blame_moves(step: &Move, planned: &Planned, actors: &mut Actors, cx: &Turn) {
    let Some((key, _)) = bought_for(step, &planned.input).next().filter(|_| is_purchase(step)) else { return };
    let is_moving = |removal: &Removal| removal.cause == cause::UNDERUTILIZED && removal.evicting_since.is_some();
    for launch in actors.launches.all().filter(|launch| launch.status.removal.as_ref().is_some_and(is_moving)) {
        actors.disruption.move_went_wrong(&launch.spec.pool, key, cx);
    }
}

/// Replaces the seats with those that the pass gave on nodes that it only kept. A commit adds the others.
pub(super) fn keep_seats(planned: &Planned, actors: &mut Actors) {
    actors.room.seats.clear();
    for step in planned.outcome.accepted.iter().filter(|step| step.launches.is_empty() && step.removals.is_empty()) {
        for placement in &step.placements {
            seat(&placement.pods, &planned.target(&placement.node), planned, actors);
        }
    }
}

pub(super) fn seat(ids: &[u32], target: &Target, planned: &Planned, actors: &mut Actors) {
    actors.room.seats.extend(among(ids, &planned.input).map(|(key, _)| (key.to_owned(), target.clone())));
}

/// What each buffer and request has got, once the admitted moves are committed.
pub(super) fn findings<'a>(planned: &'a Planned, admission: &Admission, actors: &Actors) -> BTreeMap<&'a str, Finding> {
    let (input, outcome) = (&planned.input, &planned.outcome);
    let mut reasons = BTreeMap::<&str, &str>::new();
    let held_back =
        admission.held_back.iter().flat_map(|(step, _, why)| step.launches.iter().map(move |it| (&it.pods, why)));
    for (ids, why) in outcome.unplaced.iter().chain(&outcome.ignored).map(|it| (&it.pods, &it.reason)).chain(held_back)
    {
        reasons.extend(among(ids, input).map(|(_, owner)| (owner, why.as_str())));
    }
    let mut findings = BTreeMap::new();
    for id in (0..input.snapshot.pods.len() as u32).take_while(|_| !planned.askers.is_empty()) {
        let Some(owner) = input.stands_in_for(id) else { continue };
        let finding = findings.entry(owner).or_insert_with(|| Finding::Found(BTreeSet::new()));
        match (actors.room.seats.get(input.pod_name(id)), &mut *finding) {
            (Some(seat), Finding::Found(targets)) => drop(targets.insert(seat.clone())),
            (None, Finding::Found(_)) => {
                *finding = Finding::Lacking((*reasons.get(owner).unwrap_or(&"its launches are held back")).to_owned());
            }
            (_, Finding::Lacking(_)) => {}
        }
    }
    findings.extend(planned.withheld_room.iter().map(|(owner, why)| (owner.as_str(), Finding::Lacking(why.clone()))));
    findings
}
