//! A time that follows the wall clock forwards, and never backwards.

use std::time::Duration;

use bayplan_contract::Timestamp;
use tokio::time::Instant;

/// The last wall-clock time that was believed, and when that was.
pub(super) struct SteadyClock {
    time: Timestamp,
    at: Instant,
}

impl SteadyClock {
    pub(super) fn new(wall: Timestamp) -> Self {
        Self { time: wall, at: Instant::now() }
    }

    /// After the wall clock is set back, time goes on at its usual pace, so that no timeout stalls.
    pub(super) fn now(&mut self, wall: Timestamp) -> Timestamp {
        let steady = self.time.saturating_add_unsigned(self.at.elapsed().as_millis() as u64);
        if wall > steady {
            *self = Self::new(wall);
        }
        wall.max(steady)
    }

    /// When [`Self::now`] will have reached `time`. None if never.
    pub(super) fn instant_of(&self, time: Timestamp) -> Option<Instant> {
        self.at.checked_add(Duration::from_millis(time.saturating_sub(self.time).try_into().unwrap_or(0)))
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{advance, sleep_until};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_jumps_forwards_with_the_wall_clock_and_keeps_its_pace_when_that_is_set_back() {
        let mut clock = SteadyClock::new(1000);
        assert_eq!(clock.now(5000), 5000);
        for _ in 0..4 {
            advance(Duration::from_micros(500)).await;
            clock.now(0);
        }
        assert_eq!(clock.now(0), 5002);
        sleep_until(clock.instant_of(6000).unwrap()).await;
        assert_eq!(clock.now(0), 6000);
    }
}
