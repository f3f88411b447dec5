//! What must come true once nothing has gone wrong for a while.

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::{Choice, Duration, OfferedLabels, Snapshot, Timestamp, keys, set_pair};
use bayplan_objects::Pod;
use bayplan_reconcile::launch::Phase;
use serde_json::{Map, Value};

use super::calm::Calm;
use super::evictions::{ignores_drain, is_protected};
use super::pools::Terms;
use super::{Breach, EXPENDABLE_BELOW, HOUR, MINUTE, View};
use crate::api::{is_guest, is_tenant};
use crate::cloud::Machine;
use crate::scheduler::{Class, Filters, Host};
use crate::workloads::covering;
use crate::{Invariant, setup};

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

    /// The pools and the catalog, unless `check` has had them lately.
    fn market(&mut self, check: Invariant, view: &View) -> Option<Snapshot> {
        let next = self.next_search.entry(check).or_default();
        (*next <= view.agenda.now).then(|| *next = view.agenda.now + SEARCH_PERIOD)?;
        Some(setup::read(&view.api.objects, &view.settings.options).0)
    }

    pub(super) fn stranded_pod(&mut self, calm: &Calm, view: &View) -> Option<Breach> {
        let (now, timing) = (view.agenda.now, &view.agenda.timing);
        let is_overdue = |since: Timestamp| {
            // Only a timeout can show that a machine will not join.
            let timeouts = if view.cloud.join_failed_at >= Some(since - view.settings.join_timeout) { 2 } else { 0 };
            let allowed = POD_PATIENCE + 2 * (timing.boot + timing.devices) + timeouts * view.settings.join_timeout;
            now - since.max(calm.since_upset(now)) > allowed
        };
        let overdue: Vec<_> = view.waiting.iter().filter(|(_, since)| is_overdue(**since)).collect();
        overdue.first()?;
        let (market, mut tried) = (self.market(Invariant::PodsRun, view)?, BTreeSet::new());
        overdue.into_iter().find_map(|(key, since)| {
            let pod = view.api.pod(key).filter(|pod| {
                view.settings.scope.admits(pod) && pod.priority() >= EXPENDABLE_BELOW && tried.insert(pod.likeness())
            })?;
            let choice = offering_for(view.layout.class_of(&pod.key())?, &market, view)?;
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
                overdue.extend(due.map(|(state, _)| (node, state)));
            }
        }
        // A breaker that has tripped says what holds them.
        let breakers = view.api.stored.get("breakers").and_then(|text| serde_json::from_str::<Value>(text).ok());
        overdue.first().filter(|_| breakers.is_none_or(|it| it["tripped"].as_object().is_none_or(Map::is_empty)))?;
        let market = self.market(Invariant::NodesGo, view)?;
        let (node, state) = overdue.into_iter().find(|(node, _)| !is_held(node, &market, view))?;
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
fn is_held(node: &str, market: &Snapshot, view: &View) -> bool {
    let holds = |pod: &Pod| {
        // While its node is there, its zone counts towards a spread, and so must take its share.
        let zone = view.cloud.of_node(node).map(|it| it.choice().zone.as_str()).filter(|_| pod.has_hard_spread());
        let has_nowhere =
            || view.layout.class_of(&pod.key()).is_none_or(|class| lacks_offering(class, zone, market, view));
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

fn lacks_offering(class: &Class, zone: Option<&str>, market: &Snapshot, view: &View) -> bool {
    let is_supplied = |zone: &str| {
        market.instance_types.iter().any(|listed| {
            listed.offerings.iter().filter(|offering| offering.zone == zone).any(|offering| {
                let (instance_type, capacity_type) = (listed.name.clone(), offering.capacity_type.clone());
                view.cloud.can_supply(&Choice { instance_type, zone: zone.to_owned(), capacity_type }, view.agenda.now)
            })
        })
    };
    !zone.is_none_or(is_supplied) || offering_for(class, market, view).is_none()
}

/// An offering that is to be had, within every limit, and on whose node the scheduler would put such a pod.
fn offering_for(class: &Class, market: &Snapshot, view: &View) -> Option<Choice> {
    let (filters, caps) = (Filters::new(class, view.layout), &view.settings.caps);
    let owned = || view.cloud.machines.values().filter(|machine| !machine.is_phantom).map(|machine| &machine.request);
    let cost: f64 = owned().map(|it| it.offer.price.unwrap_or(0.0) * f64::from(it.hosts())).sum();
    // A slice is bought for a whole Job, on terms of its own.
    let is_alone = class.meta.label("jobset.sigs.k8s.io/jobset-name").is_none();
    (is_alone && owned().map(|it| it.hosts() as usize).sum::<usize>() < caps.max_nodes).then_some(())?;
    for pool in market.pools.iter().filter(|pool| pool.closed.is_none() && pool.min_values.is_empty()) {
        let terms = Terms::of(view.api.objects.pools().get(&pool.name)?);
        for instance_type in &market.instance_types {
            let theirs = owned().filter(|it| it.pool == pool.name).map(|it| (&it.capacity, it.hosts()));
            if terms.passed_limit(theirs.chain([(&instance_type.capacity, 1)])).is_some() {
                continue;
            }
            for offering in &instance_type.offerings {
                let labels = OfferedLabels { pool, instance_type, offering, extra: &[] };
                let (zone, capacity_type) = (offering.zone.clone(), offering.capacity_type.clone());
                let choice = Choice { instance_type: instance_type.name.clone(), zone, capacity_type };
                let is_affordable =
                    offering.price.is_some_and(|price| caps.max_hourly_cost.is_none_or(|cap| cost + price < cap));
                if !is_affordable
                    || labels.unmet_requirement().is_some()
                    || !view.cloud.can_supply(&choice, view.agenda.now)
                {
                    continue;
                }
                let (taints, allocatable) = (pool.taints.clone(), instance_type.allocatable.clone());
                let mut host = Host { labels: labels.to_pairs(), taints, allocatable, ..Host::default() };
                set_pair(&mut host.labels, keys::HOSTNAME, "new");
                view.workloads.daemons.shapes_for(&host.clone()).for_each(|daemon| host.seat(daemon));
                if filters.admit(&host, &[]) {
                    return Some(choice);
                }
            }
        }
    }
    None
}
