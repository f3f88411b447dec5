//! Adds up a real run from its watch events, and keeps a journal of them.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::time::Instant;

use bayplan::contract::InstanceType;
use bayplan::contract::keys::{INSTANCE_TYPE, ZONE};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::watch::Change;
use super::workloads::price;

/// What one phase came to.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Phase {
    pub(super) cost: f64,
    pub(super) evictions: u32,
    pub(super) launches: u32,
    /// In seconds, from the creation of each pod that was bound.
    pub(super) waits: Vec<f64>,
    /// How often the fleet came to rest dearer than before, with nothing but evictions to account for that.
    pub(super) dearer_moves: u32,
    pub(super) final_hourly_cost: f64,
    /// For how long the fleet had been at rest when it ended.
    pub(super) quiet_seconds: f64,
}

/// The last time that no pod waited and no node came or went.
#[derive(Default)]
struct Rest {
    hourly_cost: f64,
    created_since: u32,
    evicted_since: u32,
}

pub(super) struct Meter {
    start: Instant,
    prices: HashMap<String, f64>,
    journal: File,
    /// The price and the taints of each Node. It costs that for as long as it exists.
    nodes: HashMap<String, (f64, Value)>,
    billed_until: Instant,
    changed_at: Instant,
    /// By UID: since when each pod has waited.
    waiting: HashMap<String, Instant>,
    /// The UID of each pod with each thing that it is known to have been through.
    seen: HashSet<(String, &'static str)>,
    rest: Rest,
    phase: Phase,
}

impl Meter {
    pub(super) fn new(start: Instant, types: &[InstanceType], journal: File) -> Self {
        let prices = types.iter().filter_map(|each| Some((each.name.clone(), price(each)?))).collect();
        let (nodes, waiting, seen, rest, phase) = Default::default();
        Self { start, prices, journal, nodes, billed_until: start, changed_at: start, waiting, seen, rest, phase }
    }

    pub(super) fn observe(&mut self, &Change { at, ref object, is_gone }: &Change) {
        self.bill(at);
        match object["kind"].as_str() {
            Some("Node") => self.observe_node(at, object, is_gone),
            _ if object["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet" => {}
            _ => self.observe_pod(at, object, is_gone),
        }
        if self.is_at_rest() {
            let (Rest { hourly_cost, created_since, evicted_since }, now) = (&self.rest, self.hourly_cost());
            let was_move = *evicted_since > 0 && created_since <= evicted_since;
            self.phase.dearer_moves += u32::from(was_move && now > hourly_cost + 1e-6);
            self.rest = Rest { hourly_cost: now, ..Rest::default() };
        }
    }

    pub(super) fn end_phase(&mut self, end: Instant) -> Phase {
        self.bill(end);
        let quiet_seconds = if self.is_at_rest() { end.duration_since(self.changed_at).as_secs_f64() } else { 0.0 };
        Phase { final_hourly_cost: self.hourly_cost(), quiet_seconds, ..std::mem::take(&mut self.phase) }
    }

    fn hourly_cost(&self) -> f64 {
        self.nodes.values().map(|(price, _)| price).sum()
    }

    fn is_at_rest(&self) -> bool {
        self.waiting.is_empty() && self.nodes.values().all(|(_, taints)| *taints == json!([]))
    }

    fn bill(&mut self, until: Instant) {
        self.phase.cost += self.hourly_cost() * until.duration_since(self.billed_until).as_secs_f64() / 3600.0;
        self.billed_until = self.billed_until.max(until);
    }

    fn observe_node(&mut self, at: Instant, node: &Value, is_gone: bool) {
        let (name, labels) = (node["metadata"]["name"].as_str().unwrap(), &node["metadata"]["labels"]);
        let price = self.prices[labels[INSTANCE_TYPE].as_str().unwrap()];
        let taints = node["spec"]["taints"].as_array().into_iter().flatten();
        let taints: Value = taints.map(|taint| taint["key"].clone()).collect();
        let entry = json!({"node": name, "type": labels[INSTANCE_TYPE], "zone": labels[ZONE], "price": price, "taints": taints});
        match self.nodes.insert(name.to_owned(), (price, taints.clone())) {
            _ if is_gone => {
                self.nodes.remove(name);
                self.record(at, "node-gone", entry);
            }
            Some((_, former)) if former == taints => {}
            Some(_) => self.record(at, "node-taints", entry),
            None => {
                self.phase.launches += 1;
                self.record(at, "node-registered", entry);
            }
        }
    }

    fn observe_pod(&mut self, at: Instant, pod: &Value, is_gone: bool) {
        // The Eviction API adds this condition before it deletes a pod.
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        let is_evicted = conditions.any(|condition| condition["reason"] == "EvictionByEvictionAPI");
        let (uid, node) = (pod["metadata"]["uid"].as_str().unwrap(), &pod["spec"]["nodeName"]);
        let mut reaches = |stage, is_there: bool| {
            let is_new = is_there && self.seen.insert((uid.to_owned(), stage));
            is_new.then(|| self.record(at, stage, json!({"pod": pod["metadata"]["name"], "node": node}))).is_some()
        };
        let (created, bound) = (reaches("pod-created", true), reaches("pod-bound", node.is_string()));
        let (evicted, gone) = (reaches("pod-evicted", is_evicted), reaches("pod-gone", is_gone));
        self.waiting.extend(created.then(|| (uid.to_owned(), at)));
        if let Some(since) = (bound || gone).then(|| self.waiting.remove(uid)).flatten().filter(|_| bound) {
            self.phase.waits.push(at.duration_since(since).as_secs_f64());
        }
        self.phase.evictions += u32::from(evicted);
        self.rest.evicted_since += u32::from(evicted);
        self.rest.created_since += u32::from(created);
    }

    fn record(&mut self, at: Instant, event: &str, mut entry: Value) {
        self.changed_at = at;
        entry["at"] = (at.duration_since(self.start).as_millis() as f64 / 1000.0).into();
        entry["event"] = event.into();
        self.journal.write_all(format!("{entry}\n").as_bytes()).unwrap();
    }
}
