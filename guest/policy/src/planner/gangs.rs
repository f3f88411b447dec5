//! Gangs get nodes for all the pods that they need at once, or for none.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bayplan_contract::{Launch, Move, Placement};
use rustc_hash::FxHashSet;

use super::fleet::Fleet;
use super::model::World;
use super::outcome::Outcome;
use super::placing::{self, Style};
use super::rejections::Rejections;

/// A gang of which too few pods are bound.
#[derive(Default)]
struct Gang<'a> {
    name: &'a str,
    size: usize,
    bound: usize,
    waiting: Vec<u32>,
    priority: i32,
}

/// The gangs that wait, in the order in which they get what a limit leaves.
pub(super) struct Gangs<'a>(Vec<Gang<'a>>);

impl<'a> Gangs<'a> {
    pub(super) fn among(world: &World<'a>, waiting: &[u32]) -> Self {
        let of_groups = Vec::from_iter(world.snapshot.groups.iter().map(|group| group.gang()));
        let mut gangs = BTreeMap::<&str, Gang<'a>>::new();
        for (&pod, of) in waiting.iter().filter_map(|pod| Some((pod, of_groups[world.group_of(*pod)]?))) {
            let (gang, priority) = (gangs.entry(of.name).or_default(), priority(world, pod));
            gang.priority = if gang.waiting.is_empty() { priority } else { gang.priority.min(priority) };
            (gang.name, gang.size) = (of.name, of.size as usize);
            gang.waiting.push(pod);
        }
        let is_needed = !gangs.is_empty();
        for pod in
            world.snapshot.pods.iter().take_while(|_| is_needed).filter(|it| it.node.is_some() && !it.terminating)
        {
            of_groups[pod.group as usize]
                .and_then(|of| gangs.get_mut(of.name))
                .into_iter()
                .for_each(|it| it.bound += 1);
        }
        let mut gangs = Vec::from_iter(gangs.into_values().filter(|gang| gang.bound < gang.size));
        // Nodes that are on their way, or at work, for part of a gang would be wasted without the rest.
        let has_begun = |gang: &Gang<'_>| {
            gang.bound > 0 || gang.waiting.iter().any(|&pod| world.snapshot.pods[pod as usize].nominated.is_some())
        };
        gangs.sort_by_cached_key(|gang| (Reverse(gang.priority), !has_begun(gang)));
        Self(gangs)
    }

    /// Places `pods`, each gang's together and after all that outrank it. Returns the others that got no node.
    pub(super) fn place(
        &self,
        fleet: &mut Fleet<'_, '_>,
        mut pods: Vec<u32>,
        style: Style,
        outcome: &mut Outcome,
    ) -> Vec<u32> {
        let (world, mut left, mut taken) = (fleet.world, Vec::new(), Vec::new());
        let members = FxHashSet::from_iter(self.0.iter().flat_map(|gang| &gang.waiting).copied());
        let unseated = FxHashSet::from_iter(pods.extract_if(.., |pod| members.contains(pod)));
        for gang in &self.0 {
            let first = Vec::from_iter(pods.extract_if(.., |pod| priority(world, *pod) > gang.priority));
            if !first.is_empty() {
                left.extend(placing::place(fleet, &first, style));
            }
            let start = fleet.mark();
            gang.place(fleet, &unseated, Style { steps: style.steps / self.0.len() as u64, ..style }, outcome);
            // A new node is one gang's alone, or neither could be given back without the other.
            for (host, _) in fleet.seats_since(start) {
                if fleet.is_planned(host) && std::mem::take(&mut fleet.hosts[host].open) {
                    taken.push(host);
                }
            }
        }
        taken.into_iter().for_each(|host| fleet.hosts[host].open = true);
        [left, placing::place(fleet, &pods, style)].concat()
    }

    /// One move for each gang, and one for each other placement and launch.
    pub(super) fn moves(&self, launches: Vec<Launch>, placements: Vec<Placement>) -> Vec<Move> {
        let members =
            self.0.iter().enumerate().flat_map(|(index, gang)| gang.waiting.iter().map(move |&pod| (pod, index)));
        let (gang_of, mut others) = (BTreeMap::from_iter(members), Vec::new());
        let mut of_gangs = vec![Move::default(); self.0.len()];
        for Placement { node, mut pods } in placements {
            pods.sort_by_key(|pod| gang_of.get(pod));
            for alike in pods.chunk_by(|a, b| gang_of.get(a) == gang_of.get(b)) {
                let placement = Placement { node: node.clone(), pods: alike.to_vec() };
                match gang_of.get(&alike[0]) {
                    Some(&gang) => of_gangs[gang].placements.push(placement),
                    None => others.push(Move { placements: vec![placement], ..Move::default() }),
                }
            }
        }
        for launch in launches {
            match launch.pods.iter().find_map(|pod| gang_of.get(pod)) {
                Some(&gang) => of_gangs[gang].launches.push(launch),
                None => others.push(Move { launches: vec![launch], ..Move::default() }),
            }
        }
        of_gangs.iter_mut().zip(&self.0).for_each(|(step, gang)| step.set_gang(gang.name));
        of_gangs.retain(|step| !(step.launches.is_empty() && step.placements.is_empty()));
        [of_gangs, others].concat()
    }
}

fn priority(world: &World<'_>, pod: u32) -> i32 {
    world.group(world.group_of(pod)).shape.priority
}

impl Gang<'_> {
    /// Those of its pods that are not `unseated` have the room that was kept for them.
    fn place(&self, fleet: &mut Fleet<'_, '_>, unseated: &FxHashSet<u32>, style: Style, outcome: &mut Outcome) {
        let (world, name, waiting) = (fleet.world, self.name, self.waiting.len());
        let needed = if self.bound > 0 { waiting.min(self.size - self.bound) } else { self.size };
        let (pods, seated): (Vec<u32>, Vec<u32>) = self.waiting.iter().partition(|pod| unseated.contains(pod));
        if waiting < needed {
            outcome.ignore(
                &self.waiting,
                &format!("waits for the rest of {name}: {waiting} of its {needed} pods ask for a node"),
            );
            return unseat(fleet, &seated);
        }
        let (start, frugal) = (fleet.mark(), world.group(world.group_of(self.waiting[0])).buys_nothing());
        let left = match frugal {
            _ if pods.is_empty() => return,
            Some(_) => placing::seat_all_on_existing(fleet, &pods),
            None => placing::place(fleet, &pods, style),
        };
        let Some(&first) = left.first() else { return };
        let why = frugal.map_or_else(|| Rejections::reason(fleet, world.group_of(first)), |why| format!("it {why}"));
        if waiting - left.len() >= needed {
            return outcome.leave(&left, &why);
        }
        fleet.roll_back(start);
        unseat(fleet, &seated);
        let fitting = waiting - left.len();
        outcome.leave(
            &self.waiting,
            &format!("{name} needs {needed} pods placed at once, and only {fitting} can be: {why}"),
        );
    }
}

fn unseat(fleet: &mut Fleet<'_, '_>, nominees: &[u32]) {
    for &pod in nominees {
        fleet.world.snapshot.pods[pod as usize].nominated.into_iter().for_each(|node| fleet.unseat(node as usize, pod));
    }
}
