//! Every node of a plan, with what it will hold.

use std::collections::{BTreeMap, HashMap, HashSet};

use bayplan_contract::internal::is_accelerator;
use bayplan_contract::{Node, Resources, add_resources, amount, keys};
use bayplan_objects::capacity_type_of;

use super::words::workload_of;
use super::{Cost, Report};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Launched,
    Kept,
    Removed,
}

/// A node, with its pods and its cost.
#[derive(Debug)]
pub(super) struct NodeView<'a> {
    pub(super) node: Node,
    pub(super) fate: Fate,
    pub(super) cost: Cost,
    pub(super) reason: String,
    /// What it holds after the pass or, if it is removed, now. DaemonSets come first.
    pub(super) pod_sets: Vec<PodSet<'a>>,
    pub(super) requested: Resources,
}

/// Alike pods of one workload on one node.
#[derive(Debug)]
pub(super) struct PodSet<'a> {
    /// `NAMESPACE/NAME`.
    pub(super) workload: &'a str,
    pub(super) pods: Vec<&'a str>,
    /// Those of one pod.
    pub(super) requests: &'a Resources,
    /// Whether they are DaemonSet or static pods.
    pub(super) node_bound: bool,
    /// Whether the plan puts them here.
    pub(super) arriving: bool,
    /// Whether they only stand for room that is kept.
    pub(super) is_room: bool,
}

impl<'a> PodSet<'a> {
    pub(super) fn namespace(&self) -> &'a str {
        self.workload.split_once('/').map_or("", |(namespace, _)| namespace)
    }
}

/// The accelerators among `resources`, with how many there are of each.
pub(crate) fn accelerators(resources: &Resources) -> impl Iterator<Item = &(String, i64)> {
    resources.iter().filter(|(name, amount)| *amount > 0 && is_accelerator(name))
}

impl NodeView<'_> {
    pub(super) fn label(&self, key: &str) -> &str {
        self.node.label(key).unwrap_or_default()
    }

    pub(super) fn capacity_type(&self) -> &str {
        capacity_type_of(&self.node.labels)
    }

    /// How many real pods it holds that could be elsewhere.
    pub(super) fn pods(&self) -> usize {
        self.pod_sets.iter().filter(|it| !it.node_bound && !it.is_room).map(|pod_set| pod_set.pods.len()).sum()
    }

    /// The resources that it is paid for: CPU, memory, and its accelerators.
    pub(super) fn main_resources(&self) -> impl Iterator<Item = &str> {
        [keys::CPU, keys::MEMORY].into_iter().chain(self.accelerator())
    }

    pub(super) fn accelerator(&self) -> Option<&str> {
        accelerators(&self.node.allocatable).next().map(|(name, _)| name.as_str())
    }

    /// The share of its `resource` that `requests` takes.
    pub(super) fn share(&self, requests: &Resources, resource: &str) -> f64 {
        match amount(&self.node.allocatable, resource) {
            ..=0 => 0.0,
            offered => amount(requests, resource).max(0) as f64 / offered as f64,
        }
    }

    /// The largest share that `requests` takes of any main resource.
    pub(super) fn largest_share(&self, requests: &Resources) -> f64 {
        self.main_resources().map(|resource| self.share(requests, resource)).fold(0.0, f64::max)
    }
}

impl<'a> Report<'a> {
    /// The nodes to launch, in the plan's order.
    pub(super) fn launched_nodes(&self) -> Vec<NodeView<'a>> {
        let snapshot = &self.plan_input.snapshot;
        let launches = self.moves.iter().flat_map(|step| &step.launches).zip(&self.plan.launches);
        let views = launches.filter_map(|(launch, planned)| {
            let node = snapshot.launched_node(launch, &planned.name, self.plan_input.context.now)?;
            let daemons = snapshot.daemon_sets.iter();
            let daemons = daemons.filter(|daemon| daemon.shape.may_run_on(|key| node.label(key), &node.taints));
            let daemons = daemons.map(|daemon| PodSet {
                workload: &daemon.name,
                pods: vec![&daemon.name],
                requests: &daemon.shape.requests,
                node_bound: true,
                arriving: true,
                is_room: false,
            });
            let pod_sets = daemons.chain(self.pod_sets(launch.pods.iter().map(|&id| (id, true)))).collect();
            Some(view(node, (Fate::Launched, self.prices.cost_of_launch(planned)), planned.reason.clone(), pod_sets))
        });
        views.collect()
    }

    /// The nodes of the input, by name.
    pub(super) fn existing_nodes(&self) -> Vec<NodeView<'a>> {
        let snapshot = &self.plan_input.snapshot;
        let mut arrivals = HashMap::<&str, Vec<u32>>::new();
        for placement in self.moves.iter().flat_map(|step| &step.placements) {
            arrivals.entry(&placement.node).or_default().extend(&placement.pods);
        }
        let launched = self.moves.iter().flat_map(|step| &step.launches).flat_map(|launch| &launch.pods);
        let leaving: HashSet<_> = launched.chain(arrivals.values().flatten()).collect();
        let mut residents = HashMap::<u32, Vec<u32>>::new();
        for (id, pod) in (0..).zip(&snapshot.pods) {
            pod.node.into_iter().for_each(|node| residents.entry(node).or_default().push(id));
        }
        let removals: HashMap<_, _> = self.plan.removals.iter().map(|each| (&each.node, each)).collect();

        let views =
            (0..).zip(&snapshot.nodes).zip(self.prices.costs_of_nodes(snapshot)).map(|((index, node), cost)| {
                let removal = removals.get(&node.name).copied();
                let staying = residents.get(&index).into_iter().flatten();
                let staying = staying.filter(|id| removal.is_some() || !leaving.contains(id)).map(|&id| (id, false));
                let arriving = arrivals.get(node.name.as_str()).into_iter().flatten().map(|&id| (id, true));
                let reason = removal.map(|removal| self.removal_reason(removal)).unwrap_or_default();
                let fate = if removal.is_some() { Fate::Removed } else { Fate::Kept };
                view(node.clone(), (fate, cost), reason, self.pod_sets(staying.chain(arriving)).collect())
            });
        views.collect()
    }

    /// Groups pods, each given as its id and whether it is arriving.
    fn pod_sets(&self, pods: impl Iterator<Item = (u32, bool)>) -> impl Iterator<Item = PodSet<'a>> {
        let (plan_input, mut pod_sets) = (self.plan_input, BTreeMap::new());
        for (id, arriving) in pods {
            let pod = plan_input.snapshot.pods.get(id as usize);
            let Some(group) = pod.and_then(|pod| plan_input.snapshot.groups.get(pod.group as usize)) else { continue };
            let (name, requests, node_bound) = (plan_input.pod_name(id), &group.shape.requests, group.node_bound);
            let workload = name.split_once('#').map_or_else(|| workload_of(name), |(stands_in_for, _)| stands_in_for);
            let is_room = group.stands_in_for().is_some();
            let empty = || PodSet { workload, pods: Vec::new(), requests, node_bound, arriving, is_room };
            pod_sets.entry((!node_bound, arriving, workload, requests)).or_insert_with(empty).pods.push(name);
        }
        pod_sets.into_values()
    }
}

fn view<'a>(node: Node, (fate, cost): (Fate, Cost), reason: String, pod_sets: Vec<PodSet<'a>>) -> NodeView<'a> {
    let mut requested = Resources::new();
    pod_sets.iter().for_each(|pod_set| add_resources(&mut requested, pod_set.requests, pod_set.pods.len() as i64));
    NodeView { cost, node, fate, reason, pod_sets, requested }
}
