//! Improves a packing by taking its worst machines apart and packing their pieces again.

use std::collections::BTreeMap;

use super::Bin;
use super::crowding::Crowding;
use super::dive::{Packed, dive};
use super::knapsack::Search;
use super::problem::Problem;

/// A packing this close to the worth of its pieces is left alone.
const CLOSE_ENOUGH: f64 = 1.002;
/// One that costs this share more than that gets the whole budget, and a closer one less in proportion.
const WIDE_GAP: f64 = 0.01;
const MOST_MACHINES_AT_ONCE: usize = 6;

/// Packs the whole problem. The bins that give most for their cost come first.
pub(super) fn solve(problem: &Problem<'_>, steps: u64, ceiling: f64) -> Vec<Bin> {
    let mut search = Search::new(problem.counters);
    let wanted: Vec<(usize, u32)> = problem.pieces.iter().map(|piece| piece.count).enumerate().collect();
    let Packed { mut bins, prices, is_hasty } = dive(problem, &wanted, steps, ceiling, &mut search);
    if let Some(bin) = all_in_one(problem, &wanted).filter(|bin| problem.kinds[bin.machine].cost < problem.cost(&bins))
    {
        bins = vec![bin];
    }
    if is_hasty {
        return bins;
    }
    let worth = |load: &[(usize, u32)]| -> f64 {
        load.iter().map(|(piece, copies)| prices.get(piece).unwrap_or(&0.0) * f64::from(*copies)).sum()
    };
    let rated = |bin: Bin| (worth(&bin.load) / problem.kinds[bin.machine].cost, bin);
    let (goal, mut cost) = (worth(&wanted) * CLOSE_ENOUGH, problem.cost(&bins));
    let mut bins: Vec<(f64, Bin)> = bins.into_iter().map(rated).collect();
    bins.sort_by(|a, b| b.0.total_cmp(&a.0));

    let budget = (steps / 3) as f64 * ((cost / goal - 1.0) / WIDE_GAP).clamp(0.0, 1.0);
    let (limit, mut failures) = (search.steps + budget as u64, 0);
    while cost > goal && search.steps < limit && bins.len() > 1 && failures < 8 + 2 * bins.len().min(24) {
        let mut taken = Vec::new();
        for _ in 0..(2 + search.sequence.below(MOST_MACHINES_AT_ONCE - 1)).min(bins.len()) {
            let draw = search.sequence.fraction();
            let from_worst = (draw * draw * bins.len().min(40) as f64) as usize;
            taken.push(bins.remove(bins.len() - 1 - from_worst).1);
        }
        let repacked = repack(problem, &taken, steps / 100, &mut search);
        let saving = problem.cost(&taken) - problem.cost(&repacked);
        (cost, failures) = (cost - saving.max(0.0), if saving > 1e-9 { 0 } else { failures + 1 });
        // An equally cheap packing is kept too: it gives the next try something new to work on.
        for (rating, bin) in if saving >= 0.0 { repacked } else { taken }.into_iter().map(rated) {
            bins.insert(bins.partition_point(|(other, _)| *other >= rating), (rating, bin));
        }
    }
    bins.into_iter().map(|(_, bin)| bin).collect()
}

fn repack(problem: &Problem<'_>, bins: &[Bin], steps: u64, search: &mut Search) -> Vec<Bin> {
    let mut copies: BTreeMap<usize, u32> = BTreeMap::new();
    bins.iter().flat_map(|bin| &bin.load).for_each(|&(piece, more)| *copies.entry(piece).or_default() += more);
    let wanted: Vec<(usize, u32)> = copies.into_iter().collect();
    let repacked = dive(problem, &wanted, steps, f64::INFINITY, search).bins;
    match all_in_one(problem, &wanted) {
        Some(bin) if problem.kinds[bin.machine].cost < problem.cost(&repacked) => vec![bin],
        _ => repacked,
    }
}

fn all_in_one(problem: &Problem<'_>, wanted: &[(usize, u32)]) -> Option<Bin> {
    let machine = problem.cheapest_for(wanted)?;
    let pieces = wanted.iter().map(|&(piece, copies)| (&problem.pieces[piece], copies));
    let load = pieces.map(|(piece, copies)| (&piece.marks[..], &piece.caps[..], copies));
    Crowding::new(problem.counters).allows_together(load).then(|| Bin { machine, load: wanted.to_vec() })
}
