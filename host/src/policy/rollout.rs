//! Keeps the wanted policy in service, or else the last good one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::EventType::{Normal, Warning};
use kube::{Resource, ResourceExt};
use tokio::sync::watch;
use tokio::time::Instant;

use super::feeds::Feeds;
use super::last_good::LastGoodStore;
use super::loader::Fetched;
use super::objects::{self, Objects};
use super::status::{Cause, Fault, PolicyReport, StatusWriter};
use super::track_record::{TrackRecord, Version};
use super::wanted::{LoadSchedule, Occasion, Wanted};
use super::{Active, FailedCall, Loader, Serving, trial};
use crate::blocking::unblock;
use crate::kube::crds::policy::{BUILTIN, Mode, Policy};
use crate::kube::events::Events;
use crate::sandbox;
use crate::telemetry::metrics::Metrics;

/// How long the earlier policies are left in peace once none of them has done better.
const INQUIRY_GAP: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Loaded {
    fetched: Fetched,
    serving: Arc<Serving>,
}

pub(super) struct Rollout {
    loader: Arc<Loader>,
    active: Active,
    store: LastGoodStore,
    status: StatusWriter,
    events: Events,
    metrics: Arc<Metrics>,

    schedule: LoadSchedule,
    current: Option<Loaded>,
    feeds: Feeds,
    /// Why `current` is not what is wanted.
    fault: Option<Fault>,
    /// The active Policy object, which Events are about.
    subject: Option<ObjectReference>,
    record: TrackRecord,
    /// The earlier policies that are compiled, so that going back takes no time.
    spares: Vec<Loaded>,
    /// Whether it has been said that no policy is left.
    holding: bool,
    next_inquiry: Instant,
}

impl Rollout {
    pub(super) fn new(
        loader: Arc<Loader>,
        active: Active,
        store: LastGoodStore,
        status: StatusWriter,
        events: Events,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self {
            record: store.saved().clone(),
            loader,
            active,
            store,
            status,
            events,
            metrics,
            schedule: LoadSchedule::default(),
            current: None,
            feeds: Feeds::default(),
            fault: None,
            subject: None,
            spares: Vec::new(),
            holding: false,
            next_inquiry: Instant::now(),
        }
    }

    pub(super) async fn run(mut self, mut objects: watch::Receiver<Objects>) {
        let mut reloads = self.loader.reloads();
        loop {
            if let Some(active) = objects::in_mode(&objects, Mode::Active) {
                self.step(&active).await;
            }
            tokio::select! {
                () = self.active.verdict() => {}
                Ok(()) = reloads.changed() => {}
                Ok(()) = objects.changed() => {}
                () = tokio::time::sleep(self.schedule.poll_interval()) => {}
            }
        }
    }

    async fn step(&mut self, active: &[Policy]) {
        let single = active.first().filter(|_| active.len() == 1);
        self.subject = single.map(|object| object.object_ref(&()));
        self.review();

        let conflict = (active.len() > 1).then(|| {
            let names: Vec<String> = active.iter().map(ResourceExt::name_any).collect();
            Fault::new(Cause::MultipleActive, format!("only one Policy may be active, not {}", names.join(" and ")))
        });
        let wanted = if conflict.is_some() { Wanted::default() } else { self.loader.wanted(single) };
        let occasion = self.schedule.due(&wanted);
        if let Some(occasion) = occasion {
            if occasion == Occasion::Retry && self.current.is_none() {
                self.record.clear_failures();
            }
            let outcome = match &conflict {
                Some(conflict) => Err(conflict.clone()),
                None => self.adopt(&wanted, occasion).await,
            };
            self.note(outcome.err(), occasion);
        }
        self.inquire().await;
        if self.current.is_none() && (occasion.is_some() || !self.holding) {
            self.roll_back().await;
        }
        if conflict.is_some() && self.schedule.has_tried(&wanted) {
            self.fault = conflict;
        }
        if let Some(current) = &self.current {
            let latest = self.active.latest_pass().borrow().clone();
            for note in self.feeds.refresh(&self.loader, &current.serving, latest).await {
                self.events.announce(self.subject.clone(), Warning, "RuleDataRefused", &note);
            }
        }
        let good = self.spares.iter().map(|spare| &spare.fetched).filter(|it| self.record.good.contains(&it.version));
        self.store.save(&self.record, &Vec::from_iter(good)).await;
        self.report(if self.schedule.has_tried(&wanted) { active } else { &[] }).await;
    }

