//! The snapshot by name, and what accepted moves have used of it.

use bayplan_contract::internal::count_node;
use bayplan_contract::words::phase;
use bayplan_contract::{Node, Pairs, Pod, PodGroup, Pool, Resources, Snapshot, Stock, add_resources};
use rustc_hash::FxHashMap;

use super::gangs::Census;
use super::journal::Journal;
use super::refusal::{Checked, refuse};

pub(super) struct Usage<'a> {
    pub(super) snapshot: &'a Snapshot,
    node_indexes: FxHashMap<&'a str, usize>,
    pub(super) pool_indexes: FxHashMap<&'a str, usize>,
    pub(super) type_indexes: FxHashMap<&'a str, usize>,
    pub(super) slices: FxHashMap<&'a str, SliceEntry<'a>>,
    /// The ids of the pods bound to each node.
    pub(super) residents: Vec<Vec<u32>>,
    /// DaemonSet requests by pool, instance type, offering and launch labels.
    pub(super) daemon_overheads: FxHashMap<(usize, usize, usize, &'a Pairs), Resources>,
    /// Whether each pod has been given a destination.
    pub(super) claimed: Journal<bool>,
    pub(super) nodes: Journal<NodeEntry>,
    pub(super) pools: Journal<PoolEntry>,
    pub(super) stocks: Journal<Stock>,
    /// The index of each in `stocks`, by instance type and offering.
    pub(super) stock_indexes: FxHashMap<(usize, usize), usize>,
    pub(super) gangs: FxHashMap<&'a str, Census>,
}

#[derive(Clone, Default)]
pub(super) struct NodeEntry {
    pub(super) removed: bool,
    /// Whether it counts against its pool's allowance of spare nodes.
    pub(super) is_spare: bool,
    /// Whether room is being kept on it for some pod.
    pub(super) nominated: bool,
    /// What its pods request, with those placed on it. None until a pod is placed.
    pub(super) requested: Option<Resources>,
}

#[derive(Clone, Default)]
pub(super) struct PoolEntry {
    /// What counts against its limits while the nodes that are going are still there.
    pub(super) peak: Resources,
    /// What will count against its limits once they have gone.
    pub(super) settled: Resources,
    /// What is left of each of its budgets.
    pub(super) budgets: Vec<u32>,
    /// How many of its nodes have no pod, if it allows any such.
    pub(super) spare: i64,
}

#[derive(Default)]
pub(super) struct SliceEntry<'a> {
    /// Its JobSet's state, if the snapshot gives one.
    pub(super) owner: &'a str,
    /// How many of its hosts are not yet leaving.
    pub(super) staying_hosts: usize,
    /// Whether an accepted move of this pass launches it.
    pub(super) launched: bool,
}

