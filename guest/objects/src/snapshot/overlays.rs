//! Applies NodeOverlays to the catalog.

use bayplan_contract::internal::{KUBELET_RESOURCES, set_amount};
use bayplan_contract::{InstanceType, OfferedLabels, Offering, Pool, Requirement, amount, keys, lookup};

use super::Sources;
use crate::Warning;
use crate::model::overlay::NodeOverlay;
use crate::model::pool::RequirementSpec;

impl Sources<'_> {
    /// For a price or a resource, the weightiest overlay that matches counts. Of equals, the last by name does.
    pub(super) fn apply_overlays(&self, types: &mut [InstanceType], warnings: &mut Vec<Warning>) {
        let mut overlays = Vec::from_iter(self.cluster.overlays.values().filter(|overlay| !overlay.is_refused()));
        overlays.sort_by_key(|overlay| overlay.spec.weight);
        let rules = overlays.into_iter().rev().filter_map(|it| Some((&**it, self.rules_of(it, types, warnings)?)));
        let (overlays, no_pool) = (Vec::from_iter(rules), Pool::default());
        for listed in types.iter_mut().take_while(|_| !overlays.is_empty()) {
            let matches = |rules: &[Requirement], offering: &Offering| {
                let labels = OfferedLabels { pool: &no_pool, instance_type: listed, offering, extra: &[] };
                rules.iter().all(|rule| rule.admits(labels.get(&rule.key)))
            };
            let price = |offering: &Offering| {
                let repricing =
                    overlays.iter().find_map(|(it, rules)| it.repricing.filter(|_| matches(rules, offering)));
                repricing.filter(|_| !offering.is_prepaid()).map_or(offering.price, |it| it.of(offering.price))
            };
            let prices = Vec::from_iter(listed.offerings.iter().map(price));
            let adding =
                overlays.iter().rev().filter(|(_, rules)| listed.offerings.iter().any(|it| matches(rules, it)));
            for (name, quantity) in Vec::from_iter(adding.flat_map(|(overlay, _)| &overlay.spec.capacity)) {
                add_resource(listed, name, quantity.amount(name));
            }
            listed.offerings.iter_mut().zip(prices).for_each(|(offering, price)| offering.price = price);
        }
    }

    /// What it asks of a type and an offering. None unless every pool meets what it asks of a pool, since all share one catalog.
    fn rules_of(
        &self,
        overlay: &NodeOverlay,
        types: &[InstanceType],
        warnings: &mut Vec<Warning>,
    ) -> Option<Vec<Requirement>> {
        let is_of_offering = |rule: &Requirement| {
            [keys::ZONE, keys::CAPACITY_TYPE, keys::INSTANCE_TYPE].contains(&rule.key.as_str())
                || types.iter().any(|listed| lookup(&listed.labels, &rule.key).is_some())
        };
        let rules = overlay.spec.requirements.iter().map(RequirementSpec::requirement);
        let (of_offering, of_pool): (Vec<_>, Vec<_>) = rules.partition(is_of_offering);
        let meets = |pool: &&&crate::Pool| {
            let labels = &pool.spec.template.metadata.labels;
            of_pool.iter().all(|it| {
                it.admits(
                    if it.key == keys::POOL { Some(&pool.meta.name) } else { labels.get(&it.key) }.map(String::as_str),
                )
            })
        };
        let meeting = self.pools.values().filter(meets).count();
        warnings.extend(
            (1..self.pools.len()).contains(&meeting).then(|| Warning::PartialOverlay(overlay.meta.name.clone())),
        );
        (meeting == self.pools.len()).then_some(of_offering)
    }
}

/// Huge pages come out of memory.
fn add_resource(listed: &mut InstanceType, name: &str, count: i64) {
    if name.starts_with("hugepages-") {
        let left = amount(&listed.allocatable, keys::MEMORY).saturating_add(amount(&listed.allocatable, name));
        set_amount(&mut listed.allocatable, keys::MEMORY, left.saturating_sub(count).max(0));
    } else if KUBELET_RESOURCES.contains(&name) {
        return;
    }
    set_amount(&mut listed.capacity, name, count);
    set_amount(&mut listed.allocatable, name, count);
}
