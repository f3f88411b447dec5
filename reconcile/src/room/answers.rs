//! The statuses of CapacityBuffers and ProvisioningRequests.

use bayplan_contract::{Condition, Timestamp};
use bayplan_objects::{Booking, CapacityBuffer, Object, ProvisioningRequest, RoomStatus};

use super::Finding;
use crate::launch::Launches;
use crate::nomination::Target;
use crate::turn::Turn;

/// In characters. A reason may come from the policy.
const LONGEST_MESSAGE: usize = 1024;
const ON_ITS_WAY: &str = "nodes with room for all its pods are on their way";
const IS_READY: &str = "Ready nodes have room for all its pods";

/// A finding, as things stand now.
enum Standing<'a> {
    Ready,
    Coming,
    Lacking(&'a str),
}

struct Draft {
    status: RoomStatus,
    now: Timestamp,
}

impl Draft {
    fn set(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        let (status, conditions) = (if holds { "True" } else { "False" }, &mut self.status.conditions);
        let place = conditions.iter().position(|each| each.kind == kind);
        let unchanged = place.map(|index| &conditions[index]).filter(|former| former.status == status);
        let condition = Condition {
            kind: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.chars().take(LONGEST_MESSAGE).collect(),
            since: unchanged.and_then(|former| former.since).or(Some(self.now - self.now.rem_euclid(1000))),
        };
        match place {
            Some(index) => conditions[index] = condition,
            None => conditions.push(condition),
        }
    }
}

/// The status that the object should have, unless it has it or is not ours to answer.
pub(super) fn due(object: &Object, finding: Option<&Finding>, launches: &Launches, cx: &Turn) -> Option<RoomStatus> {
    let is_ready = |target: &Target| {
        let node = target.node(launches).and_then(|name| cx.cluster.cache.node(name));
        target.is_coming(launches, cx) == Some(false)
            && node.is_some_and(|it| it.is_ready() && !crate::cluster::is_closed(it))
    };
    let standing = finding.map(|finding| match finding {
        Finding::Found(targets) if targets.iter().all(is_ready) => Standing::Ready,
        Finding::Found(_) => Standing::Coming,
        Finding::Lacking(why) => Standing::Lacking(why),
    });
    let draft = |status: &RoomStatus| Draft { status: status.clone(), now: cx.now };
    let (former, status) = match object {
        Object::CapacityBuffer(it) => (&it.status, of_buffer(it, standing, draft(&it.status), cx)?),
        Object::ProvisioningRequest(it) => (&it.status, of_request(it, standing, draft(&it.status), cx)?),
        _ => return None,
    };
    (status != *former).then_some(status)
}

fn of_buffer(buffer: &CapacityBuffer, standing: Option<Standing>, mut draft: Draft, cx: &Turn) -> Option<RoomStatus> {
    let standing = match cx.cluster.cache.objects.room_of_buffer(buffer) {
        Ok((pod, count)) => {
            cx.settings.scope.admits(&pod).then_some(())?;
            draft.status.replicas = Some(count);
            draft.set("ReadyForProvisioning", true, "Resolved", "the shape and the number of its pods are known");
            standing.or((count == 0).then_some(Standing::Ready))?
        }
        Err(why) => {
            draft.set("ReadyForProvisioning", false, "NotResolved", &why);
            Standing::Lacking("it is not ready for provisioning")
        }
    };
    match standing {
        Standing::Ready => draft.set("Provisioning", true, "FitsExistingCapacity", IS_READY),
        Standing::Coming => draft.set("Provisioning", false, "RequiresNewCapacity", ON_ITS_WAY),
        Standing::Lacking(why) => draft.set("Provisioning", false, "CapacityIsNotFound", why),
    }
    Some(draft.status)
}

fn of_request(
    request: &ProvisioningRequest,
    standing: Option<Standing>,
    mut draft: Draft,
    cx: &Turn,
) -> Option<RoomStatus> {
    let objects = &cx.cluster.cache.objects;
    let room = objects.room_of_request(request);
    room.iter().flatten().all(|(pod, _)| cx.settings.scope.admits(pod)).then_some(())?;
    match request.booking(cx.now) {
        Booking::Wanted(_) => {
            draft.set("Accepted", true, "Accepted", "Bayplan serves its class");
            match (standing, &room) {
                // The watch on its templates may only be behind.
                (_, Err(why)) => draft.set("Provisioned", false, "CapacityIsNotFound", why),
                (Some(Standing::Ready), _) => {
                    let reason = if request.only_checks() { "CapacityIsFound" } else { "CapacityIsProvisioned" };
                    draft.set("Provisioned", true, reason, IS_READY);
                }
                (Some(Standing::Coming), _) => draft.set("Provisioned", false, "CapacityIsOnItsWay", ON_ITS_WAY),
                (Some(Standing::Lacking(why)), _) => {
                    let is_final = request.is_tried_once();
                    draft.set(if is_final { "Failed" } else { "Provisioned" }, is_final, "CapacityIsNotFound", why);
                }
                (None, _) => {}
            }
        }
        Booking::Overdue => draft.set("Failed", true, "Expired", "no room was found in time"),
        Booking::Held(_) if objects.is_consumed(request) => {
            draft.set("BookingExpired", true, "CapacityIsConsumed", "all its pods have been bound");
        }
        Booking::Lapsed => {
            draft.set("BookingExpired", true, "CapacityReservationTimeExpired", "its room is no longer kept")
        }
        Booking::Held(_) | Booking::Closed => {}
    }
    Some(draft.status)
}
