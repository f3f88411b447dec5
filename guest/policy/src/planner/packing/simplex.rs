//! A revised simplex for covering: minimise the cost of columns that together meet every row's demand.
//!
//! The basis inverse is dense, which suits a couple of hundred rows and columns that arrive one by one.

/// A column must beat its cost by this share to enter; smaller gains only churn.
const WORTHWHILE: f64 = 1e-4;
const NEGLIGIBLE: f64 = 1e-9;

/// One way to load one kind of machine, as (row, copies).
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Column {
    pub(super) kind: usize,
    pub(super) cost: f64,
    pub(super) load: Vec<(usize, u32)>,
}

impl Column {
    pub(super) fn worth(&self, prices: &[f64]) -> f64 {
        self.load.iter().map(|&(row, copies)| prices[row] * f64::from(copies)).sum()
    }
}

pub(super) struct Simplex {
    pub(super) columns: Vec<Column>,
    /// What one more unit of each row's demand would cost.
    pub(super) prices: Vec<f64>,
    /// Counted work so far.
    pub(super) steps: u64,
    /// The column in each position of the basis; none for a row's surplus.
    basis: Vec<Option<usize>>,
    amounts: Vec<f64>,
    /// Column-major: the entry for position `p` and row `r` is at `r * size + p`.
    inverse: Vec<f64>,
    direction: Vec<f64>,
}

impl Simplex {
    /// Starts from one column for each row, in order, which must load that row alone.
    pub(super) fn new(demands: &[u32], singles: Vec<Column>) -> Self {
        let size = demands.len();
        let mut inverse = vec![0.0; size * size];
        let (mut amounts, mut prices) = (Vec::new(), Vec::new());
        for (row, column) in singles.iter().enumerate() {
            let copies = f64::from(column.load[0].1);
            inverse[row * size + row] = 1.0 / copies;
            // Slightly uneven demands keep degenerate pivots from cycling.
            amounts.push((f64::from(demands[row]) + 1e-7 * (row + 1) as f64) / copies);
            prices.push(column.cost / copies);
        }
        let basis = (0..size).map(Some).collect();
        Self { columns: singles, prices, steps: 0, basis, amounts, inverse, direction: vec![0.0; size] }
    }

    /// The columns in use, with their amounts.
    pub(super) fn solution(&self) -> impl Iterator<Item = (&Column, f64)> {
        let used = self.basis.iter().zip(&self.amounts).filter(|(_, amount)| **amount > 1e-4);
        used.filter_map(|(column, amount)| Some((&self.columns[(*column)?], *amount)))
    }

    pub(super) fn cost(&self) -> f64 {
        self.solution().map(|(column, amount)| column.cost * amount).sum()
    }

    /// Takes `column` into the basis if that lowers the cost. Returns the share by which its worth exceeds its cost.
    pub(super) fn offer(&mut self, column: Column) -> f64 {
        let gain = column.worth(&self.prices) / column.cost - 1.0;
        if gain > WORTHWHILE {
            self.columns.push(column);
            self.enter(self.columns.len() - 1);
        }
        gain
    }

    /// Pivots among the known columns until none helps, or `steps` reaches `limit`.
    pub(super) fn optimise(&mut self, limit: u64) {
        while self.steps < limit {
            let gain = |column: &Column| column.worth(&self.prices) / column.cost - 1.0;
            let gains = self.columns.iter().map(gain).enumerate();
            let mut helpful: Vec<(usize, f64)> = gains.filter(|(_, gain)| *gain > WORTHWHILE).collect();
            self.steps += self.columns.len() as u64 * 2;
            if helpful.is_empty() {
                return;
            }
            helpful.sort_by(|a, b| b.1.total_cmp(&a.1));
            for (index, _) in helpful.into_iter().take(12) {
                let column = &self.columns[index];
                if column.worth(&self.prices) > column.cost * (1.0 + WORTHWHILE) {
                    self.enter(index);
                }
            }
        }
    }

    fn enter(&mut self, index: usize) {
        let size = self.prices.len();
        let column = &self.columns[index];
        self.direction.fill(0.0);
        for &(row, copies) in &column.load {
            let source = &self.inverse[row * size..][..size];
            add_multiple(&mut self.direction, source, f64::from(copies));
        }
        self.pivot(Some(index), column.cost - column.worth(&self.prices));

        // A negative price means that covering its row more than needed is cheaper.
        for _ in 0..size {
            let Some(row) = self.prices.iter().position(|price| *price < -NEGLIGIBLE) else { break };
            let source = &self.inverse[row * size..][..size];
            self.direction.iter_mut().zip(source).for_each(|(entry, each)| *entry = -each);
            self.pivot(None, self.prices[row]);
        }
    }

    fn pivot(&mut self, entering: Option<usize>, reduced_cost: f64) {
        let size = self.prices.len();
        self.steps += size as u64;
        let (mut leaving, mut amount) = (None, f64::INFINITY);
        for (position, (&rate, &held)) in self.direction.iter().zip(&self.amounts).enumerate() {
            if rate > 1e-7 && held.max(0.0) < amount * rate {
                (leaving, amount) = (Some(position), held.max(0.0) / rate);
            }
        }
        let Some(leaving) = leaving else { return };
        let rate = self.direction[leaving];
        self.amounts.iter_mut().zip(&self.direction).for_each(|(held, rate)| *held -= amount * rate);
        (self.amounts[leaving], self.basis[leaving]) = (amount, entering);

        for (entries, price) in self.inverse.chunks_exact_mut(size).zip(&mut self.prices) {
            let factor = entries[leaving] / rate;
            if factor.abs() > 1e-13 {
                add_multiple(entries, &self.direction, -factor);
                entries[leaving] = factor;
                *price += reduced_cost * factor;
                self.steps += size as u64 / 12;
            }
        }
    }
}

/// The hottest loop. It goes in blocks because the host checks its deadline on every turn of a guest's loop.
fn add_multiple(target: &mut [f64], source: &[f64], factor: f64) {
    let ((targets, target_rest), (sources, source_rest)) = (target.as_chunks_mut::<16>(), source.as_chunks::<16>());
    for (target, source) in targets.iter_mut().zip(sources) {
        (0..16).for_each(|at| target[at] += factor * source[at]);
    }
    target_rest.iter_mut().zip(source_rest).for_each(|(target, source)| *target += factor * source);
}
