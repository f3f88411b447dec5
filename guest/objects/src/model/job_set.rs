//! JobSets.

use bayplan_contract::words::owner;
use bayplan_contract::{Condition, Timestamp};
use serde::Deserialize;
use sha1::{Digest, Sha1};

use super::View;
use super::common::{conditions, true_condition};
use super::workload::Workload;
use crate::{Kind, Meta, ParseError};

pub(crate) const JOB_SET_NAME: &str = "jobset.sigs.k8s.io/jobset-name";
pub(crate) const JOB_KEY: &str = "jobset.sigs.k8s.io/job-key";
pub(crate) const REPLICATED_JOB: &str = "jobset.sigs.k8s.io/replicatedjob-name";
pub(crate) const EXCLUSIVE_TOPOLOGY: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";
pub(crate) const JOB_NAME: &str = "batch.kubernetes.io/job-name";
pub(crate) const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";

/// What names a Job of a JobSet across restarts.
pub(crate) fn job_key(namespace: &str, job: &str) -> String {
    hex::encode(Sha1::digest(format!("{namespace}/{job}")))
}

/// A JobSet.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct JobSet {
    /// Its metadata.
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    pub(crate) spec: JobSetSpec,
    status: JobSetStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct JobSetSpec {
    pub(crate) replicated_jobs: Vec<ReplicatedJob>,
    suspend: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct ReplicatedJob {
    pub(crate) name: String,
    pub(crate) replicas: Option<u32>,
    pub(crate) template: Workload,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JobSetStatus {
    terminal_state: String,
    #[serde(deserialize_with = "conditions")]
    conditions: Vec<Condition>,
}

impl JobSet {
    /// How many Jobs of this name it has, and how many pods each runs at once.
    pub(crate) fn jobs_named(&self, name: &str) -> Option<(u32, u32)> {
        let jobs = self.spec.replicated_jobs.iter().find(|jobs| jobs.name == name)?;
        let spec = &jobs.template.spec;
        Some((jobs.replicas.unwrap_or(1), spec.parallelism.unwrap_or(1).min(spec.completions.unwrap_or(u32::MAX))))
    }

    /// Its state as `slice.owner` words it, and since when, if it says.
    pub(crate) fn state(&self) -> (&'static str, Option<Timestamp>) {
        let condition = |kind| true_condition(&self.status.conditions, kind);
        let end = condition("Completed").or(condition("Failed"));
        if self.meta.deleted_at.is_some() {
            (owner::GONE, self.meta.deleted_at)
        } else if end.is_some() || !self.status.terminal_state.is_empty() {
            (owner::ENDED, end.and_then(|end| end.since))
        } else if self.spec.suspend {
            (owner::SUSPENDED, condition("Suspended").and_then(|suspended| suspended.since))
        } else {
            (owner::ACTIVE, None)
        }
    }
}

impl View for JobSet {
    fn meta_mut(&mut self) -> &mut Meta {
        &mut self.meta
    }

    fn finish(&mut self, _kind: Kind) -> Result<(), ParseError> {
        self.spec.replicated_jobs.iter_mut().try_for_each(|job| job.template.finish(Kind::Job))
    }
}
