//! Column generation: looks for loads that lower a linear program's cost.

use wide::f32x8;

use super::exact::Miss;
use super::knapsack::{Knapsack, Market, Search};
use super::scan::{BLOCK, Table, gather};
use super::simplex::{Column, Simplex};
use super::stock::Demand;

/// The greedy search ends after this many sweeps in a row without a load that beats its cost by `SMALL_GAIN`.
const PATIENCE: u32 = 4;
const SMALL_GAIN: f64 = 0.003;
/// It also ends when this many sweeps together have saved next to nothing. While a load still beats its cost by
/// `LARGE_GAIN`, that is only a plateau.
const LULL: usize = 4;
const LARGE_GAIN: f64 = 0.1;
/// Prices swing wildly from pivot to pivot, and loads that are made for the swings are badly packed.
/// So loads are sought at prices that lean this far towards a running mean, which moves at `DRIFT`.
const CALM: f64 = 0.97;
const DRIFT: f32 = 0.015;
/// Where machines hold many pieces, the exact search is cut short and finds nothing. A sweep ends after this many such in a row.
const VAIN_SEARCHES: u32 = 8;

/// Sweeps the machines, greedily and then exactly, until that saves less than `negligible` or `steps` are spent.
pub(super) fn generate(
    simplex: &mut Simplex,
    knapsacks: &mut [Knapsack],
    demands: &[Demand<'_>],
    (steps, negligible): (u64, f64),
    search: &mut Search,
) {
    let square = (demands.len() as u64).pow(2);
    let (a_few_pivots, many_pivots) = (5 * square + 2000, 200 * square + 10_000);
    simplex.optimise(many_pivots);
    // A lone row is best loaded alone, and the simplex starts from that.
    if demands.len() > 1 && !knapsacks.is_empty() {
        let limit = search.steps + simplex.steps + steps;
        let mut generator = Generator { simplex, knapsacks, demands, search, limit, a_few_pivots, negligible };
        loop {
            generator.sweep_greedily();
            let before = generator.simplex.cost();
            generator.sweep_exactly();
            if generator.is_spent() || before - generator.simplex.cost() <= negligible {
                break;
            }
        }
        simplex.optimise(simplex.steps + many_pivots);
    }
    search.steps += simplex.steps;
}

struct Generator<'g, 'd> {
    simplex: &'g mut Simplex,
    knapsacks: &'g mut [Knapsack],
    demands: &'g [Demand<'d>],
    search: &'g mut Search,
    /// The steps of the search and the simplex together at which to stop.
    limit: u64,
    /// The steps of the simplex between two sweeps.
    a_few_pivots: u64,
    /// A saving that is not worth more search.
    negligible: f64,
}

impl Generator<'_, '_> {
    fn is_spent(&self) -> bool {
        self.search.steps + self.simplex.steps >= self.limit
    }

    fn sweep_greedily(&mut self) {
        let mut now = Vec::new();
        read_prices(self.simplex, &mut now);
        let mut market = Market { demands: self.demands, table: Table::new(self.demands), prices: now.clone() };
        let (mut mean, mut column, mut stalls) = (now.clone(), Column::default(), 0);
        let mut costs = vec![self.simplex.cost()];
        for sweep in 0.. {
            // Most machines are never near the best, so they get a turn only now and then.
            self.knapsacks.sort_by(|a, b| b.promise.total_cmp(&a.promise));
            let favourites = if sweep == 0 { 0 } else { (self.knapsacks.len() / 8).max(12) };
            let mut best_gain: f64 = 0.0;
            for (rank, knapsack) in self.knapsacks.iter_mut().enumerate() {
                let has_turn = sweep == 0 || stalls > 0 || self.search.sequence.below(6) == 0;
                for _ in 0..if rank < favourites { 3 } else { usize::from(has_turn) } {
                    let draw = self.search.sequence.fraction();
                    // Only the true prices can show that nothing is left to gain.
                    let calm = if stalls % 2 == 1 { 0.0 } else { CALM * (1.0 - draw * draw * draw) };
                    for ((price, mean), now) in market.prices.iter_mut().zip(&mut mean).zip(&now) {
                        *mean += (*now - *mean) * DRIFT;
                        *price = *now + (*mean - *now) * calm as f32;
                    }
                    knapsack.fill(&market, self.search, &mut column);
                    if let Some(gain) = self.simplex.offer(&column) {
                        best_gain = best_gain.max(gain);
                        read_prices(self.simplex, &mut now);
                    }
                }
            }
            self.simplex.optimise(self.simplex.steps + self.a_few_pivots);
            read_prices(self.simplex, &mut now);
            stalls = if best_gain < SMALL_GAIN { stalls + 1 } else { 0 };
            costs.push(self.simplex.cost());
            let saved = costs.len().checked_sub(LULL + 1).map(|earlier| costs[earlier] - costs[costs.len() - 1]);
            if stalls == PATIENCE
                || saved.is_some_and(|saved| saved < self.negligible && best_gain < LARGE_GAIN)
                || self.is_spent()
            {
                return;
            }
        }
    }

    fn sweep_exactly(&mut self) {
        let mut cost = f64::INFINITY;
        while std::mem::replace(&mut cost, self.simplex.cost()) - cost > self.negligible {
            let mut in_vain = 0;
            for index in 0..self.knapsacks.len() {
                if self.is_spent() {
                    return;
                }
                let found = self.knapsacks[index].fill_exactly(self.demands, &self.simplex.prices, self.search);
                match found.map(|column| self.simplex.offer(&column)) {
                    Ok(Some(_)) => in_vain = 0,
                    Err(Miss::CutShort) => in_vain += 1,
                    Ok(None) | Err(Miss::NoneExists) => {}
                }
                if in_vain == VAIN_SEARCHES {
                    break;
                }
            }
            self.simplex.optimise(self.simplex.steps + self.a_few_pivots);
        }
    }
}

fn read_prices(simplex: &Simplex, prices: &mut Vec<f32x8>) {
    prices.clear();
    prices.extend(simplex.prices.as_chunks::<BLOCK>().0.iter().map(|block| gather(block, |price| *price as f32)));
}
