//! The long answer to "why?" for one pod.

use std::collections::BTreeSet;

use bayplan_contract::{ANY_TYPE, Gang, Offering, amount, format_amount, keys, offered};

use super::alternatives::{ReplacementCriteria, commitment, offers_for_arrivals};
use super::fleet::Fleet;
use super::influence::passed_over;
use super::model::World;
use super::phrases::{counted, quantity};
use super::rejections::{Rejections, describe_obstacle};
use super::terms::Terms;
use crate::Offer;

/// How many existing nodes are named when saying why none takes a pod.
const NODES_NAMED: usize = 5;
const LESSONS_NAMED: usize = 12;

/// `noted` is the reason that the pod was given if it got no node.
pub(super) fn pod(fleet: &Fleet<'_, '_>, id: u32, noted: Option<&str>) -> Vec<String> {
    let world = fleet.world;
    let Some(pod) = world.snapshot.pods.get(id as usize) else { return Vec::new() };
    let group = pod.group as usize;
    let requests = world.group(group).shape.requests.iter().filter(|(name, amount)| name != keys::PODS && *amount > 0);
    let requests: Vec<String> = requests.map(|(name, amount)| quantity(name, *amount)).collect();
    let mut lines =
        vec![format!("It requests {}.", if requests.is_empty() { "nothing".into() } else { requests.join(", ") })];
    lines.extend(world.group(group).gang().map(|Gang { name, size, domain }| {
        let together = domain.map(|key| format!(", in one {key}")).unwrap_or_default();
        format!("It belongs to {name}, of which {size} pods get nodes together or none does{together}.")
    }));
    if let Some(node) = pod.node {
        lines.push(format!("It runs on {}.", world.snapshot.nodes[node as usize].name));
        lines.extend(
            world.group(group).protected.as_ref().map(|why| format!("It is never moved, as a pod that {why}.")),
        );
    }
    match fleet.hosts.iter().position(|host| host.arrivals.contains(&id)) {
        Some(host) if !fleet.is_planned(host) => {
            lines.push(format!("It goes to {}, which has room for it.", world.snapshot.nodes[host].name));
        }
        Some(host) => {
            lines.extend(stages(&Rejections::new(fleet, group)));
            lines.extend(lessons(world, group));
            lines.extend(choice(fleet, host));
        }
        None if pod.node.is_some() => {}
        None => {
            let rejections = Rejections::new(fleet, group).against_the_plan();
            let (reason, remedy) = rejections.verdict();
            if noted == Some(reason.as_str()) {
                lines.extend(existing_nodes(fleet, group));
                lines.extend(stages(&rejections));
                lines.extend(lessons(world, group));
                lines.extend([format!("It gets no node: {reason}."), format!("To fix that, {remedy}.")]);
            } else {
                lines.push(
                    noted.map_or("It goes to a host of its slice.".into(), |why| format!("It gets no node: {why}.")),
                );
            }
        }
    }
    lines
}

fn stages(rejections: &Rejections<'_, '_, '_>) -> Vec<String> {
    let stages = rejections.stages.iter().filter(|stage| stage.removed > 0);
    let mut lines: Vec<String> =
        stages.map(|stage| format!("{} removed by {}.", counted(stage.removed, "type"), stage.rule)).collect();
    lines.push(format!("{} could hold it.", counted(rejections.types(), "type")));
    lines
}

/// What nodes have shown of the types in the pools whose taints the group tolerates.
fn lessons(world: &World<'_>, group: usize) -> Vec<String> {
    let shape = &world.group(group).shape;
    let is_asked = |name: &str| world.resources.binary_search(&name).is_ok();
    let mut lines = Vec::new();
    for pool in world.snapshot.pools.iter().filter(|pool| shape.untolerated(&pool.taints).is_none()) {
        let mut said = BTreeSet::new();
        for instance_type in &world.snapshot.instance_types {
            let Some(node) = pool.learnt_from(&instance_type.name) else { continue };
            let offer = Offer { pool, instance_type, offering: &Offering::default(), extra: &[] };
            let (listed, real) = (instance_type.listed_allocatable(), offer.allocatable());
            let changed = real.iter().filter(|(name, it)| is_asked(name) && *it != amount(&listed, name));
            let mut facts = Vec::from_iter(changed.map(|(name, it)| {
                format!("{}, not {}", quantity(name, *it), format_amount(name, amount(&listed, name)))
            }));
            facts.extend(pool.learnt_labels(&instance_type.name).map(|(key, value)| match value {
                "" if key.contains(' ') => format!("a {key}"),
                _ => format!("the label {key}={value}"),
            }));
            let (facts, kind) = (facts.join("; "), &instance_type.name);
            if !facts.is_empty() && said.insert((node, facts.clone())) {
                let is_for_all = pool.learnt_from(ANY_TYPE) == Some(node) && !pool.has_lesson_on(kind);
                let kind = if is_for_all { "node" } else { kind };
                lines.push(format!("Learnt from {node}: a new {kind} of pool {} has {facts}.", pool.name));
            }
        }
        let taken = pool.static_requests().filter(|(_, name, _)| *name != keys::PODS && is_asked(name));
        let taken = Vec::from_iter(taken.map(|(pod, name, amount)| format!("{pod} takes {}", quantity(name, amount))));
        lines.extend((!taken.is_empty()).then(|| {
            format!("Learnt from the nodes of pool {}: on each, the static pod {}.", pool.name, taken.join(" and "))
        }));
    }
    lines.truncate(LESSONS_NAMED);
    lines
}

