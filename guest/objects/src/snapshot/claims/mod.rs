//! Resource claims as a planner can pack them: as requests for resources that count devices, and rules on labels that
//! say which devices a node has. `uses` reads the pods, `inventory` the nodes and types, and `lanes` finds the counts.

mod inventory;
mod lanes;
mod measure;
mod uses;

use std::sync::Arc;

use bayplan_contract::internal::set_amount;
use bayplan_contract::words::{source, topology};
use bayplan_contract::{
    NodeRule, Pairs, Requirement, Resources, Snapshot, TopologyRule, add_resources, amount, keys, set_pair,
};

use super::Sources;
use super::node_rules::terms;
use crate::warning::Absences;
use crate::{Lessons, Pod};
use inventory::{Inventory, Kinds};
use lanes::{Claimant, Lanes};
use uses::Part;
pub(super) use uses::Uses;

/// The weight of the preference for the first option that can be bought.
const FIRST_OPTION_WEIGHT: u32 = 100;

impl<'a> Sources<'a> {
    /// Adds the devices to the nodes, types and pools, and each group's claims to its shape. `of_groups` has the
    /// index of each group's use.
    pub(super) fn count_devices(
        &self,
        (uses, of_groups): (&Uses<'a>, &[Option<usize>]),
        pods: &[&'a Arc<Pod>],
        lessons: &Lessons,
        snapshot: &mut Snapshot,
        absences: &mut Absences,
    ) {
        let backed = self.backed_resources(snapshot);
        if uses.all.is_empty() && backed.is_empty() {
            return;
        }
        let wishes = uses.wishes(self.cluster, absences);
        let asks = wishes.values().flatten().flatten().flatten().chain(backed.iter().map(|(_, ask)| ask));
        let (taken, asks) = (self.cluster.taken(), Vec::from_iter(asks));
        let inventory = Inventory::new(self, &asks, &taken, lessons, snapshot);
        let mut claimants = Vec::from_iter(uses.claims().map(|claims| Claimant { claims, is_waiting: false }));
        let waiting = snapshot.pods.iter().filter(|pod| pod.node.is_none());
        waiting.filter_map(|pod| of_groups[pod.group as usize]).for_each(|used| claimants[used].is_waiting = true);
        let lanes = Lanes::new(&inventory, &wishes, &claimants, &backed);
        let mut needs = vec![Resources::new(); snapshot.groups.len()];
        for ((group, used), need) in snapshot.groups.iter_mut().zip(of_groups).zip(&mut needs) {
            let backed = backed.iter().map(|(name, _)| (name.clone(), amount(&group.shape.requests, name)));
            add_resources(need, &Vec::from_iter(backed), 1);
            for (name, part) in used.iter().flat_map(|&used| &uses.all[used]) {
                let (shape, title) = (&mut group.shape, format!("{} {name}", source::RESOURCE_CLAIM));
                let rule = |terms, weight| NodeRule { source: title.clone(), terms, weight };
                let has = |key: &String| {
                    vec![vec![Requirement { key: key.clone(), operator: "Exists".into(), values: Vec::new() }]]
                };
                let obstacle = match part {
                    Part::Obstacle(why) => Some(why),
                    Part::Pinned(pin) => {
                        shape.node_rules.push(rule(pin.map_or(vec![vec![]], |it| terms(&it.terms)), 0));
                        None
                    }
                    Part::Wanted { spec, sharers, carries } => {
                        let demand = &lanes.demands[spec];
                        if let Ok(demand) = demand {
                            shape.node_rules.extend(demand.labels.iter().map(|key| rule(has(key), 0)));
                            shape
                                .node_rules
                                .extend(demand.preferred.iter().map(|key| rule(has(key), FIRST_OPTION_WEIGHT)));
                            add_resources(&mut shape.requests, &demand.need, i64::from(*carries));
                            add_resources(need, &demand.need, i64::from(*carries));
                        }
                        if let Some(selector) = *sharers {
                            let (kind, key) = (topology::AFFINITY.to_owned(), keys::HOSTNAME.to_owned());
                            shape.topology.push(TopologyRule { kind, key, selector, ..TopologyRule::default() });
                            group.selected_by.push(selector);
                            // The devices stay where they are until the last of the pods has gone.
                            group.protected.get_or_insert_with(|| format!("shares its {title} with other pods"));
                        }
                        demand.as_ref().err()
                    }
                };
                if let Some(phrase) = obstacle.map(|why| format!("{title}, {why}")).filter(|_| !group.node_bound) {
                    group.protected.get_or_insert_with(|| format!("has {phrase}"));
                    shape.unmodelled.push(phrase);
                }
            }
            group.shape.requests.retain(|(_, amount)| *amount > 0);
            group.selected_by.sort_unstable();
        }
        // A node offers what is free, and what its pods are counted as needing: so the rest is exactly what is free.
        let mut held = vec![Resources::new(); snapshot.nodes.len()];
        for (pod, record) in pods.iter().zip(&snapshot.pods) {
            if let Some(node) = record.node.filter(|_| taken.counts(pod)) {
                add_resources(&mut held[node as usize], &needs[record.group as usize], 1);
            }
        }
        for ((node, stock), held) in snapshot.nodes.iter_mut().zip(&inventory.nodes).zip(held) {
            if !stock.all.is_empty() {
                let mut offered = lanes.offered(&stock.all, &stock.free);
                offered.iter_mut().for_each(|(name, count)| *count += amount(&held, name));
                equip((&mut node.allocatable, &mut node.labels), (offered, lanes.labels(&stock.all)));
            }
        }
        teach(&inventory, &lanes, snapshot);
    }

    /// The resources that pods request in their containers and that a DeviceClass backs, the newest if there are several.
    fn backed_resources(&self, snapshot: &Snapshot) -> Vec<(String, crate::devices::Ask<'a>)> {
        let mut classes = Vec::from_iter(self.cluster.device_classes.values());
        classes.sort_by_key(|class| std::cmp::Reverse(class.meta.created_at));
        let mut backed = Vec::<(String, _)>::new();
        for class in classes {
            for name in class.resource_names() {
                let is_requested = snapshot.groups.iter().any(|group| amount(&group.shape.requests, &name) > 0);
                if is_requested && backed.iter().all(|(other, _)| *other != name) {
                    backed.push((name, crate::devices::Ask::of_class(class)));
                }
            }
        }
        backed
    }
}

/// What a device plugin reports outranks what slices would give the same resource.
fn equip((allocatable, labels): (&mut Resources, &mut Pairs), (offered, marks): (Resources, Pairs)) {
    for (name, count) in offered {
        (amount(allocatable, &name) == 0 && count > 0).then(|| set_amount(allocatable, &name, count));
    }
    marks.iter().for_each(|(key, value)| set_pair(labels, key, value));
}

/// A type of which some pool's nodes have shown their devices is described pool by pool.
fn teach(inventory: &Inventory, lanes: &Lanes, snapshot: &mut Snapshot) {
    let described = |kinds: &Kinds| (lanes.offered(kinds, kinds), lanes.labels(kinds));
    for (index, (listed, kinds)) in snapshot.instance_types.iter_mut().zip(&inventory.types).enumerate() {
        if !inventory.learnt.keys().any(|(of, _)| *of == index) {
            if !kinds.is_empty() {
                equip((&mut listed.allocatable, &mut listed.labels), described(kinds));
            }
            continue;
        }
        for (number, pool) in snapshot.pools.iter_mut().enumerate() {
            let (mut offered, labels) = described(inventory.learnt.get(&(index, number)).unwrap_or(kinds));
            offered.retain(|(name, count)| *count > 0 && amount(&listed.allocatable, name) == 0);
            pool.set_learnt(&listed.name, None, &offered, &labels);
        }
    }
}
