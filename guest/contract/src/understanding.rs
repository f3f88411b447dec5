//! What a planner sees of the extensions that it has not said that it understands.

use crate::{PodGroup, Snapshot};

impl PodGroup {
    /// What only a planner that understands [`crate::keys::CAPACITY`] can take into account, as a phrase.
    fn novelty(&self) -> Option<String> {
        let claim = self.shape.node_rules.iter().find(|rule| rule.is_of_claim()).map(|rule| rule.source.clone());
        let owner = self.gang().map(|gang| gang.name).or(self.stands_in_for());
        claim
            .or_else(|| owner.map(|owner| format!("a place in {owner}")))
            .or_else(|| self.buys_nothing().map(|_| "a provisioning request".to_owned()))
    }
}

impl Snapshot {
    /// The snapshot for a planner that does not understand [`crate::keys::CAPACITY`], if that is another: pods with
    /// claims, in gangs or standing in are unmodelled, and an offering whose count is used up is unavailable.
    #[doc(hidden)]
    pub fn plain_form(&self) -> Option<impl FnOnce() -> Self> {
        let used_up = Vec::from_iter(self.stocks().into_iter().filter(|stock| stock.left <= 0));
        let is_other = !used_up.is_empty() || self.groups.iter().any(|group| group.novelty().is_some());
        is_other.then_some(move || {
            let mut plain = self.clone();
            for stock in used_up {
                plain.instance_types[stock.instance_type].offerings[stock.offering].available = false;
            }
            for group in &mut plain.groups {
                let Some(novelty) = group.novelty().filter(|_| !group.node_bound) else { continue };
                group.protected.get_or_insert_with(|| format!("has {novelty}"));
                group.shape.unmodelled.push(novelty);
            }
            plain
        })
    }
}
