//! Spares the policy the passes of a cluster at rest, which would otherwise take most of a run's time.

use std::cell::{Cell, RefCell};

use bayplan_contract::{
    Classification, ClusterTaints, Context, Decisions, Description, Duration, Exposure, MemberCluster, Needs,
    NodeState, PodState, Snapshot, Taint, TaintEdit, Timestamp, Toleration, Verdict,
};
use bayplan_pass::Decider;

/// A policy should say by `wake-at` when its answer will change, but one that only reads the clock does not.
/// So it is asked afresh in each such part of an hour.
const SLOT: Duration = 600_000;

/// A policy, and its last answer if that was to do nothing.
pub(crate) struct Recall<'a, D> {
    policy: &'a D,
    /// With the time until which it stands.
    idle: RefCell<Option<(Snapshot, Decisions, Timestamp)>>,
    /// How often the policy has really planned.
    pub(crate) plans: Cell<u32>,
}

impl<'a, D> Recall<'a, D> {
    pub(crate) fn new(policy: &'a D) -> Self {
        Self { policy, idle: RefCell::new(None), plans: Cell::new(0) }
    }
}

macro_rules! delegate {
    ($($call:ident($($name:ident: $type:ty),*) -> $answer:ty;)*) => {
        $(fn $call(&self, $($name: $type),*) -> Result<$answer, D::Error> {
            self.policy.$call($($name),*)
        })*
    };
}

impl<D: Decider> Decider for Recall<'_, D> {
    type Error = D::Error;

    fn plan(&self, context: &Context, snapshot: &Snapshot) -> Result<Decisions, D::Error> {
        let mut idle = self.idle.borrow_mut();
        if let Some((_, decisions, _)) =
            idle.as_ref().filter(|(asked, _, until)| context.now < *until && asked == snapshot)
        {
            return Ok(decisions.clone());
        }
        self.plans.set(self.plans.get() + 1);
        let decisions = self.policy.plan(context, snapshot)?;
        let slot_end = (context.now.div_euclid(SLOT) + 1) * SLOT;
        let until = decisions.wake_at.map_or(slot_end, |at| at.min(slot_end));
        *idle = decisions.moves.is_empty().then(|| (snapshot.clone(), decisions.clone(), until));
        Ok(decisions)
    }

    delegate! {
        describe() -> Description;
        validate(settings: &str) -> Needs;
        classify(context: &Context, pods: &[PodState]) -> Vec<Classification>;
        pod_changes(context: &Context, changes: &[(PodState, PodState)], unfiltered: bool) -> Vec<Option<String>>;
        node_changes(context: &Context, changes: &[(NodeState, NodeState)]) -> Vec<Option<String>>;
        judge(context: &Context, exposures: &[Exposure]) -> Vec<Verdict>;
        edit_taints(context: &Context, edits: &[TaintEdit]) -> Vec<Vec<Taint>>;
        add_defaults(context: &Context, domain: &str, tolerations: &[Vec<Toleration>]) -> Vec<Vec<Toleration>>;
        taint_clusters(context: &Context, clusters: &[MemberCluster]) -> Vec<ClusterTaints>;
    }
}
