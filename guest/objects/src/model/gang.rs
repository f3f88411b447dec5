//! The objects that make gangs of pods: PodGroups of every make, and LeaderWorkerSets.

use serde::Deserialize;

use super::workload::Template;
use super::{View, plain_views};
use crate::{Kind, Meta, ParseError};

pub(crate) const SET_NAME: &str = "leaderworkerset.sigs.k8s.io/name";
pub(crate) const GROUP_INDEX: &str = "leaderworkerset.sigs.k8s.io/group-index";
pub(crate) const GROUP_KEY: &str = "leaderworkerset.sigs.k8s.io/group-key";
pub(crate) const WORKER_INDEX: &str = "leaderworkerset.sigs.k8s.io/worker-index";
pub(crate) const SIZE: &str = "leaderworkerset.sigs.k8s.io/size";
pub(crate) const EXCLUSIVE_TOPOLOGY: &str = "leaderworkerset.sigs.k8s.io/exclusive-topology";

/// A PodGroup of Kubernetes, Volcano or scheduler-plugins, or the Workload that Kubernetes 1.35 has in its place.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PodGroup {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    pub(crate) spec: GroupSpec,
}

plain_views!(PodGroup);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct GroupSpec {
    min_member: u32,
    #[serde(alias = "policy")]
    scheduling_policy: SchedulingPolicy,
    scheduling_constraints: Constraints,
    /// Of a Workload, each with a name.
    pub(crate) pod_groups: Vec<GroupSpec>,
    pub(crate) name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct SchedulingPolicy {
    gang: GangPolicy,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GangPolicy {
    min_count: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Constraints {
    topology: Vec<Level>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Level {
    key: String,
}

impl GroupSpec {
    pub(crate) fn size(&self) -> u32 {
        self.min_member.max(self.scheduling_policy.gang.min_count)
    }

    pub(crate) fn domain(&self) -> Option<&str> {
        self.scheduling_constraints.topology.first().map(|level| level.key.as_str())
    }
}

/// How a pod names its group to kube-scheduler: `schedulingGroup`, or in 1.35 `workloadRef`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct GroupReference {
    pub(crate) pod_group_name: String,
    pub(crate) name: String,
    pub(crate) pod_group: String,
    pub(crate) pod_group_replica_key: String,
}

/// A LeaderWorkerSet.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct LeaderWorkerSet {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    pub(crate) spec: SetSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SetSpec {
    pub(crate) replicas: Option<u32>,
    #[serde(rename = "leaderWorkerTemplate")]
    pub(crate) group: GroupTemplate,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct GroupTemplate {
    /// The leader included.
    pub(crate) size: Option<u32>,
    pub(crate) leader_template: Option<Template>,
    pub(crate) worker_template: Template,
}

impl View for LeaderWorkerSet {
    fn meta_mut(&mut self) -> &mut Meta {
        &mut self.meta
    }

    fn finish(&mut self, _kind: Kind) -> Result<(), ParseError> {
        let GroupTemplate { leader_template, worker_template, .. } = &mut self.spec.group;
        leader_template.iter_mut().chain([worker_template]).for_each(|template| template.spec.normalize());
        Ok(())
    }
}
