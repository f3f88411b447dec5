//! What keeps a running controller elected, observable and steerable.
//!
//! The loop holds one [`Operations`]. It asks it for a [`Term`], takes its policy from it for each pass,
//! has it admit the moves that the guard accepted, and tells it how the pass went.

mod args;
pub(crate) mod breakers;
pub(crate) mod crds;
pub(crate) mod dump;
pub(crate) mod election;
mod events;
pub(crate) mod http;
pub(crate) mod listing;
mod metrics;
pub(crate) mod pauses;
mod policy;
pub(crate) mod repack;
mod restraints;
mod signals;
pub(crate) mod state;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use bayplan_contract::{Move, Snapshot, Timestamp};
use bayplan_pass::Refusal;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use kube::runtime::events::EventType;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

pub(crate) use self::args::Args;
pub(crate) use self::breakers::Workload;
use self::dump::DumpRequest;
pub(crate) use self::dump::{CacheCopy, CachedNode, CachedPod};
use self::election::Election;
use self::election::Term;
use self::events::Events;
use self::metrics::Metrics;
use self::policy::Policies;
pub(crate) use self::policy::Serving;
use self::restraints::LeaderState;
pub(crate) use self::restraints::Restraints;
use self::state::{Changes, Data, State};
use crate::commands::logging;

const RETRY_TIME: Duration = Duration::from_secs(2);
const HANDOVER_TIME: Duration = Duration::from_secs(5);
/// The rest of a pass's refusals are only counted.
const REFUSALS_TOLD: usize = 5;
const LONGEST_LOGGED: usize = 2048;

/// A pass that the policy answered.
pub(crate) struct Pass {
    pub(crate) policy: Arc<Serving>,
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) now: Timestamp,
    /// What the guard accepted, before pauses and breakers.
    pub(crate) moves: Vec<Move>,
    pub(crate) refused: Vec<Refusal>,
    pub(crate) took: Duration,
}

#[derive(Clone)]
pub(crate) struct Operations(Arc<Shared>);

struct Shared {
    client: Client,
    /// None in a dry run, which writes nothing.
    state: Option<State>,
    events: Option<Events>,
    election: Option<Election>,
    /// The leader's keys of the state, as it last wrote them.
    written: tokio::sync::Mutex<Changes>,
    term: Mutex<Option<Term>>,
    shutdown: CancellationToken,
    synced: AtomicBool,
    changed: Notify,
    policies: Policies,
    caps: breakers::Caps,
    leader_state: Mutex<LeaderState>,
    metrics: Metrics,
    dump_sender: mpsc::Sender<DumpRequest>,
    dump_requests: tokio::sync::Mutex<mpsc::Receiver<DumpRequest>>,
    expose_debug: bool,
    log_format: logging::Format,
}

impl Operations {
    /// Starts the log, the HTTP server and the signal handlers.
    pub(crate) async fn start(args: Args, client: Client, dry_run: bool) -> Result<Self> {
        let Args { policy, fallback, caps, process } = args;
        logging::start(process.log_format);
        let listener = http::bind(process.listen).await?;
        let state = if dry_run { None } else { Some(process.state.locate(&client).await?) };
        let (identity, metrics) = (identity(), Metrics::new());
        let election = state
            .as_ref()
            .filter(|_| !process.no_leader_election)
            .map(|state| Election::new(client.clone(), &state.namespace, identity.clone(), process.lease_duration));
        let namespace = state.as_ref().map(|state| state.namespace.as_str());
        tracing::info!(version = env!("CARGO_PKG_VERSION"), identity, namespace, dry_run, "starting");
        let (dump_sender, dump_requests) = mpsc::channel(4);
        let operations = Self(Arc::new(Shared {
            events: (!dry_run).then(|| Events::start(client.clone(), identity, metrics.dropped_events.clone())),
            policies: Policies::new(policy, fallback.is_some())?,
            client,
            state,
            election,
            written: Default::default(),
            term: Mutex::default(),
            shutdown: CancellationToken::new(),
            synced: AtomicBool::new(false),
            changed: Notify::new(),
            caps,
            leader_state: Mutex::default(),
            metrics,
            dump_sender,
            dump_requests: dump_requests.into(),
            expose_debug: process.expose_debug,
            log_format: process.log_format,
        }));
        signals::listen(operations.clone()).context("cannot listen for signals")?;
        tokio::spawn(http::serve(listener, operations.clone()));
        Ok(operations)
    }

