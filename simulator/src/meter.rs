//! Measures a run from the objects alone: the bill, waits and evictions.

use std::collections::BTreeMap;
use std::sync::Arc;

use bayplan_contract::{Choice, Commitments, Duration, Snapshot, Timestamp, words::capacity::ON_DEMAND};
use bayplan_objects::Pod;

use crate::agenda::Agenda;
use crate::api::is_tenant;
use crate::cloud::Cloud;
use crate::{Outcome, Sample};

const HOUR: f64 = 3_600_000.0;
const MOST_INTERVALS: u64 = 720;

#[derive(Default)]
pub(crate) struct Meter {
    /// What has been counted so far.
    pub(crate) outcome: Outcome,
    /// For each of our Nodes: its price, and when it came.
    billed: BTreeMap<String, (f64, Timestamp)>,
    credit: Credit,
    /// Since when each waiting pod has, by its key.
    pub(crate) waiting: BTreeMap<String, Timestamp>,
    most_waiting: usize,
}

/// What commitments take off the bill.
#[derive(Default)]
struct Credit {
    /// Has only the commitments and the instance types that they cover.
    terms: Snapshot,
    /// What each of our Nodes is.
    choices: BTreeMap<String, Choice>,
    /// What they cover an hour, and since when.
    rate: (f64, Timestamp),
}

/// The times of the samples of a run of this length, but for its end.
pub(crate) fn sample_times(duration: Duration) -> impl Iterator<Item = Duration> {
    let interval = duration.unsigned_abs().div_ceil(MOST_INTERVALS).max(1).next_multiple_of(1000);
    (0..duration).step_by(interval as usize)
}

impl Meter {
    pub(crate) fn pod_changed(&mut self, before: Option<&Arc<Pod>>, after: Option<&Arc<Pod>>, now: Timestamp) {
        let waits = |pod: &&Arc<Pod>| pod.node.is_empty() && is_tenant(pod) && !pod.is_gated();
        match (before.filter(waits), after.filter(waits)) {
            (None, Some(pod)) => drop(self.waiting.insert(pod.key(), now)),
            (Some(pod), None) => self.outcome.waits.extend(self.waiting.remove(&pod.key()).map(|since| now - since)),
            _ => {}
        }
        self.most_waiting = self.most_waiting.max(self.waiting.len());
    }

    pub(crate) fn node_came(&mut self, name: &str, cloud: &Cloud, now: Timestamp) {
        if let Some(machine) = cloud.of_node(name) {
            let price = machine.request.offer.price;
            self.outcome.unpriced_machines += u32::from(price.is_none());
            self.billed.insert(name.to_owned(), (price.unwrap_or(0.0), now));
            self.credit.choices.insert(name.to_owned(), machine.choice().clone());
            self.settle_credit(now);
        }
    }

    /// Takes up the commitments of a snapshot.
    pub(crate) fn commit(&mut self, snapshot: &Snapshot, now: Timestamp) {
        let instance_types =
            snapshot.instance_types.iter().filter(|it| it.commitment(ON_DEMAND).is_some()).cloned().collect();
        self.credit.terms = Snapshot { instance_types, extensions: snapshot.extensions.clone(), ..Snapshot::default() };
        self.settle_credit(now);
    }

    fn settle_credit(&mut self, now: Timestamp) {
        let (Credit { terms, choices, rate }, billed) = (&mut self.credit, &self.billed);
        self.outcome.cost -= rate.0 * (now - rate.1) as f64 / HOUR;
        let mut commitments = Commitments::new(terms);
        for (name, (price, _)) in billed.iter().take_while(|_| !terms.instance_types.is_empty()) {
            let listed = choices.get(name).and_then(|choice| terms.offering(choice));
            commitments
                .charge(listed.and_then(|(listed, offering)| listed.commitment(&offering.capacity_type)), *price);
        }
        *rate = (commitments.covered(), now);
    }

    pub(crate) fn node_went(&mut self, name: &str, now: Timestamp) {
        self.outcome.cost += self.billed.remove(name).map_or(0.0, |(price, since)| price * (now - since) as f64 / HOUR);
        self.settle_credit(now);
    }

    pub(crate) fn reprice(&mut self, cloud: &Cloud, now: Timestamp) {
        for name in self.billed.keys().cloned().collect::<Vec<_>>() {
            self.node_went(&name, now);
            let price = cloud.of_node(&name).and_then(|machine| machine.request.offer.price);
            self.billed.insert(name, (price.unwrap_or(0.0), now));
        }
        self.settle_credit(now);
    }

    pub(crate) fn sample(&mut self, at: Duration) {
        self.outcome.samples.push(Sample {
            at,
            nodes: self.billed.len() as u32,
            hourly_cost: (self.billed.values().fold(0.0, |sum, (price, _)| sum + price) - self.credit.rate.0).max(0.0),
            waiting: self.waiting.len() as u32,
            most_waiting: std::mem::replace(&mut self.most_waiting, self.waiting.len()) as u32,
            evictions: self.outcome.evictions.values().sum(),
        });
    }

    /// `reasons` are the controller's, for pods that wait.
    pub(crate) fn finish(mut self, reasons: &BTreeMap<String, String>, cloud: &Cloud, agenda: &Agenda) -> Outcome {
        self.sample(agenda.elapsed());
        for name in self.billed.keys().cloned().collect::<Vec<_>>() {
            self.node_went(&name, agenda.now);
            let bought = cloud.of_node(&name).map(|machine| (machine.request.pool.clone(), machine.choice().clone()));
            self.outcome.fleet.extend(bought.map(|bought| (name, bought)));
        }
        for (key, since) in self.waiting {
            self.outcome.waits.push(agenda.now - since);
            self.outcome.pending.insert(key.clone(), reasons.get(&key).cloned().unwrap_or_default());
        }
        self.outcome.waits.sort_unstable();
        Outcome { faults: agenda.faults, cost: self.outcome.cost.max(0.0), ..self.outcome }
    }
}
