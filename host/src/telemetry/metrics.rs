//! Prometheus metrics. A label's value is a fixed word, or the name of a Pool or Policy that exists.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bayplan_contract::words::cause;
use bayplan_reconcile::breakers::{Action, Breaker};
use bayplan_reconcile::{Count, Planned, Status};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::clock;
use crate::cost::by_pool;

/// What held a move back, if no breaker did.
const PAUSE: &str = "pause";

type Words<const N: usize> = [(&'static str, &'static str); N];
type Names<const N: usize> = [(&'static str, String); N];
type Amount = Gauge<f64, AtomicU64>;
type Sum = Counter<f64, AtomicU64>;

pub(crate) struct Metrics {
    registry: Registry,
    /// When spend was last added up, and what each pool has cost an hour since.
    rates: Mutex<(Instant, BTreeMap<String, f64>)>,
    spend: Family<Names<1>, Sum>,
    savings: Family<Names<2>, Sum>,
    evictions: Family<Names<2>, Counter>,
    overdue: Family<Names<2>, Gauge>,
    waits: Histogram,
    waiting_since: Gauge,
    passed_at: Gauge,
    leader: Gauge,
    plan_time: Histogram,
    pending_pods: Gauge,
    changes: Family<Words<2>, Counter>,
    launches: Family<Words<1>, Counter>,
    removals: Family<Words<1>, Counter>,
    malformed: Family<Words<1>, Counter>,
    refusals: Family<Words<1>, Counter>,
    unavailable_offerings: Gauge,
    pub(crate) catalog_read_at: Family<Names<1>, Gauge>,
    nodes: Family<Names<1>, Gauge>,
    pods: Family<Names<1>, Gauge>,
    cost: Family<Names<1>, Amount>,
    pub(crate) repacked_cost: Family<Names<1>, Amount>,
    pub(crate) policy: Family<Names<1>, Gauge>,
    pub(crate) rules: Family<Names<2>, Gauge>,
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
        let waits = Histogram::new(exponential_buckets(1.0, 2.0, 13));
        registry.register("pod_wait_seconds", "Time from unschedulable to bound", waits.clone());
        let all = &mut registry;
        Self {
            plan_time,
            waits,
            rates: Mutex::new((Instant::now(), BTreeMap::new())),
            spend: add(all, "spend", "What each pool's nodes have cost, by their known prices"),
            savings: add(all, "hourly_savings", "By how much finished removals have lowered the cost of an hour"),
            evictions: add(all, "evictions", "Pods evicted, by pool and cause"),
            overdue: add(all, "overdue_nodes", "Nodes that should go for drift, expiry or repair, and are held"),
            waiting_since: add(all, "waiting_since_timestamp_seconds", "When the oldest waiting pod was created, or 0"),
            passed_at: add(all, "last_pass_timestamp_seconds", "When the last pass began, or else this term"),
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
            pods: add(all, "pool_pods", "The pods on those nodes, less those that go with their node"),
            cost: add(all, "pool_hourly_cost", "The sum of the known prices of those nodes"),
            repacked_cost: add(all, "pool_repacked_hourly_cost", "In a dry run, that sum once consolidated"),
            policy: add(all, "policy_info", "The digest of the policy that serves"),
            rules: add(all, "rule_info", "The name and digest of each rule that serves"),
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
        let of = |pool: &str, cause: &str| [("pool", label(pool)), ("cause", label(cause))];
        match count {
            Count::Launch(step) => _ = self.launches.get_or_create(&[("step", step)]).inc(),
            Count::Removal(step) => _ = self.removals.get_or_create(&[("step", step)]).inc(),
            Count::Change(kind, significant) => {
                let result = if significant { "significant" } else { "filtered" };
                self.changes.get_or_create(&[("kind", kind.name()), ("result", result)]).inc();
            }
            Count::HeldBack(by) => _ = self.held_back.get_or_create(&[("by", by.map_or(PAUSE, Breaker::as_str))]).inc(),
            Count::Evicted(pool, cause) => _ = self.evictions.get_or_create(&of(&pool, &cause)).inc(),
            Count::Saved(pool, cause, hourly) => _ = self.savings.get_or_create(&of(&pool, &cause)).inc_by(hourly),
            Count::Waited(milliseconds) => self.waits.observe(milliseconds as f64 / 1000.0),
            Count::Overdue(counts) => {
                self.overdue.clear();
                for ((pool, cause), nodes) in counts {
                    self.overdue.get_or_create(&of(&pool, cause)).set(nodes.into());
                }
            }
        }
    }

    /// A leader that never makes a pass must look stalled too.
    pub(crate) fn step_up(&self) {
        self.leader.set(1);
        self.passed_at.set(clock::now() / 1000);
    }

    /// Brings spend up to now, and returns the rates at which it goes on.
    fn add_spend(&self) -> MutexGuard<'_, (Instant, BTreeMap<String, f64>)> {
        let (mut rates, now) = (self.rates.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let hours = now.duration_since(std::mem::replace(&mut rates.0, now)).as_secs_f64() / 3600.0;
        for (pool, cost) in &rates.1 {
            self.spend.get_or_create(&[("pool", label(pool))]).inc_by(cost * hours);
        }
        rates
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
        self.passed_at.set(pass.input.context.now / 1000);
        self.waiting_since.set(pass.waiting_since.unwrap_or(0) / 1000);
        let rates = pools.iter().map(|(pool, (_, cost))| (pool.clone(), *cost)).collect();
        let former = std::mem::replace(&mut self.add_spend().1, rates);
        if !pools.keys().eq(former.keys()) {
            self.nodes.clear();
            self.pods.clear();
            self.cost.clear();
        }
        let mut pods = BTreeMap::<&str, i64>::new();
        let movable = snapshot.pods.iter().filter(|pod| !snapshot.groups[pod.group as usize].node_bound);
        for pool in movable.filter_map(|pod| snapshot.nodes[pod.node? as usize].pool.as_deref()) {
            *pods.entry(pool).or_default() += 1;
        }
        for (pool, (nodes, cost)) in pools {
            let labels = [("pool", label(&pool))];
            self.nodes.get_or_create(&labels).set(nodes as i64);
            self.pods.get_or_create(&labels).set(pods.get(pool.as_str()).copied().unwrap_or(0));
            self.cost.get_or_create(&labels).set(cost);
            for cause in [cause::EMPTY, cause::UNDERUTILIZED] {
                let labels = [("pool", label(&pool)), ("cause", cause.to_owned())];
                self.savings.get_or_create(&labels).inc_by(0.0);
                self.evictions.get_or_create(&labels).inc_by(0);
            }
        }
    }

    /// Drops the gauges that only a leader can keep true, so that sums over replicas stay right.
    pub(crate) fn step_down(&self) {
        for gauge in [&self.leader, &self.pending_pods, &self.unavailable_offerings, &self.policy_ready] {
            gauge.set(0);
        }
        [&self.waiting_since, &self.passed_at].into_iter().for_each(|gauge| _ = gauge.set(0));
        self.add_spend().1.clear();
        [&self.rules, &self.overdue].into_iter().for_each(Family::clear);
        [&self.nodes, &self.pods, &self.policy].into_iter().for_each(Family::clear);
        [&self.cost, &self.repacked_cost, &self.shadow_cost_difference].into_iter().for_each(Family::clear);
        [&self.tripped, &self.pauses].into_iter().for_each(Family::clear);
    }

    pub(super) fn encode(&self) -> Result<String, std::fmt::Error> {
        drop(self.add_spend());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}

/// `name` without what would end a label's value.
pub(crate) fn label(name: &str) -> String {
    name.replace(['"', '\\', '\n'], "_")
}
