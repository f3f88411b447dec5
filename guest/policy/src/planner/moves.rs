//! Writes what was planned in the contract's records.

use bayplan_contract::{Choice, Launch, Placement, format_amount, keys};

use super::alternatives::ReplacementCriteria;
use super::fleet::{Fleet, Mark};
use super::influence::passed_over;
use super::model::World;
use super::phrases::counted;

pub(super) fn choice(world: &World<'_>, offer: usize) -> Choice {
    let offer = &world.sites.offers[offer];
    Choice {
        instance_type: offer.instance_type.name.clone(),
        zone: offer.offering.zone.clone(),
        capacity_type: offer.offering.capacity_type.clone(),
    }
}

/// The launches and placements for the seats taken since `start`. No alternative costs more than
/// `allowance` over its launch's first choice, unless the pool's `minValues` need it.
pub(super) fn since(fleet: &Fleet<'_, '_>, start: Mark, allowance: f64) -> (Vec<Launch>, Vec<Placement>) {
    let (mut launches, mut placements) = (Vec::<Launch>::new(), Vec::new());
    let mut previous = None;
    let mut seats = fleet.seats_since(start);
    // Headroom on an existing node may yet move, and is reported last.
    seats.retain(|&(host, pod)| fleet.is_planned(host) || !fleet.world.is_headroom(pod));
    for seats in seats.chunk_by(|a, b| a.0 == b.0) {
        let (host, pods) = (seats[0].0, Vec::from_iter(seats.iter().map(|(_, pod)| *pod)));
        if !fleet.is_planned(host) {
            placements.push(Placement { node: fleet.world.snapshot.nodes[host].name.clone(), pods });
            continue;
        }
        // Launches come in runs of equals, and finding alternatives takes a walk through the catalog.
        let criteria = ReplacementCriteria::of(fleet, host);
        let is_twin = |twin: &&Launch| {
            twin.pods.len() == seats.len()
                && previous.as_ref() == Some(&criteria)
                && purpose(fleet, &twin.pods) == purpose(fleet, &pods)
        };
        let twin = launches.last().filter(is_twin);
        let described = twin.map_or_else(|| describe(fleet, host, &criteria, allowance), Launch::clone);
        launches.push(Launch { pods, ..described });
        previous = Some(criteria);
    }
    let empty = (start.hosts..fleet.hosts.len())
        .filter(|&it| fleet.hosts[it].is_required && fleet.hosts[it].arrivals.is_empty());
    launches.extend(empty.map(|host| describe(fleet, host, &ReplacementCriteria::of(fleet, host), allowance)));
    (launches, placements)
}

/// What some of the pods belong to or stand in for.
fn purpose<'a>(fleet: &Fleet<'_, 'a>, pods: &[u32]) -> Option<&'a str> {
    let groups = pods.iter().map(|&pod| fleet.world.group(fleet.world.group_of(pod)));
    groups.filter(|it| !it.extensions.is_empty()).find_map(|it| it.gang().map(|gang| gang.name).or(it.stands_in_for()))
}

fn reason(fleet: &Fleet<'_, '_>, host: usize) -> String {
    let (pods, pool) = (&fleet.hosts[host].arrivals, fleet.world.sites.offers[fleet.hosts[host].site].pool);
    let (count, fullest) = (counted(pods.len(), "pod"), fullest(fleet, host));
    let is_real = |&pod: &u32| fleet.world.group(fleet.world.group_of(pod)).stands_in_for().is_none();
    match purpose(fleet, pods) {
        _ if pods.is_empty() => format!("keeps pool {} at {}", pool.name, counted(pool.least_nodes() as usize, "node")),
        Some(owner) if pods.iter().all(is_real) => format!("holds {count} for {owner}{fullest}"),
        Some(owner) => format!("holds room for {count} for {owner}{fullest}"),
        None => format!("holds {count}{fullest}"),
    }
}

fn describe(fleet: &Fleet<'_, '_>, host: usize, criteria: &ReplacementCriteria, allowance: f64) -> Launch {
    let (world, site) = (fleet.world, fleet.hosts[host].site);
    let causes = [criteria.daemon_in_the_way(fleet, host), passed_over(fleet, host)];
    Launch {
        pool: world.sites.offers[site].pool.name.clone(),
        choice: choice(world, site),
        alternatives: criteria.alternatives(fleet, allowance).into_iter().map(|offer| choice(world, offer)).collect(),
        labels: world.sites.offers[site].extra.to_vec(),
        pods: Vec::new(),
        reason: causes.iter().flatten().fold(reason(fleet, host), |reason, why| format!("{reason}; {why}")),
    }
}

/// Names the resource that a planned host has least left of.
fn fullest(fleet: &Fleet<'_, '_>, host: usize) -> String {
    let room = &fleet.world.machines[fleet.hosts[host].site].room;
    let used = |lane: usize| room[lane] - fleet.free(host)[lane];
    let share = |lane: usize| used(lane) as f64 / room[lane].max(1) as f64;
    let Some(lane) = (0..room.len()).max_by(|&a, &b| share(a).total_cmp(&share(b))) else { return String::new() };
    let name = fleet.world.resources[lane];
    let unit = if name == keys::PODS { "pod slots" } else { name };
    format!(
        ", using {} of the {} {unit} that it has for them",
        format_amount(name, used(lane)),
        format_amount(name, room[lane])
    )
}
