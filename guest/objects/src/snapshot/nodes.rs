//! The nodes of a snapshot: registered ones, and launches in flight.

use std::borrow::Cow;
use std::sync::Arc;

use bayplan_contract::internal::{KARPENTER_POOL, is_accelerator, is_divided, set_amount};
use bayplan_contract::words::{capacity, effect, phase};
use bayplan_contract::{
    Duration, InstanceType, Node, OfferedLabels, Offering, Pairs, Pool, Resources, Snapshot, Taint, amount, keys,
    lookup, set_pair,
};
use rustc_hash::FxHashSet;

use super::Sources;
use super::instance_types::position;
use crate::devices::{NVIDIA_DRIVER, NVIDIA_RESOURCE};
use crate::model::node::{NOT_READY, UNREACHABLE};
use crate::warning::Absences;
use crate::{Kind, LaunchInFlight, Lessons, NodeHistory, aliases};

/// How long after its creation a node is expected to shed its startup taints and report its devices.
const STARTUP_WINDOW: Duration = 15 * 60 * 1000;

/// Taints by which we, Karpenter and Cluster Autoscaler mark a node that is on its way out.
const LEAVING_TAINTS: [&str; 3] = [keys::LEAVING, "karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"];

/// Whether some agent is known to lift this taint once a new node is set up.
fn is_common_startup_taint(key: &str) -> bool {
    matches!(key, keys::STARTING | "karpenter.sh/unregistered")
        || key.ends_with("/uninitialized")
        || key.ends_with("/agent-not-ready")
        || key.starts_with("startup-taint.cluster-autoscaler.kubernetes.io/")
}

fn is_unready_taint(key: &str) -> bool {
    matches!(key, NOT_READY | "node.kubernetes.io/network-unavailable")
}

/// How a node was bought, by the labels of Karpenter, EKS, GKE or AKS.
pub fn capacity_type_of(labels: &[(String, String)]) -> &str {
    let spot = [
        ("eks.amazonaws.com/capacityType", "SPOT"),
        ("cloud.google.com/gke-spot", "true"),
        ("kubernetes.azure.com/scalesetpriority", "spot"),
    ];
    let is_spot = || spot.iter().any(|(key, value)| lookup(labels, key) == Some(value));
    lookup(labels, keys::CAPACITY_TYPE).unwrap_or_else(|| if is_spot() { capacity::SPOT } else { capacity::ON_DEMAND })
}

/// The price of a node's own offering or, if its zone is not listed, of the same in another zone.
/// A reservation that the catalog does not list is paid for.
fn price(instance_type: Option<&InstanceType>, labels: &Pairs) -> Option<f64> {
    let (zone, capacity_type) = (lookup(labels, keys::ZONE), capacity_type_of(labels));
    let alike =
        || instance_type.into_iter().flat_map(|it| &it.offerings).filter(|it| it.capacity_type == capacity_type);
    let offering = alike().find(|offering| Some(offering.zone.as_str()) == zone).or_else(|| alike().next());
    offering.and_then(|offering| offering.price).or((capacity_type == capacity::RESERVED).then_some(0.0))
}

/// Adds the `awaited` resources of `expected` that a node has yet to report, and says whether one is an accelerator.
fn add_unreported(reported: &mut Resources, expected: &Resources, awaited: impl Fn(&str) -> bool) -> bool {
    let mut awaits_accelerator = false;
    for (name, expected) in expected.iter().filter(|(name, amount)| *amount > 0 && awaited(name)) {
        if amount(reported, name) == 0 && !is_divided(reported, name) {
            set_amount(reported, name, *expected);
            awaits_accelerator |= is_accelerator(name);
        }
    }
    awaits_accelerator
}

fn ensure_taint(taints: &mut Vec<Taint>, key: &str) {
    if !taints.iter().any(|taint| taint.key == key) {
        taints.push(Taint { key: key.to_owned(), effect: effect::NO_SCHEDULE.to_owned(), ..Taint::default() });
    }
}

