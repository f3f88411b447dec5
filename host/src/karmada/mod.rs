//! Fails workloads over between Karmada's member clusters.
//!
//! ```text
//! Clusters and bindings -> Federation -> decide (policy, checks, hold) -> Failover -> report, or writes
//! ```

mod api;
mod controller;
mod decide;
mod failover;
mod mirror;
mod objects;
mod placement;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use bayplan_reconcile::breakers::stored::Data;
use tokio::sync::watch;

use controller::Controller;
pub(crate) use failover::Failover;
pub(crate) use objects::Federation;

use crate::policy::Active;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Karmada")]
#[group(id = "karmada")]
pub(crate) struct Args {
    /// Taint unhealthy member clusters and evict their bindings, through this kubeconfig of Karmada's API server
    #[arg(long, value_name = "FILE")]
    karmada_kubeconfig: Option<PathBuf>,
    /// The most bindings to evict in a minute
    #[arg(long, value_name = "N", default_value = "30", requires = "karmada_kubeconfig")]
    karmada_evictions_per_minute: NonZeroU32,
}

impl Args {
    /// Reads the kubeconfig, if there is one. Nothing is asked of Karmada yet.
    pub(crate) async fn connect(&self, dry_run: bool) -> Result<Karmada> {
        let client = match &self.karmada_kubeconfig {
            Some(path) => Some(crate::kube::connect::client(Some(path), None).await.context("--karmada-kubeconfig")?),
            None => None,
        };
        let eviction_gap = Duration::from_secs(60) / self.karmada_evictions_per_minute.get();
        Ok(Karmada { api: client.map(api::Api::new), eviction_gap, dry_run })
    }
}

/// The Karmada side of `bayplan run`, which may be off.
#[derive(Clone)]
pub(crate) struct Karmada {
    api: Option<api::Api>,
    eviction_gap: Duration,
    dry_run: bool,
}

impl Karmada {
    /// Never returns: drop it when the term as leader ends. Trouble with Karmada is logged and retried.
    pub(crate) async fn serve(self, active: Active, stored: watch::Receiver<Data>) {
        match &self.api {
            Some(api) => Controller::new(api, active, stored, self.eviction_gap, self.dry_run).run().await,
            None => std::future::pending().await,
        }
    }
}
