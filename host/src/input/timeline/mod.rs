//! The `Timeline` kind, which says what happens during a simulation and exists only in files.

mod schema;
mod span;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use bayplan_contract::Duration;
use bayplan_simulator::{Action, Timing};

pub(crate) use self::span::parse_span;
use super::Document;

pub(super) const API_VERSION: &str = "bayplan.dev/v1alpha1";
pub(super) const KIND: &str = "Timeline";

/// A Timeline as it stands in its file. Only a command that plays it parses it.
#[derive(Debug)]
pub(super) struct Written {
    pub(super) source: String,
    pub(super) line: usize,
    pub(super) json: String,
}

impl Written {
    fn document(&self) -> Document<'_> {
        Document { api_version: API_VERSION, kind: KIND, json: &self.json, line: self.line }
    }

    /// `FILE:LINE: Timeline NAME: FIELD`.
    fn place(&self, field: &str) -> String {
        let document = self.document();
        let object = format!("{}:{}: {}", self.source, document.line_of(field), document.title());
        if field.is_empty() { object } else { format!("{object}: {field}") }
    }
}

/// One entry of `spec.steps`.
#[derive(Clone, Debug)]
pub(crate) struct TimelineStep {
    pub(crate) at: Duration,
    pub(crate) every: Option<Duration>,
    pub(crate) until: Option<Duration>,
    pub(crate) action: Action,
    /// The key under which the action is written.
    action_key: &'static str,
    index: usize,
    written: Arc<Written>,
}

impl TimelineStep {
    /// Each time that it happens before `end`.
    pub(crate) fn times(&self, end: Duration) -> impl Iterator<Item = Duration> + use<> {
        let (every, last) = (self.every, self.until.unwrap_or(Duration::MAX).min(end - 1));
        std::iter::successors(Some(self.at), move |at| Some(at + every?)).take_while(move |at| *at <= last)
    }

    /// The file, line and path of one of its own fields, such as `at`. Finding the line parses the Timeline again.
    pub(crate) fn place(&self, field: &str) -> String {
        self.written.place(&format!("spec.steps[{}].{field}", self.index))
    }

    /// The same for a field of its action. An `apply` has none: it is its object.
    pub(crate) fn place_in_action(&self, field: &str) -> String {
        match self.action {
            Action::Apply(_) => self.place(self.action_key),
            _ => self.place(&format!("{}.{field}", self.action_key)),
        }
    }
}

#[derive(Clone, Debug)]
struct Timeline {
    steps: Vec<TimelineStep>,
    timing: Option<Timing>,
    written: Arc<Written>,
}

/// Timelines by name, which are played together.
#[derive(Clone, Debug, Default)]
pub(crate) struct Timelines(BTreeMap<String, Timeline>);

impl Timelines {
    pub(super) fn parse(all: Vec<Written>) -> Result<Self> {
        let mut timelines = BTreeMap::<String, Timeline>::new();
        for written in all.into_iter().map(Arc::new) {
            let (name, timeline) =
                schema::parse(&written).map_err(|error| anyhow!("{}: {}", written.place(&error.path), error.cause))?;
            if let Some(other) = timelines.insert(name, timeline) {
                let content = |each: &Written| serde_json::from_str::<serde_json::Value>(&each.json).ok();
                let Written { source, line, .. } = &*other.written;
                ensure!(
                    content(&written) == content(&other.written),
                    "{} differs from its copy at {source}:{line}; remove one, or rename it",
                    written.place("")
                );
            }
        }
        Ok(Self(timelines))
    }

    /// Adds `others`, each in place of any of its name. Returns, for each, its name and whether it replaced one.
    pub(crate) fn overlay(&mut self, others: Self) -> Vec<(String, bool)> {
        let add = |(name, timeline): (String, _)| (format!("{KIND} {name}"), self.0.insert(name, timeline).is_some());
        others.0.into_iter().map(add).collect()
    }

    /// In the order of their Timelines' names, and then as written.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &TimelineStep> {
        self.0.values().flat_map(|timeline| &timeline.steps)
    }

    pub(crate) fn timing(&self) -> Result<Timing> {
        let mut given = self.0.values().filter_map(|each| Some((each.timing.as_ref()?, &each.written)));
        let Some((timing, first)) = given.next() else { return Ok(Timing::default()) };
        if let Some((_, second)) = given.find(|(other, _)| *other != timing) {
            let [first, second] = [first, second].map(|written| written.place("spec.timing"));
            bail!("{second} differs from {first}; give it in one Timeline only");
        }
        Ok(timing.clone())
    }
}
