//! A slow, plain statement of the scheduler's filters, which shares no code with the planner.

use bayplan_contract::{Node, Pod, Resources, Snapshot, TopologyRule, add_resources, keys, shortfall};

/// Why the scheduler would refuse to bind the pod `id` where it is, given all the other bound pods.
pub(crate) fn refusal(cluster: &Snapshot, id: usize) -> Option<String> {
    let group = |pod: &Pod| &cluster.groups[pod.group as usize];
    let (own, node) = (group(&cluster.pods[id]), &cluster.nodes[cluster.pods[id].node? as usize]);
    let bound = cluster.pods.iter().enumerate().filter(|(other, _)| *other != id);
    let others: Vec<(&Pod, &Node)> =
        bound.filter_map(|(_, pod)| Some((pod, &cluster.nodes[pod.node? as usize]))).collect();
    let neighbours = || others.iter().filter(|(_, at)| at.name == node.name).map(|(pod, _)| &group(pod).shape);

    let daemons = cluster
        .daemon_sets
        .iter()
        .map(|daemon| &daemon.shape)
        .filter(|shape| shape.may_run_on(|key| node.label(key), &node.taints));
    let mut requested = Resources::new();
    neighbours().chain(daemons).chain([&own.shape]).for_each(|shape| add_resources(&mut requested, &shape.requests, 1));
    if let Some(short) = shortfall(&requested, &node.allocatable) {
        return Some(format!("over capacity: {short:?}"));
    }
    if !own.shape.may_run_on(|key| node.label(key), &node.taints) {
        return Some("labels or taints".into());
    }
    if neighbours()
        .flat_map(|shape| &shape.host_ports)
        .any(|held| own.shape.host_ports.iter().any(|port| port.conflicts_with(held)))
    {
        return Some("host port".into());
    }
    let counted = |rule: &TopologyRule| {
        others.iter().filter(|(pod, _)| group(pod).selected_by.contains(&rule.selector)).collect::<Vec<_>>()
    };
    let near = |rule: &TopologyRule, place: &Node| {
        counted(rule).iter().filter(|(_, at)| at.label(&rule.key) == place.label(&rule.key)).count()
    };
    let broken = own.shape.topology.iter().filter(|rule| rule.weight == 0).find(|rule| match rule.kind.as_str() {
        "anti-affinity" => near(rule, node) > 0,
        "affinity" => near(rule, node) == 0 && !(own.selected_by.contains(&rule.selector) && counted(rule).is_empty()),
        _ => {
            let eligible = |each: &&Node| {
                // Pods go to the nodes that were there before any new one comes.
                let is_there = rule.key != keys::HOSTNAME || node.pool.is_some() || each.pool.is_none();
                is_there
                    && own.shape.may_run_on(|key| each.label(key), if rule.honor_taints { &each.taints } else { &[] })
            };
            let least = cluster.nodes.iter().filter(eligible).map(|each| near(rule, each)).min().unwrap_or(0);
            near(rule, node) + 1 - least > rule.max_skew as usize
        }
    });
    broken.map(|rule| format!("{} on {}", rule.kind, rule.key))
}
