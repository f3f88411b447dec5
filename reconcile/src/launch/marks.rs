//! Keeps the labels and taints of our Nodes as their Launches call for.
//!
//! Few DaemonSets tolerate the starting taint, so other pods could take their room when it is lifted.
//! All of them tolerate a cordon. Where that matters, a Ready node trades the taint for a cordon until it opens.

use std::collections::BTreeMap;
use std::sync::Arc;

use bayplan_contract::words::effect;
use bayplan_contract::{Duration, Pairs, Taint, Timestamp, keys, set_pair};
use bayplan_objects::{NODE_CLASS_ANNOTATION, Node};

use super::tenants::tolerates_leaving;
use super::{LAUNCH_LABEL, Launch, Launches, Phase};
use crate::calls::{Purpose, Subject};
use crate::cluster::{cordoned_at, has_taint, is_closed, is_movable, no_schedule};
use crate::turn::{Turn, datetime};
use crate::{Call, NodePatch, Retaint};

/// A Node with no Launch may only seem so for this long, until the provider has tied it to its machine.
const UNMATCHED_FOR: Duration = 5000;
/// The value by which we know a label for load balancers as ours to take off again.
const OURS: &str = "bayplan";

/// The Nodes that may need a patch, each with since when it has had no Launch.
#[derive(Default)]
pub(super) struct Marks(BTreeMap<String, Option<Timestamp>>);

impl Marks {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn check(&mut self, node: &str) {
        self.0.entry(node.to_owned()).or_default();
    }
}

impl Launches {
    pub(super) fn mark_nodes(&mut self, cx: &mut Turn) {
        let cluster = cx.cluster;
        for (name, unmatched_since) in std::mem::take(&mut self.marks.0) {
            let Some(node) = cluster.cache.node(&name) else { continue };
            let launch = self.of_node(&name, cluster).cloned();
            let Some(patch) = self.patch_for(node, launch.as_deref(), cx) else { continue };
            let is_unmatched = launch.is_none() && !self.is_leaving(&name, cluster);
            let unmatched_since = unmatched_since.or(Some(cx.now)).filter(|_| is_unmatched);
            if unmatched_since.is_none_or(|since| cx.now >= since + UNMATCHED_FOR) {
                cx.call(Subject::Node(name.clone()), Purpose::Patch, Call::PatchNode(Box::new(patch)));
            }
            self.marks.0.insert(name, unmatched_since);
        }
    }

    /// The patch that the node needs, if any. One of ours that has lost its Launch is left usable.
    fn patch_for(&self, node: &Arc<Node>, launch: Option<&Launch>, cx: &Turn) -> Option<NodePatch> {
        // Karpenter ties a Node to its claim when it lifts that taint.
        let may_be_ours = node.meta.label(keys::POOL).is_some() && !has_taint(node, "karpenter.sh/unregistered");
        if node.meta.deleted_at.is_some() || launch.is_none() && !may_be_ours {
            return None;
        }
        let (mut labels, mut annotations) = (Pairs::new(), Pairs::new());
        if let Some(launch) = launch {
            let ours = [(keys::POOL, launch.spec.pool.as_str()), (LAUNCH_LABEL, &launch.name)];
            let wrong = ours.into_iter().filter(|(key, value)| node.meta.label(key) != Some(value));
            // The rest are set once, for providers that cannot; after that they are the user's to change.
            let planned = launch.spec.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            let missing = planned.filter(|(key, _)| launch.in_flight() && node.meta.label(key).is_none());
            missing.chain(wrong).for_each(|(key, value)| set_pair(&mut labels, key, value));
            if let Some(class) = &launch.spec.node_class
                && node.meta.annotation(NODE_CLASS_ANNOTATION).is_none()
            {
                set_pair(&mut annotations, NODE_CLASS_ANNOTATION, class);
            }
        }
        let (leaving, mut unlabel) = (self.is_leaving(&node.meta.name, cx.cluster), Vec::new());
        match node.meta.label(keys::EXCLUDE_FROM_BALANCERS) {
            None if leaving => set_pair(&mut labels, keys::EXCLUDE_FROM_BALANCERS, OURS),
            Some(OURS) if !leaving => unlabel.push(keys::EXCLUDE_FROM_BALANCERS.to_owned()),
            _ => {}
        }
        let retaint = self.retaint(node, launch.map(Launch::phase), leaving, cx);
        let is_needed = retaint.is_some() || !labels.is_empty() || !unlabel.is_empty() || !annotations.is_empty();
        is_needed.then(|| NodePatch { node: Arc::clone(node), labels, unlabel, annotations, retaint })
    }

    fn retaint(&self, node: &Node, phase: Option<Phase>, leaving: bool, cx: &Turn) -> Option<Retaint> {
        let opens = phase.map_or(node.is_ready() && !leaving, |phase| phase == Phase::Ready) && is_closed(node);
        let whole = phase == Some(Phase::Registered) && node.is_ready() && is_closed(node);
        let cordons = whole && self.daemons_wait() && !node.cordoned && cordoned_at(node).is_none();
        if !opens && !cordons && leaving == has_taint(node, keys::LEAVING) {
            return None;
        }
        let lifted = |taint: &Taint| taint.key == keys::LEAVING || taint.key == keys::STARTING && (opens || cordons);
        let mut taints: Vec<Taint> = node.taints.iter().filter(|taint| !lifted(taint)).cloned().collect();
        taints.extend(leaving.then(|| no_schedule(keys::LEAVING)));
        // The successor of a pod that tolerates that would come back, as the emptiest node scores best.
        if leaving && cx.cluster.cache.pods_on(&node.meta.name).any(|pod| is_movable(pod) && tolerates_leaving(pod)) {
            taints.push(Taint { effect: effect::PREFER_NO_SCHEDULE.to_owned(), ..no_schedule(keys::LEAVING) });
        }
        taints.extend(cordons.then(|| no_schedule(keys::UNSCHEDULABLE)));
        let cordon = (cordons || cordoned_at(node).is_some()).then(|| datetime(cx.now).filter(|_| cordons));
        Some(Retaint { taints, cordon })
    }
}
