//! Keeps the room that preemption or an earlier plan has promised to a pod.
//!
//! A tight plan could not be found again by first fit, so without this each pass would buy more.

use bayplan_contract::Pod;

use super::fleet::Fleet;
use super::terms::Terms;

/// Seats each of `pods` on its nominated node if it still belongs there, and returns the others.
pub(super) fn honour(fleet: &mut Fleet<'_, '_>, pods: &[u32]) -> Vec<u32> {
    let (world, snapshot) = (fleet.world, fleet.world.snapshot);
    let nominee = |pod: u32| snapshot.pods[pod as usize].nominated.map(|node| node as usize);
    let (mut nominated, mut rest): (Vec<u32>, Vec<u32>) = pods.iter().partition(|&&pod| nominee(pod).is_some());
    if nominated.is_empty() {
        return rest;
    }
    nominated
        .sort_by_key(|&pod| (std::cmp::Reverse(world.group(world.group_of(pod)).shape.priority), world.group_of(pod)));

    // A preempting pod waits for its victims to go, so here they count as gone.
    let start = fleet.mark();
    let mut awaited = vec![false; snapshot.nodes.len()];
    nominated.iter().filter_map(|&pod| nominee(pod)).for_each(|node| awaited[node] = true);
    for (id, pod) in snapshot.pods.iter().enumerate() {
        if pod.terminating && pod.node.is_some_and(|node| awaited[node as usize]) {
            fleet.lift(id as u32);
        }
    }
    let mut seats = Vec::new();
    for pod in nominated {
        let group = world.group_of(pod);
        let sites = &world.profile(group).hard().sites;
        let suits =
            |&host: &usize| fleet.hosts[host].open && sites.has(fleet.hosts[host].site) && fleet.has_room(host, group);
        match nominee(pod).filter(suits).filter(|&host| Some(host as u32) != snapshot.pods[pod as usize].node) {
            Some(host) => {
                fleet.seat(host, pod);
                seats.push((host, pod));
            }
            None => rest.push(pod),
        }
    }
    // Topology is judged with all the other nominees in place, as no order of arrival is known.
    seats.retain(|&(host, pod)| {
        let group = world.group_of(pod);
        fleet.unseat(host, pod);
        let belongs = Terms::among_occupied(fleet, group).admit(fleet, host);
        if belongs {
            fleet.seat(host, pod)
        } else {
            rest.push(pod)
        }
        belongs
    });
    fleet.roll_back(start);
    seats.into_iter().for_each(|(host, pod)| fleet.seat(host, pod));
    // Others may have what it leaves of its victims' room, if that is free before a new node would be up.
    let is_preempted = |node: u32| awaited[node as usize] && fleet.free(node as usize).iter().any(|left| *left < 0);
    let is_victim = |pod: &Pod| {
        pod.terminating && world.tenants[pod.group as usize].ends_soon && pod.node.is_some_and(is_preempted)
    };
    let victims = Vec::from_iter((0..).zip(&snapshot.pods).filter(|(_, pod)| is_victim(pod)).map(|(id, _)| id));
    victims.into_iter().for_each(|pod| fleet.lift(pod));
    rest
}
