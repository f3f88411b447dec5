//! What must hold of machines and their Launches.

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::words::cause;
use bayplan_contract::{Timestamp, keys};
use bayplan_objects::{Kind, Pod};
use bayplan_reconcile::launch::{Launch, Phase};

use super::calm::Calm;
use super::evictions::ignores_drain;
use super::pools::Terms;
use super::{Breach, Hourly, MINUTE, UNSEEN, View, rest};
use crate::Invariant;
use crate::api::{is_guest, is_live, is_tenant};
use crate::cloud::Machine;

const EXCLUDED_FROM_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
/// How long a machine may lack a Launch, and a lowered limit or budget take to be followed.
const PATIENCE: i64 = 3 * MINUTE;
/// A pool may have this many replacements an hour for each of its nodes, and for two more.
const REPLACEMENTS_A_NODE: usize = 6;
/// What adding prices can leave in the last digits.
const NOISE: f64 = 1e-6;

#[derive(Default)]
pub(super) struct Machines {
    /// When each node last got a pod.
    bound_at: BTreeMap<String, Timestamp>,
    /// Since when each complaint has been true at every audit.
    suspicions: BTreeMap<String, Timestamp>,
    /// By the id of each removal: what its nodes cost, by Launch, if it is for cost.
    removed_prices: BTreeMap<String, BTreeMap<String, Option<f64>>>,
    /// By pool: the most nodes that it has had, and when each was last given back.
    largest: BTreeMap<String, u32>,
    given_back: Vec<(String, Timestamp)>,
    replacements: Hourly,
}

fn price(launch: &Launch, view: &View) -> Option<f64> {
    let request = &view.cloud.machines.get(&launch.machine_id())?.request;
    Some(request.offer.price? * f64::from(request.hosts()))
}

fn of_pool<'a>(pool: &'a str, view: &View<'a>) -> impl Iterator<Item = &'a Machine> {
    view.cloud.machines.values().filter(move |machine| machine.request.pool == pool)
}

impl Machines {
    pub(super) fn pod_changed(&mut self, before: Option<&Pod>, after: Option<&Pod>, view: &View) {
        if let Some(pod) = after.filter(|pod| is_tenant(pod) && before.is_none_or(|before| before.node != pod.node)) {
            self.bound_at.insert(pod.node.clone(), view.agenda.now);
        }
    }

    pub(super) fn giving_back(&mut self, id: &str, view: &View) -> Vec<Breach> {
        let (now, mut breaches) = (view.agenda.now, Vec::new());
        let Some(machine) = view.cloud.machines.get(id).filter(|machine| machine.is_staying()) else { return breaches };
        self.given_back.retain(|(_, at)| now - at < 2 * MINUTE);
        self.given_back.extend(machine.nodes.iter().map(|_| (machine.request.pool.clone(), now)));
        let has_deadline = machine.request.termination_grace_period.is_some();
        // Part of a slice can run nothing, and a dead node runs nothing.
        for name in machine.nodes.iter().filter(|_| machine.request.slice.is_none()) {
            let Some((node, bound_at)) = view.api.node(name).zip(self.bound_at.remove(name)) else { continue };
            if view.kubelets.dead_since(name, now).is_some() || !node.is_ready() {
                continue;
            }
            if let Some(pod) = view.api.pods_on(name).find(|pod| {
                is_live(pod) && is_guest(pod) && !ignores_drain(pod) && now - bound_at > UNSEEN && !has_deadline
            }) {
                breaches.push((Invariant::Protection, format!("{name} is given back with {} on it", pod.key())));
            }
            let has_opened = !node.cordoned && node.taints.iter().all(|taint| taint.key != keys::STARTING);
            if has_opened && node.meta.label(EXCLUDED_FROM_BALANCERS).is_none() {
                breaches.push((
                    Invariant::BalancersTold,
                    format!("{name} is given back without {EXCLUDED_FROM_BALANCERS}"),
                ));
            }
        }
        breaches
    }

