//! Which pods keep a machine from being given back.

use bayplan_contract::words::cause;
use bayplan_contract::{Duration, Timestamp, keys};
use bayplan_objects::{Node, Pod};

use super::Launch;
use crate::cluster::{is_live, no_schedule};
use crate::turn::Turn;

/// How long past its grace period a pod is waited for.
const OVERDUE: Duration = 60_000;
/// A node that goes down during its drain is given up after this long.
const DOWN_FOR: Duration = 300_000;

pub(crate) fn tolerates_leaving(pod: &Pod) -> bool {
    pod.tolerations().iter().any(|toleration| toleration.tolerates(&no_schedule(keys::LEAVING)))
}

fn is_tenant(pod: &Pod) -> bool {
    !pod.is_node_bound() || pod.handover().is_some()
}

/// One that tolerates the taint would only be made again.
pub(crate) fn is_evictable_daemon(pod: &Pod) -> bool {
    pod.is_daemon() && !tolerates_leaving(pod)
}

impl Launch {
    fn evicting_since(&self) -> Option<Timestamp> {
        Some(self.status.removal.as_ref()?.evicting_since?.as_millisecond())
    }

    /// How long pods may hold its removal up, if its pool limits that.
    pub(crate) fn grace_period(&self, cx: &Turn) -> Option<Duration> {
        let cause = self.status.removal.as_ref()?.cause.as_str();
        let is_compulsory = matches!(cause, cause::DRIFTED | cause::EXPIRED | cause::UNHEALTHY);
        cx.cluster.pool(&self.spec.pool).filter(|_| is_compulsory)?.termination_grace_period()
    }

    /// When its machine goes, whatever is still on it.
    pub(crate) fn deadline(&self, cx: &Turn) -> Option<Timestamp> {
        Some(self.evicting_since()?.saturating_add(self.grace_period(cx)?))
    }

    /// Whether its removal counts the pods of this node as lost: a dead kubelet will stop none of them.
    pub(crate) fn has_given_up(&self, node: &Node, cx: &Turn) -> bool {
        let down = node.failing_conditions().find(|condition| condition.kind == "Ready");
        self.status.removal.as_ref().zip(down).is_some_and(|(removal, down)| {
            matches!(removal.cause.as_str(), cause::UNHEALTHY | cause::EMPTY)
                || down.since.is_some_and(|since| cx.now - since >= DOWN_FOR)
        })
    }

    /// Whether the pod has come during the evictions, in spite of the taint. Evicting it would only bring another.
    pub(crate) fn has_come_back(&self, pod: &Pod) -> bool {
        // Creation times are in whole seconds.
        let is_new = self.evicting_since().zip(pod.meta.created_at).is_some_and(|(since, at)| at + 1000 > since);
        is_new && tolerates_leaving(pod)
    }

    pub(crate) fn waits_for_pods_of(&self, node: &Node, cx: &Turn) -> bool {
        !self.has_given_up(node, cx) && self.deadline(cx).is_none_or(|deadline| cx.now < deadline)
    }

    /// Whether the pod must leave the node before that can go.
    pub(crate) fn is_held_by(&self, pod: &Pod, node: &Node, cx: &Turn) -> bool {
        is_live(pod) && is_tenant(pod) && !self.has_come_back(pod) && self.waits_for_pods_of(node, cx)
    }

    /// Whether the pod is shutting down within its grace period, and is waited for.
    pub(crate) fn waits_for_shutdown(&self, pod: &Pod, node: &Node, cx: &Turn) -> bool {
        let is_departing = pod.meta.deleted_at.is_some_and(|at| cx.now < at.saturating_add(OVERDUE));
        is_departing
            && !pod.is_done()
            && (is_tenant(pod) || is_evictable_daemon(pod))
            && self.waits_for_pods_of(node, cx)
    }

    /// Whether pods would be lost with it. Part of a slice can run nothing, whatever is bound to it.
    pub(super) fn holds_work(&self, cx: &Turn) -> bool {
        let is_held = |node: &Node| cx.cluster.cache.pods_on(&node.meta.name).any(|pod| self.is_held_by(pod, node, cx));
        (self.spec.slice.is_none() || self.spec.adopted)
            && cx.cluster.hosts(&self.machine_id()).any(|node| is_held(node))
    }
}
