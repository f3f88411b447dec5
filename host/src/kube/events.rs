//! Kubernetes Events, written off the loop.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder, Reporter};
use prometheus_client::metrics::counter::Counter;
use tokio::sync::mpsc;

use super::state::StateMap;
use crate::output::{clip, plain};

/// An Event that says the same of the same object is not repeated within this time.
const QUIET_TIME: Duration = Duration::from_secs(600);
const QUEUE_LENGTH: usize = 1024;
const MOST_REMEMBERED: usize = 50_000;
/// The API server's limit.
const LONGEST_NOTE: usize = 1024;
const LONGEST_LOGGED: usize = 2048;

/// Publishes Events. The default one, for a dry run, writes none.
#[derive(Clone, Default)]
pub(crate) struct Events(Option<Arc<Queues>>);

struct Queues {
    /// Pods have a queue of their own, so that a flood of them cannot crowd out a breaker.
    about_pods: mpsc::Sender<(Event, ObjectReference)>,
    about_others: mpsc::Sender<(Event, ObjectReference)>,
    recent: Mutex<HashMap<u64, Instant>>,
    /// What Events about the controller as a whole are attached to.
    controller: ObjectReference,
    dropped: Counter,
}

impl Events {
    pub(crate) fn start(client: Client, state: &StateMap, identity: String, dropped: Counter) -> Self {
        let (about_pods, pods) = mpsc::channel(QUEUE_LENGTH);
        let (about_others, others) = mpsc::channel(QUEUE_LENGTH);
        let reporter = Reporter { controller: "bayplan.dev/controller".to_owned(), instance: Some(identity) };
        for queue in [pods, others] {
            tokio::spawn(write(client.clone(), reporter.clone(), queue, dropped.clone()));
        }
        let (recent, controller) = (Mutex::default(), state.reference());
        Self(Some(Arc::new(Queues { about_pods, about_others, recent, controller, dropped })))
    }

    /// Queues an Event about `regarding`, or else about the controller. It never blocks, and a repeat is dropped.
    pub(crate) fn publish(&self, regarding: Option<ObjectReference>, kind: EventType, reason: &str, note: &str) {
        if let Some(queues) = &self.0 {
            queues.push(regarding.unwrap_or_else(|| queues.controller.clone()), kind, reason, note);
        }
    }

    /// Logs `note`, and publishes it.
    pub(crate) fn announce(&self, regarding: Option<ObjectReference>, kind: EventType, reason: &str, note: &str) {
        let note = clip(note, LONGEST_LOGGED);
        let line = plain(&note);
        match kind {
            EventType::Normal => tracing::info!(reason, "{line}"),
            EventType::Warning => tracing::warn!(reason, "{line}"),
        }
        self.publish(regarding, kind, reason, &note);
    }
}

impl Queues {
    fn push(&self, regarding: ObjectReference, kind: EventType, reason: &str, note: &str) {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let subject = (&regarding.kind, &regarding.namespace, &regarding.name, &regarding.uid);
        let key = recent.hasher().hash_one((subject, reason, note));
        if recent.get(&key).is_some_and(|sent| sent.elapsed() < QUIET_TIME) {
            return;
        }
        let queue = if regarding.kind.as_deref() == Some("Pod") { &self.about_pods } else { &self.about_others };
        let Ok(slot) = queue.try_reserve() else {
            self.dropped.inc();
            return;
        };
        if recent.len() >= MOST_REMEMBERED {
            recent.clear();
        }
        recent.insert(key, Instant::now());
        let (reason, note) = (reason.to_owned(), Some(clip(note, LONGEST_NOTE)));
        slot.send((Event { type_: kind, reason, note, action: "Autoscale".to_owned(), secondary: None }, regarding));
    }
}

async fn write(
    client: Client,
    reporter: Reporter,
    mut queue: mpsc::Receiver<(Event, ObjectReference)>,
    dropped: Counter,
) {
    let mut failing = false;
    while let Some((event, regarding)) = queue.recv().await {
        // A recorder that is kept counts a new note with an old reason as a repeat, and shows the old note.
        let written = Recorder::new(client.clone(), reporter.clone()).publish(&event, &regarding).await;
        if let Err(error) = &written {
            dropped.inc();
            if !failing {
                tracing::warn!(%error, "cannot write Events");
            }
        }
        failing = written.is_err();
    }
}
