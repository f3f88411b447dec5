//! A list whose edits can be taken back.

use std::ops::Index;

/// Remembers what each edit overwrote, so that a refused move costs no more than it touched.
pub(super) struct Journal<T> {
    values: Vec<T>,
    overwritten: Vec<(usize, T)>,
}

impl<T: Clone> Journal<T> {
    pub(super) fn new(values: Vec<T>) -> Self {
        Self { values, overwritten: Vec::new() }
    }

    pub(super) fn edit(&mut self, index: usize) -> &mut T {
        if self.overwritten.last().is_none_or(|(last, _)| *last != index) {
            self.overwritten.push((index, self.values[index].clone()));
        }
        &mut self.values[index]
    }

    /// Keeps or undoes the edits since the last call.
    pub(super) fn settle(&mut self, keep: bool) {
        for (index, value) in self.overwritten.drain(..).rev() {
            if !keep {
                self.values[index] = value;
            }
        }
    }
}

impl<T> Index<usize> for Journal<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        &self.values[index]
    }
}
