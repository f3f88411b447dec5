//! Removes no node in working hours.

use bayplan_policy::contract::{Decisions, Node, Snapshot, Timestamp};
use bayplan_policy::{Call, Policy};
use serde::{Deserialize, Serialize};

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// The Unix epoch began on a Thursday.
const WEEK: [Day; 7] = [Day::Thu, Day::Fri, Day::Sat, Day::Sun, Day::Mon, Day::Tue, Day::Wed];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WorkingHours {
    days: Vec<Day>,
    from_hour: u8,
    to_hour: u8,
    /// How far local time is ahead of UTC. A sandbox has no time zone database.
    utc_offset_minutes: i16,
}

impl Default for WorkingHours {
    fn default() -> Self {
        let days = vec![Day::Mon, Day::Tue, Day::Wed, Day::Thu, Day::Fri];
        Self { days, from_hour: 9, to_hour: 17, utc_offset_minutes: 0 }
    }
}

impl WorkingHours {
    /// When work ends, if `now` is in working hours.
    fn end(&self, now: Timestamp) -> Option<Timestamp> {
        let local = now + i64::from(self.utc_offset_minutes) * MINUTE;
        let (day, time) = (WEEK[local.div_euclid(DAY).rem_euclid(7) as usize], local.rem_euclid(DAY));
        let hours = i64::from(self.from_hour) * HOUR..i64::from(self.to_hour) * HOUR;
        (self.days.contains(&day) && hours.contains(&time)).then_some(now - time + hours.end)
    }
}

impl Policy for WorkingHours {
    fn validate(&self) -> Result<(), String> {
        if self.from_hour < self.to_hour && self.to_hour <= 24 {
            return Ok(());
        }
        Err("fromHour must be before toHour, which is at most 24".into())
    }

    fn allow_removal(&self, call: &Call, node: &Node) -> Result<(), String> {
        // A slice goes only when its job is over or cannot run, which disturbs nobody.
        if node.slice.is_none() && self.end(call.now).is_some() {
            return Err(format!("working hours last until {}:00", self.to_hour));
        }
        Ok(())
    }

    fn plan(&self, call: &Call, snapshot: &Snapshot) -> Decisions {
        let mut decisions = bayplan_policy::plan(self, call, snapshot);
        decisions.wake_at = decisions.wake_at.into_iter().chain(self.end(call.now)).min();
        decisions
    }
}

bayplan_policy::export!(WorkingHours);

#[cfg(test)]
mod tests {
    use bayplan_policy::testing::{NOW as THURSDAY, call, instance_type, node, removals, snapshot};

    use super::*;

    /// Whether an empty node goes at `now`, and when the policy wants to be woken.
    fn at(now: Timestamp, policy: &WorkingHours) -> (bool, Option<Timestamp>) {
        let machine = instance_type("c2", 2, 4).offering("a", "on-demand", 0.1);
        let mut call = call();
        call.now = now;
        let decisions = policy.plan(&call, &snapshot().node(node("n1", &machine)).instance_type(machine).build());
        (!removals(&decisions).is_empty(), decisions.wake_at)
    }

    #[test]
    fn a_node_stays_until_work_ends() {
        let policy = WorkingHours::default();
        assert!(at(THURSDAY + 9 * HOUR - 1, &policy).0);
        assert_eq!(at(THURSDAY + 9 * HOUR, &policy), (false, Some(THURSDAY + 17 * HOUR)));
        assert!(at(THURSDAY + 17 * HOUR, &policy).0);
    }

    #[test]
    fn the_weekend_is_free() {
        assert!(at(THURSDAY + 2 * DAY + 12 * HOUR, &WorkingHours::default()).0);
    }

    #[test]
    fn the_day_is_the_local_one() {
        let sydney = WorkingHours { utc_offset_minutes: 11 * 60, ..WorkingHours::default() };
        let sunday_night_in_utc = THURSDAY + 3 * DAY + 23 * HOUR;
        assert_eq!(at(sunday_night_in_utc, &sydney), (false, Some(sunday_night_in_utc + 7 * HOUR)));
    }
}
