//! The slices of a snapshot.

use std::collections::BTreeMap;

use bayplan_contract::internal::SLICE_LABELS;
use bayplan_contract::words::{owner, phase};
use bayplan_contract::{Node, Slice, amount, keys, slice_size};

use super::Sources;

fn labelled_slice(node: &Node) -> Option<String> {
    Some(SLICE_LABELS.into_iter().map(|key| node.label(key)).collect::<Option<Vec<_>>>()?.join("/"))
}

/// How many hosts the slice of this one has, by its topology and chips.
fn full_size(host: &Node) -> Option<u32> {
    slice_size(host.label(keys::TPU_TOPOLOGY)?, amount(&host.capacity, keys::TPU))
}

/// Puts the hosts of a dump into the slices that their labels name, and returns the size of each.
fn recognise_hosts(nodes: &mut [Node]) -> BTreeMap<String, u32> {
    let mut slices = BTreeMap::<String, Vec<&mut Node>>::new();
    // As for the controller, a slice that is on its way out no longer holds its name.
    for node in nodes.iter_mut().filter(|node| node.pool.is_some() && node.phase != phase::LEAVING) {
        if let Some(name) = labelled_slice(node) {
            slices.entry(name).or_default().push(node);
        }
    }
    let mut sizes = BTreeMap::new();
    for (name, hosts) in slices {
        let found = hosts.len() as u32;
        let size = hosts.iter().find_map(|host| full_size(host)).unwrap_or(found);
        // The guard takes the hosts that it sees for the whole slice, and a dump may lack some.
        let is_whole = hosts.iter().all(|host| full_size(host) == Some(found));
        for host in hosts {
            host.slice = Some(name.clone());
            if !is_whole {
                host.protected.get_or_insert_with(|| "is a host of a slice that is not whole in the input".to_owned());
            }
        }
        sizes.insert(name, size);
    }
    sizes
}

/// Without its slice's record, a host would look like any other node that can be removed alone.
fn protect_lone_hosts(nodes: &mut [Node]) {
    for node in nodes.iter_mut().filter(|node| node.slice.is_none() && node.phase != phase::LAUNCHING) {
        if node.label(keys::TPU_TOPOLOGY).is_some() && full_size(node) != Some(1) {
            node.protected.get_or_insert_with(|| "is a host of a slice".to_owned());
        }
    }
}

impl Sources<'_> {
    /// The slices by name. It also sees to it that no host in `nodes` can be removed alone.
    pub(super) fn slices(&self, nodes: &mut [Node]) -> Vec<Slice> {
        let mut sizes = BTreeMap::<String, u32>::new();
        nodes.iter().filter_map(|node| node.slice.clone()).for_each(|name| *sizes.entry(name).or_default() += 1);
        sizes.extend(self.history.slices.iter().map(|(name, history)| (name.clone(), history.size)));
        // A controller goes by its Launches alone, since anyone can write a label.
        if self.cluster.is_offline {
            sizes.extend(recognise_hosts(nodes));
        }
        protect_lone_hosts(nodes);
        sizes.iter().map(|(name, size)| self.slice(name, *size)).collect()
    }

    fn slice(&self, name: &str, size: u32) -> Slice {
        let history = self.history.slices.get(name);
        let job_set = name.rsplit_once('/').and_then(|(key, _)| self.cluster.job_sets.get(key));
        let absent = if self.history.sees_job_sets { owner::GONE } else { owner::UNKNOWN };
        let (state, since) = job_set.map_or((absent, None), |job_set| job_set.state());
        Slice {
            name: name.to_owned(),
            size,
            owner: state.to_owned(),
            owner_since: since,
            broken_since: history.and_then(|history| history.broken_since),
            extensions: Vec::new(),
        }
    }
}
