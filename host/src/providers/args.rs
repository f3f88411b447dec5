//! The flags that choose and set up a provider.

use std::sync::Arc;

use anyhow::Result;

use super::no_provider::NoProvider;
use super::{Provider, cluster_api, gke, karpenter, simulated};

/// `--provider` and each provider's own flags.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Provider")]
pub(crate) struct ProviderArgs {
    /// Where machines come from
    #[arg(long, value_name = "NAME")]
    provider: Kind,
    #[command(flatten)]
    simulated: simulated::Args,
    #[command(flatten)]
    karpenter: karpenter::Args,
    #[command(flatten)]
    cluster_api: cluster_api::Args,
    #[command(flatten)]
    gke: gke::Args,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Kind {
    /// Nodes that exist only in the API server, and cost nothing
    Simulated,
    /// NodeClaims, for an installed Karpenter to fulfil
    Karpenter,
    /// Cluster API MachineDeployments
    ClusterApi,
    /// TPU slices, as GKE node pools
    Gke,
}

impl ProviderArgs {
    pub(crate) fn is_karpenter(&self) -> bool {
        matches!(self.provider, Kind::Karpenter)
    }

    /// As [`Self::build`], for a dry run. Only Cluster API has pools of its own to show one.
    pub(crate) async fn build_for_dry_run(&self, client: kube::Client) -> Result<Arc<dyn Provider>> {
        match self.provider {
            Kind::ClusterApi => self.build(client).await,
            Kind::Simulated | Kind::Karpenter | Kind::Gke => Ok(Arc::new(NoProvider)),
        }
    }

    /// Sets the provider up for the cluster of `client`. This only reads, so a dry run may call it.
    pub(crate) async fn build(&self, client: kube::Client) -> Result<Arc<dyn Provider>> {
        Ok(match self.provider {
            Kind::Simulated => Arc::new(simulated::Simulated::new(self.simulated.clone(), client)),
            Kind::Karpenter => Arc::new(karpenter::Karpenter::connect(self.karpenter.clone(), client).await?),
            Kind::ClusterApi => Arc::new(cluster_api::ClusterApi::connect(self.cluster_api.clone(), client).await?),
            Kind::Gke => Arc::new(gke::Gke::connect(self.gke.clone(), client).await?),
        })
    }
}
