//! Finds a valuable load for one kind of machine, given a price for each row.

use super::problem::{Crowding, Kind};
use super::random::Sequence;
use super::rows::Row;
use super::simplex::Column;

/// How many of a machine's resources the search looks at: its tightest. `stock` checks them all.
const LANES: usize = 4;
const ROUNDING: f64 = 1e-12;

type Shares = [f64; LANES];

/// What is left of a bundle of rows in one round of a dive: one row of its linear program.
pub(super) struct Demand<'a> {
    /// One of the bundle's rows, to stand for it.
    pub(super) row: &'a Row,
    pub(super) uniform: bool,
    pub(super) count: u32,
    /// The mean need of its pieces.
    pub(super) need: Vec<f64>,
    /// The most that one machine should take.
    pub(super) per_machine: u32,
}

#[derive(Clone, Copy)]
struct Candidate {
    shares: Shares,
    price: f64,
    row: u32,
    /// How many more copies may be taken, room aside.
    spare: u32,
}

/// The rows that one kind of machine can take, with the share of it that each needs.
pub(super) struct Knapsack {
    kind: usize,
    cost: f64,
    candidates: Vec<Candidate>,
    /// How scarce each lane has proved to be.
    scarcity: Shares,
    /// The worth of the last load over the machine's cost.
    pub(super) promise: f64,
}

/// Working memory that all knapsacks share.
pub(super) struct Search {
    pub(super) steps: u64,
    pub(super) sequence: Sequence,
    crowding: Crowding,
    open: Vec<Candidate>,
    taken: Vec<(Candidate, u32)>,
}

impl Search {
    pub(super) fn new(counters: usize) -> Self {
        let crowding = Crowding::new(counters);
        Self { steps: 0, sequence: Sequence::default(), crowding, open: Vec::new(), taken: Vec::new() }
    }
}

impl Candidate {
    fn fits(&self, left: &Shares) -> bool {
        (0..LANES).fold(true, |fits, lane| fits & (self.shares[lane] <= left[lane]))
    }

    fn copies_in(&self, left: &Shares) -> u32 {
        let limit = |most: f64, lane: usize| {
            if self.shares[lane] * most > left[lane] { left[lane] / self.shares[lane] } else { most }
        };
        (0..LANES).fold(f64::from(self.spare), limit) as u32
    }

    fn take(&self, left: &mut Shares, copies: f64) {
        (0..LANES).for_each(|lane| left[lane] -= self.shares[lane] * copies);
    }
}

impl Knapsack {
    /// For the first of `twins`, which takes the rows that any of them takes.
    pub(super) fn new(kinds: &[Kind], twins: &[usize], demands: &[Demand<'_>], search: &mut Search) -> Option<Self> {
        let index = *twins.first()?;
        let kind = &kinds[index];
        let room: Vec<f64> = kind.room.iter().map(|&room| room as f64).collect();
        let takes = |demand: &Demand<'_>| {
            twins.iter().any(|&twin| kinds[twin].serves.has(demand.row.set))
                && demand.need.iter().zip(&room).all(|(need, room)| need <= room)
        };
        let rows: Vec<usize> = (0..demands.len()).filter(|&row| takes(&demands[row])).collect();
        let mut lanes: Vec<usize> = (0..room.len()).filter(|&lane| room[lane] > 0.0).collect();
        if lanes.len() > LANES {
            let largest =
                |lane: usize| rows.iter().map(|&row| demands[row].need[lane] / room[lane]).fold(0.0, f64::max);
            lanes.sort_by(|&a, &b| largest(b).total_cmp(&largest(a)));
        }
        search.crowding.clear();
        let candidate = |&row: &usize| {
            let (demand, mut shares) = (&demands[row], [0.0; LANES]);
            shares.iter_mut().zip(&lanes).for_each(|(share, &lane)| *share = demand.need[lane] / room[lane]);
            let spare = demand.per_machine.min(search.crowding.allows(&demand.row.marks, &demand.row.caps));
            Candidate { shares, price: 0.0, row: row as u32, spare }
        };
        let candidates: Vec<Candidate> = rows.iter().map(candidate).collect();
        search.steps += demands.len() as u64;
        let (scarcity, promise) = ([1.0; LANES], f64::MAX);
        (!rows.is_empty()).then_some(Self { kind: index, cost: kind.cost, candidates, scarcity, promise })
    }

    /// Lowers each row's entry in `singles` to this machine loaded with that row alone, where that is cheaper a copy.
    pub(super) fn improve_singles(&self, singles: &mut [Option<Column>]) {
        for candidate in &self.candidates {
            let (row, copies) = (candidate.row as usize, candidate.copies_in(&[1.0 + ROUNDING; LANES]).max(1));
            let dearer = |best: &Column| best.cost * f64::from(copies) > self.cost * f64::from(best.load[0].1);
            if singles[row].as_ref().is_none_or(dearer) {
                singles[row] = Some(Column { kind: self.kind, cost: self.cost, load: vec![(row, copies)] });
            }
        }
    }