impl<'a> Usage<'a> {
    pub(super) fn new(snapshot: &'a Snapshot) -> Self {
        let pool_indexes = indexes(&snapshot.pools, |pool| &pool.name);
        let mut pools: Vec<_> = snapshot.pools.iter().map(PoolEntry::new).collect();
        let mut slices = FxHashMap::default();
        for slice in &snapshot.slices {
            slices.insert(slice.name.as_str(), SliceEntry { owner: &slice.owner, ..SliceEntry::default() });
        }
        for node in &snapshot.nodes {
            if let Some(&pool) = node.pool.as_deref().and_then(|name| pool_indexes.get(name)) {
                count_node(&mut pools[pool].peak, &node.capacity, 1);
                count_node(&mut pools[pool].settled, &node.capacity, (!is_leaving(node)).into());
            }
            if let Some(slice) = &node.slice {
                slices.entry(slice.as_str()).or_default().staying_hosts += usize::from(!is_leaving(node));
            }
        }

        let mut residents = vec![Vec::new(); snapshot.nodes.len()];
        let mut nodes = vec![NodeEntry::default(); snapshot.nodes.len()];
        for (pod, id) in snapshot.pods.iter().zip(0..) {
            if let Some(bound) = pod.node.and_then(|node| residents.get_mut(node as usize)) {
                bound.push(id);
            }
            if let Some(entry) = pod.nominated.and_then(|node| nodes.get_mut(node as usize)) {
                entry.nominated = true;
            }
        }
        if snapshot.pools.iter().any(|pool| pool.max_spare_nodes() > 0) {
            for ((node, entry), is_spare) in snapshot.nodes.iter().zip(&mut nodes).zip(snapshot.spare_nodes()) {
                let pool = node.pool.as_deref().and_then(|name| pool_indexes.get(name));
                pool.into_iter().for_each(|&pool| pools[pool].spare += i64::from(is_spare));
                entry.is_spare = is_spare;
            }
        }
        let stocks = snapshot.stocks();
        Self {
            stock_indexes: stocks.iter().map(|stock| (stock.instance_type, stock.offering)).zip(0..).collect(),
            stocks: Journal::new(stocks),
            gangs: gangs(snapshot),
            snapshot,
            node_indexes: indexes(&snapshot.nodes, |node| &node.name),
            pool_indexes,
            type_indexes: indexes(&snapshot.instance_types, |instance_type| &instance_type.name),
            slices,
            residents,
            daemon_overheads: FxHashMap::default(),
            claimed: Journal::new(vec![false; snapshot.pods.len()]),
            nodes: Journal::new(nodes),
            pools: Journal::new(pools),
        }
    }

    /// Keeps or undoes what the current move has entered.
    pub(super) fn settle(&mut self, keep: bool) {
        self.claimed.settle(keep);
        self.nodes.settle(keep);
        self.pools.settle(keep);
        self.stocks.settle(keep);
    }

    pub(super) fn node(&self, name: &str) -> Checked<(usize, &'a Node)> {
        let Some(&index) = self.node_indexes.get(name) else { refuse!(Unknown, "there is no node {name:?}") };
        Ok((index, &self.snapshot.nodes[index]))
    }

    pub(super) fn pod(&self, id: u32) -> Checked<(&'a Pod, &'a PodGroup)> {
        let Some(pod) = self.snapshot.pods.get(id as usize) else { refuse!(Unknown, "there is no pod with id {id}") };
        let Some(group) = self.snapshot.groups.get(pod.group as usize) else {
            refuse!(Unknown, "the pod with id {id} has no group")
        };
        Ok((pod, group))
    }

    /// What some pods request together.
    pub(super) fn requests(&self, ids: impl IntoIterator<Item = u32>) -> Resources {
        let pods = ids.into_iter().filter_map(|id| self.snapshot.pods.get(id as usize));
        let groups: Vec<u32> = pods.map(|pod| pod.group).collect();
        let mut total = Resources::new();
        for alike in groups.chunk_by(PartialEq::eq) {
            if let Some(group) = self.snapshot.groups.get(alike[0] as usize) {
                add_resources(&mut total, &group.shape.requests, alike.len() as i64);
            }
        }
        total
    }
}

impl PoolEntry {
    fn new(pool: &Pool) -> Self {
        Self { budgets: pool.budgets.iter().map(|budget| budget.allowed).collect(), ..Self::default() }
    }
}

fn gangs(snapshot: &Snapshot) -> FxHashMap<&str, Census> {
    let names = Vec::from_iter(snapshot.groups.iter().map(|group| group.gang().map(|gang| gang.name)));
    let mut gangs = FxHashMap::from_iter(names.iter().flatten().map(|name| (*name, Census::default())));
    for pod in snapshot.pods.iter().filter(|pod| !pod.terminating) {
        if let Some(census) = names.get(pod.group as usize).and_then(|name| gangs.get_mut((*name)?)) {
            *if pod.node.is_some() { &mut census.bound } else { &mut census.waiting } += 1;
        }
    }
    gangs
}

pub(super) fn is_leaving(node: &Node) -> bool {
    node.phase == phase::LEAVING
}

fn indexes<T>(items: &[T], name: impl Fn(&T) -> &String) -> FxHashMap<&str, usize> {
    items.iter().enumerate().map(|(index, item)| (name(item).as_str(), index)).collect()
}
