//! Turns the moves of a pass into Launches, removals and reservations.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::internal::is_job_over;
use bayplan_contract::{self as contract, Move, Snapshot, Timestamp};
use bayplan_objects::Pod;
use bayplan_pass::PlanInput;
use kube::runtime::events::EventType;
use tokio::time::Instant;

use super::Controller;
use super::api::pod_reference;
use super::cache::{is_live, is_waiting};
use super::landing::workload;
use super::launch::{Destination, Launch, LaunchSpec, MOST_OFFERINGS, Offer, Phase, PlannedPod, Removal};
use super::pass::Inputs;
use super::records::datetime;
use super::request::node_class;
use super::reservations::{Reservation, Target};
use crate::clock::now;

/// In characters. The reason comes from the policy.
const LONGEST_REASON: usize = 1024;

/// A DNS label that starts like `prefix`, is never used again, and leaves room for an attempt's suffix.
fn fresh_name(prefix: &str) -> String {
    // No vowels, so no words.
    const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let prefix: String = prefix.chars().take(40).map(|it| if it.is_ascii_alphanumeric() { it } else { '-' }).collect();
    let suffix: String = (0..8).filter_map(|_| fastrand::choice(LETTERS)).map(|letter| char::from(*letter)).collect();
    format!("{}-{suffix}", prefix.trim_end_matches('-').to_ascii_lowercase())
}

fn names<'a>(plan_input: &'a PlanInput, pods: &'a [u32]) -> impl Iterator<Item = &'a String> {
    pods.iter().filter_map(|id| plan_input.pod_names.get(*id as usize))
}

impl Controller {
    /// Whether a move still makes sense, given what has happened while the policy planned.
    pub(super) fn is_still_wanted(&self, step: &Move, plan_input: &PlanInput) -> bool {
        if !step.removals.is_empty() {
            return self.sources(step).is_some();
        }
        let holds = |launch: &Arc<Launch>| launch.phase() <= Phase::Ready && launch.spec.slice == step.slice;
        if step.slice.is_some() && self.records.launches().any(holds) {
            return false;
        }
        let on_its_way = |key: &str| {
            self.reservations.of(key).is_some_and(|reservation| {
                let launch = self.launch_for(&reservation.target);
                launch.is_some_and(|launch| launch.in_flight()) || self.is_settling(reservation, now())
            })
        };
        let needs_node = |key: &String| {
            let pod = self.cache.pod(key).filter(|pod| is_live(pod));
            pod.is_some_and(|pod| pod.node.is_empty() || self.must_be_vacated(&pod.node)) && !on_its_way(key)
        };
        let placed = step.placements.iter().filter(|_| step.launches.is_empty()).map(|it| &it.pods);
        step.launches.iter().map(|it| &it.pods).chain(placed).flat_map(|pods| names(plan_input, pods)).any(needs_node)
    }

    /// Counts a strike for each pod that is to get another node after one opened for it, and then drops
    /// the moves that buy for a stopped workload. The next pass plans their other pods.
    pub(super) fn without_stopped_workloads(&mut self, mut moves: Vec<Move>, plan_input: &PlanInput) -> Vec<Move> {
        let bought_for = |step: &Move| -> Vec<Arc<Pod>> {
            let keys = step.launches.iter().flat_map(|launch| names(plan_input, &launch.pods));
            keys.filter_map(|key| self.cache.pod(key)).filter(|pod| is_waiting(pod)).cloned().collect()
        };
        let waiting: Vec<_> = moves.iter().map(bought_for).collect();
        for key in waiting.iter().flatten().map(|pod| pod.key()) {
            if let Some(earlier) = self.reservations.of(&key) {
                self.did_not_land(&key, &earlier.target);
            }
        }
        self.restraints = self.operations.restraints();
        let mut waiting = waiting.into_iter();
        moves.retain(|_| {
            let mut stopped = waiting.next().unwrap_or_default();
            stopped.retain(|pod| self.restraints.stopped(&workload(pod)).is_some());
            for pod in &stopped {
                // Only a pod that no room is kept for is withheld from the policy.
                self.reservations.cancel(&pod.key());
                self.schedule.change(Instant::now());
            }
            stopped.is_empty()
        });
        moves
    }

