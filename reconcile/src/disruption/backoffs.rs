//! Rests the consolidation of a pool in which that made pods need a node that it had not planned.

use std::collections::BTreeMap;

use bayplan_contract::{Duration, Timestamp};

const FIRST: Duration = 30_000;
const LONGEST: Duration = 3_600_000;
/// A move that has gone wrong this often among the same pods would do so again. It waits for them to change, or a day.
const HOPELESS: u32 = 3;
const DAY: Duration = 24 * LONGEST;

#[derive(Clone, Copy)]
struct Backoff {
    until: Timestamp,
    period: Duration,
    /// How many replicas the cluster had, and in how many back-offs in a row.
    replicas: u32,
    times: u32,
}

impl Backoff {
    fn forgotten_at(&self) -> Timestamp {
        self.until + if self.times >= HOPELESS { DAY } else { LONGEST }
    }
}

/// By pool.
#[derive(Default)]
pub(super) struct Backoffs(BTreeMap<String, Backoff>);

impl Backoffs {
    /// Spares the pool for twice as long as last time. Returns for how long, unless it is spared already.
    pub(super) fn back_off(&mut self, pool: &str, replicas: u32, now: Timestamp) -> Option<Duration> {
        let (period, times) = match self.0.get(pool).filter(|last| now < last.until + LONGEST) {
            Some(last) if now < last.until => return None,
            Some(last) => ((last.period * 2).min(LONGEST), if last.replicas == replicas { last.times + 1 } else { 1 }),
            None => (FIRST, 1),
        };
        self.0.retain(|_, each| now < each.forgotten_at());
        self.0.insert(pool.to_owned(), Backoff { until: now + period, period, replicas, times });
        Some(period)
    }

    pub(super) fn ends(&self) -> impl Iterator<Item = Timestamp> {
        self.0.values().map(|each| each.until)
    }

    pub(super) fn holds(&self, pool: &str, replicas: impl FnOnce() -> u32, now: Timestamp) -> bool {
        self.0.get(pool).is_some_and(|last| {
            now < last.until || last.times >= HOPELESS && now < last.forgotten_at() && last.replicas == replicas()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unplanned_launch_doubles_the_back_off_until_an_hour_is_quiet() {
        let mut backoffs = Backoffs::default();
        assert_eq!(backoffs.back_off("a", 1, 0), Some(30_000));
        assert_eq!(backoffs.back_off("a", 1, 1000), None);
        assert_eq!(
            [("a", 1000), ("a", 30_000), ("b", 1000)].map(|(pool, at)| backoffs.holds(pool, || 1, at)),
            [true, false, false]
        );
        assert_eq!(backoffs.back_off("a", 2, 40_000), Some(60_000));
        assert_eq!(backoffs.back_off("a", 3, 4_000_000), Some(30_000));
    }

    #[test]
    fn a_move_that_goes_wrong_again_waits_for_the_pods_to_change() {
        let mut backoffs = Backoffs::default();
        for time in 0..HOPELESS {
            backoffs.back_off("a", 7, i64::from(time) * 600_000);
        }
        let holds = |(replicas, at)| backoffs.holds("a", || replicas, at);
        assert_eq!([(7, DAY), (8, LONGEST), (7, 2 * DAY)].map(holds), [true, false, false]);
    }
}