    /// Takes in that the current policy has proved itself.
    fn review(&mut self) {
        let Some(current) = self.current.clone() else { return };
        let (version, serving) = (&current.fetched.version, &current.serving);
        let proved = serving.proved.load(Ordering::Relaxed);
        if proved && self.fault.is_none() {
            self.schedule.reset_retries();
        }
        if proved && self.record.good.first() != Some(version) {
            self.record.served_well(version);
            self.spares.insert(0, current.clone());
            let mut good = self.record.good.clone();
            self.spares.retain(|spare| good.extract_if(.., |it| *it == spare.fetched.version).next().is_some());
        }
    }

    /// Blames the current policy for a failed call only if an earlier one succeeds on the same input.
    async fn inquire(&mut self) {
        let Some(current) = self.current.clone().filter(|_| Instant::now() >= self.next_inquiry) else { return };
        let Some(call) = current.serving.failures.take_unexamined() else { return };
        let failure = format!("policy {} failed: {}", current.serving.digest(), call.cause);
        let mut at_fault = vec![current.fetched.version];
        let Some(better) = self.find_better(&call, &mut at_fault).await else {
            let note = format!("{failure}; no earlier policy does better on that input, so it stays and tries again");
            self.events.announce(self.subject.clone(), Warning, "PassFailed", &note);
            self.next_inquiry = Instant::now() + INQUIRY_GAP;
            return;
        };
        at_fault.iter().for_each(|version| self.record.failed(version, &call.cause));
        self.count("failed");
        let fault = Fault::new(Cause::Failed, failure);
        self.events.announce(self.subject.clone(), Warning, "PolicyFailed", &fault.message);
        // If this was a stand-in already, what matters is still why the wanted one does not serve.
        self.fault.get_or_insert(fault);
        self.go_back_to(better);
    }

    /// The latest earlier policy that succeeds where `call` failed. Those that do not are added to `failing`.
    async fn find_better(&mut self, call: &FailedCall, failing: &mut Vec<Version>) -> Option<Loaded> {
        for version in [self.record.with_one_rule_back(&failing[0]), self.earlier_versions()].concat() {
            let Some(earlier) = self.restore(&version).await.ok()? else { continue };
            if failing.iter().any(|tried| tried.acts_as(&earlier.fetched.version)) {
                continue;
            }
            if call.succeeds_with(&earlier.serving).await {
                return Some(earlier);
            }
            failing.push(earlier.fetched.version);
        }
        None
    }

    async fn adopt(&mut self, wanted: &Wanted, occasion: Occasion) -> Result<(), Fault> {
        let fetched = self.loader.fetch(wanted).await?;
        let version = fetched.version.clone();
        if let Some(current) = self.current.as_mut().filter(|current| current.fetched.version.acts_as(&version)) {
            current.fetched.version = version;
            return Ok(());
        }
        if let Some(cause) = self.record.failure(&version).filter(|_| occasion != Occasion::Change) {
            return Err(Fault::new(Cause::Failed, format!("policy {} failed: {cause}", version.digest)));
        }
        let refused = |error| Fault::new(Cause::Refused, format!("policy {} is refused: {error:#}", version.source));
        let loaded = self.compile(fetched).await.map_err(refused)?;
        self.loader.supply(&loaded.serving).await?;
        // Before the first pass there is no snapshot, and that pass is the trial.
        let latest = self.active.latest_pass().borrow().clone();
        if let Some(pass) = latest {
            let candidate = loaded.serving.clone();
            let trial = unblock(move || trial::run(&candidate, &pass)).await;
            trial.context("it failed its trial on the current snapshot").map_err(refused)?;
        }
        // The policy that is about to go may have proved itself in the meantime.
        self.review();
        self.record.clear_failure(&version);
        if occasion != Occasion::First {
            self.count("swapped");
        }
        let note = format!("policy {} from {} is serving{}", version.digest, version.source, with_rules(&version));
        self.events.announce(self.subject.clone(), Normal, "PolicyServing", &note);
        self.serve(loaded);
        Ok(())
    }

