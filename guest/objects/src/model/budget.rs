//! PodDisruptionBudgets.

use serde::Deserialize;

use super::common::Share;
use super::plain_views;
use crate::{Meta, Selector};

plain_views!(PodBudget);

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PodBudget {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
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
