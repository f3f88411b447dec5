//! Finds a valuable load for one kind of machine, given a price for each row.

use std::array;

use wide::f32x8;

use super::crowding::Crowding;
use super::exact::{self, Good, Miss};
use super::lanes::{Amounts, LANES, copies_in, take};
use super::problem::Kind;
use super::random::Sequence;
use super::scan::{BLOCK, Members, Scan, Table};
use super::simplex::Column;
use super::stock::Demand;

/// Lets a machine be filled exactly, in spite of rounding.
const BRIM: f64 = 1.0 + 1e-12;

/// The rows that one kind of machine can take, and what earlier searches have learnt about it.
pub(super) struct Knapsack {
    kind: usize,
    cost: f64,
    rows: Members,
    /// The resource in each lane.
    lanes: [Option<usize>; LANES],
    room: Amounts,
    /// How scarce each lane has proved to be.
    scarcity: Amounts,
    /// The worth of the last load over the machine's cost.
    pub(super) promise: f64,
}

/// The rows of one round, with their prices by block.
pub(super) struct Market<'m> {
    pub(super) demands: &'m [Demand<'m>],
    pub(super) table: Table,
    pub(super) prices: Vec<f32x8>,
}

impl Market<'_> {
    fn price(&self, row: usize) -> f64 {
        self.prices[row / BLOCK].as_array()[row % BLOCK].into()
    }
}

/// Working memory that all knapsacks share.
pub(super) struct Search {
    pub(super) steps: u64,
    pub(super) sequence: Sequence,
    crowding: Crowding,
    scan: Scan,
    /// The rows in the load, some of which may be down to no copy.
    taken: Vec<usize>,
    /// By row: its copies in the load.
    held: Vec<u32>,
}

impl Search {
    pub(super) fn new(counters: usize) -> Self {
        let (sequence, scan, taken, held) = Default::default();
        Self { steps: 0, sequence, crowding: Crowding::new(counters), scan, taken, held }
    }
}

