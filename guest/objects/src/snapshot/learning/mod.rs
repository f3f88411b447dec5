//! Learns from a pool's running nodes what its next ones will be like, and tells the snapshot.

mod siblings;
mod zone_labels;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bayplan_contract::internal::{KARPENTER_POOL, KUBELET_RESOURCES};
use bayplan_contract::{ANY_TYPE, Resources, Snapshot, add_resources, amount, keys};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Sources;
use super::instance_types::position;
use crate::lessons::{DAY, Lesson, Lessons, PoolLessons};
use crate::model::node_class::NodeClass;
use crate::{Node, NodeHistory, Pod, Pool, aliases};
use siblings::{Sibling, Siblings};

/// How many days a lesson outlasts the last node that showed it.
const KEPT_FOR_DAYS: i64 = 30;
/// Labels under this prefix tell NVIDIA's device plugin how to share or split a GPU.
const DEVICE_SETTINGS: &str = "nvidia.com/";

fn device_settings(pool: &Pool) -> impl Iterator<Item = (&String, &String)> {
    pool.spec.template.metadata.labels.iter().filter(|(key, _)| key.starts_with(DEVICE_SETTINGS))
}

fn class_of(pool: &Pool, known: Option<&NodeClass>) -> String {
    let class = pool.spec.template.spec.node_class_ref.iter().map(ToString::to_string);
    let class = class.chain(known.and_then(NodeClass::hash).map(str::to_owned));
    Vec::from_iter(class.chain(device_settings(pool).map(|(key, value)| format!("{key}={value}")))).join(",")
}

impl<'a> Sources<'a> {
    /// What was known, brought up to date by the nodes. The snapshot has its pools and types as they are listed.
    pub(super) fn learn(&self, snapshot: &Snapshot, guesses_disk: bool) -> Lessons {
        let (now, known) = (self.options.now, &self.history.lessons);
        let (mut of_pools, static_pods) = (self.siblings(), self.static_pods());
        let mut lessons = Lessons { zone_labels: zone_labels::learn(self.cluster, known), ..Lessons::default() };
        for (record, pool) in snapshot.pools.iter().zip(self.pools.values()) {
            let known_class = self.cluster.class_of(pool);
            let class = class_of(pool, known_class);
            let former = known.pools.get(&record.name).filter(|former| former.class == class);
            let mut learnt = former.cloned().unwrap_or(PoolLessons { class, ..PoolLessons::default() });
            let mut siblings = of_pools.remove(record.name.as_str()).unwrap_or_default();
            siblings.sort_by_key(|sibling| (sibling.instance_type, Reverse(sibling.node.meta.created_at)));
            for alike in siblings.chunk_by(|a, b| a.instance_type == b.instance_type) {
                let Some(index) = position(&snapshot.instance_types, alike[0].instance_type) else { continue };
                let (listed, name) = (&snapshot.instance_types[index], alike[0].instance_type.to_owned());
                let former = learnt.types.remove(&name).unwrap_or_default();
                learnt.types.insert(name, Siblings { nodes: alike, listed, pool: record, now }.teach(former));
            }
            if !siblings.is_empty() {
                learnt.static_pods = common_static_pods(&siblings, &static_pods);
                learnt.types.extend(smallest_disk(&siblings, now).map(|disk| (ANY_TYPE.to_owned(), disk)));
            }
            learnt.types.retain(|name, lesson| {
                let applies = guesses_disk && known_class.is_none() || name != ANY_TYPE;
                applies && !lesson.is_empty() && now / DAY - lesson.day <= KEPT_FOR_DAYS
            });
            if !(learnt.types.is_empty() && learnt.static_pods.is_empty()) {
                lessons.pools.insert(record.name.clone(), learnt);
            }
        }
        lessons
    }

    /// By pool: the nodes that are what it would launch now.
    fn siblings(&self) -> FxHashMap<&'a str, Vec<Sibling<'_>>> {
        let mut siblings = FxHashMap::<_, Vec<_>>::default();
        for (name, node) in self.cluster.nodes.iter() {
            let history = self.history.nodes.get(name);
            let pool = node.meta.label(keys::POOL).or(history.and_then(|it| it.pool.as_deref()));
            let Some((&pool, terms)) =
                pool.or(node.meta.label(KARPENTER_POOL)).and_then(|it| self.pools.get_key_value(it))
            else {
                continue;
            };
            let is_current = self.class_drift(node, terms).is_none()
                && device_settings(terms).all(|(key, value)| node.meta.label(key) == Some(value));
            if is_current && node.meta.label(keys::TPU_TOPOLOGY).is_none() {
                siblings.entry(pool).or_default().extend(self.sibling(node, history));
            }
        }
        siblings
    }

