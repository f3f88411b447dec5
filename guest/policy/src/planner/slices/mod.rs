//! TPU slices: all the hosts of a topology for a JobSet's leader, or none.

mod hosts;

use std::collections::BTreeMap;

use bayplan_contract::internal::is_job_over;
use bayplan_contract::words::{cause, owner, phase, role};
use bayplan_contract::{Launch, Move, Pairs, Placement, PodGroup, Removal, Slice, amount, keys, lookup};

use super::fleet::Fleet;
use super::model::World;
use super::moves::choice;
use super::outcome::Outcome;
use super::terms::Terms;

/// The name of the slice that a group's pods run on, if they ask for one.
pub(super) fn slice_of(group: &PodGroup) -> Option<&str> {
    let shape = &group.shape;
    let job = group.job.as_ref().filter(|_| amount(&shape.requests, keys::TPU) > 0)?;
    shape.pinned_label(keys::TPU_TOPOLOGY).and(shape.pinned_label(keys::TPU_ACCELERATOR)).map(|_| job.slice.as_str())
}

/// Plans the slices of the `waiting` pods, and releases those that are no longer wanted.
pub(super) fn plan(fleet: &mut Fleet<'_, '_>, waiting: &[u32], outcome: &mut Outcome) {
    let (world, snapshot) = (fleet.world, fleet.world.snapshot);
    let mut jobs: BTreeMap<&str, Job<'_>> = BTreeMap::new();
    snapshot.slices.iter().for_each(|slice| jobs.entry(&slice.name).or_default().slice = Some(slice));
    for (index, node) in snapshot.nodes.iter().enumerate() {
        node.slice.iter().for_each(|name| jobs.entry(name).or_default().hosts.push(index));
    }
    for &pod in waiting {
        let group = world.group(world.group_of(pod));
        let job = jobs.entry(slice_of(group).unwrap_or_default()).or_default();
        if group.job.as_ref().is_some_and(|job| job.role == role::LEADER) && job.leader.is_none() {
            job.leader = Some(group);
            job.pods.insert(0, pod);
        } else {
            job.pods.push(pod);
        }
    }
    for (name, job) in jobs {
        if job.hosts.is_empty() { job.provide(fleet, name, outcome) } else { job.maintain(fleet, name, outcome) }
    }
}

#[derive(Default)]
struct Job<'a> {
    slice: Option<&'a Slice>,
    hosts: Vec<usize>,
    /// Its waiting pods, the leader first.
    pods: Vec<u32>,
    leader: Option<&'a PodGroup>,
}

impl<'a> Job<'a> {
    fn maintain(&self, fleet: &mut Fleet<'_, 'a>, name: &str, outcome: &mut Outcome) {
        let (world, nodes) = (fleet.world, &fleet.world.snapshot.nodes);
        let staying: Vec<usize> =
            self.hosts.iter().copied().filter(|&host| nodes[host].phase != phase::LEAVING).collect();
        let release = self.reason_to_release(world, outcome);
        let obstacle = release.as_ref().and_then(|_| self.protection(world));
        let note = match (&release, &obstacle) {
            (Some(reason), None) => format!("It goes with its slice: {reason}."),
            (Some(reason), Some(obstacle)) => format!("Its slice would go, as {reason}, but {obstacle}."),
            (None, _) => format!("It stays as a host of the slice {name}, which goes only as a whole."),
        };
        self.hosts.iter().for_each(|&host| outcome.explain_node(&nodes[host].name, || note.clone()));
        match release {
            _ if staying.is_empty() => outcome.ignore(&self.pods, "waits for its old slice to be released"),
            Some(reason) if obstacle.is_none() => {
                let removal = |&host: &usize| Removal {
                    node: nodes[host].name.clone(),
                    cause: cause::RELEASED.into(),
                    reason: reason.clone(),
                };
                outcome.moves.push(Move { removals: staying.iter().map(removal).collect(), ..Move::default() });
                outcome.ignore(&self.pods, &format!("waits for its old slice to be released: {reason}"));
            }
            _ => {
                let left = self.seat(fleet, &staying, outcome);
                outcome.ignore(&left, "waits for room on its slice");
            }
        }
    }

    fn reason_to_release(&self, world: &World<'_>, outcome: &mut Outcome) -> Option<String> {
        let slice = self.slice?;
        let mut lasted = |since: i64, seconds: u32| outcome.has_come(since.saturating_add(i64::from(seconds) * 1000));
        let settings = world.settings;
        let outgrown = |leader: &PodGroup| {
            let host = &world.snapshot.nodes[self.hosts[0]];
            let chips = amount(&leader.shape.requests, keys::TPU);
            chips != amount(&host.allocatable, keys::TPU) && amount(&host.allocatable, keys::TPU) > 0
                || !leader.shape.node_rules.iter().all(|rule| rule.weight > 0 || rule.admits(|key| host.label(key)))
        };
        let reason = match slice.owner.as_str() {
            owner::ENDED => "its JobSet has ended",
            owner::GONE => "its JobSet is gone",
            owner::SUSPENDED if lasted(slice.owner_since.unwrap_or(i64::MIN), settings.slice_suspended_seconds) => {
                "its JobSet stays suspended"
            }
            _ if slice.broken_since.is_some_and(|since| lasted(since, settings.slice_broken_seconds)) => {
                "it has lost a host"
            }
            _ if self.leader.is_some_and(outgrown) => "its Job now asks for another shape",
            _ => return None,
        };
        Some(reason.into())
    }

