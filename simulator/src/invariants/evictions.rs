//! What must hold whenever a pod is evicted.

use std::collections::BTreeMap;

use bayplan_contract::{Taint, keys};
use bayplan_objects::Pod;
use bayplan_reconcile::launch::CORDONED;

use super::{Breach, EXPENDABLE_BELOW, Hourly, UNSEEN, View};
use crate::Invariant;
use crate::api::is_tenant;
use crate::scheduler::{Host, has_room};
use crate::workloads::{Workload, covering};

const CRITICAL: i32 = 2_000_000_000;
/// A workload may lose this many pods an hour for each of its replicas, and as many again.
const EVICTIONS_A_REPLICA: usize = 6;

#[derive(Default)]
pub(super) struct Evictions {
    /// By workload: how many evicted pods have yet to be made up for.
    missing: BTreeMap<String, u32>,
    /// By workload: the most replicas that it has had.
    largest: BTreeMap<String, u32>,
    recent: Hourly,
}

/// Whether the pod asks not to be evicted, or would not come back.
pub(super) fn is_protected(pod: &Pod) -> bool {
    let safe_to_evict = pod.meta.annotation("cluster-autoscaler.kubernetes.io/safe-to-evict");
    pod.meta.annotation("karpenter.sh/do-not-disrupt") == Some("true")
        || safe_to_evict == Some("false")
        || pod.meta.owner.is_none() && pod.handover().is_none() && safe_to_evict != Some("true")
}

/// Whether the pod's condition has held for so long that the controller must have seen it.
pub(super) fn has_long_been(pod: &Pod, kind: &str, view: &View) -> bool {
    let condition = pod.status.conditions().into_iter().find(|condition| condition.kind == kind);
    let is_old = |since: i64| view.agenda.now - since > UNSEEN;
    condition.map_or(kind != "Ready", |condition| condition.status == "True" && condition.since.is_none_or(is_old))
}

/// Whether no taint can keep the pod off a node that is being drained.
pub(super) fn ignores_drain(pod: &Pod) -> bool {
    let leaving = Taint { key: keys::LEAVING.into(), effect: "NoSchedule".into(), ..Taint::default() };
    pod.tolerations().iter().any(|toleration| toleration.tolerates(&leaving))
}

impl Evictions {
    pub(super) fn pod_changed(&mut self, before: Option<&Pod>, after: Option<&Pod>, view: &View) {
        let Some(pod) = after else { return };
        if let Some((id, workload)) = view.workloads.of(pod) {
            let is_back = pod.is_ready() && !before.is_some_and(Pod::is_ready);
            if let Some(missing) = self.missing.get_mut(id).filter(|missing| is_back && **missing > 0) {
                *missing = (*missing - 1).min(workload.replicas().saturating_sub(workload.ready(view.api)));
            }
            let largest = self.largest.entry(id.clone()).or_default();
            *largest = workload.replicas().max(*largest);
        }
    }