    /// A good load at these prices. Each call searches a little differently.
    pub(super) fn fill(&mut self, demands: &[Demand<'_>], prices: &[f64], search: &mut Search) -> Column {
        self.candidates.iter_mut().for_each(|candidate| candidate.price = prices[candidate.row as usize]);
        let mut left = [1.0 + ROUNDING; LANES];
        self.take_greedily(demands, &mut left, search);
        // A lane that stays empty should stop putting the search off the rows that use it.
        let fullest = left.iter().copied().fold(1.0, f64::min);
        for (scarcity, left) in self.scarcity.iter_mut().zip(left) {
            let spare = left - fullest;
            *scarcity = (*scarcity * if spare < 0.01 { 1.25 } else { 1.0 - 0.3 * spare.sqrt() }).clamp(0.02, 1.0);
        }
        self.exchange(demands, &mut left, search);

        let taken = search.taken.iter().filter(|(_, copies)| *copies > 0);
        let load = taken.map(|(candidate, copies)| (candidate.row as usize, *copies)).collect();
        let column = Column { kind: self.kind, cost: self.cost, load };
        self.promise = column.worth(prices) / self.cost;
        column
    }

    /// Keeps taking the row that is worth most for the room that it uses, weighing room by how little is left.
    fn take_greedily(&self, demands: &[Demand<'_>], left: &mut Shares, search: &mut Search) {
        let Search { steps, sequence, crowding, open, taken } = search;
        crowding.clear();
        taken.clear();
        open.clear();
        open.extend(self.candidates.iter().filter(|candidate| candidate.price > 1e-12));
        let scarcity = self.scarcity.map(|scarcity| scarcity * (0.4 + sequence.fraction()));
        let boldness = 0.3 + 0.7 * sequence.fraction();
        loop {
            let weights: Shares = std::array::from_fn(|lane| scarcity[lane] / (left[lane] + 1e-3));
            let (mut best, mut best_price, mut best_weight, mut at) = (None, 0.0, 1.0, 0);
            *steps += open.len() as u64 + 8;
            while let Some(candidate) = open.get(at) {
                if !candidate.fits(left) {
                    open.swap_remove(at);
                    continue;
                }
                let weight: f64 = (0..LANES).map(|lane| candidate.shares[lane] * weights[lane]).sum();
                if candidate.price * best_weight > best_price * weight {
                    (best, best_price, best_weight) = (Some(at), candidate.price, weight);
                }
                at += 1;
            }
            let Some(best) = best else { return };
            let candidate = open[best];
            let row = demands[candidate.row as usize].row;
            let allowed = crowding.allows(&row.marks, &row.caps).min(candidate.spare);
            let fitting = Candidate { spare: u32::MAX, ..candidate }.copies_in(left);
            let copies = ((f64::from(fitting) * boldness) as u32).max(1).min(allowed);
            if copies > 0 {
                crowding.add(&row.marks, &row.caps, copies);
                candidate.take(left, f64::from(copies));
                record(taken, &candidate, copies);
            }
            open[best].spare -= copies;
            if copies == allowed {
                open.swap_remove(best);
            }
        }
    }

    /// Swaps one copy at a time for whatever makes more of the room that it frees.
    fn exchange(&self, demands: &[Demand<'_>], left: &mut Shares, search: &mut Search) {
        let Search { steps, crowding, taken, .. } = search;
        for at in 0..taken.len() {
            let (out, mut freed) = (taken[at].0, *left);
            out.take(&mut freed, -1.0);
            let (mut best, mut best_worth) = (None, out.price * (1.0 + 1e-9));
            *steps += self.candidates.len() as u64;
            for candidate in self.candidates.iter().filter(|each| each.fits(&freed) && each.row != out.row) {
                let copies = candidate.copies_in(&freed);
                if candidate.price * f64::from(copies) <= best_worth {
                    continue;
                }
                let row = demands[candidate.row as usize].row;
                let held = taken.iter().find(|(each, _)| each.row == candidate.row).map_or(0, |(_, held)| *held);
                let copies = copies.min(candidate.spare - held).min(crowding.allows(&row.marks, &row.caps));
                if candidate.price * f64::from(copies) > best_worth {
                    (best, best_worth) = (Some((candidate, copies)), candidate.price * f64::from(copies));
                }
            }
            if let Some((candidate, copies)) = best {
                let row = demands[candidate.row as usize].row;
                crowding.add(&row.marks, &row.caps, copies);
                candidate.take(&mut freed, f64::from(copies));
                taken[at].1 -= 1;
                record(taken, candidate, copies);
                *left = freed;
            }
        }
    }
}

fn record(taken: &mut Vec<(Candidate, u32)>, candidate: &Candidate, copies: u32) {
    match taken.iter_mut().find(|(each, _)| each.row == candidate.row) {
        Some((_, held)) => *held += copies,
        None => taken.push((*candidate, copies)),
    }
}