fn offer(world: &World<'_>, offer: usize) -> String {
    let (labels, facts) = (&world.sites.offers[offer], &world.facts[offer]);
    let price = match labels.offering.price {
        _ if labels.offering.is_prepaid() => "no further cost".to_owned(),
        Some(price) => match world.ranker([offer].into_iter()) {
            Some(ranker) => format!("${price} an hour, which {ranker} as ${:.4}", facts.cost),
            None => format!("${price} an hour"),
        },
        None => format!("no known price, ranked as {:.4}", facts.cost),
    };
    let (name, pool) = (&labels.instance_type.name, &labels.pool.name);
    format!("{name} ({}, {}, pool {pool}) at {price}", labels.offering.zone, labels.offering.capacity_type)
}

fn choice(fleet: &Fleet<'_, '_>, host: usize) -> Vec<String> {
    let (world, chosen) = (fleet.world, fleet.hosts[host].site);
    let (offers, load) = (offers_for_arrivals(fleet, host), fleet.load(host));
    let holding = || offers.iter().filter(|&each| world.holds(each, &load));
    let pods = counted(fleet.hosts[host].arrivals.len(), "pod");
    let mut lines = vec![format!("It goes to a new {}, with {pods} in all.", offer(world, chosen))];
    lines.extend(
        ReplacementCriteria::of(fleet, host).daemon_in_the_way(fleet, host).map(|why| format!("A cheaper {why}.")),
    );
    lines.extend(passed_over(fleet, host).map(|why| format!("A {why}.")));
    let cheapest = holding().next().unwrap_or(chosen);
    lines.push(if let Some(name) = commitment(world, chosen) {
        format!("Its price counts against the commitment {name}, and adds to the bill only once that is used up.")
    } else if world.facts[cheapest].cost < world.facts[chosen].cost {
        let by = if fleet.limits.has_stock(cheapest, 1) {
            "pool weights, limits or minValues rule it out"
        } else {
            "its count is used up"
        };
        format!("{} is cheaper, but {by}.", offer(world, cheapest))
    } else {
        "No allowed type holds those pods for less.".into()
    });
    let runner_up = holding().find(|&each| {
        world.facts[each].instance_type != world.facts[chosen].instance_type
            && world.facts[each].cost >= world.facts[chosen].cost
    });
    lines.push(
        runner_up.map_or("There is no runner-up.".into(), |each| format!("The runner-up is {}.", offer(world, each))),
    );
    lines
}

fn existing_nodes(fleet: &Fleet<'_, '_>, group: usize) -> Vec<String> {
    let world = fleet.world;
    let (shape, terms) = (&world.group(group).shape, Terms::new(fleet, group, world.profile(group).hard()));
    let refusal = |host: usize| {
        let node = &world.snapshot.nodes[host];
        let unmet = shape.node_rules.iter().find(|rule| rule.weight == 0 && !rule.admits(|key| node.label(key)));
        let short = (0..world.resources.len()).find(|&lane| world.need(group)[lane] > fleet.free(host)[lane].max(0));
        let obstacle = terms.obstacle_on_host(fleet, host).or(terms.obstacle_in_region(fleet, fleet.hosts[host].site));
        let lacking = world.unobtainable(shape).map(|(name, _)| name);
        let why = match (shape.untolerated(&node.taints), unmet, short) {
            (Some(taint), ..) => format!("has the taint {taint}"),
            (_, Some(rule), _) => format!("fails its {}", rule.source),
            _ if lacking.is_some() => format!("has no {}", lacking.map_or("", |name| name)),
            (.., Some(lane)) if offered(&node.allocatable, world.resources[lane]) == 0 => {
                format!("has no {}", world.resources[lane])
            }
            (.., Some(lane)) => format!("has too little {} left", world.resources[lane]),
            _ if obstacle.is_some() => format!("is ruled out by {}", describe_obstacle(world, group, obstacle)),
            _ => match world.rules.refusing_on(group, host as u32).next() {
                Some((ruling, refusal)) => format!("is refused by the rule {}: {}", ruling.rule, refusal.reason),
                None => "is closed to it".into(),
            },
        };
        format!("{} {why}.", node.name)
    };
    let nodes = world.snapshot.nodes.len();
    let mut lines: Vec<String> = (0..nodes.min(NODES_NAMED)).map(refusal).collect();
    lines.extend(
        (nodes > NODES_NAMED)
            .then(|| format!("The other {} cannot take it either.", counted(nodes - NODES_NAMED, "node"))),
    );
    lines
}
