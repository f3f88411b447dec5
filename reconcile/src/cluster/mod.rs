//! The cluster and the cloud, as far as the controller has been told of them.

mod cache;
mod catalog;
mod machines;
mod readiness;
mod replicas;
mod spread;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use bayplan_contract::{Timestamp, keys};
use bayplan_objects::{Kind, Node, Object, Pool};

use crate::provider::{Machine, ProviderView};
use crate::{CallId, Source};
use cache::Cache;
pub(crate) use cache::{Freshness, has_taint, is_live, is_movable, is_waiting};
pub(crate) use catalog::Catalog;
pub(crate) use machines::Touched;
pub(crate) use readiness::{cordoned_at, is_closed, no_schedule};
pub(crate) use replicas::{Census, workload_name, workload_of};
pub(crate) use spread::Spreads;

#[derive(Default)]
pub(crate) struct ClusterState {
    pub(crate) cache: Cache,
    pub(crate) catalog: Catalog,
    pub(crate) machines: machines::Machines,
    pub(crate) provider: Arc<ProviderView>,
    /// The Pools and InstanceTypes whose present version cannot be read.
    pub(crate) unreadable: BTreeSet<(Kind, String)>,
}

/// One object, before and after.
pub(crate) struct Changed {
    pub(crate) kind: Kind,
    pub(crate) key: String,
    pub(crate) before: Option<Object>,
    pub(crate) after: Option<Object>,
}

impl ClusterState {
    pub(crate) fn new(sources: impl Iterator<Item = Source>) -> Self {
        let mut cluster = Self::default();
        cluster.cache.freshness.extend(sources.map(|source| (source, Freshness::Stale)));
        cluster
    }

    /// Whether all that we know can be acted on.
    pub(crate) fn is_current(&self) -> bool {
        self.cache.is_current() && self.machines.is_current()
    }

    pub(crate) fn pool(&self, name: &str) -> Option<&Pool> {
        let of_provider = || self.catalog.provider_pools.iter().find(|pool| pool.meta.name == name);
        self.cache.objects.pools().get(name).map(Arc::as_ref).or_else(of_provider)
    }

    /// The Nodes of a machine, in the order of their names.
    pub(crate) fn hosts<'a>(&'a self, machine: &str) -> impl Iterator<Item = &'a Arc<Node>> + use<'a> {
        self.machines.hosts(machine).filter_map(|name| self.cache.node(name))
    }

    /// Whether giving the machine back would disturb a workload.
    pub(crate) fn is_busy(&self, machine: &str) -> bool {
        self.machines.hosts(machine).any(|node| self.cache.is_busy(node))
    }

    /// Takes in an object, unless we hold that version or a later one.
    pub(crate) fn put(&mut self, mut object: Object, now: Timestamp) -> Option<Changed> {
        if let Object::Node(node) = &mut object {
            readiness::see_through_cordon(node);
        }
        (!self.cache.has_seen(&object)).then(|| self.set(object.kind(), object.key(), Some(object), now))
    }

    /// Takes in the answer to a write, without waiting for the watch. An object that has gone stays gone.
    pub(crate) fn put_written(&mut self, object: Object, now: Timestamp) -> Option<Changed> {
        let known = self.cache.objects.get(object.kind(), &object.key())?;
        (known.meta().uid == object.meta().uid).then(|| self.put(object, now))?
    }

    pub(crate) fn remove(&mut self, kind: Kind, key: String, now: Timestamp) -> Changed {
        self.set(kind, key, None, now)
    }

    pub(crate) fn unreadable_of(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.unreadable.iter().filter(move |(each, _)| *each == kind).map(|(_, key)| key.as_str())
    }

    /// The zones in which the kubelets of half the nodes, or more, have fallen silent.
    pub(crate) fn silent_zones(&self) -> BTreeSet<&str> {
        let mut balance = BTreeMap::<&str, i64>::new();
        for zone in self.cache.silent_nodes().filter_map(|node| node.meta.label(keys::ZONE)) {
            *balance.entry(zone).or_default() += 2;
        }
        let nodes = (!balance.is_empty()).then(|| self.cache.objects.nodes().values());
        for zone in nodes.into_iter().flatten().filter_map(|node| node.meta.label(keys::ZONE)) {
            balance.entry(zone).and_modify(|balance| *balance -= 1);
        }
        balance.into_iter().filter(|(_, balance)| *balance >= 0).map(|(zone, _)| zone).collect()
    }

    pub(crate) fn keys_not_among(&self, kind: Kind, listed: &HashSet<String>) -> Vec<String> {
        self.cache
            .objects
            .keys(kind)
            .into_iter()
            .chain(self.unreadable_of(kind))
            .filter(|key| !listed.contains(*key))
            .map(str::to_owned)
            .collect()
    }

    fn set(&mut self, kind: Kind, key: String, object: Option<Object>, now: Timestamp) -> Changed {
        let before = self.cache.set(kind, &key, object, now);
        match kind {
            Kind::Node => self.machines.link(&key, self.cache.node(&key).map(Arc::as_ref)),
            Kind::InstanceType | Kind::Pool | Kind::EC2NodeClass | Kind::NodeOverlay => self.catalog.invalidate(),
            _ => {}
        }
        self.unreadable.retain(|(each, name)| (*each, name) != (kind, &key));
        Changed { kind, after: self.cache.objects.get(kind, &key), key, before }
    }

    /// Takes in the provider's answer to `call`. Returns whether its view has changed.
    pub(crate) fn listed(&mut self, call: CallId, machines: Vec<Machine>, view: ProviderView) -> bool {
        self.machines.listed(call, machines, &self.cache);
        if view == *self.provider {
            return false;
        }
        if view.objects != self.provider.objects {
            self.catalog.take_provider_objects(&view.objects);
        }
        self.provider = Arc::new(view);
        true
    }
}
