//! From the linear program to whole machines: solve, buy what is most certain, and solve again for the rest.
//!
//! Pods that are pinned to zones would multiply the rows and slow the search badly. So a first, loose
//! dive treats a type's zones as one and picks a zone only as it loads each machine. What that leaves
//! goes to an exact dive.

use rustc_hash::FxHashMap;

use super::knapsack::{Knapsack, Search};
use super::problem::Problem;
use super::rows::{self, Row};
use super::simplex::{Column, Simplex};
use super::stock::{Demand, Stock};
use super::{Bin, columns};

/// Each round buys at least this share of the remaining cost, so rounds are few.
const SHARE_PER_ROUND: f64 = 0.6;
/// A machine that real pieces fill to less than this share of its planned worth is not bought.
const FAITHFUL: f64 = 0.97;
/// The loose dive is stricter, as the exact one is there to do better.
const FAITHFUL_WHEN_LOOSE: f64 = 0.99;
/// A saving under this share of the whole packing is not searched for. With many steps to spend, the share shrinks.
const NEGLIGIBLE: f64 = 1.5e-4;
const NEGLIGIBLE_AT_ONE_STEP: f64 = 2250.0;
/// Later rounds seldom undercut the first program, and by little. Above this multiple of the ceiling, none is expected to.
const HOPELESS: f64 = 1.03;

pub(super) struct Packed {
    pub(super) bins: Vec<Bin>,
    /// What each wanted piece costs in the first linear program, by piece.
    pub(super) prices: FxHashMap<usize, f64>,
    /// Whether the search was given up, as that program was too far above the ceiling.
    pub(super) is_hasty: bool,
}

/// Packs the `wanted` (piece, copies), each piece listed once, spending about `steps` on the first program.
pub(super) fn dive(
    problem: &Problem<'_>,
    wanted: &[(usize, u32)],
    steps: u64,
    ceiling: f64,
    search: &mut Search,
) -> Packed {
    let copies: FxHashMap<usize, u32> = wanted.iter().copied().collect();
    let mut packed = Packed { bins: Vec::new(), prices: FxHashMap::default(), is_hasty: false };
    let batches = rows::gather(problem, wanted);
    for rows in &batches {
        let mut dive = Dive {
            problem,
            rows,
            stock: Stock::new(problem, rows, |piece| copies[&piece]),
            bundles: rows::bundle(problem, rows),
            known: Vec::new(),
            steps: (steps / batches.len() as u64) as f64,
            first_cost: None,
            ceiling,
            share: 1.0,
            packed: &mut packed,
        };
        if dive.is_loose() {
            dive.run(search);
            (dive.bundles, dive.known) = ((0..rows.len()).map(|row| vec![row]).collect(), Vec::new());
        }
        dive.run(search);
    }
    packed
}

struct Dive<'a> {
    problem: &'a Problem<'a>,
    rows: &'a [Row],
    stock: Stock<'a>,
    /// The rows that make up each row of the linear program.
    bundles: Vec<Vec<usize>>,
    /// The columns of earlier rounds, by bundle.
    known: Vec<Column>,
    steps: f64,
    first_cost: Option<f64>,
    ceiling: f64,
    /// The share of `steps` that the next round gets.
    share: f64,
    packed: &'a mut Packed,
}

/// One solved linear program over the bundles that are left.
struct Round<'a> {
    /// The bundle of each of its rows.
    ids: Vec<usize>,
    demands: Vec<Demand<'a>>,
    simplex: Simplex,
    dearest_first: Vec<usize>,
}

impl<'a> Dive<'a> {
    fn is_loose(&self) -> bool {
        self.bundles.len() < self.rows.len()
    }

    fn run(&mut self, search: &mut Search) {
        while let Some(round) = self.solve(search) {
            let cost = round.simplex.cost();
            if self.first_cost.is_none() {
                self.packed.is_hasty |= cost > HOPELESS * self.ceiling;
                for (&id, &price) in round.ids.iter().zip(&round.simplex.prices) {
                    let pieces = self.bundles[id].iter().flat_map(|&row| &self.rows[row].pieces);
                    self.packed.prices.extend(pieces.map(|&piece| (piece, price)));
                }
            }
            let bought = self.buy(&round);
            // Effort follows the money that is still at stake.
            self.share = 0.5 * ((cost - bought) / *self.first_cost.get_or_insert(cost)).clamp(0.01, 1.0);
            if self.is_loose() && bought < 0.1 * cost {
                return;
            }
            self.remember(round);
        }
    }

