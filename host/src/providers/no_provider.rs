//! The provider of a dry run, which needs no access to a cloud.

use async_trait::async_trait;

use super::{Machine, Provider, ProviderError, Request};

pub(super) struct NoProvider;

#[async_trait]
impl Provider for NoProvider {
    async fn launch(&self, _request: &Request) -> Result<(), ProviderError> {
        Err(ProviderError::Rejected("this is a dry run".to_owned()))
    }

    async fn remove(&self, _id: &str) -> Result<(), ProviderError> {
        Err(ProviderError::NotFound)
    }

    async fn list(&self) -> Result<Vec<Machine>, ProviderError> {
        Ok(Vec::new())
    }

    async fn changed(&self) {
        std::future::pending().await
    }
}
