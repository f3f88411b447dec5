//! Which changes deserve a pass. Additions, deletions and other kinds do; the policy judges pods' and nodes' updates.

use std::sync::Arc;

use bayplan_contract::{Duration, Timestamp, keys};
use bayplan_objects::{Kind, Node, Object, Pod};

use super::request::Change;
use super::{JudgeRequest, Judged, Provisioning};
use crate::cluster::{Changed, has_taint, is_closed, is_waiting};
use crate::nomination::Reservations;
use crate::room::is_routine;
use crate::turn::Turn;
use crate::{Count, Effect};

/// Past this many changes that wait for the policy, a pass is cheaper than asking about more.
const MOST_UNJUDGED: usize = 5000;
/// The least time between two questions.
const JUDGING_GAP: Duration = 100;

/// Updates on whose significance the policy has yet to be asked.
#[derive(Default)]
pub(super) struct Unjudged {
    pods: Vec<Change<Pod>>,
    nodes: Vec<Change<Node>>,
    is_asking: bool,
    asked_at: Timestamp,
}

impl Provisioning {
    pub(crate) fn note_change(&mut self, changed: Changed, reservations: &Reservations, cx: &Turn) {
        let unjudged = &mut self.unjudged;
        match (changed.before, changed.after) {
            (Some(Object::Pod(before)), Some(Object::Pod(after)))
                if before.meta.uid == after.meta.uid && unjudged.pods.len() < MOST_UNJUDGED =>
            {
                unjudged.pods.push((before, after, cx.now));
            }
            (_, Some(Object::Pod(after))) => self.schedule_for_pod(&after, cx.now, reservations, cx),
            (Some(Object::Node(before)), Some(Object::Node(after)))
                if before.meta.uid == after.meta.uid && unjudged.nodes.len() < MOST_UNJUDGED =>
            {
                unjudged.nodes.push((before, after, cx.now));
            }
            (Some(Object::Pod(_)), None) => self.schedule.review(cx.now),
            (Some(Object::Node(node)), None) | (None, Some(Object::Node(node))) if is_in_transit(&node) => {
                self.schedule.review(cx.now);
            }
            (before, after) if is_routine(changed.kind, before.is_some() && after.is_some()) => {
                self.schedule.review(cx.now)
            }
            _ => self.schedule.change(cx.now),
        }
    }

    fn schedule_for_pod(&mut self, pod: &Pod, heard: Timestamp, reservations: &Reservations, cx: &Turn) {
        let key = pod.key();
        let needs_node = cx.cluster.cache.pod(&key).is_some_and(|pod| is_waiting(pod) && !pod.is_node_bound())
            && reservations.of(&key).is_none()
            && cx.settings.scope.admits(pod);
        match (needs_node, self.told.contains_key(&key)) {
            (true, false) => self.schedule.demand(heard),
            (true, true) => self.schedule.change(heard),
            (false, _) => self.schedule.review(heard),
        }
    }

    /// When the policy is next to be asked. None while there is nothing to ask, or it is being asked.
    pub(crate) fn judging_due(&self) -> Option<Timestamp> {
        let Unjudged { pods, nodes, is_asking, asked_at } = &self.unjudged;
        (!(*is_asking || pods.is_empty() && nodes.is_empty())).then_some(asked_at + JUDGING_GAP)
    }

    pub(crate) fn start_judging(&mut self, cx: &mut Turn) {
        let (pods, nodes) = (std::mem::take(&mut self.unjudged.pods), std::mem::take(&mut self.unjudged.nodes));
        // With no policy there is nothing to wake, and a new one starts with a pass.
        let Some(policy) = self.policy.as_ref().map(Arc::clone) else { return };
        (self.unjudged.is_asking, self.unjudged.asked_at) = (true, cx.now);
        let (now, unfiltered) = (cx.now, cx.settings.unfiltered);
        cx.out.effects.push(Effect::Judge(JudgeRequest { policy, now, unfiltered, pods, nodes }));
    }

    pub(crate) fn finish_judging(&mut self, judged: Option<Judged>, reservations: &Reservations, cx: &mut Turn) {
        self.unjudged.is_asking = false;
        let Some(Judged { pods, nodes }) = judged else { return self.schedule.change(cx.now) };
        for ((_, pod, heard), field) in pods {
            cx.count(Count::Change(Kind::Pod, field.is_some()));
            if let Some(field) = field {
                tracing::trace!(pod = pod.key(), field, "a significant change");
                self.schedule_for_pod(&pod, heard, reservations, cx);
            }
        }
        for ((before, node, heard), field) in nodes {
            cx.count(Count::Change(Kind::Node, field.is_some()));
            if let Some(field) = field {
                tracing::trace!(node = node.meta.name, field, "a significant change");
                if is_in_transit(&before) || is_in_transit(&node) {
                    self.schedule.review(heard);
                } else {
                    self.schedule.change(heard);
                }
            }
        }
    }
}

/// Whether we are opening or removing the node. Should that go wrong, its Launch asks for a pass.
fn is_in_transit(node: &Node) -> bool {
    is_closed(node) || has_taint(node, keys::LEAVING)
}
