//! One term as leader. All that it knows and runs is made afresh, so nothing is older than the Lease.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use bayplan_objects::Kind;
use bayplan_reconcile::breakers::stored::Data;
use bayplan_reconcile::{Input, Settings, Source};
use futures::{FutureExt, Stream, StreamExt};
use kube::Client;
use tokio::sync::{mpsc, watch};

use super::calls::Caller;
use super::driver::Driver;
use super::planner::{self, Planner};
use super::pool_status::PoolStatuses;
use super::reporter::Reporter;
use super::tasks::Tasks;
use super::{answers, catalog, watches};
use crate::aws::live::{REPORT_KEY, Readings};
use crate::karmada::Karmada;
use crate::kube::election::Term;
use crate::kube::state::StateMap;
use crate::policy::{Active, Policies};
use crate::providers::{Provider, ProviderArgs};
use crate::recording::Recorder;
use crate::telemetry::dump::CacheRequest;

const RETRY_TIME: Duration = Duration::from_secs(2);
/// How many inputs the watches may be ahead of the loop. It keeps memory flat during a list.
const BACKLOG: usize = 256;

pub(super) struct Leader {
    pub(super) settings: Arc<Settings>,
    pub(super) client: Client,
    /// Does not retry, as the controller decides when to try again.
    pub(super) loop_client: Client,
    /// None in a dry run, which writes nothing.
    pub(super) state: Option<StateMap>,
    pub(super) provider: ProviderArgs,
    /// None without a live catalog.
    pub(super) readings: Option<Readings>,
    pub(super) karmada: Karmada,
    pub(super) policies: Policies,
    pub(super) recorder: Option<Arc<Recorder>>,
    pub(super) reporter: Reporter,
}

impl Leader {
    /// Returns when the term ends, or with an error that ends the process. Either drops all that it started.
    pub(super) async fn lead(&self, term: &Term, cache_requests: &mut mpsc::Receiver<CacheRequest>) -> Result<()> {
        let outcome = term.during(self.serve(term, cache_requests)).await;
        self.reporter.step_down();
        outcome.unwrap_or(Ok(()))
    }

    async fn serve(&self, term: &Term, cache_requests: &mut mpsc::Receiver<CacheRequest>) -> Result<()> {
        let found = self.read_state().await;
        let (exists, data) = (found.is_some(), found.unwrap_or_default());
        self.reporter.begin(term);
        tracing::info!("leading");

        let (active, stored) = (Active::new(), watch::Sender::new(data.clone()));
        let (inputs, news) = mpsc::channel(BACKLOG);
        let mut services = Tasks::new(term.clone());
        match self.readings.clone() {
            Some(readings) => services.spawn(catalog::follow(readings, self.state.clone(), inputs.clone()).await?),
            None if data.contains_key(REPORT_KEY) => catalog::report(self.state.as_ref(), None).await,
            None => {}
        }
        services.spawn(self.policies.clone().serve(active.clone(), stored.subscribe()).map(Ok));
        services.spawn(self.karmada.clone().serve(active.clone(), stored.subscribe()).map(Ok));
        if let Some(state) = &self.state {
            services.spawn(follow_state(state.changes(exists), stored.clone(), inputs.clone()));
            services.spawn(answers::serve(state.clone(), stored.subscribe(), active.latest_pass()));
        }
        let provider = if self.settings.dry_run {
            services.spawn(planner::print_plans(active.latest_pass()));
            self.provider.build_for_dry_run(self.client.clone()).await?
        } else {
            let provider = self.provider.build(self.client.clone()).await?;
            let served = provider.clone();
            services.spawn(async move { served.serve().await }.map(Ok));
            provider
        };
        services.spawn(follow_provider(provider.clone(), inputs.clone()));
        for (source, absent_on) in self.settings.sources() {
            let (client, reporter) = (self.loop_client.clone(), self.reporter.clone());
            let statuses =
                (source == Source::Objects(Kind::Pool) && !self.settings.dry_run).then(PoolStatuses::default);
            if let Some(statuses) = &statuses {
                services.spawn(statuses.clone().follow(active.latest_pass()));
                services.spawn(statuses.clone().write(self.client.clone()));
            }
            services.spawn(watches::follow(client, source, absent_on, reporter, statuses, inputs.clone()));
        }

        let caller = Caller { client: self.loop_client.clone(), state: self.state.clone(), provider };
        let planner = Planner::new(active, self.recorder.clone());
        let driver = Driver::new(self.settings.clone(), data, term.clone(), caller, planner, self.reporter.clone());
        tokio::select! {
            outcome = driver.run(news, cache_requests) => outcome,
            ended = services.next() => {
                ended??;
                bail!("a watch or the provider has stopped")
            }
        }
    }

    /// Nothing may act before the pauses are known, however long that takes.
    async fn read_state(&self) -> Option<Data> {
        loop {
            match self.state.as_ref()?.read().await {
                Ok(data) => return data,
                Err(error) => tracing::warn!(error = format!("{error:#}"), "waiting for the state"),
            }
            tokio::time::sleep(RETRY_TIME).await;
        }
    }
}

async fn follow_state(
    changes: impl Stream<Item = Option<Data>>,
    stored: watch::Sender<Data>,
    inputs: mpsc::Sender<Input>,
) -> Result<()> {
    let mut changes = pin!(changes);
    while let Some(data) = changes.next().await {
        stored.send_replace(data.clone().unwrap_or_default());
        inputs.send(Input::Stored(data)).await?;
    }
    Ok(())
}

async fn follow_provider(provider: Arc<dyn Provider>, inputs: mpsc::Sender<Input>) -> Result<()> {
    loop {
        provider.changed().await;
        inputs.send(Input::MachinesChanged).await?;
    }
}
