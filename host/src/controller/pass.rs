//! One pass: snapshot, plan and guard, off the loop.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use bayplan_contract::words::effect;
use bayplan_contract::{PodNote, Taint, Timestamp, keys};
use bayplan_objects::{Cluster, History, Options};
use bayplan_pass::{Outcome, Plan, PlanInput, PodReason, Prepared};
use kube::runtime::events::EventType;
use tokio::time::Instant;

use super::api::pod_reference;
use super::landing::workload;
use super::reservations::Target;
use super::{Controller, Settings};
use crate::clock::now;
use crate::operations::{Pass, Restraints, Serving};
use crate::providers::Surroundings;
use crate::sandbox;

/// When to plan again after a failure, unless another policy takes over first.
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// What one pass remembers for the next.
#[derive(Default)]
pub(super) struct PassMemory {
    /// Each slice's owner state, and when we first saw it so.
    slice_owners: HashMap<String, (String, Timestamp)>,
    /// What each waiting pod was last told, so that it is told only of changes.
    pub(super) told: BTreeMap<String, String>,
    /// Whether the starting taint keeps any DaemonSet off a node.
    pub(super) daemons_wait: bool,
    warnings: BTreeSet<String>,
    printed: String,
}

/// All that a pass needs, as of its start.
pub(super) struct Inputs {
    pub(super) serving: Arc<Serving>,
    pub(super) cluster: Cluster,
    pub(super) now: Timestamp,
    /// The launches in flight, by their names in the snapshot.
    pub(super) targets: HashMap<String, Target>,
    history: History,
    surroundings: Surroundings,
    restraints: Restraints,
    slice_owners: HashMap<String, (String, Timestamp)>,
    settings: Arc<Settings>,
}

pub(super) struct Planned {
    plan_input: PlanInput,
    outcome: Outcome,
    /// Waiting pods that the host kept from the policy.
    withheld: Vec<PodReason>,
    warnings: BTreeSet<String>,
    took: Duration,
}

pub(super) type Finished = (Inputs, Result<Planned, sandbox::Error>);

impl Inputs {
    fn plan(&mut self) -> Result<Planned, sandbox::Error> {
        let (started, serving) = (Instant::now(), Arc::clone(&self.serving));
        let options = Options {
            now: self.now,
            group_by: serving.needs.group_by.clone(),
            adopt_karpenter_nodes: self.settings.dry_run,
            ..Options::default()
        };
        let context = serving.context(self.now);
        let Prepared { mut plan_input, warnings, .. } =
            bayplan_pass::prepare(&serving.policy, &self.cluster, context, &options, &self.history)?;
        let withheld = self.withhold(&mut plan_input);
        self.amend(&mut plan_input);
        let outcome = bayplan_pass::decide(&serving.policy, &plan_input.context, &plan_input.snapshot)?;
        let took = started.elapsed();
        if let Some(recorder) = &self.settings.recorder
            && let Err(error) = recorder.record(&plan_input, &serving.digest, &outcome.decisions)
        {
            tracing::warn!("cannot record the pass: {error:#}");
        }
        Ok(Planned {
            plan_input,
            outcome,
            withheld,
            warnings: warnings.iter().map(ToString::to_string).collect(),
            took,
        })
    }

    /// Sets aside the waiting pods that a breaker has stopped, or that another autoscaler will buy for.
    fn withhold(&self, plan_input: &mut PlanInput) -> Vec<PodReason> {
        let (mut withheld, mut rivals) = (Vec::new(), HashMap::new());
        let pods =
            std::mem::take(&mut plan_input.snapshot.pods).into_iter().zip(std::mem::take(&mut plan_input.pod_names));
        for (pod, name) in pods {
            let group = plan_input.snapshot.groups.get(pod.group as usize).filter(|_| pod.node.is_none());
            let why = group.filter(|_| !self.history.nominations.contains_key(&name)).and_then(|group| {
                let rival = *rivals.entry(pod.group).or_insert_with(|| self.surroundings.left_to(&group.shape));
                let stopped = self.cluster.pods().get(&name).and_then(|pod| self.restraints.stopped(&workload(pod)));
                stopped.or(rival.map(|rival| format!("is left to {rival}, which can serve it")))
            });
            if let Some(reason) = why {
                withheld.push(PodReason { pod: name, reason });
            } else {
                plan_input.snapshot.pods.push(pod);
                plan_input.pod_names.push(name);
            }
        }
        plan_input.set_aside.extend(withheld.iter().cloned());
        withheld
    }

    fn amend(&mut self, plan_input: &mut PlanInput) {
        for pool in &mut plan_input.snapshot.pools {
            pool.min_nodes = pool.min_nodes.max(self.surroundings.min_nodes.get(&pool.name).copied().unwrap_or(0));
        }
        let earlier = std::mem::take(&mut self.slice_owners);
        for slice in &mut plan_input.snapshot.slices {
            let known = earlier.get(&slice.name).filter(|(owner, _)| *owner == slice.owner);
            let since = known.map_or(self.now, |(_, since)| *since);
            slice.owner_since.get_or_insert(since);
            self.slice_owners.insert(slice.name.clone(), (slice.owner.clone(), since));
        }
    }
}

