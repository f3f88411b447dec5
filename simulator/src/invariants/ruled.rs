//! What the operator's rules have last ruled. They say what is wanted, so following them breaks no invariant.

use std::collections::BTreeSet;

use bayplan_contract::lookup;
use bayplan_contract::rulings::{KEY, Ruling};
use bayplan_reconcile::Planned;

#[derive(Default)]
pub(crate) struct Ruled {
    rulings: Vec<Ruling>,
    /// The waiting pods whose reason names a rule.
    pub(super) denied: BTreeSet<String>,
    /// Whether the rulings have changed since this was last reset.
    pub(crate) has_changed: bool,
}

impl Ruled {
    pub(crate) fn follow(&mut self, Planned { input, outcome, .. }: &Planned) {
        let Some(json) = lookup(&outcome.decisions.extensions, KEY) else { return };
        let rulings: Vec<Ruling> = serde_json::from_str(json).unwrap_or_default();
        self.has_changed |= rulings != self.rulings;
        self.rulings = rulings;
        let notes = outcome.unplaced.iter().filter(|note| note.reason.contains("the rule "));
        self.denied = notes.flat_map(|note| &note.pods).map(|&id| input.pod_name(id).to_owned()).collect();
    }

    /// Whether a rule keeps the node, or may want it as room in its pool.
    pub(super) fn holds(&self, node: &str, pool: &str, is_empty: bool) -> bool {
        self.rulings.iter().any(|ruling| {
            ruling.kept.iter().any(|it| it.0 == node) || is_empty && ruling.headroom.iter().any(|it| it.0 == pool)
        })
    }

    /// Whether moves are judged by other prices than the catalog's.
    pub(super) fn reprices(&self) -> bool {
        self.rulings.iter().any(|ruling| !ruling.prices.is_empty())
    }
}
