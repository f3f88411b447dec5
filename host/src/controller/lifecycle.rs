//! Takes each Launch from its record to a registered node, and in the end gives its machine back.
//!
//! ```text
//! Recorded -> Requested -> Registered -> Ready <-> Draining -> Removing -> (deleted)
//!    ^------------'-------------'-> Failed -> (deleted)
//!     next offering
//! ```

use std::sync::Arc;

use bayplan_contract::Timestamp;
use kube::runtime::events::EventType;
use tokio::time::Instant;

use super::api::{self, launch_reference};
use super::jobs::{Subject, then};
use super::launch::{Launch, Offer, Phase};
use super::records::datetime;
use super::{Controller, limits};
use crate::clock::now;
use crate::providers::{Error, State};

/// How long a sold-out offering is avoided.
const STOCK_OUT: Timestamp = 180_000;
/// How long a failed Launch stays for people to see.
const FAILURE_SHOWN: Timestamp = 30_000;
/// How long a machine and its Node may seem to lack each other, as their watches differ in speed.
pub(super) const WATCH_SKEW: Timestamp = 30_000;

impl Controller {
    pub(super) fn reconcile_launches(&mut self, now: Timestamp) {
        let launches: Vec<_> = self.records.launches().cloned().collect();
        for launch in &launches {
            self.note_hosts(launch, now);
            let subject = Subject::Launch(launch.name().to_owned());
            let record = self.records.record(launch.name());
            if let Some(record) = record.filter(|record| record.durable() && !record.erased)
                && !self.jobs.is_running(&subject)
            {
                self.advance(&Arc::clone(&record.launch), now);
            }
        }
    }

    /// Records its Nodes, and what was really bought.
    fn note_hosts(&mut self, launch: &Launch, now: Timestamp) {
        let hosts = self.fleet.hosts(launch);
        if !hosts.iter().map(|node| &node.meta.name).eq(launch.nodes()) {
            let names = hosts.iter().map(|node| node.meta.name.clone()).collect();
            self.records.edit(launch.name(), |status| status.nodes = names);
        }
        let bought = self.fleet.machines.get(&launch.machine_id()).and_then(|machine| machine.choice.as_ref());
        if let Some(choice) = bought.filter(|&choice| launch.offering().map(Offer::choice).as_ref() != Some(choice)) {
            let listed = launch.spec.offerings.iter().find(|offer| offer.choice() == *choice).cloned();
            let offer = listed.unwrap_or_else(|| Offer::new(choice, self.catalog.price(choice)));
            self.records.edit(launch.name(), |status| status.offering = Some(offer));
        }
        if launch.spec.slice.is_some() && launch.phase() == Phase::Ready {
            let whole = self.fleet.is_up(launch);
            let since = |known: Option<_>| if whole { None } else { known.or(datetime(now)) };
            if self.records.edit(launch.name(), |status| status.broken_since = since(status.broken_since)) {
                self.schedule.change(Instant::now());
            }
        }
    }

    fn advance(&mut self, launch: &Arc<Launch>, now: Timestamp) {
        let (phase, state) = (launch.phase(), self.fleet.state(launch).cloned());
        let registered = self.fleet.hosts(launch).len();
        let overdue = now >= launch.since().saturating_add(self.settings.join_timeout);
        if launch.metadata.deletion_timestamp.is_some() && phase < Phase::Removing {
            // A registered node outlives its record, and is adopted again if the CRD is still there.
            return if registered > 0 || launch.spec.adopted {
                self.erase(launch);
            } else {
                self.fail(launch, "it was deleted before its node registered", now);
            };
        }
        match (phase, state) {
            (Phase::Removing | Phase::Failed, state) => self.give_back(launch, state.as_ref(), now),
            (Phase::Recorded, None) if launch.spec.adopted => self.erase(launch),
            (Phase::Recorded, None) if overdue => {
                let last = launch.status.as_ref().map_or("", |status| &status.message);
                self.fail(launch, &format!("it could not be requested in time: {last}"), now);
            }
            (Phase::Recorded, None) => self.request(launch, now),
            (Phase::Recorded, Some(_)) => self.enter(launch, Phase::Requested, now, ""),

            (Phase::Requested | Phase::Registered, Some(State::NoCapacity(why))) => self.sold_out(launch, &why, now),
            (Phase::Requested, None | Some(State::Leaving)) if registered == 0 => {
                self.sold_out(launch, "the machine vanished before its node registered", now);
            }
            (Phase::Requested | Phase::Registered, Some(State::Failed(why))) => {
                self.abandon(launch, format!("the machine failed: {why}"));
            }
            (_, None) => self.enter(launch, Phase::Removing, now, "its machine has gone"),
            (_, Some(State::Leaving)) => self.enter(launch, Phase::Removing, now, "its machine is being taken back"),

            (Phase::Requested, _) if registered >= launch.spec.hosts as usize => {
                self.enter(launch, Phase::Registered, now, "");
            }
            (Phase::Registered, _) if overdue && !self.fleet.is_up(launch) && self.holds_work(launch) => {
                self.mark_open(launch, now);
            }
            (Phase::Requested | Phase::Registered, _) if overdue && !self.fleet.is_up(launch) => {
                let ready = self.fleet.hosts(launch).iter().filter(|node| node.is_ready()).count();
                let why = match launch.spec.hosts {
                    1 if registered == 0 => "its node did not join in time".to_owned(),
                    1 => "its node did not become Ready in time".to_owned(),
                    hosts => format!("only {ready} of its {hosts} hosts came up in time"),
                };
                self.abandon(launch, why);
            }
            (Phase::Ready, _) if registered == 0 => {
                // GKE repairs a slice by recreating all of its nodes.
                let patience = if launch.spec.slice.is_some() { self.settings.join_timeout } else { WATCH_SKEW };
                if self.mismatches.has_lasted(&launch.machine_id(), patience, now) {
                    self.enter(launch, Phase::Removing, now, "its Node was deleted");
                }
            }
            _ => {}
        }
    }

