//! Finds a node for each of some pods: an existing one if it can, and otherwise the cheapest new ones.
//!
//! `seating` puts pods on nodes that are there, or books them a region in which to buy. `buying` packs
//! the bookings into new nodes. `singly` takes, one by one, what the packer cannot express or could
//! not fit in a limit. `ties` finds the pods that need each other: `bundles` keeps those on one node together, and
//! `anchors` steers those in one zone. `levels` relaxes spreads over nodes. `repair` withdraws pods that counted on a booking that came to nothing.

mod anchors;
mod bundles;
mod buying;
mod levels;
mod repair;
mod seating;
mod singly;
mod spread;
mod ties;

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::bits::Bits;
use super::fleet::{Fleet, Mark};
use super::model::{RuleKind, World, has_accelerator, resource_cost};
pub(super) use seating::seat_on_existing;
pub(super) use spread::Spread;

/// How often pods are withdrawn and the rest tried again.
const MOST_REPAIRS: usize = 4;

/// The pods of one group that still need a node, next to be placed last.
pub(super) struct Demand {
    pub(super) group: usize,
    pub(super) pods: Vec<u32>,
    /// For each, one of its pods should go to those sites, where pods that follow it can run.
    anchors: Vec<Bits>,
}

#[derive(Clone, Copy)]
pub(super) struct Style {
    /// Whether to give up preferences for an existing node before buying one that meets them. The
    /// scheduler would not wait for the new node, but a move should not make pods worse off.
    pub(super) settle: bool,
    /// The packer's budget.
    pub(super) steps: u64,
}

/// Groups pods, in the order in which they should be placed.
pub(super) fn demands(world: &World<'_>, pods: &[u32]) -> Vec<Demand> {
    let mut pods = pods.to_vec();
    pods.sort_unstable_by_key(|&pod| (world.group_of(pod), Reverse(pod)));
    let runs = pods.chunk_by(|&a, &b| world.group_of(a) == world.group_of(b));
    let mut demands: Vec<Demand> =
        runs.map(|pods| Demand { group: world.group_of(pods[0]), pods: pods.to_vec(), anchors: Vec::new() }).collect();
    demands.sort_by_cached_key(|demand| {
        let (shape, tenant) = (&world.group(demand.group).shape, &world.tenants[demand.group]);
        // Pods that others' rules count go before those others, and pods with few options before the rest.
        let rank = if tenant.rules.iter().any(|rule| rule.kind == RuleKind::Affinity) {
            2
        } else {
            u8::from(shape.node_rules.is_empty() && (tenant.marks.is_empty() || !tenant.rules.is_empty()))
        };
        (Reverse(shape.priority), rank, Reverse(resource_cost(&shape.requests).to_bits()))
    });
    demands
}

/// Plans the pods into `fleet`, and returns those that got no node.
pub(super) fn place(fleet: &mut Fleet<'_, '_>, pods: &[u32], style: Style) -> Vec<u32> {
    let (start, mut levels) = (fleet.mark(), levels::Levels::raise(fleet, pods));
    loop {
        let left = place_by_priority(fleet, pods, style);
        if levels.hold(fleet) {
            return left;
        }
        fleet.roll_back(start);
    }
}

/// Plans the pods onto the hosts as they are. Returns whether all found one.
pub(super) fn place_on_existing(fleet: &mut Fleet<'_, '_>, pods: &[u32]) -> bool {
    let mut waiting = demands(fleet.world, pods);
    bundles::place(fleet, &mut waiting, None, &mut Vec::new());
    waiting.iter_mut().all(|demand| {
        seat_on_existing(fleet, demand);
        demand.pods.is_empty()
    })
}

/// Plans as many as it can onto the hosts as they are, and returns the others.
pub(super) fn seat_all_on_existing(fleet: &mut Fleet<'_, '_>, pods: &[u32]) -> Vec<u32> {
    let mut waiting = demands(fleet.world, pods);
    waiting.iter_mut().for_each(|demand| seat_on_existing(fleet, demand));
    pods_of(waiting)
}

fn place_by_priority(fleet: &mut Fleet<'_, '_>, pods: &[u32], style: Style) -> Vec<u32> {
    let world = fleet.world;
    let priority = |pod: &u32| world.group(world.group_of(*pod)).shape.priority;
    let mut run = Run::new(fleet, style);
    let left = run.place_together(fleet, pods);
    if !run.limited || left.is_empty() || pods.iter().all(|pod| priority(pod) == priority(&pods[0])) {
        return left;
    }
    // Packing all priorities together is cheapest, but a limit must go to the highest first.
    fleet.roll_back(run.start);
    let mut pods = pods.to_vec();
    pods.sort_by_key(|pod| Reverse(priority(pod)));
    let levels: Vec<&[u32]> = pods.chunk_by(|a, b| priority(a) == priority(b)).collect();
    let mut run = Run::new(fleet, Style { steps: style.steps / levels.len() as u64, ..style });
    let left: Vec<u32> = levels.into_iter().flat_map(|level| run.place_together(fleet, level)).collect();
    // Some may have been waiting for the company of a lower priority.
    run.place_together(fleet, &left)
}

