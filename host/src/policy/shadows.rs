//! Shadow policies make the active policy's passes again, each on a snapshot of its own, and only report.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bayplan_contract::{Choice, Commitments, Move, Snapshot};
use kube::runtime::events::EventType;
use kube::{Resource, ResourceExt};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::feeds::Feeds;
use super::objects::{self, Objects};
use super::status::{Cause, Fault, StatusWriter};
use super::wanted::{LoadSchedule, Occasion, Wanted};
use super::{Active, Loader, Pass, Serving};
use crate::blocking::unblock;
use crate::cost::round_price;
use crate::kube::crds::policy::{Difference, Mode, Policy, ShadowStatus};
use crate::kube::events::Events;
use crate::telemetry::metrics::Metrics;

const MOST_SHADOWS: usize = 4;
const MOST_LINES: usize = 20;
const RECONCILE_INTERVAL: Duration = Duration::from_millis(500);
const RESULTS: [&str; 4] = ["same", "different", "failed", "skipped"];

#[derive(Default)]
struct Shadow {
    schedule: LoadSchedule,
    serving: Option<Arc<Serving>>,
    fault: Option<Fault>,
    feeds: Feeds,
    tally: ShadowStatus,
}

pub(super) struct Shadows {
    pub(super) loader: Arc<Loader>,
    pub(super) active: Active,
    pub(super) status: StatusWriter,
    pub(super) events: Events,
    pub(super) metrics: Arc<Metrics>,
}

impl Shadows {
    pub(super) async fn run(self, objects: watch::Receiver<Objects>) {
        let mut passes = self.active.every_pass();
        let (mut shadows, mut next_reconcile) = (BTreeMap::<String, Shadow>::new(), Instant::now());
        loop {
            match timeout(RECONCILE_INTERVAL, passes.recv()).await {
                Ok(Ok(pass)) => {
                    for (name, shadow) in &mut shadows {
                        shadow.plan(&self.metrics, name, &pass).await;
                    }
                }
                Ok(Err(RecvError::Lagged(missed))) => {
                    shadows.keys().for_each(|name| count(&self.metrics, name, "skipped", missed));
                }
                Ok(Err(RecvError::Closed)) => return,
                Err(_) => {}
            }
            if Instant::now() >= next_reconcile {
                self.reconcile(&mut shadows, objects::in_mode(&objects, Mode::Shadow).unwrap_or_default()).await;
                next_reconcile = Instant::now() + RECONCILE_INTERVAL;
            }
        }
    }

    /// Loads, drops and reports on shadows. The oldest objects get the places.
    async fn reconcile(&self, shadows: &mut BTreeMap<String, Shadow>, mut objects: Vec<Policy>) {
        objects.sort_by_key(ResourceExt::creation_timestamp);
        let (placed, surplus) = objects.split_at(objects.len().min(MOST_SHADOWS));
        let metrics = &self.metrics;
        for (name, _) in shadows.extract_if(.., |name, _| placed.iter().all(|object| object.name_any() != *name)) {
            metrics.shadow_cost_difference.remove(&[("policy", name.clone())]);
            for result in RESULTS {
                metrics.shadow_passes.remove(&[("policy", name.clone()), ("result", result.to_owned())]);
            }
        }
        for object in placed {
            self.tend(shadows.entry(object.name_any()).or_default(), object).await;
        }
        for object in surplus {
            let fault = Fault::new(Cause::Refused, format!("at most {MOST_SHADOWS} policies may shadow at once"));
            self.status.set_status(object, &object.judged(None, Some(&fault), false)).await;
        }
    }

    async fn load(&self, wanted: &Wanted) -> Result<Arc<Serving>, Fault> {
        let compiled = self.loader.compile(&self.loader.fetch(wanted).await?, Vec::new()).await;
        let serving = compiled.map_err(|error| Fault::new(Cause::Refused, error))?;
        self.loader.supply(&serving).await.map(|()| serving)
    }

    async fn tend(&self, shadow: &mut Shadow, object: &Policy) {
        let wanted = self.loader.wanted(Some(object));
        if let Some(occasion) = shadow.schedule.due(&wanted) {
            let loaded = self.load(&wanted).await;
            if loaded.as_ref().is_err_and(|fault| fault.cause == Cause::FetchFailed) {
                shadow.schedule.retry();
            }
            if let Err(fault) = &loaded {
                let note = format!("shadow {} does not run: {}", object.name_any(), fault.message);
                self.events.announce(Some(object.object_ref(&())), EventType::Warning, "PolicyRefused", &note);
            }
            (shadow.serving, shadow.fault) = (loaded.clone().ok(), loaded.err());
            if occasion != Occasion::Retry {
                shadow.tally = ShadowStatus::default();
            }
            let latest = self.active.latest_pass().borrow().clone();
            if let Some(pass) = latest {
                shadow.plan(&self.metrics, &object.name_any(), &pass).await;
            }
        }
        if let Some(serving) = &shadow.serving {
            let latest = self.active.latest_pass().borrow().clone();
            shadow.feeds.refresh(&self.loader, serving, latest).await;
        }
        if shadow.schedule.has_tried(&wanted) {
            let digest = shadow.serving.as_ref().map(|serving| serving.digest());
            let mut status = object.judged(digest, shadow.fault.as_ref(), shadow.tally.passes > 0);
            status.rules = shadow.serving.as_ref().map(|serving| shadow.feeds.report(serving)).unwrap_or_default();
            status.shadow = Some(shadow.tally.clone());
            self.status.set_status(object, &status).await;
        }
    }
}

