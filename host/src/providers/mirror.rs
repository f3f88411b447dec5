//! A watched copy of one kind of object, which keeps only what its user reads.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::Resource;
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::ProviderError;
use crate::kube::watch::{Change, changes};
use crate::kube::{Collection, Raw};

/// How long a reader waits for the watch before it is told to try again.
const WATCH_TIMEOUT: Duration = Duration::from_secs(15);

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

impl<T: PartialEq + Send + Sync + 'static> Mirror<T> {
    /// Keeps what `slim` makes of each object, and tells `changed` when that changes.
    pub(super) fn start<K: DeserializeOwned + 'static>(
        collection: Collection,
        slim: fn(K) -> Option<T>,
        changed: &Arc<Notify>,
    ) -> Self {
        Self::with_absence(collection, &[], slim, changed)
    }

    /// As [`Self::start`], but a kind that is not installed has no objects.
    pub(super) fn start_optional<K: DeserializeOwned + 'static>(
        collection: Collection,
        slim: fn(K) -> Option<T>,
        changed: &Arc<Notify>,
    ) -> Self {
        Self::with_absence(collection, &[404], slim, changed)
    }

    fn with_absence<K: DeserializeOwned + 'static>(
        collection: Collection,
        absent_on: &'static [u16],
        slim: fn(K) -> Option<T>,
        changed: &Arc<Notify>,
    ) -> Self {
        let empty =
            Replica { objects: Objects::new(), version: 0, stale_because: Some("the first list has not ended".into()) };
        let (kind, (copy, state)) = (collection.name, watch::channel(empty));
        let follower = Follower { kind, slim, copy, changed: changed.clone() };
        let task = tokio::spawn(follower.follow(changes(collection, absent_on)));
        Self { kind, state, _task: AbortOnDropHandle::new(task) }
    }

    /// Reads the objects, unless the watch is broken: a stale answer would make machines seem gone.
    pub(super) async fn read<R>(&self, reader: impl FnOnce(&Objects<T>) -> R) -> Result<R, ProviderError> {
        self.catch_up(0).await?;
        Ok(reader(&self.state.borrow().objects))
    }

    /// Waits until the watch has passed `version`, so that `read` shows the write that returned it.
    pub(super) async fn catch_up(&self, version: u64) -> Result<(), ProviderError> {
        let mut state = self.state.clone();
        let current =
            async { state.wait_for(|copy| copy.stale_because.is_none() && copy.version >= version).await.is_ok() };
        if tokio::time::timeout(WATCH_TIMEOUT, current).await == Ok(true) {
            return Ok(());
        }
        let cause = self.state.borrow().stale_because.clone();
        Err(ProviderError::Retry(format!(
            "cannot watch {}: {}",
            self.kind,
            cause.as_deref().unwrap_or("the watch lags")
        )))
    }
}

/// An object's resource version, which grows with every write to its kind.
pub(super) fn version_of(object: &impl Resource) -> u64 {
    object.meta().resource_version.as_deref().map_or(0, bayplan_reconcile::version)
}

struct Follower<K, T> {
    kind: &'static str,
    slim: fn(K) -> Option<T>,
    copy: watch::Sender<Replica<T>>,
    changed: Arc<Notify>,
}

impl<K: DeserializeOwned, T: PartialEq> Follower<K, T> {
    async fn follow(self, mut changes: BoxStream<'static, Change>) {
        while let Some(change) = changes.next().await {
            match change {
                Change::Applied(object) => match object.parse() {
                    Ok(parsed) => self.store(&object, (self.slim)(parsed)),
                    Err(cause) => {
                        tracing::warn!(kind = self.kind, name = object.key(), "skipping a malformed object: {cause}");
                    }
                },
                Change::Deleted(object) => self.store(&object, None),
                Change::Listed(keys) => self.trust(|key| keys.contains(key)),
                Change::Absent => self.trust(|_| false),
                Change::Lost(cause) => {
                    self.copy.send_modify(|copy| (copy.stale_because, copy.version) = (Some(cause), 0))
                }
            }
        }
    }

    fn trust(&self, is_listed: impl Fn(&String) -> bool) {
        self.copy.send_modify(|copy| {
            copy.objects.retain(|key, _| is_listed(key));
            copy.stale_because = None;
        });
        self.changed.notify_one();
    }

    fn store(&self, object: &Raw, slim: Option<T>) {
        let (key, mut is_news) = (object.key(), false);
        self.copy.send_modify(|copy| {
            is_news = copy.stale_because.is_none() && copy.objects.get(&key) != slim.as_ref();
            copy.version = copy.version.max(version_of(object));
            match slim {
                Some(slim) => copy.objects.insert(key, slim),
                None => copy.objects.remove(&key),
            };
        });
        if is_news {
            self.changed.notify_one();
        }
    }
}
