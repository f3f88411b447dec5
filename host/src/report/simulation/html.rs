//! The runs as one page, with no script and nothing to fetch.

use super::SimulationReport;
use super::chart::{CHARTS, COLOURS, draw_marks};
use super::figures::FIGURES;
use super::steps::{Listed, marks};
use crate::report::html::{Markup, document, list, pod_reasons};
use crate::report::words::{count, grouped};

const MOST_ROWS: usize = 12;
const MOST_OPEN_STEPS: usize = 15;
const MOST_STEPS: usize = 2000;
const LEGEND: &str = "Point at a chart for its values, and at a number for the steps of that moment. \
    A shaded band is a fault that lasts. Waiting pods are the most at once between two samples.";

impl SimulationReport {
    pub(crate) fn html(&self) -> String {
        document("Bayplan simulation", include_str!("page.css"), |page| {
            page.leaf("h1", "", &self.headline());
            self.key(page);
            self.figures(page);
            self.trouble_panels(page);
            let steps = self.listed_steps();
            self.charts(page, &steps);
            page.nest("div", "columns", |page| {
                timeline(page, &steps);
                page.nest("div", "", |page| self.tally_tables(page));
            });
            list(page, "panel warn", "Warnings", self.warnings());
            page.nest("footer", "muted", |page| {
                page.leaf("p", "", &self.notes().join(" "));
                for (name, run) in self.runs() {
                    let passes = grouped(run.passes);
                    page.leaf(
                        "p",
                        "",
                        &self.about(name, "Passes", &format!("{passes}, by policy {}.", run.policy.digest)),
                    );
                }
            });
        })
    }

    fn key(&self, page: &mut Markup) {
        if self.versus.is_none() {
            return;
        }
        page.nest("p", "key", |page| {
            for (colour, (name, run)) in COLOURS.into_iter().zip(self.runs()) {
                page.nest("span", "", |page| {
                    page.leaf("i", colour, name);
                    page.text(&run.label);
                });
            }
        });
    }

    fn figures(&self, page: &mut Markup) {
        page.nest("div", "figures totals", |page| {
            for figure in &FIGURES {
                page.nest("div", "", |page| {
                    page.leaf("span", "", figure.name);
                    let Some(second) = &self.versus else { return page.leaf("b", "", &figure.of(&self.first)) };
                    for (colour, (name, run)) in COLOURS.into_iter().zip(self.runs()) {
                        page.nest("b", "compared", |page| {
                            page.leaf("i", colour, name);
                            page.text(&figure.of(run));
                        });
                    }
                    match figure.change(&self.first, second).as_str() {
                        "" => page.leaf("span", "", "the same"),
                        change => page.leaf("span", "change", change),
                    }
                });
            }
        });
    }

    fn trouble_panels(&self, page: &mut Markup) {
        for (name, run) in self.runs() {
            let title =
                if self.versus.is_some() { format!("Still waiting in {name}") } else { "Still waiting".to_owned() };
            pod_reasons(page, "panel bad", &title, &run.end.pending);
            if run.violations.is_empty() {
                continue;
            }
            page.nest("section", "panel bad", |page| {
                page.leaf("h2", "", &self.about(name, "Broken", &count(run.violations.len(), "invariant")));
                for violation in &run.violations {
                    page.nest("details", "", |page| {
                        page.leaf("summary", "", &format!("{}: {}", violation.title(), violation.detail));
                        page.leaf("p", "", violation.promise);
                        page.leaf("pre", "", &violation.trace.join("\n"));
                    });
                }
            });
        }
    }

    fn charts(&self, page: &mut Markup, steps: &[Listed<'_>]) {
        let marks = marks(steps, self.first.duration);
        page.nest("section", "charts", |page| {
            self.key(page);
            if !marks.is_empty() {
                draw_marks(page, &marks, self.first.duration);
            }
            CHARTS.iter().for_each(|chart| chart.draw(page, self, &marks));
        });
        page.leaf("p", "muted legend", LEGEND);
    }

    fn tally_tables(&self, page: &mut Markup) {
        for tally in self.tallies() {
            page.leaf("h2", "", tally.title);
            page.nest("table", "rows tally", |page| {
                for (index, row) in self.tally_rows(&tally, MOST_ROWS).iter().enumerate() {
                    let tag = if index == 0 { "th" } else { "td" };
                    page.nest("tr", "", |page| row.iter().for_each(|cell| page.leaf(tag, "", cell)));
                }
            });
        }
    }
}

fn timeline(page: &mut Markup, steps: &[Listed<'_>]) {
    let table = |page: &mut Markup, from: usize, to: usize| {
        page.nest("table", "rows steps", |page| {
            for (index, step) in steps.iter().enumerate().take(to).skip(from) {
                page.nest("tr", "", |page| {
                    let class = if step.is_fault() { "badge fault" } else { "badge" };
                    page.nest("td", "", |page| page.leaf("span", class, &(index + 1).to_string()));
                    page.leaf("td", "muted", &step.when);
                    page.leaf("td", "", &step.what);
                });
            }
        });
    };
    if steps.is_empty() {
        return;
    }
    page.nest("div", "", |page| {
        page.leaf("h2", "", "Timeline");
        table(page, 0, MOST_OPEN_STEPS);
        if steps.len() > MOST_OPEN_STEPS {
            page.nest("details", "", |page| {
                page.leaf("summary", "", &count(steps.len() - MOST_OPEN_STEPS, "more step"));
                table(page, MOST_OPEN_STEPS, MOST_STEPS);
                if steps.len() > MOST_STEPS {
                    page.leaf("p", "muted", &format!("Only the first {} are listed.", grouped(MOST_STEPS)));
                }
            });
        }
    });
}