impl Shadow {
    async fn plan(&mut self, metrics: &Metrics, name: &str, pass: &Pass) {
        let (Some(serving), pass) = (self.serving.clone(), pass.clone()) else { return };
        let compared = unblock(move || {
            let outcome = serving.plan(&pass.request)?.outcome;
            let time = jiff::Timestamp::from_millisecond(pass.now()).ok();
            Ok(Difference { time, ..compare(pass.snapshot(), &pass.planned.outcome.accepted, &outcome.accepted) })
        });
        let difference = match compared.await {
            Ok(difference) => difference,
            // It rests for a while: one that loops would otherwise take a processor from every pass.
            Err(error) => {
                tracing::warn!(shadow = name, error = format!("{error:#}"), "a shadow failed");
                (self.serving, self.fault) = (None, Some(Fault::new(Cause::Failed, error)));
                self.schedule.retry();
                return count(metrics, name, "failed", 1);
            }
        };
        let gap = round_price(difference.shadow_hourly_cost - difference.active_hourly_cost);
        metrics.shadow_cost_difference.get_or_create(&[("policy", name.to_owned())]).set(gap);
        self.tally.passes += 1;
        if difference.only_active.is_empty() && difference.only_shadow.is_empty() {
            return count(metrics, name, "same", 1);
        }
        let Difference { only_active, only_shadow, .. } = &difference;
        tracing::info!(shadow = name, hourly_cost_difference = gap, ?only_active, ?only_shadow, "a shadow differs");
        count(metrics, name, "different", 1);
        self.tally.differing_passes += 1;
        self.tally.last_difference = Some(difference);
    }
}

fn count(metrics: &Metrics, name: &str, result: &str, passes: u64) {
    let labels = [("policy", name.to_owned()), ("result", result.to_owned())];
    metrics.shadow_passes.get_or_create(&labels).inc_by(passes);
}

/// Compares what is bought and given back. Which pod goes where does not count as a difference.
fn compare(snapshot: &Snapshot, active: &[Move], shadow: &[Move]) -> Difference {
    let mut surplus: BTreeMap<String, i64> = BTreeMap::new();
    for (moves, side) in [(active, 1), (shadow, -1)] {
        let launches = moves.iter().flat_map(|step| &step.launches).map(|launch| {
            let Choice { instance_type, zone, capacity_type } = &launch.choice;
            format!("launch {instance_type} ({capacity_type}, zone {zone}) in pool {}", launch.pool)
        });
        let removals = moves.iter().flat_map(|step| &step.removals).map(|removal| format!("remove {}", removal.node));
        launches.chain(removals).for_each(|decision| *surplus.entry(decision).or_default() += side);
    }
    let only = |side: i64| {
        let mut lines: Vec<String> = (surplus.iter().map(|(decision, count)| (decision, count * side)))
            .filter(|(_, count)| *count > 0)
            .map(|(decision, count)| if count == 1 { decision.clone() } else { format!("{decision}, {count} times") })
            .collect();
        if lines.len() > MOST_LINES {
            let rest = lines.split_off(MOST_LINES).len();
            lines.push(format!("and {rest} more"));
        }
        lines
    };
    Difference {
        time: None,
        active_hourly_cost: cost_after(snapshot, active),
        shadow_hourly_cost: cost_after(snapshot, shadow),
        only_active: only(1),
        only_shadow: only(-1),
    }
}

fn cost_after(snapshot: &Snapshot, moves: &[Move]) -> f64 {
    let (mut commitments, prices) =
        (Commitments::new(snapshot), snapshot.nodes.iter().zip(Commitments::net_prices(snapshot)));
    let mut cost: f64 = prices.filter(|(node, _)| node.pool.is_some()).filter_map(|(_, price)| price).sum();
    let removed = BTreeSet::from_iter(moves.iter().flat_map(|step| &step.removals).map(|removal| &removal.node));
    for node in snapshot.nodes.iter().filter(|node| node.pool.is_some() && removed.contains(&node.name)) {
        cost += commitments.charge(node.commitment(), -node.price.unwrap_or(0.0));
    }
    for (listed, offering) in
        moves.iter().flat_map(|step| &step.launches).filter_map(|it| snapshot.offering(&it.choice))
    {
        cost += commitments.charge(listed.commitment(&offering.capacity_type), offering.price.unwrap_or(0.0));
    }
    round_price(cost)
}
