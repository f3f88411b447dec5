//! The loop of `bayplan run`.
//!
//! ```text
//! watches -> intake -> cache -> pass (policy, guard) -> commit -> records and reservations
//!                        '----> round: lifecycle, strays, drain, opening, nodes -> jobs -> API server, provider
//! ```
//!
//! One task owns all state. A *pass* asks the policy what to do. A *round* compares what is recorded
//! with what exists, and starts a job for each difference. Dropping the task stops all of it.

mod api;
mod backoffs;
mod cache;
mod catalog;
mod commit;
mod drain;
mod fleet;
mod history;
mod intake;
mod jobs;
mod landing;
pub(crate) mod launch;
mod lifecycle;
mod limits;
mod no_provider;
mod nodes;
mod nominations;
mod opening;
mod pass;
mod records;
mod request;
mod reservations;
mod saving;
mod schedule;
mod settings;
mod strays;
mod supplied;
mod undo;
mod watch;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bayplan_contract::Timestamp;
use kube::Client;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use crate::clock::now;
use crate::operations::{self, CachedNode, CachedPod, Operations, Restraints};
use crate::providers::{Provider, Surroundings};
use cache::{Cache, Freshness};
use launch::Phase;
pub(crate) use no_provider::NoProvider;
pub(crate) use settings::{LoopArgs, Settings};
use watch::{Source, Watch};

/// The least time between two rounds, so that a burst of events is handled as one.
const ROUND_GAP: Duration = Duration::from_millis(25);
/// The time between rounds while something waits for a timeout, and while nothing does.
const BUSY_TICK: Duration = Duration::from_secs(1);
const IDLE_TICK: Duration = Duration::from_secs(30);
/// The least time between two calls that ask which changes are significant.
const JUDGING_GAP: Duration = Duration::from_millis(100);
const PROVIDER_TIMEOUT: Duration = Duration::from_secs(15);
/// How many updates the watches may be ahead of the loop.
const UPDATE_BACKLOG: usize = 256;

struct Controller {
    client: Client,
    provider: Arc<dyn Provider>,
    operations: Operations,
    settings: Arc<Settings>,

    cache: Cache,
    unjudged: intake::Unjudged,
    records: records::Records,
    /// Launches that we have read, and whose reservations we have yet to take up.
    unreserved: Vec<String>,
    reservations: reservations::Reservations,
    /// By pod key.
    nominations: HashMap<String, nominations::Nomination>,
    opening: opening::Opening,
    /// When a planned pod was last bound to a node of each batch that has yet to settle, by its `decided_at`.
    landed_at: HashMap<Option<jiff::Timestamp>, Timestamp>,
    /// By removal id.
    drains: BTreeMap<String, drain::Drain>,
    backoffs: backoffs::Backoffs,
    catalog: catalog::Catalog,
    /// Why and until when each pool launches nothing.
    closed_pools: HashMap<String, (String, Timestamp)>,
    mismatches: strays::Mismatches,
    last_pass: pass::PassMemory,

    fleet: fleet::Fleet,
    surroundings: Surroundings,
    supplied: supplied::Supplied,
    restraints: Restraints,

    schedule: schedule::Schedule,
    /// Holds the pass that is running, if one is.
    pass: JoinSet<pass::Finished>,
    jobs: jobs::Jobs,
    /// Whether something has happened that a round should look at.
    round_wanted: bool,
    earliest_round: Instant,
    latest_round: Instant,
}

/// Runs the loop for one term of leadership, until it is dropped.
pub(crate) async fn run(
    client: Client,
    provider: Arc<dyn Provider>,
    operations: Operations,
    settings: Arc<Settings>,
) -> Result<()> {
    let (sender, updates) = mpsc::channel(UPDATE_BACKLOG);
    let (mut background, mut cache) = (JoinSet::new(), Cache::default());
    for (source, absent_on) in settings.sources() {
        cache.freshness.insert(source, Freshness::Stale);
        background.spawn(Watch { client: client.clone(), source, absent_on, updates: sender.clone() }.run());
    }
    if !settings.dry_run {
        let provider = Arc::clone(&provider);
        background.spawn(async move { provider.serve().await });
    }
    let mut controller = Controller {
        client,
        provider,
        restraints: operations.restraints(),
        operations,
        schedule: settings.schedule(),
        settings,
        cache,
        unjudged: Default::default(),
        records: Default::default(),
        unreserved: Vec::new(),
        reservations: Default::default(),
        nominations: HashMap::new(),
        opening: Default::default(),
        landed_at: HashMap::new(),
        drains: BTreeMap::new(),
        backoffs: Default::default(),
        catalog: Default::default(),
        closed_pools: HashMap::new(),
        mismatches: Default::default(),
        last_pass: Default::default(),
        fleet: Default::default(),
        surroundings: Surroundings::default(),
        supplied: Default::default(),
        pass: JoinSet::new(),
        jobs: Default::default(),
        round_wanted: true,
        earliest_round: Instant::now(),
        latest_round: Instant::now(),
    };
    tokio::select! {
        outcome = controller.serve(updates) => outcome,
        Some(ended) = background.join_next() => ended.context("a watch or the provider has stopped"),
    }
}

