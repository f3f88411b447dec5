//! Prometheus metrics. A label's value is a fixed word, or the name of a Pool or Policy that exists.

use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use bayplan_reconcile::breakers::{Action, Breaker};
use bayplan_reconcile::{Count, Planned, Status};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::aws::live::Report;
use crate::cost::by_pool;

/// What held a move back, if no breaker did.
const PAUSE: &str = "pause";

type Words<const N: usize> = [(&'static str, &'static str); N];
type Names<const N: usize> = [(&'static str, String); N];
type Amount = Gauge<f64, AtomicU64>;

pub(crate) struct Metrics {
    registry: Registry,
    /// The pools that have gauges.
    pools: Mutex<Vec<String>>,
    pub(crate) leader: Gauge,
    plan_time: Histogram,
    pending_pods: Gauge,
    changes: Family<Words<2>, Counter>,
    launches: Family<Words<1>, Counter>,
    removals: Family<Words<1>, Counter>,
    malformed: Family<Words<1>, Counter>,
    refusals: Family<Words<1>, Counter>,
    unavailable_offerings: Gauge,
    catalog_read_at: Family<Names<1>, Gauge>,
    nodes: Family<Names<1>, Gauge>,
    cost: Family<Names<1>, Amount>,
    pub(crate) repacked_cost: Family<Names<1>, Amount>,
    pub(crate) policy: Family<Names<1>, Gauge>,
    pub(crate) policy_ready: Gauge,
    pub(crate) swaps: Family<Words<1>, Counter>,
    pub(crate) shadow_passes: Family<Names<2>, Counter>,
    pub(crate) shadow_cost_difference: Family<Names<1>, Amount>,
    tripped: Family<Words<1>, Gauge>,
    held_back: Family<Words<1>, Counter>,
    pauses: Family<Words<1>, Gauge>,
    pub(crate) dropped_events: Counter,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("bayplan");
        let plan_time = Histogram::new(exponential_buckets(0.001, 2.0, 16));
        registry.register("plan_duration_seconds", "Time from snapshot to guarded decisions", plan_time.clone());
        let all = &mut registry;
        Self {
            plan_time,
            pools: Mutex::default(),
            leader: add(all, "leader", "1 while this process is the one that acts"),
            pending_pods: add(all, "pending_pods", "Pods that asked for a node in the last pass"),
            changes: add(all, "changes", "Updates, by kind and by whether the policy found them significant"),
            launches: add(all, "launches", "Launches, by the step that they reached"),
            removals: add(all, "removals", "Removals, by the step that they reached"),
            malformed: add(all, "malformed_objects", "Objects that could not be read and were skipped"),
            refusals: add(all, "refusals", "Moves that the guard refused, by cause"),
            unavailable_offerings: add(all, "unavailable_offerings", "Offerings avoided after a stock-out"),
            catalog_read_at: add(
                all,
                "catalog_read_timestamp_seconds",
                "When each part of the live catalog was last read, or 0",
            ),
            nodes: add(all, "pool_nodes", "Nodes and launches in flight"),
            cost: add(all, "pool_hourly_cost", "The sum of the known prices of those nodes"),
            repacked_cost: add(all, "pool_repacked_hourly_cost", "In a dry run, that sum once consolidated"),
            policy: add(all, "policy_info", "The digest of the policy that serves"),
            policy_ready: add(all, "policy_ready", "1 if the policy that serves is the one that was asked for"),
            swaps: add(all, "policy_swaps", "Changes of policy, by result"),
            shadow_passes: add(all, "shadow_passes", "Passes of each shadow policy, by how they compared"),
            shadow_cost_difference: add(all, "shadow_hourly_cost_difference", "Shadow less active, in the last pass"),
            tripped: add(all, "breakers_tripped", "Breakers that are tripped now"),
            held_back: add(all, "moves_held_back", "Moves that a breaker or a pause held back"),
            pauses: add(all, "pauses", "Pauses that are in force"),
            dropped_events: add(all, "dropped_events", "Events that were not written"),
            registry,
        }
    }

    pub(crate) fn count(&self, count: Count) {
        match count {
            Count::Launch(step) => self.launches.get_or_create(&[("step", step)]).inc(),
            Count::Removal(step) => self.removals.get_or_create(&[("step", step)]).inc(),
            Count::Change(kind, significant) => {
                let result = if significant { "significant" } else { "filtered" };
                self.changes.get_or_create(&[("kind", kind.name()), ("result", result)]).inc()
            }
            Count::HeldBack(by) => self.held_back.get_or_create(&[("by", by.map_or(PAUSE, Breaker::as_str))]).inc(),
        };
    }

    pub(crate) fn set_status(&self, status: &Status) {
        for action in Action::ALL {
            let count = status.pauses.iter().filter(|pause| pause.action == action).count();
            self.pauses.get_or_create(&[("action", action.as_str())]).set(count as i64);
        }
        for breaker in Breaker::ALL {
            let count = status.tripped.iter().filter(|tripped| **tripped == breaker).count();
            self.tripped.get_or_create(&[("breaker", breaker.as_str())]).set(count as i64);
        }
    }

    pub(crate) fn set_catalog(&self, report: &Report) {
        for (name, part) in &report.parts {
            self.catalog_read_at
                .get_or_create(&[("part", name.clone())])
                .set(part.read_at.map_or(0, |at| at.as_second()));
        }
    }

    pub(crate) fn malformed(&self, kind: &'static str) {
        self.malformed.get_or_create(&[("kind", kind)]).inc();
    }

    pub(crate) fn passed(&self, pass: &Planned, took: Duration) {
        let snapshot = &pass.input.snapshot;
        // A series that starts at zero shows its first increase.
        self.held_back.get_or_create(&[("by", PAUSE)]).inc_by(0);
        self.plan_time.observe(took.as_secs_f64());
        self.pending_pods.set(snapshot.pods.iter().filter(|pod| pod.node.is_none()).count() as i64);
        let offerings = snapshot.instance_types.iter().flat_map(|each| &each.offerings);
        self.unavailable_offerings.set(offerings.filter(|offering| !offering.available).count() as i64);
        for refusal in &pass.outcome.refused {
            self.refusals.get_or_create(&[("cause", refusal.kind.as_str())]).inc();
        }
        let pools = by_pool(snapshot);
        let mut known = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        let former = std::mem::replace(&mut *known, pools.keys().cloned().collect());
        if !pools.keys().eq(&former) {
            self.nodes.clear();
            self.cost.clear();
        }
        for (pool, (nodes, cost)) in pools {
            let labels = [("pool", label(&pool))];
            self.nodes.get_or_create(&labels).set(nodes as i64);
            self.cost.get_or_create(&labels).set(cost);
        }
    }

    /// Drops the gauges that only a leader can keep true, so that sums over replicas stay right.
    pub(crate) fn step_down(&self) {
        for gauge in [&self.leader, &self.pending_pods, &self.unavailable_offerings, &self.policy_ready] {
            gauge.set(0);
        }
        [&self.nodes, &self.policy].into_iter().for_each(Family::clear);
        [&self.cost, &self.repacked_cost, &self.shadow_cost_difference].into_iter().for_each(Family::clear);
        [&self.tripped, &self.pauses].into_iter().for_each(Family::clear);
    }

    pub(super) fn encode(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}

/// `name` without what would end a label's value.
pub(crate) fn label(name: &str) -> String {
    name.replace(['"', '\\', '\n'], "_")
}