    fn note(&mut self, fault: Option<Fault>, occasion: Occasion) {
        if let Some(fault) = &fault {
            if fault.cause == Cause::FetchFailed {
                self.schedule.retry();
            }
            if occasion != Occasion::Retry || self.fault.as_ref() != Some(fault) {
                self.count("refused");
                self.events.announce(self.subject.clone(), Warning, "PolicyRefused", &fault.message);
            }
        }
        self.fault = fault;
    }

    /// Serves the last good policy. With none it holds, and tries everything again later.
    async fn roll_back(&mut self) {
        for version in self.earlier_versions() {
            match self.restore(&version).await {
                Ok(Some(loaded)) => return self.go_back_to(loaded),
                Ok(None) => {}
                Err(_) => break,
            }
        }
        if !std::mem::replace(&mut self.holding, true) {
            let note = "no good policy is left, so nothing is planned; mend the policy, or use --fallback builtin";
            self.events.announce(self.subject.clone(), Warning, "Holding", note);
        }
        self.schedule.retry();
    }

    /// What may be gone back to, best first.
    fn earlier_versions(&self) -> Vec<Version> {
        self.record.rollback_targets().into_iter().chain(self.loader.fallback()).collect()
    }

    fn go_back_to(&mut self, loaded: Loaded) {
        let version = &loaded.fetched.version;
        let note =
            format!("went back to policy {} from {}{}", loaded.serving.digest(), version.source, with_rules(version));
        self.events.announce(self.subject.clone(), Warning, "PolicyRolledBack", &note);
        self.count("rolled-back");
        self.serve(loaded);
    }

    /// None if `version` is of no use. After an error it may yet be, and an older one must not act in its place.
    async fn restore(&mut self, version: &Version) -> Result<Option<Loaded>> {
        let fetched = self.recover(version).await.inspect_err(|error| {
            tracing::warn!(error = format!("{error:#}"), "cannot read the last good policy");
        })?;
        let Some(fetched) = fetched.filter(|fetched| self.record.failure(&fetched.version).is_none()) else {
            return Ok(None);
        };
        let loaded = self.compile(fetched).await.inspect_err(|error| {
            tracing::warn!(version.digest, error = format!("{error:#}"), "cannot go back to a policy");
        });
        // A rule that lacks its data does less harm than having no policy.
        if let Ok(loaded) = &loaded
            && let Err(fault) = self.loader.supply(&loaded.serving).await
        {
            tracing::warn!(version.digest, error = fault.message, "an earlier policy lacks what its rules read");
        }
        let is_spare = |version: &Version| self.spares.iter().any(|spare| spare.fetched.version == *version);
        if let Ok(loaded) = &loaded
            && !is_spare(&loaded.fetched.version)
        {
            self.spares.push(loaded.clone());
        }
        Ok(loaded.ok())
    }

    async fn recover(&self, version: &Version) -> Result<Option<Fetched>> {
        let mut fetched = Fetched { version: version.clone(), components: BTreeMap::new() };
        let of_rules =
            version.rules.iter().filter_map(|it| Some((&it.digest, it.spec.source.as_ref()?, &it.spec.pull_secret)));
        for (digest, source, pull_secret) in
            [(&version.digest, &version.source, &version.pull_secret)].into_iter().chain(of_rules)
        {
            let Some(bytes) = self.recover_component(digest, source, pull_secret.as_deref()).await? else {
                tracing::warn!(digest, source, "a good policy is no longer to be had");
                return Ok(None);
            };
            // The built-in policy is whichever this release has.
            if source == BUILTIN {
                fetched.version.digest = sandbox::digest(&bytes);
            }
            fetched.components.insert(if source == BUILTIN { &fetched.version.digest } else { digest }.clone(), bytes);
        }
        Ok(Some(fetched))
    }

