//! Lists a page at a time, so that memory does not grow with the cluster.

use std::fmt::Debug;
use std::future::ready;

use futures::{Stream, StreamExt, TryStreamExt, stream};
use kube::api::ListParams;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

pub(super) const PAGE_SIZE: u32 = 500;

pub(super) fn items<K>(api: Api<K>, params: ListParams) -> impl Stream<Item = kube::Result<K>>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    let pages = stream::try_unfold((api, Some(params.limit(PAGE_SIZE))), |(api, params)| async move {
        let Some(params) = params else { return Ok(None) };
        let page = api.list(&params).await?;
        let next = page.metadata.continue_.filter(|token| !token.is_empty());
        Ok::<_, kube::Error>(Some((
            stream::iter(page.items).map(Ok),
            (api, next.map(|token| params.continue_token(&token))),
        )))
    });
    pages.try_flatten()
}

/// Visits every object of a kind. One whose CRD is not installed has none.
pub(crate) async fn each<K>(client: &Client, mut visit: impl FnMut(K)) -> kube::Result<()>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    let visited = items(Api::all(client.clone()), ListParams::default()).try_for_each(|object| {
        visit(object);
        ready(Ok(()))
    });
    match visited.await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        visited => visited,
    }
}
