//! The state machine of a removal. [`Drain::stage`] is the only place that says how far one has come.
//!
//! ```text
//! Tainting -> AwaitingDestinations -> Prepared -> Evicting -> AwaitingShutdown -> Detaching -> Emptied
//!     '--------------'-------------------'-----------'-> (undone)                                '-> (given back)
//! ```

use std::sync::Arc;

use bayplan_contract::words::cause;
use bayplan_contract::{Duration, keys};
use bayplan_objects::{Node, Pod};

use super::Progress;
use crate::cluster::{ClusterState, has_taint, is_live, is_movable};
use crate::launch::{Launch, Launches, Phase, Removal, is_evictable_daemon, tolerates_leaving};
use crate::nomination::{Reservations, Target};
use crate::turn::Turn;

/// How long the scheduler may go on binding pods to a node after we have seen its taint.
const TAINT_LAG: Duration = 1000;
/// How long load balancers are given to stop sending to a node.
const BALANCER_LAG: Duration = 5000;
/// The longest that volumes are given to detach. The cloud frees them when the machine goes, only more slowly.
const LONGEST_DETACHING: Duration = 120_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    /// The removal is being recorded, its nodes tainted, and the scheduler given time to see that.
    Tainting,
    /// A replacement, or a node that is to take pods, cannot run them yet.
    AwaitingDestinations,
    /// Eviction may begin.
    Prepared,
    Evicting,
    /// Only pods that are shutting down are left.
    AwaitingShutdown,
    /// Volumes and load balancers have yet to let go.
    Detaching,
    /// The machines may be given back.
    Emptied,
}

/// A pod on a node that is being drained.
#[derive(Clone, Copy)]
pub(super) struct Resident<'a> {
    pub(super) pod: &'a Arc<Pod>,
    pub(super) node: &'a Node,
    pub(super) launch: &'a Launch,
    spares_daemons: bool,
}

impl Resident<'_> {
    pub(super) fn must_leave(&self, cx: &Turn) -> bool {
        let Self { pod, node, launch, spares_daemons } = *self;
        if is_evictable_daemon(pod) {
            is_live(pod) && !spares_daemons && cx.settings.scope.admits(pod) && launch.waits_for_pods_of(node, cx)
        } else {
            // No record says when the evictions from a machine that is taken back began, and so which pod came back.
            launch.is_held_by(pod, node, cx) && !(launch.phase() == Phase::Removing && tolerates_leaving(pod))
        }
    }

    pub(super) fn is_shutting_down(&self, cx: &Turn) -> bool {
        self.launch.waits_for_shutdown(self.pod, self.node, cx)
    }
}

/// A removal, as its Launches have it.
pub(super) struct Drain {
    pub(super) launches: Vec<Arc<Launch>>,
    /// The copy that has come furthest.
    pub(super) removal: Removal,
    /// Whether DaemonSets' pods go with their nodes, without being evicted.
    pub(super) spares_daemons: bool,
}

impl Drain {
    pub(super) fn of(id: &str, launches: &Launches) -> Self {
        let launches: Vec<_> = launches.drained_by(id).cloned().collect();
        let copies = launches.iter().filter_map(|launch| launch.status.removal.as_ref());
        let removal = copies.max_by_key(|copy| copy.evicting_since.is_some()).cloned().unwrap_or_default();
        Self { launches, removal, spares_daemons: false }
    }

    /// What can be done for the pods of a machine that goes whatever we do.
    pub(super) fn of_lost(launch: &Arc<Launch>) -> Self {
        Self { launches: vec![Arc::clone(launch)], removal: Removal::default(), spares_daemons: true }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.removal.evicting_since.is_some()
    }