    pub(super) fn launch_changed(
        &mut self,
        before: Option<&Launch>,
        launch: &Launch,
        calm: &Calm,
        view: &View,
    ) -> Vec<Breach> {
        let (pool, now, mut breaches) = (&launch.spec.pool, view.agenda.now, Vec::new());
        if before.is_some_and(|before| before.status.phase == launch.status.phase) {
            return breaches;
        }
        let nodes: u32 = of_pool(pool, view).map(|machine| machine.nodes.len() as u32).sum();
        let largest = self.largest.entry(pool.clone()).or_default();
        *largest = nodes.max(*largest);
        match (launch.status.phase, &launch.status.removal) {
            (Phase::Ready, _) if before.is_some_and(Launch::in_flight) && !launch.spec.adopted => {
                breaches.extend(rest::unsettled(&format!("{} is opened", launch.name), calm, view));
                let count = launch.spec.replaces.as_ref().map_or(0, |_| self.replacements.count(pool, now));
                if count > REPLACEMENTS_A_NODE * (*largest as usize + 2) {
                    breaches.push((
                        Invariant::BoundedLaunches,
                        format!("pool {pool} has had {count} replacements within an hour"),
                    ));
                }
            }
            (Phase::Draining, Some(removal)) => {
                // A pool of fixed size gives these causes when it shrinks, whatever that costs.
                let is_fixed = view.api.objects.pools().get(pool).is_some_and(|it| Terms::of(it).replicas().is_some());
                let is_for_cost = !is_fixed && [cause::UNDERUTILIZED, cause::EMPTY].contains(&removal.cause.as_str());
                let prices = self.removed_prices.entry(removal.id.clone()).or_default();
                prices.insert(launch.name.clone(), price(launch, view).filter(|_| is_for_cost));
                // The pass that decided it may still have counted nodes that have gone since.
                let counted = nodes + self.given_back.iter().filter(|(each, _)| each == pool).count() as u32;
                breaches.extend(over_budget(pool, counted, view).filter(|_| now - calm.since_upset(now) > PATIENCE));
            }
            (Phase::Removing, Some(removal)) => {
                let saved = self
                    .removed_prices
                    .remove(&removal.id)
                    .and_then(|prices| prices.into_values().sum::<Option<f64>>());
                let replacements =
                    view.api.launches.values().filter(|other| other.spec.replaces.as_ref() == Some(&removal.id));
                // What a commitment covers depends on all other nodes, so `settles` has to catch a swap that saves nothing.
                let is_listed = view.api.objects.count(Kind::Commitment) == 0 && !view.ruled.reprices();
                let spent = replacements.map(|other| price(other, view)).sum::<Option<f64>>().filter(|_| is_listed);
                if let Some((saved, spent)) =
                    saved.zip(spent).filter(|(saved, spent)| *spent > 0.0 && spent + NOISE > *saved)
                {
                    let detail = format!("{} swapped nodes of {saved:.4} an hour for nodes of {spent:.4}", removal.id);
                    breaches.push((Invariant::MovesSave, detail));
                }
            }
            _ => {}
        }
        breaches
    }

