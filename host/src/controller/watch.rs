//! Lists and watches one kind, and says when its copy can be trusted.
//!
//! kube's own watcher stays silent when a lost watch resumes, and fails a whole list for one malformed
//! item. Nothing may act on a stale cache, and one bad object must not hide the rest, hence this.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use backon::{BackoffBuilder, ExponentialBuilder};
use bayplan_objects::{Kind, Object};
use futures::{AsyncBufReadExt, StreamExt};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::{ListParams, WatchParams};
use kube::core::{Request, Status};
use kube::{Client, Resource};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::launch::Launch;

const PAGE_SIZE: u32 = 500;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
const ABSENT_POLL: Duration = Duration::from_secs(5);

/// Something to watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Objects(Kind),
    Launches,
}

impl Source {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Objects(kind) => kind.name(),
            Self::Launches => "Launch",
        }
    }

    fn api_version(self) -> String {
        match self {
            Self::Objects(kind) => kind.api_version().to_owned(),
            Self::Launches => Launch::api_version(&()).into_owned(),
        }
    }

    pub(super) fn request(self) -> Request {
        Request::new(match self {
            Self::Objects(kind) if kind.api_version() == "v1" => format!("/api/v1/{}", kind.plural()),
            Self::Objects(kind) => format!("/apis/{}/{}", kind.api_version(), kind.plural()),
            Self::Launches => Launch::url_path(&(), None),
        })
    }
}

/// What a watch has learnt.
pub(super) enum Update {
    Object(Object),
    Launch(Box<Launch>),
    Malformed(Box<ObjectReference>, String),
    Deleted(String),
    /// These keys were all there was at this version. From here on the copy is current.
    Listed(HashSet<String>, u64),
    /// The cluster does not serve the kind.
    Absent,
    /// The copy is stale until the next `Listed` or `Absent`.
    Lost,
}

/// A resource version as a number, by which two versions of one object are ordered.
pub(super) fn version(text: &str) -> u64 {
    text.parse().unwrap_or(0)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    name: String,
    namespace: String,
    uid: String,
    resource_version: String,
    #[serde(rename = "continue")]
    next_page: String,
}

impl Identity {
    fn of(object: &RawValue) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        Ok(serde_json::from_str::<Head>(object.get()).context("an object has no metadata")?.metadata)
    }

    fn key(&self) -> String {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }
}

/// One page of a list, its items unparsed.
#[derive(Deserialize)]
pub(super) struct Page<'a> {
    metadata: Identity,
    #[serde(borrow, default)]
    pub(super) items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

pub(super) struct Watch {
    pub(super) client: Client,
    pub(super) source: Source,
    /// The HTTP statuses that mean "carry on without this kind".
    pub(super) absent_on: &'static [u16],
    pub(super) updates: mpsc::Sender<(Source, Update)>,
}

impl Watch {
    /// Runs until it is dropped.
    pub(super) async fn run(self) {
        let delays = || {
            let delays = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_jitter();
            delays.with_max_delay(Duration::from_secs(8)).without_max_times().build()
        };
        let (kind, mut backoff) = (self.source.name(), delays());
        let (mut served, mut absent) = (false, false);
        loop {
            let started = Instant::now();
            let error = match self.list().await {
                Ok(version) => {
                    served = true;
                    self.follow(version).await
                }
                // An API server that has just started may deny a kind that it has. So ask twice.
                Err(error) if self.means_absent(&error) => {
                    if !std::mem::take(&mut served) && !std::mem::replace(&mut absent, true) {
                        tracing::debug!(kind, "the cluster does not serve this kind");
                        self.send(Update::Absent).await;
                    }
                    sleep(ABSENT_POLL).await;
                    continue;
                }
                Err(error) => error,
            };
            absent = false;
            self.send(Update::Lost).await;
            if status_code(&error) == Some(410) {
                tracing::debug!(kind, "the watch has expired; listing again");
            } else {
                tracing::warn!(kind, "cannot watch, and will list again: {error:#}");
            }
            if started.elapsed() > REQUEST_TIMEOUT {
                backoff = delays();
            }
            sleep(backoff.next().unwrap_or(ABSENT_POLL)).await;
        }
    }

    fn means_absent(&self, error: &anyhow::Error) -> bool {
        status_code(error).is_some_and(|code| self.absent_on.contains(&code))
    }

    async fn send(&self, update: Update) {
        // The receiver goes only when this task is about to be dropped too.
        let _ = self.updates.send((self.source, update)).await;
    }

