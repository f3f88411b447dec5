//! Turns an admitted move into Launches, a removal and reservations.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::internal::is_job_over;
use bayplan_contract::{self as contract, Move, Snapshot};

use super::admission::sources;
use super::{Actors, Planned, stand_ins};
use crate::cluster::is_waiting;
use crate::launch::{
    Destination, Gang, Launch, LaunchSpec, MOST_OFFERINGS, Phase, PlannedPod, PricedOffering, Removal, Transition,
    node_class,
};
use crate::nomination::Target;
use crate::turn::{Turn, datetime};
use crate::{Reason, Regarding};

/// In characters. The reason comes from the policy.
const LONGEST_REASON: usize = 1024;

/// Makes names that are never used again, given a seed that never is.
pub(super) struct Names(fastrand::Rng);

impl Names {
    pub(super) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// A DNS label that starts like `prefix`, and leaves room for an attempt's suffix.
    fn fresh(&mut self, prefix: &str) -> String {
        // No vowels, so no words.
        const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
        let prefix: String =
            prefix.chars().take(40).map(|it| if it.is_ascii_alphanumeric() { it } else { '-' }).collect();
        let suffix: String = (0..8).filter_map(|_| self.0.choice(LETTERS)).map(|letter| char::from(*letter)).collect();
        format!("{}-{suffix}", prefix.trim_end_matches('-').to_ascii_lowercase())
    }
}

pub(super) fn commit(step: &Move, planned: &Planned, names: &mut Names, actors: &mut Actors, cx: &mut Turn) {
    let Some(sources) = sources(step, &actors.launches, cx) else { return };
    stand_ins::blame_moves(step, planned, actors, cx);
    let removal_id = (!sources.is_empty()).then(|| names.fresh("removal"));
    let purchases: Vec<&[contract::Launch]> = match step.slice {
        Some(_) => vec![&step.launches],
        None => step.launches.chunks(1).collect(),
    };
    let mut replacements = Vec::new();
    let specs = Vec::from_iter(purchases.into_iter().filter_map(|hosts| Some((hosts, spec_for(hosts, planned, cx)?))));
    let gang =
        step.gang().filter(|_| step.slice.is_none() && removal_id.is_none() && !specs.is_empty()).map(|name| Gang {
            name: name.chars().take(LONGEST_REASON).collect(),
            id: names.fresh("gang"),
            launch_count: u32::try_from(specs.len()).unwrap_or(u32::MAX),
        });
    for (hosts, spec) in specs {
        let name = names.fresh(&spec.pool);
        let spec = LaunchSpec { slice: step.slice.clone(), gang: gang.clone(), replaces: removal_id.clone(), ..spec };
        record(&name, spec, actors, cx);
        for (host, launch) in (0..).zip(hosts) {
            stand_ins::seat(&launch.pods, &Target::Launch(name.clone(), host), planned, actors);
        }
        replacements.push(name);
    }

    step.placements.iter().for_each(|it| stand_ins::seat(&it.pods, &planned.target(&it.node), planned, actors));
    let Actors { launches, nominations, .. } = actors;
    let mut destinations = BTreeMap::<String, Vec<Destination>>::new();
    for placement in &step.placements {
        let target = planned.target(&placement.node);
        for pod in planned_pods(planned, &placement.pods, 0) {
            nominations.reserve(&pod, target.clone(), removal_id.is_some(), launches, cx);
            let source = cx.cluster.cache.pod(&pod.name).and_then(|pod| launches.of_node(&pod.node, cx.cluster));
            let Some(source) = source.filter(|_| matches!(target, Target::Node(_))) else { continue };
            let known = destinations.entry(source.name.clone()).or_default();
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
            policy_digest: planned.policy.digest.clone(),
            launch_count: u32::try_from(sources.len()).unwrap_or(u32::MAX),
            replacements: replacements.clone(),
            placements: destinations.remove(&launch.name).unwrap_or_default(),
            job_over: serves_no_job(launch, &planned.input.snapshot),
            evicting_since: None,
        };
        launches.transition(launch, Transition::Drain(removal), cx);
    }
    cx.want_round();
}

