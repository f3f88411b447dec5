//! The provider of a dry run, which needs no access to a cloud.

use async_trait::async_trait;

use crate::providers::{Error, Machine, Provider, Request};

pub(crate) struct NoProvider;

#[async_trait]
impl Provider for NoProvider {
    async fn launch(&self, _request: &Request) -> Result<(), Error> {
        Err(Error::Rejected("this is a dry run".to_owned()))
    }

    async fn remove(&self, _id: &str) -> Result<(), Error> {
        Err(Error::NotFound)
    }

    async fn list(&self) -> Result<Vec<Machine>, Error> {
        Ok(Vec::new())
    }

    async fn changed(&self) {
        std::future::pending().await
    }
}
