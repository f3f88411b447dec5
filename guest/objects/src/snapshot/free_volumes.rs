//! Volumes that were made by hand and wait for a claim, such as local disks.

use std::collections::BTreeMap;

use bayplan_contract::{Requirement, Snapshot, add_resources, keys};

use super::node_rules::{sorted, terms};
use crate::model::storage::{ClaimSpec, Volume};
use crate::{Cluster, Meta};

/// The host that alone can reach the volume.
fn host(volume: &Volume) -> Option<&str> {
    let [term] = &volume.spec.node_affinity.required.as_ref()?.terms[..] else { return None };
    let pin = term.match_expressions.iter().find(|each| each.key == keys::HOSTNAME && each.operator == "In")?;
    if let [host] = &pin.values[..] { Some(host) } else { None }
}

/// Where a free volume would serve the claim, and whether each such volume is on one node. None if there is none.
pub(super) fn places(
    cluster: &Cluster,
    class: &str,
    claim: &ClaimSpec,
    named: Option<&Meta>,
) -> Option<(Vec<Vec<Requirement>>, bool)> {
    let free = Vec::from_iter(cluster.volumes.values().filter(|volume| volume.could_serve(class, claim, named)));
    free.first()?;
    if let Some(hosts) = free.iter().map(|volume| host(volume).map(str::to_owned)).collect::<Option<Vec<_>>>() {
        let pin = Requirement { key: keys::HOSTNAME.to_owned(), operator: "In".to_owned(), values: sorted(hosts) };
        return Some((vec![vec![pin]], true));
    }
    let reach =
        |volume: &Volume| volume.spec.node_affinity.required.as_ref().map_or(vec![vec![]], |it| terms(&it.terms));
    Some((sorted(free.iter().flat_map(|volume| reach(volume))), false))
}

/// Has each node offer its free volumes as a resource, if a pod asks for any: each serves one claim.
pub(super) fn count(cluster: &Cluster, snapshot: &mut Snapshot) {
    let mut requests = snapshot.groups.iter().flat_map(|group| &group.shape.requests);
    if !requests.any(|(name, _)| name.starts_with(keys::LOCAL_VOLUMES)) {
        return;
    }
    let mut of_hosts = BTreeMap::<_, Vec<_>>::new();
    for (volume, host) in cluster.volumes.values().filter(|it| it.is_free()).filter_map(|it| Some((it, host(it)?))) {
        of_hosts.entry(host).or_default().push(([keys::LOCAL_VOLUMES, &volume.spec.storage_class_name].concat(), 1));
    }
    for node in &mut snapshot.nodes {
        let free = node.label(keys::HOSTNAME).and_then(|host| of_hosts.get(host));
        free.into_iter().for_each(|free| add_resources(&mut node.allocatable, free, 1));
    }
}
