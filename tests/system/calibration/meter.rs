//! Adds up a real run from its watch events, and keeps a journal of them.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::time::Instant;

use bayplan::contract::keys::{INSTANCE_TYPE, ZONE};
use serde_json::{Value, json};

use super::Figures;
use super::watch::Change;

/// A Node that exists, and so costs its price.
struct Billed {
    since: Instant,
    price: f64,
    taints: Value,
}

impl Billed {
    fn cost_until(&self, end: Instant) -> f64 {
        self.price * end.duration_since(self.since).as_secs_f64() / 3600.0
    }
}

pub(super) struct Meter<'a> {
    start: Instant,
    prices: &'a HashMap<String, f64>,
    journal: File,
    nodes: HashMap<String, Billed>,
    /// The UID of each pod with each thing that it is known to have been through.
    seen: HashSet<(String, &'static str)>,
    totals: Figures,
}

impl<'a> Meter<'a> {
    pub(super) fn new(start: Instant, prices: &'a HashMap<String, f64>, journal: File) -> Self {
        Self { start, prices, journal, nodes: HashMap::new(), seen: HashSet::new(), totals: Figures::default() }
    }

    pub(super) fn observe(&mut self, &Change { at, ref object, is_gone }: &Change) {
        match object["kind"].as_str() {
            Some("Node") => self.observe_node(at, object, is_gone),
            _ if object["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet" => {}
            _ => self.observe_pod(at, object, is_gone),
        }
    }

    pub(super) fn finish(self, end: Instant) -> Figures {
        let unbilled: f64 = self.nodes.values().map(|node| node.cost_until(end)).sum();
        Figures { cost: self.totals.cost + unbilled, ..self.totals }
    }

    fn observe_node(&mut self, at: Instant, node: &Value, is_gone: bool) {
        let (name, labels) = (node["metadata"]["name"].as_str().unwrap(), &node["metadata"]["labels"]);
        let price = self.prices[labels[INSTANCE_TYPE].as_str().unwrap()];
        let taints = node["spec"]["taints"].as_array().into_iter().flatten();
        let taints: Value = taints.map(|taint| taint["key"].clone()).collect();
        let entry = json!({"node": name, "type": labels[INSTANCE_TYPE], "zone": labels[ZONE], "price": price, "taints": taints});
        match self.nodes.get_mut(name) {
            Some(billed) if is_gone => {
                self.totals.cost += billed.cost_until(at);
                self.nodes.remove(name);
                self.record(at, "node-gone", entry);
            }
            Some(billed) if billed.taints == taints => {}
            Some(billed) => {
                billed.taints = taints;
                self.record(at, "node-taints", entry);
            }
            None => {
                self.totals.launches += 1;
                self.nodes.insert(name.to_owned(), Billed { since: at, price, taints });
                self.record(at, "node-registered", entry);
            }
        }
    }

    fn observe_pod(&mut self, at: Instant, pod: &Value, is_gone: bool) {
        // The Eviction API adds this condition before it deletes a pod.
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        let is_evicted = conditions.any(|condition| condition["reason"] == "EvictionByEvictionAPI");
        let (uid, node) = (pod["metadata"]["uid"].as_str().unwrap(), &pod["spec"]["nodeName"]);
        let stages = [
            ("pod-created", true),
            ("pod-bound", node.is_string()),
            ("pod-evicted", is_evicted),
            ("pod-gone", is_gone),
        ];
        for (stage, is_reached) in stages {
            if is_reached && self.seen.insert((uid.to_owned(), stage)) {
                self.totals.evictions += u32::from(stage == "pod-evicted");
                self.record(at, stage, json!({"pod": pod["metadata"]["name"], "node": node}));
            }
        }
    }

    fn record(&mut self, at: Instant, event: &str, mut entry: Value) {
        entry["at"] = (at.duration_since(self.start).as_millis() as f64 / 1000.0).into();
        entry["event"] = event.into();
        self.journal.write_all(format!("{entry}\n").as_bytes()).unwrap();
    }
}
