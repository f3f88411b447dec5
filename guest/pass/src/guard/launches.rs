//! Whether a node may be bought.

use std::iter;

use bayplan_contract::internal::{bulk, count_node, exceeded_limit, is_expendable};
use bayplan_contract::{
    Choice, Launch, Move, OfferedLabels, Pool, Resources, Shape, add_resources, amount, format_amount, keys, lookup,
};
use rustc_hash::FxHashSet;

use super::placements::lack;
use super::refusal::{Checked, refuse};
use super::usage::Usage;

impl<'a> Usage<'a> {
    /// Checks and enters one launch of `step`. `leader` is the shape of a slice's leader pod.
    pub(super) fn launch(&mut self, step: &Move, launch: &'a Launch, leader: Option<&Shape>) -> Checked {
        let (pool_index, pool) = self.open_pool(launch)?;
        check_labels(pool, launch, leader)?;
        let offers: Vec<_> = choices(launch).map(|choice| self.offer(launch, choice)).collect::<Checked<_>>()?;
        check_min_values(pool, &offers)?;

        if launch.pods.is_empty() && leader.is_none() {
            let entry = self.pools.edit(pool_index);
            let nodes = amount(&entry.settled, keys::NODES);
            if !pool.may_buy_empty(nodes, entry.spare) {
                refuse!(Unjustified, "no pod needs the launch of {}", launch.choice.instance_type);
            }
            entry.spare += i64::from(nodes >= pool.least_nodes().into());
        }
        self.take_from_stock(&offers)?;
        let may_buy = |id: &u32| self.pod(*id).is_ok_and(|(pod, it)| pod.node.is_some() || it.buys_nothing().is_none());
        let is_required = amount(&self.pools[pool_index].settled, keys::NODES) < pool.least_nodes().into();
        if !launch.pods.is_empty() && !is_required && launch.pods.iter().all(|id| self.pod(*id).is_ok() && !may_buy(id))
        {
            refuse!(
                Unjustified,
                "the pods for the launch of {} may only use room that is there",
                launch.choice.instance_type
            );
        }
        for &id in &launch.pods {
            self.claim(id)?;
            if self.pod(id)?.1.node_bound {
                refuse!(Unjustified, "a DaemonSet or static pod does not justify a launch");
            }
        }

        let needed = self.requests(launch.pods.iter().copied());
        for (rank, offer) in offers.iter().enumerate() {
            let instance_type = offer.labels.instance_type;
            let role = if rank == 0 { "a new" } else { "the alternative" };
            if let Some(lack) = lack(&needed, self.daemon_overhead(launch, offer), &offer.labels.allocatable()) {
                refuse!(Capacity, "the pods for {role} {} {lack} after DaemonSets", instance_type.name);
            }
            let label =
                |key: &str| offer.labels.get(key).or(matches!(key, keys::HOSTNAME | keys::NODE_NAME).then_some("new"));
            if let Some(group) = self.moved_groups(&launch.pods).find(|it| !it.shape.may_run_on(label, &pool.taints)) {
                let (namespace, kind) = (&group.namespace, &instance_type.name);
                refuse!(
                    Requirements,
                    "a pod in {namespace} is moved to {role} {kind}, whose labels or taints keep it off"
                );
            }
            // A replacement may stand beside the nodes that it replaces for a while.
            let entry = &self.pools[pool_index];
            let usage = if step.removals.is_empty() { &entry.peak } else { &entry.settled };
            if let Some((name, total, limit)) = exceeded_limit(&pool.limits, usage, &instance_type.capacity) {
                let (total, limit) = (format_amount(name, total), format_amount(name, limit));
                let (kind, pool) = (&instance_type.name, &pool.name);
                refuse!(Limit, "{role} {kind} would take pool {pool} to {total} {name}, over its limit of {limit}");
            }
        }

        let (entry, capacity) = (self.pools.edit(pool_index), &offers[0].labels.instance_type.capacity);
        count_node(&mut entry.peak, capacity, 1);
        count_node(&mut entry.settled, capacity, 1);
        Ok(())
    }

