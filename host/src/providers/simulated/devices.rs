//! Stands in for the drivers that publish a Node's devices.

use bayplan_objects::{Kind, ResourceSlice};
use kube::api::{DeleteParams, PostParams};
use kube::core::Request;

use super::{Record, Simulated};
use crate::kube::path_of;
use crate::providers::error::has_code;

impl Simulated {
    /// A cluster without dynamic resource allocation gets none.
    pub(super) async fn publish(&self, record: &Record, node: &str) -> kube::Result<()> {
        let slices = Request::new(path_of(Kind::ResourceSlice));
        for slice in ResourceSlice::manifests(node, &record.request.devices) {
            self.send(slices.create(&PostParams::default(), slice.to_string().into())).await?;
        }
        Ok(())
    }

    pub(super) async fn withdraw(&self, record: &Record, node: &str) -> kube::Result<()> {
        let slices = Request::new(path_of(Kind::ResourceSlice));
        for slice in ResourceSlice::manifests(node, &record.request.devices) {
            self.send(slices.delete(slice["metadata"]["name"].as_str().unwrap_or_default(), &DeleteParams::default()))
                .await?;
        }
        Ok(())
    }

    /// It is no error if an earlier try has done it.
    async fn send(&self, request: Result<http::Request<Vec<u8>>, kube::core::request::Error>) -> kube::Result<()> {
        match self.client.request_text(request.map_err(kube::Error::BuildRequest)?).await {
            Err(error) if has_code(&error, 404) || has_code(&error, 409) => Ok(()),
            sent => sent.map(drop),
        }
    }
}
