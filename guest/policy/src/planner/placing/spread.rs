//! How the fleet that stays is spread over zones and types, so that ties between offers even it out.

use bayplan_contract::keys;
use bayplan_contract::words::phase;
use rustc_hash::FxHashMap;

use crate::Offer;
use crate::planner::fleet::Fleet;

/// Counts of nodes by pool, and then by zone or by instance type.
pub(in crate::planner) struct Spread<'a> {
    zones: FxHashMap<(&'a str, &'a str), u32>,
    types: FxHashMap<(&'a str, &'a str), u32>,
}

impl<'a> Spread<'a> {
    pub(in crate::planner) fn of(fleet: &Fleet<'a, '_>) -> Self {
        let (world, mut spread) = (fleet.world, Self { zones: FxHashMap::default(), types: FxHashMap::default() });
        for (index, host) in fleet.hosts.iter().enumerate() {
            match world.snapshot.nodes.get(index) {
                Some(node) if host.open || [phase::LAUNCHING, phase::STARTING].contains(&node.phase.as_str()) => {
                    let label = |key| node.label(key).unwrap_or_default();
                    spread.count(
                        node.pool.as_deref().unwrap_or_default(),
                        label(keys::ZONE),
                        label(keys::INSTANCE_TYPE),
                    );
                }
                None if host.is_bought() => spread.add(&world.sites.offers[host.site]),
                _ => {}
            }
        }
        spread
    }

    pub(in crate::planner) fn add(&mut self, offer: &Offer<'a>) {
        self.count(&offer.pool.name, &offer.offering.zone, &offer.instance_type.name);
    }

    fn count(&mut self, pool: &'a str, zone: &'a str, instance_type: &'a str) {
        *self.zones.entry((pool, zone)).or_default() += 1;
        *self.types.entry((pool, instance_type)).or_default() += 1;
    }

    /// How many nodes of the offer's pool are in its zone, and how many are of its type.
    pub(in crate::planner) fn crowding(&self, offer: &Offer<'_>) -> [u32; 2] {
        [(&self.zones, &offer.offering.zone), (&self.types, &offer.instance_type.name)]
            .map(|(counts, name)| counts.get(&(offer.pool.name.as_str(), name.as_str())).copied().unwrap_or(0))
    }
}
