//! `bayplan status`.

use std::collections::BTreeMap;
use std::fmt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bayplan_reconcile::breakers::stored::{self, Unavailable};
use bayplan_reconcile::breakers::{Pause, Trip, Trips, in_force};
use bayplan_reconcile::launch::{Launch, Phase};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::aws::live;
use crate::blocking::block_on;
use crate::kube::connect::ClusterArgs;
use crate::kube::state::StateArgs;
use crate::kube::{crds, election, pager};
use crate::output::{self, plain};
use crate::policy::status::{PolicyReport, REPORT_KEY};

/// A Launch that has been on its way in or out for this long is stuck.
const STUCK_AFTER: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The form of the report
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    state: StateArgs,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    leader: Option<String>,
    policy: PolicyReport,
    /// None without a live catalog.
    catalog: Option<live::Report>,
    pauses: Vec<Pause>,
    breakers: BTreeMap<String, Trip>,
    unavailable_offerings: Vec<Unavailable>,
    stuck_launches: Vec<Stuck>,
}

#[derive(Debug, PartialEq, Serialize)]
struct Stuck {
    name: String,
    phase: Phase,
    since: Timestamp,
    message: String,
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    let status = block_on(gather(&args))??;
    match args.output {
        Format::Text => output::print(status)?,
        Format::Json => output::print_json(&status)?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn gather(args: &Args) -> Result<Status> {
    let client = args.cluster.client().await?;
    let state = args.state.locate(&client).await?;
    let data = state.read().await?.with_context(|| format!("no controller has run here: there is no {state}"))?;
    let now = Timestamp::now();
    let mut breakers = stored::value::<Trips>(&data, stored::BREAKERS).tripped;
    breakers.retain(|_, trip| now < trip.until);
    let mut stuck_launches = Vec::new();
    let launches = pager::each(&client, |launch: crds::Launch| stuck_launches.extend(stuck(&launch.into(), now)));
    launches.await.context("cannot list Launches")?;
    Ok(Status {
        leader: election::leader(&client, &state.namespace).await.context("cannot read the Lease")?,
        policy: stored::value(&data, REPORT_KEY),
        catalog: stored::value(&data, live::REPORT_KEY),
        pauses: in_force(&data, now),
        breakers,
        unavailable_offerings: stored::value(&data, stored::UNAVAILABLE),
        stuck_launches,
    })
}

fn stuck(launch: &Launch, now: Timestamp) -> Option<Stuck> {
    let (phase, since) = (launch.phase(), Timestamp::from_millisecond(launch.since()).ok()?);
    let message = launch.status.message.clone();
    (phase == Phase::Failed || (phase != Phase::Ready && now.duration_since(since) >= STUCK_AFTER)).then(|| Stuck {
        name: launch.name.clone(),
        phase,
        since,
        message,
    })
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let leader = self.leader.as_deref().unwrap_or("none holds the Lease; the rest is as it was last written");
        writeln!(out, "Leader: {}", plain(leader))?;
        match self.policy.digest.as_ref().zip(self.policy.source.as_ref()) {
            Some((digest, source)) => writeln!(out, "Policy: {} from {}", plain(digest), plain(source))?,
            None => writeln!(out, "Policy: none, so nothing is planned")?,
        }
        for line in self.policy.error.iter().chain(&self.policy.warning) {
            writeln!(out, "  {}", plain(line))?;
        }
        let rules = self.policy.rules.iter().map(|rule| match &rule.data_error {
            Some(error) => format!("{} {}, with stale data: {error}", rule.name, rule.digest),
            None => format!("{} {}", rule.name, rule.digest),
        });
        section(out, "Rules", rules)?;
        if let Some(catalog) = &self.catalog {
            let fallback = if catalog.complete { "" } else { ", not yet whole, so the built-in one serves" };
            section(
                out,
                &format!("Catalog of AWS {}{fallback}", plain(&catalog.region)),
                catalog.parts.iter().map(freshness),
            )?;
        }
        section(out, "Pauses", self.pauses.iter().map(Pause::to_string))?;
        let trips =
            self.breakers.iter().map(|(name, trip)| format!("{name}, until {:.0}: {}", trip.until, trip.reason));
        section(out, "Tripped breakers", trips)?;
        let offerings = self.unavailable_offerings.iter();
        let offerings = offerings.map(|it| format!("{} ({}, zone {})", it.instance_type, it.capacity_type, it.zone));
        section(out, "Unavailable offerings", offerings)?;
        let launches = self.stuck_launches.iter().map(|Stuck { name, phase, since, message }| {
            format!("{name}, {phase:?} since {since:.0}{}{message}", if message.is_empty() { "" } else { ": " })
        });
        section(out, "Stuck launches", launches)
    }
}

fn freshness((name, part): (&String, &live::Part)) -> String {
    let age = part.read_at.map(|at| SignedDuration::from_secs(Timestamp::now().duration_since(at).as_secs().max(0)));
    let age = age.map_or_else(|| "never read".to_owned(), |age| format!("read {age:#} ago"));
    format!("{name}, {age}{}", part.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default())
}

fn section(out: &mut fmt::Formatter, title: &str, mut lines: impl ExactSizeIterator<Item = String>) -> fmt::Result {
    writeln!(out, "{title}:{}", if lines.len() == 0 { " none" } else { "" })?;
    lines.try_for_each(|line| writeln!(out, "  {}", plain(&line)))
}

#[cfg(test)]
mod tests {
    use bayplan_reconcile::launch::LaunchStatus;

    use super::*;

    #[test]
    fn a_launch_is_stuck_if_it_failed_or_has_been_on_its_way_for_five_minutes() {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let cases = [
            (Phase::Requested, 4, false),
            (Phase::Requested, 5, true),
            (Phase::Draining, 5, true),
            (Phase::Ready, 600, false),
            (Phase::Failed, 0, true),
        ];
        for (phase, minutes, expected) in cases {
            let since = Some(now - SignedDuration::from_mins(minutes));
            let launch =
                Launch { status: LaunchStatus { phase, since, ..LaunchStatus::default() }, ..Launch::default() };
            assert_eq!(stuck(&launch, now).is_some(), expected, "{phase:?} for {minutes} minutes");
        }
    }
}
