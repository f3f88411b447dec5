//! The sums that the table and the page share.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bayplan_contract::words::cause;
use bayplan_contract::{Node, amount, keys};
use bayplan_objects::capacity_type_of;
use bayplan_pass::{PlannedRemoval, PodReason};

use super::nodes::NodeView;
use super::words::count;
use super::{Cost, Report};

/// Nodes of one type, pool and capacity type, or any others that are summed up together.
pub(super) struct NodeSet<'a> {
    pub(super) views: Vec<&'a NodeView<'a>>,
    pub(super) cost: Cost,
}

impl<'a> NodeSet<'a> {
    pub(super) fn new(views: Vec<&'a NodeView<'a>>) -> Self {
        Self { cost: views.iter().map(|view| view.cost).sum(), views }
    }

    /// The dearest first.
    pub(super) fn by_type(views: impl IntoIterator<Item = &'a NodeView<'a>>) -> Vec<Self> {
        let mut node_sets = BTreeMap::<_, Vec<_>>::new();
        for view in views {
            let key = (view.label(keys::INSTANCE_TYPE), &view.node.pool, view.capacity_type());
            node_sets.entry(key).or_default().push(view);
        }
        let mut node_sets: Vec<_> = node_sets.into_values().map(Self::new).collect();
        node_sets.sort_by(|one, other| other.cost.hourly_cost.total_cmp(&one.cost.hourly_cost));
        node_sets
    }

    /// The first node's value of a label.
    pub(super) fn label(&self, key: &str) -> &'a str {
        self.views.first().map_or("", |view| view.label(key))
    }

    pub(super) fn capacity_type(&self) -> &'a str {
        self.views.first().map_or("", |view| view.capacity_type())
    }

    pub(super) fn pool(&self) -> Option<&'a str> {
        self.views.first()?.node.pool.as_deref()
    }

    pub(super) fn pods(&self) -> usize {
        self.views.iter().map(|view| view.pods()).sum()
    }

    /// The requested share of whichever resource `pick` names on each node, if any offers it.
    pub(super) fn utilisation(&self, pick: impl Fn(&'a NodeView<'a>) -> Option<&'a str>) -> Option<f64> {
        let (mut requested, mut offered) = (0.0, 0.0);
        for (view, resource) in self.views.iter().filter_map(|view| Some((view, pick(view)?))) {
            requested += amount(&view.requested, resource) as f64;
            offered += amount(&view.node.allocatable, resource) as f64;
        }
        (offered > 0.0).then(|| requested / offered)
    }
}

/// Each reason once, with its pods. The reason of most pods comes first.
pub(super) fn by_reason(notes: &[PodReason]) -> Vec<(&str, Vec<&str>)> {
    let mut reasons = BTreeMap::<&str, Vec<&str>>::new();
    notes.iter().for_each(|note| reasons.entry(&note.reason).or_default().push(&note.pod));
    let mut reasons: Vec<_> = reasons.into_iter().collect();
    reasons.sort_by_key(|(_, pods)| Reverse(pods.len()));
    reasons
}

impl Report<'_> {
    pub(super) fn existing_node(&self, name: &str) -> Option<&Node> {
        self.plan_input.snapshot.nodes.iter().find(|node| node.name == name)
    }

    /// The policy's reason, which may name a saving, and whether that rests on an estimate.
    pub(super) fn removal_reason(&self, removal: &PlannedRemoval) -> String {
        let replacement = self.moves.get(removal.move_index).filter(|step| !step.launches.is_empty());
        let estimated = replacement.is_some_and(|step| {
            let bought = step.launches.iter().map(|launch| launch.choice.capacity_type.as_str());
            let removed = step.removals.iter().filter_map(|removal| self.existing_node(&removal.node));
            bought.chain(removed.map(|node| capacity_type_of(&node.labels))).any(|each| self.prices.estimates(each))
        });
        let caveat = if estimated && removal.cause == cause::UNDERUTILIZED { ", by estimated prices" } else { "" };
        format!("{}{caveat}", removal.reason)
    }

    /// Each buffer, request or gang that asks for room, and where that is.
    pub(super) fn room(&self) -> impl ExactSizeIterator<Item = (String, String)> {
        self.plan.room.iter().map(|room| {
            let lacking = room.pods.saturating_sub(room.on_existing_nodes + room.on_launches);
            let parts = [
                (room.on_existing_nodes, "on existing nodes"),
                (room.on_launches, "on new nodes"),
                (lacking, "without room"),
            ];
            let parts = parts.iter().filter(|(pods, _)| *pods > 0);
            let parts = Vec::from_iter(parts.map(|(pods, place)| format!("{} {place}", count(*pods as usize, "pod"))));
            (room.owner.clone(), parts.join(", "))
        })
    }

    /// The whole plan in one sentence.
    pub(super) fn headline(&self) -> String {
        let plan = self.plan;
        let launched = plan.launches.iter().map(|launch| launch.pods.len()).sum();
        let placed = plan.placements.iter().map(|placement| placement.pods.len()).sum();
        let pods = self.moves.iter().flat_map(|step| {
            let launched = step.launches.iter().flat_map(|launch| &launch.pods);
            launched.chain(step.placements.iter().flat_map(|placement| &placement.pods))
        });
        let is_running =
            |id: &&u32| self.plan_input.snapshot.pods.get(**id as usize).is_some_and(|pod| pod.node.is_some());
        let moving = pods.filter(is_running).count();
        let purpose = if launched > 0 { format!(" for {}", count(launched, "pod")) } else { String::new() };
        let steps = [
            (plan.launches.len(), format!("launch {}{purpose}", count(plan.launches.len(), "node"))),
            (placed, format!("put {} on {}", count(placed, "pod"), count(plan.placements.len(), "existing node"))),
            (plan.removals.len(), format!("remove {}", count(plan.removals.len(), "node"))),
        ];
        let steps: Vec<_> = steps.into_iter().filter(|(number, _)| *number > 0).map(|(_, step)| step).collect();
        let mut sentence = if steps.is_empty() { "nothing to launch or remove".to_owned() } else { steps.join(", ") };
        sentence[..1].make_ascii_uppercase();
        if moving > 0 {
            sentence += &format!(" (moving {})", count(moving, "running pod"));
        }
        match plan.unplaced.len() {
            0 => format!("{sentence}."),
            unplaced => format!("{sentence}; {} cannot be placed.", count(unplaced, "pod")),
        }
    }
}