    /// What forbids the release. Pods protect a slice only while their JobSet is live.
    fn protection(&self, world: &World<'_>) -> Option<String> {
        let nodes = &world.snapshot.nodes;
        let of_node = self
            .hosts
            .iter()
            .find_map(|&host| Some(format!("{} {}", nodes[host].name, nodes[host].protected.as_ref()?)));
        let over = self.slice.is_some_and(|slice| is_job_over(&slice.owner));
        let residents = world.snapshot.pods.iter().filter(|pod| {
            !over && !pod.terminating && pod.node.is_some_and(|node| self.hosts.contains(&(node as usize)))
        });
        let mut groups = residents.map(|pod| world.group(pod.group as usize));
        of_node.or_else(|| groups.find_map(|group| Some(format!("it runs a pod that {}", group.protected.as_ref()?))))
    }

    /// Seats the waiting pods on `hosts`, and returns those that found no room.
    fn seat(&self, fleet: &mut Fleet<'_, '_>, hosts: &[usize], outcome: &mut Outcome) -> Vec<u32> {
        let world = fleet.world;
        let mut left = Vec::new();
        for &pod in &self.pods {
            let (group, nominated) =
                (world.group_of(pod), world.snapshot.pods[pod as usize].nominated.map(|node| node as usize));
            let sites = &world.profile(group).hard().sites;
            let mut candidates = nominated.filter(|host| hosts.contains(host)).into_iter().chain(hosts.iter().copied());
            match candidates.find(|&host| sites.has(fleet.hosts[host].site) && fleet.has_room(host, group)) {
                Some(host) => {
                    fleet.seat(host, pod);
                    let placements = vec![Placement { node: world.snapshot.nodes[host].name.clone(), pods: vec![pod] }];
                    outcome.moves.push(Move { placements, ..Move::default() });
                }
                None => left.push(pod),
            }
        }
        left
    }

    fn provide(&self, fleet: &mut Fleet<'_, 'a>, name: &str, outcome: &mut Outcome) {
        let Some(&first) = self.pods.first() else { return };
        let (world, group) = (fleet.world, fleet.world.group_of(first));
        let sites = &world.profile(group).hard().sites;
        let usable =
            |&host: &usize| fleet.hosts[host].open && sites.has(fleet.hosts[host].site) && fleet.has_room(host, group);
        let spare: Vec<usize> = (0..world.snapshot.nodes.len()).filter(usable).collect();
        let Some(leader) = self.leader else {
            let left = self.seat(fleet, &spare, outcome);
            return match world.group(group).job.as_ref().is_some_and(|job| job.role == role::UNINDEXED) {
                true => outcome.leave(&left, "its Job is not Indexed, so it has no leader to size a slice from"),
                false => outcome.ignore(&left, "follows its Job's leader, and buys nothing itself"),
            };
        };
        let launched = hosts::size_of(&leader.shape).and_then(|size| {
            // Chips are linked only within a node pool.
            let (terms, mut spare) = (Terms::new(fleet, group, world.profile(group).hard()), spare);
            let node_pool = |host: &usize| world.snapshot.nodes[*host].label(keys::GKE_NODE_POOL);
            spare.retain(|&host| terms.admit(fleet, host));
            spare.sort_by_key(node_pool);
            if let Some(hosts) = spare.chunk_by(|a, b| node_pool(a) == node_pool(b)).find(|it| it.len() >= size) {
                return Ok(self.seat(fleet, &hosts[..size], outcome));
            }
            if self.slice.is_some() {
                return Err("its old slice is still being released".into());
            }
            let (offer, labels) = hosts::choose(fleet, group, size)?;
            fleet.limits.claim(offer, size as i64);
            outcome.moves.push(self.launch(world, name, offer, &labels, size));
            Ok(self.pods.get(size..).unwrap_or_default().to_vec())
        });
        match launched {
            Ok(left) => outcome.leave(&left, "its Job has more pods than its slice has hosts"),
            Err(reason) => outcome.leave(&self.pods, &reason),
        }
    }

    fn launch(&self, world: &World<'_>, name: &str, offer: usize, labels: &Pairs, size: usize) -> Move {
        let topology = lookup(labels, keys::TPU_TOPOLOGY).map(|topology| format!("{topology} ")).unwrap_or_default();
        let host = |index: usize| Launch {
            pool: world.sites.offers[offer].pool.name.clone(),
            choice: choice(world, offer),
            alternatives: Vec::new(),
            labels: labels.clone(),
            pods: self.pods.get(index).copied().into_iter().collect(),
            reason: format!("is host {} of {size} of the {topology}slice for {name}", index + 1),
        };
        Move { launches: (0..size).map(host).collect(), slice: Some(name.to_owned()), ..Move::default() }
    }
}
