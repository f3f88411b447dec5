//! The state machine of a removal. [`Drain::stage`] is the only place that says how far one has come.
//!
//! ```text
//! Tainting -> AwaitingDestinations -> Prepared -> Evicting -> AwaitingShutdown -> Emptied -> (given back)
//!     '--------------'-------------------'-----------'-> (undone)
//! ```

use std::sync::Arc;

use bayplan_contract::{Duration, Timestamp, keys};
use bayplan_objects::{Node, Pod};

use crate::cluster::{ClusterState, has_taint, is_movable};
use crate::launch::{Launch, Launches, Phase, Removal};
use crate::nomination::Target;
use crate::turn::Turn;

/// How long the scheduler may go on binding pods to a node after we have seen its taint.
const TAINT_LAG: Duration = 1000;
/// How long past its grace period a pod is waited for. Its kubelet may be dead.
const OVERDUE: Duration = 60_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    /// The removal is being recorded, its nodes tainted, and the scheduler given time to see that.
    Tainting,
    /// A replacement, or a node that is to take pods, cannot yet.
    AwaitingDestinations,
    /// Eviction may begin.
    Prepared,
    Evicting,
    /// Only pods that are shutting down are left.
    AwaitingShutdown,
    /// The machines may be given back.
    Emptied,
}

/// A removal, as its Launches have it.
pub(super) struct Drain {
    pub(super) launches: Vec<Arc<Launch>>,
    /// The copy that has come furthest.
    pub(super) removal: Removal,
}

impl Drain {
    pub(super) fn of(id: &str, launches: &Launches) -> Self {
        let launches: Vec<_> = launches.drained_by(id).cloned().collect();
        let copies = launches.iter().filter_map(|launch| launch.status.removal.as_ref());
        let removal = copies.max_by_key(|copy| copy.evicting_since.is_some()).cloned().unwrap_or_default();
        Self { launches, removal }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.removal.evicting_since.is_some()
    }

    pub(super) fn nodes<'a>(&self, cluster: &'a ClusterState) -> impl Iterator<Item = &'a Arc<Node>> {
        self.launches.iter().flat_map(|launch| cluster.hosts(&launch.machine_id()))
    }

    pub(super) fn residents<'a>(&self, cluster: &'a ClusterState) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.nodes(cluster).flat_map(|node| cluster.cache.pods_on(&node.meta.name))
    }

    pub(super) fn is_busy(&self, cluster: &ClusterState) -> bool {
        self.residents(cluster).any(|pod| is_movable(pod))
    }

    /// The existing nodes that are to take its pods.
    pub(super) fn destinations(&self) -> impl Iterator<Item = &String> {
        let copies = self.launches.iter().filter_map(|launch| launch.status.removal.as_ref());
        copies.flat_map(|copy| &copy.placements).map(|destination| &destination.node)
    }

    /// `tainted_at` is set the first time that all its nodes are seen tainted.
    pub(super) fn stage(&self, tainted_at: &mut Option<Timestamp>, launches: &Launches, cx: &Turn) -> Stage {
        let cluster = cx.cluster;
        let is_tainted = self.launches.iter().all(|launch| launches.is_durable(&launch.name))
            && self.nodes(cluster).all(|node| has_taint(node, keys::LEAVING));
        if !is_tainted || cx.now < *tainted_at.get_or_insert(cx.now) + TAINT_LAG {
            Stage::Tainting
        } else if !self.is_busy(cluster) {
            let is_shutting_down = self.residents(cluster).any(|pod| is_departing(pod, cx.now));
            if is_shutting_down { Stage::AwaitingShutdown } else { Stage::Emptied }
        } else if !self.has_destinations(launches, cx) {
            Stage::AwaitingDestinations
        } else if self.has_begun() {
            Stage::Evicting
        } else {
            Stage::Prepared
        }
    }

    fn has_destinations(&self, launches: &Launches, cx: &Turn) -> bool {
        let is_up = |launch: &Arc<Launch>| {
            (Phase::Registered..=Phase::Ready).contains(&launch.phase()) && cx.cluster.is_up(launch)
        };
        self.removal.replacements.iter().all(|name| launches.get(name).is_some_and(is_up))
            && self.destinations().all(|node| Target::Node(node.clone()).is_coming(launches, cx) == Some(false))
    }
}

/// Whether the pod is shutting down, within its grace period.
pub(super) fn is_departing(pod: &Pod, now: Timestamp) -> bool {
    !pod.is_done() && !pod.is_node_bound() && pod.meta.deleted_at.is_some_and(|at| now < at.saturating_add(OVERDUE))
}
