//! Lists a cluster's objects, a page at a time. It only ever sends GET.

use std::pin::pin;

use anyhow::{Context, Result};
use bayplan_objects::Kind;
use futures::StreamExt;
use http::StatusCode;
use kube::Client;

use crate::kube::Collection;

/// How listing one kind ended.
#[derive(PartialEq)]
pub(super) enum Listed {
    /// Whole. A kind that the cluster does not serve has no objects.
    All,
    Forbidden,
}

/// Gives `each` every object of `kind` in every namespace, as JSON.
pub(super) async fn list(client: &Client, kind: Kind, mut each: impl FnMut(&str) -> Result<()>) -> Result<Listed> {
    let mut objects = pin!(Collection::of_kind(client.clone(), kind).list().enumerate());
    while let Some((index, object)) = objects.next().await {
        match object {
            Err(kube::Error::Api(status)) if index == 0 && status.code == StatusCode::NOT_FOUND => break,
            Err(kube::Error::Api(status)) if index == 0 && status.code == StatusCode::FORBIDDEN => {
                return Ok(Listed::Forbidden);
            }
            Err(kube::Error::SerdeError(error)) => {
                return Err(error).with_context(|| format!("the cluster's list of {} is malformed", kind.plural()));
            }
            object => each(object.with_context(|| format!("cannot list the cluster's {}", kind.plural()))?.json())?,
        }
    }
    Ok(Listed::All)
}
