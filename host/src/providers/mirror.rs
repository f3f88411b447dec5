//! A watched copy of one kind of object, which keeps only what its user reads.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::Error;
use super::error::has_code;

/// How long a reader waits for the watch before it is told to try again.
const WATCH_TIMEOUT: Duration = Duration::from_secs(15);
/// How often to look again for an optional kind that is not installed.
const INSTALL_CHECK: Duration = Duration::from_secs(15);
/// Bounds the memory that a list holds at once.
const PAGE_SIZE: u32 = 200;

/// Objects by `NAMESPACE/NAME`, or by `NAME`.
pub(super) type Objects<T> = BTreeMap<String, T>;

pub(super) struct Mirror<T> {
    kind: &'static str,
    state: watch::Receiver<Replica<T>>,
    _task: AbortOnDropHandle<()>,
}

struct Replica<T> {
    objects: Objects<T>,
    /// The newest resource version seen.
    version: u64,
    /// Why `objects` cannot be trusted now.
    stale_because: Option<String>,
}

/// What to watch.
pub(super) struct Source<K> {
    /// For messages, in the plural.
    pub(super) kind: &'static str,
    pub(super) api: Api<K>,
    pub(super) config: watcher::Config,
    /// Whether to take a kind that is not installed as having no objects.
    pub(super) optional: bool,
}

impl<K> Source<K> {
    pub(super) fn all(kind: &'static str, api: Api<K>) -> Self {
        Self { kind, api, config: watcher::Config::default(), optional: false }
    }

    pub(super) fn labelled(kind: &'static str, api: Api<K>, selector: &str) -> Self {
        Self { config: watcher::Config::default().labels(selector), ..Self::all(kind, api) }
    }
}

impl<T: PartialEq + Send + Sync + 'static> Mirror<T> {
    /// Keeps what `slim` makes of each object, and tells `changed` when that changes.
    pub(super) fn start<K>(source: Source<K>, slim: fn(K) -> Option<T>, changed: &Arc<Notify>) -> Self
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
    {
        let empty =
            Replica { objects: Objects::new(), version: 0, stale_because: Some("the first list has not ended".into()) };
        let (copy, state) = watch::channel(empty);
        let kind = source.kind;
        let task = tokio::spawn(Follower { source, slim, copy, changed: changed.clone() }.follow());
        Self { kind, state, _task: AbortOnDropHandle::new(task) }
    }

    /// Reads the objects, unless the watch is broken: a stale answer would make machines seem gone.
    pub(super) async fn read<R>(&self, reader: impl FnOnce(&Objects<T>) -> R) -> Result<R, Error> {
        self.catch_up(0).await?;
        Ok(reader(&self.state.borrow().objects))
    }

    /// Waits until the watch has passed `version`, so that `read` shows the write that returned it.
    pub(super) async fn catch_up(&self, version: u64) -> Result<(), Error> {
        let mut state = self.state.clone();
        let current =
            async { state.wait_for(|copy| copy.stale_because.is_none() && copy.version >= version).await.is_ok() };
        if tokio::time::timeout(WATCH_TIMEOUT, current).await == Ok(true) {
            return Ok(());
        }
        let cause = self.state.borrow().stale_because.clone();
        Err(Error::Retry(format!("cannot watch {}: {}", self.kind, cause.as_deref().unwrap_or("the watch lags"))))
    }
}

/// An object's resource version, which grows with every write to its kind.
pub(super) fn version_of(object: &impl Resource) -> u64 {
    object.meta().resource_version.as_deref().and_then(|version| version.parse().ok()).unwrap_or(0)
}

fn key_of(object: &impl Resource) -> String {
    let name = object.meta().name.as_deref().unwrap_or_default();
    object.meta().namespace.as_ref().map_or_else(|| name.to_owned(), |namespace| format!("{namespace}/{name}"))
}

struct Follower<K, T> {
    source: Source<K>,
    slim: fn(K) -> Option<T>,
    copy: watch::Sender<Replica<T>>,
    changed: Arc<Notify>,
}

impl<K, T: PartialEq> Follower<K, T>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    /// Lists afresh after every error, since a resumed watch gives no sign that it works again.
    async fn follow(self) {
        let longest = Duration::from_secs(10);
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_delay(longest);
        let mut backoff = pauses.build();
        loop {
            let started = tokio::time::Instant::now();
            let cause = self.watch_until_broken().await;
            let absent = matches!(&cause, Some(watcher::Error::InitialListFailed(error)) if has_code(error, 404));
            if absent && self.source.optional && self.copy.borrow().objects.is_empty() {
                self.copy.send_modify(|copy| copy.stale_because = None);
                tokio::time::sleep(INSTALL_CHECK).await;
                continue;
            }
            let cause = cause.map_or_else(|| "the watch ended".to_owned(), |error| error.to_string());
            tracing::debug!(kind = self.source.kind, cause, "listing again");
            self.copy.send_modify(|copy| copy.stale_because = Some(cause));
            if started.elapsed() > longest {
                backoff = pauses.build();
            }
            tokio::time::sleep(backoff.next().unwrap_or(longest)).await;
        }
    }

    async fn watch_until_broken(&self) -> Option<watcher::Error> {
        let config = self.source.config.clone().page_size(PAGE_SIZE);
        let mut events = watcher::watcher(self.source.api.clone(), config).boxed();
        let (mut listed, mut newest) = (Objects::new(), 0);
        loop {
            match events.next().await? {
                Err(error) => return Some(error),
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(object)) => {
                    newest = newest.max(version_of(&object));
                    let key = key_of(&object);
                    listed.extend((self.slim)(object).map(|slim| (key, slim)));
                }
                Ok(Event::InitDone) => {
                    self.copy.send_replace(Replica {
                        objects: std::mem::take(&mut listed),
                        version: newest,
                        stale_because: None,
                    });
                    self.changed.notify_one();
                }
                Ok(Event::Apply(object)) => self.store(key_of(&object), version_of(&object), (self.slim)(object)),
                Ok(Event::Delete(object)) => self.store(key_of(&object), version_of(&object), None),
            }
        }
    }

    fn store(&self, key: String, version: u64, slim: Option<T>) {
        let differs = self.copy.borrow().objects.get(&key) != slim.as_ref();
        self.copy.send_modify(|copy| {
            copy.version = copy.version.max(version);
            match slim {
                Some(slim) => copy.objects.insert(key, slim),
                None => copy.objects.remove(&key),
            };
        });
        if differs {
            self.changed.notify_one();
        }
    }
}