    /// The Launches that the move removes, with a removal of each. None unless each can go, and goes whole.
    fn sources<'a>(&self, step: &'a Move) -> Option<Vec<(Arc<Launch>, &'a contract::Removal)>> {
        let removed: BTreeSet<&String> = step.removals.iter().map(|removal| &removal.node).collect();
        let mut sources = BTreeMap::new();
        for removal in &step.removals {
            let launch = self.launch_of(&removal.node)?;
            let settled = launch.phase() == Phase::Ready || launch.in_flight() && launch.spec.slice.is_some();
            if !settled || !launch.nodes().iter().all(|node| removed.contains(node)) {
                return None;
            }
            sources.insert(launch.name(), (Arc::clone(launch), removal));
        }
        Some(sources.into_values().collect())
    }

    pub(super) fn commit(&mut self, step: &Move, inputs: &Inputs, plan_input: &PlanInput) {
        let Some(sources) = self.sources(step) else { return };
        let removal_id = (!sources.is_empty()).then(|| fresh_name("removal"));
        let purchases: Vec<&[contract::Launch]> = match step.slice {
            Some(_) => vec![&step.launches],
            None => step.launches.chunks(1).collect(),
        };
        let mut replacements = Vec::new();
        for hosts in purchases {
            let Some(mut spec) = self.spec_for(hosts, inputs, plan_input) else { continue };
            (spec.slice, spec.replaces) = (step.slice.clone(), removal_id.clone());
            replacements.push(self.record_launch(spec));
        }

        let mut destinations = BTreeMap::<String, Vec<Destination>>::new();
        for placement in &step.placements {
            let target = inputs.targets.get(&placement.node).cloned().unwrap_or(Target::Node(placement.node.clone()));
            for pod in self.planned_pods(inputs, plan_input, &placement.pods, 0) {
                self.reserve(&pod, target.clone(), removal_id.is_some());
                let source = self.cache.pod(&pod.name).and_then(|pod| self.launch_of(&pod.node));
                let Some(source) = source.filter(|_| matches!(target, Target::Node(_))) else { continue };
                let known = destinations.entry(source.name().to_owned()).or_default();
                match known.last_mut().filter(|last| last.node == placement.node) {
                    Some(destination) => destination.pods.push(pod),
                    None => known.push(Destination { node: placement.node.clone(), pods: vec![pod] }),
                }
            }
            // A removal also waits for launches of earlier passes that it counts on.
            if let Target::Launch(name, _) = target {
                replacements.push(name);
            }
        }

        for (launch, removal) in &sources {
            let removal = Removal {
                id: removal_id.clone().unwrap_or_default(),
                cause: removal.cause.clone(),
                reason: removal.reason.clone(),
                policy_digest: inputs.serving.digest.clone(),
                launch_count: u32::try_from(sources.len()).unwrap_or(u32::MAX),
                replacements: replacements.clone(),
                placements: destinations.remove(launch.name()).unwrap_or_default(),
                job_over: serves_no_job(launch, &plan_input.snapshot),
                evicting_since: None,
            };
            let note = format!("{}: {} (policy {})", removal.cause, removal.reason, removal.policy_digest);
            self.report_drain(launch, EventType::Normal, "Draining", &note);
            self.operations.metrics().removal("started");
            self.enter(launch, Phase::Draining, now(), &removal.reason);
            self.records.edit(launch.name(), |status| status.removal = Some(removal));
        }
        self.round_wanted = true;
    }

    fn planned_pods(&self, inputs: &Inputs, plan_input: &PlanInput, ids: &[u32], host: u32) -> Vec<PlannedPod> {
        let pods = names(plan_input, ids).filter_map(|name| Some((name, inputs.cluster.pods().get(name)?)));
        pods.map(|(name, pod)| PlannedPod { name: name.clone(), likeness: pod.likeness(), host }).collect()
    }

    fn spec_for(&self, hosts: &[contract::Launch], inputs: &Inputs, plan_input: &PlanInput) -> Option<LaunchSpec> {
        let (first, snapshot) = (hosts.first()?, &plan_input.snapshot);
        let pool = snapshot.pools.iter().find(|pool| pool.name == first.pool)?;
        let choices = std::iter::once(&first.choice).chain(&first.alternatives).take(MOST_OFFERINGS);
        let price = |choice| snapshot.offering(choice).and_then(|(_, offering)| offering.price);
        let pods =
            (0..).zip(hosts).flat_map(|(host, launch)| self.planned_pods(inputs, plan_input, &launch.pods, host));
        Some(LaunchSpec {
            pool: pool.name.clone(),
            offerings: choices.map(|choice| Offer::new(choice, price(choice))).collect(),
            hosts: u32::try_from(hosts.len()).ok()?,
            labels: first.labels.iter().chain(&pool.labels).cloned().collect(),
            taints: pool.taints.iter().map(Into::into).collect(),
            node_class: self.pool(&pool.name).and_then(node_class),
            pods: pods.collect(),
            decided_at: datetime(inputs.now),
            policy_digest: inputs.serving.digest.clone(),
            reason: first.reason.chars().take(LONGEST_REASON).collect(),
            ..LaunchSpec::default()
        })
    }

    fn record_launch(&mut self, spec: LaunchSpec) -> String {
        let (name, now) = (fresh_name(&spec.pool), now());
        let offer = spec.offerings.first().map(Offer::to_string).unwrap_or_default();
        for pod in &spec.pods {
            if let Some(waiting) = self.cache.pod(&pod.name).filter(|pod| is_waiting(pod)) {
                let note = format!("Launch {name} ({offer}) is for it: {}", spec.reason);
                self.operations.event(pod_reference(waiting), EventType::Normal, "Launching", note);
                self.back_off_if_moved(&pod.name, now);
            }
            self.reserve(pod, Target::Launch(name.clone(), pod.host), spec.replaces.is_some());
        }
        self.records.add(Launch::start(&name, spec, Phase::Recorded, now));
        name
    }

    /// A waiting pod gets a launch. If a consolidation moved it, that has gone wrong.
    fn back_off_if_moved(&mut self, pod: &str, now: Timestamp) {
        if let Some(pool) = self.reservations.of(pod).and_then(|earlier| earlier.moved_from.as_ref())
            && let Some(period) = self.backoffs.back_off(pool, now)
        {
            tracing::warn!(pool, pod, seconds = period / 1000, "a moved pod needs an unplanned launch; backing off");
        }
    }

    fn reserve(&mut self, pod: &PlannedPod, target: Target, moves: bool) {
        let earlier = self.reservations.of(&pod.name);
        let node_of = |target| super::fleet::node_of(&self.records, target);
        let same = |other| other == &target || node_of(other).is_some_and(|node| Some(node) == node_of(&target));
        if earlier.is_some_and(|earlier| same(&earlier.target)) {
            return;
        }
        let live = self.cache.pod(&pod.name).filter(|live| is_live(live));
        let source = live.filter(|_| moves).and_then(|live| self.launch_of(&live.node));
        let moved_from = source.map(|it| it.spec.pool.clone()).or(earlier.and_then(|it| it.moved_from.clone()));
        let reservation = Reservation { target, likeness: pod.likeness.clone(), renewed_at: now(), moved_from };
        match live {
            Some(_) => self.reservations.hold(pod.name.clone(), reservation),
            None => self.reservations.leave_vacant(reservation),
        }
    }
}

fn serves_no_job(launch: &Launch, snapshot: &Snapshot) -> bool {
    let slice = snapshot.slices.iter().find(|slice| Some(&slice.name) == launch.spec.slice.as_ref());
    slice.is_some_and(|slice| is_job_over(&slice.owner))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_pool_gives_a_short_dns_label() {
        for pool in ["default", "gpu.large", &"a.".repeat(126)] {
            let name = fresh_name(pool);
            assert!(name.len() + "-63".len() <= 56, "{name}");
            assert!(name.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'-'), "{name}");
            assert_ne!(name, fresh_name(pool));
        }
    }
}
