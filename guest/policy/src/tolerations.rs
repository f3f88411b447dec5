//! How long taints are tolerated, and how sets of taints and tolerations change.

use bayplan_contract::words::effect;
use bayplan_contract::{Exposure, Taint, TaintEdit, Timestamp, Toleration, Verdict};

use crate::TolerationSettings;

/// Each NoExecute taint is paired with the first toleration that covers it, as in Kubernetes, and the
/// earliest of the pairs' deadlines stands.
pub(crate) fn judge(now: Timestamp, exposure: &Exposure) -> Verdict {
    let deadline = |taint: &Taint| {
        let Some(toleration) = exposure.tolerations.iter().find(|each| each.tolerates(taint)) else {
            return Some(now);
        };
        let seconds = toleration.seconds?;
        Some(if seconds <= 0 { now } else { after(taint.added_at.unwrap_or(now), seconds) })
    };
    match exposure.taints.iter().filter(|taint| taint.effect == effect::NO_EXECUTE).filter_map(deadline).min() {
        None => Verdict::Forever,
        Some(earliest) if earliest <= now => Verdict::EvictNow,
        Some(earliest) => Verdict::Until(earliest),
    }
}

pub(crate) fn after(start: Timestamp, seconds: i64) -> Timestamp {
    start.saturating_add(seconds.saturating_mul(1000))
}

/// A taint that stays keeps its place and its time, so applying an edit twice changes nothing more.
pub(crate) fn edit(now: Timestamp, edit: &TaintEdit) -> Vec<Taint> {
    let listed = |list: &[Taint], taint: &Taint| list.iter().any(|each| same(each, taint));
    let mut taints = Vec::new();
    for taint in &edit.current {
        let removed = listed(&edit.remove, taint) && !listed(&edit.add, taint);
        if !removed && !listed(&taints, taint) {
            taints.push(taint.clone());
        }
    }
    for added in &edit.add {
        match taints.iter_mut().find(|each| same(each, added)) {
            Some(present) => present.value.clone_from(&added.value),
            None => taints.push(Taint { added_at: added.added_at.or(Some(now)), ..added.clone() }),
        }
    }
    taints
}

pub(crate) fn same(one: &Taint, other: &Taint) -> bool {
    one.key == other.key && one.effect == other.effect
}

pub(crate) fn with_defaults(settings: &TolerationSettings, domain: &str, existing: &[Toleration]) -> Vec<Toleration> {
    let mut tolerations = existing.to_vec();
    for (name, seconds) in [("not-ready", settings.not_ready_seconds), ("unreachable", settings.unreachable_seconds)] {
        let taint = Taint { key: format!("{domain}/{name}"), effect: effect::NO_EXECUTE.into(), ..Taint::default() };
        if !existing.iter().any(|each| each.tolerates(&taint)) {
            tolerations.push(Toleration {
                key: taint.key,
                operator: "Exists".into(),
                value: String::new(),
                effect: taint.effect,
                seconds: Some(seconds.into()),
            });
        }
    }
    tolerations
}
