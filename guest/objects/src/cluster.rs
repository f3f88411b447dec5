//! The store of objects.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Bound;
use std::sync::{Arc, Mutex, PoisonError};

use bayplan_contract::{Condition, ContainerState, Pairs};
use rustc_hash::FxHashSet;

use crate::kind::for_each_kind;
use crate::model::pod_spec::PodSpec;
use crate::{InstanceType, Kind, Node, Object, Owner, Pod, PodBudget, Pool, Scope};

/// The objects of one kind, in the order of their keys.
#[derive(Debug)]
pub struct Table<T>(Arc<BTreeMap<Arc<str>, Arc<T>>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Table<T> {
    /// The object with this key.
    pub fn get(&self, key: &str) -> Option<&Arc<T>> {
        self.0.get(key)
    }

    /// Every object with its key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Arc<T>)> {
        self.0.iter().map(|(key, object)| (&**key, object))
    }

    /// Every object.
    pub fn values(&self) -> impl Iterator<Item = &Arc<T>> {
        self.0.values()
    }

    /// How many objects there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no object.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn named(&self, namespace: &str, name: &str) -> Option<&Arc<T>> {
        self.get(&format!("{namespace}/{name}"))
    }

    /// The objects of one namespace.
    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Arc<T>> {
        // `0` is the character after `/`.
        let (first, end) = (format!("{namespace}/"), format!("{namespace}0"));
        self.0.range::<str, _>((Bound::Included(&*first), Bound::Excluded(&*end))).map(|(_, object)| object)
    }

    pub(crate) fn insert(&mut self, key: String, object: Arc<T>) -> Option<Arc<T>> {
        Arc::make_mut(&mut self.0).insert(key.into(), object)
    }

    fn remove(&mut self, key: &str) -> Option<Arc<T>> {
        Arc::make_mut(&mut self.0).remove(key)
    }
}

macro_rules! declare_cluster {
    ($($kind:ident($type:ty) $table:ident $api_version:literal $plural:literal $namespaced:literal,)+) => {
        /// Objects by kind and key. A clone takes constant time: tables are copied on write.
        #[derive(Clone, Debug, Default)]
        pub struct Cluster {
            $(pub(crate) $table: Table<$type>,)+
            /// Whether it has been prepared: it is then some files, not all that a cluster has.
            pub(crate) is_offline: bool,
            /// Autoscalers' minimums, which are applied as it is prepared.
            pub(crate) floors: Vec<crate::Floor>,
            shared: Arc<Mutex<Shared>>,
        }

        impl Cluster {
            /// Adds an object, and returns the one that it replaces.
            pub fn insert(&mut self, mut object: Object) -> Option<Object> {
                if let Object::Pod(pod) = &mut object && let Some(pod) = Arc::get_mut(pod) {
                    self.shared.lock().unwrap_or_else(PoisonError::into_inner).share(pod);
                }
                let key = object.key();
                match object { $(Object::$kind(object) => self.$table.insert(key, object).map(Object::$kind),)+ }
            }

            /// Takes an object out.
            pub fn remove(&mut self, kind: Kind, key: &str) -> Option<Object> {
                match kind { $(Kind::$kind => self.$table.remove(key).map(Object::$kind),)+ }
            }

            /// The object of this kind and key.
            pub fn get(&self, kind: Kind, key: &str) -> Option<Object> {
                match kind { $(Kind::$kind => self.$table.get(key).cloned().map(Object::$kind),)+ }
            }

            /// The keys of every object of a kind, in order.
            pub fn keys(&self, kind: Kind) -> Vec<&str> {
                match kind { $(Kind::$kind => self.$table.iter().map(|(key, _)| key).collect(),)+ }
            }

            /// How many objects of a kind there are.
            pub fn count(&self, kind: Kind) -> usize {
                match kind { $(Kind::$kind => self.$table.len(),)+ }
            }
        }
    };
}
for_each_kind!(declare_cluster);

impl Cluster {
    /// The pods.
    pub fn pods(&self) -> &Table<Pod> {
        &self.pods
    }

    /// The nodes.
    pub fn nodes(&self) -> &Table<Node> {
        &self.nodes
    }

    /// The Pools.
    pub fn pools(&self) -> &Table<Pool> {
        &self.pools
    }

    /// The PodDisruptionBudgets.
    pub fn budgets(&self) -> &Table<PodBudget> {
        &self.budgets
    }

    /// The InstanceTypes.
    pub fn instance_types(&self) -> &Table<InstanceType> {
        &self.instance_types
    }

    /// The ResourceSlices.
    pub fn resource_slices(&self) -> &Table<crate::ResourceSlice> {
        &self.resource_slices
    }

    /// The CapacityBuffers.
    pub fn buffers(&self) -> &Table<crate::CapacityBuffer> {
        &self.buffers
    }

    /// The ProvisioningRequests.
    pub fn requests(&self) -> &Table<crate::ProvisioningRequest> {
        &self.requests
    }

    /// The pods in scope that are bound to no node, with their keys: those that the predicates judge.
    pub fn waiting_pods<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = (&'a str, &'a Arc<Pod>)> {
        self.pods.iter().filter(|(_, pod)| pod.node.is_empty() && scope.admits(pod))
    }
}

/// One copy of each part that the pods of a workload have in common.
#[derive(Debug, Default)]
struct Shared {
    specs: Interner<PodSpec>,
    pairs: Interner<Pairs>,
    owners: Interner<Owner>,
    conditions: Interner<Vec<Condition>>,
    containers: Interner<Vec<ContainerState>>,
}

impl Shared {
    fn share(&mut self, pod: &mut Pod) {
        self.specs.share(&mut pod.spec);
        self.conditions.share(&mut pod.status.conditions);
        self.containers.share(&mut pod.status.containers);
        self.pairs.share(&mut pod.meta.labels);
        self.pairs.share(&mut pod.meta.annotations);
        pod.meta.owner.iter_mut().for_each(|owner| self.owners.share(owner));
    }
}

#[derive(Debug, Default)]
struct Interner<T> {
    values: FxHashSet<Arc<T>>,
    /// The size at which values that no pod uses any more are dropped.
    sweep_at: usize,
}

impl<T: Eq + Hash> Interner<T> {
    fn share(&mut self, value: &mut Arc<T>) {
        if let Some(known) = self.values.get(value) {
            *value = Arc::clone(known);
            return;
        }
        if self.values.len() >= self.sweep_at {
            self.values.retain(|each| Arc::strong_count(each) > 1);
            self.sweep_at = 2 * self.values.len() + 64;
        }
        self.values.insert(Arc::clone(value));
    }
}