    /// Ends any earlier term, and waits until this process may act. None means that it is shutting down.
    pub(crate) async fn lead(&self) -> Option<Term> {
        self.step_down();
        loop {
            let token = self.0.shutdown.child_token();
            let term = match &self.0.election {
                Some(election) => self.0.shutdown.run_until_cancelled(election.win(token)).await?,
                None if token.is_cancelled() => return None,
                None => Term::unelected(token),
            };
            let Some(data) = term.token().run_until_cancelled(self.read_state()).await else { continue };
            self.0.written.lock().await.clear();
            *lock(&self.0.leader_state) = LeaderState::read(&data);
            *lock(&self.0.term) = Some(term.clone());
            self.0.metrics.leader.set(1);
            tracing::info!("leading");
            policy::start(self, &term, &data);
            term.spawn(self.clone().follow_state(data));
            return Some(term);
        }
    }

    /// Saves the state and gives up the Lease. Call it once nothing acts any more.
    pub(crate) async fn finish(&self) {
        let was_leading = lock(&self.0.term).as_ref().is_some_and(Term::is_in_time);
        self.0.shutdown.cancel();
        let handover = async {
            if was_leading {
                self.save_state().await;
            }
            if let Some(election) = &self.0.election
                && let Err(error) = election.resign().await
            {
                tracing::warn!(%error, "cannot give up the Lease; it will run out");
            }
        };
        if tokio::time::timeout(HANDOVER_TIME, handover).await.is_err() {
            tracing::warn!("the API server does not answer; the Lease will run out");
        }
    }

    /// Says whether the caches have synced and are fresh.
    pub(crate) fn set_synced(&self, synced: bool) {
        self.0.synced.store(synced, Ordering::Relaxed);
    }

    /// Resolves when the policy, a pause or a breaker has changed. Cancel-safe.
    pub(crate) async fn changed(&self) {
        self.0.changed.notified().await;
    }

    pub(crate) fn passed(&self, pass: Pass) {
        self.0.metrics.passed(&pass);
        self.note_unavailable(&pass.snapshot);
        for refusal in pass.refused.iter().take(REFUSALS_TOLD) {
            let note = format!("the guard refused a move of policy {}: {}", pass.policy.digest, refusal.reason);
            self.announce(None, EventType::Warning, "MoveRefused", &note);
        }
        self.0.policies.passed(pass);
    }

    /// Queues an Event. It never blocks, and a repeat is dropped.
    pub(crate) fn event(&self, regarding: ObjectReference, kind: EventType, reason: &'static str, note: String) {
        if let Some(events) = &self.0.events {
            events.publish(regarding, kind, reason, &note);
        }
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }

    /// Logs `note`, and makes an Event of it about `regarding` or else about the controller as a whole.
    fn announce(&self, regarding: Option<ObjectReference>, kind: EventType, reason: &'static str, note: &str) {
        let note = clip(note, LONGEST_LOGGED);
        let line = crate::commands::output::plain(&note);
        match kind {
            EventType::Normal => tracing::info!(reason, "{line}"),
            EventType::Warning => tracing::warn!(reason, "{line}"),
        }
        if let Some(regarding) = regarding.or_else(|| self.0.state.as_ref().map(State::reference)) {
            self.event(regarding, kind, reason, note);
        }
    }

    fn step_down(&self) {
        if let Some(term) = &*lock(&self.0.term) {
            term.token().cancel();
        }
        self.set_synced(false);
        self.0.policies.step_down();
        self.0.metrics.step_down();
    }

    /// Nothing may act before the pauses are known, however long that takes.
    async fn read_state(&self) -> Data {
        let Some(state) = &self.0.state else { return Data::new() };
        loop {
            match state.read().await {
                Ok(data) => return data.unwrap_or_default(),
                Err(error) => tracing::warn!(error = format!("{error:#}"), "waiting for the state"),
            }
            tokio::time::sleep(RETRY_TIME).await;
        }
    }

    fn is_leading(&self) -> bool {
        lock(&self.0.term).as_ref().is_some_and(|term| !term.is_over())
    }

    fn readiness(&self) -> Result<&'static str, &'static str> {
        if self.0.shutdown.is_cancelled() {
            Err("shutting down")
        } else if !self.is_leading() {
            let follows = self.0.election.as_ref().is_some_and(Election::is_following);
            if follows { Ok("standing by") } else { Err("neither leading nor following a leader") }
        } else if self.policy().is_none() {
            Err("no policy is serving")
        } else if !self.0.synced.load(Ordering::Relaxed) {
            Err("the caches are not in sync")
        } else {
            Ok("leading")
        }
    }
}

fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "bayplan".to_owned());
    format!("{}_{:08x}", clip(&host, 63), fastrand::u32(..))
}

/// No holder of these locks leaves a value half changed, so a panic elsewhere need not spread.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// At most `bytes` of `text`.
fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(bytes.saturating_sub(3))])
}