    fn sibling(&self, node: &'a Node, history: Option<&'a NodeHistory>) -> Option<Sibling<'_>> {
        let bought = history.and_then(|it| it.instance_type.as_deref());
        let instance_type = bought.or_else(|| aliases::label(&node.meta.labels, keys::INSTANCE_TYPE))?;
        let is_settled = !self.is_young(node) && !history.is_some_and(|it| it.starting) && node.is_ready();
        Some(Sibling { node, instance_type, is_settled, published: self.published.get(node.meta.name.as_str()) })
    }

    /// By node.
    fn static_pods(&self) -> FxHashMap<&'a str, Vec<&'a Pod>> {
        let mut pods = FxHashMap::<_, Vec<_>>::default();
        for pod in self.cluster.pods.values().filter(|pod| !pod.node.is_empty() && pod.is_static() && !pod.is_done()) {
            pods.entry(pod.node.as_str()).or_default().push(&**pod);
        }
        pods
    }
}

/// The static pods that all the nodes run. One node's own is no sign of what the next will run.
fn common_static_pods(siblings: &[Sibling<'_>], pods: &FxHashMap<&str, Vec<&Pod>>) -> BTreeMap<String, Resources> {
    let of_node = |sibling: &Sibling<'_>| -> BTreeMap<String, &Pod> {
        let suffix = format!("-{}", sibling.node.meta.name);
        let name = |pod: &Pod| pod.meta.name.strip_suffix(&suffix).unwrap_or(&pod.meta.name).to_owned();
        pods.get(sibling.node.meta.name.as_str()).into_iter().flatten().map(|pod| (name(pod), *pod)).collect()
    };
    // A young node may have yet to report its own.
    let telling = siblings.iter().filter(|it| it.is_settled || pods.contains_key(it.node.meta.name.as_str()));
    let mut nodes = telling.map(of_node);
    let mut common = nodes.next().unwrap_or_default();
    while let Some(other) = nodes.next().filter(|_| !common.is_empty()) {
        common.retain(|name, _| other.contains_key(name));
    }
    let requests = |(name, pod): (String, &Pod)| {
        let mut requests = pod.requests();
        add_resources(&mut requests, &[(keys::PODS.to_owned(), 1)], 1);
        (name, requests)
    };
    common.into_iter().map(requests).collect()
}

/// The root volume belongs to the node class, so one node shows it for every type.
fn smallest_disk(siblings: &[Sibling<'_>], now: i64) -> Option<Lesson> {
    let disks = siblings.iter().map(|it| (amount(&it.node.allocatable, keys::EPHEMERAL_STORAGE), &it.node.meta.name));
    let (bytes, node) = disks.filter(|(bytes, _)| *bytes > 0).min()?;
    let allocatable = vec![(keys::EPHEMERAL_STORAGE.to_owned(), bytes)];
    Some(Lesson { node: node.clone(), day: now / DAY, allocatable, ..Lesson::default() })
}

impl Lessons {
    /// Tells the snapshot's pools and instance types.
    pub(super) fn teach(&self, snapshot: &mut Snapshot) {
        for pool in &mut snapshot.pools {
            let Some(learnt) = self.pools.get(&pool.name) else { continue };
            learnt.static_pods.iter().for_each(|(name, requests)| pool.set_static_pod(name, requests));
            for (name, lesson) in &learnt.types {
                pool.set_learnt(name, Some(&lesson.node), &lesson.allocatable, &lesson.labels);
                let Some(index) = position(&snapshot.instance_types, name) else { continue };
                for (resource, amount) in lesson.allocatable.iter().filter(|(it, _)| KUBELET_RESOURCES.contains(&&**it))
                {
                    snapshot.instance_types[index].shrink_to(resource, *amount);
                }
            }
        }
    }

    /// Has the shapes call the zone by its usual name, and drops the learnt labels that neither they nor the pool test.
    pub(super) fn fit_to_shapes(&self, snapshot: &mut Snapshot) {
        let groups = snapshot.groups.iter_mut().map(|group| &mut group.shape);
        let mut tested = FxHashSet::default();
        for shape in groups.chain(snapshot.daemon_sets.iter_mut().map(|daemon| &mut daemon.shape)) {
            zone_labels::rename(&self.zone_labels, shape);
            let requirements = shape.node_rules.iter().flat_map(|rule| &rule.terms).flatten();
            tested.extend(requirements.map(|each| &*each.key).chain(shape.topology.iter().map(|rule| &*rule.key)));
        }
        for pool in &mut snapshot.pools {
            let required = Vec::from_iter(pool.requirements.iter().map(|requirement| requirement.key.clone()));
            pool.retain_learnt_labels(|key| tested.contains(key) || required.iter().any(|it| it == key));
        }
    }
}
