//! What must come true once nothing has gone wrong for a while.

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::{Choice, Duration, Timestamp};
use bayplan_objects::Pod;
use bayplan_reconcile::launch::Phase;
use serde_json::{Map, Value};

use super::calm::Calm;
use super::evictions::{ignores_drain, is_protected};
use super::market::Market;
use super::pools::Terms;
use super::{Breach, EXPENDABLE_BELOW, HOUR, MINUTE, UNSEEN, View};
use crate::Invariant;
use crate::api::{is_guest, is_tenant};
use crate::cloud::Machine;
use crate::workloads::covering;

/// How long a pod may wait, beyond the time that its node takes to come.
const POD_PATIENCE: Duration = 10 * MINUTE;
/// How long a pool may go without giving a node back while one is due.
const NODE_PATIENCE: Duration = 20 * MINUTE;
/// How long a node may be down before it is due.
const REPAIR_AFTER: Duration = 30 * MINUTE;
/// How long after the last change the fleet may still move.
const SETTLING_TIME: Duration = 2 * HOUR;
/// Looking for an offering is dear, so one that has not been found is looked for again only after this long.
const SEARCH_PERIOD: Duration = 5 * MINUTE;

#[derive(Default)]
pub(super) struct Rest {
    /// When each node's pods last changed.
    changed_at: BTreeMap<String, Timestamp>,
    /// When each pool last gave a node back.
    shrunk_at: BTreeMap<String, Timestamp>,
    /// When each check may next look for offerings.
    next_search: BTreeMap<Invariant, Timestamp>,
}

/// A breach if it is too late for anything to move.
pub(super) fn unsettled(what: &str, calm: &Calm, view: &View) -> Option<Breach> {
    let quiet_for = view.agenda.now - calm.since_change(view.agenda.now);
    let pools = || view.api.objects.pools().values().map(|pool| Terms::of(pool));
    let wait = || pools().filter_map(|terms| terms.consolidate_after()).max().unwrap_or(0);
    (quiet_for > SETTLING_TIME
        && quiet_for > SETTLING_TIME + wait()
        && pools().all(|terms| terms.expire_after().is_none()))
    .then(|| (Invariant::Settles, format!("{what}, {} minutes after the last change", quiet_for / MINUTE)))
}

/// Whether a node that has been wanted since then should have come.
pub(super) fn is_overdue(since: Timestamp, calm: &Calm, view: &View) -> bool {
    let (now, timing) = (view.agenda.now, &view.agenda.timing);
    // Only a timeout can show that a machine will not join.
    let timeouts = if view.cloud.join_failed_at >= Some(since - view.settings.join_timeout) { 2 } else { 0 };
    let allowed = POD_PATIENCE + 2 * (timing.boot + timing.devices) + timeouts * view.settings.join_timeout;
    now - since.max(calm.since_upset(now)) > allowed
}

impl Rest {
    pub(super) fn pod_changed(&mut self, pod: &Pod, view: &View) {
        if is_guest(pod) {
            self.changed_at.insert(pod.node.clone(), view.agenda.now);
        }
    }

    pub(super) fn giving_back(&mut self, id: &str, view: &View) {
        if let Some(machine) = view.cloud.machines.get(id).filter(|machine| !machine.nodes.is_empty()) {
            self.shrunk_at.insert(machine.request.pool.clone(), view.agenda.now);
            self.changed_at.retain(|node, _| !machine.nodes.contains(node));
        }
    }

    /// Whether a machine has gone so lately that the controller may not have seen what that frees under a limit.
    pub(super) fn has_just_shrunk(&self, view: &View) -> bool {
        self.shrunk_at.values().any(|at| view.agenda.now - at <= view.agenda.timing.teardown + UNSEEN)
    }

    /// The pools and the catalog, unless `check` has had them lately.
    pub(super) fn market(&mut self, check: Invariant, view: &View) -> Option<Market> {
        let next = self.next_search.entry(check).or_default();
        (*next <= view.agenda.now).then(|| *next = view.agenda.now + SEARCH_PERIOD)?;
        Some(Market::new(view))
    }

    pub(super) fn stranded_pod(&mut self, calm: &Calm, view: &View) -> Option<Breach> {
        let now = view.agenda.now;
        let overdue: Vec<_> = view.waiting.iter().filter(|(_, since)| is_overdue(**since, calm, view)).collect();
        overdue.first()?;
        let (market, mut tried) = (self.market(Invariant::PodsRun, view)?, BTreeSet::new());
        overdue.into_iter().filter(|(key, _)| !view.ruled.denied.contains(*key)).find_map(|(key, since)| {
            let pod = view.api.pod(key).filter(|pod| {
                view.settings.scope.admits(pod) && pod.priority() >= EXPENDABLE_BELOW && tried.insert(pod.likeness())
            })?;
            let choice = market.offering_for(pod, view.layout.class_of(key)?, market.nodes_needed(key)?, view)?;
            let Choice { instance_type, zone, capacity_type } = choice;
            let minutes = (now - since) / MINUTE;
            Some((
                Invariant::PodsRun,
                format!(
                    "{key} has waited {minutes} minutes, and {capacity_type} {instance_type} in {zone} would hold it"
                ),
            ))
        })
    }

