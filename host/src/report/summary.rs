//! The sums that the table and the page share.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bayplan_contract::words::cause;
use bayplan_contract::{amount, keys};
use bayplan_pass::{PlannedRemoval, PodReason};

use super::bays::Bay;
use super::words::{count, grouped};
use super::{Cost, Report};

/// Nodes of one type, pool and capacity type, or any others that are summed up together.
pub(super) struct Batch<'a> {
    pub(super) bays: Vec<&'a Bay<'a>>,
    pub(super) cost: Cost,
}

impl<'a> Batch<'a> {
    pub(super) fn new(bays: Vec<&'a Bay<'a>>) -> Self {
        Self { cost: bays.iter().map(|bay| bay.cost).sum(), bays }
    }

    /// The dearest first.
    pub(super) fn by_type(bays: impl IntoIterator<Item = &'a Bay<'a>>) -> Vec<Self> {
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        for bay in bays {
            let key = (bay.label(keys::INSTANCE_TYPE), &bay.node.pool, bay.capacity_type());
            batches.entry(key).or_default().push(bay);
        }
        let mut batches: Vec<_> = batches.into_values().map(Self::new).collect();
        batches.sort_by(|one, other| other.cost.hourly_cost.total_cmp(&one.cost.hourly_cost));
        batches
    }

    /// The first node's value of a label.
    pub(super) fn label(&self, key: &str) -> &'a str {
        self.bays.first().map_or("", |bay| bay.label(key))
    }

    pub(super) fn capacity_type(&self) -> &'a str {
        self.bays.first().map_or("", |bay| bay.capacity_type())
    }

    pub(super) fn pool(&self) -> Option<&'a str> {
        self.bays.first()?.node.pool.as_deref()
    }

    pub(super) fn pods(&self) -> usize {
        self.bays.iter().map(|bay| bay.pods()).sum()
    }

    /// The requested share of whichever resource `pick` names on each node, if any offers it.
    pub(super) fn utilisation(&self, pick: impl Fn(&'a Bay<'a>) -> Option<&'a str>) -> Option<f64> {
        let (mut requested, mut offered) = (0.0, 0.0);
        for (bay, resource) in self.bays.iter().filter_map(|bay| Some((bay, pick(bay)?))) {
            requested += amount(&bay.requested, resource) as f64;
            offered += amount(&bay.node.allocatable, resource) as f64;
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

/// The first few names, and how many more there are.
pub(super) fn some_of(names: &[&str], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), grouped(rest.len())),
        _ => names.join(", "),
    }
}

impl Report<'_> {
    /// The policy's reason, which may name a saving, and whether that rests on an estimate.
    pub(super) fn removal_reason(&self, removal: &PlannedRemoval) -> String {
        let mut launches = self.moves.get(removal.move_index).into_iter().flat_map(|step| &step.launches);
        let estimated = launches.any(|launch| self.prices.estimates(&launch.choice.capacity_type));
        let caveat = if estimated && removal.cause == cause::UNDERUTILIZED { ", by estimated prices" } else { "" };
        format!("{}{caveat}", removal.reason)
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
        let is_running = |id: &&u32| self.scene.snapshot.pods.get(**id as usize).is_some_and(|pod| pod.node.is_some());
        let moving = pods.filter(is_running).count();
        let steps = [
            (
                plan.launches.len(),
                format!("launch {} for {}", count(plan.launches.len(), "node"), count(launched, "pod")),
            ),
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
