//! Keeps room for stand-ins that any real pod may displace. They are seated last, and move with no eviction.

use std::cmp::Reverse;

use bayplan_contract::words::phase;
use bayplan_contract::{Move, Placement, amount, keys};

use super::fleet::{Fleet, Mark};
use super::nominations;
use super::outcome::Outcome;
use super::placing::{self, Style};
use super::rejections::Rejections;
use super::terms::Terms;

/// How many of the emptiest nodes that hold headroom are looked at for each pod of a move.
const LURES_A_POD: usize = 8;

pub(super) fn place(fleet: &mut Fleet<'_, '_>, pods: &[u32], style: Style) {
    let pods = nominations::honour(fleet, pods);
    if !pods.is_empty() {
        fleet.fill_fullest_first();
        placing::place(fleet, &pods, style);
    }
}

/// A stand-in that would be left without room if the pods that were planned since `start` went where the scheduler
/// likes. It cannot see headroom, and prefers the emptiest node to a planned one. Changes nothing.
pub(super) fn crowded_out(fleet: &mut Fleet<'_, '_>, start: Mark) -> Option<u32> {
    let (world, nodes) = (fleet.world, &fleet.world.snapshot.nodes);
    world.has_headroom.then_some(())?;
    let moved = Vec::from_iter(fleet.seats_since(start).into_iter().filter(|(_, pod)| !world.is_headroom(*pod)));
    let is_lure = |&host: &usize| {
        let is_up_by_then = nodes.get(host).map_or(host >= start.hosts, |node| node.phase == phase::RUNNING);
        fleet.hosts[host].open && is_up_by_then && fleet.headroom_on(host).next().is_some()
    };
    let mut lures = Vec::from_iter((0..fleet.hosts.len()).filter(is_lure));
    lures.sort_by_cached_key(|&host| Reverse(emptiness(fleet, host).to_bits()));
    lures.truncate(moved.len() * LURES_A_POD);
    let (mark, mut spare) = (fleet.mark(), Vec::new());
    lures.iter().for_each(|&host| spare.extend(fleet.headroom_on(host).map(|pod| (host, pod))));
    spare.iter().for_each(|&(host, pod)| fleet.unseat(host, pod));
    for (planned, pod) in moved {
        fleet.unseat(planned, pod);
        let (group, least) =
            (world.group_of(pod), if fleet.is_planned(planned) { 0.0 } else { emptiness(fleet, planned) });
        let terms = Terms::among_occupied(fleet, group);
        let suits = |&host: &usize| {
            world.profile(group).hard().sites.has(fleet.hosts[host].site)
                && fleet.has_room(host, group)
                && terms.admit(fleet, host)
        };
        let scored = lures.iter().copied().filter(suits).map(|host| (emptiness(fleet, host), host));
        let best = scored.filter(|(score, _)| *score >= least).max_by(|a, b| a.0.total_cmp(&b.0));
        fleet.steps += lures.len() as u64;
        fleet.seat(best.map_or(planned, |(_, host)| host), pod);
    }
    let mut displaced = Vec::new();
    for (host, pod) in spare {
        if fleet.has_room(host, world.group_of(pod)) { fleet.seat(host, pod) } else { displaced.push(pod) }
    }
    let left = placing::seat_all_on_existing(fleet, &displaced).pop();
    fleet.roll_back(mark);
    left
}

/// The scheduler's score of a node: the free shares of its CPU and its memory, which headroom does not lower.
fn emptiness(fleet: &Fleet<'_, '_>, node: usize) -> f64 {
    let world = fleet.world;
    let of_offer = || &world.sites.offers[fleet.hosts[node].site].instance_type.allocatable;
    let allocatable = world.snapshot.nodes.get(node).map_or_else(of_offer, |node| &node.allocatable);
    let share = |name: &str| {
        let lane = world.resources.iter().position(|each| *each == name)?;
        let kept: i64 = fleet.headroom_on(node).map(|pod| world.need(world.group_of(pod))[lane]).sum();
        Some((fleet.free(node)[lane] + kept).max(0) as f64 / amount(allocatable, name).max(1) as f64)
    };
    [keys::CPU, keys::MEMORY].into_iter().filter_map(share).fold(0.0, |sum, share| sum + share)
}

/// Says where the room on existing nodes is, once no removal can move it any more, and what found none.
pub(super) fn report(fleet: &Fleet<'_, '_>, outcome: &mut Outcome) {
    let (world, snapshot) = (fleet.world, fleet.world.snapshot);
    if !world.has_headroom {
        return;
    }
    let mut is_seated = vec![false; snapshot.pods.len()];
    for host in 0..fleet.hosts.len() {
        let pods = Vec::from_iter(fleet.headroom_on(host));
        pods.iter().for_each(|&pod| is_seated[pod as usize] = true);
        if let Some(node) = snapshot.nodes.get(host).filter(|_| !pods.is_empty()) {
            let placements = vec![Placement { node: node.name.clone(), pods }];
            outcome.moves.push(Move { placements, ..Move::default() });
        }
    }
    let is_left = |&pod: &u32| {
        world.is_headroom(pod)
            && !is_seated[pod as usize]
            && world.group(world.group_of(pod)).shape.unmodelled.is_empty()
    };
    for demand in placing::demands(world, &Vec::from_iter((0..snapshot.pods.len() as u32).filter(is_left))) {
        outcome.leave(&demand.pods, &Rejections::reason(fleet, demand.group));
    }
}