fn planned_pods<'a>(planned: &'a Planned, ids: &'a [u32], host: u32) -> impl Iterator<Item = PlannedPod> + 'a {
    ids.iter().filter_map(move |id| {
        let likeness = planned.likenesses.get(id)?.clone();
        Some(PlannedPod { name: planned.input.pod_name(*id).to_owned(), likeness, host })
    })
}

fn spec_for(hosts: &[contract::Launch], planned: &Planned, cx: &Turn) -> Option<LaunchSpec> {
    let (first, snapshot) = (hosts.first()?, &planned.input.snapshot);
    let pool = snapshot.pools.iter().find(|pool| pool.name == first.pool)?;
    let choices = std::iter::once(&first.choice).chain(&first.alternatives).take(MOST_OFFERINGS);
    let price = |choice| snapshot.offering(choice).and_then(|(_, offering)| offering.price);
    Some(LaunchSpec {
        pool: pool.name.clone(),
        offerings: choices.map(|choice| PricedOffering::new(choice, price(choice))).collect(),
        hosts: u32::try_from(hosts.len()).ok()?,
        labels: first.labels.iter().chain(&pool.labels).cloned().collect(),
        taints: pool.taints.iter().map(Into::into).collect(),
        node_class: cx.cluster.pool(&pool.name).and_then(node_class),
        pods: (0..).zip(hosts).flat_map(|(host, launch)| planned_pods(planned, &launch.pods, host)).collect(),
        extended_resources: extended_resources(hosts, snapshot),
        decided_at: datetime(planned.input.context.now),
        policy_digest: planned.policy.digest.clone(),
        reason: first.reason.chars().take(LONGEST_REASON).collect(),
        ..LaunchSpec::default()
    })
}

fn extended_resources(hosts: &[contract::Launch], snapshot: &Snapshot) -> Vec<String> {
    let pods = hosts.iter().flat_map(|launch| &launch.pods).filter_map(|id| snapshot.pods.get(*id as usize));
    let requests = pods.filter_map(|pod| snapshot.groups.get(pod.group as usize)).flat_map(|it| &it.shape.requests);
    let is_extended = |name: &str| name.split_once('/').is_some_and(|(domain, _)| domain.contains('.'));
    let names = requests.filter(|(name, amount)| *amount > 0 && is_extended(name)).map(|(name, _)| name);
    BTreeSet::from_iter(names).into_iter().cloned().collect()
}

fn record(name: &str, spec: LaunchSpec, actors: &mut Actors, cx: &mut Turn) {
    let Actors { launches, nominations, disruption, .. } = actors;
    let offering = spec.offerings.first().map(PricedOffering::to_string).unwrap_or_default();
    for pod in &spec.pods {
        if let Some(waiting) = cx.cluster.cache.pod(&pod.name).filter(|pod| is_waiting(pod)) {
            let note = format!("Launch {name} ({offering}) is for it: {}", spec.reason);
            cx.event(Regarding::Pod(Arc::clone(waiting)), Reason::Launching, note);
        }
        let moved_from = nominations.reservations.of(&pod.name).and_then(|earlier| earlier.moved_from.as_ref());
        moved_from.into_iter().for_each(|pool| disruption.move_went_wrong(pool, &pod.name, cx));
        nominations.reserve(pod, Target::Launch(name.to_owned(), pod.host), spec.replaces.is_some(), launches, cx);
    }
    launches.record(name, spec, Phase::Recorded, cx);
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
        let mut names = Names::new(1);
        for pool in ["default", "gpu.large", &"a.".repeat(126)] {
            let name = names.fresh(pool);
            assert!(name.len() + "-63".len() <= 56, "{name}");
            assert!(name.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'-'), "{name}");
            assert_ne!(name, names.fresh(pool));
        }
    }
}
