//! Leader election by Lease.
//!
//! A leader must stop when it cannot renew, and not only when it learns of a successor, so it acts until a
//! deadline that each renewal pushes on. Only local monotonic time is compared; clocks may differ freely.
//! `kube-lease-manager` does neither: cut off from the API server, its leader goes on leading.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

const LEASE: &str = "bayplan";
const TOO_LATE: &str = "it could not be renewed in time";

/// A stretch of time in which this process may act.
#[derive(Clone)]
pub(crate) struct Term {
    token: CancellationToken,
    deadline: Option<watch::Receiver<Instant>>,
}

impl Term {
    pub(crate) fn unelected(token: CancellationToken) -> Self {
        Self { token, deadline: None }
    }

    /// Resolves when the Lease is lost or the process is told to stop.
    async fn ended(&self) {
        let mut cancelled = pin!(self.token.cancelled());
        // A process that wakes from a long stall must not take one step before its timers catch up.
        poll_fn(|context| if self.is_over() { Poll::Ready(()) } else { cancelled.as_mut().poll(context) }).await;
    }

    pub(crate) fn is_over(&self) -> bool {
        if self.deadline.as_ref().is_some_and(|deadline| *deadline.borrow() <= Instant::now()) {
            self.token.cancel();
        }
        self.token.is_cancelled()
    }

    /// Runs `work` until the term ends. None if that came first.
    pub(crate) async fn during<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.ended() => None,
            outcome = work => Some(outcome),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Election {
    leases: Api<Lease>,
    identity: String,
    duration: Duration,
    following: Arc<AtomicBool>,
}

impl Election {
    pub(crate) fn new(client: Client, namespace: &str, identity: String, duration: Duration) -> Self {
        Self { leases: Api::namespaced(client, namespace), identity, duration, following: Arc::default() }
    }

    /// Whether the last look at the Lease found another leader.
    pub(crate) fn is_following(&self) -> bool {
        self.following.load(Ordering::Relaxed)
    }

    /// Waits for the Lease, and keeps it renewed until `token` is cancelled. Losing it cancels `token`.
    pub(crate) async fn win(&self, token: CancellationToken) -> Term {
        let mut seen = None;
        loop {
            let started = Instant::now();
            let attempt = timeout(self.tenure(), self.try_to_take(&mut seen)).await;
            self.following.store(matches!(attempt, Ok(Ok(false))), Ordering::Relaxed);
            match attempt {
                Ok(Ok(true)) => {
                    let (deadline, receiver) = watch::channel(started + self.tenure());
                    tokio::spawn(self.clone().keep(deadline, token.clone()));
                    return Term { token, deadline: Some(receiver) };
                }
                Ok(Ok(false)) => {}
                Ok(Err(error)) => tracing::warn!(%error, "cannot take part in the election"),
                Err(_) => tracing::warn!("cannot take part in the election: the API server does not answer"),
            }
            sleep(self.interval()).await;
        }
    }

    /// Lets a successor in without waiting for the Lease to run out.
    pub(crate) async fn resign(&self) -> kube::Result<()> {
        // A renewal that was under way when the term ended can still land, and cause one conflict.
        for _ in 0..2 {
            let Some(mut lease) = self.leases.get_opt(LEASE).await?.filter(|lease| self.holds(lease)) else { break };
            lease.spec.get_or_insert_default().holder_identity = None;
            if won(self.leases.replace(LEASE, &PostParams::default(), &lease).await)? {
                break;
            }
        }
        Ok(())
    }

    /// How long one renewal lets a leader act. The rest of the duration is for its requests to drain.
    fn tenure(&self) -> Duration {
        self.duration * 2 / 3
    }

    fn interval(&self) -> Duration {
        self.duration / 7
    }

    fn holds(&self, lease: &Lease) -> bool {
        holder(lease) == Some(&self.identity)
    }

