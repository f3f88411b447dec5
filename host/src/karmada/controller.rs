//! The leader's loop: watch, decide, and write after a fresh look.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use bayplan_contract::{Context, MemberCluster};
use bayplan_reconcile::breakers::stored::Data;
use bayplan_reconcile::breakers::{Action, in_force};
use futures::StreamExt;
use tokio::sync::watch;
use tokio::time::Instant;

use super::api::{Api, Written};
use super::failover::{Eviction, Failover, TaintChange};
use super::mirror::Mirror;
use super::objects::{Federation, Kind, member};
use crate::blocking::unblock;
use crate::clock::now;
use crate::policy::{Active, FailedCall, Serving, Task};
use crate::sandbox::{self, Policy};

/// Gathers a burst of changes into one decision.
const BATCH: Duration = Duration::from_millis(200);
/// Catches what no watch announces: a new policy, a resume, a write that failed.
const PERIOD: Duration = Duration::from_secs(5);
/// After a widespread failure clusters report back one by one, and the last must not be evicted for being last.
const SETTLING: Duration = Duration::from_secs(30);
/// How often a write is tried when others keep changing its object.
const ATTEMPTS: usize = 5;

pub(super) struct Controller<'a> {
    api: &'a Api,
    active: Active,
    /// The state, for its pauses.
    stored: watch::Receiver<Data>,
    eviction_gap: Duration,
    dry_run: bool,
    mirror: Mirror,
    next_eviction: Instant,
    /// Evictions take turns, so that one that keeps failing cannot block the rest.
    last_tried: (String, String),
    settled_at: Instant,
    logged: BTreeSet<(String, String)>,
}

impl<'a> Controller<'a> {
    pub(super) fn new(
        api: &'a Api,
        active: Active,
        stored: watch::Receiver<Data>,
        eviction_gap: Duration,
        dry_run: bool,
    ) -> Self {
        Self {
            api,
            active,
            stored,
            eviction_gap,
            dry_run,
            mirror: Mirror::default(),
            next_eviction: Instant::now(),
            last_tried: Default::default(),
            settled_at: Instant::now(),
            logged: BTreeSet::new(),
        }
    }

    pub(super) async fn run(mut self) {
        let mut changes = self.api.watch();
        let mut next_pass = Instant::now() + PERIOD;
        loop {
            tokio::select! {
                Some((kind, change)) = changes.next() => {
                    if self.mirror.absorb(kind, change) {
                        next_pass = next_pass.min(Instant::now() + BATCH);
                    }
                }
                () = tokio::time::sleep_until(next_pass) => {
                    let rest = self.pass().await.unwrap_or_else(|error| {
                        tracing::warn!(error = format!("{error:#}"), "cannot decide on Karmada's clusters");
                        PERIOD
                    });
                    next_pass = Instant::now() + rest.min(PERIOD);
                }
            }
        }
    }

    /// Returns how long to rest if nothing changes.
    async fn pass(&mut self) -> Result<Duration> {
        let serving = self.active.serving().borrow().clone();
        let Some(serving) = serving.filter(|_| self.mirror.is_synced()) else { return Ok(PERIOD) };
        self.mirror.first_seen.stamp(Arc::make_mut(&mut self.mirror.federation), now());
        let federation = self.mirror.federation.clone();
        let failover = self.decide(&serving, federation.clone()).await?;
        self.log_news(&failover);
        let until_woken =
            || failover.wake_at.map_or(PERIOD, |time| Duration::from_millis((time - now()).max(0) as u64));
        if self.dry_run {
            return Ok(until_woken());
        }

        for change in &failover.taint_changes {
            if let Err(error) = self.retaint(&serving, &federation.clusters[&change.cluster].cluster, change).await {
                tracing::warn!(cluster = change.cluster, error = format!("{error:#}"), "cannot change taints");
            }
        }
        let until_next_eviction = self.evict_in_turn(&serving, &failover.evictions).await;
        Ok(until_woken().min(until_next_eviction))
    }

    /// Makes at most one of the evictions that are `due`, and returns how long it is until the next may be made.
    async fn evict_in_turn(&mut self, serving: &Arc<Serving>, due: &[Eviction]) -> Duration {
        let turn = |each: &Eviction| (each.binding.clone(), each.cluster.clone());
        let next = due.iter().find(|each| turn(each) > self.last_tried);
        let Some(eviction) = next.or(due.first()) else { return PERIOD };
        if Instant::now() >= self.next_eviction {
            if let Err(error) = self.evict(serving, eviction).await {
                let Eviction { binding, cluster, .. } = eviction;
                tracing::warn!(binding, cluster, error = format!("{error:#}"), "cannot evict");
            }
            (self.last_tried, self.next_eviction) = (turn(eviction), Instant::now() + self.eviction_gap);
        }
        self.next_eviction.saturating_duration_since(Instant::now())
    }

