//! A scenario that has been checked, and can be run under any policy.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};
use bayplan_contract::Duration;
use bayplan_objects::History;
use bayplan_reconcile::PolicyRef;
use bayplan_simulator::{Scenario, ScenarioError, Simulation, Step};
use tracing::subscriber::NoSubscriber;

use crate::input::{Input, TimelineStep, Timelines, parse_span};
use crate::policy::source::Loaded;
use crate::report::simulation::Run;
use crate::report::{PriceBasis, count, span};

pub(in crate::commands) const DEFAULT_SEED: u64 = 1;
/// Each repeat counts.
const MOST_STEPS: usize = 100_000;

/// Parses the length of a run.
pub(in crate::commands) fn parse_length(text: &str) -> Result<Duration, String> {
    Some(parse_span(text)?).filter(|length| *length > 0).ok_or_else(|| "it must be longer than zero".to_owned())
}

#[derive(Clone)]
pub(in crate::commands) struct Setup {
    scenario: Scenario,
    /// As they were written: a repeating one is here once.
    steps: Vec<TimelineStep>,
    prices: PriceBasis,
}

impl Setup {
    /// Gives `scenario` its steps and timing. Its objects were read by `inputs`, of which the first counts.
    pub(in crate::commands) fn new(mut scenario: Scenario, timelines: &Timelines, inputs: &[&Input]) -> Result<Self> {
        ensure!(scenario.options.now >= 0, "a run cannot start before 1970");
        scenario.timing = timelines.timing()?;
        let mut origins = Vec::new();
        for step in timelines.steps() {
            // A step after the end is checked too, so that a longer run brings no new error.
            let times = step.times(scenario.duration.max(step.at + 1)).take(MOST_STEPS + 1);
            scenario.steps.extend(times.map(|at| Step { at, action: step.action.clone() }));
            origins.resize(scenario.steps.len(), step);
            ensure!(
                origins.len() <= MOST_STEPS,
                "{}: with its repeats the timeline is past the limit of {}",
                step.place(if step.every.is_some() { "every" } else { "at" }),
                count(MOST_STEPS, "step")
            );
        }
        Simulation::new(&scenario).map_err(|error| match error {
            ScenarioError::Prepare(error) => {
                inputs.iter().find_map(|input| input.locate(&error)).unwrap_or_else(|| error.into())
            }
            ScenarioError::Step { index, field, cause } => {
                anyhow!("{}: {cause}", origins[index].place_in_action(field))
            }
        })?;
        scenario.steps.retain(|step| step.at < scenario.duration);

        let built = bayplan_objects::build(&scenario.cluster, &scenario.options, &History::default(), &BTreeSet::new());
        let prices = PriceBasis::new(&built.prices, &built.warnings);
        Ok(Self { scenario, steps: timelines.steps().cloned().collect(), prices })
    }

    pub(super) fn starts_with_nodes(&self) -> bool {
        !self.scenario.cluster.nodes().is_empty()
    }

    /// Tells `progress` how much time has been simulated.
    pub(in crate::commands) fn run(&self, loaded: &Loaded, mut progress: impl FnMut(Duration)) -> Result<Run> {
        let Loaded { policy, settings, needs, .. } = loaded;
        let digest = policy.digest().to_owned();
        let serving =
            PolicyRef { id: 1, digest: digest.clone(), settings: settings.clone(), group_by: needs.group_by.clone() };
        let (simulation, mut reached) = (Simulation::new(&self.scenario)?, 0);
        let outcome = unlogged(|| {
            simulation.run(policy, serving, |at| {
                reached = at;
                progress(at);
            })
        });
        let outcome = outcome.with_context(|| format!("the run stopped after {}", span(reached)))?;
        let mut run = Run::new(&self.scenario, outcome, self.steps.clone(), self.prices.clone(), digest);
        run.warn_of(self.late_steps().as_slice());
        Ok(run)
    }

    fn late_steps(&self) -> Option<String> {
        let end = self.scenario.duration;
        let mut late = self.steps.iter().filter(|step| step.at >= end);
        let first = late.next()?.place("at");
        let which = match late.count() {
            0 => "this step never happens".to_owned(),
            more => format!("this step and {} never happen", count(more, "other")),
        };
        Some(format!("{first}: the run ends at {}, so {which}", span(end)))
    }
}

/// The controller and the policy log as they would in a cluster, which over a day is thousands of lines.
fn unlogged<T>(work: impl FnOnce() -> T) -> T {
    if std::env::var_os("RUST_LOG").is_some_and(|filter| !filter.is_empty()) {
        return work();
    }
    tracing::subscriber::with_default(NoSubscriber::new(), work)
}
