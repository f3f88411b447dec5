//! Tells the snapshot what the objects do not: launches in flight, reservations, holds and the past.

use std::collections::BTreeMap;
use std::sync::Arc;

use bayplan_contract::{InstanceType, keys, set_pair};
use bayplan_objects::{History, Kind, LaunchInFlight, Node, NodeHistory, SliceHistory};

use super::Actors;
use crate::Source;
use crate::breakers::{Action, Hold};
use crate::disruption::{Disruption, spared_until};
use crate::launch::{Launch, Launches, PricedOffering, doubts, suspicions};
use crate::nomination::Target;
use crate::turn::Turn;

/// What a snapshot calls a host that has not registered. The Node of an earlier attempt may have the Launch's name.
fn name_in_flight(launch: &Launch, host: u32) -> String {
    if launch.spec.hosts == 1 { launch.machine_id() } else { format!("{}/{host}", launch.name) }
}

/// The history, and the target that each launch in flight stands for, by its name in the snapshot.
pub(super) fn history(actors: &Actors, pods_wait: bool, cx: &Turn) -> (History, BTreeMap<String, Target>) {
    let (cluster, launches) = (cx.cluster, &actors.launches);
    // Each is there without offerings, or the built-in catalog could take the place of the operator's.
    let unreadable_types = cluster
        .unreadable_of(Kind::InstanceType)
        .map(|name| InstanceType { name: name.to_owned(), ..Default::default() });
    let mut history = History {
        unavailable: actors.breakers.setbacks().avoided(cx.now).map(|(choice, _)| choice.clone()).collect(),
        doubts: doubts(actors.breakers.setbacks(), pods_wait, cx),
        suspicions: if pods_wait { Vec::new() } else { suspicions(actors.breakers.setbacks(), cx) },
        lessons: Arc::clone(actors.breakers.lessons()),
        sees_job_sets: cluster.cache.serves(Source::Objects(Kind::JobSet)),
        scope: cx.settings.scope.clone(),
        pools: cluster.catalog.provider_pools.clone(),
        instance_types: unreadable_types.chain(cluster.catalog.provider_types.clone()).collect(),
        regional: cluster.catalog.regional.clone(),
        ..History::default()
    };
    let listed = cluster.cache.objects.pools().values().map(|pool| &pool.meta.name);
    for pool in listed.chain(cluster.catalog.provider_pools.iter().map(|pool| &pool.meta.name)) {
        let hold = |action| actors.breakers.hold(action, pool, cx);
        history.closed_pools.extend(hold(Action::Launches).map(|hold| (pool.clone(), hold.to_string())));
        history.frozen_pools.extend(hold(Action::Removals).map(|_| pool.clone()));
        history.resting_pools.extend(actors.disruption.is_backing_off(pool, cx).then(|| pool.clone()));
    }
    let targets = describe_launches(launches, &mut history);
    history.launches.extend(cluster.provider.incoming.iter().map(incoming));

    let mut awaited = Disruption::receivers(launches);
    let name_of = |target: &Target| match (target.node(launches), target) {
        (None, Target::Launch(name, host)) => launches.get(name).map(|it| name_in_flight(it, *host)),
        (node, _) => node.cloned(),
    };
    for (pod, reservation) in actors.nominations.reservations.held() {
        let name = name_of(&reservation.target);
        awaited.extend(name.clone());
        history.nominations.extend(name.map(|name| (pod.clone(), name)));
    }
    history.nominations.extend(actors.room.seats.iter().filter_map(|(pod, seat)| Some((pod.clone(), name_of(seat)?))));
    // A spare is kept between a pod's going and its successor's coming.
    let for_successors = actors.nominations.reservations.vacant().filter(|each| each.source.is_some());
    let spares = for_successors.filter_map(|each| each.target.node(launches));
    awaited.extend(spares.filter(|node| !cluster.cache.is_busy(node)).cloned());
    for (name, node) in cluster.cache.objects.nodes().iter() {
        history.nodes.insert(name.to_owned(), describe_node(node, awaited.contains(name), actors, cx));
    }
    (history, targets)
}

