//! The PodDisruptionBudgets of a snapshot.

use bayplan_contract::DisruptionBudget;

use crate::Cluster;
use crate::matcher::{Matcher, PodSelector};
use crate::model::budget::PodBudget;

/// The selector of each budget, in the order of [`records`].
pub(super) fn selectors(cluster: &Cluster) -> Vec<PodSelector<'_>> {
    cluster.budgets.values().map(|each| PodSelector::within(&each.meta.namespace, each.spec.selector.clone())).collect()
}

#[derive(Clone, Copy, Default)]
struct Census {
    pods: u32,
    healthy: u32,
}

impl PodBudget {
    /// A manifest has no status, or the all-zero one that `kubectl create --dry-run` prints.
    fn has_status(&self) -> bool {
        let status = &self.status;
        status.disruptions_allowed.is_some_and(|allowed| {
            !self.meta.uid.is_empty() || (allowed, status.current_healthy, status.desired_healthy) != (0, 0, 0)
        })
    }

    fn record(&self, census: Census) -> DisruptionBudget {
        let status = &self.status;
        let (healthy, desired, allowed) = if self.has_status() {
            // The API server refuses evictions until the status has caught up with the spec.
            let is_stale = status.observed_generation.is_some_and(|observed| observed < self.meta.generation);
            let allowed = status.disruptions_allowed.filter(|_| !is_stale).and_then(|allowed| allowed.try_into().ok());
            (status.current_healthy, status.desired_healthy, allowed.unwrap_or(0))
        } else {
            let desired = self.desired_healthy(census.pods);
            (census.healthy, desired, census.healthy.saturating_sub(desired))
        };
        let unready_evictable = self.lets_unready_go(healthy, desired);
        DisruptionBudget { name: self.meta.key(), allowed, unready_evictable }
    }
}

pub(super) fn records(cluster: &Cluster, matcher: &Matcher<'_>) -> Vec<DisruptionBudget> {
    let mut censuses = vec![Census::default(); cluster.budgets.len()];
    if cluster.budgets.values().any(|budget| !budget.has_status()) {
        for pod in cluster.pods.values().filter(|pod| pod.is_active()) {
            for index in matcher.matching(&pod.meta.namespace, &pod.meta.labels) {
                let census = &mut censuses[index as usize];
                (census.pods, census.healthy) = (census.pods + 1, census.healthy + u32::from(pod.is_ready()));
            }
        }
    }
    cluster.budgets.values().zip(censuses).map(|(budget, census)| budget.record(census)).collect()
}
