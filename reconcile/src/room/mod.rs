//! Room for pods that do not exist: where the last pass found it, and telling what asked for it.

mod answers;

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::Timestamp;
use bayplan_objects::{Booking, Cluster, Kind, Object};

use crate::Call;
use crate::calls::{Purpose, Subject};
use crate::launch::Launches;
use crate::nomination::Target;
use crate::turn::Turn;

/// What a pass made of the room that one object asks for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Finding {
    /// All of it is on these.
    Found(BTreeSet<Target>),
    /// Some of it is nowhere, for this reason.
    Lacking(String),
}

/// A buffer or a request, as a pass saw it.
#[derive(Clone, Debug)]
pub(crate) struct Asker {
    pub(crate) title: String,
    object: Object,
}

/// The buffers that we serve, and the requests that have not ended.
pub(crate) fn askers(cluster: &Cluster, now: Timestamp) -> Vec<Asker> {
    let buffers = cluster.buffers().values().filter(|buffer| buffer.is_served());
    let requests = cluster.requests().values().filter(|request| request.booking(now) != Booking::Closed);
    let buffers = buffers.map(|it| Asker { title: it.title(), object: Object::CapacityBuffer(it.clone()) });
    buffers
        .chain(requests.map(|it| Asker { title: it.title(), object: Object::ProvisioningRequest(it.clone()) }))
        .collect()
}

#[derive(Default)]
pub(crate) struct Room {
    /// By the key of each stand-in. A new leader does without, and its first pass finds the room again.
    pub(crate) seats: BTreeMap<String, Target>,
    /// Those whose status may not yet say what the last pass found.
    untold: Vec<(Asker, Option<Finding>)>,
}

impl Room {
    /// Takes in what a pass found, by title.
    pub(crate) fn found(&mut self, askers: &[Asker], mut findings: BTreeMap<&str, Finding>, cx: &mut Turn) {
        self.untold = askers.iter().map(|asker| (asker.clone(), findings.remove(asker.title.as_str()))).collect();
        if !askers.is_empty() {
            cx.want_round();
        }
    }

    /// Starts the writes of the statuses that are out of date.
    pub(crate) fn tell(&mut self, launches: &Launches, cx: &mut Turn) {
        self.untold.retain(|(Asker { title, object }, finding)| {
            let present = cx.cluster.cache.objects.get(object.kind(), &object.key());
            let Some(present) = present.filter(|it| it.meta().uid == object.meta().uid) else { return false };
            let Some(status) = answers::due(&present, finding.as_ref(), launches, cx) else { return false };
            cx.call(Subject::Room(title.clone()), Purpose::Patch, Call::SaveRoomStatus(present, status));
            true
        });
    }
}

/// The times at which a request gives up, or its booking ends.
pub(crate) fn expiries(cluster: &Cluster, now: Timestamp) -> impl Iterator<Item = Timestamp> {
    cluster.requests().values().filter_map(move |request| match request.booking(now) {
        Booking::Wanted(until) | Booking::Held(until) => Some(until),
        _ => None,
    })
}

/// Whether others write to such objects all the time, mostly to no effect on a plan.
pub(crate) fn is_routine(kind: Kind, is_update: bool) -> bool {
    let has_status =
        [Kind::PodGroup, Kind::AlphaPodGroup, Kind::VolcanoPodGroup, Kind::PluginPodGroup, Kind::LeaderWorkerSet];
    matches!(kind, Kind::ResourceClaim | Kind::ResourceSlice | Kind::NodeClaim)
        || is_update && has_status.contains(&kind)
}
