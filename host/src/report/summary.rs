//! The sums that the table and the page share.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bayplan_contract::{amount, keys};
use bayplan_pass::PodReason;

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
            let key = (bay.label(keys::INSTANCE_TYPE), &bay.node.pool, bay.label(keys::CAPACITY_TYPE));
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
    /// The whole plan in one sentence.
    pub(super) fn headline(&self) -> String {
        let plan = self.plan;
        let launched = plan.launches.iter().map(|launch| launch.pods.len()).sum();
        let placed = plan.placements.iter().map(|placement| placement.pods.len()).sum();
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
        match plan.unplaced.len() {
            0 => format!("{sentence}."),
            unplaced => format!("{sentence}; {} cannot be placed.", count(unplaced, "pod")),
        }
    }
}
