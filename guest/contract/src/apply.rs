//! What a snapshot becomes once moves have been carried out.

use std::collections::BTreeMap;

use crate::words::phase;
use crate::{Choice, InstanceType, Launch, Move, Node, OfferedLabels, Offering, Snapshot, Timestamp, keys, set_pair};

impl Snapshot {
    /// The instance type and offering that `choice` names.
    pub fn offering(&self, choice: &Choice) -> Option<(&InstanceType, &Offering)> {
        let instance_type = self.instance_types.iter().find(|each| each.name == choice.instance_type)?;
        let mut offerings = instance_type.offerings.iter();
        let offering = offerings.find(|each| each.zone == choice.zone && each.capacity_type == choice.capacity_type)?;
        Some((instance_type, offering))
    }

    /// The running node that `launch` would become, or none if it names something unknown.
    #[doc(hidden)]
    pub fn launched_node(&self, launch: &Launch, name: &str, now: Timestamp) -> Option<Node> {
        let pool = self.pools.iter().find(|pool| pool.name == launch.pool)?;
        let (instance_type, offering) = self.offering(&launch.choice)?;
        let offer = OfferedLabels { pool, instance_type, offering, extra: &launch.labels };
        let mut labels = offer.to_pairs();
        set_pair(&mut labels, keys::HOSTNAME, name);
        let mut node = Node {
            name: name.to_owned(),
            labels,
            taints: pool.taints.clone(),
            capacity: offer.capacity().into_owned(),
            allocatable: offer.room().into_owned(),
            phase: phase::RUNNING.to_owned(),
            pool: Some(pool.name.clone()),
            price: offering.price,
            created_at: Some(now),
            ..Node::default()
        };
        node.set_commitment(instance_type.commitment(&offering.capacity_type));
        Some(node)
    }

    /// Carries out `moves` as if all went well: launches become running nodes named `POOL-N`, pods are
    /// bound where they were planned, and removed nodes go with whatever is left on them.
    ///
    /// Returns the id that each remaining pod had before. Budgets are left as they were.
    #[doc(hidden)]
    pub fn apply(&mut self, moves: &[Move], now: Timestamp) -> Vec<u32> {
        let mut indexes: BTreeMap<String, usize> =
            self.nodes.iter().enumerate().map(|(index, node)| (node.name.clone(), index)).collect();
        let mut serial = 0;
        let mut removed = Vec::new();
        for step in moves {
            for launch in &step.launches {
                let name = loop {
                    serial += 1;
                    let name = format!("{}-{serial}", launch.pool);
                    if !indexes.contains_key(&name) {
                        break name;
                    }
                };
                if let Some(node) = self.launched_node(launch, &name, now) {
                    self.bind(&launch.pods, self.nodes.len());
                    indexes.insert(name, self.nodes.len());
                    self.nodes.push(Node { slice: step.slice.clone(), ..node });
                }
            }
            for placement in &step.placements {
                if let Some(&node) = indexes.get(&placement.node) {
                    self.bind(&placement.pods, node);
                }
            }
            removed.extend(step.removals.iter().filter_map(|removal| indexes.get(&removal.node).copied()));
        }
        self.drop_nodes(&removed)
    }

    fn bind(&mut self, pods: &[u32], node: usize) {
        for &id in pods {
            if let Some(pod) = self.pods.get_mut(id as usize) {
                (pod.node, pod.nominated, pod.evicted_at, pod.ready) = (Some(node as u32), None, None, true);
            }
        }
    }

    fn drop_nodes(&mut self, removed: &[usize]) -> Vec<u32> {
        let mut moved_to: Vec<Option<u32>> = vec![Some(0); self.nodes.len()];
        removed.iter().for_each(|&node| moved_to[node] = None);
        moved_to.iter_mut().flatten().zip(0..).for_each(|(slot, index)| *slot = index);
        let mut fates = moved_to.iter();
        self.nodes.retain(|_| fates.next().is_some_and(Option::is_some));

        let follow = |node: u32| moved_to.get(node as usize).copied().flatten();
        let (mut former_ids, mut id) = (Vec::with_capacity(self.pods.len()), 0);
        self.pods.retain_mut(|pod| {
            let stays = pod.node.is_none_or(|node| follow(node).is_some());
            (pod.node, pod.nominated) = (pod.node.and_then(follow), pod.nominated.and_then(follow));
            former_ids.extend(stays.then_some(id));
            id += 1;
            stays
        });
        self.explain_pods.clear();
        former_ids
    }
}
