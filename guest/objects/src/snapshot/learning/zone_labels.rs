//! Labels that are another name for the zone, such as a CSI driver's own. No catalog lists them.

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::{Shape, keys};

use crate::lessons::Lessons;
use crate::{Cluster, aliases};

/// For each label: the zone of each of its values.
type ZoneLabels = BTreeMap<String, BTreeMap<String, String>>;

/// Whether the label's values are the zones' own names, so that it needs no node in each.
fn is_verbatim(zones: &BTreeMap<String, String>) -> bool {
    zones.iter().all(|(value, zone)| value == zone)
}

pub(super) fn learn(cluster: &Cluster, known: &Lessons) -> ZoneLabels {
    let of_drivers: BTreeSet<&str> = cluster.csi_nodes.values().flat_map(|node| node.topology_keys()).collect();
    let is_candidate = |key: &str| of_drivers.contains(key) || key.starts_with("topology.") && key.contains("zone");
    let mut seen = BTreeSet::new();
    for node in cluster.nodes.values() {
        let Some(zone) = aliases::label(&node.meta.labels, keys::ZONE) else { continue };
        let labels =
            node.meta.labels.iter().filter(|(key, _)| is_candidate(key) && aliases::canonical(key) != keys::ZONE);
        seen.extend(labels.map(|(key, value)| (key, value, zone)));
    }
    let (mut labels, seen) = (known.zone_labels.clone(), Vec::from_iter(seen));
    for rows in seen.chunk_by(|a, b| a.0 == b.0) {
        let (key, mut zones) = (rows[0].0, labels.remove(rows[0].0).unwrap_or_default());
        zones.extend(rows.iter().map(|(_, value, zone)| ((*value).clone(), (*zone).to_owned())));
        let is_one_to_one =
            rows.is_sorted_by(|a, b| a.1 < b.1) && zones.values().collect::<BTreeSet<_>>().len() == zones.len();
        if is_one_to_one && (is_verbatim(&zones) || key.contains("zone")) {
            labels.insert(key.clone(), zones);
        }
    }
    labels
}

pub(super) fn rename(labels: &ZoneLabels, shape: &mut Shape) {
    for requirement in shape.node_rules.iter_mut().flat_map(|rule| &mut rule.terms).flatten() {
        let Some(zones) = labels.get(&requirement.key).filter(|_| requirement.operator.ends_with("In")) else {
            continue;
        };
        let zone = |value: &String| zones.get(value).or(is_verbatim(zones).then_some(value)).cloned();
        if let Some(values) = requirement.values.iter().map(zone).collect() {
            (requirement.key, requirement.values) = (keys::ZONE.to_owned(), values);
        }
    }
    for rule in shape.topology.iter_mut().filter(|rule| labels.contains_key(&rule.key)) {
        keys::ZONE.clone_into(&mut rule.key);
    }
}
