//! Whether a node of ours can run pods, and if not, why. Nothing else reads that off a Node.

use std::sync::Arc;

use bayplan_contract::internal::{is_accelerator, is_divided, is_expendable};
use bayplan_contract::words::{effect, source};
use bayplan_contract::{InstanceType, Taint, Timestamp, add_resources, amount, keys, lookup};
use bayplan_objects::{Kind, Node, Pod};

use super::{ClusterState, has_taint};
use crate::launch::{CORDONED, Launch};

/// What stands between a node and its pods.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Readiness {
    /// Its kubelet is not Ready.
    pub(crate) down: bool,
    /// It has a taint that some agent lifts once the node is set up.
    pub(crate) startup_taint: bool,
    /// It has yet to report an accelerator that its type has, or to publish its devices.
    pub(crate) lacks_devices: bool,
    /// We have yet to open it.
    pub(crate) closed: bool,
}

impl Readiness {
    /// Devices aside, which its batch does not wait for.
    pub(crate) fn may_open(self) -> bool {
        !self.down && !self.startup_taint
    }

    /// Whether an agent on the node has yet to finish.
    pub(crate) fn is_being_set_up(self) -> bool {
        self.startup_taint || self.lacks_devices
    }
}

impl ClusterState {
    pub(crate) fn readiness(&self, node: &Node, launch: &Launch) -> Readiness {
        let listed = launch.offering().and_then(|offering| self.catalog.get(&offering.instance_type));
        let declared = self.pool(&launch.spec.pool).map_or(&[][..], |pool| &pool.spec.template.spec.startup_taints);
        let lasts = |taint: &Taint| {
            taint.effect == effect::PREFER_NO_SCHEDULE
                || launch.spec.taints.iter().any(|lasting| lasting.key == taint.key)
                // Clouds taint accelerator nodes with the name of the resource, for good.
                || listed.is_some_and(|listed| amount(&listed.capacity, &taint.key) > 0)
        };
        // Once a node is open, a taint that its pool does not declare is somebody's doing, and may stay.
        let will_be_shed = |taint: &Taint| launch.in_flight() || declared.iter().any(|each| each.key == taint.key);
        // Other devices, such as network adapters, are listed for many types and switched on in few clusters.
        let mut devices = listed.iter().flat_map(|listed| &listed.allocatable).filter(|(name, _)| is_accelerator(name));
        let (objects, own_name) = (&self.cache.objects, &node.meta.name);
        let awaits_slices = |listed: &InstanceType| {
            // A GPU that is only implied may have a device plugin and no driver. That matters only to pods with claims.
            let has_claims =
                || launch.spec.pods.iter().filter_map(|it| self.cache.pod(&it.name)).any(|it| it.has_claims());
            objects.count(Kind::DeviceClass) > 0
                && objects.awaits_slices(
                    own_name,
                    &self.catalog.lessons.devices_or_listed(&launch.spec.pool, listed, has_claims()),
                )
        };
        let is_offered = |name: &str| {
            amount(&node.allocatable, name) > 0
                || is_divided(&node.allocatable, name)
                || objects.offers_by_claims(own_name, name)
                || amount(&objects.backed_resources(own_name), name) > 0
        };
        Readiness {
            down: !node.is_ready(),
            startup_taint: node.taints.iter().any(|it| it.key != keys::STARTING && !lasts(it) && will_be_shed(it)),
            lacks_devices: devices.any(|(name, count)| *count > 0 && !is_offered(name))
                || listed.is_some_and(awaits_slices),
            closed: is_closed(node),
        }
    }

    /// Whether the node, once open, could run this pod beside those that it has: by what it really offers now.
    pub(crate) fn can_run(&self, node: &Node, launch: Option<&Arc<Launch>>, pod: &Pod) -> bool {
        let pool = launch.and_then(|launch| self.pool(&launch.spec.pool));
        let declared = pool.map_or(&[][..], |pool| &pool.spec.template.spec.startup_taints);
        let lasting = launch.map_or(&[][..], |launch| &launch.spec.taints);
        // A pod that tolerates a startup taint would still find the node unfinished.
        let is_startup = |key: &str| declared.iter().any(|it| it.key == key) && lasting.iter().all(|it| it.key != key);
        let keeps_off = |taint: &Taint| {
            let is_tolerated = || pod.tolerations().iter().any(|toleration| toleration.tolerates(taint));
            taint.key != keys::STARTING
                && taint.effect != effect::PREFER_NO_SCHEDULE
                && (is_startup(&taint.key) || !is_tolerated())
        };
        let has_room = || {
            let (mut needed, mut held) = (pod.requests(), Vec::new());
            let yields =
                |other: &Pod| is_expendable(other.priority()) && other.priority() < pod.priority() && pod.preempts();
            for other in self.cache.pods_on(&node.meta.name).filter(|other| !other.is_done() && !yields(other)) {
                add_resources(&mut held, &other.requests(), 1);
                add_resources(&mut held, &[(keys::PODS.to_owned(), 1)], 1);
            }
            needed.push((keys::PODS.to_owned(), 1));
            let offered = |name: &str| match amount(&node.allocatable, name) {
                0 => amount(&self.cache.objects.backed_resources(&node.meta.name), name),
                reported => reported,
            };
            needed.iter().all(|(name, need)| need.saturating_add(amount(&held, name)) <= offered(name))
        };
        // The plan may count on labels that come after boot.
        let has_labels = || {
            let labels = node.canonical_labels();
            let label = |key: &str| if key == keys::NODE_NAME { Some(&*node.meta.name) } else { lookup(&labels, key) };
            let rules = self.cache.objects.demands(pod).shape.node_rules;
            rules.iter().all(|rule| rule.weight > 0 || rule.source.starts_with(source::VOLUME) || rule.admits(label))
        };
        let residents = || self.cache.pods_on(&node.meta.name).map(Arc::as_ref);
        node.is_ready()
            && !node.cordoned
            && !node.taints.iter().any(keeps_off)
            && has_room()
            && (!pod.selects_nodes() || has_labels())
            && (!pod.has_claims() || self.cache.objects.has_devices_for(pod, &node.meta.name, residents()))
    }

    /// How many of a Launch's Nodes are there and pass `test`.
    pub(crate) fn count_hosts(&self, launch: &Launch, test: impl Fn(Readiness) -> bool) -> usize {
        self.hosts(&launch.machine_id()).filter(|node| test(self.readiness(node, launch))).count()
    }

    /// Whether all of a Launch's Nodes are there and Ready.
    pub(crate) fn is_up(&self, launch: &Launch) -> bool {
        self.count_hosts(launch, |readiness| !readiness.down) >= launch.spec.hosts as usize
    }
}

pub(crate) fn is_closed(node: &Node) -> bool {
    has_taint(node, keys::STARTING)
}

pub(crate) fn no_schedule(key: &str) -> Taint {
    Taint { key: key.to_owned(), effect: effect::NO_SCHEDULE.to_owned(), ..Taint::default() }
}

pub(crate) fn cordoned_at(node: &Node) -> Option<Timestamp> {
    node.meta.annotation(CORDONED).map(|time| time.parse().map_or(0, jiff::Timestamp::as_millisecond))
}

/// Reads a cordon of ours as the starting taint that it stands in for.
pub(super) fn see_through_cordon(node: &mut Arc<Node>) {
    if cordoned_at(node).is_some() {
        let node = Arc::make_mut(node);
        node.cordoned = false;
        node.taints.retain(|taint| taint.key != keys::UNSCHEDULABLE && taint.key != keys::STARTING);
        node.taints.push(no_schedule(keys::STARTING));
    }
}
