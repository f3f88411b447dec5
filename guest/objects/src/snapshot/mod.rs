//! Building the snapshot of one pass.
//!
//! Every table is read in the order of its keys, and everything is numbered as it is first met, so
//! the result does not depend on the order in which objects were inserted.

mod budgets;
mod burdens;
mod claims;
mod classes;
mod daemons;
mod demands;
mod details;
mod features;
mod free_volumes;
mod groups;
mod instance_types;
mod learning;
mod node_rules;
mod nodes;
mod overlays;
mod pools;
mod roles;
mod shapes;
mod shared_claims;
mod slices;
mod topology;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::words::phase;
use bayplan_contract::{Snapshot, keys};
pub use demands::Demands;
pub use nodes::capacity_type_of;
pub use pools::matches_no_type;
use rustc_hash::FxHashMap;

use crate::catalog::Prices;
use crate::devices::Published;
use crate::model::node_claim::NodeClaim;
use crate::warning::Absences;
use crate::{Cluster, History, Kind, Lessons, Options, Pod, Pool, Warning};

/// A snapshot, and what the host keeps to itself about it.
#[derive(Clone, Debug, Default)]
pub struct Built {
    /// What the policy gets. The caller fills in `evicted-at` and what to explain.
    pub snapshot: Snapshot,
    /// The pod of each id, in the order of their keys, and then the stand-ins.
    pub pods: Vec<Arc<Pod>>,
    /// Where the prices come from.
    pub prices: Prices,
    /// What a user should know about the input.
    pub warnings: Vec<Warning>,
    /// What the next [`History`] should remember.
    pub lessons: Lessons,
}

/// What every part of a snapshot is made from.
struct Sources<'a> {
    cluster: &'a Cluster,
    options: &'a Options,
    history: &'a History,
    /// Pools from all three origins, by name.
    pools: BTreeMap<&'a str, &'a Pool>,
    /// By node. Devices that belong to no one node are under the empty name.
    published: FxHashMap<&'a str, Published<'a>>,
    /// By node.
    claims: FxHashMap<&'a str, &'a NodeClaim>,
}

impl<'a> Sources<'a> {
    fn new(cluster: &'a Cluster, options: &'a Options, history: &'a History) -> Self {
        let objects = cluster.node_pools.values().chain(cluster.pools.values()).map(|pool| &**pool);
        let mut pools = BTreeMap::new();
        pools.extend(history.pools.iter().chain(objects).map(|pool| (pool.meta.name.as_str(), pool)));
        let mut slices = FxHashMap::<_, Vec<_>>::default();
        cluster
            .resource_slices
            .values()
            .for_each(|slice| slices.entry(slice.node.as_str()).or_default().push(&**slice));
        let published = slices.into_iter().map(|(node, slices)| (node, Published::new(&slices))).collect();
        let claims = cluster.node_claims.values().map(|claim| (claim.status.node_name.as_str(), &**claim)).collect();
        Self { cluster, options, history, pools, published, claims }
    }
}

/// Builds the snapshot of one pass. `set_aside` has the keys of the waiting pods to leave out.
pub fn build(cluster: &Cluster, options: &Options, history: &History, set_aside: &BTreeSet<String>) -> Built {
    let sources = Sources::new(cluster, options, history);
    let mut warnings = Vec::new();
    let mut absences = Absences::default();
    let (instance_types, prices) = sources.instance_types(&mut warnings);
    let pools = sources.pools(!sources.has_supplied_types());
    let mut snapshot = Snapshot { pools, instance_types, ..Snapshot::default() };
    prices.spot_discount.into_iter().for_each(|discount| snapshot.set_spot_estimate(discount));
    sources.commit(&mut snapshot, &mut warnings);
    let lessons = sources.learn(&snapshot, !sources.has_supplied_types() && options.disk_gib.is_none());
    sources.apply_classes(&mut snapshot, &mut warnings);
    lessons.teach(&mut snapshot);
    snapshot.nodes = sources.nodes(&snapshot, &lessons, &mut absences);
    snapshot.slices = sources.slices(&mut snapshot.nodes);
    let mut pods;
    (pods, snapshot.pods) = sources.pods(&snapshot, set_aside, &mut absences);
    let roles = roles::Roles::new(&sources, &pods, &mut absences, &mut warnings);
    pods.extend(&roles.stand_ins);
    sources.add_stand_ins(&roles.stand_ins, &mut snapshot);
    sources.group(&pods, (&roles, &lessons), &mut snapshot, &mut absences);
    lessons.fit_to_shapes(&mut snapshot);
    free_volumes::count(cluster, &mut snapshot);
    burdens::describe(&pods, &mut snapshot);
    sources.add_details(&pods, &mut snapshot);
    if cluster.is_offline {
        details::date_last_changes(&pods, options.now, &mut snapshot);
    }
    sources.finish_pools(&mut snapshot, &mut warnings);
    warnings.extend(prices.list.and_then(|_| sources.disk_warning(&snapshot)));
    warnings.extend(absences.warnings());
    Built { snapshot, pods: pods.into_iter().cloned().collect(), prices, warnings, lessons }
}

