//! The timeline of the runs, in words and as marks along a chart.

use std::collections::BTreeMap;
use std::ops::Range;

use bayplan_contract::Duration;
use bayplan_simulator::{Action, Offerings};

use super::SimulationReport;
use crate::input::TimelineStep;
use crate::report::words::{count, grouped, span};

/// Steps that are closer than the length of the run over this share a mark.
const MOST_MARKS: Duration = 32;
const MOST_LINES_OF_A_MARK: usize = 8;

/// A step that happens in one run, or in both.
pub(super) struct Listed<'a> {
    step: &'a TimelineStep,
    pub(super) when: String,
    pub(super) what: String,
}

/// The steps of one moment.
pub(super) struct Mark {
    pub(super) at: Duration,
    /// The number of its first fault in the list, or else of its first step.
    number: usize,
    pub(super) is_fault: bool,
    /// The times during which its faults last, none overlapping another.
    pub(super) spells: Vec<Range<Duration>>,
    lines: Vec<String>,
    steps: usize,
}

impl Listed<'_> {
    pub(super) fn is_fault(&self) -> bool {
        !matches!(self.step.action, Action::Scale(..) | Action::Restart(_) | Action::Apply(_) | Action::Delete(..))
    }
}

impl Mark {
    pub(super) fn label(&self) -> String {
        format!("{}{}", self.number, if self.steps > 1 { "+" } else { "" })
    }

    pub(super) fn tooltip(&self) -> String {
        let more =
            (self.steps > self.lines.len()).then(|| format!("and {} more", grouped(self.steps - self.lines.len())));
        self.lines.iter().cloned().chain(more).collect::<Vec<_>>().join("\n")
    }
}

impl SimulationReport {
    /// In the order in which they first happen.
    pub(super) fn listed_steps(&self) -> Vec<Listed<'_>> {
        let mut steps = BTreeMap::<_, (usize, &TimelineStep, Vec<&str>)>::new();
        let all = self.runs().flat_map(|(name, run)| run.steps.iter().map(move |step| (name, step)));
        for (place, (name, step)) in all.filter(|(_, step)| step.at < self.first.duration).enumerate() {
            let (_, _, runs) = steps.entry((when(step), describe(&step.action))).or_insert((place, step, Vec::new()));
            runs.push(name);
        }
        let mut steps: Vec<_> = steps.into_iter().collect();
        steps.sort_by_key(|(_, (place, step, _))| (step.at, *place));
        let listed = steps.into_iter().map(|((when, what), (_, step, runs))| {
            let is_shared = self.runs().all(|(name, _)| runs.contains(&name));
            Listed { step, when, what: if is_shared { what } else { format!("{what}, only in {}", runs[0]) } }
        });
        listed.collect()
    }
}

pub(super) fn marks(steps: &[Listed<'_>], end: Duration) -> Vec<Mark> {
    let times = steps.iter().enumerate().flat_map(|(index, each)| each.step.times(end).map(move |at| (at, index)));
    let mut times: Vec<_> = times.collect();
    times.sort_unstable();
    let mut marks: Vec<Mark> = Vec::new();
    for (at, index) in times {
        let (listed, number) = (&steps[index], index + 1);
        if marks.last().is_none_or(|last| at - last.at > end / MOST_MARKS) {
            marks.push(Mark { at, number, is_fault: false, spells: Vec::new(), lines: Vec::new(), steps: 0 });
        }
        let Some(mark) = marks.last_mut() else { continue };
        if listed.is_fault() && !mark.is_fault {
            (mark.is_fault, mark.number) = (true, number);
        }
        if let Some(length) = length(&listed.step.action) {
            let over = (at + length).min(end);
            match mark.spells.last_mut() {
                Some(spell) if at <= spell.end => spell.end = spell.end.max(over),
                _ => mark.spells.push(at..over),
            }
        }
        if mark.lines.len() < MOST_LINES_OF_A_MARK {
            mark.lines.push(format!("{}: {}", span(at), listed.what));
        }
        mark.steps += 1;
    }
    marks
}

fn when(step: &TimelineStep) -> String {
    let every = step.every.map(|every| format!(", every {}", span(every)));
    let until = step.until.map(|until| format!(" until {}", span(until)));
    [Some(span(step.at)), every, until].into_iter().flatten().collect()
}

fn length(action: &Action) -> Option<Duration> {
    match action {
        Action::StockOut(_, length)
        | Action::NeverJoin(_, length)
        | Action::ZoneOutage(_, length)
        | Action::CrashController(length)
        | Action::ApiOutage(length)
        | Action::FlakyApi(length)
        | Action::FlakyCloud(length) => Some(*length),
        _ => None,
    }
}

fn describe(action: &Action) -> String {
    let what = match action {
        Action::Scale(workload, replicas) => format!("Scale {workload} to {}", grouped(replicas)),
        Action::Restart(workload) => format!("Restart {workload}"),
        Action::Apply(object) => format!("Apply {} {}", object.kind(), object.key()),
        Action::Delete(kind, key) => format!("Delete {kind} {key}"),
        Action::StockOut(offerings, _) => format!("Sell out {}", machines(offerings, None)),
        Action::NeverJoin(offerings, _) => format!("Keep {} from joining", machines(offerings, None)),
        Action::ZoneOutage(zone, _) => format!("Take zone {zone} down"),
        Action::Interrupt(offerings, number) => format!("Interrupt {}", machines(offerings, *number)),
        Action::FailNodes(offerings, number) => format!("Fail {}", machines(offerings, *number)),
        Action::CrashController(_) => "Take the controller down".to_owned(),
        Action::LoseLease => "Take the controller's Lease away".to_owned(),
        Action::ApiOutage(_) => "Take the API server down".to_owned(),
        Action::FlakyApi(_) => "Make the API server flaky".to_owned(),
        Action::FlakyCloud(_) => "Make the cloud flaky".to_owned(),
        Action::RewriteLabel(key, value) => format!("Keep {key}={value} on every Node"),
    };
    length(action).map_or_else(|| what.clone(), |length| format!("{what} for {}", span(length)))
}

/// Such as `2 spot m5.large machines in us-east-1a`.
fn machines(Offerings { instance_type, zone, capacity_type }: &Offerings, number: Option<u32>) -> String {
    let noun = [capacity_type.as_deref(), instance_type.as_deref(), Some("machine")].into_iter().flatten();
    let noun = noun.collect::<Vec<_>>().join(" ");
    let machines = number.map_or_else(|| format!("all {noun}s"), |number| count(number as usize, &noun));
    zone.as_ref().map_or_else(|| machines.clone(), |zone| format!("{machines} in {zone}"))
}
