//! Keeps the wanted policy in service, or else the last good one.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::EventType::{Normal, Warning};
use kube::{Resource, ResourceExt};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::ledger::{Ledger, Version};
use super::load::Fetched;
use super::objects::{self, Objects};
use super::resource::{Fault, Mode, Policy};
use super::vault::{self, Vault};
use super::wanted::{BUILTIN, LoadSchedule, Occasion, Wanted};
use super::{Serving, blocking, trial};
use crate::operations::state::{self, PolicyReport};
use crate::operations::{Operations, lock};

const VAULT_TIME: Duration = Duration::from_secs(30);
const SAVE_RETRY: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct Loaded {
    fetched: Fetched,
    serving: Arc<Serving>,
}

struct Manager {
    operations: Operations,
    schedule: LoadSchedule,
    current: Option<Loaded>,
    /// Why `current` is not what is wanted.
    fault: Option<Fault>,
    /// The active Policy object, which Events are about.
    subject: Option<ObjectReference>,
    ledger: Ledger,
    /// The ledger as the state has it, with the bytes of its good policies in the vault.
    saved: Ledger,
    next_save: Instant,
    /// Those of the ledger's good policies that are compiled, so that going back takes no time.
    spares: Vec<Loaded>,
    /// Whether it has been said that no policy is left.
    holding: bool,
}

pub(super) async fn keep(operations: Operations, objects: watch::Receiver<Objects>, ledger: Ledger) {
    let mut manager = Manager {
        operations,
        schedule: LoadSchedule::default(),
        current: None,
        fault: None,
        subject: None,
        saved: ledger.clone(),
        ledger,
        next_save: Instant::now(),
        spares: Vec::new(),
        holding: false,
    };
    let mut news = objects.clone();
    loop {
        if let Some(active) = objects::in_mode(&objects, Mode::Active) {
            manager.step(&active).await;
        }
        tokio::select! {
            () = manager.operations.0.policies.attention.notified() => {}
            Ok(()) = news.changed() => {}
            () = tokio::time::sleep(manager.schedule.poll_interval()) => {}
        }
    }
}

impl Manager {
    async fn step(&mut self, active: &[Policy]) {
        let single = active.first().filter(|_| active.len() == 1);
        self.subject = single.map(|object| object.object_ref(&()));
        self.review();

        let conflict = (active.len() > 1).then(|| {
            let names: Vec<String> = active.iter().map(ResourceExt::name_any).collect();
            Fault::new(Fault::MULTIPLE_ACTIVE, format!("only one Policy may be active, not {}", names.join(" and ")))
        });
        let wanted = if conflict.is_some() { Wanted::default() } else { self.operations.0.policies.wanted(single) };
        let occasion = self.schedule.due(&wanted);
        if let Some(occasion) = occasion {
            if occasion == Occasion::Retry && self.current.is_none() {
                self.ledger.clear_failures();
            }
            let outcome = match &conflict {
                Some(conflict) => Err(conflict.clone()),
                None => self.adopt(&wanted, occasion).await,
            };
            self.note(outcome.err(), occasion);
        }
        if self.current.is_none() && (occasion.is_some() || !self.holding) {
            self.roll_back().await;
        }
        if conflict.is_some() && self.schedule.has_tried(&wanted) {
            self.fault = conflict;
        }
        self.save().await;
        self.report(if self.schedule.has_tried(&wanted) { active } else { &[] }).await;
    }

    /// Takes in how the current policy has fared in the loop.
    fn review(&mut self) {
        let Some(current) = self.current.clone() else { return };
        let (version, serving) = (&current.fetched.version, &current.serving);
        let proved = serving.proved.load(Ordering::Relaxed);
        if proved && self.fault.is_none() {
            self.schedule.reset_retries();
        }
        if proved && self.ledger.good.first() != Some(version) {
            self.ledger.served_well(version);
            self.spares.insert(0, current.clone());
            let mut good = self.ledger.good.clone();
            self.spares.retain(|spare| good.extract_if(.., |it| *it == spare.fetched.version).next().is_some());
        }
        // The guard makes unsound moves harmless, so they only cost a policy its place if another can take over.
        let replaceable = || self.ledger.rollback_targets().iter().any(|other| !other.acts_as(version));
        let unsound = lock(&serving.unsound).clone().filter(|_| replaceable());
        let Some(cause) = serving.failure.get().cloned().or(unsound) else { return };

        self.operations.policy_failed(serving, &cause);
        self.ledger.failed(version, &cause);
        self.count("failed");
        let fault = Fault::new(Fault::FAILED, format!("policy {} failed: {cause}", version.digest));
        self.operations.announce(self.subject.clone(), Warning, "PolicyFailed", &fault.message);
        // If this was a stand-in already, what matters is still why the wanted one does not serve.
        self.fault.get_or_insert(fault);
        self.serve(None);
    }