    /// Whether pods would be lost with it. Part of a slice can run nothing, whatever is bound to it.
    fn holds_work(&self, launch: &Launch) -> bool {
        (launch.spec.slice.is_none() || launch.spec.adopted) && self.is_busy(launch)
    }

    pub(super) fn enter(&mut self, launch: &Launch, phase: Phase, now: Timestamp, message: &str) {
        tracing::debug!(launch = launch.name(), ?phase, message);
        self.records.edit(launch.name(), |status| status.enter(phase, now, message));
        if phase == Phase::Removing {
            self.report(launch, EventType::Normal, "Removing", message.to_owned());
            self.schedule.change(Instant::now());
        }
        self.round_wanted = true;
    }

    /// Logs a step, and publishes it as an Event on the Launch.
    pub(super) fn report(&self, launch: &Launch, kind: EventType, reason: &'static str, note: String) {
        match kind {
            EventType::Normal => tracing::info!(launch = launch.name(), "{reason}: {note}"),
            EventType::Warning => tracing::warn!(launch = launch.name(), "{reason}: {note}"),
        }
        self.operations.event(launch_reference(launch), kind, reason, note);
    }

    pub(super) fn fail(&mut self, launch: &Launch, why: &str, now: Timestamp) {
        self.enter(launch, Phase::Failed, now, why);
        self.report(launch, EventType::Warning, "Failed", why.to_owned());
        self.operations.metrics().launch("failed");
        self.schedule.change(Instant::now());
    }

    pub(super) fn sold_out(&mut self, launch: &Launch, why: &str, now: Timestamp) {
        self.operations.metrics().launch("stock-out");
        let offer = launch.offering().map(Offer::to_string).unwrap_or_default();
        self.try_next(launch, "StockOut", &format!("{offer} is sold out: {why}"), now);
    }

    /// Gives back a machine that did not come up, and only then moves on, so that two never run at once.
    fn abandon(&mut self, launch: &Arc<Launch>, why: String) {
        let (provider, launch) = (Arc::clone(&self.provider), Arc::clone(launch));
        self.jobs.start(Subject::Launch(launch.name().to_owned()), async move {
            match provider.remove(&launch.machine_id()).await {
                Ok(()) | Err(Error::NotFound) => {}
                Err(error) => return Err(error.into()),
            }
            then(move |controller| {
                controller.operations.metrics().launch("never-joined");
                if controller.is_unchanged(&launch) && !controller.try_next(&launch, "NeverJoined", &why, now()) {
                    launch.spec.pods.iter().for_each(|pod| controller.strike(&pod.name, &launch));
                }
            })
        });
    }

    /// Whether a Launch is still where it was when a job on it began.
    pub(super) fn is_unchanged(&self, earlier: &Launch) -> bool {
        let stage = |launch: &Launch| (launch.phase(), launch.machine_id());
        self.records.get(earlier.name()).is_some_and(|launch| stage(launch) == stage(earlier))
    }

    /// Avoids the present offering for a while, and moves to the next. Returns false if there is none.
    fn try_next(&mut self, launch: &Launch, reason: &'static str, why: &str, now: Timestamp) -> bool {
        if let Some(offer) = launch.offering() {
            self.catalog.unavailable.insert(offer.choice(), now + STOCK_OUT);
        }
        self.schedule.change(Instant::now());
        let tried = launch.status.as_ref().map_or(0, |status| status.attempt);
        let mut untried = (0..).zip(&launch.spec.offerings).filter(|(attempt, _)| *attempt > tried);
        let on_sale = |offer: &Offer| !self.catalog.unavailable.contains_key(&offer.choice());
        let pool = self.pool(&launch.spec.pool);
        let fits =
            |offer| pool.is_none_or(|pool| limits::would_hold(pool, &self.records, &self.catalog, launch, offer));
        let Some((attempt, offer)) = untried.find(|&(_, offer)| on_sale(offer) && fits(offer)) else {
            self.fail(launch, &format!("{why}; no alternative is left"), now);
            return false;
        };
        self.report(launch, EventType::Warning, reason, format!("{why}; trying {offer}"));
        self.records.edit(launch.name(), |status| {
            status.enter(Phase::Recorded, now, why);
            (status.attempt, status.offering, status.nodes) = (attempt, Some(offer.clone()), Vec::new());
        });
        self.round_wanted = true;
        true
    }

    fn give_back(&mut self, launch: &Arc<Launch>, state: Option<&State>, now: Timestamp) {
        let shown = launch.phase() == Phase::Failed && now < launch.since().saturating_add(FAILURE_SHOWN);
        match state {
            None if shown && launch.metadata.deletion_timestamp.is_none() => {}
            None => self.erase(launch),
            Some(State::Leaving) => {}
            // A pod that tolerates our taint has come since the last look, perhaps while nobody led.
            Some(State::Running) if self.holds_work(launch) => {
                self.records.edit(launch.name(), |status| status.removal = None);
                self.enter(launch, Phase::Ready, now, "");
                self.report(launch, EventType::Warning, "Kept", "a pod arrived before it was given back".to_owned());
            }
            Some(_) => self.remove_machine(launch.machine_id()),
        }
    }

    fn erase(&mut self, launch: &Arc<Launch>) {
        let (client, launch) = (self.client.clone(), Arc::clone(launch));
        self.jobs.start(Subject::Launch(launch.name().to_owned()), async move {
            api::erase_launch(client, &launch).await?;
            then(move |controller| controller.records.mark_erased(&launch))
        });
    }
}
