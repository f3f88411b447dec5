//! The policy in service: where those who call it meet those who look after it.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use bayplan_contract::{Context, Needs, Snapshot, Timestamp};
use bayplan_reconcile::{Planned, PolicyRef};
use tokio::sync::{Notify, broadcast, watch};

use super::status::LONGEST_ERROR;
use super::trial;
use crate::output::clip;
use crate::sandbox::Policy;

/// How far the shadows may fall behind before they skip passes.
const SHADOW_BACKLOG: usize = 4;

/// A policy with its settings, and how it has fared since it was put to work.
pub(crate) struct Serving {
    pub(crate) policy: Policy,
    /// What the controller knows it by.
    pub(crate) reference: Arc<PolicyRef>,
    /// It has made a sound pass.
    pub(super) proved: AtomicBool,
    /// A call to it failed.
    pub(super) failure: OnceLock<String>,
    /// Its last pass asked only for what cannot be right.
    unsound: watch::Sender<Option<String>>,
}

impl Serving {
    pub(super) fn new(policy: Policy, settings: String, needs: Needs) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let (id, digest) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), policy.digest().to_owned());
        let reference = Arc::new(PolicyRef { id, digest, settings, group_by: needs.group_by });
        let (proved, failure, unsound) = Default::default();
        Arc::new(Self { policy, reference, proved, failure, unsound })
    }

    pub(crate) fn digest(&self) -> &str {
        &self.reference.digest
    }

    pub(crate) fn context(&self, now: Timestamp) -> Context {
        self.reference.context(now)
    }

    pub(super) fn unsound(&self) -> Option<String> {
        self.unsound.borrow().clone()
    }
}

/// A pass that the policy answered.
#[derive(Clone)]
pub(crate) struct Pass {
    pub(crate) serving: Arc<Serving>,
    pub(crate) planned: Arc<Planned>,
}

impl Pass {
    pub(super) fn snapshot(&self) -> &Snapshot {
        &self.planned.input.snapshot
    }

    pub(super) fn now(&self) -> Timestamp {
        self.planned.input.context.now
    }
}

/// The active policy of one term, and its passes.
#[derive(Clone)]
pub(crate) struct Active {
    serving: watch::Sender<Option<Arc<Serving>>>,
    latest: watch::Sender<Option<Pass>>,
    passes: broadcast::Sender<Pass>,
    verdicts: Arc<Notify>,
}

impl Active {
    pub(crate) fn new() -> Self {
        let (serving, latest, verdicts) = Default::default();
        Self { serving, latest, passes: broadcast::Sender::new(SHADOW_BACKLOG), verdicts }
    }

    /// The policy to call. None means hold.
    pub(crate) fn serving(&self) -> watch::Receiver<Option<Arc<Serving>>> {
        self.serving.subscribe()
    }

    /// Takes `failed` out of service at once, if it still serves.
    pub(crate) fn failed(&self, failed: &Arc<Serving>, error: &dyn Display) {
        failed.failure.get_or_init(|| clip(&format!("{error:#}"), LONGEST_ERROR));
        self.serving.send_if_modified(|serving| serving.take_if(|serving| Arc::ptr_eq(serving, failed)).is_some());
        self.verdicts.notify_one();
    }

    pub(crate) fn passed(&self, pass: Pass) {
        let outcome = &pass.planned.outcome;
        let launches = outcome.accepted.iter().any(|step| !step.launches.is_empty());
        let unsound = trial::unsound(&outcome.refused).filter(|_| !launches);
        let news = unsound.is_some() || !pass.serving.proved.swap(true, Ordering::Relaxed);
        pass.serving.unsound.send_replace(unsound);
        self.latest.send_replace(Some(pass.clone()));
        // Fails only while no shadow listens.
        let _ = self.passes.send(pass);
        if news {
            self.verdicts.notify_one();
        }
    }

    pub(crate) fn latest_pass(&self) -> watch::Receiver<Option<Pass>> {
        self.latest.subscribe()
    }

    pub(super) fn every_pass(&self) -> broadcast::Receiver<Pass> {
        self.passes.subscribe()
    }

    pub(super) fn set(&self, serving: Option<Arc<Serving>>) {
        self.serving.send_replace(serving);
    }

    /// Resolves when a policy has proved itself, or failed. For one waiter.
    pub(super) async fn verdict(&self) {
        self.verdicts.notified().await;
    }
}
