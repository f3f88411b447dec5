//! A revised simplex for covering: minimise the cost of columns that together meet every row's demand.
//!
//! The basis inverse is dense, which suits a couple of hundred rows and columns that arrive one by one.
//! Vectors are padded with zeros to whole blocks, for the reason that `scan` gives.

use wide::f64x8;

use super::scan::BLOCK;

/// A pivot costs the square of this.
pub(super) const MOST_ROWS: usize = 192;
/// Rows are numbered in a byte, so a table of this size needs no bounds check.
const ROW_NUMBERS: usize = 1 << u8::BITS;
const _: () = assert!(MOST_ROWS < ROW_NUMBERS - 1);
/// A column must beat its cost by this share to enter; smaller gains only churn.
const WORTHWHILE: f64 = 1e-4;
const NEGLIGIBLE: f64 = 1e-9;
/// How many of the best columns may enter before all are priced again.
const ENTRIES_PER_PRICING: usize = 12;

/// One way to load one kind of machine, as (row, copies).
#[derive(Clone, Debug, Default, PartialEq)]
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

/// A few rows of a column's load. All columns are priced in one run over these.
struct Part {
    rows: [u8; 4],
    column: u32,
    /// Copies over the column's cost.
    rates: [f32; 4],
}

pub(super) struct Simplex {
    /// What one more unit of each row's demand would cost.
    pub(super) prices: Vec<f64>,
    /// Counted work so far.
    pub(super) steps: u64,
    rows: usize,
    columns: Vec<Column>,
    parts: Vec<Part>,
    /// The column in each position of the basis; none for a row's surplus.
    basis: Vec<Option<usize>>,
    amounts: Vec<f64x8>,
    /// One vector for each row, by position.
    inverse: Vec<f64x8>,
    direction: Vec<f64x8>,
}

impl Simplex {
    /// Starts from one column for each row, in order, which must load that row alone.
    pub(super) fn new(demands: &[u32], singles: Vec<Column>) -> Self {
        let (rows, blocks) = (demands.len(), demands.len().div_ceil(BLOCK));
        let mut simplex = Self {
            prices: vec![0.0; blocks * BLOCK],
            steps: 0,
            rows,
            columns: Vec::new(),
            parts: Vec::new(),
            basis: (0..rows).map(Some).collect(),
            amounts: vec![f64x8::ZERO; blocks],
            inverse: vec![f64x8::ZERO; rows * blocks],
            direction: vec![f64x8::ZERO; blocks],
        };
        for (row, column) in singles.into_iter().enumerate() {
            let copies = f64::from(column.load[0].1);
            *entry_mut(&mut simplex.inverse[row * blocks..], row) = 1.0 / copies;
            // Slightly uneven demands keep degenerate pivots from cycling.
            *entry_mut(&mut simplex.amounts, row) = (f64::from(demands[row]) + 1e-7 * (row + 1) as f64) / copies;
            simplex.prices[row] = column.cost / copies;
            simplex.add(column);
        }
        simplex
    }

    /// Makes a column known, for [`Self::optimise`] to consider.
    pub(super) fn add(&mut self, column: Column) {
        self.parts.extend(column.load.chunks(4).map(|load| {
            let term = |at: usize| load.get(at).copied().unwrap_or_default();
            let rows = std::array::from_fn(|at| term(at).0 as u8);
            let rates = std::array::from_fn(|at| (f64::from(term(at).1) / column.cost) as f32);
            Part { rows, column: self.columns.len() as u32, rates }
        }));
        self.columns.push(column);
    }

    /// The columns in use, with their amounts.
    pub(super) fn solution(&self) -> impl Iterator<Item = (&Column, f64)> {
        let amounts = self.amounts.iter().flat_map(f64x8::as_array);
        let used = self.basis.iter().zip(amounts).filter(|(_, amount)| **amount > 1e-4);
        used.filter_map(|(column, amount)| Some((&self.columns[(*column)?], *amount)))
    }

    pub(super) fn cost(&self) -> f64 {
        self.solution().map(|(column, amount)| column.cost * amount).sum()
    }

    /// Every known column, and the prices.
    pub(super) fn finish(self) -> (Vec<Column>, Vec<f64>) {
        (self.columns, self.prices)
    }

    /// Takes `column` into the basis if that lowers the cost, and then returns the share by which it beat its cost.
    pub(super) fn offer(&mut self, column: &Column) -> Option<f64> {
        let gain = column.worth(&self.prices) / column.cost - 1.0;
        (gain > WORTHWHILE).then(|| {
            self.add(column.clone());
            self.enter(self.columns.len() - 1);
            gain
        })
    }

    /// Pivots among the known columns until none helps, or `steps` reaches `limit`.
    pub(super) fn optimise(&mut self, limit: u64) {
        while self.steps < limit {
            self.steps += self.columns.len() as u64 * 2;
            let before = self.steps;
            for (_, index) in self.most_helpful() {
                let column = &self.columns[index];
                if column.worth(&self.prices) > column.cost * (1.0 + WORTHWHILE) {
                    self.enter(index);
                }
            }
            if self.steps == before {
                return;
            }
        }
    }

