//! How many hosts a new slice has, and of which offer.

use bayplan_contract::words::capacity;
use bayplan_contract::{Pairs, Shape, amount, is_cubic, keys, lookup, set_pair, shortfall, slice_size};

use crate::Offer;
use crate::planner::fleet::Fleet;

const SPOT_LABEL: &str = "cloud.google.com/gke-spot";
/// What follows `cloud.google.com/` in the labels that a node pool can be asked for. Any other would have to be forged.
const GOOGLE_SETTINGS: [&str; 7] = [
    "gke-tpu-topology",
    "gke-spot",
    "reservation-name",
    "reservation-project",
    "reservation-affinity",
    "gke-tpu-ici-resiliency",
    "gke-location-hint",
];
const MOST_HOSTS: u32 = 4096;

/// How many hosts the slice of a leader of this shape has.
pub(super) fn size_of(leader: &Shape) -> Result<usize, String> {
    let [topology, family] =
        [keys::TPU_TOPOLOGY, keys::TPU_ACCELERATOR].map(|key| leader.pinned_label(key).unwrap_or_default());
    let (chips, sides) = (amount(&leader.requests, keys::TPU), if is_cubic(family) { 3 } else { 2 });
    match slice_size(topology, chips) {
        None => Err(format!("the topology {topology} is not a whole number of hosts with {chips} chips")),
        Some(_) if topology.split('x').count() != sides => {
            Err(format!("a topology of {family} has {sides} sides, not {topology}"))
        }
        Some(size) if size > MOST_HOSTS => {
            Err(format!("the topology {topology} needs {size} hosts, and no slice is that large"))
        }
        Some(size) => Ok(size as usize),
    }
}

/// The best offer for the hosts of a leader's slice, with the labels that the provider must add.
pub(super) fn choose(fleet: &Fleet<'_, '_>, group: usize, size: usize) -> Result<(usize, Pairs), String> {
    let (world, shape) = (fleet.world, &fleet.world.group(group).shape);
    let (family, chips) = (shape.pinned_label(keys::TPU_ACCELERATOR), amount(&shape.requests, keys::TPU));
    let spot = shape.pinned_label(SPOT_LABEL) == Some("true")
        || shape.pinned_label(keys::CAPACITY_TYPE) == Some(capacity::SPOT);
    let vetoes = world.hooks.vetoes(world.group(group), &world.sites.offers);
    let mut reason = format!("no pool offers a {} host with {chips} chips", family.unwrap_or_default());
    let is_host = |offer: &Offer<'_>| {
        offer.get(keys::TPU_ACCELERATOR) == family && amount(&offer.instance_type.capacity, keys::TPU) == chips
    };
    let mut hosts: Vec<usize> =
        world.tiers.iter().flat_map(|tier| tier.iter()).filter(|&offer| is_host(&world.sites.offers[offer])).collect();
    // Losing one spot host loses the whole slice, so spot is for those who ask or have nothing else.
    hosts.sort_by_key(|&offer| world.sites.offers[offer].offering.capacity_type == capacity::SPOT);
    for index in hosts {
        let offer = world.sites.offers[index];
        let mut labels = offer.extra.to_vec();
        for key in shape.node_rules.iter().flat_map(|rule| &rule.terms).flatten().map(|each| each.key.as_str()) {
            let is_unset = match key {
                keys::TPU_TOPOLOGY => {
                    [&offer.instance_type.labels, &offer.pool.labels].iter().all(|it| lookup(it, key).is_none())
                }
                _ => offer.get(key).is_none(),
            };
            let settable = is_unset && key != keys::HOSTNAME && key != keys::NODE_NAME;
            shape
                .pinned_label(key)
                .filter(|_| settable)
                .into_iter()
                .for_each(|value| set_pair(&mut labels, key, value));
        }
        let labelled = Offer { extra: &labels, ..offer };
        let pool = &offer.pool.name;
        let is_forged = |key: &&String| {
            key.strip_prefix("cloud.google.com/").is_some_and(|name| !GOOGLE_SETTINGS.contains(&name))
                && offer.get(key).is_none()
        };
        reason = if let Some(key) = labels.iter().map(|(key, _)| key).find(is_forged) {
            format!("selects {key}, which a slice cannot be asked for")
        } else if let Some(taint) = shape.untolerated(&offer.pool.taints) {
            format!("does not tolerate the taint {taint} of pool {pool}")
        } else if !shape.may_run_on(|key| labelled.get(key), &[]) || labelled.unmet_requirement().is_some() {
            format!("no host that pool {pool} offers meets both its node selector and the pool's requirements")
        } else if spot && offer.offering.capacity_type != capacity::SPOT {
            format!("asks for spot, and pool {pool} offers no such host on spot")
        } else if let Some((_, veto)) = vetoes.iter().find(|(vetoed, _)| *vetoed == index) {
            format!("the policy allows no host for it: {veto}")
        } else if let Some((ruling, refusal)) = world.rules.refusing(group, world.facts[index].id).next() {
            format!("the rule {} allows no host for it: {}", ruling.rule, refusal.reason)
        } else if !world.holds(index, world.need(group)) || world.unobtainable(shape).is_some() {
            let short = shortfall(&shape.requests, &offer.instance_type.allocatable)
                .map_or("room beside the DaemonSets", |(name, ..)| name);
            format!("{} has too little {short} for it", offer.instance_type.name)
        } else if !world.for_sale.has(index) {
            offer
                .pool
                .closed
                .as_ref()
                .map_or("every host that it could use is out of stock".into(), |why| format!("pool {pool} {why}"))
        } else if fleet.limits.exceeded(index, size as i64).is_some() {
            format!("its {size} hosts would exceed a limit of pool {pool}")
        } else if !fleet.limits.has_stock(index, size as i64) {
            format!("its {size} hosts would exceed the count of {}", offer.instance_type.name)
        } else {
            return Ok((index, labels));
        };
    }
    Err(reason)
}
