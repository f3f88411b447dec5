//! Which claims have which devices. The claims themselves are not written to.

use std::collections::{BTreeMap, BTreeSet};

use bayplan_objects::{Allocation, Cluster, Pod};

#[derive(Default)]
pub(crate) struct Devices {
    /// By node: each allocation, with the keys of the pods that use it.
    held: BTreeMap<String, Vec<(Allocation, BTreeSet<String>)>>,
}

impl Devices {
    /// What more the pod's claims would get on the node, if the pods for which `stays` holds keep theirs.
    fn allocate(
        &self,
        pod: &Pod,
        node: &str,
        cluster: &Cluster,
        stays: impl Fn(&str) -> bool,
    ) -> Option<Vec<Allocation>> {
        let claims = cluster.claims_of(pod);
        let kept = |held: &'_ [(Allocation, BTreeSet<String>)]| {
            Vec::from_iter(
                held.iter().filter(|(_, users)| users.iter().any(|user| stays(user))).map(|(it, _)| it.clone()),
            )
        };
        let mut elsewhere = self.held.iter().filter(|(name, _)| *name != node).flat_map(|(_, held)| held);
        if elsewhere.any(|(it, users)| claims.contains(&it.claim) && users.iter().any(|user| stays(user))) {
            return None;
        }
        cluster.allocate(pod, node, &self.held.get(node).map(|held| kept(held)).unwrap_or_default())
    }

    pub(crate) fn suffice(&self, pod: &Pod, node: &str, cluster: &Cluster, stays: impl Fn(&str) -> bool) -> bool {
        !pod.has_claims() || self.allocate(pod, node, cluster, stays).is_some()
    }

    pub(super) fn take(&mut self, pod: &Pod, cluster: &Cluster) {
        let more = self.allocate(pod, &pod.node, cluster, |_| true).unwrap_or_default();
        let (held, claims) = (self.held.entry(pod.node.clone()).or_default(), cluster.claims_of(pod));
        held.extend(more.into_iter().map(|allocation| (allocation, BTreeSet::new())));
        for (_, users) in held.iter_mut().filter(|(it, _)| claims.contains(&it.claim)) {
            users.insert(pod.key());
        }
    }

    pub(super) fn release(&mut self, pod: &Pod) {
        let Some(held) = self.held.get_mut(&pod.node) else { return };
        held.retain_mut(|(_, users)| !(users.remove(&pod.key()) && users.is_empty()));
        if held.is_empty() {
            self.held.remove(&pod.node);
        }
    }
}
