//! The runs for a terminal.

use super::figures::FIGURES;
use super::{NAMES, SimulationReport};
use crate::report::screen::{BAD, BOLD, DIM, PLAIN, Screen};
use crate::report::words::count;

const MOST_ROWS: usize = 6;

impl SimulationReport {
    /// With ANSI styles.
    pub(crate) fn table(&self) -> String {
        let mut screen = Screen::default();
        screen.line(BOLD, &self.headline());
        if self.versus.is_some() {
            screen.gap();
            self.runs().for_each(|(name, run)| screen.line(PLAIN, &format!("  {name}: {}", run.label)));
        }
        screen.gap();
        screen.columns(self.figure_rows(), &[1, 2, 3], PLAIN);
        for tally in self.tallies() {
            let mut rows = self.tally_rows(&tally, MOST_ROWS);
            rows[0].iter_mut().for_each(|header| header.make_ascii_uppercase());
            screen.heading(BOLD, tally.title);
            screen.columns(rows, &[1, 2], PLAIN);
        }
        self.troubles(&mut screen);
        screen.gap();
        self.notes().iter().for_each(|note| screen.line(DIM, note));
        screen.into_string()
    }

    fn figure_rows(&self) -> Vec<Vec<String>> {
        let header =
            if self.versus.is_some() { &["FIGURE", NAMES[0], NAMES[1], "B - A"][..] } else { &["FIGURE", "VALUE"] };
        let rows = FIGURES.iter().map(|figure| {
            let change = self.versus.as_ref().map(|second| figure.change(&self.first, second));
            let values = self.runs().map(|(_, run)| figure.of(run));
            [figure.name.to_owned()].into_iter().chain(values).chain(change).collect()
        });
        [header.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect()
    }

    fn troubles(&self, screen: &mut Screen) {
        for (name, run) in self.runs() {
            screen.pod_reasons(BAD, &self.titled(name, "Still waiting"), &run.end.pending);
            if !run.violations.is_empty() {
                screen.heading(BAD, &self.about(name, "Broken", &count(run.violations.len(), "invariant")));
                screen.entries(run.violations.iter().map(|each| (each.title(), each.detail.clone())), "invariant");
                screen.line(DIM, "  -o json and -o html show what led to each.");
            }
        }
    }
}
