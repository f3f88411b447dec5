//! Chooses which of a Launch's alternatives to try next.
//!
//! The guard has checked each by itself, but not several launches that all fall back on larger or dearer types.

use std::collections::BTreeSet;

use bayplan_contract::internal::{count_node, exceeded_limit};
use bayplan_contract::{Choice, Resources};

use super::stock::Stock;
use super::{Launch, Launches, Phase, PricedOffering};
use crate::breakers::Setbacks;
use crate::turn::Turn;

/// A silent zone counts for as much as two machines that did not join there.
fn silence(choice: &Choice, silent_zones: &BTreeSet<&str>) -> u32 {
    2 * u32::from(silent_zones.contains(choice.zone.as_str()))
}

/// The offerings whose machines may not come, for the policy to weigh.
pub(crate) fn doubts(setbacks: &Setbacks, pods_wait: bool, cx: &Turn) -> Vec<(Choice, u32)> {
    let (silent_zones, dry_markets) = (cx.cluster.silent_zones(), setbacks.dry_markets(pods_wait, cx.now));
    let has_any = setbacks.casts_join_doubt(cx.now) || !silent_zones.is_empty() || !dry_markets.is_empty();
    let weigh = |choice: &Choice| {
        let is_dry = dry_markets.contains(&(&choice.zone, &choice.capacity_type));
        2 * (setbacks.join_doubt(choice, pods_wait, cx.now) + silence(choice, &silent_zones)) + u32::from(is_dry)
    };
    let all = cx.cluster.catalog.choices().take_while(|_| has_any).map(|choice| (weigh(&choice), choice));
    all.filter(|(doubt, _)| *doubt > 0).map(|(doubt, choice)| (choice, doubt)).collect()
}

/// The offerings that only a replacement may try again, each with the doubt that a waiting pod would have of it.
pub(crate) fn suspicions(setbacks: &Setbacks, cx: &Turn) -> Vec<(Choice, u32)> {
    let has_any = setbacks.casts_join_doubt(cx.now);
    let all =
        cx.cluster.catalog.choices().take_while(|_| has_any).map(|it| (setbacks.join_doubt(&it, true, cx.now), it));
    all.filter(|(doubt, _)| *doubt > 0).map(|(doubt, choice)| (choice, doubt)).collect()
}

/// How poor a bet the offering is, by what takes long to find out and then by what does not. That only orders a
/// launch's alternatives, so a pod that can go nowhere else loses nothing.
pub(super) fn doubt(launch: &Launch, offering: &PricedOffering, setbacks: &Setbacks, cx: &Turn) -> (u32, u32) {
    let choice = offering.choice();
    let of_joining = setbacks.join_doubt(&choice, launch.spec.replaces.is_none(), cx.now);
    (of_joining + silence(&choice, &cx.cluster.silent_zones()), setbacks.stock_doubt(&choice, cx.now))
}

impl Launches {
    /// Whether another Launch has changed its offering since this one was decided, and so taken its place under a limit.
    pub(super) fn is_crowded_out(&self, launch: &Launch, cx: &Turn) -> bool {
        let has_changed = |other: &Launch| other.status.attempt > 0 && other.since() >= launch.decided_at();
        launch.spec.replaces.is_none()
            && self.in_flight().any(|other| other.name != launch.name && has_changed(other))
            && !launch.offering().is_none_or(self.bounds(launch, cx))
    }

    /// Whether the Launch, on an offering, would keep its pool within its limits and the fleet under its cost cap.
    fn bounds<'a>(&self, launch: &Launch, cx: &Turn<'a>) -> impl Fn(&PricedOffering) -> bool + use<'a> {
        let (cluster, caps, hosts) = (cx.cluster, &cx.settings.caps, launch.spec.hosts);
        let capacity =
            move |it: &PricedOffering| cluster.catalog.get(&it.instance_type).map_or(&[][..], |it| &it.capacity);
        let price = move |offering: &PricedOffering| offering.price.or(caps.unpriced_cost).unwrap_or(0.0);
        let limits = cx.cluster.pool(&launch.spec.pool).map(|pool| pool.limits()).unwrap_or_default();
        let is_bounded = !limits.is_empty() || caps.max_hourly_cost.is_some();
        let (mut used, mut cost) = (Resources::new(), 0.0);
        for other in
            self.all().take_while(|_| is_bounded).filter(|it| it.name != launch.name && it.phase() != Phase::Failed)
        {
            let Some(bought) = other.offering() else { continue };
            cost += price(bought) * f64::from(other.spec.hosts);
            // A replacement may stand beside the nodes that it replaces.
            let is_replaced =
                other.status.removal.as_ref().is_some_and(|it| Some(&it.id) == launch.spec.replaces.as_ref());
            if other.spec.pool == launch.spec.pool && other.phase() < Phase::Removing && !is_replaced {
                count_node(&mut used, capacity(bought), other.spec.hosts.into());
            }
        }
        move |offering: &PricedOffering| {
            let mut used = used.clone();
            count_node(&mut used, capacity(offering), i64::from(hosts) - 1);
            exceeded_limit(&limits, &used, capacity(offering)).is_none()
                && caps.affords(cost + price(offering) * f64::from(hosts))
        }
    }

    /// The first untried offering that is doubted least, of those that are within bounds and not avoided.
    pub(super) fn fallback(&self, launch: &Launch, setbacks: &Setbacks, cx: &Turn) -> Option<(u32, PricedOffering)> {
        let fits = self.bounds(launch, cx);
        let untried = (0..).zip(&launch.spec.offerings).filter(|(attempt, _)| *attempt > launch.status.attempt);
        let open = untried.filter(|(_, each)| {
            !setbacks.is_avoided(&each.choice(), cx.now) && fits(each) && self.stock(launch, each, cx) == Stock::Enough
        });
        let (attempt, next) = open.min_by_key(|(_, each)| doubt(launch, each, setbacks, cx))?;
        Some((attempt, next.clone()))
    }
}
