//! The pieces that are still to pack, and the exact loading of one machine from them.

use super::crowding::{self, Crowding};
use super::problem::Problem;
use super::rows::Row;
use super::{Bin, add_scaled};

/// How many pieces of a row may be tried in vain before the row is given up for one machine.
const MISSES: usize = 24;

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

pub(super) struct Stock<'a> {
    problem: &'a Problem<'a>,
    rows: &'a [Row],
    /// For each row, its (piece, copies left), next to be taken last.
    shelves: Vec<Vec<(usize, u32)>>,
    /// For each row, the copies on its shelf.
    counts: Vec<u32>,
    crowding: Crowding,
    kind: usize,
    room: Vec<i64>,
    /// What the machine being loaded holds: row, piece and copies.
    loaded: Vec<(usize, usize, u32)>,
}

impl<'a> Stock<'a> {
    pub(super) fn new(problem: &'a Problem<'a>, rows: &'a [Row], copies: impl Fn(usize) -> u32) -> Self {
        let shelf = |row: &Row| row.pieces.iter().rev().map(|&piece| (piece, copies(piece))).collect();
        let (shelves, crowding) = (rows.iter().map(shelf).collect(), Crowding::new(problem.counters));
        let counts = rows.iter().map(|row| row.pieces.iter().map(|&piece| copies(piece)).sum()).collect();
        Self { problem, rows, shelves, counts, crowding, kind: 0, room: Vec::new(), loaded: Vec::new() }
    }

    /// What is left of a bundle of rows, if anything.
    pub(super) fn demand(&self, bundle: &[usize]) -> Option<Demand<'a>> {
        let shelved =
            |&row: &usize| self.shelves[row].iter().map(|&(piece, copies)| (&self.problem.pieces[piece], copies));
        let pieces = || bundle.iter().flat_map(shelved);
        let mut need: Vec<f64> = pieces().next()?.0.need.iter().map(|&need| need as f64).collect();
        let count: u32 = bundle.iter().map(|&row| self.counts[row]).sum();
        let first_need = |row: usize| self.problem.pieces[self.rows[row].pieces[0]].need;
        let uniform = bundle.iter().all(|&row| self.rows[row].uniform && first_need(row) == first_need(bundle[0]));
        let mut per_machine = count;
        if !uniform {
            for (lane, mean) in need.iter_mut().enumerate() {
                let total: f64 = pieces().map(|(piece, copies)| piece.need[lane] as f64 * f64::from(copies)).sum();
                *mean = total / f64::from(count);
            }
            per_machine /= pieces().map(|(piece, copies)| piece.machines_for(copies)).fold(1, u32::max);
        }
        let row = &self.rows[bundle[0]];
        per_machine = per_machine.min(crowding::allowed_alone(&row.marks, &row.caps));
        Some(Demand { row, uniform, count, need, per_machine })
    }

    /// How many pieces of a bundle a kind could choose from.
    pub(super) fn available(&self, bundle: &[usize], kind: usize) -> u32 {
        let served = bundle.iter().filter(|&&row| self.problem.kinds[kind].serves.has(self.rows[row].set));
        served.map(|&row| self.counts[row]).sum()
    }

    /// Starts to load an empty machine.
    pub(super) fn begin(&mut self, kind: usize) {
        self.kind = kind;
        self.room.clone_from(&self.problem.kinds[kind].room);
        self.crowding.clear();
        self.loaded.clear();
    }

    /// Starts on the cheapest machine for the next piece of a bundle, and loads that piece.
    pub(super) fn begin_with(&mut self, bundle: &[usize]) {
        let Some((row, &(piece, _))) = bundle.iter().find_map(|&row| Some((row, self.shelves[row].last()?))) else {
            return;
        };
        self.begin(self.problem.kinds.iter().position(|kind| kind.takes(&self.problem.pieces[piece])).unwrap_or(0));
        self.load_row(row, 1);
    }

    /// Loads up to `wanted` pieces of a bundle, and returns how many went in.
    pub(super) fn load(&mut self, bundle: &[usize], wanted: u32) -> u32 {
        bundle.iter().fold(0, |total, &row| total + self.load_row(row, wanted - total))
    }

    fn load_row(&mut self, row: usize, wanted: u32) -> u32 {
        if !self.problem.kinds[self.kind].serves.has(self.rows[row].set) {
            return 0;
        }
        let shelf = &mut self.shelves[row];
        let (mut total, mut misses, mut at) = (0, 0, shelf.len());
        while at > 0 && total < wanted && misses < if self.rows[row].uniform { 1 } else { MISSES } {
            at -= 1;
            let (index, left) = shelf[at];
            let piece = &self.problem.pieces[index];
            let lanes = piece.need.iter().zip(&self.room).filter(|(need, _)| **need > 0);
            let most = i64::from(left.min(wanted - total));
            let fitting = lanes.fold(most, |most, (need, room)| if need > room { 0 } else { most.min(room / need) });
            let copies = (fitting as u32).min(self.crowding.allows(&piece.marks, &piece.caps));
            if copies == 0 {
                misses += 1;
                continue;
            }
            add_scaled(&mut self.room, piece.need, -i64::from(copies));
            self.crowding.add(&piece.marks, &piece.caps, copies);
            self.loaded.push((row, index, copies));
            total += copies;
            self.counts[row] -= copies;
            shelf[at].1 -= copies;
            if copies == left {
                shelf.remove(at);
            }
        }
        total
    }

    /// Whether the machine has room for about a mean piece of `demand`.
    pub(super) fn has_room_for(&self, demand: &Demand<'_>) -> bool {
        demand.need.iter().zip(&self.room).all(|(need, room)| need * 0.8 <= *room as f64)
    }

    /// Ends the loading, on the cheapest machine that holds what was loaded.
    pub(super) fn finish(&mut self) -> Option<Bin> {
        let load: Vec<(usize, u32)> = self.loaded.drain(..).map(|(_, piece, copies)| (piece, copies)).collect();
        Some(Bin { machine: self.problem.cheapest_for(&load)?, load })
    }

    /// Puts back what was loaded.
    pub(super) fn abandon(&mut self) {
        for (row, piece, copies) in self.loaded.drain(..).rev() {
            self.counts[row] += copies;
            match self.shelves[row].iter_mut().rev().take(2 * MISSES).find(|(each, _)| *each == piece) {
                Some((_, left)) => *left += copies,
                None => self.shelves[row].push((piece, copies)),
            }
        }
    }
}
