//! Whether this process leads, and whether it is ready.

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::kube::election::{Election, Term};

#[derive(Clone)]
pub(crate) struct Health {
    shutdown: CancellationToken,
    election: Option<Election>,
    latest: watch::Sender<Progress>,
}

/// How far the latest term has come.
#[derive(Default)]
struct Progress {
    term: Option<Term>,
    has_policy: bool,
    synced: bool,
}

impl Health {
    pub(crate) fn new(shutdown: CancellationToken, election: Option<Election>) -> Self {
        Self { shutdown, election, latest: watch::Sender::default() }
    }

    pub(crate) fn begin(&self, term: Term) {
        self.latest.send_replace(Progress { term: Some(term), ..Progress::default() });
    }

    pub(crate) fn set_has_policy(&self, has_policy: bool) {
        self.latest.send_modify(|progress| progress.has_policy = has_policy);
    }

    pub(crate) fn set_synced(&self, synced: bool) {
        self.latest.send_modify(|progress| progress.synced = synced);
    }

    pub(super) fn is_leading(&self) -> bool {
        self.latest.borrow().term.as_ref().is_some_and(|term| !term.is_over())
    }

    /// The role in which it is ready, or why it is not.
    pub(super) fn readiness(&self) -> Result<&'static str, &'static str> {
        if self.shutdown.is_cancelled() {
            Err("shutting down")
        } else if !self.is_leading() {
            let follows = self.election.as_ref().is_some_and(Election::is_following);
            if follows { Ok("standing by") } else { Err("neither leading nor following a leader") }
        } else if !self.latest.borrow().has_policy {
            Err("no policy is serving")
        } else if !self.latest.borrow().synced {
            Err("the caches are not in sync")
        } else {
            Ok("leading")
        }
    }
}
