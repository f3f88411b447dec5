//! Buys nothing for pods that would take their team past its budget of GPUs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bayplan_policy::contract::{Pod, PodNote, Snapshot, amount, lookup};
use bayplan_policy::{Call, Policy};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct GpuBudget {
    /// The pod label that names a team. A pod without it belongs to the team named as its namespace.
    team_label: String,
    resource: String,
    budgets: BTreeMap<String, u32>,
    /// The budget of a team that is not listed.
    default_budget: u32,
}

impl Default for GpuBudget {
    fn default() -> Self {
        Self {
            team_label: "team".into(),
            resource: "nvidia.com/gpu".into(),
            budgets: BTreeMap::new(),
            default_budget: 0,
        }
    }
}

impl Policy for GpuBudget {
    fn group_by(&self) -> Vec<String> {
        vec![self.team_label.clone()]
    }

    fn withhold(&self, _: &Call, snapshot: &Snapshot) -> Vec<PodNote> {
        let group = |pod: &Pod| &snapshot.groups[pod.group as usize];
        let gpus = |pod: &Pod| amount(&group(pod).shape.requests, &self.resource);
        let mut claims: Vec<_> =
            snapshot.pods.iter().zip(0..).filter(|(pod, _)| !pod.terminating && gpus(pod) > 0).collect();
        // Pods that have a node, or one on its way, use the budget first.
        claims
            .sort_by_key(|(pod, _)| (pod.node.is_none(), pod.nominated.is_none(), Reverse(group(pod).shape.priority)));

        let mut used = BTreeMap::<&str, i64>::new();
        let mut withheld = Vec::new();
        for (pod, id) in claims {
            let team = lookup(&group(pod).labels, &self.team_label).unwrap_or(&group(pod).namespace);
            let budget = *self.budgets.get(team).unwrap_or(&self.default_budget);
            let used = used.entry(team).or_default();
            let total = used.saturating_add(gpus(pod));
            if pod.node.is_some() || total <= budget.into() {
                *used = total;
            } else {
                let reason = format!("would take team {team} to {total} {}; its budget is {budget}", self.resource);
                withheld.push(PodNote { pods: vec![id], reason });
            }
        }
        withheld
    }
}

bayplan_policy::export!(GpuBudget);

#[cfg(test)]
mod tests {
    use bayplan_policy::testing::{PodBuilder, call, instance_type, launches, node, pod, snapshot};

    use super::*;

    fn trainer(team: &str) -> PodBuilder {
        pod("train").label("team", team).request("nvidia.com/gpu", 1)
    }

    /// How many nodes are bought, and the ids of the pods that get none.
    fn plan(pods: Vec<PodBuilder>) -> (usize, Vec<u32>) {
        let machine = instance_type("g1", 4, 16).resource("nvidia.com/gpu", 1).offering("a", "on-demand", 1.0);
        let cluster = snapshot().node(node("n1", &machine)).instance_type(machine).pod(trainer("vision").on("n1"));
        let cluster = pods.into_iter().fold(cluster, |cluster, pod| cluster.pod(pod)).build();
        let policy = GpuBudget { budgets: [("vision".into(), 3)].into(), ..GpuBudget::default() };
        let decisions = policy.plan(&call(), &cluster);
        (launches(&decisions).len(), decisions.unplaced.iter().flat_map(|note| note.pods.clone()).collect())
    }

    #[test]
    fn running_pods_use_the_budget_first() {
        assert_eq!(plan(vec![trainer("vision").replicas(3)]), (2, vec![3]));
    }

    #[test]
    fn what_is_left_goes_to_the_highest_priority() {
        assert_eq!(plan(vec![trainer("vision"), trainer("vision").priority(10).replicas(2)]), (2, vec![1]));
    }

    #[test]
    fn an_unlisted_team_gets_no_gpus_but_may_run_other_pods() {
        assert_eq!(plan(vec![trainer("speech"), pod("web").label("team", "speech")]), (0, vec![1]));
    }
}
