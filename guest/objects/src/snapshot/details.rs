//! The facts that a snapshot has only when rules ask for them: owners, ages and namespaces' labels.

use std::sync::Arc;

use bayplan_contract::details::{AGES, NAMESPACE_LABEL, OWNERS, Owner, Progress};
use bayplan_contract::{Snapshot, Timestamp};
use rustc_hash::FxHashMap;

use super::Sources;
use crate::model::workload::Workload;
use crate::{Kind, Object, Pod};

impl Object {
    /// The size of a Deployment, ReplicaSet, StatefulSet or Job.
    pub fn progress(&self) -> Option<Progress> {
        let (Self::Deployment(it) | Self::ReplicaSet(it) | Self::StatefulSet(it) | Self::Job(it)) = self else {
            return None;
        };
        let Workload { spec, status, .. } = &**it;
        Some(if self.kind() == Kind::Job {
            let replicas = spec.parallelism.unwrap_or(1);
            Progress { replicas, completions: spec.completions.unwrap_or(replicas), succeeded: status.succeeded }
        } else {
            Progress { replicas: spec.replicas.unwrap_or(1), ..Progress::default() }
        })
    }
}

impl<'a> Sources<'a> {
    pub(super) fn wants(&self, detail: &str) -> bool {
        self.options.group_by.iter().any(|key| key == detail)
    }

    /// The kind and name of a pod's workload. The ReplicaSets of a Deployment count as one.
    pub(super) fn workload_of(&self, pod: &'a Pod) -> Option<(&'a str, &'a str)> {
        let (owner, namespace) = (pod.meta.owner.as_ref()?, &pod.meta.namespace);
        let deployment = pod.deployment().map(|(name, _)| name).or_else(|| {
            let name = pod.meta.owner_named("ReplicaSet")?;
            match self.cluster.replica_sets.named(namespace, name) {
                Some(replica_set) => replica_set.meta.owner_named("Deployment"),
                None => (self.cluster.deployments.named(namespace, name).is_some()
                    || self.history.workloads.contains_key(&format!("Deployment/{namespace}/{name}")))
                .then_some(name),
            }
        });
        Some(deployment.map_or((&owner.kind, &owner.name), |name| ("Deployment", name)))
    }

    /// `pods` are those of the snapshot, which have their groups.
    pub(super) fn add_details(&self, pods: &[&'a Arc<Pod>], snapshot: &mut Snapshot) {
        if self.wants(OWNERS) {
            self.add_owners(pods, snapshot);
        }
        if self.wants(AGES) {
            add_ages(pods, snapshot);
        }
        for key in self.options.group_by.iter().filter_map(|key| key.strip_prefix(NAMESPACE_LABEL)) {
            for group in &mut snapshot.groups {
                let value = self.cluster.namespaces.get(&group.namespace).and_then(|it| it.meta.label(key));
                value.into_iter().for_each(|value| group.set_namespace_label(key, value));
            }
        }
    }

    fn add_owners(&self, pods: &[&'a Arc<Pod>], snapshot: &mut Snapshot) {
        let (mut of_groups, mut counts) = (FxHashMap::default(), FxHashMap::<_, u32>::default());
        for (pod, record) in pods.iter().zip(&snapshot.pods) {
            let id = *of_groups.entry(record.group).or_insert_with(|| (&pod.meta.namespace, self.workload_of(pod)));
            let is_real = pod.is_active() && snapshot.groups[record.group as usize].stands_in_for().is_none();
            *counts.entry(id).or_default() += u32::from(is_real);
        }
        for (group, id @ (namespace, workload)) in of_groups {
            let Some((kind, name)) = workload else { continue };
            let key = format!("{namespace}/{name}");
            let known = Kind::ALL.iter().find(|each| each.name() == kind).and_then(|&kind| {
                let followed = self.history.workloads.get(&format!("{kind}/{key}")).copied();
                followed.or_else(|| self.cluster.get(kind, &key)?.progress())
            });
            let progress = known.unwrap_or(Progress { replicas: counts[&id], ..Progress::default() });
            snapshot.groups[group as usize].set_owner(Owner { kind, name, progress });
        }
    }
}

fn created_at(pod: &Pod) -> Option<Timestamp> {
    pod.meta.created_at.or(pod.status.started_at)
}

fn add_ages(pods: &[&Arc<Pod>], snapshot: &mut Snapshot) {
    let (mut residents, mut waiting) = (vec![Vec::new(); snapshot.nodes.len()], FxHashMap::default());
    for (pod, record) in pods.iter().zip(&snapshot.pods).filter(|(pod, _)| pod.is_active() && !pod.is_node_bound()) {
        match (record.node, created_at(pod)) {
            (Some(node), time) => residents[node as usize].push((record.group, time.unwrap_or(0))),
            (None, Some(time)) => {
                waiting
                    .entry(record.group)
                    .and_modify(|since: &mut Timestamp| *since = time.min(*since))
                    .or_insert(time);
            }
            (None, None) => {}
        }
    }
    waiting.into_iter().for_each(|(group, since)| snapshot.groups[group as usize].set_waiting_since(since));
    let ours = snapshot.nodes.iter_mut().zip(residents).filter(|(node, pods)| node.pool.is_some() && !pods.is_empty());
    ours.for_each(|(node, pods)| node.set_pods_created_at(&pods));
}

/// Without a controller's memory, a node's pods last changed when its youngest was created.
pub(super) fn date_last_changes(pods: &[&Arc<Pod>], now: Timestamp, snapshot: &mut Snapshot) {
    for (pod, node) in pods.iter().zip(&snapshot.pods).filter_map(|(pod, record)| Some((pod, record.node?))) {
        let changed_at = &mut snapshot.nodes[node as usize].pods_changed_at;
        *changed_at = (*changed_at).max(created_at(pod).filter(|time| *time <= now && !pod.is_node_bound()));
    }
}
