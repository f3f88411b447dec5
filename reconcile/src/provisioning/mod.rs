//! When to ask the policy, what to tell it, and what becomes of its answer.

mod admission;
mod capped;
mod commit;
mod history;
mod overdue;
mod request;
mod schedule;
mod significance;
mod stand_ins;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::{Duration, PodNote, Timestamp};
use bayplan_objects::Options;

use crate::breakers::{Admission, Breakers};
use crate::disruption::Disruption;
use crate::launch::Launches;
use crate::nomination::Nominations;
use crate::room::{self, Room};
use crate::turn::Turn;
use crate::{Effect, Reason, Regarding, Settings, Source};
pub use request::{JudgeRequest, Judged, PlanRequest, Planned, PolicyRef};
use schedule::Schedule;

/// When to plan again after a failure, unless another policy takes over first.
const RETRY_AFTER: Duration = 10_000;

/// The parts that a pass reads, and that its moves change.
#[derive(Default)]
pub(crate) struct Actors {
    pub(crate) breakers: Breakers,
    pub(crate) launches: Launches,
    pub(crate) nominations: Nominations,
    pub(crate) room: Room,
    pub(crate) disruption: Disruption,
}

pub(crate) struct Provisioning {
    policy: Option<Arc<PolicyRef>>,
    schedule: Schedule,
    is_planning: bool,
    /// Whether the last pass kept waiting pods from the policy. The next may be the one that plans them.
    has_withheld: bool,
    unjudged: significance::Unjudged,
    names: commit::Names,
    overdue: overdue::Overdue,
    slice_owners: request::SliceOwners,
    /// What each waiting pod was last told, so that it is told only of changes.
    told: BTreeMap<String, String>,
    warnings: BTreeSet<String>,
    notices: BTreeSet<String>,
}

impl Provisioning {
    pub(crate) fn new(settings: &Settings, seed: u64, now: Timestamp) -> Self {
        Self {
            policy: None,
            schedule: Schedule::new(settings.batch_window, settings.batch_max, settings.pass_period, now),
            is_planning: false,
            has_withheld: false,
            unjudged: Default::default(),
            names: commit::Names::new(seed),
            overdue: Default::default(),
            slice_owners: Default::default(),
            told: BTreeMap::new(),
            warnings: BTreeSet::new(),
            notices: BTreeSet::new(),
        }
    }

    pub(crate) fn set_policy(&mut self, policy: Option<Arc<PolicyRef>>, now: Timestamp) {
        self.policy = policy;
        self.schedule.change(now);
    }

    /// Takes what the other parts have said of the next pass.
    pub(crate) fn take_wishes(&mut self, cx: &mut Turn) {
        if std::mem::take(&mut cx.out.replan) {
            self.schedule.change(cx.now);
        }
        if std::mem::take(&mut cx.out.review) {
            self.schedule.review(cx.now);
        }
        if std::mem::take(&mut cx.out.landing) {
            self.schedule.landing(cx.now);
        }
    }

    /// When the next pass is due. None while none may start.
    pub(crate) fn pass_due(&self, cx: &Turn) -> Option<Timestamp> {
        let has_records = cx.settings.dry_run || cx.cluster.cache.serves(Source::Launches);
        (!self.is_planning && has_records).then(|| self.schedule.due())
    }

    pub(crate) fn start_pass(&mut self, actors: &Actors, cx: &mut Turn) {
        self.schedule.pass_started(cx.now);
        let Some(policy) = self.policy.clone() else { return };
        let is_new = |key: &String| !self.told.contains_key(key) && actors.nominations.reservations.of(key).is_none();
        // Pods that got no node may be waiting to see whether those of their siblings come.
        let is_buying = actors.launches.in_flight().any(|launch| launch.spec.replaces.is_none());
        let may_get_node = |key: &String| is_new(key) || is_buying && self.told.contains_key(key);
        let pods_wait = self.has_withheld
            || cx.cluster.cache.waiting_pods().any(|(key, _)| may_get_node(key))
            || actors.launches.taken_back(cx.cluster).any(|launch| cx.cluster.is_busy(&launch.machine_id()));
        let (history, targets) = history::history(actors, pods_wait, cx);
        let mut cluster = cx.cluster.cache.objects.clone();
        cx.settings.given.iter().for_each(|object| drop(cluster.insert(object.clone())));

        self.is_planning = true;
        cx.out.effects.push(Effect::Plan(Box::new(PlanRequest {
            policy,
            cluster,
            options: Options { now: cx.now, adopt_karpenter_nodes: cx.settings.dry_run, ..cx.settings.options.clone() },
            history,
            targets,
            provider: Arc::clone(&cx.cluster.provider),
            caps: cx.settings.caps.clone(),
            tripped: actors.breakers.copy_tripped(),
            short: cx.cluster.cache.replicas.short().clone(),
            slice_owners: self.slice_owners.clone(),
        })));
    }

