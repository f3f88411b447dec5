//! Drives the controller against a real cluster: it watches, carries out effects and reports back.
//!
//! ```text
//! watches, provider, policy --Input--> driver: State::step --Effect--> calls, planner, reporter
//!                                         ^------------------Input-----------'
//! ```
//!
//! This file sets up what lasts as long as the process. [`leader`] sets up what lasts for one term.

mod answers;
mod calls;
mod catalog;
mod clock;
mod driver;
mod leader;
mod planner;
mod pool_status;
mod reporter;
mod signals;
mod tasks;
mod watches;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bayplan_reconcile::Settings;
use tokio_util::sync::CancellationToken;

use self::leader::Leader;
use self::reporter::Reporter;
use crate::karmada;
use crate::kube::connect::ClusterArgs;
use crate::kube::election::{Election, Term};
use crate::kube::events::Events;
use crate::kube::state::StateArgs;
use crate::output::clip;
use crate::policy::source::PolicyArgs;
use crate::policy::{Loader, Policies};
use crate::providers::ProviderArgs;
use crate::recording::Recorder;
use crate::telemetry::dump::Dumper;
use crate::telemetry::health::Health;
use crate::telemetry::metrics::Metrics;
use crate::telemetry::{http, logging};

const HANDOVER_TIME: Duration = Duration::from_secs(5);

/// What `bayplan run` was asked for.
pub(crate) struct Config {
    pub(crate) settings: Settings,
    pub(crate) recorder: Option<Recorder>,
    pub(crate) cluster: ClusterArgs,
    pub(crate) state: StateArgs,
    pub(crate) provider: ProviderArgs,
    pub(crate) aws: crate::aws::live::Args,
    pub(crate) karmada: karmada::Args,
    pub(crate) policy: PolicyArgs,
    /// Whether the built-in policy serves when no other is left.
    pub(crate) falls_back: bool,
    /// None to act without the Lease.
    pub(crate) lease_duration: Option<Duration>,
    pub(crate) listen: SocketAddr,
    pub(crate) expose_debug: bool,
    pub(crate) log_format: logging::Format,
}

/// Leads whenever it may, until the process is told to stop.
pub(crate) async fn run(config: Config) -> Result<()> {
    let dry_run = config.settings.dry_run;
    let client = config.cluster.client().await?;
    let loop_client = config.cluster.client_without_retries().await?;
    let karmada = config.karmada.connect(dry_run).await?;
    logging::start(config.log_format);
    let listener = http::bind(config.listen).await?;
    let state = if dry_run { None } else { Some(config.state.locate(&client).await?) };
    let (identity, namespace) = (identity(), state.as_ref().map(|state| state.namespace.as_str()));
    tracing::info!(version = env!("CARGO_PKG_VERSION"), identity, namespace, dry_run, "starting");

    let election = (namespace.zip(config.lease_duration))
        .map(|(namespace, duration)| Election::new(client.clone(), namespace, identity.clone(), duration));
    let (shutdown, metrics) = (CancellationToken::new(), Arc::new(Metrics::new()));
    let events = state.as_ref().map_or_else(Events::default, |state| {
        Events::start(client.clone(), state, identity, metrics.dropped_events.clone())
    });
    let loader = Arc::new(Loader::new(config.policy, config.falls_back, client.clone(), namespace)?);
    let health = Health::new(shutdown.clone(), election.clone());
    let (dumper, mut cache_requests) = Dumper::new(client.clone(), health.clone());
    signals::listen(shutdown.clone(), loader.clone(), dumper.clone(), config.log_format)
        .context("cannot listen for signals")?;
    tokio::spawn(http::serve(listener, health.clone(), metrics.clone(), dumper, config.expose_debug));

    let leader = Leader {
        settings: Arc::new(config.settings),
        recorder: config.recorder.map(Arc::new),
        readings: config.aws.start(config.provider.is_karpenter(), metrics.clone())?,
        provider: config.provider,
        karmada,
        reporter: Reporter { events: events.clone(), metrics: metrics.clone(), health },
        policies: Policies { loader, client: client.clone(), state: state.clone(), events, metrics },
        state,
        client,
        loop_client,
    };
    let mut outcome = Ok(());
    while outcome.is_ok()
        && let Some(term) = next_term(election.as_ref(), &shutdown).await
    {
        outcome = leader.lead(&term, &mut cache_requests).await;
    }
    shutdown.cancel();
    if let Some(election) = election {
        resign(&election).await;
    }
    outcome
}

/// Waits until this process may act. None means that it is shutting down.
async fn next_term(election: Option<&Election>, shutdown: &CancellationToken) -> Option<Term> {
    let token = shutdown.child_token();
    match election {
        _ if shutdown.is_cancelled() => None,
        Some(election) => shutdown.run_until_cancelled(election.win(token)).await,
        None => Some(Term::unelected(token)),
    }
}

async fn resign(election: &Election) {
    match tokio::time::timeout(HANDOVER_TIME, election.resign()).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => tracing::warn!(%error, "cannot give up the Lease; it will run out"),
        Err(_) => tracing::warn!("the API server does not answer; the Lease will run out"),
    }
}

fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "bayplan".to_owned());
    format!("{}_{:08x}", clip(&host, 63), fastrand::u32(..))
}