impl Sources<'_> {
    /// The nodes by name, given a snapshot that has its pools and instance types.
    pub(super) fn nodes(&self, snapshot: &Snapshot, lessons: &Lessons, absences: &mut Absences) -> Vec<Node> {
        let movable = self.cluster.pods.values().filter(|pod| !pod.node.is_empty() && !pod.is_node_bound());
        let in_use: FxHashSet<&str> = movable.map(|pod| pod.node.as_str()).collect();
        let (nothing_known, claimed) = (NodeHistory::default(), self.claimed_accelerators());
        let registered = self.cluster.nodes.iter().map(|(name, node)| {
            let history = self.history.nodes.get(name).unwrap_or(&nothing_known);
            let mut record = self.registered(node, history, in_use.contains(name), (snapshot, lessons));
            let listed = record.label(keys::INSTANCE_TYPE).and_then(|name| position(&snapshot.instance_types, name));
            if let Some(listed) = listed
                .filter(|_| !claimed.is_empty() && !self.published.contains_key(name))
                .map(|index| &snapshot.instance_types[index])
            {
                add_unreported(&mut record.capacity, &listed.capacity, |name| claimed.contains(name));
                add_unreported(&mut record.allocatable, &listed.allocatable, |name| claimed.contains(name));
            }
            record
        });
        let launching = self.history.launches.iter().map(|launch| launching(launch, snapshot));
        let mut nodes: Vec<Node> = registered.chain(launching).collect();
        // The sort is stable, so a Node outranks a launch of the same name.
        nodes.sort_by(|one, other| one.name.cmp(&other.name));
        nodes.dedup_by(|one, other| one.name == other.name);
        let pools = nodes.iter().filter_map(|node| node.pool.as_deref());
        pools.filter(|pool| !self.pools.contains_key(pool)).for_each(|pool| absences.note(Kind::Pool, pool));
        nodes
    }

    /// The accelerators that pods get through resource claims, which no node lists.
    fn claimed_accelerators(&self) -> FxHashSet<String> {
        let (mut specs, mut claimed) = (FxHashSet::default(), FxHashSet::default());
        for pod in self.cluster.pods.values().filter(|pod| !pod.node.is_empty() && pod.is_active()) {
            let Some(node) = specs.insert(Arc::as_ptr(&pod.spec)).then(|| self.cluster.nodes.get(&pod.node)).flatten()
            else {
                continue;
            };
            // A device plugin that has failed leaves a count of zero.
            let is_unlisted = |name: &String| is_accelerator(name) && node.capacity.iter().all(|(it, _)| it != name);
            claimed.extend(pod.requests().into_iter().map(|(name, _)| name).filter(is_unlisted));
        }
        claimed
    }

    pub(super) fn is_young(&self, node: &crate::Node) -> bool {
        node.meta.created_at.is_some_and(|at| self.options.now.saturating_sub(at) < STARTUP_WINDOW)
    }

    fn pool_name<'n>(&self, node: &'n crate::Node, history: &'n NodeHistory) -> Option<&'n str> {
        let adopted = || {
            let name = node.meta.label(KARPENTER_POOL).filter(|_| self.options.adopt_karpenter_nodes)?;
            self.cluster.node_pools.get(name).map(|_| name)
        };
        node.meta.label(keys::POOL).or(history.pool.as_deref()).or_else(adopted)
    }

    fn registered(
        &self,
        node: &crate::Node,
        history: &NodeHistory,
        is_in_use: bool,
        (snapshot, lessons): (&Snapshot, &Lessons),
    ) -> Node {
        let (name, types) = (&node.meta.name, &snapshot.instance_types);
        let pool_name = self.pool_name(node, history);
        let template = pool_name.and_then(|name| self.pools.get(name)).map(|pool| &pool.spec.template.spec);
        let mut labels = all_labels(node, pool_name);
        let type_name = history.instance_type.as_deref().or(lookup(&labels, keys::INSTANCE_TYPE));
        let instance_type = type_name.and_then(|name| position(types, name)).map(|index| &types[index]);

        let is_young = self.is_young(node);
        let (mut capacity, mut allocatable) = (node.capacity.clone(), node.allocatable.clone());
        for (driver, limit) in self.cluster.csi_nodes.get(name).into_iter().flat_map(|csi_node| csi_node.limits()) {
            set_amount(&mut allocatable, &[keys::ATTACHABLE_VOLUMES, driver].concat(), limit);
        }
        let has_published = |driver: &str| self.published.get(name.as_str()).is_some_and(|it| it.is_whole(driver));
        // Its GPUs come through claims, so its kubelet will never report them. They still count against limits.
        let by_claims = |resource: &str| resource == NVIDIA_RESOURCE && has_published(NVIDIA_DRIVER);
        instance_type.into_iter().for_each(|listed| _ = add_unreported(&mut capacity, &listed.capacity, by_claims));
        let awaits_accelerator = instance_type.filter(|_| is_young || history.starting).is_some_and(|instance_type| {
            let (no_pool, offering) = (Pool::default(), &Offering::default());
            let pool = snapshot.pools.iter().find(|pool| Some(pool.name.as_str()) == pool_name).unwrap_or(&no_pool);
            for (key, value) in pool.learnt_labels(&instance_type.name) {
                lookup(&labels, key).is_none().then(|| set_pair(&mut labels, key, value));
            }
            let expected = OfferedLabels { pool, instance_type, offering, extra: &[] };
            let is_awaited = |name: &str| (pool_name.is_some() || is_accelerator(name)) && !by_claims(name);
            add_unreported(&mut capacity, &expected.capacity(), is_awaited);
            let devices = lessons.devices_or_listed(&pool.name, instance_type, false);
            add_unreported(&mut allocatable, &expected.allocatable(), is_awaited)
                || devices.iter().any(|device| !has_published(&device.driver))
        });

        let mut taints = all_taints(node, history);
        let has_failed = is_in_use || taints.iter().any(|taint| taint.key == UNREACHABLE);
        let will_be_shed = |taint: &Taint| {
            let mut declared = template.into_iter().flat_map(|template| &template.startup_taints);
            is_common_startup_taint(&taint.key)
                || declared.any(|each| each.key == taint.key && each.effect == taint.effect)
                // A node that has run pods and is not Ready has broken, however young it is.
                || (is_unready_taint(&taint.key) && (history.starting || !has_failed))
        };
        let is_starting = history.starting || (is_young && (awaits_accelerator || taints.iter().any(will_be_shed)));
        let is_leaving = history.leaving
            || node.meta.deleted_at.is_some()
            || taints.iter().any(|taint| LEAVING_TAINTS.contains(&taint.key.as_str()));
        if is_starting && !is_leaving {
            taints.retain(|taint| !will_be_shed(taint));
        }

        let mut record = Node {
            name: name.clone(),
            price: price(instance_type, &labels),
            taints,
            capacity,
            allocatable,
            phase: match (is_leaving, is_starting) {
                (true, _) => phase::LEAVING,
                (false, true) => phase::STARTING,
                (false, false) => phase::RUNNING,
            }
            .to_owned(),
            pool: pool_name.map(str::to_owned),
            created_at: node.meta.created_at,
            pods_changed_at: history.pods_changed_at,
            protected: node.protection().or(history.protected.as_deref()).map(str::to_owned),
            drift: pool_name.and_then(|name| {
                let asked = node
                    .meta
                    .annotation(crate::REPLACE_ANNOTATION)
                    .map(|_| bayplan_contract::words::ASKED_TO_REPLACE.to_owned());
                asked.or_else(|| self.class_drift(node, self.pools.get(name)?))
            }),
            slice: history.slice.clone(),
            labels,
            extensions: Vec::new(),
        };
        record.set_commitment(instance_type.and_then(|listed| listed.commitment(capacity_type_of(&node.meta.labels))));
        for condition in node.failing_conditions().filter(|_| !is_starting) {
            record.set_failing(&condition.kind, condition.since);
        }
        (history.protected.is_some() && node.protection().is_none()).then(|| record.set_held());
        history.is_replacement.then(|| record.set_replacement());
        history.launched_with.iter().for_each(|(labels, taints)| record.set_launched_with(labels, taints));
        record
    }
}

