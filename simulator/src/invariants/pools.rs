//! What a Pool's manifest allows, read afresh.

use bayplan_contract::{Duration, Resources, add_resources, amount, keys};
use bayplan_objects::{Pool, parse_duration};
use serde_json::Value;

use crate::cloud::Machine;

pub(super) struct Terms {
    spec: Value,
    limits: Resources,
}

impl Terms {
    pub(super) fn of(pool: &Pool) -> Self {
        Self { spec: serde_json::json!(pool.spec), limits: pool.limits() }
    }

    pub(super) fn replicas(&self) -> Option<u32> {
        Some(self.spec["replicas"].as_u64()? as u32)
    }

    pub(super) fn least_nodes(&self) -> u32 {
        self.replicas().or(self.spec["minNodes"].as_u64().map(|count| count as u32)).unwrap_or(0)
    }

    /// None for never.
    pub(super) fn consolidate_after(&self) -> Option<Duration> {
        parse_duration(self.spec["disruption"]["consolidateAfter"].as_str().unwrap_or("0s")).ok()
    }

    /// None for never.
    pub(super) fn expire_after(&self) -> Option<Duration> {
        parse_duration(self.spec["template"]["spec"]["expireAfter"].as_str()?).ok()
    }

    /// How many of `nodes` each budget lets leave at once, with the budget.
    fn budgets(&self, nodes: u32) -> Vec<(u32, &Value)> {
        let stated =
            self.spec["disruption"]["budgets"].as_array().map_or(std::slice::from_ref(&Value::Null), Vec::as_slice);
        let allowed = |budget: &Value| {
            let text = budget["nodes"].as_str().unwrap_or("10%");
            let number: u32 = text.trim_end_matches('%').parse().unwrap_or(0);
            if text.ends_with('%') { (nodes * number).div_ceil(100) } else { number }
        };
        stated.iter().map(|budget| (allowed(budget), budget)).collect()
    }

    /// The most that may leave at once, by the budgets that hold at all times and for all causes.
    pub(super) fn may_leave(&self, nodes: u32) -> u32 {
        let always =
            self.budgets(nodes).into_iter().filter(|(_, it)| it["schedule"].is_null() && it["reasons"].is_null());
        always.map(|(allowed, _)| allowed).min().unwrap_or(u32::MAX)
    }

    /// Whether some budget could keep a node from leaving while `unavailable` others are down or going.
    pub(super) fn may_block(&self, nodes: u32, unavailable: u32) -> bool {
        self.budgets(nodes).iter().any(|(allowed, _)| *allowed <= unavailable)
    }

    /// The limit that these capacities together pass, if any.
    pub(super) fn passed_limit<'a>(&self, nodes: impl Iterator<Item = (&'a Resources, u32)>) -> Option<&str> {
        let mut total = Resources::new();
        for (capacity, count) in nodes.take_while(|_| !self.limits.is_empty()) {
            add_resources(&mut total, capacity, count.into());
            add_resources(&mut total, &[(keys::NODES.to_owned(), 1)], count.into());
        }
        self.limits.iter().find(|(name, limit)| amount(&total, name) > *limit).map(|(name, _)| name.as_str())
    }

    /// Whether the machine was asked for without one of the labels or taints that the pool now gives.
    pub(super) fn has_outgrown(&self, machine: &Machine) -> bool {
        let (template, request) = (&self.spec["template"], &machine.request);
        let mut labels = template["metadata"]["labels"].as_object().into_iter().flatten();
        let mut taints = template["spec"]["taints"].as_array().into_iter().flatten();
        labels.any(|(key, value)| bayplan_contract::lookup(&request.labels, key) != value.as_str())
            || taints.any(|taint| request.taints.iter().all(|had| taint["key"] != had.key))
    }
}
