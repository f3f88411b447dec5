//! The two halves of a pass: making the snapshot, and deciding on it.

use std::collections::BTreeSet;
use std::sync::Arc;

use bayplan_contract::words::effect;
use bayplan_contract::{Context, Exposure, Move, Node, PodState, Snapshot, Verdict, keys, lookup};
use bayplan_objects::catalog::Prices;
use bayplan_objects::{Built, Cluster, History, Lessons, Options, Pod, Warning};
use serde::{Deserialize, Serialize};

use crate::text::clip;
use crate::{Decider, Outcome, WrongLength, guard};

/// How many inputs go into one call: enough to hide the cost of an instance, and few enough to keep memory flat.
const BATCH: usize = 2048;
/// For so few, asking the policy whether it tells replicas apart would take longer than classifying each.
const FEW_PODS: usize = 200;

/// All that a policy is asked to plan on, with the names that it is not told.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlanInput {
    /// The time, the settings and the mode.
    pub context: Context,
    /// The cluster.
    pub snapshot: Snapshot,
    /// `NAMESPACE/NAME` for each pod id.
    pub pod_names: Vec<String>,
    /// The waiting pods that the predicates set aside, which are not in the snapshot.
    pub set_aside: Vec<PodReason>,
}

/// A sentence about one pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PodReason {
    /// `NAMESPACE/NAME`.
    pub pod: String,
    /// The sentence.
    pub reason: String,
}

impl PlanInput {
    /// The name of a pod; empty for an id that the snapshot lacks.
    pub fn pod_name(&self, id: u32) -> &str {
        self.pod_names.get(id as usize).map_or("", String::as_str)
    }

    /// If the pod does not exist: what asks for its room.
    pub fn stands_in_for(&self, id: u32) -> Option<&str> {
        self.snapshot.groups.get(self.snapshot.pods.get(id as usize)?.group as usize)?.stands_in_for()
    }

    /// Carries out `moves` as if all went well. Pod ids change, and the names follow them.
    pub fn apply(&mut self, moves: &[Move]) {
        let former_ids = self.snapshot.apply(moves, self.context.now);
        let mut take = |id: u32| self.pod_names.get_mut(id as usize).map(std::mem::take).unwrap_or_default();
        self.pod_names = former_ids.into_iter().map(&mut take).collect();
    }
}

/// A plan input, and what else was learnt in making it.
pub struct Prepared {
    /// What to decide on.
    pub plan_input: PlanInput,
    /// The object behind each pod id.
    pub pods: Vec<Arc<Pod>>,
    /// Where the prices come from.
    pub prices: Prices,
    /// What the user should know about the input.
    pub warnings: Vec<Warning>,
    /// What a controller should remember of the nodes.
    pub lessons: Lessons,
}

/// Has the policy classify the waiting pods, builds the snapshot, and has it judge NoExecute taints.
pub fn prepare<D: Decider>(
    decider: &D,
    cluster: &Cluster,
    context: Context,
    options: &Options,
    history: &History,
) -> Result<Prepared, D::Error> {
    let waiting: Vec<_> = cluster.waiting_pods(&history.scope).collect();
    let is_alike = waiting.len() > FEW_PODS
        && lookup(&decider.validate(&context.settings)?.extensions, keys::REPLICAS_ALIKE).is_some();
    // Replicas have neighbouring names.
    let runs = Vec::from_iter(waiting.chunk_by(|(_, one), (_, other)| is_alike && one.is_in_the_state_of(other)));
    let (mut set_aside, mut states) = (Vec::new(), Vec::new());
    for batch in runs.chunks(BATCH) {
        // One at a time, each state gets the memory of the last. A batch at once would scatter over a large heap's gaps.
        states.resize_with(batch.len(), PodState::default);
        states.iter_mut().zip(batch).for_each(|(state, run)| *state = run[0].1.state());
        let classes = WrongLength::check("classify", batch.len(), decider.classify(&context, &states)?)?;
        for (run, reason) in batch.iter().zip(classes).filter_map(|(run, class)| Some((run, clip(&class.set_aside?)))) {
            set_aside.extend(run.iter().map(|&(key, _)| PodReason { pod: key.into(), reason: reason.clone() }));
        }
    }
    set_aside.sort_unstable();

    let keys: BTreeSet<_> = set_aside.iter().map(|each| each.pod.clone()).collect();
    let Built { mut snapshot, pods, prices, warnings, lessons } =
        bayplan_objects::build(cluster, options, history, &keys);
    judge_evictions(decider, &context, &mut snapshot)?;
    let pod_names = pods.iter().map(|pod| pod.key()).collect();
    Ok(Prepared { plan_input: PlanInput { context, snapshot, pod_names, set_aside }, pods, prices, warnings, lessons })
}

/// Has the policy plan, and guards its answer.
pub fn decide<D: Decider>(decider: &D, context: &Context, snapshot: &Snapshot) -> Result<Outcome, D::Error> {
    let plain = match snapshot.plain_form() {
        Some(plain) if lookup(&decider.validate(&context.settings)?.extensions, keys::CAPACITY).is_none() => {
            Some(plain())
        }
        _ => None,
    };
    let snapshot = plain.as_ref().unwrap_or(snapshot);
    Ok(guard(snapshot, decider.plan(context, snapshot)?))
}

/// Fills `pod.evicted_at`, asking once for each group on each node that has a NoExecute taint.
fn judge_evictions<D: Decider>(decider: &D, context: &Context, snapshot: &mut Snapshot) -> Result<(), D::Error> {
    let evicts = |node: &Node| node.taints.iter().any(|taint| taint.effect == effect::NO_EXECUTE);
    let evicting: Vec<bool> = snapshot.nodes.iter().map(evicts).collect();
    let exposed = |pod: &bayplan_contract::Pod| {
        pod.node.filter(|&node| evicting[node as usize] && !pod.terminating).map(|node| (node, pod.group))
    };
    let pairs: Vec<_> = snapshot.pods.iter().filter_map(exposed).collect::<BTreeSet<_>>().into_iter().collect();

    let mut verdicts = Vec::with_capacity(pairs.len());
    for batch in pairs.chunks(BATCH) {
        let exposure = |&(node, group): &(u32, u32)| Exposure {
            taints: snapshot.nodes[node as usize].taints.clone(),
            tolerations: snapshot.groups[group as usize].shape.tolerations.clone(),
        };
        let exposures: Vec<_> = batch.iter().map(exposure).collect();
        verdicts.extend(WrongLength::check("judge", batch.len(), decider.judge(context, &exposures)?)?);
    }

    for pod in &mut snapshot.pods {
        if let Some(index) = exposed(pod).and_then(|pair| pairs.binary_search(&pair).ok()) {
            pod.evicted_at = match verdicts[index] {
                Verdict::Forever => None,
                Verdict::Until(time) => Some(time),
                Verdict::EvictNow => Some(context.now),
            };
        }
    }
    Ok(())
}
