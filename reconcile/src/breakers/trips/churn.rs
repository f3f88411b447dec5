//! Bounds how often a workload's pods are moved, and a pool's nodes replaced, whatever the policy says.
//!
//! A move adds the share that it disturbs to a debt, which is paid off at a steady rate.

use bayplan_contract::words::cause;
use jiff::{SignedDuration, Timestamp};

use super::{Caps, MOST_WORKLOADS, Trips, after};

/// Starts the name of such a breaker. The rest is a workload's, or `pool/NAME`.
pub(crate) const CHURN: &str = "churn:";
const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// Whether a removal with this cause counts as churn.
pub(crate) fn is_by_choice(cause: &str) -> bool {
    !matches!(cause, cause::UNHEALTHY | cause::RELEASED)
}

impl Trips {
    /// Whether each subject can bear a move that disturbs this share of it. The breaker of one that cannot trips.
    pub(super) fn can_bear(&mut self, caps: &Caps, shares: &[(String, f64)], now: Timestamp) -> bool {
        let mut can_bear = true;
        for (subject, share) in shares {
            let (name, turn) = (format!("{CHURN}{subject}"), caps.turn());
            let Some(paid_at) = self.churn.get(&name).copied() else { continue };
            if after(paid_at, turn.mul_f64(*share)) > after(now, HOUR) {
                let until = paid_at.checked_sub(HOUR - turn).unwrap_or(now);
                let reason = format!("it has been moved as often as --max-churn {} allows", caps.max_churn);
                self.trip(&name, reason, now, until);
                can_bear = false;
            }
        }
        can_bear
    }

    pub(super) fn bear(&mut self, caps: &Caps, shares: &[(String, f64)], now: Timestamp) {
        for (subject, share) in shares {
            let paid_at = self.churn.entry(format!("{CHURN}{subject}")).or_insert(now);
            *paid_at = after(now.max(*paid_at), caps.turn().mul_f64(*share));
        }
    }

    /// Takes back what a move added, and closes the breakers that it may have tripped.
    pub(in crate::breakers) fn refund(&mut self, caps: &Caps, shares: &[(String, f64)]) {
        for (subject, share) in shares {
            let name = format!("{CHURN}{subject}");
            if let Some(paid_at) = self.churn.get_mut(&name) {
                *paid_at = after(*paid_at, -caps.turn().mul_f64(*share));
                self.tripped.remove(&name);
            }
        }
    }

    /// Forgets the debts that are paid, and the smallest if there are too many to store.
    pub(super) fn expire_churn(&mut self, now: Timestamp) {
        let mut ends: Vec<Timestamp> = self.churn.values().copied().collect();
        ends.sort_unstable_by(|one, other| other.cmp(one));
        let least = ends.get(4 * MOST_WORKLOADS).map_or(now, |end| now.max(*end));
        self.churn.retain(|_, paid_at| *paid_at > least);
    }
}

impl Caps {
    /// How long it takes to pay off one whole move.
    fn turn(&self) -> SignedDuration {
        HOUR.div_f64(self.max_churn.max(1).into())
    }
}