    /// `seen` is another's Lease as last read, and since when it has been so.
    async fn try_to_take(&self, seen: &mut Option<(LeaseSpec, Instant)>) -> kube::Result<bool> {
        let found = self.leases.get_opt(LEASE).await?;
        if let Some(lease) = found.as_ref().filter(|lease| holder(lease).is_some() && !self.holds(lease)) {
            let spec = lease.spec.clone().unwrap_or_default();
            if seen.as_ref().is_none_or(|(known, _)| known.holder_identity != spec.holder_identity) {
                tracing::info!(leader = holder(lease), "standing by");
            }
            if seen.as_ref().is_none_or(|(known, _)| *known != spec) {
                *seen = Some((spec, Instant::now()));
            }
        } else if found.is_some() {
            *seen = None;
        }
        // A Lease that was deleted under a live leader is waited out like any other.
        if let Some((spec, since)) = seen {
            let stated = spec.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
            if since.elapsed() < stated.map_or(self.duration, Duration::from_secs) {
                return Ok(false);
            }
        }
        self.write(found).await
    }

    /// Writes this process in as the holder. False means that another wrote first.
    async fn write(&self, found: Option<Lease>) -> kube::Result<bool> {
        let exists = found.is_some();
        let metadata = ObjectMeta { name: Some(LEASE.to_owned()), ..ObjectMeta::default() };
        let mut lease = found.unwrap_or(Lease { metadata, spec: None });
        let (renewal, now) = (self.holds(&lease), MicroTime(Timestamp::now()));
        let spec = lease.spec.get_or_insert_default();
        if !renewal {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = i32::try_from(self.duration.as_secs()).ok();
        won(if exists {
            self.leases.replace(LEASE, &PostParams::default(), &lease).await
        } else {
            self.leases.create(&PostParams::default(), &lease).await
        })
    }

    async fn keep(self, deadline: watch::Sender<Instant>, token: CancellationToken) {
        let cause = token.run_until_cancelled(self.renew_until_lost(&deadline)).await;
        // The term may have noticed its deadline before this task did.
        let overdue = *deadline.borrow() <= Instant::now();
        if let Some(cause) = cause.or(overdue.then_some(TOO_LATE)) {
            deadline.send_replace(Instant::now());
            token.cancel();
            tracing::warn!(cause, "lost the Lease");
        }
    }

    async fn renew_until_lost(&self, deadline: &watch::Sender<Instant>) -> &'static str {
        loop {
            let until = *deadline.borrow();
            sleep_until(until.min(Instant::now() + self.interval())).await;
            let started = Instant::now();
            let renewal = async {
                match self.leases.get_opt(LEASE).await? {
                    Some(lease) if !self.holds(&lease) => Ok(None),
                    found => self.write(found).await.map(Some),
                }
            };
            match timeout_at(until, renewal).await {
                Ok(Ok(None)) => return "another holds it",
                Ok(Ok(Some(true))) if started < until => drop(deadline.send_replace(started + self.tenure())),
                Ok(Err(error)) if started < until => tracing::warn!(%error, "cannot renew the Lease"),
                Ok(Ok(Some(false))) if started < until => {}
                _ => return TOO_LATE,
            }
        }
    }
}

/// Who leads, going by this machine's clock. Good enough to tell a person, and never used to take over.
pub(crate) async fn leader(client: &Client, namespace: &str) -> kube::Result<Option<String>> {
    let lease = Api::<Lease>::namespaced(client.clone(), namespace).get_opt(LEASE).await?;
    let is_fresh = |spec: &LeaseSpec| {
        let silence = spec.renew_time.as_ref().map(|time| Timestamp::now().duration_since(time.0).as_secs());
        silence.zip(spec.lease_duration_seconds).is_some_and(|(silence, duration)| silence < duration.into())
    };
    Ok(lease.filter(|lease| lease.spec.as_ref().is_some_and(is_fresh)).as_ref().and_then(holder).map(str::to_owned))
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

fn won(write: kube::Result<Lease>) -> kube::Result<bool> {
    match write {
        Ok(_) => Ok(true),
        Err(kube::Error::Api(status)) if status.code == 409 => Ok(false),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_term_ends_at_its_deadline_even_if_no_task_has_noticed() {
        let (_sender, deadline) = watch::channel(Instant::now() + Duration::from_secs(10));
        let term = Term { token: CancellationToken::new(), deadline: Some(deadline) };
        assert!(term.ended().now_or_never().is_none());
        tokio::time::advance(Duration::from_secs(10)).await;
        assert!(term.ended().now_or_never().is_some());
        assert!(term.token.is_cancelled());
    }
}
