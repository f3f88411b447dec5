//! Lists and watches a collection, and says when the copy can be trusted.
//!
//! kube's watcher resumes a broken watch with no sign that it works again. Nothing may act on a stale copy,
//! so after any error this says [`Change::Lost`] and starts a new watcher, which lists consistently.

#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use kube::Api;
use kube::runtime::watcher::{self, Error, Event};
use tokio::time::{Instant, sleep};

use super::pager::PAGE_SIZE;
use super::{Collection, Raw, deadlines};

const ABSENT_POLL: Duration = Duration::from_secs(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

/// What a watch has learnt.
#[derive(Debug)]
pub(crate) enum Change {
    /// An object was listed, added or changed.
    Applied(Raw),
    Deleted(Raw),
    /// A list has ended, and these keys were all that there was. From here on the copy is current.
    Listed(HashSet<String>),
    /// The cluster does not serve the kind.
    Absent,
    /// The copy is stale, for this cause, until the next `Listed` or `Absent`.
    Lost(String),
}

/// Never ends. `absent_on` are the HTTP statuses that mean "carry on without this kind".
pub(crate) fn changes(collection: Collection, absent_on: &'static [u16]) -> BoxStream<'static, Change> {
    let watch = Watch {
        events: events(&collection, Duration::ZERO),
        collection,
        absent_on,
        presence: Presence::Unknown,
        keys: HashSet::new(),
        started: Instant::now(),
        backoff: backoff(),
    };
    stream::unfold(watch, |mut watch| async { Some((watch.next().await?, watch)) }).boxed()
}

/// A new watcher, which starts after `pause`.
fn events(collection: &Collection, pause: Duration) -> BoxStream<'static, watcher::Result<Event<Raw>>> {
    // Varied, so that watches do not all end at once.
    let seconds = fastrand::u32(90..150);
    let Collection { client, path, labels, fields, .. } = collection.clone();
    let config = watcher::Config { label_selector: labels, field_selector: fields, ..watcher::Config::default() };
    let start = async move {
        sleep(pause).await;
        let api = Api::all_with(deadlines::enforce(client, Duration::from_secs(seconds.into())), &path);
        watcher::watcher(api, config.timeout(seconds).page_size(PAGE_SIZE))
    };
    stream::once(start).flatten().boxed()
}

fn backoff() -> ExponentialBackoff {
    let delays = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_jitter();
    delays.with_max_delay(LONGEST_BACKOFF).without_max_times().build()
}

#[derive(Clone, Copy)]
enum Presence {
    Unknown,
    Served,
    Absent,
}

struct Watch {
    collection: Collection,
    absent_on: &'static [u16],
    events: BoxStream<'static, watcher::Result<Event<Raw>>>,
    presence: Presence,
    /// Those of the list that is under way.
    keys: HashSet<String>,
    started: Instant,
    backoff: ExponentialBackoff,
}

impl Watch {
    async fn next(&mut self) -> Option<Change> {
        loop {
            match self.events.next().await? {
                Ok(Event::Init) => (self.keys, self.started) = (HashSet::new(), Instant::now()),
                Ok(Event::InitApply(object)) => {
                    self.keys.insert(object.key());
                    return Some(Change::Applied(object));
                }
                Ok(Event::InitDone) => {
                    self.presence = Presence::Served;
                    return Some(Change::Listed(std::mem::take(&mut self.keys)));
                }
                Ok(Event::Apply(object)) => return Some(Change::Applied(object)),
                Ok(Event::Delete(object)) => return Some(Change::Deleted(object)),
                Err(Error::InitialListFailed(kube::Error::Api(status))) if self.absent_on.contains(&status.code) => {
                    if self.denied() {
                        return Some(Change::Absent);
                    }
                }
                Err(error) => return Some(self.lose(&error)),
            }
        }
    }

    /// Returns whether the kind is newly known to be absent.
    fn denied(&mut self) -> bool {
        self.events = events(&self.collection, ABSENT_POLL);
        match std::mem::replace(&mut self.presence, Presence::Absent) {
            // An API server that has just started may deny a kind that it has. So ask twice.
            Presence::Served => {
                self.presence = Presence::Unknown;
                false
            }
            Presence::Unknown => {
                tracing::debug!(kind = self.collection.name, "the cluster does not serve this kind");
                true
            }
            Presence::Absent => false,
        }
    }

    fn lose(&mut self, error: &Error) -> Change {
        let kind = self.collection.name;
        if has_expired(error) {
            tracing::debug!(kind, "the watch has expired; listing again");
        } else {
            tracing::warn!(kind, "cannot watch, and will list again: {error}");
        }
        if let Presence::Absent = self.presence {
            self.presence = Presence::Unknown;
        }
        if self.started.elapsed() > deadlines::LIST_TIME {
            self.backoff = backoff();
        }
        self.events = events(&self.collection, self.backoff.next().unwrap_or(LONGEST_BACKOFF));
        Change::Lost(error.to_string())
    }
}

fn has_expired(error: &Error) -> bool {
    match error {
        Error::WatchError(status)
        | Error::InitialListFailed(kube::Error::Api(status))
        | Error::WatchStartFailed(kube::Error::Api(status)) => status.code == 410,
        _ => false,
    }
}
