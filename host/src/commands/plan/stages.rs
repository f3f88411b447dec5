//! Shows progress on a terminal, and times each stage for stderr.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;

pub(in crate::commands) struct Stages {
    /// Draws nothing unless stderr is a terminal.
    spinner: ProgressBar,
    since: Instant,
    timings: Vec<String>,
}

impl Stages {
    pub(in crate::commands) fn start() -> Self {
        let spinner = ProgressBar::new_spinner();
        spinner.enable_steady_tick(Duration::from_millis(120));
        Self { spinner, since: Instant::now(), timings: Vec::new() }
    }

    pub(in crate::commands) fn progress(&self) -> ProgressBar {
        self.spinner.clone()
    }

    pub(in crate::commands) fn begin(&self, activity: &'static str) {
        self.spinner.set_message(activity);
    }

    /// Notes the time since the last stage ended.
    pub(in crate::commands) fn end(&mut self, stage: &str) {
        self.timings.push(format!("{stage} {:.3}s", self.since.elapsed().as_secs_f64()));
        self.since = Instant::now();
    }

    /// Clears the progress line and returns the timings.
    pub(in crate::commands) fn finish(self) -> String {
        self.timings.join(", ")
    }
}

impl Drop for Stages {
    fn drop(&mut self) {
        self.spinner.finish_and_clear();
    }
}
