//! Hands each input to the part that owns what it is about.

use std::collections::HashSet;

use bayplan_contract::{Duration, Timestamp};
use bayplan_objects::{Kind, Node, Object, Pod};

use super::{State, turn};
use crate::calls::Purpose;
use crate::cluster::{Changed, Freshness};
use crate::launch::machine_removed;
use crate::provisioning::Actors;
use crate::turn::Turn;
use crate::{CallId, Count, Eviction, Failure, Input, Reply, Source, Update};

impl State {
    pub(super) fn take_in(&mut self, input: Input, now: Timestamp) {
        let (actors, cx) = (&mut self.actors, &mut turn!(self, now));
        match input {
            Input::Watch(source, update) => self.watched(source, update, now),
            Input::Stored(data) => actors.breakers.take_stored(data.as_ref(), cx),
            Input::Policy(policy) => self.provisioning.set_policy(policy, now),
            Input::MachinesChanged => cx.out.relist = true,
            Input::Catalog(regional) => {
                self.cluster.catalog.take_regional(regional);
                self.out.replan = true;
                self.out.round_by(now);
            }
            Input::Reply(id, reply) => self.replied(id, reply, now),
            Input::Planned(planned) => self.provisioning.finish_pass(planned, actors, cx),
            Input::Judged(judged) => self.provisioning.finish_judging(judged, &actors.nominations.reservations, cx),
            Input::Wake => {}
        }
    }

    fn watched(&mut self, source: Source, update: Update, now: Timestamp) {
        match update {
            Update::Object(object) => {
                let changed = self.cluster.put(object, now);
                changed.into_iter().for_each(|changed| self.follow(changed, now));
            }
            Update::Launch(launch) => {
                let name = launch.name.clone();
                if self.actors.launches.observe(*launch, &mut turn!(self, now)) {
                    self.actors.nominations.restore_later(name);
                }
            }
            Update::Malformed(key) => {
                if let Source::Objects(kind @ (Kind::Pool | Kind::InstanceType)) = source {
                    self.out.replan |= self.cluster.unreadable.insert((kind, key));
                    self.out.round_by(now);
                }
            }
            Update::Deleted(key) => self.forget(source, key, now),
            Update::Listed(keys) => self.relist(source, &keys, Freshness::Current, now),
            Update::Absent => {
                if source == Source::Launches {
                    tracing::warn!("launching nothing until the CRDs are there: `bayplan crds | kubectl apply -f -`");
                }
                self.relist(source, &HashSet::new(), Freshness::Absent, now);
            }
            Update::Lost => self.set_freshness(source, Freshness::Stale, now),
        }
    }

    fn forget(&mut self, source: Source, key: String, now: Timestamp) {
        match source {
            Source::Objects(kind) => {
                let changed = self.cluster.remove(kind, key, now);
                self.follow(changed, now);
            }
            Source::Launches => {
                self.actors.launches.forget(&key);
                self.out.review = true;
                self.out.round_by(now);
            }
        }
    }

    fn relist(&mut self, source: Source, keys: &HashSet<String>, freshness: Freshness, now: Timestamp) {
        match source {
            Source::Launches => self.actors.launches.retain_listed(keys),
            Source::Objects(kind) => {
                self.cluster.keys_not_among(kind, keys).into_iter().for_each(|key| self.forget(source, key, now));
            }
        }
        self.set_freshness(source, freshness, now);
    }

    fn set_freshness(&mut self, source: Source, freshness: Freshness, now: Timestamp) {
        let cache = &mut self.cluster.cache;
        let was_current = cache.is_current();
        cache.freshness.insert(source, freshness);
        if cache.is_current() && !was_current {
            let (nodes, pods) = (cache.objects.nodes().len(), cache.objects.pods().len());
            tracing::info!(nodes, pods, "the caches are in sync");
        }
        self.out.replan = true;
        self.out.round_by(now);
    }

