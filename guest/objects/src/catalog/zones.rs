//! The zones in which the built-in catalog is offered.

use std::collections::BTreeSet;

use bayplan_contract::keys;

use crate::aliases::{canonical, label};
use crate::{Cluster, Pool};

/// The zones of the built-in catalog when the input names none.
const DEFAULT_ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];

/// The region label.
pub const REGION_LABEL: &str = "topology.kubernetes.io/region";

pub(crate) const PRICED_REGION: &str = "us-east-1";

/// The region of a zone such as `us-east-1a` or `us-east5-b`.
pub(crate) fn region_of(zone: &str) -> Option<&str> {
    let region = zone.strip_suffix(|each: char| each.is_ascii_lowercase())?.trim_end_matches('-');
    region.ends_with(|each: char| each.is_ascii_digit()).then_some(region)
}

/// The one region that all of `zones` are in.
pub fn common_region<'a, Z: AsRef<str> + 'a>(zones: impl IntoIterator<Item = &'a Z>) -> Option<&'a str> {
    let mut regions = zones.into_iter().map(|zone| region_of(zone.as_ref()));
    regions.next().flatten().filter(|first| regions.all(|region| region == Some(*first)))
}

/// The zones that nodes, volumes, pools and their node classes name, in order.
pub(crate) fn named_zones<'a>(cluster: &'a Cluster, pools: &[&'a Pool]) -> Vec<&'a str> {
    let is_zone_list = |key: &str, operator: &str| canonical(key) == keys::ZONE && matches!(operator, "In" | "");
    let (mut chosen, mut incidental) = (BTreeSet::new(), BTreeSet::new());
    for node in cluster.nodes.values() {
        let zones = if node.meta.label(keys::POOL).is_some() { &mut incidental } else { &mut chosen };
        zones.extend(label(&node.meta.labels, keys::ZONE));
    }
    for template in pools.iter().map(|pool| &pool.spec.template) {
        let lists = template.spec.requirements.iter().filter(|each| is_zone_list(&each.key, &each.operator));
        chosen.extend(lists.flat_map(|list| &list.values).map(String::as_str));
        chosen.extend(template.metadata.labels.get(keys::ZONE).map(String::as_str));
    }
    let classes = pools.iter().filter_map(|pool| cluster.class_of(pool));
    chosen.extend(classes.flat_map(|class| class.zones()));
    let affinities = cluster.volumes.values().flat_map(|volume| &volume.spec.node_affinity.required);
    let topologies = cluster.storage_classes.values().flat_map(|class| &class.allowed_topologies);
    let terms = affinities.flat_map(|affinity| &affinity.terms).chain(topologies);
    let lists = terms.flat_map(|term| &term.match_expressions).filter(|each| is_zone_list(&each.key, &each.operator));
    incidental.extend(lists.flat_map(|list| &list.values).map(String::as_str));
    incidental.extend(cluster.volumes.values().flat_map(|volume| volume.labelled_zones()));

    // Otherwise the first node that we launched in a default zone would confine all later ones to it.
    if chosen.is_empty() && incidental.iter().all(|zone| zone.is_empty() || DEFAULT_ZONES.contains(zone)) {
        return DEFAULT_ZONES.into();
    }
    chosen.union(&incidental).copied().filter(|zone| !zone.is_empty()).collect()
}
