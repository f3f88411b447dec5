//! Where machines come from: one trait, and a module for each cloud.

mod args;
mod cluster_api;
mod gke;
mod karpenter;
mod machine;
mod manifests;
mod mirror;
mod simulated;
mod surroundings;
#[cfg(test)]
mod tests;

use std::time::Duration;

use async_trait::async_trait;

pub(crate) use args::ProviderArgs;
pub(crate) use machine::{MACHINE_LABEL, Machine, NodeClass, Offer, Request, SliceRequest, State};
pub(crate) use surroundings::Surroundings;

/// Why a provider did not do as it was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    /// The offering is sold out, and nothing was made. Try another under a new id.
    #[error("no capacity: {0}")]
    NoCapacity(String),
    /// There is no such machine. From `remove`, this means that it is gone.
    #[error("no such machine")]
    NotFound,
    /// The call may or may not have taken effect. Make it again later, unchanged.
    #[error("{0}")]
    Retry(String),
    /// The request cannot succeed as it stands, and nothing was made.
    #[error("{0}")]
    Rejected(String),
}

/// A source of machines. A machine is one node or one whole slice, known by the id of its request.
///
/// No call waits for a machine to boot or to go, and calls may overlap if their ids differ.
#[async_trait]
pub(crate) trait Provider: Send + Sync {
    /// Asks for a machine. A second call with the same id, also from a later process, makes no second one.
    async fn launch(&self, request: &Request) -> Result<(), Error>;

    /// Starts to give a machine back, with its Nodes, whatever its state. It does not drain them.
    /// Call it until it returns [`Error::NotFound`], or until `list` no longer shows the machine.
    async fn remove(&self, id: &str) -> Result<(), Error>;

    /// Every machine of ours, including each whose `launch` returned before this call began. So one
    /// that is missing has vanished, which before its Node registered means no capacity.
    async fn list(&self) -> Result<Vec<Machine>, Error>;

    /// What else only the provider knows. Read it before each pass.
    async fn surroundings(&self) -> Result<Surroundings, Error> {
        Ok(Surroundings::default())
    }

    /// Resolves when `list` or `surroundings` may have a new answer. For one waiter; safe to cancel.
    async fn changed(&self) {
        tokio::time::sleep(Duration::from_secs(5)).await;
    }

    /// Does the provider's own background work, and never returns. Poll it only while leading.
    async fn serve(&self) {
        std::future::pending().await
    }
}
