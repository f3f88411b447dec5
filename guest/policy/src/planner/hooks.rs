//! A policy's hooks without its type, so that the planner is compiled once.

use bayplan_contract::{Node, PodGroup};

use crate::{Call, Offer, Policy};

pub(super) trait Hooks {
    fn price(&self, offer: &Offer<'_>) -> Option<f64>;
    /// The indexes of the offers that the policy refuses for `group`, with its reasons.
    fn vetoes(&self, group: &PodGroup, offers: &[Offer<'_>]) -> Vec<(usize, String)>;
    fn allow_removal(&self, node: &Node) -> Result<(), String>;
}

impl<P: Policy> Hooks for (&P, &Call) {
    fn price(&self, offer: &Offer<'_>) -> Option<f64> {
        self.0.price(self.1, offer).filter(|price| price.is_finite()).map(|price| price.max(0.0))
    }

    fn vetoes(&self, group: &PodGroup, offers: &[Offer<'_>]) -> Vec<(usize, String)> {
        let veto = |(index, offer)| self.0.admit(self.1, group, offer).err().map(|reason| (index, reason));
        offers.iter().enumerate().filter_map(veto).collect()
    }

    fn allow_removal(&self, node: &Node) -> Result<(), String> {
        self.0.allow_removal(self.1, node)
    }
}
