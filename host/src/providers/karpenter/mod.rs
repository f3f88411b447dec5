//! Machines as standalone NodeClaims, which an installed Karpenter turns into cloud instances.

mod claim;
mod node_pool;

use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use bayplan_contract::internal::KARPENTER_POOL;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, PostParams};
use kube::{Api, Client, ResourceExt};
use tokio::sync::Notify;

use super::error::{api_error, has_code};
use super::mirror::{Mirror, version_of};
use super::{Machine, Provider, ProviderError, ProviderView, Request};
use crate::clock::now;
use crate::kube::Collection;
use claim::Claim;
use node_pool::NodePool;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "karpenter")]
#[command(next_help_heading = "Karpenter provider")]
pub(super) struct Args {
    /// How much dearer than the chosen spot offering the others on its claim may be
    #[arg(long = "karpenter-spot-tolerance", value_name = "PERCENT", default_value_t = 20)]
    spot_tolerance: u16,
    /// Also buy for pods that this NodePool could serve; `*` matches all. Repeats
    #[arg(long = "karpenter-ignore-node-pool", value_name = "NAME")]
    ignored_node_pools: Vec<String>,
}

pub(super) struct Karpenter {
    args: Args,
    api: Api<DynamicObject>,
    claims: Mirror<Claim>,
    node_pools: Mirror<NodePool>,
    changed: Arc<Notify>,
}

fn api(client: &Client, kind: &str) -> Api<DynamicObject> {
    Api::all_with(client.clone(), &ApiResource::from_gvk(&GroupVersionKind::gvk("karpenter.sh", "v1", kind)))
}

impl Karpenter {
    pub(super) async fn connect(args: Args, client: Client) -> anyhow::Result<Self> {
        let (api, node_pools) = (api(&client, "NodeClaim"), api(&client, "NodePool"));
        match api.list(&ListParams::default().limit(1)).await {
            Err(error) if has_code(&error, 404) => {
                anyhow::bail!("the cluster has no karpenter.sh/v1 NodeClaims: install Karpenter 1.0 or later")
            }
            listed => drop(listed.context("cannot list NodeClaims")?),
        }
        let changed = Arc::default();
        let claims = Mirror::start(Collection::new("NodeClaims", api.clone()), Claim::read, &changed);
        let node_pools = Mirror::start_optional(Collection::new("NodePools", node_pools), NodePool::read, &changed);
        Ok(Self { args, api, claims, node_pools, changed })
    }
}

#[async_trait]
impl Provider for Karpenter {
    async fn launch(&self, request: &Request) -> Result<(), ProviderError> {
        let claim = claim::manifest(request, self.args.spot_tolerance)?;
        if let Some(name) = claim.labels().get(KARPENTER_POOL)
            && self.node_pools.read(|pools| pools.contains_key(name)).await?
        {
            return Err(ProviderError::Rejected(format!(
                "Pool {} sets {KARPENTER_POOL}={name}, which would hand its nodes to that NodePool",
                request.pool
            )));
        }
        let created = match self.api.create(&PostParams::default(), &claim).await {
            Err(error) if has_code(&error, 409) => self.api.get(&request.id).await,
            created => created,
        };
        let created = created.map_err(|error| api_error("create a NodeClaim", &error))?;
        if !claim::is_ours(&created) {
            return Err(ProviderError::Rejected(format!("NodeClaim {} exists and is not ours", request.id)));
        }
        self.claims.catch_up(version_of(&created)).await
    }

    async fn remove(&self, id: &str) -> Result<(), ProviderError> {
        if !self.claims.read(|claims| matches!(claims.get(id), Some(Claim::Ours(..)))).await? {
            return Err(ProviderError::NotFound);
        }
        match self.api.delete(id, &DeleteParams::default()).await {
            Ok(answer) => self.claims.catch_up(answer.left().as_ref().map_or(0, version_of)).await,
            Err(error) if has_code(&error, 404) => Err(ProviderError::NotFound),
            Err(error) => Err(api_error("delete a NodeClaim", &error)),
        }
    }

    async fn list(&self) -> Result<Vec<Machine>, ProviderError> {
        self.claims.read(|claims| claims.values().filter_map(|claim| claim.ours(now())).collect()).await
    }

    async fn view(&self) -> Result<ProviderView, ProviderError> {
        let incoming =
            self.claims.read(|claims| claims.values().filter_map(Claim::incoming).cloned().collect()).await?;
        let ignored = |name: &str| self.args.ignored_node_pools.iter().any(|each| each == "*" || each == name);
        let rivals = self.node_pools.read(|pools| {
            pools.iter().filter(|(name, _)| !ignored(name)).filter_map(|(_, pool)| pool.buying.clone()).collect()
        });
        Ok(ProviderView { incoming, rivals: rivals.await?, ..ProviderView::default() })
    }

    async fn changed(&self) {
        self.changed.notified().await;
    }
}