    fn solve(&mut self, search: &mut Search) -> Option<Round<'a>> {
        loop {
            let left =
                self.bundles.iter().enumerate().filter_map(|(id, bundle)| Some((id, self.stock.demand(bundle)?)));
            let (ids, demands): (Vec<usize>, Vec<Demand<'a>>) = left.unzip();
            if ids.is_empty() {
                return None;
            }
            let kinds = &self.problem.kinds;
            let knapsack = |kind: usize| {
                let twins = if self.is_loose() { &kinds[kind].twins[..] } else { &[kind] };
                Knapsack::new(kinds, twins, &demands, search)
            };
            let mut knapsacks: Vec<Knapsack> = (0..kinds.len()).filter_map(knapsack).collect();
            let mut singles = vec![None; demands.len()];
            knapsacks.iter().for_each(|knapsack| knapsack.improve_singles(&demands, &mut singles));
            if let Some(row) = singles.iter().position(Option::is_none) {
                // Each piece fits some machine, though the mean of several may fit none.
                self.stock.begin_with(&self.bundles[ids[row]]);
                self.stock.load(&self.bundles[ids[row]], u32::MAX);
                self.packed.bins.extend(self.stock.finish());
                continue;
            }
            let counts: Vec<u32> = demands.iter().map(|demand| demand.count).collect();
            let mut simplex = Simplex::new(&counts, singles.into_iter().flatten().collect());
            self.recall(&ids, &demands, &mut simplex);
            let share = (NEGLIGIBLE_AT_ONE_STEP / self.steps).min(NEGLIGIBLE);
            let budget = ((self.steps * self.share) as u64, share * self.first_cost.unwrap_or_else(|| simplex.cost()));
            let knapsacks = if self.packed.is_hasty { &mut [] } else { &mut knapsacks[..] };
            columns::generate(&mut simplex, knapsacks, &demands, budget, search);
            let mut dearest_first: Vec<usize> = (0..ids.len()).collect();
            dearest_first.sort_by(|&a, &b| simplex.prices[b].total_cmp(&simplex.prices[a]));
            return Some(Round { ids, demands, simplex, dearest_first });
        }
    }

    /// Gives a new round the earlier columns, cut down to what is left.
    fn recall(&mut self, ids: &[usize], demands: &[Demand<'_>], simplex: &mut Simplex) {
        let mut rows = vec![None; self.bundles.len()];
        ids.iter().enumerate().for_each(|(row, &id)| rows[id] = Some(row));
        for mut column in self.known.drain(..) {
            let cut = |&(id, copies): &(usize, u32)| rows[id].map(|row| (row, copies.min(demands[row].per_machine)));
            column.load = column.load.iter().filter_map(cut).collect();
            if column.load.len() > 1 {
                simplex.add(column);
            }
        }
    }

    /// Keeps the columns that nearly pay for themselves, as the next round will want them.
    fn remember(&mut self, round: Round<'_>) {
        let (mut columns, prices) = round.simplex.finish();
        columns.retain(|column| column.worth(&prices) > 0.96 * column.cost);
        columns.iter_mut().flat_map(|column| &mut column.load).for_each(|(row, _)| *row = round.ids[*row]);
        self.known = columns;
    }

    /// Buys the whole part of every column, then the largest fractions. Returns the worth of what was packed.
    fn buy(&mut self, round: &Round<'_>) -> f64 {
        let prices = &round.simplex.prices;
        let mut solution: Vec<(Column, f64)> =
            round.simplex.solution().map(|(column, amount)| (column.clone(), amount + 1e-4)).collect();
        solution.iter_mut().for_each(|(column, _)| column.load.sort_by(|a, b| prices[b.0].total_cmp(&prices[a.0])));

        let (mut bought, before) = (0.0, self.packed.bins.len());
        let faithful = if self.is_loose() { FAITHFUL_WHEN_LOOSE } else { FAITHFUL };
        for (column, amount) in &solution {
            bought += (0..*amount as u32).map_while(|_| self.load(round, column, faithful)).sum::<f64>();
        }
        solution.sort_by(|a, b| b.1.fract().total_cmp(&a.1.fract()));
        let goal = if self.packed.is_hasty { 1.0 } else { SHARE_PER_ROUND } * round.simplex.cost();
        for faithful in [faithful, 0.0] {
            for (column, _) in &solution {
                if bought < goal {
                    bought += self.load(round, column, faithful).unwrap_or(0.0);
                }
            }
            if self.is_loose() || self.packed.bins.len() > before {
                return bought;
            }
        }
        self.stock.begin_with(&self.bundles[round.ids[round.dearest_first[0]]]);
        self.top_up(round);
        self.packed.bins.extend(self.stock.finish());
        bought
    }

    /// Buys one machine after `column`, if real pieces fill it well enough. Returns their worth.
    fn load(&mut self, round: &Round<'_>, column: &Column, faithful: f64) -> Option<f64> {
        self.stock.begin(if self.is_loose() { self.neediest_twin(round, column) } else { column.kind });
        let (mut worth, mut as_planned) = (0.0, true);
        for &(row, copies) in &column.load {
            let loaded = self.stock.load(&self.bundles[round.ids[row]], copies);
            worth += round.simplex.prices[row] * f64::from(loaded);
            as_planned &= loaded == copies && round.demands[row].uniform;
        }
        if !as_planned {
            worth += self.top_up(round);
        }
        if worth < faithful * column.worth(&round.simplex.prices) {
            self.stock.abandon();
            return None;
        }
        self.packed.bins.push(self.stock.finish()?);
        Some(worth)
    }

    /// The twin of a column's kind that has most of the column's pieces waiting for it.
    fn neediest_twin(&self, round: &Round<'_>, column: &Column) -> usize {
        let waiting = |twin: usize| -> f64 {
            let of_row = |row: usize| f64::from(self.stock.available(&self.bundles[round.ids[row]], twin));
            column.load.iter().map(|&(row, _)| round.simplex.prices[row] * of_row(row)).sum()
        };
        let twins = self.problem.kinds[column.kind].twins.iter().map(|&twin| (twin, waiting(twin)));
        twins.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(column.kind, |(twin, _)| twin)
    }

    fn top_up(&mut self, round: &Round<'_>) -> f64 {
        let mut worth = 0.0;
        for &row in &round.dearest_first {
            if self.stock.has_room_for(&round.demands[row]) {
                worth +=
                    round.simplex.prices[row] * f64::from(self.stock.load(&self.bundles[round.ids[row]], u32::MAX));
            }
        }
        worth
    }
}