/// A node's labels, with those that every node of a snapshot has.
pub(super) fn all_labels(node: &crate::Node, pool: Option<&str>) -> Pairs {
    let mut labels = node.meta.labels.to_vec();
    aliases::complete(&mut labels);
    for (key, value) in [(keys::HOSTNAME, Some(node.meta.name.as_str())), (keys::POOL, pool)] {
        if let (None, Some(value)) = (lookup(&labels, key), value) {
            set_pair(&mut labels, key, value);
        }
    }
    labels
}

/// A node's taints, with those that its cordon and conditions call for and that it may not have yet.
fn all_taints(node: &crate::Node, history: &NodeHistory) -> Vec<Taint> {
    let mut taints = node.taints.clone();
    if node.cordoned {
        ensure_taint(&mut taints, keys::UNSCHEDULABLE);
    }
    match node.conditions.iter().find(|condition| condition.kind == "Ready").map(|ready| ready.status.as_str()) {
        Some("False") => ensure_taint(&mut taints, NOT_READY),
        Some("Unknown") => ensure_taint(&mut taints, UNREACHABLE),
        _ => {}
    }
    for taint in taints.iter_mut().filter(|taint| taint.added_at.is_none()) {
        taint.added_at = history.taints_seen_at.get(&(taint.key.clone(), taint.effect.clone())).copied();
    }
    taints.sort_unstable();
    taints
}

