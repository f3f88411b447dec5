//! Where machines come from: one trait, and a module for each cloud.

mod args;
mod cluster_api;
mod error;
mod gke;
mod karpenter;
mod manifests;
mod mirror;
mod no_provider;
mod simulated;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use bayplan_reconcile::provider::{
    MACHINE_LABEL, Machine, MachineState, PricedChoice, ProviderError, ProviderView, Request,
};

pub(crate) use args::ProviderArgs;

/// A source of machines. A machine is one node or one whole slice, known by the id of its request.
///
/// No call waits for a machine to boot or to go, and calls may overlap if their ids differ.
#[async_trait]
pub(crate) trait Provider: Send + Sync {
    /// Asks for a machine. A second call with the same id, also from a later process, makes no second one.
    async fn launch(&self, request: &Request) -> Result<(), ProviderError>;

    /// Starts to give a machine back, with its Nodes, whatever its state. It does not drain them.
    /// Call it until it returns [`ProviderError::NotFound`], or until `list` no longer shows the machine.
    async fn remove(&self, id: &str) -> Result<(), ProviderError>;

    /// Every machine of ours, including each whose `launch` returned before this call began. So one
    /// that is missing has vanished, which before its Node registered means no capacity.
    async fn list(&self) -> Result<Vec<Machine>, ProviderError>;

    /// What else only the provider knows. Read it before each pass.
    async fn view(&self) -> Result<ProviderView, ProviderError> {
        Ok(ProviderView::default())
    }

    /// Resolves when `list` or `view` may have a new answer. For one waiter; safe to cancel.
    async fn changed(&self);

    /// Does the provider's own background work, and never returns. Poll it only while leading.
    async fn serve(&self) {
        std::future::pending().await
    }
}
