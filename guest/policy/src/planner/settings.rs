//! The planner's settings.

use serde::{Deserialize, Serialize};

/// How the planner weighs its choices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlannerSettings {
    /// How hard to search for a cheap fleet, from 0 (one greedy sweep) to 100. Work grows in proportion.
    pub effort: u32,
    /// Pods of a lower priority buy nothing.
    pub priority_cutoff: i32,
    /// How many other instance types or offerings a launch lists for stock-outs.
    pub alternatives: u32,
    /// Whether to try to meet preferred affinities, `ScheduleAnyway` spreads and `PreferNoSchedule` taints.
    pub preferences: bool,
    /// How long before a NoExecute taint evicts a pod to launch its next node.
    pub eviction_lead_seconds: u32,
    /// How much an eviction weighs against the bill. 0 moves pods for any saving, and 2 asks twice the usual.
    pub caution: f64,
    /// The least share of the removed nodes' price that a consolidation must save.
    pub min_saving_ratio: f64,
    /// The least that a consolidation must save an hour for each pod that it moves.
    pub min_saving_per_pod: f64,
    /// Whether to replace nodes that are down or faulty.
    pub repair: bool,
    /// How long a JobSet may stay suspended before its slices go.
    pub slice_suspended_seconds: u32,
    /// How long a slice may lack a host before it is replaced.
    pub slice_broken_seconds: u32,
}

impl Default for PlannerSettings {
    fn default() -> Self {
        Self {
            effort: 10,
            priority_cutoff: -10,
            alternatives: 4,
            preferences: true,
            eviction_lead_seconds: 180,
            caution: 1.0,
            min_saving_ratio: 0.05,
            min_saving_per_pod: 0.0001,
            repair: true,
            slice_suspended_seconds: 300,
            slice_broken_seconds: 600,
        }
    }
}

impl PlannerSettings {
    pub(crate) fn validate(&self) -> Result<(), String> {
        let faults = [
            (self.effort > 100, "planner.effort must be from 0 to 100"),
            (self.alternatives > 50, "planner.alternatives must be from 0 to 50"),
            (!(0.0..=1.0).contains(&self.min_saving_ratio), "planner.minSavingRatio must be from 0 to 1"),
            (self.caution < 0.0, "planner.caution must not be negative"),
            (self.min_saving_per_pod < 0.0, "planner.minSavingPerPod must not be negative"),
        ];
        faults.into_iter().find(|(faulty, _)| *faulty).map_or(Ok(()), |(_, fault)| Err(fault.to_owned()))
    }
}