fn launching(launch: &LaunchInFlight, snapshot: &Snapshot) -> Node {
    let choice = &launch.choice;
    let (unknown_pool, unknown_type) = (
        Pool { name: launch.pool.clone().unwrap_or_default(), ..Pool::default() },
        InstanceType { name: choice.instance_type.clone(), ..InstanceType::default() },
    );
    let pool = snapshot.pools.iter().find(|pool| Some(&pool.name) == launch.pool.as_ref()).unwrap_or(&unknown_pool);
    let types = &snapshot.instance_types;
    let instance_type = position(types, &choice.instance_type).map_or(&unknown_type, |index| &types[index]);
    let offering =
        Offering { zone: choice.zone.clone(), capacity_type: choice.capacity_type.clone(), ..Offering::default() };
    let mut extra = launch.labels.clone();
    extra.sort_unstable();
    let offer = OfferedLabels { pool, instance_type, offering: &offering, extra: &extra };
    let mut labels = offer.to_pairs();
    labels.retain(|(key, _)| key != keys::POOL || launch.pool.is_some());
    set_pair(&mut labels, keys::HOSTNAME, &launch.name);
    let mut taints: Vec<Taint> = pool.taints.iter().chain(&launch.taints).cloned().collect();
    taints.retain(|taint| !is_common_startup_taint(&taint.key));
    taints.sort_unstable();
    taints.dedup();
    let allocatable = launch.allocatable.as_ref().map_or_else(|| offer.room(), Cow::Borrowed).into_owned();
    let mut node = Node {
        name: launch.name.clone(),
        price: price(Some(instance_type), &labels),
        labels,
        taints,
        capacity: if instance_type.capacity.is_empty() { allocatable.clone() } else { offer.capacity().into_owned() },
        allocatable,
        phase: phase::LAUNCHING.to_owned(),
        pool: launch.pool.clone(),
        created_at: launch.created_at,
        slice: launch.slice.clone(),
        ..Node::default()
    };
    node.set_commitment(instance_type.commitment(&choice.capacity_type));
    node
}
