//! A fixed sequence of well-mixed numbers, so that searches vary but plans repeat.

#[derive(Default)]
pub(super) struct Sequence(u64);

impl Sequence {
    /// The next number in `[0, 1)`, from Knuth's 64-bit linear congruential generator.
    pub(super) fn fraction(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        f64::from((self.0 >> 33) as i32) / f64::from(1_u32 << 31)
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        (self.fraction() * bound as f64) as usize
    }
}