impl Knapsack {
    /// For the first of `twins`, which takes the rows that any of them takes.
    pub(super) fn new(kinds: &[Kind], twins: &[usize], demands: &[Demand<'_>], search: &mut Search) -> Option<Self> {
        let index = *twins.first()?;
        let kind = &kinds[index];
        let takes = |demand: &Demand<'_>| {
            twins.iter().any(|&twin| kinds[twin].serves.has(demand.row.set))
                && demand.need.iter().zip(&kind.room).all(|(need, room)| *need <= *room as f64)
        };
        let members = |block: &[Demand<'_>]| block.iter().rev().fold(0, |bits, each| bits << 1 | u8::from(takes(each)));
        let rows: Members = demands.chunks(BLOCK).map(members).enumerate().filter(|(_, bits)| *bits != 0).collect();
        search.steps += demands.len() as u64;
        if rows.is_empty() {
            return None;
        }
        let mut resources: Vec<usize> = (0..kind.room.len()).filter(|&resource| kind.room[resource] > 0).collect();
        if resources.len() > LANES {
            let largest_share = |resource: usize| {
                rows_of(&rows).map(|row| demands[row].need[resource]).fold(0.0, f64::max) / kind.room[resource] as f64
            };
            resources.sort_by(|&a, &b| largest_share(b).total_cmp(&largest_share(a)));
        }
        let lanes = array::from_fn(|lane| resources.get(lane).copied());
        let room = lanes.map(|resource| resource.map_or(1.0, |resource| kind.room[resource] as f64 * BRIM));
        Some(Self { kind: index, cost: kind.cost, rows, lanes, room, scarcity: [1.0; LANES], promise: f64::MAX })
    }

    fn need(&self, demand: &Demand<'_>) -> Amounts {
        array::from_fn(|lane| self.lanes[lane].map_or(0.0, |resource| demand.need[resource]))
    }

    /// Lowers each row's entry in `singles` to this machine loaded with that row alone, where that is cheaper a copy.
    pub(super) fn improve_singles(&self, demands: &[Demand<'_>], singles: &mut [Option<Column>]) {
        for row in rows_of(&self.rows) {
            let copies = copies_in(&self.need(&demands[row]), &self.room).min(demands[row].per_machine).max(1);
            let dearer = |best: &Column| best.cost * f64::from(copies) > self.cost * f64::from(best.load[0].1);
            if singles[row].as_ref().is_none_or(dearer) {
                singles[row] = Some(Column { kind: self.kind, cost: self.cost, load: vec![(row, copies)] });
            }
        }
    }

    /// Writes a good load at the market's prices into `column`. Each call searches a little differently.
    pub(super) fn fill(&mut self, market: &Market<'_>, search: &mut Search, column: &mut Column) {
        search.scan.begin(&market.table, self.lanes, &self.rows, &market.prices);
        search.crowding.clear();
        search.held.resize(market.demands.len(), 0);
        let mut left = self.room;
        let scarcity = self.scarcity.map(|scarcity| scarcity * (0.4 + search.sequence.fraction()));
        let boldness = 0.3 + 0.7 * search.sequence.fraction();
        self.take_greedily(market, &scarcity, boldness, &mut left, search);
        self.learn_scarcity(&left);
        self.exchange(market, &mut left, search);

        (column.kind, column.cost) = (self.kind, self.cost);
        column.load.clear();
        let mut worth = 0.0;
        for row in search.taken.drain(..) {
            let copies = std::mem::take(&mut search.held[row]);
            if copies > 0 {
                column.load.push((row, copies));
                worth += market.price(row) * f64::from(copies);
            }
        }
        self.promise = worth / self.cost;
    }

    /// The best load at `prices` that is worth more than the machine costs, as far as a short exact search shows.
    pub(super) fn fill_exactly(
        &self,
        demands: &[Demand<'_>],
        prices: &[f64],
        search: &mut Search,
    ) -> Result<Column, Miss> {
        let good = |row: usize| Good {
            row,
            need: self.need(&demands[row]),
            price: prices[row],
            per_machine: demands[row].per_machine,
        };
        let mut goods: Vec<Good> = rows_of(&self.rows).filter(|&row| prices[row] > 0.0).map(good).collect();
        let is_allowed = |load: &[(usize, u32)]| {
            let rows = load.iter().map(|&(row, copies)| (demands[row].row, copies));
            search.crowding.allows_together(rows.map(|(row, copies)| (&row.marks[..], &row.caps[..], copies)))
        };
        let weights = array::from_fn(|lane| self.scarcity[lane] / self.room[lane]);
        let load = exact::best_load(&mut goods, (&self.room, &weights), self.cost, is_allowed, &mut search.steps)?;
        Ok(Column { kind: self.kind, cost: self.cost, load })
    }

    /// Keeps taking the row that is worth most for the room that it uses, weighing room by how little is left.
    /// `boldness` is the share of a row's fitting copies to take at once.
    #[inline(never)]
    fn take_greedily(
        &self,
        market: &Market<'_>,
        scarcity: &Amounts,
        boldness: f64,
        left: &mut Amounts,
        search: &mut Search,
    ) {
        loop {
            let weights = array::from_fn(|lane| scarcity[lane] / (left[lane] + 1e-3 * self.room[lane]));
            search.steps += search.scan.steps() / 2 + 8;
            let Some(row) = search.scan.best_value(left, &weights) else { return };
            let (demand, need) = (&market.demands[row], self.need(&market.demands[row]));
            let fitting = copies_in(&need, left);
            let allowed = search.allows(row, demand).min(fitting);
            let copies = ((f64::from(fitting) * boldness) as u32).max(1).min(allowed);
            if copies > 0 {
                search.add(row, demand, copies);
                take(left, &need, copies.into());
            }
            if copies == allowed {
                search.scan.close(row);
            }
        }
    }

    /// A lane that stays empty should stop putting the search off the rows that use it.
    fn learn_scarcity(&mut self, left: &Amounts) {
        let shares: Amounts = array::from_fn(|lane| left[lane] / self.room[lane]);
        let fullest = shares.into_iter().fold(1.0, f64::min);
        for (scarcity, share) in self.scarcity.iter_mut().zip(shares) {
            let spare = share - fullest;
            *scarcity = (*scarcity * if spare < 0.01 { 1.25 } else { 1.0 - 0.3 * spare.sqrt() }).clamp(0.02, 1.0);
        }
    }

    /// Swaps one copy at a time for whatever makes more of the room that it frees.
    #[inline(never)]
    fn exchange(&self, market: &Market<'_>, left: &mut Amounts, search: &mut Search) {
        for at in 0..search.taken.len() {
            let (out, mut freed) = (search.taken[at], *left);
            take(&mut freed, &self.need(&market.demands[out]), -1.0);
            let (mut best, mut best_worth) = (None, market.price(out));
            search.steps += search.scan.steps();
            search.scan.each_worth_more(&freed, best_worth, |row| {
                let demand = &market.demands[row];
                let copies = search.allows(row, demand).min(copies_in(&self.need(demand), &freed));
                let worth = market.price(row) * f64::from(copies);
                if worth > best_worth && row != out {
                    (best, best_worth) = (Some((row, copies)), worth);
                }
                best_worth
            });
            if let Some((row, copies)) = best {
                search.held[out] -= 1;
                search.add(row, &market.demands[row], copies);
                take(&mut freed, &self.need(&market.demands[row]), copies.into());
                *left = freed;
            }
        }
    }
}

impl Search {
    /// How many more copies of a row the load can take, room aside.
    fn allows(&self, row: usize, demand: &Demand<'_>) -> u32 {
        (demand.per_machine - self.held[row]).min(self.crowding.allows(&demand.row.marks, &demand.row.caps))
    }

    fn add(&mut self, row: usize, demand: &Demand<'_>, copies: u32) {
        self.crowding.add(&demand.row.marks, &demand.row.caps, copies);
        if self.held[row] == 0 {
            self.taken.push(row);
        }
        self.held[row] += copies;
    }
}

fn rows_of(members: &Members) -> impl Iterator<Item = usize> {
    let of_block = |&(block, bits): &(usize, u8)| {
        (0..BLOCK).filter(move |at| bits >> at & 1 == 1).map(move |at| block * BLOCK + at)
    };
    members.iter().flat_map(of_block)
}
