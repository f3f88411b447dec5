//! Plots one quantity over time. The lines are SVG that stretches, and the labels are HTML, which does not.

use std::fmt::Write;

use bayplan_contract::Duration;
use maud::{Markup, html};

use super::SimulationReport;
use super::figures::Unit;
use super::run::Sample;
use super::steps::Mark;
use crate::report::words::{grouped, span};

/// The SVG's width and height in its own units.
const EXTENT: f64 = 1000.0;
const MOST_TICKS: Duration = 8;
const MOST_GRIDLINES: f64 = 4.0;
/// How many strips across a chart tell their values when pointed at.
const PROBES: usize = 120;
const TICK_SECONDS: [Duration; 18] =
    [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400, 345_600, 5_184_000];
/// The class of each run's line.
pub(super) const COLOURS: [&str; 2] = ["first", "second"];

pub(super) struct Chart {
    title: &'static str,
    unit: Unit,
    value: fn(&Sample) -> f64,
}

pub(super) const CHARTS: [Chart; 4] = [
    Chart { title: "Cost an hour", unit: Unit::DollarsAnHour, value: |sample| sample.hourly_cost },
    Chart { title: "Nodes", unit: Unit::Count, value: |sample| sample.nodes.into() },
    Chart { title: "Waiting pods", unit: Unit::Count, value: |sample| sample.most_waiting.into() },
    Chart { title: "Evictions so far", unit: Unit::Count, value: |sample| sample.evictions.into() },
];

/// The scales of one chart.
struct Frame {
    end: Duration,
    /// The value between two gridlines.
    step: f64,
    gridlines: u32,
}

impl Frame {
    fn new(end: Duration, highest: f64, unit: Unit) -> Self {
        let least = if matches!(unit, Unit::Count) { 1.0 } else { 0.01 };
        let rough = (highest / MOST_GRIDLINES).max(least);
        let power = 10_f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().map(|each| each * power).find(|step| *step >= rough);
        let step = step.unwrap_or(10.0 * power);
        Self { end, step, gridlines: ((highest / step).ceil() as u32).max(1) }
    }

    fn x(&self, at: Duration) -> f64 {
        at as f64 / self.end as f64 * EXTENT
    }

    fn y(&self, value: f64) -> f64 {
        EXTENT - value / (self.step * f64::from(self.gridlines)) * EXTENT
    }

    fn levels(&self) -> impl Iterator<Item = f64> {
        (0..=self.gridlines).map(|line| f64::from(line) * self.step)
    }

    fn ticks(&self) -> impl Iterator<Item = Duration> {
        let gap = TICK_SECONDS.iter().map(|seconds| seconds * 1000).find(|gap| self.end / gap <= MOST_TICKS);
        (0..=self.end).step_by(gap.unwrap_or(self.end) as usize)
    }
}

impl Chart {
    pub(super) fn draw(&self, report: &SimulationReport, marks: &[Mark]) -> Markup {
        let values = report.runs().flat_map(|(_, run)| &run.samples).map(self.value);
        let frame = Frame::new(report.first.duration, values.fold(0.0, f64::max), self.unit);
        html! {
            figure.chart {
                figcaption { (self.title) }
                .plot {
                    svg viewBox={ "0 0 " (EXTENT) " " (EXTENT) } preserveAspectRatio="none" role="img" aria-label=(self.title) {
                        (backdrop(&frame, marks))
                        @for (colour, (_, run)) in COLOURS.into_iter().zip(report.runs()) {
                            @let line = self.line(&frame, &run.samples);
                            @if colour == COLOURS[0] { path.area.(colour) d={ (line) "V" (EXTENT) "H0Z" } {} }
                            path.line.(colour) d=(line) {}
                        }
                        @for (outline, text) in self.probes(&frame, report) { path.probe d=(outline) { title { (text) } } }
                    }
                    @for level in frame.levels() {
                        span.level style=(format!("top:{:.1}%", frame.y(level) / 10.0)) { (self.level(level, frame.step)) }
                    }
                    @for at in frame.ticks() { span.tick style=(left(at, frame.end)) { (span(at)) } }
                }
            }
        }
    }

    fn level(&self, value: f64, step: f64) -> String {
        match self.unit {
            Unit::Count => grouped(value.round()),
            _ if step < 1.0 => format!("${value:.2}"),
            _ => format!("${}", grouped(value.round())),
        }
    }

    /// Stairs, since each quantity holds until it changes.
    fn line(&self, frame: &Frame, samples: &[Sample]) -> String {
        let mut height = samples.first().map_or(0.0, self.value);
        let mut line = format!("M0 {:.1}", frame.y(height));
        for sample in samples {
            let value = (self.value)(sample);
            if value != std::mem::replace(&mut height, value) {
                _ = write!(line, "H{:.1}V{:.1}", frame.x(sample.at), frame.y(value));
            }
        }
        format!("{line}H{EXTENT}")
    }

    /// The outline and text of each strip. It gives the highest value within it, so that no spike is without one.
    fn probes(&self, frame: &Frame, report: &SimulationReport) -> impl Iterator<Item = (String, String)> {
        let samples = &report.first.samples;
        let width = samples.len().div_ceil(PROBES).max(1);
        (0..samples.len()).step_by(width).map(move |first| {
            let (from, to) = (samples[first].at, samples.get(first + width).map_or(frame.end, |next| next.at));
            let values = report.runs().map(|(name, run)| {
                let highest = run.samples.iter().skip(first).take(width).map(self.value).fold(0.0, f64::max);
                let value = self.unit.show(highest);
                if report.versus.is_some() { format!("{name} {value}") } else { value }
            });
            (strip(frame, from, to), format!("{}: {}", span(from), values.collect::<Vec<_>>().join(", ")))
        })
    }
}

/// The numbered marks, to go above the charts.
pub(super) fn draw_marks(marks: &[Mark], end: Duration) -> Markup {
    html! {
        .marks {
            @for mark in marks {
                span.badge.fault[mark.is_fault] style=(left(mark.at, end)) title=(mark.tooltip()) { (mark.label()) }
            }
        }
    }
}

fn backdrop(frame: &Frame, marks: &[Mark]) -> Markup {
    let spells = marks.iter().flat_map(|mark| &mark.spells);
    html! {
        path.spell d=(spells.map(|spell| strip(frame, spell.start, spell.end)).collect::<String>()) {}
        @for level in frame.levels() { path.grid d=(format!("M0 {:.1}H{EXTENT}", frame.y(level))) {} }
        @for mark in marks { path.mark.fault[mark.is_fault] d=(format!("M{:.1} 0V{EXTENT}", frame.x(mark.at))) {} }
    }
}

fn strip(frame: &Frame, from: Duration, to: Duration) -> String {
    format!("M{:.1} 0V{EXTENT}H{:.1}V0Z", frame.x(from), frame.x(to))
}

fn left(at: Duration, end: Duration) -> String {
    format!("left:{:.2}%", at as f64 / end as f64 * 100.0)
}
