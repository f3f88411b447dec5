//! The knapsack's two searches over the rows, eight rows at a time.
//!
//! The host checks its deadline on every turn of a guest's loop, so the hottest loops take few turns.
//! Single precision is enough to choose rows, and the knapsack checks each choice in double.

use std::array;

use wide::f32x8;

use super::lanes::{Amounts, LANES};
use super::stock::Demand;

/// How many rows are looked at together.
pub(super) const BLOCK: usize = 8;
/// Covers the rounding to single precision, so that a row that fits exactly is not passed over.
const SLACK: f64 = 1.0 + 1e-6;

/// A set of rows, as the number of a block and a bit for each of its rows.
pub(super) type Members = Vec<(usize, u8)>;

/// The demands of one round, by block.
pub(super) struct Table {
    /// By block, then by resource.
    needs: Vec<f32x8>,
    resources: usize,
    per_machine: Vec<f32x8>,
}

impl Table {
    pub(super) fn new(demands: &[Demand<'_>]) -> Self {
        let resources = demands.first().map_or(0, |demand| demand.need.len());
        let (mut needs, mut per_machine) = (Vec::new(), Vec::new());
        for block in demands.chunks(BLOCK) {
            needs.extend((0..resources).map(|resource| gather(block, |demand| demand.need[resource] as f32)));
            per_machine.push(gather(block, |demand| demand.per_machine as f32));
        }
        Self { needs, resources, per_machine }
    }
}

/// One number from each of up to eight items.
pub(super) fn gather<T>(items: &[T], number: impl Fn(&T) -> f32) -> f32x8 {
    f32x8::from(array::from_fn(|at| items.get(at).map_or(0.0, &number)))
}

struct Block {
    needs: [f32x8; LANES],
    /// Zero for a row that the machine does not take.
    prices: f32x8,
    /// As `prices`, but zero once a row is closed.
    bids: f32x8,
    per_machine: f32x8,
    first_row: usize,
}

/// The rows that one machine can take, at one set of prices.
#[derive(Default)]
pub(super) struct Scan {
    blocks: Vec<Block>,
}

impl Scan {
    /// `lanes` names the resource of each lane, and `prices` are by block.
    pub(super) fn begin(&mut self, table: &Table, lanes: [Option<usize>; LANES], rows: &Members, prices: &[f32x8]) {
        let bits = wide::u32x8::from([1, 2, 4, 8, 16, 32, 64, 128]);
        self.blocks.clear();
        self.blocks.extend(rows.iter().map(|&(block, members)| {
            let is_member = (wide::u32x8::splat(members.into()) & bits).simd_eq(bits);
            let prices = prices[block] & f32x8::from_bits(is_member);
            let need = |lane: usize| lanes[lane].map_or(f32x8::ZERO, |at| table.needs[block * table.resources + at]);
            let needs = [need(0), need(1), need(2), need(3)];
            Block { needs, prices, bids: prices, per_machine: table.per_machine[block], first_row: block * BLOCK }
        }));
    }

    /// The counted work of one search.
    pub(super) fn steps(&self) -> u64 {
        (self.blocks.len() * BLOCK) as u64
    }

    /// Of the open rows that fit in `left`, the one whose price is highest for its weighted need.
    #[inline(never)]
    pub(super) fn best_value(&self, left: &Amounts, weights: &Amounts) -> Option<usize> {
        let (left, weights) = (splat(left, SLACK), splat(weights, 1.0));
        let (mut best, mut best_block, mut number) = (f32x8::ZERO, f32x8::ZERO, f32x8::ZERO);
        for Block { needs, bids, .. } in &self.blocks {
            let fits = |lane: usize| needs[lane].simd_le(left[lane]);
            let weight = |lane: usize| needs[lane] * weights[lane];
            let value =
                (*bids / (weight(0) + weight(1) + (weight(2) + weight(3)))) & fits(0) & fits(1) & fits(2) & fits(3);
            best_block = value.simd_gt(best).select(number, best_block);
            best = value.simd_gt(best).select(value, best);
            number += f32x8::ONE;
        }
        let highest = best.fast_reduce_max();
        let at = best.simd_eq(f32x8::splat(highest)).to_bitmask().trailing_zeros() as usize % BLOCK;
        (highest > 0.0).then(|| self.blocks[best_block.as_array()[at] as usize].first_row + at)
    }

    /// Keeps a row out of [`Self::best_value`].
    pub(super) fn close(&mut self, row: usize) {
        let block = self.blocks.partition_point(|block| block.first_row + BLOCK <= row);
        self.blocks[block].bids.as_mut_array()[row % BLOCK] = 0.0;
    }

    /// Calls `consider` with each row whose copies that fit in `room` seem worth more than `bar`. It returns the new bar.
    pub(super) fn each_worth_more(&self, room: &Amounts, mut bar: f64, mut consider: impl FnMut(usize) -> f64) {
        let room = splat(room, SLACK);
        for Block { needs, prices, per_machine, first_row, .. } in &self.blocks {
            let fitting = |lane: usize| room[lane] / needs[lane];
            let copies =
                fitting(0).fast_min(fitting(1)).fast_min(fitting(2).fast_min(fitting(3))).fast_min(*per_machine);
            let mut hits = (copies.trunc() * *prices).simd_gt(f32x8::splat((bar * SLACK) as f32)).to_bitmask();
            while hits != 0 {
                bar = consider(first_row + hits.trailing_zeros() as usize);
                hits &= hits - 1;
            }
        }
    }
}

fn splat(amounts: &Amounts, factor: f64) -> [f32x8; LANES] {
    let lane = |lane: usize| f32x8::splat((amounts[lane] * factor) as f32);
    [lane(0), lane(1), lane(2), lane(3)]
}
