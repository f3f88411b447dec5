//! The totals that the table and the page share.

use super::Run;
use crate::report::words::{grouped, hourly, span, total};

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Dollars,
    DollarsAnHour,
    Count,
    Seconds,
}

impl Unit {
    pub(super) fn show(self, value: f64) -> String {
        match self {
            Self::Dollars => total(value),
            Self::DollarsAnHour => hourly(value),
            Self::Count => grouped(value),
            Self::Seconds if value < 60.0 => format!("{value:.1}s"),
            Self::Seconds => span(value.round() as i64 * 1000),
        }
    }
}

/// One total. Of each, less is better.
pub(super) struct Figure {
    pub(super) name: &'static str,
    unit: Unit,
    pub(super) value: fn(&Run) -> f64,
}

const fn figure(name: &'static str, unit: Unit, value: fn(&Run) -> f64) -> Figure {
    Figure { name, unit, value }
}

pub(super) const FIGURES: [Figure; 10] = [
    figure("Cost", Unit::Dollars, |run| run.cost),
    figure("Launches", Unit::Count, |run| run.launches.into()),
    figure("Pods evicted", Unit::Count, |run| run.evictions.into()),
    figure("Pods lost with a node", Unit::Count, |run| run.lost_pods.into()),
    figure("Pods waiting at the end", Unit::Count, |run| run.end.pending_pods as f64),
    figure("Cost an hour at the end", Unit::DollarsAnHour, |run| run.end.hourly_cost),
    figure("Nodes at the end", Unit::Count, |run| run.end.nodes.into()),
    figure("Wait for a node, median", Unit::Seconds, |run| run.wait_seconds.median),
    figure("Wait, 95th percentile", Unit::Seconds, |run| run.wait_seconds.p95),
    figure("Wait, longest", Unit::Seconds, |run| run.wait_seconds.max),
];

impl Figure {
    pub(super) fn of(&self, run: &Run) -> String {
        let is_money = matches!(self.unit, Unit::Dollars | Unit::DollarsAnHour);
        self.unit.show((self.value)(run)) + if is_money { run.cost_mark() } else { "" }
    }

    /// How far the second run is from the first; nothing if that is too little to show.
    pub(super) fn change(&self, first: &Run, second: &Run) -> String {
        let (before, after) = ((self.value)(first), (self.value)(second));
        let amount = self.unit.show((after - before).abs());
        if amount == self.unit.show(0.0) {
            return String::new();
        }
        let sign = if after > before { '+' } else { '-' };
        match self.unit {
            Unit::Dollars | Unit::DollarsAnHour if before > 0.0 => {
                format!("{sign}{amount} ({:+.1}%)", (after / before - 1.0) * 100.0)
            }
            _ => format!("{sign}{amount}"),
        }
    }
}
