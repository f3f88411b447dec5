//! Facts that a snapshot has only when asked for them, by one of these words among the keys of `needs.group-by`.

use crate::{Node, PodGroup, Snapshot, Timestamp, lookup, set_pair};

/// Asks for [`PodGroup::owner`]. Pods of different workloads then never share a group.
pub const OWNERS: &str = "@owners";
/// Asks for [`PodGroup::waiting_since`] and [`Node::pods_created_at`].
pub const AGES: &str = "@ages";
/// With a label's key: asks for [`PodGroup::namespace_label`].
pub const NAMESPACE_LABEL: &str = "@namespace/";

const OWNER: &str = "owner";
const WAITING_SINCE: &str = "waiting-since";
const PODS_CREATED_AT: &str = "pods-created-at";
const OF_NAMESPACE: &str = "namespace-label/";

/// How large a workload is meant to be, and how far it has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Progress {
    /// How many pods it is to run.
    pub replicas: u32,
    /// For a Job: how many must succeed.
    pub completions: u32,
    /// For a Job: how many have.
    pub succeeded: u32,
}

/// The workload of some pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Owner<'a> {
    /// `Deployment` for the pods of one, and otherwise their controller's kind.
    pub kind: &'a str,
    /// Its name.
    pub name: &'a str,
    /// Its size.
    pub progress: Progress,
}

impl PodGroup {
    /// Their workload, if they have one.
    pub fn owner(&self) -> Option<Owner<'_>> {
        let mut parts = lookup(&self.extensions, OWNER)?.splitn(5, ',');
        let mut count = || parts.next()?.parse().ok();
        let progress = Progress { replicas: count()?, completions: count()?, succeeded: count()? };
        Some(Owner { kind: parts.next()?, name: parts.next()?, progress })
    }

    /// When the oldest of those that wait was created.
    pub fn waiting_since(&self) -> Option<Timestamp> {
        lookup(&self.extensions, WAITING_SINCE)?.parse().ok()
    }

    /// A label of their namespace.
    pub fn namespace_label(&self, key: &str) -> Option<&str> {
        lookup(&self.extensions, &[OF_NAMESPACE, key].concat())
    }

    #[doc(hidden)]
    pub fn set_owner(&mut self, Owner { kind, name, progress }: Owner<'_>) {
        let Progress { replicas, completions, succeeded } = progress;
        set_pair(&mut self.extensions, OWNER, &format!("{replicas},{completions},{succeeded},{kind},{name}"));
    }

    #[doc(hidden)]
    pub fn set_waiting_since(&mut self, time: Timestamp) {
        set_pair(&mut self.extensions, WAITING_SINCE, &time.to_string());
    }

    #[doc(hidden)]
    pub fn set_namespace_label(&mut self, key: &str, value: &str) {
        set_pair(&mut self.extensions, &[OF_NAMESPACE, key].concat(), value);
    }
}

impl Node {
    /// The group of each of its pods, and when that pod was created, or 0 if that is not known.
    pub fn pods_created_at(&self) -> impl Iterator<Item = (u32, Timestamp)> {
        let entries = lookup(&self.extensions, PODS_CREATED_AT).unwrap_or_default().split(',');
        entries.filter_map(|it| it.split_once(':').and_then(|(group, time)| group.parse().ok().zip(time.parse().ok())))
    }

    #[doc(hidden)]
    pub fn set_pods_created_at(&mut self, pods: &[(u32, Timestamp)]) {
        let entries = Vec::from_iter(pods.iter().map(|(group, time)| format!("{group}:{time}")));
        set_pair(&mut self.extensions, PODS_CREATED_AT, &entries.join(","));
    }
}

impl Snapshot {
    /// The first of `wanted` that this snapshot, which was built for `grouped_by`, may not show truly.
    #[doc(hidden)]
    pub fn hides<'a>(&self, grouped_by: &[String], wanted: &'a [String]) -> Option<&'a str> {
        let mut sizes = vec![0; self.groups.len()];
        self.pods.iter().for_each(|pod| sizes[pod.group as usize] += 1);
        let is_hidden = |key: &&String| {
            let shares = |group: &PodGroup| lookup(&group.labels, key).or(lookup(&group.annotations, key)).is_some();
            let may_differ = |(group, size): (&PodGroup, &u32)| *size > 1 && !group.node_bound && !shares(group);
            !grouped_by.contains(key) && (key.starts_with('@') || self.groups.iter().zip(&sizes).any(may_differ))
        };
        wanted.iter().find(is_hidden).map(String::as_str)
    }
}
