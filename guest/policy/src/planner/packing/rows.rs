//! Gathers pieces into few enough rows for a dense simplex.
//!
//! Where exact rows would be too many, pieces of similar size or with minor caps share one. The
//! linear program is then only a guide, and `stock` checks each real piece as it loads it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::crowding::allowed_alone;
use super::problem::{Piece, Problem};
use super::random::Sequence;
use super::simplex::MOST_ROWS;

/// Size classes in each doubling, from fine to coarse.
const CLASSES_PER_DOUBLING: [u64; 7] = [16, 8, 6, 4, 3, 2, 1];

pub(super) struct Row {
    pub(super) pieces: Vec<usize>,
    pub(super) set: usize,
    /// The marks and caps that the linear program knows of.
    pub(super) marks: Vec<u32>,
    pub(super) caps: Vec<(u32, u32)>,
    /// Whether any one of its pieces can stand for any other.
    pub(super) uniform: bool,
    /// What its pieces have in common besides their set.
    likeness: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Resolution {
    classes: Option<u64>,
    /// The only counter to keep, if not all.
    counter: Option<u32>,
}

/// Rows for the `wanted` (piece, copies), in batches that are each small enough to solve.
pub(super) fn gather(problem: &Problem<'_>, wanted: &[(usize, u32)]) -> Vec<Vec<Row>> {
    let counter = Some(most_demanding_counter(problem, wanted));
    let exact = [None, counter].map(|counter| Resolution { classes: None, counter });
    let coarse = CLASSES_PER_DOUBLING.map(|classes| Resolution { classes: Some(classes), counter });
    let finest = exact.into_iter().chain(coarse).find_map(|each| at_resolution(problem, wanted, each, MOST_ROWS));
    let fallback = || at_resolution(problem, wanted, Resolution { classes: Some(2), counter }, usize::MAX);
    let mut rows = finest.or_else(fallback).unwrap_or_default();
    rows.sort_by_key(|row| row.set);
    let mut batches = Vec::new();
    while rows.len() > MOST_ROWS {
        batches.push(rows.split_off(rows.len() - MOST_ROWS / 2));
    }
    batches.push(rows);
    batches
}

/// Bundles the rows that differ only in which twins they allow, each bundle's choosiest rows first.
pub(super) fn bundle(problem: &Problem<'_>, rows: &[Row]) -> Vec<Vec<usize>> {
    let mut ids = FxHashMap::default();
    let mut bundles: Vec<Vec<usize>> = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let id = *ids.entry((problem.families[row.set], &row.likeness)).or_insert(bundles.len());
        bundles.resize(bundles.len().max(id + 1), Vec::new());
        bundles[id].push(index);
    }
    let choices = |row: &usize| problem.kinds.iter().filter(|kind| kind.serves.has(rows[*row].set)).count();
    bundles.iter_mut().for_each(|bundle| bundle.sort_by_cached_key(choices));
    bundles
}

/// The counter whose cap alone forces the most machines.
fn most_demanding_counter(problem: &Problem<'_>, wanted: &[(usize, u32)]) -> u32 {
    let mut machines = vec![0.0; problem.counters];
    for &(piece, copies) in wanted {
        for &(counter, cap) in &problem.pieces[piece].caps {
            machines[counter as usize] += f64::from(copies) / f64::from(cap.max(1));
        }
    }
    (0..machines.len()).max_by(|&a, &b| machines[a].total_cmp(&machines[b])).unwrap_or(0) as u32
}

fn size_class(amount: i64, classes: Option<u64>) -> u64 {
    let amount = amount.unsigned_abs();
    match (classes, amount.checked_ilog2()) {
        (Some(classes), Some(doubling)) => {
            (u64::from(doubling) + 1) * classes + (((amount - (1 << doubling)) * classes) >> doubling)
        }
        _ => amount,
    }
}

fn at_resolution(problem: &Problem<'_>, wanted: &[(usize, u32)], at: Resolution, most: usize) -> Option<Vec<Row>> {
    let kept = |counter: u32| at.counter.is_none_or(|only| only == counter);
    let mut ids: FxHashMap<Vec<u64>, usize> = FxHashMap::default();
    let (mut rows, mut key) = (Vec::<Row>::new(), Vec::new());
    for &(index, _) in wanted {
        let piece = &problem.pieces[index];
        let marks = || piece.marks.iter().copied().filter(|&counter| kept(counter));
        let caps = || piece.caps.iter().copied().filter(|&(counter, _)| kept(counter));
        let hides_caps = caps().count() < piece.caps.len();
        key.clear();
        key.extend([piece.set as u64, hides_caps.into(), marks().count() as u64]);
        key.extend(piece.need.iter().map(|&amount| size_class(amount, at.classes)));
        key.extend(
            marks().map(u64::from).chain(caps().map(|(counter, cap)| u64::from(counter) << 32 | u64::from(cap))),
        );
        let id = ids.get(&key).copied().unwrap_or(rows.len());
        if id == most {
            return None;
        }
        if id == rows.len() {
            ids.insert(key.clone(), id);
            let (marks, caps) = (marks().collect(), caps().collect());
            rows.push(Row {
                pieces: Vec::new(),
                set: piece.set,
                marks,
                caps,
                uniform: true,
                likeness: key[1..].to_vec(),
            });
        }
        let row = &mut rows[id];
        row.pieces.push(index);
        row.uniform &= !hides_caps && piece.marks == row.marks && piece.need == problem.pieces[row.pieces[0]].need;
    }
    let mut sequence = Sequence::default();
    for row in rows.iter_mut().filter(|row| !row.uniform) {
        // Shuffled sizes average out on each machine; pieces that need many machines must start early.
        (1..row.pieces.len()).for_each(|at| row.pieces.swap(at, sequence.below(at + 1)));
        row.pieces.sort_by_key(|&piece| Reverse(problem.pieces[piece].machines_for(problem.pieces[piece].count)));
    }
    Some(rows)
}

impl Piece<'_> {
    /// How many machines its own caps force on `copies` of it; zero if it has none on itself.
    pub(super) fn machines_for(&self, copies: u32) -> u32 {
        match allowed_alone(&self.marks, &self.caps) {
            u32::MAX => 0,
            cap => copies.div_ceil(cap.max(1)),
        }
    }
}
