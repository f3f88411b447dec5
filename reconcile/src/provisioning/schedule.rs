//! When to run the next pass.

use bayplan_contract::{Duration, Timestamp};

/// While planned pods are being bound, a pass would see half-filled nodes and buy for pods that are
/// about to land. So it waits for this much quiet, but no longer than `LONGEST_LANDING`.
const LANDING_QUIET: Duration = 3000;
const LONGEST_LANDING: Duration = 45_000;
/// A busy cluster changes all the time. What leaves no pod without a node starts a pass once in this many windows.
const WINDOWS_BETWEEN_REVIEWS: i64 = 10;

pub(super) struct Schedule {
    window: Duration,
    longest_batch: Duration,
    period: Duration,
    /// When the first and the latest pod of the open batch asked for a node.
    batch: Option<(Timestamp, Timestamp)>,
    /// When something else first changed.
    changed: Option<Timestamp>,
    landed: Option<Timestamp>,
    /// The earliest time for a pass that only [`Self::review`] calls for.
    next_review: Timestamp,
    /// The periodic pass, or an earlier time that was asked for.
    alarm: Timestamp,
}

impl Schedule {
    pub(super) fn new(window: Duration, longest_batch: Duration, period: Duration, now: Timestamp) -> Self {
        let longest_batch = longest_batch.max(window);
        Self {
            window,
            longest_batch,
            period,
            batch: None,
            changed: None,
            landed: None,
            next_review: now,
            alarm: now + period,
        }
    }

    /// A pod that nothing is planned for may need a node. More may follow, so the batch stays open.
    pub(super) fn demand(&mut self, at: Timestamp) {
        self.batch = Some(self.batch.map_or((at, at), |(first, latest)| (first.min(at), latest.max(at))));
    }

    /// Something else has changed that may matter.
    pub(super) fn change(&mut self, at: Timestamp) {
        self.changed = Some(self.changed.map_or(at, |earlier| earlier.min(at)));
    }

    /// A pod that needs no node has come, changed or gone, or a launch or removal has gone as planned.
    pub(super) fn review(&mut self, at: Timestamp) {
        self.change(at.max(self.next_review - self.window));
    }

    /// A planned pod has come a step closer to its node.
    pub(super) fn landing(&mut self, at: Timestamp) {
        self.landed = Some(at);
    }

    pub(super) fn wake_in(&mut self, wait: Duration, now: Timestamp) {
        // The floor keeps a policy that always names the past from spinning the loop.
        self.alarm = self.alarm.min(now + wait.min(self.period).max(250));
    }

    pub(super) fn due(&self) -> Timestamp {
        if let Some((first, latest)) = self.batch {
            return (latest + self.window).min(first + self.longest_batch);
        }
        let wanted = self.changed.map_or(self.alarm, |changed| self.alarm.min(changed + self.window));
        self.landed.map_or(wanted, |landed| (landed + LANDING_QUIET).clamp(wanted, wanted + LONGEST_LANDING))
    }

    pub(super) fn pass_started(&mut self, now: Timestamp) {
        (self.batch, self.changed, self.alarm) = (None, None, now + self.period);
        self.next_review = now + WINDOWS_BETWEEN_REVIEWS * self.window;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule() -> (Schedule, impl Fn(i64) -> Timestamp) {
        (Schedule::new(2000, 10_000, 60_000, 0), |second| second * 1000)
    }

    #[test]
    fn a_lone_pod_waits_one_window_however_busy_the_cluster_is() {
        let (mut schedule, at) = schedule();
        schedule.demand(at(1));
        schedule.change(at(2));
        schedule.landing(at(2));
        assert_eq!(schedule.due(), at(3));
    }

    #[test]
    fn a_stream_of_pods_extends_the_batch_up_to_its_limit() {
        let (mut schedule, at) = schedule();
        (0..5).for_each(|second| schedule.demand(at(second)));
        assert_eq!(schedule.due(), at(6));
        (5..20).for_each(|second| schedule.demand(at(second)));
        assert_eq!(schedule.due(), at(10));
    }

    #[test]
    fn other_changes_wait_for_a_landing_but_not_for_ever() {
        let (mut schedule, at) = schedule();
        schedule.change(at(0));
        schedule.landing(at(4));
        assert_eq!(schedule.due(), at(7));
        schedule.landing(at(100));
        assert_eq!(schedule.due(), at(47));
    }

    #[test]
    fn routine_changes_start_a_pass_once_in_ten_windows_and_delay_nothing_else() {
        let (mut schedule, at) = schedule();
        schedule.pass_started(at(5));
        schedule.review(at(6));
        assert_eq!(schedule.due(), at(25));
        schedule.change(at(7));
        assert_eq!(schedule.due(), at(9));
        schedule.pass_started(at(9));
        schedule.review(at(40));
        assert_eq!(schedule.due(), at(42));
    }

    #[test]
    fn a_quiet_cluster_is_planned_each_period_or_when_the_policy_asks() {
        let (mut schedule, at) = schedule();
        schedule.pass_started(at(5));
        schedule.wake_in(Duration::MAX, at(5));
        assert_eq!(schedule.due(), at(65));
        schedule.wake_in(7000, at(5));
        assert_eq!(schedule.due(), at(12));
    }
}
