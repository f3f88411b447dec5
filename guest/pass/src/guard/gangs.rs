//! Nodes are bought for all of a gang or for none of it, and no move for cost splits one.

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::words::cause;
use bayplan_contract::{Gang, Move, Removal};

use super::launches::choices;
use super::refusal::{Checked, refuse};
use super::usage::Usage;

/// The pods of one gang.
#[derive(Clone, Copy, Default)]
pub(super) struct Census {
    pub(super) bound: u32,
    pub(super) waiting: u32,
}

impl<'a> Usage<'a> {
    /// The gang of a pod that waits, if too few of that gang are bound.
    fn short_gang(&self, id: u32) -> Option<Gang<'a>> {
        let (pod, group) = self.pod(id).ok()?;
        group.gang().filter(|gang| pod.node.is_none() && self.gangs[gang.name].bound < gang.size)
    }

    /// Checks the gangs that `step` buys for, once its pods are entered.
    pub(super) fn check_gangs(&self, step: &'a Move) -> Checked {
        if self.gangs.is_empty() {
            return Ok(());
        }
        let bought_for = step.launches.iter().flat_map(|launch| &launch.pods).filter_map(|id| self.short_gang(*id));
        for gang in bought_for.map(|gang| (gang.name, gang)).collect::<BTreeMap<_, _>>().into_values() {
            let (name, Census { bound, waiting }) = (gang.name, self.gangs[gang.name]);
            if step.gang() != Some(name) {
                refuse!(Gang, "a node is bought for a pod of {name} outside that gang's own move");
            }
            let is_member = |id: &&u32| self.short_gang(**id).is_some_and(|it| it.name == name);
            let placed = super::pods_of(step).filter(|id| is_member(&id)).count() as u32;
            // Once part of it runs, its scheduler has admitted it, and the rest can only help.
            let needed = if bound > 0 { waiting.min(gang.size - bound) } else { gang.size };
            if placed < needed {
                refuse!(Gang, "only {placed} of the {needed} pods that {name} needs at once get a node");
            }
            let Some(key) = gang.domain else { continue };
            let mut domains = BTreeSet::new();
            for launch in step.launches.iter().filter(|launch| launch.pods.iter().any(|id| is_member(&id))) {
                for choice in choices(launch) {
                    domains.insert(self.offer(launch, choice)?.labels.get(key));
                }
            }
            for placement in step.placements.iter().filter(|it| it.pods.iter().any(|id| is_member(&id))) {
                domains.insert(self.node(&placement.node)?.1.label(key));
            }
            if domains.len() > 1 {
                refuse!(Gang, "the nodes for {name} differ in {key}");
            }
        }
        Ok(())
    }

    pub(super) fn check_unsplit(&self, node: usize, removal: &Removal) -> Checked {
        let groups = self.residents[node].iter().filter_map(|id| self.pod(*id).ok()).map(|(_, group)| group);
        match groups.take_while(|_| removal.cause == cause::UNDERUTILIZED).find_map(|group| group.gang()) {
            Some(gang) => refuse!(Gang, "node {} is removed for cost, but runs a pod of {}", removal.node, gang.name),
            None => Ok(()),
        }
    }
}