fn describe_node(node: &Node, is_awaited: bool, actors: &Actors, cx: &Turn) -> NodeHistory {
    let (cluster, name) = (cx.cluster, &node.meta.name);
    let (launch, leaving) = (actors.launches.of_node(name, cluster), actors.launches.is_leaving(name, cluster));
    let bought = launch.and_then(|launch| launch.offering()).map(|offering| offering.instance_type.clone());
    let protected = match launch {
        Some(launch) => protection(name, launch, is_awaited, actors, cx),
        None if cx.settings.dry_run => None,
        None => node.meta.label(keys::POOL).map(|_| "has no machine that the provider knows".to_owned()),
    };
    NodeHistory {
        pool: launch.map(|launch| launch.spec.pool.clone()),
        instance_type: bought.filter(|name| cluster.catalog.get(name).is_some()),
        starting: !leaving && actors.launches.is_starting(node, cx),
        leaving,
        pods_changed_at: cluster.cache.pods_changed_at(name),
        taints_seen_at: cluster.cache.taints_seen_at(name),
        protected,
        launched_with: launch.filter(|launch| !launch.spec.adopted).map(|launch| {
            (launch.spec.labels.clone().into_iter().collect(), launch.spec.taints.iter().map(Into::into).collect())
        }),
        is_replacement: launch.is_some_and(|launch| launch.spec.replaces.is_some()),
        slice: launch.filter(|launch| launch.is_staying()).and_then(|launch| launch.spec.slice.clone()),
    }
}

/// Why the controller would not remove the node, as a phrase that follows "it".
fn protection(node: &str, launch: &Launch, is_awaited: bool, actors: &Actors, cx: &Turn) -> Option<String> {
    let held = actors.breakers.hold(Action::Removals, &launch.spec.pool, cx).map(|hold| match hold {
        Hold::Paused => "is in a pool whose removals are paused".to_owned(),
        other => other.to_string(),
    });
    let awaits = is_awaited && launch.spec.slice.is_none();
    let is_down = cx.cluster.cache.node(node).is_some_and(|node| !node.is_ready());
    let spared_until = spared_until(launch, cx).filter(|_| !is_down);
    held.or_else(|| {
        spared_until.map(|until| format!("is left alone until {until:.0}, after a removal that was undone"))
    })
    .or_else(|| awaits.then(|| "is waiting for pods that were planned onto it".to_owned()))
}

fn describe_launches(launches: &Launches, history: &mut History) -> BTreeMap<String, Target> {
    let mut targets = BTreeMap::new();
    for launch in launches.all().filter(|launch| launch.is_staying()) {
        let spec = &launch.spec;
        let registered = u32::try_from(launch.status.nodes.len()).unwrap_or(u32::MAX);
        if let Some(slice) = &spec.slice {
            let broken_since = launch.status.broken_since.map(jiff::Timestamp::as_millisecond);
            history.slices.insert(slice.clone(), SliceHistory { size: spec.hosts, broken_since });
        }
        // A slice that has lost every Node may be under repair, and must not be bought again meanwhile.
        if !(launch.in_flight() || spec.slice.is_some() && registered == 0) {
            continue;
        }
        let mut labels: Vec<_> = spec.labels.clone().into_iter().collect();
        set_pair(&mut labels, keys::POOL, &spec.pool);
        for host in registered..spec.hosts {
            let name = name_in_flight(launch, host);
            targets.insert(name.clone(), Target::Launch(launch.name.clone(), host));
            history.launches.push(LaunchInFlight {
                name,
                pool: Some(spec.pool.clone()),
                choice: launch.offering().map(PricedOffering::choice).unwrap_or_default(),
                labels: labels.clone(),
                taints: spec.taints.iter().map(Into::into).collect(),
                slice: spec.slice.clone(),
                created_at: launch.created_at(),
                ..LaunchInFlight::default()
            });
        }
    }
    targets
}

/// A node on its way that no Launch asked for.
fn incoming(node: &bayplan_contract::Node) -> LaunchInFlight {
    LaunchInFlight {
        name: node.name.clone(),
        pool: node.pool.clone(),
        choice: node.choice(),
        labels: node.labels.clone(),
        taints: node.taints.clone(),
        allocatable: Some(node.allocatable.clone()),
        created_at: node.created_at,
        ..LaunchInFlight::default()
    }
}
