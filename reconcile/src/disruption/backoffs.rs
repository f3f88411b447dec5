//! Rests the consolidation of a pool in which that made pods need a node that it had not planned.

use std::collections::BTreeMap;

use bayplan_contract::Timestamp;

/// By pool: until when it is spared, and for how long that was.
#[derive(Default)]
pub(super) struct Backoffs(BTreeMap<String, (Timestamp, Timestamp)>);

impl Backoffs {
    const FIRST: Timestamp = 30_000;
    const LONGEST: Timestamp = 3_600_000;

    /// Spares the pool for twice as long as last time. Returns for how long, unless it is spared already.
    pub(super) fn back_off(&mut self, pool: &str, now: Timestamp) -> Option<Timestamp> {
        self.0.retain(|_, (until, _)| now < *until + Self::LONGEST);
        let period = match self.0.get(pool) {
            Some((until, _)) if now < *until => return None,
            Some((_, period)) => (period * 2).min(Self::LONGEST),
            None => Self::FIRST,
        };
        self.0.insert(pool.to_owned(), (now + period, period));
        Some(period)
    }

    pub(super) fn ends(&self) -> impl Iterator<Item = Timestamp> {
        self.0.values().map(|(until, _)| *until)
    }

    pub(super) fn until(&self, pool: &str, now: Timestamp) -> Option<Timestamp> {
        self.0.get(pool).map(|(until, _)| *until).filter(|until| now < *until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unplanned_launch_doubles_the_back_off_until_an_hour_is_quiet() {
        let mut backoffs = Backoffs::default();
        assert_eq!(backoffs.back_off("a", 0), Some(30_000));
        assert_eq!(backoffs.back_off("a", 1000), None);
        assert_eq!((backoffs.until("a", 1000), backoffs.until("b", 1000)), (Some(30_000), None));
        assert_eq!(backoffs.back_off("a", 40_000), Some(60_000));
        assert_eq!(backoffs.back_off("a", 4_000_000), Some(30_000));
    }
}
