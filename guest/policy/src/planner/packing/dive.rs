//! From the linear program to whole machines: solve, buy what is most certain, and solve again for the rest.

use rustc_hash::FxHashMap;

use super::Bin;
use super::knapsack::{Demand, Knapsack, Search};
use super::problem::Problem;
use super::rows::{self, Row};
use super::simplex::{Column, Simplex};
use super::stock::Stock;

/// Each round buys at least this share of the remaining cost, so rounds are few.
const SHARE_PER_ROUND: f64 = 0.25;
/// A machine that real pieces fill to less than this share of its planned worth is not bought.
const FAITHFUL: f64 = 0.97;
/// The search for columns stops after this many sweeps in a row that gain less than `STALLED`.
const PATIENCE: u32 = 3;
const STALLED: f64 = 2e-4;

pub(super) struct Packed {
    pub(super) bins: Vec<Bin>,
    /// What each wanted piece costs in the first linear program, by piece.
    pub(super) prices: FxHashMap<usize, f64>,
}

/// Packs the `wanted` (piece, copies), each piece listed once, spending about `steps` on finding columns.
pub(super) fn dive(problem: &Problem<'_>, wanted: &[(usize, u32)], steps: u64, search: &mut Search) -> Packed {
    let copies: FxHashMap<usize, u32> = wanted.iter().copied().collect();
    let mut packed = Packed { bins: Vec::new(), prices: FxHashMap::default() };
    let batches = rows::gather(problem, wanted);
    for rows in &batches {
        let stock = Stock::new(problem, rows, |piece| copies[&piece]);
        Dive { problem, rows, stock, known: Vec::new(), packed: &mut packed }.run(steps / batches.len() as u64, search);
    }
    packed
}

struct Dive<'a> {
    problem: &'a Problem<'a>,
    rows: &'a [Row],
    stock: Stock<'a>,
    /// The columns of earlier rounds, by the rows' lasting indexes.
    known: Vec<Column>,
    packed: &'a mut Packed,
}

/// One solved linear program over the rows that are left.
struct Round<'a> {
    /// The lasting index of each of its rows.
    ids: Vec<usize>,
    demands: Vec<Demand<'a>>,
    simplex: Simplex,
}

impl<'a> Dive<'a> {
    fn run(mut self, steps: u64, search: &mut Search) {
        let mut first_cost = None;
        let mut share = 1.0;
        while let Some(round) = self.solve((steps as f64 * share) as u64, search) {
            let cost = round.simplex.cost();
            if first_cost.is_none() {
                for (&id, &price) in round.ids.iter().zip(&round.simplex.prices) {
                    self.packed.prices.extend(self.rows[id].pieces.iter().map(|&piece| (piece, price)));
                }
            }
            let bought = self.buy(&round);
            // Effort follows the money that is still at stake.
            share = 0.3 * ((cost - bought) / *first_cost.get_or_insert(cost)).clamp(0.02, 1.0);
            self.remember(round);
        }
    }

