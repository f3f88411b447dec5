//! Keeps the labels and taints of our Nodes as their Launches call for.
//!
//! Few DaemonSets tolerate the starting taint, so other pods could take their room when it is lifted.
//! All of them tolerate a cordon. Where that matters, a Ready node trades the taint for a cordon until it opens.

use std::sync::Arc;

use bayplan_contract::words::effect;
use bayplan_contract::{Taint, Timestamp, keys};
use bayplan_objects::{NODE_CLASS_ANNOTATION, Node};
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::cache::has_taint;
use super::jobs::{Subject, then};
use super::launch::{CORDONED, LAUNCH_LABEL, Launch, Phase};
use super::records::datetime;
use super::{Controller, api};

/// A Node with no Launch may only seem so for this long, until the provider has tied it to its machine.
const UNMATCHED_FOR: Timestamp = 5000;

fn no_schedule(key: &str) -> Taint {
    Taint { key: key.to_owned(), effect: effect::NO_SCHEDULE.to_owned(), ..Taint::default() }
}

pub(super) fn cordoned_at(node: &Node) -> Option<Timestamp> {
    node.meta.annotation(CORDONED).map(|time| time.parse().map_or(0, jiff::Timestamp::as_millisecond))
}

/// Reads a cordon of ours as the starting taint that it stands in for.
pub(super) fn see_through_cordon(node: &mut Arc<Node>) {
    if cordoned_at(node).is_some() {
        let node = Arc::make_mut(node);
        node.cordoned = false;
        node.taints.retain(|taint| taint.key != keys::UNSCHEDULABLE && taint.key != keys::STARTING);
        node.taints.push(no_schedule(keys::STARTING));
    }
}

impl Controller {
    pub(super) fn reconcile_nodes(&mut self, now: Timestamp) {
        for (name, node) in self.cache.cluster.nodes().clone().iter() {
            let launch = self.launch_of(name).cloned();
            if let Some(offer) = launch.as_deref().and_then(Launch::offering)
                && node.is_ready()
                && self.catalog.correct(&offer.instance_type, node)
            {
                self.schedule.change(Instant::now());
            }
            let Some(patch) = self.patch_for(node, launch.as_deref(), now) else { continue };
            if launch.is_none()
                && !self.is_leaving(name)
                && !self.mismatches.has_lasted(&format!("node/{name}"), UNMATCHED_FOR, now)
            {
                continue;
            }
            let (client, name) = (self.client.clone(), name.to_owned());
            self.jobs.start(Subject::Node(name.clone()), async move {
                let patched = api::patch_node(client, &name, patch).await?;
                then(|controller| controller.put_written(patched))
            });
        }
    }

    /// The merge patch that the node needs, if any. One of ours that has lost its Launch is left usable.
    fn patch_for(&self, node: &Node, launch: Option<&Launch>, now: Timestamp) -> Option<Value> {
        if node.meta.deleted_at.is_some() || launch.is_none() && node.meta.label(keys::POOL).is_none() {
            return None;
        }
        let phase = launch.map(Launch::phase);
        let leaving = self.is_leaving(&node.meta.name);
        let opens =
            phase.map_or(node.is_ready() && !leaving, |phase| phase == Phase::Ready) && has_taint(node, keys::STARTING);
        let whole = phase == Some(Phase::Registered) && node.is_ready() && has_taint(node, keys::STARTING);
        let cordons = self.last_pass.daemons_wait && whole && !node.cordoned && cordoned_at(node).is_none();
        let retaint = opens || cordons || leaving != has_taint(node, keys::LEAVING);

        let (mut labels, mut annotations) = (Map::new(), Map::new());
        if let Some(launch) = launch {
            let ours = [(keys::POOL, launch.spec.pool.as_str()), (LAUNCH_LABEL, launch.name())];
            let wrong = ours.into_iter().filter(|(key, value)| node.meta.label(key) != Some(value));
            // The rest are set once, for providers that cannot; after that they are the user's to change.
            let planned = launch.spec.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            let missing = planned.filter(|(key, _)| launch.in_flight() && node.meta.label(key).is_none());
            labels.extend(missing.chain(wrong).map(|(key, value)| (key.to_owned(), value.into())));
            if let Some(class) = launch.spec.node_class.as_deref()
                && node.meta.annotation(NODE_CLASS_ANNOTATION).is_none()
            {
                annotations.insert(NODE_CLASS_ANNOTATION.to_owned(), class.into());
            }
        }
        if !retaint && labels.is_empty() && annotations.is_empty() {
            return None;
        }

        let mut patch = json!({"metadata": {"uid": node.meta.uid, "labels": labels, "annotations": annotations}});
        if retaint {
            let lifted =
                |taint: &Taint| taint.key == keys::LEAVING || taint.key == keys::STARTING && (opens || cordons);
            let mut taints: Vec<Taint> = node.taints.iter().filter(|taint| !lifted(taint)).cloned().collect();
            taints.extend(leaving.then(|| no_schedule(keys::LEAVING)));
            taints.extend(cordons.then(|| no_schedule(keys::UNSCHEDULABLE)));
            let written = |taint: &Taint| {
                let added_at = taint.added_at.and_then(datetime);
                json!({"key": taint.key, "value": taint.value, "effect": taint.effect, "timeAdded": added_at})
            };
            // The list is replaced whole, so it must be the one that we read.
            patch["metadata"]["resourceVersion"] = node.meta.resource_version.as_str().into();
            patch["spec"] = json!({"taints": taints.iter().map(written).collect::<Vec<_>>()});
            if cordons || cordoned_at(node).is_some() {
                patch["spec"]["unschedulable"] = cordons.into();
                patch["metadata"]["annotations"][CORDONED] = json!(datetime(now).filter(|_| cordons));
            }
        }
        Some(patch)
    }
}
