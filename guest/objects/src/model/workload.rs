//! The kinds that make pods from a template.

use bayplan_contract::Condition;
use serde::Deserialize;

use super::View;
use super::common::{conditions, true_condition};
use super::pod_spec::PodSpec;
use super::storage::Claim;
use crate::{Kind, Meta, ParseError, Selector};

/// A DaemonSet, Deployment, ReplicaSet, StatefulSet or Job.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Workload {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    pub(crate) spec: WorkloadSpec,
    pub(crate) status: WorkloadStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct WorkloadSpec {
    pub(crate) template: Template,
    pub(crate) selector: Option<Selector>,
    pub(crate) replicas: Option<u32>,
    pub(crate) ordinals: Ordinals,
    pub(crate) volume_claim_templates: Vec<Claim>,
    pub(crate) parallelism: Option<u32>,
    pub(crate) completions: Option<u32>,
    pub(crate) completion_mode: Option<String>,
    pub(crate) suspend: bool,
    pub(crate) strategy: Strategy,
    pub(crate) pod_management_policy: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Strategy {
    pub(crate) r#type: String,
    pub(crate) rolling_update: RollingUpdate,
}

/// Kept as text, since no plan should fail for a value that only a simulation reads.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RollingUpdate {
    pub(crate) max_surge: Option<String>,
    pub(crate) max_unavailable: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Template {
    pub(crate) metadata: Meta,
    pub(crate) spec: PodSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Ordinals {
    pub(crate) start: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct WorkloadStatus {
    pub(crate) succeeded: u32,
    pub(crate) completed_indexes: String,
    #[serde(deserialize_with = "conditions")]
    conditions: Vec<Condition>,
}

impl Workload {
    /// Whether it is a Job that will make no more pods.
    pub(crate) fn has_ended(&self) -> bool {
        let ends = ["Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"];
        ends.iter().any(|end| true_condition(&self.status.conditions, end).is_some())
    }
}

impl View for Workload {
    fn meta_mut(&mut self) -> &mut Meta {
        &mut self.meta
    }

    fn finish(&mut self, _kind: Kind) -> Result<(), ParseError> {
        self.spec.template.spec.normalize();
        Ok(())
    }
}