    async fn adopt(&mut self, wanted: &Wanted, occasion: Occasion) -> Result<(), Fault> {
        let fetched = self.operations.fetch(wanted).await?;
        let version = fetched.version.clone();
        if let Some(current) = self.current.as_mut().filter(|current| current.fetched.version.acts_as(&version)) {
            current.fetched.version = version;
            return Ok(());
        }
        if let Some(cause) = self.ledger.failure(&version).filter(|_| occasion != Occasion::Change) {
            return Err(Fault::new(Fault::FAILED, format!("policy {} failed: {cause}", version.digest)));
        }
        let refused = |error| Fault::new(Fault::REFUSED, format!("policy {} is refused: {error:#}", version.source));
        let loaded = self.compile(fetched).await.map_err(refused)?;
        // With nothing in service the last snapshot is stale, and the first pass is the trial.
        let latest = self.operations.0.policies.latest.borrow().clone().filter(|_| self.current.is_some());
        if let Some(pass) = latest {
            let candidate = loaded.serving.clone();
            let trial = blocking(move || trial::run(&candidate, &pass.snapshot, pass.now)).await;
            trial.context("it failed its trial on the current snapshot").map_err(refused)?;
        }
        // The policy that is about to go may have proved itself, or failed, in the meantime.
        self.review();
        self.ledger.clear_failure(&version);
        if occasion != Occasion::First {
            self.count("swapped");
        }
        let note = format!("policy {} from {} is serving", version.digest, version.source);
        self.operations.announce(self.subject.clone(), Normal, "PolicyServing", &note);
        self.serve(Some(loaded));
        Ok(())
    }

    fn note(&mut self, fault: Option<Fault>, occasion: Occasion) {
        if let Some(fault) = &fault {
            if fault.reason == Fault::FETCH_FAILED {
                self.schedule.retry();
            }
            if occasion != Occasion::Retry || self.fault.as_ref() != Some(fault) {
                self.count("refused");
                self.operations.announce(self.subject.clone(), Warning, "PolicyRefused", &fault.message);
            }
        }
        self.fault = fault;
    }

    /// Serves the last good policy. With none it holds, and tries everything again later.
    async fn roll_back(&mut self) {
        let mut rollback_targets = self.ledger.rollback_targets();
        if self.operations.0.policies.falls_back {
            rollback_targets.push(Version {
                source: BUILTIN.to_owned(),
                settings: "{}".to_owned(),
                ..Version::default()
            });
        }
        for version in rollback_targets {
            let fetched = match self.recover(&version).await {
                Ok(Some(fetched)) if self.ledger.failure(&fetched.version).is_none() => fetched,
                Ok(_) => continue,
                // It may be there after all, and an older policy must not act in its place.
                Err(error) => {
                    tracing::warn!(error = format!("{error:#}"), "cannot read the last good policy");
                    break;
                }
            };
            match self.compile(fetched).await {
                Ok(loaded) => {
                    let note = format!("went back to policy {} from {}", loaded.serving.digest, version.source);
                    self.operations.announce(self.subject.clone(), Warning, "PolicyRolledBack", &note);
                    self.count("rolled-back");
                    return self.serve(Some(loaded));
                }
                Err(error) => {
                    tracing::warn!(version.digest, error = format!("{error:#}"), "cannot go back to a policy")
                }
            }
        }
        if !std::mem::replace(&mut self.holding, true) {
            let note = "no good policy is left, so nothing is planned; mend the policy, or use --fallback builtin";
            self.operations.announce(self.subject.clone(), Warning, "Holding", note);
        }
        self.schedule.retry();
    }