    pub(super) fn inspect(&mut self, calm: &Calm, view: &View) -> Vec<Breach> {
        let recorded: BTreeSet<String> = view.api.launches.values().map(|launch| launch.machine_id()).collect();
        let orphans =
            view.cloud.machines.iter().filter(|(id, machine)| machine.is_staying() && !recorded.contains(*id));
        let mut complaints: Vec<_> =
            orphans.map(|(id, _)| (Invariant::NoOrphans, format!("machine {id} has no Launch"))).collect();
        let mut buyers = BTreeMap::new();
        // A node is of no use once it has died, or pods that tolerate its taint have taken its room.
        let is_usable = |node: &String| {
            view.kubelets.dead_since(node, view.agenda.now).is_none() && !view.api.pods_on(node).any(|it| is_tenant(it))
        };
        for launch in view.api.launches.values().filter(|it| it.in_flight() && it.status.nodes.iter().all(is_usable)) {
            for pod in launch
                .spec
                .pods
                .iter()
                .filter(|pod| view.waiting.get(&pod.name).is_some_and(|since| *since <= launch.since()))
            {
                // Where other pods go can make the first node useless to one that spreads.
                if view.layout.class_of(&pod.name).is_none_or(|class| !class.shape().topology.is_empty()) {
                    continue;
                }
                let other = buyers.insert(&pod.name, &launch.name);
                complaints.extend(other.map(|other| {
                    (Invariant::BoughtOnce, format!("{other} and {} are both for {}", launch.name, pod.name))
                }));
            }
        }
        let (now, earlier) = (view.agenda.now, std::mem::take(&mut self.suspicions));
        complaints.retain(|(invariant, what)| {
            let since = earlier.get(what).copied().unwrap_or(now);
            self.suspicions.insert(what.clone(), since);
            now - since.max(calm.since_upset(now)) >= if *invariant == Invariant::NoOrphans { PATIENCE } else { 0 }
        });
        complaints
    }
}

fn over_budget(pool: &str, nodes: u32, view: &View) -> Option<Breach> {
    let allowed = Terms::of(view.api.objects.pools().get(pool)?).may_leave(nodes);
    // A slice goes whole, and a dead node is no loss.
    let is_counted = |launch: &Launch| {
        let is_alive = |node: &String| view.kubelets.dead_since(node, view.agenda.now).is_none();
        launch.spec.pool == pool && launch.spec.slice.is_none() && launch.status.nodes.iter().all(is_alive)
    };
    let leaving = view.api.launches.values().filter(|it| it.status.phase == Phase::Draining && is_counted(it)).count();
    (leaving > allowed as usize)
        .then(|| (Invariant::Limits, format!("pool {pool} drains {leaving} nodes, and its budget is {allowed}")))
}

/// Whether a new machine takes the fleet past a cap, or its pool past a limit.
pub(super) fn over_limit(id: &str, calm: &Calm, view: &View) -> Option<Breach> {
    let (caps, pool) = (&view.settings.caps, &view.cloud.machines.get(id)?.request.pool);
    let staying = || view.cloud.machines.values().filter(|machine| machine.is_staying());
    let nodes: u32 = staying().map(|machine| machine.request.hosts()).sum();
    let cost: f64 = staying().map(|it| it.request.offer.price.unwrap_or(0.0) * f64::from(it.request.hosts())).sum();
    // A replacement may stand beside the nodes that it replaces.
    let leaving = view.api.launches.values().filter(|launch| launch.status.phase > Phase::Ready);
    let leaving: BTreeSet<String> = leaving.map(|launch| launch.machine_id()).collect();
    let kept = of_pool(pool, view).filter(|machine| machine.is_staying() && !leaving.contains(&machine.request.id));
    let terms = view.api.objects.pools().get(pool).map(|pool| Terms::of(pool));
    let limit =
        terms.as_ref().and_then(|terms| terms.passed_limit(kept.map(|it| (&it.request.capacity, it.request.hosts()))));
    let passed = if nodes as usize > caps.max_nodes {
        format!("--max-nodes, at {nodes}")
    } else if caps.max_hourly_cost.is_some_and(|cap| cost > cap + NOISE) {
        format!("--max-hourly-cost, at {cost:.4}")
    } else {
        // The limit may have been lowered since the launch was decided.
        let is_settled = view.agenda.now - calm.since_upset(view.agenda.now) > PATIENCE;
        format!("the limit of pool {pool} on {}", limit.filter(|_| is_settled)?)
    };
    Some((Invariant::Limits, format!("machine {id} passes {passed}")))
}
