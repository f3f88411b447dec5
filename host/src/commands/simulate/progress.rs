//! Shows how far the runs have come: as a bar on a terminal, and elsewhere as a line now and then.

use std::sync::atomic::{AtomicU64, Ordering};

use bayplan_contract::Duration;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::output;
use crate::report::percent;

const SECONDS_BETWEEN_LINES: u64 = 15;

pub(super) struct Progress {
    /// In simulated milliseconds, over all the runs. It counts even when it is hidden.
    bar: ProgressBar,
    lines: AtomicU64,
}

impl Progress {
    pub(super) fn start(duration: Duration, runs: usize) -> Self {
        let style = ProgressStyle::with_template("Simulating {bar:30} {percent:>3}%, {elapsed} so far");
        let bar = ProgressBar::new(duration.unsigned_abs() * runs as u64).with_finish(ProgressFinish::AndClear);
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self { bar, lines: AtomicU64::new(0) }
    }

    /// For one run, which calls it with the time that it has reached.
    pub(super) fn reporter(&self) -> impl FnMut(Duration) {
        let mut reached = 0;
        move |at| {
            self.bar.inc((at - std::mem::replace(&mut reached, at)).try_into().unwrap_or_default());
            let due = self.bar.elapsed().as_secs() / SECONDS_BETWEEN_LINES;
            if self.bar.is_hidden() && self.lines.fetch_max(due, Ordering::Relaxed) < due {
                let share = self.bar.position() as f64 / self.bar.length().unwrap_or(1) as f64;
                output::note(format_args!("simulated {}", percent(share)));
            }
        }
    }
}
