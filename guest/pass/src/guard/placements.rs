//! Which pods may be given a destination, and whether an existing node has room for them.

use bayplan_contract::internal::is_expendable;
use bayplan_contract::{Placement, PodGroup, Resources, add_resources, amount, format_amount, offered};

use super::refusal::{Checked, refuse};
use super::usage::{Usage, is_leaving};

impl<'a> Usage<'a> {
    /// Gives the pod a destination, if it needs one and has none yet.
    pub(super) fn claim(&mut self, id: u32) -> Checked {
        let (pod, group) = self.pod(id)?;
        let namespace = &group.namespace;
        if pod.terminating {
            refuse!(Unjustified, "a pod in {namespace} is being deleted, and needs no node");
        }
        if let Some(index) = pod.node.map(|index| index as usize) {
            let Some(node) = self.snapshot.nodes.get(index) else { refuse!(Unknown, "pod {id} is on no known node") };
            if group.node_bound {
                refuse!(Unjustified, "a DaemonSet or static pod on {} goes with its node, and cannot move", node.name);
            }
            if !(self.nodes[index].removed || is_leaving(node) || pod.evicted_at.is_some()) {
                refuse!(Unjustified, "a pod in {namespace} runs on {}, and has no reason to leave it", node.name);
            }
        }
        if self.claimed[id as usize] {
            refuse!(Conflict, "a pod in {namespace} (id {id}) is given a node twice");
        }
        *self.claimed.edit(id as usize) = true;
        Ok(())
    }

    pub(super) fn place(&mut self, placement: &Placement) -> Checked {
        let (index, node) = self.node(&placement.node)?;
        if self.nodes[index].removed || is_leaving(node) {
            refuse!(Conflict, "pods are placed on {}, which is leaving", node.name);
        }
        for &id in &placement.pods {
            self.claim(id)?;
            if self.pod(id)?.0.node == Some(index as u32) {
                refuse!(Unjustified, "a pod that has to leave {0} is placed on {0}", node.name);
            }
        }
        if let Some(group) =
            self.moved_groups(&placement.pods).find(|it| !it.shape.may_run_on(|key| node.label(key), &node.taints))
        {
            refuse!(
                Requirements,
                "a pod in {} is moved to {}, whose labels or taints keep it off",
                group.namespace,
                node.name
            );
        }
        if placement.pods.is_empty() {
            return Ok(());
        }

        let needed = self.requests(placement.pods.iter().copied());
        let mut requested = self.nodes[index].requested.clone().unwrap_or_else(|| self.requested_on(index));
        if let Some(lack) = lack(&needed, &requested, &node.allocatable) {
            refuse!(Capacity, "the pods placed on {} {lack}", node.name);
        }
        let stays = |id: &u32| self.pod(*id).is_ok_and(|(_, group)| !is_expendable(group.shape.priority));
        add_resources(&mut requested, &self.requests(placement.pods.iter().copied().filter(stays)), 1);
        self.nodes.edit(index).requested = Some(requested);
        Ok(())
    }

    /// The groups of those of `pods` that run now, and so have something to lose. A run of equals comes once.
    pub(super) fn moved_groups(&self, pods: &[u32]) -> impl Iterator<Item = &'a PodGroup> {
        let moved = pods.iter().filter_map(|&id| self.pod(id).ok()).filter(|(pod, _)| pod.node.is_some());
        let mut last = None;
        moved.filter(move |(pod, _)| last.replace(pod.group) != Some(pod.group)).map(|(_, group)| group)
    }

    /// On a nominated node the terminating pods are making way, and expendable pods do anywhere.
    fn requested_on(&self, node: usize) -> Resources {
        let making_way = |id: &u32| {
            self.pod(*id).is_ok_and(|(pod, group)| {
                self.nodes[node].nominated && pod.terminating || is_expendable(group.shape.priority)
            })
        };
        self.requests(self.residents[node].iter().copied().filter(|id| !making_way(id)))
    }
}

/// A phrase on the first resource that is short. As in the scheduler, only what is asked for is checked.
pub(super) fn lack(needed: &Resources, taken: &Resources, allocatable: &Resources) -> Option<String> {
    needed.iter().find_map(|(name, need)| {
        let free = offered(allocatable, name).saturating_sub(amount(taken, name)).max(0);
        (*need > free).then(|| {
            format!("need {} {name}, and it has {} free", format_amount(name, *need), format_amount(name, free))
        })
    })
}
