//! Keeps a region's catalog up to date for as long as the controller runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use bayplan_objects::catalog::RegionalCatalog;
use bayplan_objects::parse_duration;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::market::Market;
use super::{Aws, Endpoints, TypeDescription, parse_region};
use crate::telemetry::metrics::Metrics;

/// The key of the state ConfigMap that holds the [`Report`].
pub(crate) const REPORT_KEY: &str = "catalog";
/// For what changes a few times a year.
const SLOW_PERIOD: Duration = Duration::from_hours(6);

#[derive(Clone, Debug, clap::Args)]
#[group(id = "aws")]
#[command(next_help_heading = "Live catalog")]
pub(crate) struct Args {
    /// Read types and prices from this AWS region, in place of the built-in catalog [default: with the Karpenter provider, AWS_REGION]
    #[arg(long, value_name = "REGION", value_parser = parse_region)]
    aws_region: Option<String>,
    /// Ask nothing of AWS, even if AWS_REGION is set
    #[arg(long, conflicts_with = "aws_region")]
    no_aws_catalog: bool,
    /// How often spot prices and reservations are read, and whatever has failed is tried again
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = period)]
    aws_refresh: Duration,
    #[command(flatten)]
    endpoints: Endpoints,
}

fn period(text: &str) -> Result<Duration, &'static str> {
    let period = parse_duration(text).ok().map(|milliseconds| Duration::from_millis(milliseconds.unsigned_abs()));
    period.filter(|it| (Duration::from_secs(1)..=SLOW_PERIOD).contains(it)).ok_or("expected 1s to 6h, such as 5m")
}

/// How fresh each part of the catalog is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Report {
    pub(crate) region: String,
    /// Whether enough has been read for it to take the place of the built-in one.
    pub(crate) complete: bool,
    pub(crate) parts: BTreeMap<String, Part>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Part {
    pub(crate) read_at: Option<Timestamp>,
    /// Why the last try failed.
    pub(crate) error: Option<String>,
}

/// What is known after a round of calls.
#[derive(Clone)]
pub(crate) struct Reading {
    pub(crate) catalog: Option<Arc<RegionalCatalog>>,
    pub(crate) report: Report,
}

/// None until the first round has ended.
pub(crate) type Readings = watch::Receiver<Option<Reading>>;

impl Args {
    /// Starts to read, if a region is named. A standby reads too, so that it can take over during an outage of AWS.
    pub(crate) fn start(&self, is_for_karpenter: bool, metrics: Arc<Metrics>) -> Result<Option<Readings>> {
        // EKS sets it in a pod to which it gives credentials.
        let ambient =
            std::env::var("AWS_REGION").ok().filter(|it| is_for_karpenter && !self.no_aws_catalog && !it.is_empty());
        let Some(region) = self.aws_region.clone().or(ambient) else { return Ok(None) };
        let region = parse_region(&region).map_err(|why| anyhow!("AWS_REGION is {region:?}: {why}"))?;
        let (aws, period) = (Aws::connect(&region, &self.endpoints)?, self.aws_refresh);
        let (sender, readings) = watch::channel(None);
        tokio::spawn(async move {
            let mut known = Known { report: Report { region, ..Report::default() }, ..Known::default() };
            loop {
                known.refresh(&aws).await;
                let catalog = known.catalog().map(Arc::new);
                known.report.complete = catalog.is_some();
                for (name, part) in &known.report.parts {
                    let read_at = part.read_at.map_or(0, |at| at.as_second());
                    metrics.catalog_read_at.get_or_create(&[("part", name.clone())]).set(read_at);
                }
                sender.send_replace(Some(Reading { catalog, report: known.report.clone() }));
                tokio::time::sleep(period).await;
            }
        });
        Ok(Some(readings))
    }
}

/// The last good answer of each call.
#[derive(Default)]
struct Known {
    types: Vec<TypeDescription>,
    market: Market,
    reservations: BTreeMap<String, u32>,
    report: Report,
}

impl Report {
    /// None if the part is fresh enough.
    async fn ask<T>(
        &self,
        part: &'static str,
        lasts: Duration,
        call: impl Future<Output = Result<T>>,
    ) -> Option<(&'static str, Result<T>)> {
        let read_at = self.parts.get(part).and_then(|part| part.read_at);
        let is_fresh = read_at.is_some_and(|at| Timestamp::now().duration_since(at).unsigned_abs() < lasts);
        if is_fresh { None } else { Some((part, call.await)) }
    }

    fn note<T>(&mut self, answer: Option<(&str, Result<T>)>, kept: &mut T) {
        let Some((name, answer)) = answer else { return };
        let part = self.parts.entry(name.to_owned()).or_default();
        match answer {
            Ok(fresh) => (*kept, *part) = (fresh, Part { read_at: Some(Timestamp::now()), error: None }),
            Err(error) => {
                let error = format!("{error:#}");
                if part.error.replace(error.clone()).is_none() {
                    tracing::warn!(part = name, error, "cannot read from AWS; going by what was known before");
                }
            }
        }
    }
}

impl Known {
    async fn refresh(&mut self, aws: &Aws) {
        let report = &mut self.report;
        let (types, offered, on_demand, spot, reservations) = tokio::join!(
            report.ask("types", SLOW_PERIOD, aws.instance_types()),
            report.ask("zones", SLOW_PERIOD, async { aws.offerings().await.map(Some) }),
            report.ask("on-demand", SLOW_PERIOD, aws.on_demand_prices()),
            report.ask("spot", Duration::ZERO, aws.spot_prices()),
            report.ask("reservations", Duration::ZERO, aws.reservations()),
        );
        report.note(types, &mut self.types);
        report.note(offered, &mut self.market.offered);
        report.note(on_demand, &mut self.market.on_demand);
        report.note(spot, &mut self.market.spot);
        report.note(reservations, &mut self.reservations);
    }

    /// None until every part but the reservations has been read, since real prices do not compare with estimates.
    fn catalog(&self) -> Option<RegionalCatalog> {
        let (market, zones) = (&self.market, self.market.zones());
        (market.offered.is_some() && !market.on_demand.is_empty() && !market.spot.is_empty()).then_some(())?;
        let machine = |described: &TypeDescription| {
            let mut offerings = market.offerings(described, &zones);
            offerings.retain(|offering| offering.price.is_some());
            Some((described.machine()?, offerings))
        };
        let mut machines = Vec::from_iter(self.types.iter().filter_map(machine));
        machines.sort_by(|(one, _), (other, _)| one.name.cmp(&other.name));
        machines.dedup_by(|(one, _), (other, _)| one.name == other.name);
        let (region, reservations) = (self.report.region.clone(), self.reservations.clone());
        (!machines.is_empty()).then_some(RegionalCatalog { region, machines, reservations })
    }
}