    /// A consistent read, so that a new leader sees all that the last one wrote.
    async fn list(&self) -> Result<String> {
        let (mut params, mut keys) = (ListParams::default().limit(PAGE_SIZE), HashSet::new());
        loop {
            let response = timeout(REQUEST_TIMEOUT, self.client.request_text(self.source.request().list(&params)?));
            let text = response.await.context("the list timed out")??;
            let page: Page = serde_json::from_str(&text).context("the answer is not a list")?;
            for item in page.items.unwrap_or_default() {
                let identity = Identity::of(item)?;
                keys.insert(identity.key());
                self.send(self.parse(item, &identity)).await;
            }
            if page.metadata.next_page.is_empty() {
                self.send(Update::Listed(keys, version(&page.metadata.resource_version))).await;
                return Ok(page.metadata.resource_version);
            }
            params.continue_token = Some(page.metadata.next_page);
        }
    }

    /// Watches from `version`, and resumes for as long as that works.
    async fn follow(&self, mut version: String) -> anyhow::Error {
        loop {
            if let Err(error) = self.watch(&mut version).await {
                return error;
            }
        }
    }

    async fn watch(&self, version: &mut String) -> Result<()> {
        let seconds = fastrand::u32(90..150);
        let request = self.source.request().watch(&WatchParams::default().timeout(seconds), version)?;
        let started = Instant::now();
        let deadline = started + Duration::from_secs(u64::from(seconds) + 15);
        let response = timeout(Duration::from_secs(15), self.client.request_stream(request));
        let mut lines = std::pin::pin!(response.await.context("the watch did not start")??.lines());
        while let Some(Ok(line)) = timeout_at(deadline, lines.next()).await.context("the watch went silent")? {
            let event: Event = serde_json::from_str(&line).context("the answer is not a watch event")?;
            if event.kind == "ERROR" {
                let status: Status = serde_json::from_str(event.object.get())?;
                return Err(kube::Error::Api(status.boxed()).into());
            }
            let identity = Identity::of(event.object)?;
            match event.kind {
                "ADDED" | "MODIFIED" => self.send(self.parse(event.object, &identity)).await,
                "DELETED" => self.send(Update::Deleted(identity.key())).await,
                _ => {}
            }
            *version = identity.resource_version;
        }
        if started.elapsed() < Duration::from_secs(1) {
            bail!("the watch ended at once");
        }
        Ok(())
    }

    fn parse(&self, object: &RawValue, identity: &Identity) -> Update {
        let parsed = match self.source {
            Source::Objects(kind) => {
                Object::from_json(kind, object.get()).map(Update::Object).map_err(|error| error.to_string())
            }
            Source::Launches => {
                let mut json = serde_json::Deserializer::from_str(object.get());
                let launch = serde_path_to_error::deserialize(&mut json);
                launch.map(Update::Launch).map_err(|error| error.to_string())
            }
        };
        parsed.unwrap_or_else(|cause| {
            let reference = ObjectReference {
                api_version: Some(self.source.api_version()),
                kind: Some(self.source.name().to_owned()),
                namespace: Some(identity.namespace.clone()).filter(|namespace| !namespace.is_empty()),
                name: Some(identity.name.clone()),
                uid: Some(identity.uid.clone()),
                ..ObjectReference::default()
            };
            Update::Malformed(Box::new(reference), cause)
        })
    }
}

/// The HTTP status with which the API server refused, if that is what went wrong.
pub(super) fn status_code(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::sync::{Arc, Mutex};

    use axum::http::StatusCode;
    use serde_json::{Value, json};

    use super::*;

    /// A watch on nodes, against a stand-in API server that gives these answers in turn and then none.
    async fn watch_answered_by(answers: Vec<(u16, Value)>) -> mpsc::Receiver<(Source, Update)> {
        let answers = Arc::new(Mutex::new(VecDeque::from(answers)));
        let answer = move || {
            let next = answers.lock().unwrap().pop_front();
            async move {
                let Some((code, body)) = next else { return std::future::pending().await };
                (StatusCode::from_u16(code).unwrap(), format!("{body}\n"))
            }
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        config.default_retry = false;
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        let (client, (updates, received)) = (Client::try_from(config).unwrap(), mpsc::channel(16));
        tokio::spawn(Watch { client, source: Source::Objects(Kind::Node), absent_on: &[], updates }.run());
        received
    }

    #[tokio::test]
    async fn after_429_and_410_the_copy_is_stale_until_it_is_listed_again() {
        let status = |code: u16| json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code});
        let list = |name: &str| json!({"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": name}}]});
        let mut updates = watch_answered_by(vec![
            (429, status(429)),
            (200, list("a")),
            (200, json!({"type": "ERROR", "object": status(410)})),
            (200, list("b")),
            (429, status(429)),
            (200, list("c")),
        ])
        .await;
        let mut seen = Vec::new();
        while seen.len() < 6 {
            match timeout(Duration::from_secs(60), updates.recv()).await.unwrap().unwrap().1 {
                Update::Lost => seen.push("lost".to_owned()),
                Update::Listed(keys, _) => seen.extend(keys),
                _ => {}
            }
        }
        assert_eq!(seen, ["lost", "a", "lost", "b", "lost", "c"]);
    }
}