    pub(super) fn check(&mut self, pod: &Pod, view: &View) -> Vec<Breach> {
        let (key, id, mut breaches) = (pod.key(), view.workloads.id_of(pod), Vec::new());
        if is_protected(pod) || view.api.node(&pod.node).is_some() && view.cloud.of_node(&pod.node).is_none() {
            breaches.push((
                Invariant::Protection,
                format!("{key} is evicted, though it is protected or on a foreign node"),
            ));
        }
        // A pod whose machine is going anyway can only gain.
        if !view.cloud.of_node(&pod.node).is_some_and(|machine| machine.is_staying()) {
            return breaches;
        }
        let count = self.recent.count(&id, view.agenda.now);
        if count > EVICTIONS_A_REPLICA * (self.largest.get(&id).copied().unwrap_or(1) as usize + 1) {
            breaches.push((Invariant::BoundedEvictions, format!("{id} has had {count} evictions within an hour")));
        }
        // A pod that does not work has nothing to lose.
        if !has_long_been(pod, "Ready", view) || view.kubelets.dead_since(&pod.node, view.agenda.now).is_some() {
            return breaches;
        }
        let tier = |pod: &Pod| (pod.priority() >= CRITICAL, pod.is_daemon());
        let mut earlier = view.api.pods_on(&pod.node).filter(|other| {
            is_tenant(other)
                && tier(other) < tier(pod)
                && has_long_been(other, "PodScheduled", view)
                && !ignores_drain(other)
        });
        if let Some(other) = earlier.next() {
            breaches.push((Invariant::CriticalLast, format!("{key} is evicted before {}", other.key())));
        }
        if pod.meta.annotation("bayplan.dev/start-first") == Some("true") {
            let is_last = |(_, it): &(_, &Workload)| it.replicas() > 0 && it.ready(view.api) == 0;
            if pod.meta.owner.as_ref().is_some_and(|it| it.kind == "ReplicaSet")
                || view.workloads.of(pod).as_ref().is_some_and(is_last)
            {
                breaches.push((Invariant::Availability, format!("{key} is evicted before its successor is Ready")));
            }
        }
        if pod.is_node_bound() || pod.priority() < EXPENDABLE_BELOW {
            return breaches;
        }
        breaches.extend(
            lack_of_destination(pod, view)
                .map(|why| (Invariant::DestinationReady, format!("{key} is evicted, and {why}"))),
        );
        // Where there is a disruption budget, that says what the share is, and the API server holds it.
        if let Some((_, workload)) =
            view.workloads.of(pod).filter(|(_, it)| it.serves() && covering(pod, view.api).next().is_none())
        {
            let (missing, replicas) = (self.missing.entry(id.clone()).or_default(), workload.replicas());
            *missing = (*missing + 1).min((replicas + 1).saturating_sub(workload.ready(view.api)));
            if *missing > (replicas / 4).max(1) {
                breaches.push((
                    Invariant::Availability,
                    format!("{id} lacks {missing} of {replicas} replicas through evictions"),
                ));
            }
        }
        breaches
    }
}

/// Why no other node could run the pod now, were the controller to open it.
fn lack_of_destination(pod: &Pod, view: &View) -> Option<&'static str> {
    let class = view.layout.class_of(&pod.key())?;
    let (mut is_welcome, mut has_place) = (false, false);
    for (name, host) in view.layout.hosts.iter().filter(|(name, _)| **name != pod.node) {
        let is_our_cordon = view.api.node(name).is_some_and(|node| node.meta.annotation(CORDONED).is_some());
        let mut opened = host.clone();
        opened
            .taints
            .retain(|taint| taint.key != keys::STARTING && !(is_our_cordon && taint.key == keys::UNSCHEDULABLE));
        let is_just_lost = view.cloud.interrupted_at >= Some(view.agenda.now - UNSEEN)
            && view.cloud.of_node(name).is_some_and(|machine| !machine.is_staying());
        opened.taints.retain(|taint| !(is_just_lost && taint.key == keys::LEAVING));
        let empty = Host { requested: Vec::new(), ports: Vec::new(), ..opened.clone() };
        unseat_newcomers(&mut opened, name, view);
        let has_devices =
            |stays: &dyn Fn(&str) -> bool| view.layout.devices.suffice(pod, name, &view.api.objects, stays);
        let is_settled = |key: &str| {
            key != pod.key() && view.api.pod(key).is_some_and(|other| has_long_been(other, "PodScheduled", view))
        };
        if opened.suits(class.shape()) && has_room(class, &empty, &[]) && has_devices(&|_| false) {
            (is_welcome, has_place) = (true, has_place || has_room(class, &opened, &[]) && has_devices(&is_settled));
        }
    }
    match (is_welcome, has_place) {
        (false, _) => Some("no other node has the labels and devices for it, without a taint against it"),
        (true, false) => Some("no other node has room for it"),
        (true, true) => None,
    }
}

/// Takes the pods off `host` that were bound too lately for the controller to know.
pub(super) fn unseat_newcomers(host: &mut Host, name: &str, view: &View) {
    let newcomers = view.api.pods_on(name).filter(|pod| !pod.is_done() && !has_long_been(pod, "PodScheduled", view));
    newcomers.filter_map(|pod| view.layout.class_of(&pod.key())).for_each(|class| host.unseat(class.shape()));
}
