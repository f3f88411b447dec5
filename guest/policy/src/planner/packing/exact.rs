//! Branch and bound for one machine's best load. It finds what the knapsack's greedy search cannot,
//! and is complete where a machine holds few pieces, which is where one missed load costs most.

use super::lanes::{Amounts, LANES, copies_in, take};

/// How many partial loads are looked at for one machine.
const MOST_NODES: u32 = 1000;
const STEPS_PER_NODE: u64 = 24;

/// A row that the machine could take.
pub(super) struct Good {
    pub(super) row: usize,
    pub(super) need: Amounts,
    pub(super) price: f64,
    pub(super) per_machine: u32,
}

/// Why a search gave no load.
#[derive(Debug, PartialEq)]
pub(super) enum Miss {
    NoneExists,
    CutShort,
}

/// The most that any of some goods is worth for a unit of each lane, and for a unit of weighted room.
#[derive(Clone, Copy, Default)]
struct Rates {
    by_lane: Amounts,
    weighted: f64,
}

struct Tree<'t, F> {
    /// Best value first.
    goods: &'t [Good],
    /// By good: the rates of it and those after it.
    rates: Vec<Rates>,
    weights: Amounts,
    is_allowed: F,
    load: Vec<(usize, u32)>,
    best: Option<Vec<(usize, u32)>>,
    bar: f64,
    nodes: u32,
}

/// The best load, as (row, copies), that is worth more than `bar` and `is_allowed`.
/// `weights` say what a unit of each lane counts for; any will do, but good ones prune more.
pub(super) fn best_load(
    goods: &mut [Good],
    (room, weights): (&Amounts, &Amounts),
    bar: f64,
    is_allowed: impl FnMut(&[(usize, u32)]) -> bool,
    steps: &mut u64,
) -> Result<Vec<(usize, u32)>, Miss> {
    let value = |good: &Good| good.price / weigh(&good.need, weights);
    goods.sort_by(|a, b| value(b).total_cmp(&value(a)));
    let (mut rates, mut most) = (vec![Rates::default(); goods.len()], Rates::default());
    for (good, rates) in goods.iter().zip(&mut rates).rev() {
        let by_lane = std::array::from_fn(|lane| most.by_lane[lane].max(good.price / good.need[lane]));
        most = Rates { by_lane, weighted: value(good) };
        *rates = most;
    }
    let mut tree = Tree { goods, rates, weights: *weights, is_allowed, load: Vec::new(), best: None, bar, nodes: 0 };
    tree.extend(0, room, 0.0);
    *steps += (u64::from(tree.nodes) + goods.len() as u64) * STEPS_PER_NODE;
    tree.best.ok_or(if tree.nodes < MOST_NODES { Miss::NoneExists } else { Miss::CutShort })
}

fn weigh(amounts: &Amounts, weights: &Amounts) -> f64 {
    (0..LANES).map(|lane| amounts[lane] * weights[lane]).sum()
}

impl<F: FnMut(&[(usize, u32)]) -> bool> Tree<'_, F> {
    /// Tries every way to add goods from `first` on to the load, which is worth `worth` and leaves `left`.
    fn extend(&mut self, first: usize, left: &Amounts, worth: f64) {
        let weighted = weigh(left, &self.weights);
        for (index, good) in self.goods.iter().enumerate().skip(first) {
            let (rates, wanted) = (&self.rates[index], self.bar - worth);
            let hopeless = (0..LANES).any(|lane| rates.by_lane[lane] * left[lane] <= wanted);
            if hopeless || rates.weighted * weighted <= wanted {
                return;
            }
            self.nodes += 1;
            for copies in (1..=copies_in(&good.need, left).min(good.per_machine)).rev() {
                if self.nodes >= MOST_NODES {
                    return;
                }
                self.nodes += 1;
                let (mut left, worth) = (*left, worth + good.price * f64::from(copies));
                take(&mut left, &good.need, copies.into());
                self.load.push((good.row, copies));
                if worth > self.bar && (self.is_allowed)(&self.load) {
                    (self.best, self.bar) = (Some(self.load.clone()), worth);
                }
                self.extend(index + 1, &left, worth);
                self.load.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn most_worth(goods: &[Good], left: &Amounts) -> f64 {
        let Some((good, rest)) = goods.split_first() else { return 0.0 };
        let with = |copies: u32| {
            let mut left = *left;
            take(&mut left, &good.need, copies.into());
            good.price * f64::from(copies) + most_worth(rest, &left)
        };
        (0..=copies_in(&good.need, left).min(good.per_machine)).map(with).fold(0.0, f64::max)
    }

    #[test]
    fn a_small_search_finds_what_trying_every_load_does() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let good = |row: usize| {
                let need = [rng.u32(20..70), rng.u32(10..70), rng.u32(0..2), 0].map(f64::from);
                Good { row, need, price: f64::from(rng.u32(1..100)), per_machine: rng.u32(1..4) }
            };
            let (mut goods, room): (Vec<Good>, _) = ((0..6).map(good).collect(), [100.0, 100.0, 2.0, 1.0]);
            let (most, prices): (_, Vec<f64>) =
                (most_worth(&goods, &room), goods.iter().map(|good| good.price).collect());
            let mut search = |bar: f64| best_load(&mut goods, (&room, &[1.0; LANES]), bar, |_| true, &mut 0);

            let worth: f64 = search(0.0).unwrap().iter().map(|&(row, copies)| prices[row] * f64::from(copies)).sum();
            assert_eq!((worth, search(most)), (most, Err(Miss::NoneExists)), "seed {seed}");
        }
    }
}
