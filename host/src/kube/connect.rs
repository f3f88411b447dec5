//! Finds a cluster the way kubectl does.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

/// The flags of every command that talks to a cluster.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, then in-cluster credentials]
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub(crate) context: Option<String>,
}

impl ClusterArgs {
    pub(crate) async fn client(&self) -> Result<Client> {
        client(self.kubeconfig.as_deref(), self.context.as_deref()).await
    }

    /// A client that hands back every refusal at once, a 429 for an eviction among them.
    pub(crate) async fn client_without_retries(&self) -> Result<Client> {
        let mut config = config(self.kubeconfig.as_deref(), self.context.as_deref()).await?;
        config.default_retry = false;
        client_of(config)
    }
}

pub(crate) async fn client(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Client> {
    client_of(config(kubeconfig, context).await?)
}

fn client_of(config: Config) -> Result<Client> {
    Client::try_from(config).context("cannot set up a client for the cluster")
}

async fn config(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Config> {
    let options = KubeConfigOptions { context: context.map(str::to_owned), ..KubeConfigOptions::default() };
    Ok(match kubeconfig {
        Some(path) => {
            let file = Kubeconfig::read_from(path).with_context(|| format!("cannot read {}", path.display()))?;
            let config = Config::from_custom_kubeconfig(file, &options).await;
            config.with_context(|| format!("cannot use {}", path.display()))?
        }
        None if context.is_some() => Config::from_kubeconfig(&options).await.context("cannot use that context")?,
        None => Config::infer().await.context("no cluster found: set KUBECONFIG or pass --kubeconfig")?,
    })
}