impl Controller {
    async fn serve(&mut self, mut updates: mpsc::Receiver<(Source, watch::Update)>) -> Result<()> {
        let (operations, provider) = (self.operations.clone(), Arc::clone(&self.provider));
        let (mut heard, mut next_judging) = (Vec::new(), Instant::now());
        // Kept across turns, as a provider's timer would otherwise start again with each event.
        let mut provider_changed = provider.changed();
        loop {
            let wanted = if self.round_wanted { self.earliest_round } else { self.latest_round };
            let pass_due = self.may_plan().then(|| self.schedule.due());
            let next_round = pass_due.map_or(wanted, |due| due.min(wanted)).max(self.earliest_round);
            tokio::select! {
                _ = updates.recv_many(&mut heard, UPDATE_BACKLOG) => {
                    heard.drain(..).for_each(|(source, update)| self.take_in(source, update));
                }
                follow_up = self.jobs.next() => {
                    let (subject, follow_up) = follow_up?;
                    self.round_wanted |= subject != jobs::Subject::Changes;
                    follow_up.into_iter().for_each(|follow_up| follow_up(self));
                }
                Some(finished) = self.pass.join_next() => self.finish_pass(finished?).await?,
                () = sleep_until(next_judging), if self.has_unjudged() => {
                    self.judge_changes();
                    next_judging = Instant::now() + JUDGING_GAP;
                }
                () = sleep_until(next_round), if self.cache.is_current() => self.round().await,
                () = &mut provider_changed => {
                    provider_changed = provider.changed();
                    self.round_wanted = true;
                }
                () = operations.changed() => {
                    self.schedule.change(Instant::now());
                    self.round_wanted = true;
                }
                request = operations.dump_request() => request.answer(self.dump()),
            }
        }
    }

    fn may_plan(&self) -> bool {
        self.pass.is_empty() && (self.settings.dry_run || self.cache.serves(Source::Launches))
    }

    async fn round(&mut self) {
        let asked = timeout(PROVIDER_TIMEOUT, async {
            let machines = if self.settings.dry_run { Vec::new() } else { self.provider.list().await? };
            anyhow::Ok((machines, self.provider.surroundings().await?))
        });
        let (machines, surroundings) = match asked.await.context("no answer came").flatten() {
            Ok(answer) => answer,
            Err(error) => {
                tracing::warn!("doing nothing until the provider can list its machines: {error:#}");
                self.earliest_round = Instant::now() + 2 * BUSY_TICK;
                return;
            }
        };
        let (started, now) = (Instant::now(), now());
        (self.round_wanted, self.latest_round) = (false, started + IDLE_TICK);
        self.restraints = self.operations.restraints();
        self.take_surroundings(surroundings);
        self.catalog.refresh(&self.cache.cluster, &self.supplied.instance_types);
        if !self.settings.dry_run {
            self.fleet = fleet::Fleet::new(machines, &self.cache, &self.records);
            self.act(now);
        }
        if self.may_plan() && self.schedule.due() <= started {
            self.start_pass(now);
        }
        self.earliest_round = Instant::now() + ROUND_GAP.max(2 * started.elapsed());
    }

    fn act(&mut self, now: Timestamp) {
        self.mismatches.next_round();
        self.gather_drains();
        self.reconcile_launches(now);
        self.reconcile_strays(now);
        self.restore_reservations(now);
        self.gather_drains();
        self.reconcile_drains(now);
        self.expire_reservations(now);
        self.open_nodes(now);
        self.reconcile_nodes(now);
        self.save_records();

        let settled = self.records.launches().all(|launch| launch.phase() == Phase::Ready)
            && self.reservations.is_empty()
            && self.nominations.is_empty()
            && self.mismatches.is_empty();
        if !settled {
            self.round_by(Instant::now() + BUSY_TICK);
        }
        if let Some(rested) = self.jobs.next_rested() {
            self.round_by(rested);
        }
    }

    fn round_by(&mut self, time: Instant) {
        self.latest_round = self.latest_round.min(time);
    }

    fn dump(&self) -> operations::CacheCopy {
        let cluster = &self.cache.cluster;
        let nodes = cluster
            .nodes()
            .values()
            .map(|node| CachedNode { name: node.meta.name.clone(), allocatable: node.allocatable.clone() });
        let pods = cluster.pods().values().map(|pod| CachedPod {
            namespace: pod.meta.namespace.clone(),
            name: pod.meta.name.clone(),
            uid: pod.meta.uid.clone(),
            phase: pod.status.phase.clone(),
            node: pod.node.clone(),
            nominated_node: Some(pod.status.nominated_node.clone()).filter(|node| !node.is_empty()),
            requests: pod.requests(),
        });
        operations::CacheCopy { nodes: nodes.collect(), pods: pods.collect() }
    }
}