    /// Tells the parts of an object that has come, changed or gone.
    fn follow(&mut self, changed: Changed, now: Timestamp) {
        let (Actors { launches, nominations, .. }, cx) = (&mut self.actors, &mut turn!(self, now));
        let needs_round = match (changed.kind, &changed.before, &changed.after) {
            (Kind::Pod, before, after) => {
                let was_waited_on = nominations.backlog() > 0 || launches.removals().next().is_some();
                let after = if let Some(Object::Pod(after)) = after { Some(&**after) } else { None };
                if before.as_ref().is_some_and(|before| after.is_none_or(|after| after.meta.uid != before.meta().uid)) {
                    nominations.follow_pod(&changed.key, None, launches, cx);
                }
                if let (Some(Object::Pod(before)), Some(after)) = (before, after) {
                    waited(before, after, now).into_iter().for_each(|wait| cx.count(Count::Waited(wait)));
                }
                after.into_iter().for_each(|after| nominations.follow_pod(&changed.key, Some(after), launches, cx));
                was_waited_on || after.is_some_and(|pod| pod.handover().is_some())
            }
            (_, Some(Object::Node(before)), Some(Object::Node(after))) => bears_on_launch(before, after),
            (Kind::Node, ..) => {
                // Not every provider can tell us when a machine has got its Node.
                cx.out.relist = true;
                true
            }
            (kind, ..) => matches!(kind, Kind::Pool | Kind::InstanceType | Kind::ResourceSlice),
        };
        if needs_round {
            cx.want_round();
        }
        self.provisioning.note_change(changed, &nominations.reservations, cx);
    }

    fn replied(&mut self, id: CallId, reply: Result<Reply, Failure>, now: Timestamp) {
        let Some((ended, purpose)) = self.calls.end(id) else { return };
        if let Ok(Reply::Object(object)) = &reply
            && let Some(changed) = self.cluster.put_written(object.clone(), now)
        {
            self.follow(changed, now);
        }
        let (Actors { breakers, launches, nominations, disruption, .. }, cx) =
            (&mut self.actors, &mut turn!(self, now));
        cx.want_round();
        let outcome = match purpose {
            Purpose::Launch(launch, call) => launches.replied((launch, call), reply, breakers, cx),
            Purpose::RemoveMachine(id) => machine_removed(id, reply, cx),
            Purpose::Patch => reply.map(drop),
            Purpose::Nominate { pod, node, times } => nominations.nominated((pod, node, times), reply),
            Purpose::Evict { removal, pod } => reply.map(|reply| {
                let answer = if let Reply::Eviction(answer) = reply { answer } else { Eviction::Done };
                disruption.evicted(&removal, pod, answer, launches, cx);
            }),
            Purpose::RereadPods { removal, is_last_look } => reply.map(|reply| {
                if let Reply::Pods(pods) = reply {
                    disruption.pods_reread(&removal, (is_last_look, &pods), launches, breakers, cx);
                }
            }),
            Purpose::SaveState(changes) => {
                breakers.saved(changes, reply.is_ok());
                reply.map(drop)
            }
            Purpose::ListMachines => return self.machines_listed(id, reply, now),
        };
        if let Err(failure) = outcome {
            self.calls.back_off(ended, &failure, now);
        }
    }

    fn machines_listed(&mut self, id: CallId, reply: Result<Reply, Failure>, now: Timestamp) {
        match reply {
            Ok(Reply::Machines(machines, view)) => self.out.replan |= self.cluster.listed(id, machines, *view),
            Ok(_) => {}
            Err(failure) => {
                tracing::warn!("doing nothing until the provider can list its machines: {failure}");
                self.cluster.machines.distrust();
                self.pace.listing_failed(now);
            }
        }
    }
}

/// How long a pod that this update binds had been unschedulable.
fn waited(before: &Pod, after: &Pod, now: Timestamp) -> Option<Duration> {
    let is_bound = before.node.is_empty() && !after.node.is_empty() && !after.is_daemon();
    let conditions = is_bound.then(|| before.status.conditions())?;
    let since = conditions.iter().find(|it| it.kind == "PodScheduled" && it.reason == "Unschedulable")?.since;
    Some((now - since.or(before.meta.created_at)?).max(0))
}

/// Whether an update of a Node is more than a heartbeat.
fn bears_on_launch(before: &Node, after: &Node) -> bool {
    let (was, is) = (&before.meta, &after.meta);
    (&was.uid, &was.labels, &was.annotations) != (&is.uid, &is.labels, &is.annotations)
        || (&before.taints, &before.allocatable) != (&after.taints, &after.allocatable)
        || (before.is_ready(), before.attached_volumes) != (after.is_ready(), after.attached_volumes)
}