    /// Takes one of the first offer's count. The controller counts again before it falls back on another.
    fn take_from_stock(&mut self, offers: &[Candidate<'_>]) -> Checked {
        let (_, instance_type, offering) = offers[0].indexes;
        let Some(&stock) = self.stock_indexes.get(&(instance_type, offering)) else { return Ok(()) };
        let OfferedLabels { instance_type, offering, .. } = offers[0].labels;
        self.stocks.edit(stock).left -= 1;
        if self.stocks[stock].left < 0 {
            let (count, kind) = (instance_type.count(offering).unwrap_or(0), &offering.capacity_type);
            refuse!(Limit, "all {count} {kind} {} in zone {} are in use", instance_type.name, offering.zone);
        }
        Ok(())
    }

    fn open_pool(&self, launch: &Launch) -> Checked<(usize, &'a Pool)> {
        let Some(&index) = self.pool_indexes.get(launch.pool.as_str()) else {
            refuse!(Unknown, "there is no pool {:?}", launch.pool)
        };
        let pool = &self.snapshot.pools[index];
        if let Some(why) = &pool.closed {
            refuse!(Unavailable, "pool {} may launch nothing: it {why}", pool.name);
        }
        Ok((index, pool))
    }

    /// What `choice` names, if the launch's pool may buy it now.
    pub(super) fn offer(&self, launch: &'a Launch, choice: &Choice) -> Checked<Candidate<'a>> {
        let (pool_index, pool) = self.open_pool(launch)?;
        let Choice { instance_type: name, zone, capacity_type } = choice;
        let Some(&type_index) = self.type_indexes.get(name.as_str()) else {
            refuse!(Unknown, "there is no instance type {name:?}")
        };
        let instance_type = &self.snapshot.instance_types[type_index];
        let mut offerings = instance_type.offerings.iter().enumerate();
        let Some((offering_index, offering)) =
            offerings.find(|(_, each)| each.zone == *zone && each.capacity_type == *capacity_type)
        else {
            refuse!(Unknown, "{name} has no {capacity_type:?} offering in zone {zone:?}")
        };
        if !offering.available {
            refuse!(Unavailable, "{name} is out of stock as {capacity_type} in zone {zone}");
        }
        let labels = OfferedLabels { pool, instance_type, offering, extra: &launch.labels };
        if let Some(unmet) = labels.unmet_requirement() {
            let pool = &pool.name;
            refuse!(Requirements, "pool {pool} requires {unmet}, which {capacity_type} {name} in {zone} does not meet");
        }
        Ok(Candidate { labels, indexes: (pool_index, type_index, offering_index) })
    }

    /// What the DaemonSets are sure to take of such a node, the smallest first. One that does not fit takes nothing.
    fn daemon_overhead(&mut self, launch: &'a Launch, offer: &Candidate<'a>) -> &Resources {
        let Candidate { labels, indexes: (pool, instance_type, offering) } = *offer;
        self.daemon_overheads.entry((pool, instance_type, offering, &launch.labels)).or_insert_with(|| {
            let (mut total, allocatable, taints) = (Resources::new(), labels.allocatable(), &labels.pool.taints);
            // A policy need not know of labels that come after boot.
            let is_sure = |shape: &&Shape| {
                !is_expendable(shape.priority)
                    && shape.may_run_on(|key| labels.get(key), taints)
                    && shape.may_run_on(|key| labels.at_launch(key), taints)
            };
            let mut shapes = Vec::from_iter(self.snapshot.daemon_sets.iter().map(|each| &each.shape).filter(is_sure));
            shapes.sort_by_key(|shape| bulk(&shape.requests));
            for shape in shapes {
                if lack(&shape.requests, &total, &allocatable).is_none() {
                    add_resources(&mut total, &shape.requests, 1);
                }
            }
            total
        })
    }
}

/// A choice that exists, is in stock and meets its pool's requirements.
pub(super) struct Candidate<'a> {
    pub(super) labels: OfferedLabels<'a>,
    /// Of the pool, the instance type and the offering.
    indexes: (usize, usize, usize),
}

/// The launch's own choice, then its alternatives.
pub(super) fn choices(launch: &Launch) -> impl Iterator<Item = &Choice> {
    iter::once(&launch.choice).chain(&launch.alternatives)
}

/// A policy picks among the labels that the pool or a slice's leader lists, and invents none.
fn check_labels(pool: &Pool, launch: &Launch, leader: Option<&Shape>) -> Checked {
    if !launch.labels.is_sorted_by(|(before, _), (after, _)| before < after) {
        refuse!(Requirements, "a launch's labels must be sorted by key, each key once");
    }
    for (key, values) in &pool.label_choices {
        if !lookup(&launch.labels, key).is_some_and(|value| values.iter().any(|listed| listed == value)) {
            refuse!(Requirements, "pool {} needs the label {key} set to one of [{}]", pool.name, values.join(", "));
        }
    }
    for (key, value) in &launch.labels {
        let chosen = pool.label_choices.iter().any(|(listed, _)| listed == key);
        if !chosen && !leader.is_some_and(|leader| selects(leader, key, value)) {
            refuse!(Requirements, "pool {} does not offer the label {key:?} with the value {value:?}", pool.name);
        }
    }
    Ok(())
}

fn selects(shape: &Shape, key: &str, value: &str) -> bool {
    let mut requirements = shape.node_rules.iter().flat_map(|rule| &rule.terms).flatten();
    requirements.any(|each| each.key == key && each.operator == "In" && each.admits(Some(value)))
}

fn check_min_values(pool: &Pool, offers: &[Candidate<'_>]) -> Checked {
    for (key, wanted) in &pool.min_values {
        let found = offers.iter().filter_map(|offer| offer.labels.get(key)).collect::<FxHashSet<_>>().len();
        if found < *wanted as usize {
            let pool = &pool.name;
            refuse!(Requirements, "pool {pool} needs {wanted} values of {key} (minValues), and the launch has {found}");
        }
    }
    Ok(())
}
