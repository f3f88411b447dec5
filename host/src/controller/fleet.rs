//! Matches Launches, the provider's machines and Nodes to each other.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use bayplan_contract::keys;
use bayplan_contract::words::effect;
use bayplan_objects::Node;

use super::Controller;
use super::cache::{Cache, has_taint};
use super::launch::{Launch, Phase};
use super::records::Records;
use super::reservations::Target;
use crate::providers::{MACHINE_LABEL, Machine, State};

/// One round's view. It holds no state of its own.
#[derive(Default)]
pub(super) struct Fleet {
    pub(super) machines: BTreeMap<String, Machine>,
    /// The Nodes of each machine, by its id, in the order of their names.
    hosts: HashMap<String, Vec<Arc<Node>>>,
    /// The name of each Node's Launch.
    launches: HashMap<String, String>,
    /// The Nodes of machines that have no Launch and are on their way out.
    pub(super) discarded: HashSet<String>,
}

impl Launch {
    /// The identity under which the provider knows its present attempt.
    pub(super) fn machine_id(&self) -> String {
        match self.status.as_ref().map_or(0, |status| status.attempt) {
            0 => self.name().to_owned(),
            attempt => format!("{}-{attempt}", self.name()),
        }
    }
}

impl Fleet {
    pub(super) fn new(machines: Vec<Machine>, cache: &Cache, records: &Records) -> Self {
        let named: HashMap<&str, &str> =
            machines.iter().flat_map(|each| each.nodes.iter().map(|node| (node.as_str(), each.id.as_str()))).collect();
        let mut hosts = HashMap::<String, Vec<_>>::new();
        for (name, node) in cache.cluster.nodes().iter() {
            if let Some(id) = named.get(name).copied().or(node.meta.label(MACHINE_LABEL)) {
                hosts.entry(id.to_owned()).or_default().push(Arc::clone(node));
            }
        }
        let mut launches = HashMap::new();
        for launch in records.launches() {
            let nodes = hosts.get(&launch.machine_id()).into_iter().flatten();
            launches.extend(nodes.map(|node| (node.meta.name.clone(), launch.name().to_owned())));
        }
        let machines = machines.into_iter().map(|each| (each.id.clone(), each)).collect();
        Self { machines, hosts, launches, discarded: HashSet::new() }
    }

    pub(super) fn hosts_of_machine(&self, id: &str) -> &[Arc<Node>] {
        self.hosts.get(id).map_or(&[], Vec::as_slice)
    }

    pub(super) fn hosts(&self, launch: &Launch) -> &[Arc<Node>] {
        self.hosts_of_machine(&launch.machine_id())
    }

    pub(super) fn state(&self, launch: &Launch) -> Option<&State> {
        self.machines.get(&launch.machine_id()).map(|machine| &machine.state)
    }

    /// Whether all of its Nodes are there and Ready.
    pub(super) fn is_up(&self, launch: &Launch) -> bool {
        self.hosts(launch).iter().filter(|node| node.is_ready()).count() >= launch.spec.hosts as usize
    }
}

/// The name of the Node that a target stands for, once there is one.
pub(super) fn node_of<'a>(records: &'a Records, target: &'a Target) -> Option<&'a String> {
    match target {
        Target::Node(name) => Some(name),
        Target::Launch(name, host) => records.get(name)?.nodes().get(*host as usize),
    }
}

impl Controller {
    pub(super) fn launch_of(&self, node: &str) -> Option<&Arc<Launch>> {
        self.records.get(self.fleet.launches.get(node)?)
    }

    pub(super) fn is_leaving(&self, node: &str) -> bool {
        self.launch_of(node).is_some_and(|launch| launch.phase() > Phase::Ready) || self.fleet.discarded.contains(node)
    }

    /// Whether the node's pods will have to leave it.
    pub(super) fn must_be_vacated(&self, node: &str) -> bool {
        let lasting = self.launch_of(node).map_or(&[][..], |launch| &launch.spec.taints);
        let mut taints = self.cache.node(node).into_iter().flat_map(|node| &node.taints);
        self.is_leaving(node)
            || taints.any(|taint| taint.effect == effect::NO_EXECUTE && !lasting.iter().any(|it| it.key == taint.key))
    }

    pub(super) fn is_busy(&self, launch: &Launch) -> bool {
        self.fleet.hosts(launch).iter().any(|node| self.cache.is_busy(&node.meta.name))
    }

    /// Whether the scheduler may use the node, as far as we are concerned.
    pub(super) fn is_open(&self, node: &str) -> bool {
        self.cache.node(node).is_some_and(|node| !has_taint(node, keys::STARTING))
    }
}