    /// The bytes of `version`: from memory, from the vault, or from its source if that still has them.
    async fn recover(&self, version: &Version) -> Result<Option<Fetched>> {
        if let Some(spare) = self.spares.iter().find(|spare| spare.fetched.version == *version) {
            return Ok(Some(spare.fetched.clone()));
        }
        if let Some(state) = self.operations.0.state.as_ref().filter(|_| version.source != BUILTIN)
            && let Some(bytes) = timeout(VAULT_TIME, Vault(&state.maps).get(&version.digest)).await??
        {
            return Ok(Some(Fetched { version: version.clone(), bytes: bytes.into() }));
        }
        let fetched = self.operations.fetch(&Wanted::from(version)).await.ok();
        // The built-in policy is whichever this release has.
        let fetched = fetched.filter(|fetched| fetched.version.digest == version.digest || version.source == BUILTIN);
        if fetched.is_none() {
            tracing::warn!(version.digest, version.source, "a good policy is no longer to be had");
        }
        Ok(fetched)
    }

    async fn compile(&self, fetched: Fetched) -> Result<Loaded> {
        let mut known = self.current.iter().chain(&self.spares).map(|loaded| &loaded.serving);
        let compiled = known.find(|known| known.digest == fetched.version.digest).map(|known| known.policy.clone());
        Ok(Loaded { serving: self.operations.compile(&fetched, compiled).await?, fetched })
    }

    /// The loop takes its policy once a pass, so this switches between two of them.
    fn serve(&mut self, loaded: Option<Loaded>) {
        let shared = &self.operations.0;
        *lock(&shared.policies.serving) = loaded.as_ref().map(|loaded| loaded.serving.clone());
        shared.metrics.policy.clear();
        if let Some(loaded) = &loaded {
            shared.metrics.policy.get_or_create(&[("digest", loaded.serving.digest.clone())]).set(1);
            shared.changed.notify_one();
        }
        (self.current, self.holding) = (loaded, false);
    }

    fn count(&self, result: &'static str) {
        self.operations.0.metrics.swaps.get_or_create(&[("result", result)]).inc();
    }

    async fn save(&mut self) {
        if self.ledger == self.saved || Instant::now() < self.next_save {
            return;
        }
        match timeout(VAULT_TIME, self.write_ledger()).await.context("the API server does not answer").flatten() {
            Ok(()) => self.saved = self.ledger.clone(),
            Err(error) => {
                tracing::warn!(error = format!("{error:#}"), "the last good policy would not outlive a restart");
                self.next_save = Instant::now() + SAVE_RETRY;
            }
        }
    }

    /// The bytes go first and are pruned last, so that the ledger never names what is not there.
    async fn write_ledger(&self) -> Result<()> {
        let Some(state) = &self.operations.0.state else { return Ok(()) };
        let vault = Vault(&state.maps);
        for Fetched { version, bytes } in self.spares.iter().map(|spare| &spare.fetched) {
            if version.source == BUILTIN || self.saved.good.contains(version) {
                continue;
            }
            if bytes.len() > vault::LARGEST {
                tracing::warn!(version.digest, "the policy is too large to keep a copy of; pin its source");
            } else {
                vault.put(&version.digest, bytes).await?;
            }
        }
        state.write([state::change(state::LEDGER, &self.ledger)].into()).await?;
        vault.keep_only(self.ledger.good.iter().map(|version| version.digest.as_str())).await
    }

    async fn report(&self, objects: &[Policy]) {
        let current = self.current.as_ref();
        let version = current.map(|current| &current.fetched.version);
        let unsound = current.and_then(|current| lock(&current.serving.unsound).clone());
        let fault = match self.fault.clone() {
            Some(fault) if fault.reason == Fault::FAILED && current.is_some() => {
                Some(Fault { reason: Fault::ROLLED_BACK, ..fault })
            }
            fault => fault.or_else(|| unsound.map(|unsound| Fault::new(Fault::FAILED, unsound))),
        };
        self.operations.0.metrics.policy_ready.set((current.is_some() && fault.is_none()).into());
        let report = PolicyReport {
            digest: version.map(|version| version.digest.clone()),
            source: version.map(|version| version.source.clone()),
            error: fault.as_ref().map(|fault| fault.message.clone()),
        };
        self.operations.save(|| [state::change(state::POLICY_STATUS, &report)]).await;
        let proved = version.is_some_and(|version| self.saved.good.iter().any(|good| good.acts_as(version)));
        for object in objects {
            let status = object.judged(report.digest.as_deref(), fault.as_ref(), proved);
            objects::set_status(&self.operations.0.client, object, &status).await;
        }
    }
}