    pub(super) fn overdue_node(&mut self, calm: &Calm, view: &View) -> Option<Breach> {
        let now = view.agenda.now;
        let mut overdue = Vec::new();
        for (name, pool) in view.api.objects.pools().iter() {
            let calm_since = calm.since_upset(now).max(self.shrunk_at.get(name).copied().unwrap_or(0));
            // Only a timeout can show that a replacement will not join.
            let timeout = view.settings.join_timeout;
            let has_failed = view.cloud.join_failed_at >= Some(now - NODE_PATIENCE - timeout);
            let patience = NODE_PATIENCE + if has_failed { timeout } else { 0 };
            if now - calm_since <= patience {
                continue;
            }
            let machines =
                view.cloud.machines.values().filter(|it| it.request.pool == name && it.request.slice.is_none());
            let nodes: Vec<_> = machines.filter_map(|machine| Some((machine.nodes.first()?, machine))).collect();
            let down = nodes.iter().filter(|(node, _)| view.kubelets.dead_since(node, now).is_some()).count() as u32;
            let (terms, all) = (Terms::of(pool), nodes.len() as u32);
            let launches = view.api.launches.values().filter(|launch| launch.spec.pool == name);
            let leaving = launches.filter(|launch| launch.status.phase == Phase::Draining).count() as u32;
            // When many nodes are down, the cause is likely to lie elsewhere.
            let may_repair = down <= all.div_ceil(5);
            for (node, machine) in nodes {
                let is_down = view.kubelets.dead_since(node, now).is_some();
                let is_blocked =
                    terms.may_block(all, leaving + if is_down { 0 } else { down }) || is_down && !may_repair;
                let due =
                    self.due(node, machine, &terms, view).filter(|(_, since)| !is_blocked && now - since > patience);
                let due = due.filter(|(state, _)| is_down || !view.ruled.holds(node, name, *state == "empty"));
                overdue.extend(due.map(|(state, _)| (node, state)));
            }
        }
        // A breaker that has tripped says what holds them.
        let breakers = view.api.stored.get("breakers").and_then(|text| serde_json::from_str::<Value>(text).ok());
        overdue.first().filter(|_| breakers.is_none_or(|it| it["tripped"].as_object().is_none_or(Map::is_empty)))?;
        let market = self.market(Invariant::NodesGo, view)?;
        let (node, state) = overdue
            .into_iter()
            .find(|(node, state)| !is_held(node, &market, view) && !is_needed(node, state, &market, view))?;
        Some((Invariant::NodesGo, format!("{node} is {state}, and nothing holds it")))
    }

    /// Why the node should go, and since when.
    fn due(&self, node: &str, machine: &Machine, terms: &Terms, view: &View) -> Option<(&'static str, Timestamp)> {
        let created_at = view.api.node(node)?.meta.created_at;
        let changed_at = self.changed_at.get(node).copied().or(created_at).unwrap_or(0).max(machine.created_at);
        let is_empty = !view.api.pods_on(node).any(|pod| is_guest(pod));
        let reasons = [
            ("empty", terms.consolidate_after().filter(|_| is_empty).map(|wait| changed_at.saturating_add(wait))),
            ("down", view.kubelets.dead_since(node, view.agenda.now).map(|since| since + REPAIR_AFTER)),
            ("expired", terms.expire_after().zip(created_at).map(|(age, at)| at.saturating_add(age))),
            ("drifted", (!machine.is_inherited && terms.has_outgrown(machine)).then_some(machine.created_at)),
        ];
        reasons.into_iter().filter_map(|(state, since)| Some((state, since?))).min_by_key(|(_, since)| *since)
    }
}

/// Whether a pod, a mark or a removal that it is a replacement in keeps the node, or its pods could go nowhere.
fn is_held(node: &str, market: &Market, view: &View) -> bool {
    let holds = |pod: &Pod| {
        // While its node is there, its zone counts towards a spread, and so must take its share.
        let zone = view.cloud.of_node(node).map(|it| it.choice().zone.as_str()).filter(|_| pod.has_hard_spread());
        let has_nowhere =
            || view.layout.class_of(&pod.key()).is_none_or(|class| market.lacks_offering(pod, class, zone, view));
        let is_short = || view.workloads.of(pod).is_some_and(|(_, it)| it.ready(view.api) < it.replicas());
        let is_guarded = || {
            covering(pod, view.api).next().is_some()
                || !view.settings.scope.admits(pod)
                || ignores_drain(pod)
                || is_short()
        };
        pod.meta.annotation("karpenter.sh/do-not-disrupt").is_some()
            || is_tenant(pod) && (is_protected(pod) || is_guarded() || has_nowhere())
    };
    let is_awaited =
        view.api.launches.values().any(|it| it.in_flight() && it.status.nodes.iter().any(|own| own == node));
    is_awaited
        || view.api.node(node).is_none_or(|node| node.protection().is_some())
        || view.api.pods_on(node).any(|pod| holds(pod))
}

/// Whether a pool's size or some stand-ins need the node, or one in its place that is not to be had.
fn is_needed(node: &str, state: &str, market: &Market, view: &View) -> bool {
    let name = view.cloud.of_node(node).map(|machine| &machine.request.pool);
    let Some(pool) = market.snapshot.pools.iter().find(|pool| Some(&pool.name) == name) else { return false };
    let nodes = view.cloud.machines.values().filter(|it| it.request.pool == pool.name && it.is_staying()).count();
    let has_no_successor = || state == "empty" || market.offering_in(pool, 1, |_| true, view).is_none();
    let is_prepaid = view.cloud.of_node(node).is_some_and(|it| state == "empty" && it.request.offer.price == Some(0.0));
    is_prepaid || (nodes <= pool.least_nodes() as usize || market.has_stand_ins()) && has_no_successor()
}
