//! Turns the silences that kube's watcher would sit out, or quietly resume after, into errors.

use std::time::Duration;

use futures::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use kube::Client;
use kube::client::Body;
use tokio::time::{Instant, timeout, timeout_at};
use tower::BoxError;

pub(super) const LIST_TIME: Duration = Duration::from_secs(70);
const START_TIME: Duration = Duration::from_secs(15);
/// How late the server may end a watch. After five seconds kube's watcher would resume it, and not say so.
const GRACE: Duration = Duration::from_secs(4);
/// kube's watcher resumes without a pause, so a server that ends each watch sooner would be flooded.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

type TimedBody = http_body_util::combinators::UnsyncBoxBody<bytes::Bytes, BoxError>;

/// `client`, for a watcher that asks the server to end each watch after `watch_time`.
pub(super) fn enforce(client: Client, watch_time: Duration) -> Client {
    let namespace = client.default_namespace().to_owned();
    let service = tower::service_fn(move |request: Request<Body>| {
        let client = client.clone();
        let is_watch = request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
        async move { if is_watch { watch(client, request, watch_time).await } else { list(client, request).await } }
    });
    Client::new(service, namespace)
}

async fn list(client: Client, request: Request<Body>) -> Result<Response<TimedBody>, BoxError> {
    let whole = async {
        let (head, body) = client.send(request).await?.into_parts();
        let body = Full::new(body.collect().await?.to_bytes());
        Ok(Response::from_parts(head, body.map_err(BoxError::from).boxed_unsync()))
    };
    timeout(LIST_TIME, whole).await.map_err(|_| "the list timed out")?
}

async fn watch(client: Client, request: Request<Body>, watch_time: Duration) -> Result<Response<TimedBody>, BoxError> {
    let response = timeout(START_TIME, client.send(request)).await.map_err(|_| "the watch did not start")??;
    let (started, is_refusal) = (Instant::now(), !response.status().is_success());
    Ok(response.map(|body| {
        let frames = stream::try_unfold(BodyStream::new(body), move |mut frames| async move {
            match timeout_at(started + watch_time + GRACE, frames.next()).await {
                Err(_) => Err(BoxError::from("the watch went silent")),
                Ok(Some(Ok(frame))) => Ok(Some((frame, frames))),
                Ok(_) if !is_refusal && started.elapsed() < SHORTEST_WATCH => Err("the watch ended at once".into()),
                // Also for a connection that broke: resuming loses nothing, and fails if the server has gone.
                Ok(_) => Ok(None),
            }
        });
        StreamBody::new(frames).boxed_unsync()
    }))
}
