//! Writes what was planned in the contract's records.

use bayplan_contract::{Choice, Launch, Placement, format_amount, keys};

use super::alternatives::ReplacementCriteria;
use super::fleet::{Fleet, Mark};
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
    for seats in fleet.seats_since(start).chunk_by(|a, b| a.0 == b.0) {
        let (host, pods) = (seats[0].0, seats.iter().map(|(_, pod)| *pod).collect());
        if !fleet.is_planned(host) {
            placements.push(Placement { node: fleet.world.snapshot.nodes[host].name.clone(), pods });
            continue;
        }
        // Launches come in runs of equals, and finding alternatives takes a walk through the catalog.
        let criteria = ReplacementCriteria::of(fleet, host);
        let twin =
            launches.last().filter(|twin| twin.pods.len() == seats.len() && previous.as_ref() == Some(&criteria));
        let described = twin.map_or_else(|| describe(fleet, host, &criteria, allowance), Launch::clone);
        launches.push(Launch { pods, ..described });
        previous = Some(criteria);
    }
    (launches, placements)
}

fn describe(fleet: &Fleet<'_, '_>, host: usize, criteria: &ReplacementCriteria, allowance: f64) -> Launch {
    let (world, site) = (fleet.world, fleet.hosts[host].site);
    let daemon = criteria.daemon_in_the_way(fleet, host).map(|why| format!("; {why}")).unwrap_or_default();
    Launch {
        pool: world.sites.offers[site].pool.name.clone(),
        choice: choice(world, site),
        alternatives: criteria.alternatives(fleet, allowance).into_iter().map(|offer| choice(world, offer)).collect(),
        labels: world.sites.offers[site].extra.to_vec(),
        pods: Vec::new(),
        reason: format!("holds {}{}{daemon}", counted(fleet.hosts[host].arrivals.len(), "pod"), fullest(fleet, host)),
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
