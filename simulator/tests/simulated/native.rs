//! A policy that is called without a sandbox, so that these tests need no wasmtime.

use std::marker::PhantomData;

use bayplan_contract::{
    Classification, ClusterTaints, Context, Decisions, Description, Exposure, MemberCluster, Needs, NodeState,
    PodState, Snapshot, Taint, TaintEdit, Toleration, Verdict,
};
use bayplan_pass::Decider;
use bayplan_policy::{DefaultPolicy, Policy, native};
use bayplan_reconcile::PolicyRef;
use bayplan_simulator::{Outcome, Scenario, Simulation};

struct Native<P>(PhantomData<P>);

macro_rules! delegate {
    ($($call:ident($($name:ident: $type:ty),*) -> $answer:ty;)*) => {
        $(fn $call(&self, $($name: $type),*) -> Result<$answer, String> {
            native::$call::<P>($($name),*)
        })*
    };
}

impl<P: Policy> Decider for Native<P> {
    type Error = String;

    fn describe(&self) -> Result<Description, String> {
        Ok(native::describe::<P>("native", "0"))
    }

    delegate! {
        validate(settings: &str) -> Needs;
        classify(context: &Context, pods: &[PodState]) -> Vec<Classification>;
        pod_changes(context: &Context, changes: &[(PodState, PodState)], unfiltered: bool) -> Vec<Option<String>>;
        node_changes(context: &Context, changes: &[(NodeState, NodeState)]) -> Vec<Option<String>>;
        judge(context: &Context, exposures: &[Exposure]) -> Vec<Verdict>;
        edit_taints(context: &Context, edits: &[TaintEdit]) -> Vec<Vec<Taint>>;
        add_defaults(context: &Context, domain: &str, tolerations: &[Vec<Toleration>]) -> Vec<Vec<Toleration>>;
        taint_clusters(context: &Context, clusters: &[MemberCluster]) -> Vec<ClusterTaints>;
        plan(context: &Context, snapshot: &Snapshot) -> Decisions;
    }
}

pub(crate) fn run_under<P: Policy>(scenario: &Scenario) -> Outcome {
    let serving = PolicyRef { digest: "native".to_owned(), settings: "{}".to_owned(), ..PolicyRef::default() };
    Simulation::new(scenario).unwrap().run(&Native::<P>(PhantomData), serving, |_| ()).unwrap()
}

pub(crate) fn run(scenario: &Scenario) -> Outcome {
    run_under::<DefaultPolicy>(scenario)
}

/// Runs it, and fails if it breaks an invariant.
#[track_caller]
pub(crate) fn run_soundly(scenario: &Scenario) -> Outcome {
    let outcome = run(scenario);
    if let Some(violation) = outcome.violations.first() {
        panic!("{violation}\n{}", violation.trace.join("\n"));
    }
    outcome
}
