//! The slices of a snapshot.

use std::collections::BTreeMap;

use bayplan_contract::words::owner;
use bayplan_contract::{Node, Slice};

use super::Sources;

impl Sources<'_> {
    pub(super) fn slices(&self, nodes: &[Node]) -> Vec<Slice> {
        let mut hosts: BTreeMap<&str, u32> = self.history.slices.keys().map(|name| (name.as_str(), 0)).collect();
        nodes.iter().filter_map(|node| node.slice.as_deref()).for_each(|name| *hosts.entry(name).or_default() += 1);
        hosts.into_iter().map(|(name, hosts)| self.slice(name, hosts)).collect()
    }

    fn slice(&self, name: &str, hosts: u32) -> Slice {
        let history = self.history.slices.get(name);
        let job_set = name.rsplit_once('/').and_then(|(key, _)| self.cluster.job_sets.get(key));
        let absent = if self.history.sees_job_sets { owner::GONE } else { owner::UNKNOWN };
        let (state, since) = job_set.map_or((absent, None), |job_set| job_set.state());
        Slice {
            name: name.to_owned(),
            size: history.map_or(hosts, |history| history.size),
            owner: state.to_owned(),
            owner_since: since.or(history.and_then(|history| history.owner_since)),
            broken_since: history.and_then(|history| history.broken_since),
            extensions: Vec::new(),
        }
    }
}
