//! Packs items into the cheapest set of machines. Nothing here knows about Kubernetes.
//!
//! This is the cutting-stock method. Alike items form the `rows` of a linear program whose columns
//! are ways to load one machine. `simplex` prices the rows, `columns` has `knapsack` find loads worth
//! more than their machine costs at those prices (greedily with `scan`, and at last with `exact`),
//! `dive` turns the fractional answer into whole machines, and `polish` repacks the worst of them.
//! All effort is counted in steps, never in time.

mod columns;
mod crowding;
mod dive;
mod exact;
mod knapsack;
mod lanes;
mod polish;
mod problem;
mod random;
mod rows;
mod scan;
mod simplex;
mod stock;

use std::rc::Rc;

use super::bits::Bits;
use problem::Problem;

/// Something that can be bought.
#[derive(Clone, Debug)]
pub(super) struct Machine {
    pub(super) cost: f64,
    pub(super) room: Rc<[i64]>,
}

/// Several identical things to pack.
#[derive(Clone, Debug)]
pub(super) struct Item<'a> {
    pub(super) need: &'a [i64],
    pub(super) count: u32,
    /// The machines that it may go on. Items with equal sets should share one allocation.
    pub(super) machines: Rc<Bits>,
    /// The per-machine counters that each copy adds one to.
    pub(super) marks: Vec<u32>,
    /// Counters, with the most that each may reach on a machine that holds this item.
    pub(super) caps: Vec<(u32, u32)>,
}

/// One machine with its load, as (item, copies).
#[derive(Clone, Debug)]
pub(super) struct Bin {
    pub(super) machine: usize,
    pub(super) load: Vec<(usize, u32)>,
}

/// Packs every item that fits a `usable` machine, in about `steps` steps for each of a few independent
/// parts, and fewer for each of many.
/// A part that will clearly cost more than `ceiling` is packed in haste. Within a part, the bins that give most for their cost come first.
pub(super) fn pack(items: &[Item<'_>], machines: &[Machine], usable: &Bits, steps: u64, ceiling: f64) -> Vec<Bin> {
    let mut bins = Vec::new();
    let problems = Problem::split(items, machines, usable);
    let steps = steps / (problems.len() as u64 / 2).isqrt().max(1);
    for problem in problems {
        bins.extend(polish::solve(&problem, steps, ceiling).into_iter().map(|bin| problem.export(bin)));
    }
    bins
}

#[inline(always)]
pub(super) fn fits(need: &[i64], room: &[i64]) -> bool {
    let within = |need: i64, room: i64| need <= room.max(0);
    // Nearly every cluster has three to five resources, and the first three are tested without a loop.
    let (mut need, mut room) = (need, room);
    if let ([a, b, c, more_need @ ..], [x, y, z, more_room @ ..]) = (need, room) {
        if !(within(*a, *x) && within(*b, *y) && within(*c, *z)) {
            return false;
        }
        (need, room) = (more_need, more_room);
    }
    need.iter().zip(room).all(|(need, room)| within(*need, *room))
}

/// Adds `times` copies of `need` to `total`; a negative `times` subtracts.
pub(super) fn add_scaled(total: &mut [i64], need: &[i64], times: i64) {
    // WebAssembly has no cheap test for an overflowing product, and needs are too small for 512 of them to overflow.
    let scaled = |need: i64| if times.unsigned_abs() <= 512 { need * times } else { need.saturating_mul(times) };
    total.iter_mut().zip(need).for_each(|(total, need)| *total = total.saturating_add(scaled(*need)));
}