    /// From memory, from the store, or from its source if that still has it.
    async fn recover_component(
        &self,
        digest: &str,
        source: &str,
        pull_secret: Option<&str>,
    ) -> Result<Option<Arc<[u8]>>> {
        if let Some(bytes) = self.current.iter().chain(&self.spares).find_map(|it| it.fetched.components.get(digest)) {
            return Ok(Some(bytes.clone()));
        }
        if source != BUILTIN
            && let Some(bytes) = self.store.bytes(digest).await?
        {
            return Ok(Some(bytes.into()));
        }
        Ok(self
            .loader
            .read(source, pull_secret)
            .await
            .ok()
            .filter(|bytes| source == BUILTIN || sandbox::digest(bytes) == digest))
    }

    async fn compile(&self, fetched: Fetched) -> Result<Loaded> {
        let known = self.current.iter().chain(&self.spares).map(|loaded| loaded.serving.clone()).collect();
        Ok(Loaded { serving: self.loader.compile(&fetched, known).await?, fetched })
    }

    /// The loop takes its policy once a pass, so this switches between two of them.
    fn serve(&mut self, loaded: Loaded) {
        let serving = &loaded.serving;
        self.active.set(serving.clone());
        self.metrics.policy.clear();
        self.metrics.rules.clear();
        self.metrics.policy.get_or_create(&[("digest", serving.digest().to_owned())]).set(1);
        for rule in serving.policy.rules() {
            self.metrics.rules.get_or_create(&[("rule", rule.name.clone()), ("digest", rule.digest.clone())]).set(1);
        }
        if let Some(lag) = &serving.planner_lag {
            let note = format!("policy {}: {lag}", serving.digest());
            self.events.announce(self.subject.clone(), Warning, "PlannerOutdated", &note);
        }
        (self.current, self.holding, self.next_inquiry) = (Some(loaded), false, Instant::now());
    }

    fn count(&self, result: &'static str) {
        self.metrics.swaps.get_or_create(&[("result", result)]).inc();
    }

    async fn report(&self, objects: &[Policy]) {
        let current = self.current.as_ref();
        let version = current.map(|current| &current.fetched.version);
        let failing = current.and_then(|current| current.serving.failures.standing());
        let fault = match self.fault.clone() {
            Some(fault) if fault.cause == Cause::Failed && current.is_some() => {
                Some(Fault { cause: Cause::RolledBack, ..fault })
            }
            fault => fault.or_else(|| failing.map(|cause| Fault::new(Cause::Failed, cause))),
        };
        self.metrics.policy_ready.set((current.is_some() && fault.is_none()).into());
        let report = PolicyReport {
            digest: version.map(|version| version.digest.clone()),
            source: version.map(|version| version.source.clone()),
            rules: current.map(|current| self.feeds.report(&current.serving)).unwrap_or_default(),
            warning: current.and_then(|current| current.serving.planner_lag.clone()),
            error: fault.as_ref().map(|fault| fault.message.clone()),
        };
        self.status.set_report(&report).await;
        let proved = version.is_some_and(|version| self.store.saved().good.iter().any(|good| good.acts_as(version)));
        for object in objects {
            let mut status = object.judged(report.digest.as_deref(), fault.as_ref(), proved);
            status.rules.clone_from(&report.rules);
            self.status.set_status(object, &status).await;
        }
    }
}

fn with_rules(version: &Version) -> String {
    let rules = Vec::from_iter(version.rules.iter().map(|rule| format!("{} ({:.19})", rule.spec.name, rule.digest)));
    if rules.is_empty() { String::new() } else { format!(", with the rules {}", rules.join(", ")) }
}
