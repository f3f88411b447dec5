//! The taints that a Karmada member cluster's Ready condition calls for.

use bayplan_contract::words::effect::{NO_EXECUTE, NO_SCHEDULE};
use bayplan_contract::{ClusterTaints, MemberCluster, Taint, TaintEdit, Timestamp};

use crate::{TolerationSettings, tolerations};

const NOT_READY: &str = "cluster.karmada.io/not-ready";
const UNREACHABLE: &str = "cluster.karmada.io/unreachable";

pub(crate) fn taints(settings: &TolerationSettings, now: Timestamp, cluster: &MemberCluster) -> ClusterTaints {
    // A taint that is already there keeps whatever value it was given.
    let taint = |key: &str, effect: &str| {
        let new = Taint { key: key.into(), effect: effect.into(), ..Taint::default() };
        cluster.taints.iter().find(|each| tolerations::same(each, &new)).cloned().unwrap_or(new)
    };
    let both = |effect| vec![taint(NOT_READY, effect), taint(UNREACHABLE, effect)];
    let all = || [both(NO_SCHEDULE), both(NO_EXECUTE)].concat();

    let (add, remove, wake_at) = match &cluster.ready {
        None => (vec![taint(NOT_READY, NO_SCHEDULE)], all(), None),
        Some(ready) if ready.status == "True" => (Vec::new(), all(), None),
        Some(ready) => {
            let key = if ready.status == "False" { NOT_READY } else { UNREACHABLE };
            let closed = taint(key, NO_SCHEDULE);
            let since = ready.since.or(closed.added_at).unwrap_or(now);
            let due = tolerations::after(since, settings.cluster_failover_seconds.into());
            if due <= now {
                (vec![closed, taint(key, NO_EXECUTE)], all(), None)
            } else {
                // An earlier NoExecute taint stays, or a cluster that flips between the two would never fail over.
                (vec![closed], both(NO_SCHEDULE), Some(due))
            }
        }
    };
    ClusterTaints {
        taints: tolerations::edit(now, &TaintEdit { current: cluster.taints.clone(), add, remove }),
        wake_at,
    }
}