    fn solve(&mut self, steps: u64, search: &mut Search) -> Option<Round<'a>> {
        loop {
            let (ids, demands) = self.stock.demands();
            let kinds = self.problem.kinds.iter().enumerate();
            let mut knapsacks: Vec<Knapsack> =
                kinds.filter_map(|(index, kind)| Knapsack::new(index, kind, &demands, search)).collect();
            let mut singles = vec![None; demands.len()];
            knapsacks.iter().for_each(|knapsack| knapsack.improve_singles(&mut singles));
            if let Some(row) = singles.iter().position(Option::is_none) {
                // Each piece fits some machine, though the mean of several may fit none.
                self.stock.begin_with(ids[row]);
                self.stock.load(ids[row], u32::MAX);
                self.packed.bins.extend(self.stock.finish());
                continue;
            }
            if ids.is_empty() {
                return None;
            }
            let counts: Vec<u32> = demands.iter().map(|demand| demand.count).collect();
            let mut simplex = Simplex::new(&counts, singles.into_iter().flatten().collect());
            self.recall(&ids, &demands, &mut simplex);
            generate_columns(&mut simplex, &mut knapsacks, &demands, steps, search);
            return Some(Round { ids, demands, simplex });
        }
    }

    /// Gives a new round the earlier columns, cut down to what is left.
    fn recall(&mut self, ids: &[usize], demands: &[Demand<'_>], simplex: &mut Simplex) {
        let mut rows = vec![None; self.rows.len()];
        ids.iter().enumerate().for_each(|(row, &id)| rows[id] = Some(row));
        for mut column in self.known.drain(..) {
            let cut = |&(id, copies): &(usize, u32)| rows[id].map(|row| (row, copies.min(demands[row].per_machine)));
            column.load = column.load.iter().filter_map(cut).collect();
            if column.load.len() > 1 {
                simplex.columns.push(column);
            }
        }
    }

    /// Keeps the columns that nearly pay for themselves, as the next round will want them.
    fn remember(&mut self, round: Round<'_>) {
        let Simplex { mut columns, prices, .. } = round.simplex;
        columns.retain(|column| column.worth(&prices) > 0.96 * column.cost);
        columns.iter_mut().flat_map(|column| &mut column.load).for_each(|(row, _)| *row = round.ids[*row]);
        self.known = columns;
    }

    /// Buys the whole part of every column, then the largest fractions. Returns the worth of what was packed.
    fn buy(&mut self, round: &Round<'_>) -> f64 {
        let prices = &round.simplex.prices;
        let mut dearest_first: Vec<usize> = (0..prices.len()).collect();
        dearest_first.sort_by(|&a, &b| prices[b].total_cmp(&prices[a]));
        let mut solution: Vec<(Column, f64)> =
            round.simplex.solution().map(|(column, amount)| (column.clone(), amount + 1e-4)).collect();
        solution.iter_mut().for_each(|(column, _)| column.load.sort_by(|a, b| prices[b.0].total_cmp(&prices[a.0])));

        let (mut bought, before) = (0.0, self.packed.bins.len());
        for (column, amount) in &solution {
            let machines = (0..*amount as u32).map_while(|_| self.load(round, column, &dearest_first, FAITHFUL));
            bought += machines.sum::<f64>();
        }
        solution.sort_by(|a, b| b.1.fract().total_cmp(&a.1.fract()));
        let goal = SHARE_PER_ROUND * round.simplex.cost();
        for faithful in [FAITHFUL, 0.0] {
            if faithful == 0.0 && self.packed.bins.len() > before {
                break;
            }
            for (column, _) in &solution {
                if bought < goal {
                    bought += self.load(round, column, &dearest_first, faithful).unwrap_or(0.0);
                }
            }
        }
        if self.packed.bins.len() == before {
            self.stock.begin_with(round.ids[dearest_first[0]]);
            self.top_up(round, &dearest_first);
            self.packed.bins.extend(self.stock.finish());
        }
        bought
    }

    /// Buys one machine after `column`, if real pieces fill it well enough. Returns their worth.
    fn load(&mut self, round: &Round<'_>, column: &Column, dearest_first: &[usize], faithful: f64) -> Option<f64> {
        self.stock.begin(column.kind);
        let (mut worth, mut as_planned) = (0.0, true);
        for &(row, copies) in &column.load {
            let loaded = self.stock.load(round.ids[row], copies);
            worth += round.simplex.prices[row] * f64::from(loaded);
            as_planned &= loaded == copies && round.demands[row].row.uniform;
        }
        if !as_planned {
            worth += self.top_up(round, dearest_first);
        }
        if worth < faithful * column.worth(&round.simplex.prices) {
            self.stock.abandon();
            return None;
        }
        self.packed.bins.push(self.stock.finish()?);
        Some(worth)
    }

    fn top_up(&mut self, round: &Round<'_>, dearest_first: &[usize]) -> f64 {
        let mut worth = 0.0;
        for &row in dearest_first {
            if self.stock.has_room_for(&round.demands[row]) {
                worth += round.simplex.prices[row] * f64::from(self.stock.load(round.ids[row], u32::MAX));
            }
        }
        worth
    }
}

/// Sweeps the machines for loads that lower the cost, until that stalls or `steps` are spent.
fn generate_columns(
    simplex: &mut Simplex,
    knapsacks: &mut [Knapsack],
    demands: &[Demand<'_>],
    steps: u64,
    search: &mut Search,
) {
    let start = search.steps;
    let enough_to_pivot = 200 * (demands.len() as u64).pow(2) + 10_000;
    simplex.optimise(enough_to_pivot);
    let warm_up = simplex.steps;
    let (mut cost, mut stalls) = (simplex.cost(), 0);
    for sweep in 0.. {
        // Most machines are never near the best, so they get a turn only now and then.
        knapsacks.sort_by(|a, b| b.promise.total_cmp(&a.promise));
        let favourites = if sweep == 0 { knapsacks.len() } else { (knapsacks.len() / 8).max(12) };
        for (rank, knapsack) in knapsacks.iter_mut().enumerate() {
            let turns = if sweep > 0 && rank < favourites {
                3
            } else {
                usize::from(sweep == 0 || search.sequence.below(6) == 0)
            };
            for _ in 0..turns {
                let column = knapsack.fill(demands, &simplex.prices, search);
                simplex.offer(column);
            }
        }
        simplex.optimise(simplex.steps + enough_to_pivot);
        let before = std::mem::replace(&mut cost, simplex.cost());
        stalls = if before - cost < STALLED * cost { stalls + 1 } else { 0 };
        if stalls == PATIENCE || demands.len() == 1 || search.steps - start + simplex.steps - warm_up >= steps {
            break;
        }
    }
    search.steps += simplex.steps;
}