struct Run {
    style: Style,
    start: Mark,
    promises: Vec<repair::Promise>,
    /// Whether a pool's limit was in the way.
    limited: bool,
    /// Whether some booking got no node.
    shortfall: bool,
}

impl Run {
    fn new(fleet: &Fleet<'_, '_>, style: Style) -> Self {
        Self { style, start: fleet.mark(), promises: Vec::new(), limited: false, shortfall: false }
    }

    /// Returns the pods that got no node, and those of earlier calls that lost theirs.
    fn place_together(&mut self, fleet: &mut Fleet<'_, '_>, pods: &[u32]) -> Vec<u32> {
        let world = fleet.world;
        let mut waiting = demands(world, pods);
        // Accelerators go first, so that other pods can use what their nodes have to spare.
        let on_accelerator = |demand: &Demand| has_accelerator(&world.group(demand.group).shape.requests);
        waiting.sort_by_cached_key(|demand| !on_accelerator(demand));
        let accelerated = waiting.partition_point(on_accelerator);

        anchors::set(fleet, &mut waiting);
        let mut bundles = Vec::new();
        bundles::place(fleet, &mut waiting, Some(&mut bundles), &mut self.promises);
        let (with_accelerators, plain) = bundles.into_iter().partition(|it| !it.offers.intersects(&world.plain));
        let all = waiting.len();
        self.wave(fleet, &mut waiting, 0..accelerated, with_accelerators, true);
        self.wave(fleet, &mut waiting, accelerated..all, plain, true);
        waiting.retain(|demand| !demand.pods.is_empty());
        singly::join_company(fleet, &mut waiting, &mut self.promises);
        let waits_on_others =
            |demand: &Demand| world.tenants[demand.group].rules.iter().any(|rule| rule.kind == RuleKind::Affinity);
        if waiting.iter().any(waits_on_others) {
            let all = waiting.len();
            self.wave(fleet, &mut waiting, 0..all, Vec::new(), false);
        }
        for _ in 0..MOST_REPAIRS {
            singly::place_rest(fleet, &mut waiting, &mut self.promises);
            let withdrawn = repair::withdraw_stranded(fleet, self.start, &self.promises, self.shortfall);
            if withdrawn.is_empty() {
                break;
            }
            // What they leave of room and limits may serve them elsewhere, or other pods.
            waiting = demands(world, &[pods_of(waiting), withdrawn].concat());
        }
        pods_of(waiting)
    }

    /// Seats or books each demand in `turn`, then buys for all the bookings. With `await_company`, a pod that would
    /// like to share a node with others is left for when their nodes are planned.
    fn wave<'w>(
        &mut self,
        fleet: &mut Fleet<'w, '_>,
        demands: &mut [Demand],
        turn: Range<usize>,
        mut bookings: Vec<buying::Booking<'w>>,
        await_company: bool,
    ) {
        let world = fleet.world;
        let mut pending: Vec<usize> = turn.collect();
        loop {
            let mut progress = false;
            for &index in &pending {
                let demand = &mut demands[index];
                let (before, variants) = (demand.pods.len(), &world.profile(demand.group).variants);
                self.anchor(fleet, demand, &mut bookings);
                if self.style.settle && variants.len() > 1 {
                    variants
                        .iter()
                        .for_each(|variant| seating::seat(fleet, demand, variant, None, None, &mut self.promises));
                }
                for variant in variants {
                    let bookings = (!variant.needs_company).then_some(&mut bookings);
                    seating::seat(fleet, demand, variant, None, bookings, &mut self.promises);
                    if variant.needs_company && await_company {
                        break;
                    }
                }
                progress |= demand.pods.len() < before;
            }
            // Only a topology rule can be met by pods that were placed later.
            pending.retain(|&index| {
                !demands[index].pods.is_empty() && !world.tenants[demands[index].group].rules.is_empty()
            });
            if !progress || pending.is_empty() {
                break;
            }
        }
        let bought = buying::buy(fleet, bookings, self.style.steps);
        self.limited |= bought.is_rationed || fleet.limits.reach().is_some();
        if !bought.left.is_empty() {
            self.shortfall = true;
            let of_group: FxHashMap<usize, usize> = demands.iter().map(|demand| demand.group).zip(0..).collect();
            bought.left.into_iter().for_each(|pod| demands[of_group[&world.group_of(pod)]].pods.push(pod));
        }
    }

    /// Places one pod for each of the demand's anchors that can be met now.
    fn anchor<'w>(&mut self, fleet: &mut Fleet<'w, '_>, demand: &mut Demand, bookings: &mut Vec<buying::Booking<'w>>) {
        let (group, hard) = (demand.group, fleet.world.profile(demand.group).hard());
        demand.anchors.retain(|sites| {
            let mut one = Demand { group, pods: Vec::from_iter(demand.pods.pop()), anchors: Vec::new() };
            let bookings = (!hard.needs_company).then_some(&mut *bookings);
            seating::seat(fleet, &mut one, hard, Some(sites), bookings, &mut self.promises);
            demand.pods.extend(&one.pods);
            !one.pods.is_empty()
        });
    }
}

fn pods_of(demands: Vec<Demand>) -> Vec<u32> {
    demands.into_iter().flat_map(|demand| demand.pods).collect()
}