impl<'a> Sources<'a> {
    /// The pods of the snapshot, and their records, whose groups are still to be set.
    fn pods(
        &self,
        snapshot: &Snapshot,
        set_aside: &BTreeSet<String>,
        absences: &mut Absences,
    ) -> (Vec<&'a Arc<Pod>>, Vec<bayplan_contract::Pod>) {
        let nodes: FxHashMap<&str, u32> = snapshot.nodes.iter().map(|node| node.name.as_str()).zip(0..).collect();
        let live = self.cluster.pods.iter().filter(|(_, pod)| !pod.is_done());
        live.filter_map(|(key, pod)| {
            let node = nodes.get(pod.node.as_str()).copied();
            if pod.node.is_empty() {
                (self.history.scope.admits(pod) && !set_aside.contains(key)).then_some(())?;
            } else if node.is_none() {
                absences.note(Kind::Node, &pod.node);
                return None;
            }
            let nominations = [
                pod.daemon_node.as_deref(),
                self.history.nominations.get(key).map(String::as_str),
                node.is_none().then_some(pod.status.nominated_node.as_str()),
            ];
            let nominated = nominations.into_iter().flatten().find_map(|name| nodes.get(name).copied());
            let comes_back = node.is_some_and(|node| self.comes_back(pod, &snapshot.nodes[node as usize]));
            let record = bayplan_contract::Pod {
                group: 0,
                node,
                nominated: nominated.filter(|nominated| node != Some(*nominated)),
                evicted_at: comes_back.then_some(self.options.now),
                ready: pod.is_ready(),
                terminating: pod.meta.deleted_at.is_some() && !comes_back,
            };
            Some((pod, record))
        })
        .unzip()
    }

    fn add_stand_ins(&self, stand_ins: &[Arc<Pod>], snapshot: &mut Snapshot) {
        for pod in stand_ins {
            let kept = self.history.nominations.get(&pod.key());
            let nominated = kept.and_then(|name| snapshot.nodes.binary_search_by(|node| node.name.cmp(name)).ok());
            snapshot
                .pods
                .push(bayplan_contract::Pod { nominated: nominated.map(|node| node as u32), ..Default::default() });
        }
    }

    /// Whether a terminating pod is about to be made again under its name, and cannot return to its node. A controller
    /// does not know a StatefulSet's size, and keeps room for the pods of its own drains.
    fn comes_back(&self, pod: &Pod, node: &bayplan_contract::Node) -> bool {
        let is_closed = || node.phase == phase::LEAVING || node.taints.iter().any(|it| it.key == keys::UNSCHEDULABLE);
        let is_wanted = |name: &str| {
            self.cluster.stateful_sets.named(&pod.meta.namespace, name).is_none_or(|set| {
                let ordinal = pod.meta.name.rsplit('-').next().and_then(|it| it.parse::<u32>().ok());
                let index = ordinal.and_then(|ordinal| ordinal.checked_sub(set.spec.ordinals.start));
                set.meta.deleted_at.is_none() && index.is_some_and(|index| index < set.spec.replicas.unwrap_or(1))
            })
        };
        self.cluster.is_offline
            && pod.ends_soon(self.options.now)
            && pod.meta.owner_named("StatefulSet").is_some_and(is_wanted)
            && is_closed()
    }
}
