//! The runs as one page, with no script and nothing to fetch.

use maud::{Markup, html};

use super::SimulationReport;
use super::chart::{CHARTS, COLOURS, draw_marks};
use super::figures::FIGURES;
use super::steps::{Listed, marks};
use crate::report::html::{document, list, pod_reasons};
use crate::report::words::{count, grouped};

const MOST_ROWS: usize = 12;
const MOST_OPEN_STEPS: usize = 15;
const MOST_STEPS: usize = 2000;
const LEGEND: &str = "Point at a chart for its values, and at a number for the steps of that moment. \
    A shaded band is a fault that lasts. Waiting pods are the most at once between two samples.";

impl SimulationReport {
    pub(crate) fn html(&self) -> String {
        let steps = self.listed_steps();
        let body = html! {
            h1 { (self.headline()) }
            (self.key())
            (self.figures())
            (self.trouble_panels())
            (self.charts(&steps))
            .columns {
                @if !steps.is_empty() { (timeline(&steps)) }
                div { (self.tally_tables()) }
            }
            (list("panel warn", "Warnings", self.warnings()))
            footer.muted {
                p { (self.notes().join(" ")) }
                @for (name, run) in self.runs() {
                    p { (self.about(name, "Passes", &grouped(run.passes))) ", by policy " (run.policy.digest) "." }
                }
            }
        };
        document("Bayplan simulation", include_str!("page.css"), &body)
    }

    fn key(&self) -> Markup {
        html! {
            @if self.versus.is_some() {
                p.key {
                    @for (colour, (name, run)) in COLOURS.into_iter().zip(self.runs()) {
                        span { i class=(colour) { (name) } (run.label) }
                    }
                }
            }
        }
    }

    fn figures(&self) -> Markup {
        html! {
            .figures.totals {
                @for figure in &FIGURES {
                    div {
                        span { (figure.name) }
                        @if let Some(second) = &self.versus {
                            @for (colour, (name, run)) in COLOURS.into_iter().zip(self.runs()) {
                                b.compared { i class=(colour) { (name) } (figure.of(run)) }
                            }
                            @let change = figure.change(&self.first, second);
                            @if change.is_empty() { span { "the same" } } @else { span.change { (change) } }
                        } @else {
                            b { (figure.of(&self.first)) }
                        }
                    }
                }
            }
        }
    }

    fn trouble_panels(&self) -> Markup {
        html! {
            @for (name, run) in self.runs() {
                (pod_reasons("panel bad", &self.titled(name, "Still waiting"), &run.end.pending))
                @if !run.violations.is_empty() {
                    section.panel.bad {
                        h2 { (self.about(name, "Broken", &count(run.violations.len(), "invariant"))) }
                        @for violation in &run.violations {
                            details {
                                summary { (violation.title()) ": " (violation.detail) }
                                p { (violation.promise) }
                                pre { (violation.trace.join("\n")) }
                            }
                        }
                    }
                }
            }
        }
    }

    fn charts(&self, steps: &[Listed<'_>]) -> Markup {
        let marks = marks(steps, self.first.duration);
        html! {
            section.charts {
                (self.key())
                @if !marks.is_empty() { (draw_marks(&marks, self.first.duration)) }
                @for chart in &CHARTS { (chart.draw(self, &marks)) }
            }
            p.muted.legend { (LEGEND) }
        }
    }

    fn tally_tables(&self) -> Markup {
        html! {
            @for tally in self.tallies() {
                h2 { (tally.title) }
                table.rows.tally {
                    @for (index, row) in self.tally_rows(&tally, MOST_ROWS).iter().enumerate() {
                        tr { @for cell in row { @if index == 0 { th { (cell) } } @else { td { (cell) } } } }
                    }
                }
            }
        }
    }
}

fn timeline(steps: &[Listed<'_>]) -> Markup {
    let table = |from: usize, to: usize| {
        html! {
            table.rows.steps {
                @for (index, step) in steps.iter().enumerate().take(to).skip(from) {
                    tr {
                        td { span.badge.fault[step.is_fault()] { (index + 1) } }
                        td.muted { (step.when) }
                        td { (step.what) }
                    }
                }
            }
        }
    };
    html! {
        div {
            h2 { "Timeline" }
            (table(0, MOST_OPEN_STEPS))
            @if steps.len() > MOST_OPEN_STEPS {
                details {
                    summary { (count(steps.len() - MOST_OPEN_STEPS, "more step")) }
                    (table(MOST_OPEN_STEPS, MOST_STEPS))
                    @if steps.len() > MOST_STEPS { p.muted { "Only the first " (grouped(MOST_STEPS)) " are listed." } }
                }
            }
        }
    }
}
