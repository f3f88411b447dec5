//! The provider's machines, and which Nodes belong to each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_objects::Node;

use super::Cache;
use crate::CallId;
use crate::provider::{MACHINE_LABEL, Machine};

/// What has changed since it was last taken, so that a round need look at nothing else.
#[derive(Default)]
pub(crate) struct Touched {
    pub(crate) machines: BTreeSet<String>,
    pub(crate) nodes: BTreeSet<String>,
}

#[derive(Default)]
pub(crate) struct Machines {
    by_id: BTreeMap<String, Machine>,
    /// The call that gave the list. None until there is one, and after a call has failed.
    listed_by: Option<CallId>,
    /// The machine of each Node that the list names.
    named: BTreeMap<String, String>,
    /// The machine of each Node that exists, by the list or else by its label or annotation; and the reverse.
    owners: BTreeMap<String, String>,
    hosts: BTreeMap<String, BTreeSet<String>>,
    pub(crate) touched: Touched,
}

impl Machines {
    pub(crate) fn is_current(&self) -> bool {
        self.listed_by.is_some()
    }

    /// Whether the list was asked for no earlier than `call`, and so shows all that ended before it.
    pub(crate) fn is_listed_since(&self, call: CallId) -> bool {
        self.listed_by >= Some(call)
    }

    pub(crate) fn distrust(&mut self) {
        self.listed_by = None;
    }

    pub(crate) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(crate) fn get(&self, id: &str) -> Option<&Machine> {
        self.by_id.get(id)
    }

    pub(crate) fn of_node(&self, node: &str) -> Option<&String> {
        self.owners.get(node)
    }

    pub(crate) fn hosts<'a>(&'a self, id: &str) -> impl Iterator<Item = &'a String> + use<'a> {
        self.hosts.get(id).into_iter().flatten()
    }

    pub(super) fn listed(&mut self, call: CallId, machines: Vec<Machine>, cache: &Cache) {
        self.listed_by = Some(call);
        let earlier = std::mem::replace(&mut self.by_id, machines.into_iter().map(|it| (it.id.clone(), it)).collect());
        let mut moved = BTreeSet::new();
        for former in earlier.values().filter(|former| self.by_id.get(&former.id) != Some(former)) {
            self.touched.machines.insert(former.id.clone());
            moved.extend(former.nodes.iter().cloned());
            former.nodes.iter().for_each(|node| drop(self.named.remove(node)));
        }
        for machine in self.by_id.values().filter(|machine| earlier.get(&machine.id) != Some(machine)) {
            self.touched.machines.insert(machine.id.clone());
            moved.extend(machine.nodes.iter().cloned());
            self.named.extend(machine.nodes.iter().map(|node| (node.clone(), machine.id.clone())));
        }
        moved.iter().for_each(|name| self.link(name, cache.node(name).map(Arc::as_ref)));
    }

    /// Files a Node that has come, changed or gone under its machine.
    pub(super) fn link(&mut self, name: &str, node: Option<&Node>) {
        let named = self.named.get(name).map(String::as_str);
        let owner = node
            .and_then(|node| named.or(node.meta.label(MACHINE_LABEL)).or(node.meta.annotation(MACHINE_LABEL)))
            .map(str::to_owned);
        if let Some(former) = self.owners.remove(name) {
            if self.hosts.get_mut(&former).is_some_and(|hosts| hosts.remove(name) && hosts.is_empty()) {
                self.hosts.remove(&former);
            }
            self.touched.machines.insert(former);
        }
        if let Some(owner) = owner {
            self.owners.insert(name.to_owned(), owner.clone());
            self.hosts.entry(owner.clone()).or_default().insert(name.to_owned());
            self.touched.machines.insert(owner);
        }
        self.touched.nodes.insert(name.to_owned());
    }
}
