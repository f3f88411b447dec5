//! The policy manager: which policy serves, how it is swapped, and what happens when it fails.
//!
//! The loop only ever reads [`Policies::serving`] and marks what it finds there. All the rest happens in
//! tasks of the term, so that no fetch, compilation or shadow delays a pass.

mod active;
mod ledger;
mod load;
mod objects;
pub(super) mod resource;
mod savings;
mod shadows;
mod trial;
mod vault;
mod wanted;

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use bayplan_contract::{Context, Needs, Timestamp};
use tokio::sync::{Notify, broadcast, watch};

use super::state::{self, Data};
use super::{Operations, Pass, Term, clip, lock};
use crate::policy_source::PolicyArgs;
use crate::sandbox::{Policy, Sandbox};

/// How far the shadows may fall behind before they skip passes.
const SHADOW_BACKLOG: usize = 4;
/// The most that is kept of an error, whose text may come from the policy.
const LONGEST_ERROR: usize = 1024;

/// A policy with its settings, and how it has fared since it was put to work.
pub(crate) struct Serving {
    pub(crate) policy: Policy,
    pub(crate) settings: String,
    pub(crate) needs: Needs,
    pub(crate) digest: String,
    /// It has made a sound pass.
    proved: AtomicBool,
    /// A call to it failed.
    failure: OnceLock<String>,
    /// Its last pass asked only for what cannot be right.
    unsound: Mutex<Option<String>>,
}

impl Serving {
    fn new(policy: Policy, settings: String, needs: Needs) -> Arc<Self> {
        let digest = policy.digest().to_owned();
        let (proved, failure, unsound) = Default::default();
        Arc::new(Self { policy, settings, needs, digest, proved, failure, unsound })
    }

    pub(crate) fn context(&self, now: Timestamp) -> Context {
        Context { now, settings: self.settings.clone(), offline: false, extensions: Vec::new() }
    }
}

pub(super) struct Policies {
    flags: PolicyArgs,
    falls_back: bool,
    sandbox: Sandbox,
    serving: Mutex<Option<Arc<Serving>>>,
    latest: watch::Sender<Option<Arc<Pass>>>,
    passes: broadcast::Sender<Arc<Pass>>,
    /// Counts SIGHUPs.
    reloads: AtomicU64,
    /// Wakes the task that keeps the active policy.
    attention: Notify,
}

impl Policies {
    pub(super) fn new(flags: PolicyArgs, falls_back: bool) -> anyhow::Result<Self> {
        Ok(Self {
            sandbox: flags.sandbox()?,
            flags,
            falls_back,
            serving: Mutex::default(),
            latest: watch::Sender::default(),
            passes: broadcast::Sender::new(SHADOW_BACKLOG),
            reloads: AtomicU64::new(0),
            attention: Notify::new(),
        })
    }

    pub(super) fn reload(&self) {
        tracing::info!("reloading policies");
        self.reloads.fetch_add(1, Ordering::Relaxed);
        self.attention.notify_one();
    }

    pub(super) fn passed(&self, pass: Pass) {
        let launches = pass.moves.iter().any(|step| !step.launches.is_empty());
        let unsound = trial::unsound(&pass.refused).filter(|_| !launches);
        let news = unsound.is_some() || !pass.policy.proved.swap(true, Ordering::Relaxed);
        *lock(&pass.policy.unsound) = unsound;
        let pass = Arc::new(pass);
        self.latest.send_replace(Some(pass.clone()));
        // Fails only while no shadow listens.
        let _ = self.passes.send(pass);
        if news {
            self.attention.notify_one();
        }
    }

    pub(super) fn step_down(&self) {
        *lock(&self.serving) = None;
        self.latest.send_replace(None);
    }
}

impl Operations {
    /// The policy for one pass. None means hold.
    pub(crate) fn policy(&self) -> Option<Arc<Serving>> {
        lock(&self.0.policies.serving).clone().filter(|serving| serving.failure.get().is_none())
    }

    /// Takes `policy` out of service at once. [`Self::changed`] resolves when another has taken over.
    pub(crate) fn policy_failed(&self, policy: &Arc<Serving>, error: &dyn Display) {
        policy.failure.get_or_init(|| clip(&format!("{error:#}"), LONGEST_ERROR));
        self.0.policies.attention.notify_one();
    }
}

pub(super) fn start(operations: &Operations, term: &Term, data: &Data) {
    // The last term's manager may have got one step further than the term did.
    operations.0.policies.step_down();
    let (sender, objects) = watch::channel(None);
    if operations.0.state.is_some() {
        term.spawn(objects::watch(operations.0.client.clone(), sender));
        term.spawn(shadows::keep(operations.clone(), objects.clone()));
    } else {
        sender.send_replace(Some(Arc::default()));
        term.spawn(savings::publish(operations.clone()));
    }
    term.spawn(active::keep(operations.clone(), objects, state::value(data, state::LEDGER)));
}

/// Runs a call into the sandbox off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> anyhow::Result<T> + Send + 'static) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
