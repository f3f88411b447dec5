//! Chooses which of a Launch's alternatives to try next.
//!
//! The guard has checked each by itself, but not several launches that all fall back on larger or dearer types.

use bayplan_contract::Resources;
use bayplan_contract::internal::{count_node, exceeded_limit};

use super::{Launch, Launches, Phase, PricedOffering};
use crate::breakers::Setbacks;
use crate::turn::Turn;

/// As much as two machines that never joined.
const SILENT_ZONE: u32 = 6;

/// How poor a bet the offering is; 0 if nothing speaks against it.
pub(super) fn doubt(offering: &PricedOffering, setbacks: &Setbacks, cx: &Turn) -> u32 {
    setbacks.doubt(&offering.choice(), cx.now) + SILENT_ZONE * u32::from(cx.cluster.is_zone_silent(&offering.zone))
}

impl Launches {
    /// The first untried offering that is doubted least, of those that are not avoided,
    /// and keep the pool within its limits and the fleet under its cost cap.
    pub(super) fn fallback(&self, launch: &Launch, setbacks: &Setbacks, cx: &Turn) -> Option<(u32, PricedOffering)> {
        let (caps, hosts) = (&cx.settings.caps, launch.spec.hosts);
        let capacity =
            |it: &PricedOffering| cx.cluster.catalog.get(&it.instance_type).map_or(&[][..], |it| &it.capacity);
        let price = |offering: &PricedOffering| offering.price.or(caps.unpriced_cost).unwrap_or(0.0);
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
        let fits = |offering: &PricedOffering| {
            let mut used = used.clone();
            count_node(&mut used, capacity(offering), i64::from(hosts) - 1);
            exceeded_limit(&limits, &used, capacity(offering)).is_none()
                && caps.affords(cost + price(offering) * f64::from(hosts))
        };
        let untried = (0..).zip(&launch.spec.offerings).filter(|(attempt, _)| *attempt > launch.status.attempt);
        let open = untried.filter(|(_, each)| !setbacks.is_avoided(&each.choice(), cx.now) && fits(each));
        let (attempt, next) = open.min_by_key(|(_, each)| doubt(each, setbacks, cx))?;
        Some((attempt, next.clone()))
    }
}
