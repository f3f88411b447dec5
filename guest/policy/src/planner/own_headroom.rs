//! The headroom that a policy or a rule asks for. The host has no pods for it, so they are added for the pass alone.

use bayplan_contract::internal::set_amount;
use bayplan_contract::words::{phase, source};
use bayplan_contract::{
    Decisions, Move, NodeRule, Pod, PodGroup, Pool, Requirement, Resources, Shape, Snapshot, Taint, Toleration, keys,
};

use crate::Headroom;

const MOST_PODS: u32 = 10_000;

/// Where, who asks, and for what.
type Asked<'a> = (&'a Pool, String, Headroom);

/// The snapshot with stand-ins after its own pods. One shape to a pool, so that first fit finds their room again.
pub(super) fn add(snapshot: &Snapshot, asked: &[Asked<'_>]) -> Snapshot {
    let mut extended = snapshot.clone();
    for (pool, by, headroom) in asked {
        let mut requests = Resources::new();
        headroom.requests.iter().for_each(|(name, amount)| set_amount(&mut requests, name, *amount));
        set_amount(&mut requests, keys::PODS, 1);
        let in_pool = Requirement { key: keys::POOL.into(), operator: "In".into(), values: vec![pool.name.clone()] };
        let tolerate =
            |Taint { key, value, effect, .. }: Taint| Toleration { key, value, effect, ..Default::default() };
        let shape = Shape {
            requests,
            node_rules: vec![NodeRule { source: source::NODE_SELECTOR.into(), terms: vec![vec![in_pool]], weight: 0 }],
            tolerations: pool.taints.iter().cloned().map(tolerate).collect(),
            ..Shape::default()
        };
        let (mut group, pod) =
            (PodGroup { shape, ..PodGroup::default() }, Pod { group: extended.groups.len() as u32, ..Pod::default() });
        group.set_stand_in(&format!("{by}'s headroom in pool {}", pool.name), true);
        extended.groups.push(group);
        extended.pods.extend((0..headroom.pods.min(MOST_PODS)).map(|_| pod));
    }
    extended
}

/// Takes the stand-ins out of `decisions` again, and with them the launches that their pools do not allow.
pub(super) fn remove(snapshot: &Snapshot, extended: &Snapshot, asked: &[Asked<'_>], decisions: &mut Decisions) {
    let (is_real, mut notices) = (|id: &u32| (*id as usize) < snapshot.pods.len(), Vec::new());
    for note in &mut decisions.unplaced {
        let unmet = note.pods.iter().find(|id| !is_real(id)).map(|id| extended.pods[*id as usize].group as usize);
        let owner = unmet.and_then(|group| extended.groups[group].stands_in_for());
        notices.extend(owner.map(|owner| format!("{owner} lacks room: {}", note.reason)));
        note.pods.retain(is_real);
    }
    let mut sizes = Sizes::new(snapshot);
    decisions.moves.retain_mut(|step| {
        step.launches.iter_mut().for_each(|launch| launch.pods.retain(is_real));
        step.placements.iter_mut().for_each(|placement| placement.pods.retain(is_real));
        let full = sizes.enter(step).err();
        notices.extend(asked.iter().find(|(pool, ..)| full == Some(&pool.name)).map(|(pool, by, _)| {
            format!("{by} asks for more headroom than the maxSpareNodes of pool {} hold", pool.name)
        }));
        full.is_none()
    });
    notices.dedup();
    notices.iter().for_each(|notice| decisions.add_notice(notice));
}

struct Sizes<'a> {
    snapshot: &'a Snapshot,
    is_spare: Vec<bool>,
    /// By pool: its nodes, and how many of them are spare.
    counts: Vec<(i64, i64)>,
}

impl<'a> Sizes<'a> {
    fn new(snapshot: &'a Snapshot) -> Self {
        let mut sizes = Self { snapshot, is_spare: snapshot.spare_nodes(), counts: Vec::new() };
        let mut counts = vec![(0, 0); snapshot.pools.len()];
        (0..snapshot.nodes.len()).for_each(|node| sizes.count(node, 1, &mut counts));
        sizes.counts = counts;
        sizes
    }

    fn pool(&self, name: &str) -> Option<usize> {
        self.snapshot.pools.iter().position(|pool| pool.name == name)
    }

    fn count(&self, index: usize, sign: i64, counts: &mut [(i64, i64)]) {
        let node = &self.snapshot.nodes[index];
        if let Some(pool) = node.pool.as_deref().filter(|_| node.phase != phase::LEAVING).and_then(|it| self.pool(it)) {
            counts[pool] = (counts[pool].0 + sign, counts[pool].1 + sign * i64::from(self.is_spare[index]));
        }
    }

    /// Counts a move in, unless it buys more empty nodes than some pool allows, which is then named.
    fn enter(&mut self, step: &Move) -> Result<(), &'a str> {
        let (snapshot, mut counts) = (self.snapshot, self.counts.clone());
        let removed = step.removals.iter().filter_map(|it| snapshot.nodes.iter().position(|node| node.name == it.node));
        removed.for_each(|node| self.count(node, -1, &mut counts));
        for (launch, index) in step.launches.iter().filter_map(|launch| Some((launch, self.pool(&launch.pool)?))) {
            let (pool, (nodes, spare)) = (&snapshot.pools[index], counts[index]);
            let is_empty = launch.pods.is_empty() && step.slice.is_none();
            if is_empty && !pool.may_buy_empty(nodes, spare) {
                return Err(&pool.name);
            }
            counts[index] = (nodes + 1, spare + i64::from(is_empty && nodes >= pool.least_nodes().into()));
        }
        self.counts = counts;
        Ok(())
    }
}
