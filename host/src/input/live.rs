//! Lists a cluster's objects, a page at a time. It only ever sends GET.

use anyhow::{Context, Result};
use bayplan_objects::Kind;
use http::StatusCode;
use kube::Client;
use kube::api::ListParams;
use kube::core::Request;
use serde::Deserialize;
use serde_json::value::RawValue;

const PAGE_SIZE: u32 = 500;

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: kube::core::ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// How listing one kind ended.
#[derive(PartialEq)]
pub(super) enum Listed {
    /// Whole. A kind that the cluster does not serve has no objects.
    All,
    Forbidden,
}

/// Gives `each` every object of `kind` in every namespace, as JSON.
pub(super) async fn list(client: &Client, kind: Kind, mut each: impl FnMut(&str) -> Result<()>) -> Result<Listed> {
    let root = if kind.api_version().contains('/') { "apis" } else { "api" };
    let collection = Request::new(format!("/{root}/{}/{}", kind.api_version(), kind.plural()));
    let mut params = ListParams::default().limit(PAGE_SIZE);
    loop {
        let is_first = params.continue_token.is_none();
        let text = match client.request_text(collection.list(&params)?).await {
            Err(kube::Error::Api(status)) if is_first && status.code == StatusCode::NOT_FOUND => {
                return Ok(Listed::All);
            }
            Err(kube::Error::Api(status)) if is_first && status.code == StatusCode::FORBIDDEN => {
                return Ok(Listed::Forbidden);
            }
            answer => answer.with_context(|| format!("cannot list the cluster's {}", kind.plural()))?,
        };
        let page: Page<'_> = serde_json::from_str(&text)
            .with_context(|| format!("the cluster's list of {} is malformed", kind.plural()))?;
        page.items.into_iter().flatten().try_for_each(|item| each(item.get()))?;
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(Listed::All);
        }
    }
}
