//! What a snapshot needs beyond the objects: what a controller remembers.
//!
//! Pods are named by their key, `NAMESPACE/NAME`, and nodes, launches, pools and slices by name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::{Choice, InstanceType, Pairs, Resources, Timestamp};

use crate::catalog::RegionalCatalog;
use crate::{Lessons, Pod, Pool, Selector};

/// What a controller knows that the objects do not say. The default is no history, as in `bayplan plan`.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// Machines that have been asked for and whose Node has not been seen. Each is a `launching` node.
    pub launches: Vec<LaunchInFlight>,
    /// What is known of each Node, by name.
    pub nodes: BTreeMap<String, NodeHistory>,
    /// The node or launch that keeps room for a pod, by pod key. Outranks `status.nominatedNodeName`.
    pub nominations: BTreeMap<String, String>,
    /// Offerings that had a recent stock-out.
    pub unavailable: BTreeSet<Choice>,
    /// Offerings whose machines may not come, each with its [`InstanceType::doubt`].
    pub doubts: Vec<(Choice, u32)>,
    /// The same for [`InstanceType::suspicion`].
    pub suspicions: Vec<(Choice, u32)>,
    /// Why a pool may not launch, by its name, as a phrase that follows "it", such as `is paused`.
    pub closed_pools: BTreeMap<String, String>,
    /// Pools of which no node may be removed.
    pub frozen_pools: BTreeSet<String>,
    /// Pools of which no node may be removed as underutilized.
    pub resting_pools: BTreeSet<String>,
    /// What nodes have shown so far, some of which may have gone.
    pub lessons: Arc<Lessons>,
    /// What is known of each slice, by name. A slice that only nodes or launches name has their count as its size.
    pub slices: BTreeMap<String, SliceHistory>,
    /// Whether the cluster holds every JobSet, so that a missing one is `gone` rather than `unknown`.
    pub sees_job_sets: bool,
    /// The workloads that the cluster does not hold, by `KIND/NAMESPACE/NAME`.
    pub workloads: Arc<Workloads>,
    /// The pods to serve.
    pub scope: Scope,
    /// Pools that the provider supplies. A Pool object of the same name outranks one.
    pub pools: Vec<Pool>,
    /// Instance types that the provider supplies. With any, the built-in catalog does not apply.
    pub instance_types: Vec<InstanceType>,
    /// What takes the place of the built-in catalog.
    pub regional: Option<Arc<RegionalCatalog>>,
}

/// How far each workload has got.
pub type Workloads = BTreeMap<String, bayplan_contract::details::Progress>;

/// One machine on its way.
#[derive(Clone, Debug, Default)]
pub struct LaunchInFlight {
    /// Its name in the snapshot.
    pub name: String,
    /// Its pool; none for another autoscaler's launch.
    pub pool: Option<String>,
    /// What was asked for.
    pub choice: Choice,
    /// Its labels beyond those of its pool and type.
    pub labels: Pairs,
    /// Its taints beyond those of its pool.
    pub taints: Vec<bayplan_contract::Taint>,
    /// What it will offer, if known better than the catalog does.
    pub allocatable: Option<Resources>,
    /// The slice that it is a host of.
    pub slice: Option<String>,
    /// When it was asked for.
    pub created_at: Option<Timestamp>,
}

/// What a controller knows of one Node.
#[derive(Clone, Debug, Default)]
pub struct NodeHistory {
    /// Its pool, if it is ours but lacks the label.
    pub pool: Option<String>,
    /// Its instance type in the catalog, if its label does not name that.
    pub instance_type: Option<String>,
    /// Whether it is still being opened, whatever its age. A young node's taints can also show that.
    pub starting: bool,
    /// Whether it is being drained or given back. Its taints or deletion can also show that.
    pub leaving: bool,
    /// When a pod last came or went.
    pub pods_changed_at: Option<Timestamp>,
    /// When each taint was first seen, by key and effect.
    pub taints_seen_at: BTreeMap<(String, String), Timestamp>,
    /// Why it must not be removed, as a phrase that follows "it".
    pub protected: Option<String>,
    /// The labels and lasting taints that its pool gave it at its launch.
    pub launched_with: Option<(Pairs, Vec<bayplan_contract::Taint>)>,
    /// Whether it was bought to replace others.
    pub is_replacement: bool,
    /// The slice that it is a host of.
    pub slice: Option<String>,
}

/// What a controller knows of one slice.
#[derive(Clone, Debug, Default)]
pub struct SliceHistory {
    /// How many hosts it was launched with.
    pub size: u32,
    /// Since when it has lacked a Ready host, after it had come up whole.
    pub broken_since: Option<Timestamp>,
}

/// Which pods to serve. A waiting pod outside it is left out, and a bound one is never evicted.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Their namespaces; empty for all.
    pub namespaces: BTreeSet<String>,
    /// Their labels. The default matches all.
    pub selector: Selector,
}

impl Scope {
    /// Whether the pod is to be served.
    pub fn admits(&self, pod: &Pod) -> bool {
        (self.namespaces.is_empty() || self.namespaces.contains(&pod.meta.namespace))
            && self.selector.matches(&pod.meta.labels)
    }
}
