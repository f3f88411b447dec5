//! Puts a group's pods on hosts that have room, first fit, or books them a region in which to buy.

use super::Demand;
use super::buying::Booking;
use super::repair::Promise;
use crate::planner::bits::Bits;
use crate::planner::fleet::Fleet;
use crate::planner::model::Variant;
use crate::planner::terms::Terms;

/// One walk over the hosts. Those with room whose region is closed for now are kept for later.
#[derive(Default)]
struct Walk {
    position: usize,
    /// By region, in the order met: its site, and its hosts with the next to use first.
    kept: Vec<(usize, usize, std::collections::VecDeque<usize>)>,
}

impl Walk {
    fn next(&mut self, fleet: &mut Fleet<'_, '_>, terms: &Terms<'_>, within: Option<&Bits>) -> Option<usize> {
        let suits = |fleet: &Fleet<'_, '_>, host: usize| {
            fleet.has_room(host, terms.group) && terms.obstacle_on_host(fleet, host).is_none()
        };
        for (_, site, hosts) in &mut self.kept {
            if !hosts.is_empty() && terms.obstacle_in_region(fleet, *site).is_none() {
                while hosts.pop_front_if(|host| !suits(fleet, *host)).is_some() {}
                if let Some(&host) = hosts.front() {
                    return Some(host);
                }
            }
        }
        while let Some(host) = fleet.host_at(self.position) {
            self.position += 1;
            fleet.steps += 1;
            let site = fleet.hosts[host].site;
            // Spare room on a node that may never come is no use to a pod that could have one that will.
            let open = fleet.hosts[host].open && (!terms.variant.has_sure_offer || fleet.occupied.has(site));
            if !(open
                && terms.variant.sites.has(site)
                && suits(fleet, host)
                && within.is_none_or(|sites| sites.has(site)))
            {
                continue;
            }
            let region = terms.partition.region_of(site);
            match self.kept.iter_mut().find(|(each, ..)| *each == region) {
                Some((.., hosts)) => hosts.push_back(host),
                None => self.kept.push((region, site, [host].into())),
            }
            if terms.obstacle_in_region(fleet, site).is_none() {
                return Some(host);
            }
        }
        None
    }
}

/// Places as many of the demand's pods as `variant` allows, `within` some sites if those are given. With
/// `bookings`, a pod that no host takes is booked in the best region that its rules leave open.
pub(super) fn seat<'w>(
    fleet: &mut Fleet<'w, '_>,
    demand: &mut Demand,
    variant: &'w Variant,
    within: Option<&Bits>,
    mut bookings: Option<&mut Vec<Booking<'w>>>,
    promises: &mut Vec<Promise>,
) {
    if demand.pods.is_empty() {
        return;
    }
    let mut terms = Terms::new(fleet, demand.group, variant);
    let (mut walk, waiting) = (Walk::default(), demand.pods.len());
    let first_booking = bookings.as_ref().map_or(0, |bookings| bookings.len());
    let (mut seated_on_this_walk, mut floors) = (false, Vec::new());
    while let Some(&pod) = demand.pods.last() {
        if let Some(host) = walk.next(fleet, &terms, within) {
            fleet.seat(host, pod);
            seated_on_this_walk = true;
        } else if std::mem::take(&mut seated_on_this_walk) && terms.refresh_node_floors(fleet) {
            walk = Walk::default();
            continue;
        } else {
            let Some(bookings) = &mut bookings else { break };
            let (group, site) = (demand.group, |region: usize| terms.partition.regions[region].1);
            let open = |&region: &usize| {
                terms.obstacle_in_region(fleet, site(region)).is_none()
                    && within.is_none_or(|sites| sites.has(site(region)))
                    && fleet.may_buy(group, variant, region)
            };
            let Some(region) = variant.regions.iter().copied().find(open) else { break };
            let (site, offers) = (site(region), variant.offers[region].clone().unwrap_or_default());
            fleet.book(group, site, 1);
            match bookings[first_booking..].iter_mut().find(|booking| booking.site == site) {
                Some(booking) => booking.pods.push(pod),
                None => {
                    let need = fleet.world.need(group).into();
                    bookings.push(Booking { members: vec![(group, variant)], need, offers, site, pods: vec![pod] })
                }
            }
        }
        demand.pods.pop();
        floors.clone_from(&terms.floors);
        terms.refresh(fleet);
    }
    if demand.pods.len() < waiting {
        promises.extend(Promise::made(&terms, &floors));
    }
}

/// Places the demand on the hosts as they are, by its most demanding variant that could be met at all.
pub(in crate::planner) fn seat_on_existing(fleet: &mut Fleet<'_, '_>, demand: &mut Demand) {
    for variant in &fleet.world.profile(demand.group).variants {
        seat(fleet, demand, variant, None, None, &mut Vec::new());
        let terms = Terms::new(fleet, demand.group, variant);
        let open = |&region: &usize| terms.obstacle_in_region(fleet, terms.partition.regions[region].1).is_none();
        if demand.pods.is_empty() || (!variant.needs_company && variant.regions.iter().any(open)) {
            return;
        }
    }
}
