//! Tasks that cannot outlive a term.

use std::future::pending;

use tokio::task::{JoinError, JoinSet};

use crate::kube::election::Term;

/// Dropping it cancels them all.
pub(super) struct Tasks<T> {
    term: Term,
    running: JoinSet<Option<T>>,
}

impl<T: Send + 'static> Tasks<T> {
    pub(super) fn new(term: Term) -> Self {
        Self { term, running: JoinSet::new() }
    }

    /// The task checks the term itself, since after a stall it may be woken before its owner.
    pub(super) fn spawn(&mut self, task: impl Future<Output = T> + Send + 'static) {
        let term = self.term.clone();
        self.running.spawn(async move { term.during(task).await });
    }

    /// Waits for a task to end within the term. An error is a panic. Safe to cancel.
    pub(super) async fn next(&mut self) -> Result<T, JoinError> {
        match self.running.join_next().await.and_then(Result::transpose) {
            Some(ended) => ended,
            None => pending().await,
        }
    }
}
