//! A MachineDeployment with its Machines, and which of them answers which launch.

use std::collections::BTreeSet;

use super::ledger::Order;
use super::objects::{Deployment, Member, OUR_MARK};
use crate::providers::{Machine, MachineState};

pub(super) struct Group {
    pub(super) deployment: Deployment,
    /// Oldest first.
    pub(super) members: Vec<Member>,
}

impl Group {
    pub(super) fn live(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.state != MachineState::Leaving)
    }

    /// Why its count must not be lowered now, as words that follow "is".
    pub(super) fn busy(&self) -> Option<&'static str> {
        let templates: BTreeSet<_> = self.live().filter_map(|member| member.template_hash.as_ref()).collect();
        let rolling_out = self.deployment.rolling_out || templates.len() > 1;
        // Marked Machines tie, so that one might go in place of the one that was drained.
        let is_marked = self.live().any(|member| member.mark.as_ref().is_some_and(|mark| mark != OUR_MARK));
        let reasons = [
            (self.deployment.paused, "paused"),
            (rolling_out, "rolling out"),
            (is_marked, "to lose a Machine that somebody else has annotated with delete-machine"),
        ];
        reasons.into_iter().find_map(|(holds, why)| holds.then_some(why))
    }

    /// Each Machine of ours with the id that it has or is about to get, and the orders that are left.
    /// Machines of one MachineDeployment are alike, so the oldest new one fills the oldest order.
    pub(super) fn assignments(&self) -> (Vec<(&Member, String)>, Vec<Order>) {
        let mut orders = self.deployment.ledger.completed().orders;
        let filled: BTreeSet<_> = self.members.iter().filter_map(|member| member.stamp.as_ref()).collect();
        orders.retain(|order| !filled.contains(&order.id));
        let mut orders = orders.into_iter();
        let adopts = self.deployment.opted_in().is_some();
        let assigned = self.members.iter().filter_map(|member| match &member.stamp {
            Some(id) => Some((member, id.clone())),
            None if member.state == MachineState::Leaving => None,
            None => orders
                .next()
                .map(|order| order.id)
                .or_else(|| adopts.then(|| member.adopted_id()))
                .map(|id| (member, id)),
        });
        (assigned.collect(), orders.collect())
    }

    /// The Machines that Cluster API made by itself.
    pub(super) fn unasked(&self) -> impl Iterator<Item = &Member> {
        self.assignments().0.into_iter().filter(|(member, id)| *id == member.adopted_id()).map(|(member, _)| member)
    }

    pub(super) fn machines(&self) -> Vec<Machine> {
        let (assigned, orders) = self.assignments();
        let (removed, choice) = (self.deployment.ledger.completed().removed, self.deployment.choice());
        let machine = |id, state, node: Option<&String>, created_at| Machine {
            id,
            pool: self.deployment.name.clone(),
            state,
            choice: Some(choice.clone()),
            hosts: 1,
            slice: None,
            nodes: node.into_iter().cloned().collect(),
            created_at,
        };
        let listed = assigned.into_iter().filter(|(member, id)| member.node.is_some() || *id != member.adopted_id());
        let made = listed.map(|(member, id)| {
            let state = if removed.contains(&member.name) { MachineState::Leaving } else { member.state.clone() };
            machine(id, state, member.node.as_ref(), member.created_at)
        });
        made.chain(orders.into_iter().map(|order| machine(order.id, MachineState::Pending, None, Some(order.at))))
            .collect()
    }
}
