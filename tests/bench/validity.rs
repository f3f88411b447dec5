//! Checks a plan against its input, trusting neither the planner nor the guard.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::problem::{Amounts, HOSTNAME, Object, PodSpec, Pool, Problem, Term, ZONE};

/// What Bayplan and the peer both print.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Plan {
    pub(crate) launches: Vec<Launch>,
    placements: Vec<Placement>,
    pub(crate) removals: Vec<Removal>,
    pub(crate) hourly_cost: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Launch {
    name: String,
    pool: String,
    instance_type: String,
    zone: String,
    capacity_type: String,
    pods: Vec<String>,
    #[serde(default)]
    alternatives: Vec<Alternative>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Alternative {
    instance_type: String,
}

#[derive(Deserialize)]
struct Placement {
    node: String,
    pods: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct Removal {
    node: String,
}

type Pod = Object<PodSpec>;

/// A node of the cluster that the plan leads to.
struct Host<'a> {
    zone: &'a str,
    pool: Option<&'a Pool>,
    /// The room of its type, and of each alternative.
    rooms: Vec<Amounts>,
    pods: Vec<&'a Pod>,
}

/// Fails if a pod is lost or doubled, a price is wrong, a node is overfull or a taint is ignored.
/// Otherwise returns the first spread or affinity rule that is broken, if any is.
pub(crate) fn broken_rule(problem: &Problem, plan: &Plan) -> Result<Option<String>> {
    let mut hosts = hosts(problem, plan)?;
    let launched = plan.launches.iter().map(|launch| (&launch.name, &launch.pods));
    let mut planned = BTreeMap::new();
    for (host, pods) in launched.chain(plan.placements.iter().map(|each| (&each.node, &each.pods))) {
        for pod in pods {
            ensure!(problem.pods.contains_key(pod), "{pod} is not in the input");
            ensure!(planned.insert(pod, host).is_none(), "{pod} is planned twice");
        }
    }
    for (name, pod) in &problem.pods {
        let staying = pod.spec.node_name.as_ref().filter(|node| hosts.contains_key(node.as_str()));
        ensure!(staying.is_none() || !planned.contains_key(name), "{name} is moved off a node that stays");
        match staying.or(planned.get(name).copied()).and_then(|host| hosts.get_mut(host.as_str())) {
            Some(host) => host.pods.push(pod),
            None => ensure!(pod.is_daemon(), "{name} ends up on no node"),
        }
    }

    for (name, Host { pool, rooms, pods, .. }) in &hosts {
        let left = |room: &Amounts| pods.iter().fold(*room, |room, pod| room.less(pod.spec.needs()));
        ensure!(rooms.iter().all(|room| left(room).holds(Amounts::default())), "{name} or an alternative is overfull");
        let tolerated = pool.is_none_or(|pool| pods.iter().all(|pod| pool.admits(&pod.spec)));
        ensure!(tolerated, "{name} has a taint that one of its pods does not tolerate");
    }
    Ok(check_topology(problem, &hosts).err().map(|fault| fault.to_string()))
}

fn hosts<'a>(problem: &'a Problem, plan: &'a Plan) -> Result<BTreeMap<&'a str, Host<'a>>> {
    let mut hosts = BTreeMap::new();
    for (name, node) in &problem.nodes {
        let label = |key| node.metadata.labels.get(key).map_or("", String::as_str);
        let pool = problem.pools.get(label("bayplan.dev/pool"));
        let host = Host { zone: label(ZONE), pool, rooms: vec![node.status.allocatable], pods: Vec::new() };
        hosts.insert(name.as_str(), host);
    }
    for Removal { node } in &plan.removals {
        hosts.remove(node.as_str()).with_context(|| format!("{node} is removed, but is not there"))?;
    }

    let mut cost = 0.0;
    for launch in &plan.launches {
        let name = launch.name.as_str();
        let pool = problem.pools.get(&launch.pool).with_context(|| format!("{name} is of no known pool"))?;
        let offered = |type_name: &String| {
            let found = problem.types.get(type_name).filter(|each| pool.offers(&each.metadata.labels));
            found.map(|each| &each.spec).with_context(|| format!("the pool of {name} does not offer {type_name}"))
        };
        let mut offerings = offered(&launch.instance_type)?.offerings.iter();
        let offering = offerings.find(|each| each.zone == launch.zone && each.capacity_type == launch.capacity_type);
        cost += offering.with_context(|| format!("{name} is of no known offering"))?.price;

        let types = launch.alternatives.iter().map(|each| &each.instance_type).chain([&launch.instance_type]);
        let rooms = types.map(|type_name| Ok(problem.room(offered(type_name)?))).collect::<Result<_>>()?;
        let host = Host { zone: &launch.zone, pool: Some(pool), rooms, pods: Vec::new() };
        ensure!(hosts.insert(name, host).is_none(), "two nodes are called {name}");
    }
    ensure!((cost - plan.hourly_cost).abs() < 0.01, "the launches cost {cost}, not {}", plan.hourly_cost);
    Ok(hosts)
}

fn check_topology(problem: &Problem, hosts: &BTreeMap<&str, Host<'_>>) -> Result<()> {
    let mut apps = BTreeMap::<&str, Vec<(&Pod, &str, &str)>>::new();
    for (name, host) in hosts {
        for pod in &host.pods {
            apps.entry(pod.app().unwrap_or_default()).or_default().push((pod, name, host.zone));
        }
    }
    let offerings = problem.types.values().flat_map(|each| &each.spec.offerings);
    let zones = offerings.map(|offering| &offering.zone).collect::<BTreeSet<_>>().len();

    for (app, members) in apps {
        let counts = |term: &Term| {
            let mut counts = BTreeMap::<&str, usize>::new();
            for &(_, host, zone) in &members {
                *counts.entry(if term.topology_key == HOSTNAME { host } else { zone }).or_default() += 1;
            }
            counts.into_values().collect::<Vec<_>>()
        };
        let rules = |of: fn(&PodSpec) -> &Vec<Term>| -> BTreeSet<&Term> {
            members.iter().flat_map(|(pod, ..)| of(&pod.spec)).collect()
        };
        for term in rules(|spec| &spec.affinity.pod_anti_affinity.required) {
            ensure!(counts(term).len() == members.len(), "two pods of {app} share a {}", term.topology_key);
        }
        for term in rules(|spec| &spec.affinity.pod_affinity.required) {
            ensure!(counts(term).len() == 1, "the pods of {app} are not in one {}", term.topology_key);
        }
        // Pods that were already running may be skewed through no fault of the plan.
        if members.iter().any(|(pod, ..)| pod.spec.node_name.is_some()) {
            continue;
        }
        for term in rules(|spec| &spec.topology_spread_constraints) {
            let mut counts = counts(term);
            let domains = if term.topology_key == HOSTNAME { hosts.len() } else { zones };
            counts.extend((counts.len() < domains).then_some(0));
            let skew = counts.iter().max().unwrap_or(&0) - counts.iter().min().unwrap_or(&0);
            ensure!(skew <= term.max_skew, "{app} has a skew of {skew} over {}", term.topology_key);
        }
    }
    Ok(())
}