    pub(crate) fn finish_pass(&mut self, planned: Option<Arc<Planned>>, actors: &mut Actors, cx: &mut Turn) {
        self.is_planning = false;
        let Some(planned) = planned else { return self.schedule.wake_in(RETRY_AFTER, cx.now) };
        // What was decided on a cache that has since gone stale, or by a policy since replaced, is dropped.
        if self.policy.as_ref().is_none_or(|current| current.id != planned.policy.id) || !cx.cluster.is_current() {
            return self.schedule.change(cx.now);
        }
        let (snapshot, outcome, started) = (&planned.input.snapshot, &planned.outcome, planned.input.context.now);
        self.slice_owners.clone_from(&planned.slice_owners);
        planned.warnings.difference(&self.warnings).for_each(|warning| tracing::warn!("{warning}"));
        self.warnings.clone_from(&planned.warnings);
        let notices = BTreeSet::from_iter(outcome.notices.iter().cloned());
        notices.difference(&self.notices).for_each(|it| cx.event(Regarding::Controller, Reason::Notice, it.clone()));
        self.notices = notices;
        actors.breakers.remember(&planned.lessons);
        actors.launches.daemon_sets.clone_from(&snapshot.daemon_sets);
        let expelled = snapshot.pods.iter().zip(&planned.input.pod_names).filter(|(pod, _)| pod.evicted_at.is_some());
        actors.launches.expelled = expelled.map(|(_, key)| key.clone()).collect();
        let prepaid = snapshot.nodes.iter().filter(|node| node.is_prepaid() || node.commitment().is_some());
        actors.launches.prepaid = prepaid.map(|node| node.name.clone()).collect();
        actors.breakers.note_unavailable(snapshot);
        let waiting = snapshot.pods.iter().filter(|pod| pod.node.is_none()).count();
        tracing::debug!(waiting, moves = outcome.accepted.len(), took_ms = cx.now - started, "planned");
        if !cx.settings.dry_run {
            let admission = admission::admit(&planned, actors, cx);
            self.tell_pods(&planned, &admission, cx);
            stand_ins::keep_seats(&planned, actors);
            for step in &admission.moves {
                commit::commit(step, &planned, &mut self.names, actors, cx);
            }
            self.overdue.tell(&planned, &admission, &mut actors.launches, cx);
            let findings = stand_ins::findings(&planned, &admission, actors);
            actors.room.found(&planned.askers, findings, cx);
        }

        let evictions = snapshot.pods.iter().filter_map(|pod| pod.evicted_at);
        let stock_outs = actors.breakers.setbacks().avoided(started).map(|(.., until)| until);
        let expiries = evictions.chain(stock_outs).chain(actors.disruption.expiries(&actors.launches));
        let expiries = expiries.chain(room::expiries(&cx.cluster.cache.objects, started));
        if let Some(at) = expiries.filter(|at| *at > started).chain(outcome.decisions.wake_at).min() {
            self.schedule.wake_in(at.saturating_sub(cx.now).saturating_add(1), cx.now);
        }
        cx.out.effects.push(Effect::Passed(planned));
    }

    /// Publishes why each waiting pod that gets no node gets none.
    fn tell_pods(&mut self, Planned { input, outcome, withheld, .. }: &Planned, admission: &Admission, cx: &mut Turn) {
        let named = |notes: &'_ [PodNote], reason| -> Vec<(String, String, Reason)> {
            let pods = notes.iter().flat_map(|note| note.pods.iter().map(move |id| (*id, &note.reason)));
            let pods = pods.filter(|(id, _)| input.stands_in_for(*id).is_none());
            pods.map(|(id, why)| (input.pod_name(id).to_owned(), why.clone(), reason)).collect()
        };
        self.has_withheld = !withheld.is_empty();
        let withheld = withheld.iter().map(|each| (each.pod.clone(), each.reason.clone(), Reason::Ignored));
        let held_back = admission.held_back.iter().filter(|(step, ..)| step.removals.is_empty());
        let held_back = held_back.flat_map(|(step, _, why)| {
            step.launches.iter().map(|it| PodNote { pods: it.pods.clone(), reason: why.clone() })
        });
        let of_pass = [
            named(&held_back.collect::<Vec<_>>(), Reason::Unplaced),
            named(&outcome.unplaced, Reason::Unplaced),
            named(&outcome.ignored, Reason::Ignored),
        ];
        let earlier = std::mem::take(&mut self.told);
        for (key, why, reason) in of_pass.into_iter().flatten().chain(withheld) {
            if let Some(pod) = cx.cluster.cache.pod(&key).filter(|_| earlier.get(&key) != Some(&why)) {
                cx.event(Regarding::Pod(Arc::clone(pod)), reason, format!("No node is launched: {why}"));
            }
            self.told.insert(key, why);
        }
    }
}