impl Controller {
    pub(super) fn start_pass(&mut self, now: Timestamp) {
        self.schedule.pass_started(Instant::now());
        let Some(serving) = self.operations.policy() else { return };
        self.catalog.unavailable.retain(|_, until| now < *until);
        self.closed_pools.retain(|_, (_, until)| now < *until);
        let (history, targets) = self.history(now);
        let mut cluster = self.cache.cluster.clone();
        for object in &self.settings.given {
            cluster.insert(object.clone());
        }
        let mut inputs = Inputs {
            serving,
            cluster,
            now,
            targets,
            history,
            surroundings: self.surroundings.clone(),
            restraints: self.restraints.clone(),
            slice_owners: self.last_pass.slice_owners.clone(),
            settings: Arc::clone(&self.settings),
        };
        self.pass.spawn_blocking(move || {
            let planned = inputs.plan();
            (inputs, planned)
        });
    }

    pub(super) async fn finish_pass(&mut self, (mut inputs, planned): Finished) -> anyhow::Result<()> {
        let planned = match planned {
            Ok(planned) => planned,
            Err(error) => {
                self.operations.policy_failed(&inputs.serving, &error);
                self.schedule.wake_in(RETRY_AFTER, Instant::now());
                return Ok(());
            }
        };
        // What was decided on a cache that has since gone stale, or by a policy since replaced, is dropped.
        let replaced = self.operations.policy().is_none_or(|current| !Arc::ptr_eq(&current, &inputs.serving));
        if replaced || !self.cache.is_current() {
            self.schedule.change(Instant::now());
            return Ok(());
        }
        self.last_pass.slice_owners = std::mem::take(&mut inputs.slice_owners);
        planned.warnings.difference(&self.last_pass.warnings).for_each(|warning| tracing::warn!("{warning}"));
        self.last_pass.warnings.clone_from(&planned.warnings);
        let (snapshot, outcome) = (&planned.plan_input.snapshot, &planned.outcome);
        let starting = [Taint { key: keys::STARTING.into(), effect: effect::NO_SCHEDULE.into(), ..Taint::default() }];
        self.last_pass.daemons_wait =
            snapshot.daemon_sets.iter().any(|each| each.shape.untolerated(&starting).is_some());
        let waiting = snapshot.pods.iter().filter(|pod| pod.node.is_none()).count();
        tracing::debug!(waiting, moves = outcome.accepted.len(), took = ?planned.took, "planned");
        if self.settings.dry_run {
            self.print(&inputs, &planned)?;
        } else {
            self.tell_pods(&planned);
            let wanted = outcome.accepted.iter().filter(|step| self.is_still_wanted(step, &planned.plan_input));
            let wanted = self.without_stopped_workloads(wanted.cloned().collect(), &planned.plan_input);
            let admitted = self.operations.admit(snapshot, wanted).await;
            admitted.iter().for_each(|step| self.commit(step, &inputs, &planned.plan_input));
        }

        let evictions = snapshot.pods.iter().filter_map(|pod| pod.evicted_at).filter(|at| *at > inputs.now);
        if let Some(at) = evictions.chain(outcome.decisions.wake_at).chain(self.next_expiry(inputs.now)).min() {
            let wait = u64::try_from(at.saturating_sub(now())).unwrap_or(0);
            self.schedule.wake_in(Duration::from_millis(wait.saturating_add(1)), Instant::now());
        }
        let Planned { plan_input, outcome, took, .. } = planned;
        self.operations.passed(Pass {
            policy: inputs.serving,
            snapshot: Arc::new(plan_input.snapshot),
            now: inputs.now,
            moves: outcome.accepted,
            refused: outcome.refused,
            took,
        });
        Ok(())
    }

    /// Writes the plan as one line of JSON, if it differs from the last.
    fn print(&mut self, inputs: &Inputs, planned: &Planned) -> anyhow::Result<()> {
        let line = serde_json::to_string(&Plan::new(&planned.plan_input, &planned.outcome, &inputs.serving.digest))?;
        if line != self.last_pass.printed {
            crate::commands::output::print(format_args!("{line}\n"))?;
            self.last_pass.printed = line;
        }
        Ok(())
    }

    /// Publishes why each waiting pod that gets no node gets none.
    fn tell_pods(&mut self, Planned { plan_input, outcome, withheld, .. }: &Planned) {
        let named = |notes: &'_ [PodNote]| -> Vec<(String, String)> {
            let pods = notes.iter().flat_map(|note| note.pods.iter().map(move |id| (*id as usize, &note.reason)));
            pods.filter_map(|(id, reason)| Some((plan_input.pod_names.get(id)?.clone(), reason.clone()))).collect()
        };
        let withheld = withheld.iter().map(|each| (each.pod.clone(), each.reason.clone())).collect();
        let earlier = std::mem::take(&mut self.last_pass.told);
        for (pods, kind, reason) in [
            (named(&outcome.unplaced), EventType::Warning, "Unplaced"),
            (named(&outcome.ignored), EventType::Normal, "Ignored"),
            (withheld, EventType::Normal, "Ignored"),
        ] {
            for (key, why) in pods {
                if let Some(pod) = self.cache.pod(&key).filter(|_| earlier.get(&key) != Some(&why)) {
                    self.operations.event(pod_reference(pod), kind, reason, format!("No node is launched: {why}"));
                }
                self.last_pass.told.insert(key, why);
            }
        }
    }
}
