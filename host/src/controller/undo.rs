//! Decides when a removal is off, and undoes it.

use std::sync::Arc;

use bayplan_contract::Timestamp;
use bayplan_contract::words::cause;
use bayplan_objects::{Node, Pod};
use kube::runtime::events::EventType;
use tokio::time::Instant;

use super::Controller;
use super::cache::{is_live, is_movable};
use super::drain::Drain;
use super::launch::{Phase, Removal};
use super::records::datetime;

/// How long a node is left alone after a drain of it failed.
const SPARED_AFTER_FAILURE: Timestamp = 600_000;
/// The same, when the cluster merely changed under a drain that had not begun.
const SPARED_AFTER_CHANGE: Timestamp = 15_000;

impl Controller {
    /// Why the pod forbids the removal, if it does.
    pub(super) fn objection(&self, removal: &Removal, pod: &Pod) -> Option<String> {
        if !is_live(pod) || removal.job_over {
            return None;
        }
        let movable = !pod.is_node_bound();
        let why = self
            .cache
            .cluster
            .protection(pod)
            .or_else(|| (movable && !self.settings.scope.admits(pod)).then(|| "is out of scope".to_owned()))
            .or_else(|| (movable && removal.cause == cause::EMPTY).then(|| "has just arrived".to_owned()))?;
        Some(format!("pod {} on {} {why}", pod.key(), pod.node))
    }

    /// Why the removal is off, and for how long its nodes are then left alone.
    pub(super) fn reason_to_undo(&self, drain: &Drain, now: Timestamp) -> Option<(String, Timestamp)> {
        let removal = &drain.removal;
        let (begun, busy) = (removal.evicting_since.is_some(), self.residents(drain).any(|pod| is_movable(pod)));
        let changed = |why: String| Some((why, if begun { SPARED_AFTER_FAILURE } else { SPARED_AFTER_CHANGE }));
        for pool in drain.launches.iter().map(|launch| &launch.spec.pool) {
            if self.restraints.removals_paused(pool) {
                return Some(("removals are paused".to_owned(), 0));
            }
            if let Some(why) = self.surroundings.frozen.get(pool) {
                return changed(format!("it {why}"));
            }
            if busy && !removal.job_over && self.pool(pool).is_none() {
                return changed(format!("pool {pool} no longer exists"));
            }
        }
        if !begun && drain.launches.len() < removal.launch_count as usize {
            return changed("the removal was recorded only in part".to_owned());
        }
        let protected = |node: &Arc<Node>| Some(format!("node {} {}", node.meta.name, node.protection()?));
        let objection = drain.objection.clone().or_else(|| self.nodes_of(drain).find_map(protected));
        if let Some(why) = objection.or_else(|| self.residents(drain).find_map(|pod| self.objection(removal, pod))) {
            return changed(why);
        }
        if busy {
            let lost = |name: &&String| self.records.get(name).is_none_or(|launch| launch.phase() > Phase::Ready);
            if let Some(name) = removal.replacements.iter().find(lost) {
                return changed(format!("its replacement {name} did not come up, or has gone"));
            }
            let lost = |node: &String| self.cache.node(node).is_none_or(|it| it.cordoned) || self.must_be_vacated(node);
            if let Some(node) = self.destinations(drain).find(|node| lost(node)) {
                return changed(format!("node {node}, which was to take its pods, no longer can"));
            }
        }

        let started = drain.launches.iter().map(|launch| launch.since()).min().unwrap_or(now);
        let waited = started.saturating_add(self.settings.join_timeout);
        let since = removal.evicting_since.map_or(waited, jiff::Timestamp::as_millisecond);
        // Pods that are already on their way out cannot be called back, so they are waited for.
        ((busy || !begun) && now >= since.saturating_add(self.settings.drain_timeout)).then(|| {
            let refusal = drain.refusals.first_key_value().map(|(pod, why)| format!(": {pod}: {why}"));
            (format!("it did not finish in time{}", refusal.unwrap_or_default()), SPARED_AFTER_FAILURE)
        })
    }

    pub(super) fn undo(&mut self, drain: &Drain, why: &str, spared_for: Timestamp, now: Timestamp) {
        for launch in &drain.launches {
            self.enter(launch, Phase::Ready, now, &format!("a removal was undone: {why}"));
            self.records.edit(launch.name(), |status| {
                (status.removal, status.spared_until) = (None, datetime(now + spared_for).filter(|_| spared_for > 0));
            });
            self.report_drain(launch, EventType::Warning, "DrainUndone", why);
            self.operations.metrics().removal("undone");
        }
        // Once a pod has been evicted, its successor needs the replacement.
        for name in drain.removal.replacements.iter().filter(|_| drain.removal.evicting_since.is_none()) {
            let own = self.records.get(name).filter(|it| it.spec.replaces.as_ref() == Some(&drain.removal.id));
            if let Some(launch) = own.filter(|it| it.in_flight() && !self.is_busy(it)).cloned() {
                self.enter(&launch, Phase::Removing, now, "the removal that it was for is off");
            }
        }
        self.schedule.change(Instant::now());
    }
}
