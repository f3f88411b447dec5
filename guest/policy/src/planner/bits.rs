//! Sets of small integers.

/// A set of indexes. Indexes past its length are absent, so sets of different lengths combine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Bits {
    words: Vec<u64>,
}

impl Bits {
    pub(super) fn empty(len: usize) -> Self {
        Self { words: vec![0; len.div_ceil(64)] }
    }

    pub(super) fn full(len: usize) -> Self {
        let mut words = vec![u64::MAX; len / 64];
        words.extend((!len.is_multiple_of(64)).then(|| (1 << (len % 64)) - 1));
        Self { words }
    }

    pub(super) fn from_fn(len: usize, mut member: impl FnMut(usize) -> bool) -> Self {
        let word =
            |start: usize| (start..len.min(start + 64)).fold(0, |word, at| word | u64::from(member(at)) << (at % 64));
        Self { words: (0..len).step_by(64).map(word).collect() }
    }

    pub(super) fn has(&self, index: usize) -> bool {
        self.words.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    pub(super) fn insert(&mut self, index: usize) {
        self.words[index / 64] |= 1 << (index % 64);
    }

    pub(super) fn remove(&mut self, index: usize) {
        if let Some(word) = self.words.get_mut(index / 64) {
            *word &= !(1 << (index % 64));
        }
    }

    pub(super) fn and(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.keep(other);
        both
    }

    pub(super) fn keep(&mut self, other: &Self) {
        self.words.truncate(other.words.len());
        self.combine(other, |a, b| a & b);
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.words.resize(self.words.len().max(other.words.len()), 0);
        self.combine(other, |a, b| a | b);
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.combine(other, |a, b| a & !b);
        rest
    }

    fn combine(&mut self, other: &Self, with: impl Fn(u64, u64) -> u64) {
        let shared = self.words.len().min(other.words.len());
        let (blocks, rest) = self.words[..shared].as_chunks_mut::<8>();
        let (other_blocks, other_rest) = other.words[..shared].as_chunks::<8>();
        for (block, other) in blocks.iter_mut().zip(other_blocks) {
            *block = std::array::from_fn(|at| with(block[at], other[at]));
        }
        rest.iter_mut().zip(other_rest).for_each(|(word, other)| *word = with(*word, *other));
    }

    pub(super) fn filter(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        let mut kept = self.clone();
        self.iter().filter(|&index| !keep(index)).for_each(|index| kept.remove(index));
        kept
    }

    pub(super) fn intersects(&self, other: &Self) -> bool {
        self.words.iter().zip(&other.words).any(|(a, b)| a & b != 0)
    }

    /// Whether it holds every member of `other`, which must be no longer.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.words.iter().zip(&other.words).all(|(a, b)| b & !a == 0)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.words.iter().all(|word| *word == 0)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = usize> {
        self.iter_from(0)
    }

    /// The members that it shares with `other`, ascending.
    pub(super) fn iter_and(&self, other: &Self) -> impl Iterator<Item = usize> {
        let (mut words, mut word, mut start) = (self.words.iter().zip(&other.words).enumerate(), 0_u64, 0);
        std::iter::from_fn(move || {
            if word == 0 {
                (start, word) = words.by_ref().map(|(at, (a, b))| (at * 64, a & b)).find(|(_, both)| *both != 0)?;
            }
            let bit = word.trailing_zeros() as usize;
            word &= word - 1;
            Some(start + bit)
        })
    }

    /// Its members from `start` on, ascending.
    pub(super) fn iter_from(&self, start: usize) -> impl Iterator<Item = usize> {
        let mut at = start / 64;
        let mut word = self.words.get(at).map_or(0, |word| word & (u64::MAX << (start % 64)));
        std::iter::from_fn(move || {
            while word == 0 {
                at += 1;
                word = *self.words.get(at)?;
            }
            let bit = word.trailing_zeros() as usize;
            word &= word - 1;
            Some(at * 64 + bit)
        })
    }
}
