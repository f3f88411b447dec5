//! Column generation: looks for loads that lower a linear program's cost.

use super::knapsack::{Demand, Knapsack, Search};
use super::simplex::Simplex;

/// The search ends after this many sweeps in a row without a load that beats its cost by `SMALL_GAIN`.
const PATIENCE: u32 = 4;
const SMALL_GAIN: f64 = 0.003;
/// Prices swing wildly from pivot to pivot, and loads that are made for the swings are badly packed.
/// So loads are sought at prices that lean this far towards a running mean, which moves at `DRIFT`.
const CALM: f64 = 0.97;
const DRIFT: f64 = 0.015;

/// Sweeps the machines until that stalls or `steps` are spent.
pub(super) fn generate(
    simplex: &mut Simplex,
    knapsacks: &mut [Knapsack],
    demands: &[Demand<'_>],
    steps: u64,
    search: &mut Search,
) {
    let start = search.steps;
    let square = (demands.len() as u64).pow(2);
    let (a_few_pivots, many_pivots) = (5 * square + 2000, 200 * square + 10_000);
    simplex.optimise(many_pivots);
    let warm_up = simplex.steps;
    let (mut mean, mut prices, mut stalls) = (simplex.prices.clone(), simplex.prices.clone(), 0);
    for sweep in 0.. {
        // Most machines are never near the best, so they get a turn only now and then.
        knapsacks.sort_by(|a, b| b.promise.total_cmp(&a.promise));
        let favourites = if sweep == 0 { 0 } else { (knapsacks.len() / 8).max(12) };
        let mut best_gain: f64 = 0.0;
        for (rank, knapsack) in knapsacks.iter_mut().enumerate() {
            let has_turn = sweep == 0 || stalls > 0 || search.sequence.below(6) == 0;
            for _ in 0..if rank < favourites { 3 } else { usize::from(has_turn) } {
                let draw = search.sequence.fraction();
                // Only the true prices can show that nothing is left to gain.
                let calm = if stalls % 2 == 1 { 0.0 } else { CALM * (1.0 - draw * draw * draw) };
                for ((price, mean), now) in prices.iter_mut().zip(&mean).zip(&simplex.prices) {
                    *price = calm * mean + (1.0 - calm) * now;
                }
                best_gain = best_gain.max(simplex.offer(knapsack.fill(demands, &prices, search)));
                mean.iter_mut().zip(&simplex.prices).for_each(|(mean, now)| *mean += DRIFT * (now - *mean));
            }
        }
        simplex.optimise(simplex.steps + a_few_pivots);
        stalls = if best_gain < SMALL_GAIN { stalls + 1 } else { 0 };
        if stalls == PATIENCE || demands.len() == 1 || search.steps - start + simplex.steps - warm_up >= steps {
            break;
        }
    }
    simplex.optimise(simplex.steps + many_pivots);
    search.steps += simplex.steps;
}