    pub(super) fn nodes<'a>(&'a self, cluster: &'a ClusterState) -> impl Iterator<Item = (&'a Launch, &'a Node)> {
        self.launches
            .iter()
            .flat_map(|launch| cluster.hosts(&launch.machine_id()).map(move |node| (&**launch, &**node)))
    }

    pub(super) fn residents<'a>(&'a self, cluster: &'a ClusterState) -> impl Iterator<Item = Resident<'a>> {
        let spares_daemons = self.spares_daemons;
        let of_node = move |(launch, node): (&'a Launch, &'a Node)| {
            cluster.cache.pods_on(&node.meta.name).map(move |pod| Resident { pod, node, launch, spares_daemons })
        };
        self.nodes(cluster).flat_map(of_node)
    }

    /// A pod that was read from the API server, as a resident.
    pub(super) fn resident<'a>(&'a self, pod: &'a Arc<Pod>, cluster: &'a ClusterState) -> Option<Resident<'a>> {
        let (launch, node) = self.nodes(cluster).find(|(_, node)| node.meta.name == pod.node)?;
        Some(Resident { pod, node, launch, spares_daemons: self.spares_daemons })
    }

    /// Whether any pod on it will need another node.
    pub(super) fn is_busy(&self, cluster: &ClusterState) -> bool {
        self.residents(cluster).any(|resident| is_movable(resident.pod))
    }

    /// Whether it must wait for its replacements: for its pods, or because they keep up a pool's size or its room.
    pub(super) fn needs_replacements(&self, launches: &Launches, cluster: &ClusterState) -> bool {
        let is_for_room = |launch: &Arc<Launch>| {
            launch.spec.replaces.as_ref() == Some(&self.removal.id)
                && launch.spec.pods.is_empty()
                && launch.spec.slice.is_none()
        };
        let mut replacements = self.removal.replacements.iter().filter_map(|name| launches.get(name));
        self.is_busy(cluster) || self.removal.cause != cause::UNHEALTHY && replacements.any(is_for_room)
    }

    /// By how much it lowers the cost of an hour, if it was made for that and every price is known.
    pub(super) fn saving(&self, launches: &Launches) -> Option<f64> {
        let price = |launch: &Arc<Launch>| Some(launch.offering()?.price? * f64::from(launch.spec.hosts));
        let is_paid_for = |launch: &&Arc<Launch>| launch.status.nodes.iter().any(|it| launches.prepaid.contains(it));
        let removed: Option<f64> = self.launches.iter().filter(|it| !is_paid_for(it)).map(price).sum();
        let replacements = self.removal.replacements.iter().filter_map(|name| launches.get(name));
        let own = replacements.filter(|launch| launch.spec.replaces.as_ref() == Some(&self.removal.id));
        let saving = removed? - own.map(price).sum::<Option<f64>>()?;
        (saving > 0.0 && [cause::EMPTY, cause::UNDERUTILIZED].contains(&self.removal.cause.as_str())).then_some(saving)
    }

    /// The existing nodes that are to take its pods.
    pub(super) fn destinations(&self) -> impl Iterator<Item = &String> {
        let copies = self.launches.iter().filter_map(|launch| launch.status.removal.as_ref());
        copies.flat_map(|copy| &copy.placements).map(|destination| &destination.node)
    }

    pub(super) fn stage(
        &self,
        progress: &mut Progress,
        reservations: &Reservations,
        launches: &Launches,
        cx: &Turn,
    ) -> Stage {
        let cluster = cx.cluster;
        let is_tainted = self.launches.iter().all(|launch| launches.is_durable(&launch.name))
            && self.nodes(cluster).all(|(_, node)| has_taint(node, keys::LEAVING));
        let tainted_for = if is_tainted { cx.now - *progress.tainted_at.get_or_insert(cx.now) } else { 0 };
        if tainted_for < TAINT_LAG {
            Stage::Tainting
        } else if !self.has_begun()
            && self.needs_replacements(launches, cluster)
            && !self.has_destinations(reservations, launches, cx)
        {
            Stage::AwaitingDestinations
        } else if self.residents(cluster).any(|resident| resident.must_leave(cx)) {
            let has_begun =
                |launch: &Arc<Launch>| launch.status.removal.as_ref().is_some_and(|it| it.evicting_since.is_some());
            if self.launches.iter().all(has_begun) { Stage::Evicting } else { Stage::Prepared }
        } else if self.residents(cluster).any(|resident| resident.is_shutting_down(cx)) {
            Stage::AwaitingShutdown
        } else if cx.now - *progress.emptied_at.get_or_insert(cx.now) < LONGEST_DETACHING && self.has_volumes(cx)
            || tainted_for < BALANCER_LAG
        {
            Stage::Detaching
        } else {
            Stage::Emptied
        }
    }

    fn has_destinations(&self, reservations: &Reservations, launches: &Launches, cx: &Turn) -> bool {
        let is_up = |launch: &Arc<Launch>| {
            (Phase::Registered..=Phase::Ready).contains(&launch.phase()) && cx.cluster.is_up(launch)
        };
        let has_place = |pod: &Arc<Pod>| {
            reservations.of(&pod.key()).is_none_or(|kept| kept.target.host_for(pod, launches, cx).is_some())
        };
        self.removal.replacements.iter().all(|name| launches.get(name).is_some_and(is_up))
            && self.destinations().all(|node| Target::Node(node.clone()).is_coming(launches, cx) == Some(false))
            && self.residents(cx.cluster).all(|resident| !is_movable(resident.pod) || has_place(resident.pod))
    }

    /// Whether a node has more volumes attached than the pods that stay on it account for.
    fn has_volumes(&self, cx: &Turn) -> bool {
        self.nodes(cx.cluster).filter(|(launch, node)| node.attached_volumes > 0 && !launch.has_given_up(node, cx)).any(
            |(_, node)| {
                node.attached_volumes > cx.cluster.cache.pods_on(&node.meta.name).map(|pod| pod.volume_count()).sum()
            },
        )
    }
}
