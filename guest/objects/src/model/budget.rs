//! PodDisruptionBudgets.

use serde::Deserialize;

use super::common::Share;
use super::plain_views;
use crate::{Meta, Pod, Selector};

plain_views!(PodBudget);

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PodBudget {
    /// Its metadata.
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub(crate) spec: PodBudgetSpec,
    pub(crate) status: PodBudgetStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodBudgetSpec {
    pub(crate) selector: Option<Selector>,
    pub(crate) min_available: Option<Share>,
    pub(crate) max_unavailable: Option<Share>,
    pub(crate) unhealthy_pod_eviction_policy: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodBudgetStatus {
    pub(crate) observed_generation: Option<i64>,
    pub(crate) disruptions_allowed: Option<i32>,
    pub(crate) current_healthy: u32,
    pub(crate) desired_healthy: u32,
}

impl PodBudget {
    /// Whether it counts this pod.
    pub fn covers(&self, pod: &Pod) -> bool {
        self.meta.namespace == pod.meta.namespace
            && self.spec.selector.as_ref().is_some_and(|selector| selector.matches(&pod.meta.labels))
    }

    /// How many of the pods that are expected must stay Ready.
    pub fn desired_healthy(&self, expected: u32) -> u32 {
        match (self.spec.max_unavailable, self.spec.min_available) {
            (Some(unavailable), _) => expected.saturating_sub(unavailable.of(expected)),
            (None, available) => available.map_or(0, |available| available.of(expected)),
        }
    }

    /// Whether a pod that is not Ready may go, given how many are Ready and how many must be.
    pub fn lets_unready_go(&self, healthy: u32, desired: u32) -> bool {
        self.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" || (1..=healthy).contains(&desired)
    }

    /// A copy with the status that its controller would write.
    pub fn with_status(&self, current_healthy: u32, desired_healthy: u32) -> Self {
        let disruptions_allowed = current_healthy.saturating_sub(desired_healthy).try_into().ok();
        let status =
            PodBudgetStatus { observed_generation: None, disruptions_allowed, current_healthy, desired_healthy };
        Self { status, ..self.clone() }
    }
}