    async fn decide(&mut self, serving: &Arc<Serving>, federation: Arc<Federation>) -> Result<Failover> {
        let hold = if federation.widespread_failure().is_some() {
            self.settled_at = Instant::now() + SETTLING;
            None
        } else if Instant::now() < self.settled_at {
            Some("most member clusters were not Ready a moment ago".to_owned())
        } else {
            let pauses = in_force(&self.stored.borrow(), jiff::Timestamp::now());
            // No pool has the empty name, so only a pause of the whole cluster covers it.
            pauses.iter().any(|pause| pause.covers(Action::Removals, "")).then(|| "removals are paused".to_owned())
        };
        self.ask(serving, move |policy, context| federation.decide(policy, context, hold.clone())).await
    }

    async fn ask<T: Send + 'static>(
        &self,
        serving: &Arc<Serving>,
        question: impl Fn(&Policy, &Context) -> Result<T, sandbox::Error> + Send + Sync + 'static,
    ) -> Result<T> {
        let (serving, active, now) = (serving.clone(), self.active.clone(), now());
        unblock(move || {
            let ask = move |asked: &Serving| question(&asked.policy, &asked.context(now));
            let answer = ask(&serving);
            let replay = move |other: &Serving| Ok(ask(other).map(drop)?);
            match &answer {
                Ok(_) => active.succeeded(&serving, Task::Failover),
                Err(error) => active.failed(&serving, FailedCall::new(Task::Failover, error, replay)),
            }
            Ok(answer?)
        })
        .await
    }

    async fn retaint(&self, serving: &Arc<Serving>, decided_on: &MemberCluster, change: &TaintChange) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let Some(object) = self.api.get(Kind::Cluster, &change.cluster).await? else { return Ok(()) };
            let (current, mut change) = (member(&object)?.cluster, change.clone());
            // The watch will bring the new health, and with it a new decision.
            if current.ready != decided_on.ready {
                return Ok(());
            }
            if current.taints != decided_on.taints {
                let redone = self.ask(serving, move |policy, context| change.redo(policy, context, &current)).await?;
                let Some(redone) = redone else { return Ok(()) };
                change = redone;
            }
            if self.api.set_taints(&object, &change.result).await? == Written::Done {
                tracing::info!(cluster = change.cluster, change = change.sentence(), "changed a cluster's taints");
                return Ok(());
            }
        }
        bail!("others changed it {ATTEMPTS} times in a row")
    }

    /// A watch can lag, and an eviction cannot be undone, so it is decided again on objects read just now.
    async fn evict(&mut self, serving: &Arc<Serving>, eviction: &Eviction) -> Result<()> {
        let Eviction { kind, binding, cluster, .. } = eviction;
        for _ in 0..ATTEMPTS {
            let Some(object) = self.api.get(*kind, binding).await? else { return Ok(()) };
            let mut fresh = Federation::default();
            fresh.insert(*kind, &object)?;
            let members = self.api.clusters().await?;
            // The watch has reported any that is malformed.
            let members = members.iter().filter_map(|object| member(object).ok());
            fresh.clusters.extend(members.map(|member| (member.cluster.name.clone(), member)));
            self.mirror.first_seen.stamp(&mut fresh, now());

            let failover = self.decide(serving, Arc::new(fresh)).await?;
            let is_due = failover.evictions.iter().any(|each| each.cluster == *cluster);
            if !is_due || failover.taint_changes.iter().any(|change| change.cluster == *cluster) {
                return Ok(());
            }
            if self.api.evict(*kind, &object, cluster).await? == Written::Done {
                tracing::info!(kind = kind.name(), binding, cluster, "evicted a binding");
                return Ok(());
            }
        }
        bail!("others changed it {ATTEMPTS} times in a row")
    }

    fn log_news(&mut self, failover: &Failover) {
        let entries: BTreeSet<_> = failover.entries().into_iter().collect();
        for (subject, finding) in entries.difference(&self.logged) {
            tracing::info!(dry_run = self.dry_run, "Karmada: {subject}: {finding}");
        }
        self.logged = entries;
    }
}
