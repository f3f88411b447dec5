//! How much is left of an offering that has a count.

use bayplan_contract::{Choice, keys};
use bayplan_objects::Node;

use super::{Launch, Launches, Phase, PricedOffering};
use crate::turn::Turn;

/// Whether a Launch can have an offering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stock {
    Enough,
    /// Only once machines that are being given back have gone.
    Returning,
    UsedUp,
}

fn is_of(node: &Node, choice: &Choice) -> bool {
    let wanted = [
        (keys::CAPACITY_TYPE, &choice.capacity_type),
        (keys::INSTANCE_TYPE, &choice.instance_type),
        (keys::ZONE, &choice.zone),
    ];
    wanted.iter().all(|(key, value)| node.meta.label(key).unwrap_or_default() == *value)
}

impl Launches {
    pub(super) fn stock(&self, launch: &Launch, offering: &PricedOffering, cx: &Turn) -> Stock {
        let (cluster, choice) = (cx.cluster, offering.choice());
        let Some(count) = cluster.catalog.count(&choice) else { return Stock::Enough };
        let nodes = cluster.cache.objects.nodes().values().filter(|node| is_of(node, &choice));
        let foreign = nodes.filter(|node| self.of_node(&node.meta.name, cluster).is_none());
        let (mut returning, mut kept) = (0, launch.spec.hosts);
        for node in foreign {
            *if self.is_leaving(&node.meta.name, cluster) { &mut returning } else { &mut kept } += 1;
        }
        let others =
            self.all().filter(|it| it.name != launch.name && it.offering().is_some_and(|it| it.choice() == choice));
        for other in others {
            if other.phase() < Phase::Removing {
                kept += other.spec.hosts;
            } else if cluster.machines.get(&other.machine_id()).is_some() {
                returning += other.spec.hosts;
            }
        }
        match count.checked_sub(kept) {
            Some(left) if left >= returning => Stock::Enough,
            Some(_) => Stock::Returning,
            None => Stock::UsedUp,
        }
    }
}