    /// The columns whose worth exceeds their cost by most, best first, each with that ratio.
    #[inline(never)]
    fn most_helpful(&self) -> Vec<(f32, usize)> {
        let mut prices = [0.0; ROW_NUMBERS];
        prices.iter_mut().zip(&self.prices).for_each(|(narrow, price)| *narrow = *price as f32);
        let mut ratios = vec![0.0_f32; self.columns.len().next_multiple_of(BLOCK)];
        for Part { rows, column, rates } in &self.parts {
            let term = |at: usize| prices[usize::from(rows[at])] * rates[at];
            ratios[*column as usize] += (term(0) + term(1)) + (term(2) + term(3));
        }
        let (mut best, mut bar) = (Vec::with_capacity(ENTRIES_PER_PRICING + 1), (1.0 + WORTHWHILE) as f32);
        for (block, ratios) in ratios.as_chunks::<BLOCK>().0.iter().enumerate() {
            let mut hits = wide::f32x8::from(*ratios).simd_gt(wide::f32x8::splat(bar)).to_bitmask();
            while hits != 0 {
                let at = hits.trailing_zeros() as usize;
                hits &= hits - 1;
                best.insert(
                    best.partition_point(|(better, _)| *better >= ratios[at]),
                    (ratios[at], block * BLOCK + at),
                );
                best.truncate(ENTRIES_PER_PRICING);
                bar = best.get(ENTRIES_PER_PRICING - 1).map_or(bar, |(least, _)| *least);
            }
        }
        best
    }

    #[inline(never)]
    fn enter(&mut self, index: usize) {
        let blocks = self.direction.len();
        let column = &self.columns[index];
        self.direction.fill(f64x8::ZERO);
        for &(row, copies) in &column.load {
            add_multiple(&mut self.direction, &self.inverse[row * blocks..][..blocks], f64::from(copies));
        }
        self.pivot(Some(index), column.cost - column.worth(&self.prices));

        // A negative price means that covering its row more than needed is cheaper.
        for _ in 0..self.rows {
            let Some(row) = self.row_of_negative_price() else { break };
            self.direction.fill(f64x8::ZERO);
            add_multiple(&mut self.direction, &self.inverse[row * blocks..][..blocks], -1.0);
            self.pivot(None, self.prices[row]);
        }
    }

    fn row_of_negative_price(&self) -> Option<usize> {
        self.prices.as_chunks::<BLOCK>().0.iter().enumerate().find_map(|(block, prices)| {
            let negative = f64x8::from(*prices).simd_lt(f64x8::splat(-NEGLIGIBLE)).to_bitmask();
            (negative != 0).then(|| block * BLOCK + negative.trailing_zeros() as usize)
        })
    }

    /// The position that runs out first along `direction`, and after what amount.
    fn leaving(&self) -> Option<(usize, f64)> {
        let (mut leaving, mut least) = (None, f64::INFINITY);
        for (block, (rates, held)) in self.direction.iter().zip(&self.amounts).enumerate() {
            let sooner = rates.simd_gt(f64x8::splat(1e-7)) & held.simd_lt(*rates * least);
            let mut hits = sooner.to_bitmask();
            while hits != 0 {
                let at = hits.trailing_zeros() as usize % BLOCK;
                hits &= hits - 1;
                let amount = held.as_array()[at].max(0.0) / rates.as_array()[at];
                if amount < least {
                    (leaving, least) = (Some(block * BLOCK + at), amount);
                }
            }
        }
        Some((leaving?, least))
    }

    #[inline(never)]
    fn pivot(&mut self, entering: Option<usize>, reduced_cost: f64) {
        self.steps += self.rows as u64;
        let Some((leaving, amount)) = self.leaving() else { return };
        let per_rate = 1.0 / *entry_mut(&mut self.direction, leaving);
        add_multiple(&mut self.amounts, &self.direction, -amount);
        (*entry_mut(&mut self.amounts, leaving), self.basis[leaving]) = (amount, entering);

        // The rows to change are listed first, because a branch on each would be unpredictable.
        let (blocks, mut changing, mut count) = (self.direction.len(), [0_u8; ROW_NUMBERS], 0_u8);
        for (row, entries) in (0..).zip(self.inverse.chunks_exact(blocks)) {
            changing[usize::from(count)] = row;
            count += u8::from((entries[leaving / BLOCK].as_array()[leaving % BLOCK] * per_rate).abs() > 1e-13);
        }
        for row in changing[..count.into()].iter().map(|&row| usize::from(row)) {
            let entries = &mut self.inverse[row * blocks..][..blocks];
            let factor = *entry_mut(entries, leaving) * per_rate;
            add_multiple(entries, &self.direction, -factor);
            *entry_mut(entries, leaving) = factor;
            self.prices[row] += reduced_cost * factor;
        }
        self.steps += u64::from(count) * (self.rows as u64 / 12);
    }
}

fn entry_mut(vector: &mut [f64x8], at: usize) -> &mut f64 {
    &mut vector[at / BLOCK].as_mut_array()[at % BLOCK]
}

#[inline(always)]
fn add_multiple(target: &mut [f64x8], source: &[f64x8], factor: f64) {
    let ((pairs, last), (source_pairs, _)) = (target.as_chunks_mut::<2>(), source.as_chunks::<2>());
    for ([first, second], source) in pairs.iter_mut().zip(source_pairs) {
        *first += source[0] * factor;
        *second += source[1] * factor;
    }
    if let [last] = last {
        *last += source[2 * pairs.len()] * factor;
    }
}
