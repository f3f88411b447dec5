//! Which pods are where, as the scheduler counts them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use bayplan_contract::words::effect;
use bayplan_contract::{HostPort, Pairs, Resources, Shape, Taint, add_resources, amount, keys, lookup};
use bayplan_objects::{Cluster, Demands, Meta, Node, Pod};
use rustc_hash::FxHashMap;

/// Pods of one owner, spec and set of labels.
pub(crate) struct Class {
    id: usize,
    pub(crate) demands: Demands,
    /// That of one of them.
    pub(crate) meta: Meta,
}

impl Class {
    /// That of a pod that the scheduler has not seen.
    pub(crate) fn of(pod: &Pod, cluster: &Cluster) -> Self {
        Self { id: usize::MAX, demands: cluster.demands(pod), meta: pod.meta.clone() }
    }

    pub(crate) fn shape(&self) -> &Shape {
        &self.demands.shape
    }
}

/// A node.
#[derive(Clone, Default)]
pub(crate) struct Host {
    pub(crate) name: String,
    pub(crate) labels: Pairs,
    /// With the one that stands for a cordon.
    pub(crate) taints: Vec<Taint>,
    pub(crate) allocatable: Resources,
    pub(crate) requested: Resources,
    pub(crate) ports: Vec<HostPort>,
}

impl Host {
    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        if key == keys::NODE_NAME { Some(&self.name) } else { lookup(&self.labels, key) }
    }

    /// Whether its labels and taints let such a pod run here.
    pub(crate) fn suits(&self, shape: &Shape) -> bool {
        shape.may_run_on(|key| self.label(key), &self.taints)
    }

    pub(crate) fn seat(&mut self, shape: &Shape) {
        add_resources(&mut self.requested, &shape.requests, 1);
        self.ports.extend(shape.host_ports.iter().cloned());
    }

    pub(crate) fn unseat(&mut self, shape: &Shape) {
        add_resources(&mut self.requested, &shape.requests, -1);
        for port in &shape.host_ports {
            self.ports
                .iter()
                .position(|held| held == port)
                .into_iter()
                .for_each(|index| drop(self.ports.remove(index)));
        }
    }
}

/// What a node reports, and its published devices as the extended resources that they back.
pub(crate) fn with_devices(reported: &Resources, node: &str, cluster: &Cluster) -> Resources {
    let (mut all, mut backed) = (reported.clone(), cluster.backed_resources(node));
    backed.retain(|(name, _)| amount(reported, name) == 0);
    add_resources(&mut all, &backed, 1);
    all
}

/// How many pods of a class one node has.
#[derive(Clone, Copy, Default)]
pub(super) struct Census {
    pub(super) all: i64,
    /// Those that are not being deleted, which are all that a spread counts.
    pub(super) live: i64,
}

#[derive(Default)]
pub(crate) struct Layout {
    pub(crate) hosts: BTreeMap<String, Host>,
    pub(crate) devices: super::devices::Devices,
    classes: FxHashMap<(String, Arc<Pairs>), Rc<Class>>,
    /// By pod key.
    members: FxHashMap<String, Rc<Class>>,
    /// By class, and then by node.
    placed: BTreeMap<usize, (Rc<Class>, BTreeMap<String, Census>)>,
    /// The waiting pods that are nominated to each node.
    nominees: BTreeMap<String, BTreeSet<String>>,
}

impl Layout {
    pub(crate) fn class_of(&self, pod: &str) -> Option<&Rc<Class>> {
        self.members.get(pod)
    }

    /// Each bound class, with the nodes that exist and have some of it.
    pub(super) fn placed(&self) -> impl Iterator<Item = (&Class, impl Iterator<Item = (&Host, Census)>)> {
        self.placed.values().map(|(class, nodes)| {
            (&**class, nodes.iter().filter_map(|(name, census)| Some((self.hosts.get(name)?, *census))))
        })
    }

    pub(super) fn nominees(&self, node: &str) -> impl Iterator<Item = (&String, &Rc<Class>)> {
        self.nominees.get(node).into_iter().flatten().filter_map(|key| Some((key, self.members.get(key)?)))
    }

    /// Returns whether the change could let a pod in.
    pub(super) fn put_node(&mut self, node: &Node, cluster: &Cluster) -> bool {
        let host = self.hosts.entry(node.meta.name.clone()).or_default();
        let cordon = Taint { key: keys::UNSCHEDULABLE.into(), effect: effect::NO_SCHEDULE.into(), ..Taint::default() };
        let taints: Vec<_> = node.taints.iter().cloned().chain(node.cordoned.then_some(cordon)).collect();
        let labels = node.canonical_labels();
        let allocatable = with_devices(&node.allocatable, &node.meta.name, cluster);
        let is_news = (&labels, &allocatable) != (&host.labels, &host.allocatable)
            || host.taints.iter().any(|former| !taints.contains(former));
        (host.name, host.labels, host.taints) = (node.meta.name.clone(), labels, taints);
        host.allocatable = allocatable;
        is_news
    }

    /// Counts a pod in.
    pub(super) fn add(&mut self, key: &str, pod: &Pod, cluster: &Cluster) {
        if !self.members.contains_key(key) {
            let id = self.classes.len();
            let new = || Rc::new(Class { id, ..Class::of(pod, cluster) });
            let class = self.classes.entry((pod.likeness(), Arc::clone(&pod.meta.labels))).or_insert_with(new);
            self.members.insert(key.to_owned(), Rc::clone(class));
        }
        self.count(key, pod, 1);
    }

    /// Counts a pod out, as it was when it was counted in.
    pub(super) fn subtract(&mut self, key: &str, pod: &Pod, has_gone: bool) {
        self.count(key, pod, -1);
        if has_gone {
            self.members.remove(key);
        }
    }

    fn count(&mut self, key: &str, pod: &Pod, sign: i64) {
        let Some(class) = self.members.get(key).filter(|_| !pod.is_done()) else { return };
        if pod.node.is_empty() {
            let nominees = self.nominees.entry(pod.status.nominated_node.clone()).or_default();
            let _ = if sign > 0 { nominees.insert(key.to_owned()) } else { nominees.remove(key) };
            return;
        }
        match self.hosts.get_mut(&pod.node) {
            Some(host) if sign > 0 => host.seat(class.shape()),
            Some(host) => host.unseat(class.shape()),
            None => {}
        }
        let (_, nodes) = self.placed.entry(class.id).or_insert_with(|| (Rc::clone(class), BTreeMap::new()));
        let census = nodes.entry(pod.node.clone()).or_default();
        (census.all, census.live) = (census.all + sign, census.live + sign * i64::from(pod.meta.deleted_at.is_none()));
        if census.all == 0 && nodes.remove(&pod.node).is_some() && nodes.is_empty() {
            self.placed.remove(&class.id);
        }
    }
}
