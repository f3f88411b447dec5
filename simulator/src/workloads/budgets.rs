//! PodDisruptionBudgets: their controller, and the Eviction API's use of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use bayplan_objects::{Object, Pod, PodBudget};
use bayplan_reconcile::Eviction;

use super::Workloads;
use crate::api::{Api, is_live};

pub(crate) fn covering<'a>(pod: &'a Pod, api: &'a Api) -> impl Iterator<Item = &'a Arc<PodBudget>> {
    api.objects.budgets().in_namespace(&pod.meta.namespace).filter(|budget| budget.covers(pod))
}

impl Workloads {
    /// How many of a budget's pods are Ready, and how many must be.
    fn health(&self, budget: &PodBudget, api: &Api) -> (u32, u32) {
        let (mut healthy, mut unowned, mut scales) = (0, 0, BTreeMap::new());
        for pod in api.objects.pods().in_namespace(&budget.meta.namespace).filter(|pod| budget.covers(pod)) {
            healthy += u32::from(is_live(pod) && pod.is_ready());
            match self.of(pod) {
                Some((id, workload)) => drop(scales.insert(id, workload.replicas())),
                None => unowned += 1,
            }
        }
        (healthy, budget.desired_healthy(unowned + scales.values().sum::<u32>()))
    }

    pub(super) fn sync_budgets(&mut self, api: &mut Api) {
        for key in std::mem::take(&mut self.unsynced_budgets) {
            let Some(budget) = api.objects.budgets().get(&key) else { continue };
            let (healthy, desired) = self.health(budget, api);
            let synced = budget.with_status(healthy, desired);
            if synced != **budget {
                api.put(Object::PodDisruptionBudget(Arc::new(synced)));
            }
        }
    }

    /// What the Eviction API answers for this pod.
    pub(crate) fn judge_eviction(&self, pod: &Pod, api: &Api) -> Eviction {
        let budgets: Vec<_> = covering(pod, api).filter(|_| is_live(pod) && pod.status.phase != "Pending").collect();
        let [budget] = budgets[..] else {
            let never = || Eviction::Never("This pod has more than one PodDisruptionBudget".to_owned());
            return if budgets.is_empty() { Eviction::Done } else { never() };
        };
        let (healthy, desired) = self.health(budget, api);
        if healthy > desired || !pod.is_ready() && budget.lets_unready_go(healthy, desired) {
            return Eviction::Done;
        }
        Eviction::Later(format!(
            "The disruption budget {} needs {desired} healthy pods and has {healthy}",
            budget.meta.name
        ))
    }
}
