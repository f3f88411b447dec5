//! The simulator measures rightly, and its invariants can fail.

use bayplan_contract::{Decisions, Move, Node, PodNote, Removal, Snapshot};
use bayplan_policy::{Call, Policy};
use bayplan_simulator::{Action, Invariant, Outcome, ScenarioError, Simulation};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::build::*;
use crate::native::{run_soundly, run_under};

#[test]
fn a_node_is_billed_from_its_registration_until_it_has_gone() {
    let steps = vec![(2 * HOUR, Action::Scale("default/web".into(), 0))];
    let outcome = run_soundly(&scenario(&cluster(&[deployment("web", 1, 1500)]), steps, 4 * HOUR));
    assert!((0.198..0.2).contains(&outcome.cost), "{}", outcome.cost);
    assert!((36 * SECOND..60 * SECOND).contains(&longest_wait(&outcome)), "{:?}", outcome.waits);
}

#[test]
fn a_rollout_replaces_every_pod_within_its_surge() {
    let mut web = one_to_a_node(deployment("web", 4, 1500));
    for (strategy, most_nodes) in
        [(json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}), 5), (json!({"type": "Recreate"}), 4)]
    {
        web["spec"]["strategy"] = strategy;
        let steps = vec![(10 * MINUTE, Action::Restart("default/web".into()))];
        let outcome = run_soundly(&scenario(&cluster(std::slice::from_ref(&web)), steps, 30 * MINUTE));
        assert_eq!((outcome.waits.len(), evictions(&outcome), outcome.fleet.len()), (8, 0, 4));
        assert_eq!(outcome.samples.iter().map(|sample| sample.nodes).max(), Some(most_nodes));
    }
}

#[test]
fn a_job_runs_to_its_completions_and_gives_its_nodes_back() {
    let mut job = workload("Job", "batch", 2, 900);
    job["spec"]["completions"] = json!(6);
    job["spec"]["template"]["metadata"]["annotations"] = json!({"bayplan.dev/simulated-run-time": "10m"});
    let outcome = run_soundly(&scenario(&cluster(&[job]), Vec::new(), HOUR));
    assert_eq!((outcome.waits.len(), at(&outcome, 20 * MINUTE).nodes, outcome.fleet.len()), (6, 1, 0));
}

#[test]
fn a_step_may_name_only_what_is_there_at_its_time() {
    let steps = vec![
        (2 * MINUTE, Action::Scale("default/web".into(), 2)),
        (MINUTE, Action::Delete(bayplan_objects::Kind::Deployment, "default/web".into())),
    ];
    let error = Simulation::new(&scenario(&cluster(&[deployment("web", 1, 100)]), steps, HOUR)).err();
    assert!(matches!(error, Some(ScenarioError::Step { index: 0, field: "workload", .. })), "{error:?}");
}

fn broken(outcome: &Outcome) -> Vec<Invariant> {
    outcome.violations.iter().map(|violation| violation.invariant).collect()
}

#[derive(Default, Serialize, Deserialize)]
struct Miser {}

impl Policy for Miser {
    fn withhold(&self, _: &Call, snapshot: &Snapshot) -> Vec<PodNote> {
        vec![PodNote { pods: (0..snapshot.pods.len() as u32).collect(), reason: "costs money".into() }]
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Hoarder {}

impl Policy for Hoarder {
    fn allow_removal(&self, _: &Call, _: &Node) -> Result<(), String> {
        Err("it may come in useful".into())
    }
}

/// Swaps each busy node for its like, and calls that a saving.
#[derive(Default, Serialize, Deserialize)]
struct Fidget {}

impl Policy for Fidget {
    fn plan(&self, call: &Call, snapshot: &Snapshot) -> Decisions {
        let mut aged = snapshot.clone();
        aged.pools.iter_mut().for_each(|pool| pool.expire_after = Some(0));
        let mut decisions = bayplan_policy::plan(self, call, &aged);
        let removals = decisions.moves.iter_mut().flat_map(|step: &mut Move| &mut step.removals);
        removals.for_each(|removal: &mut Removal| removal.cause = "Underutilized".into());
        decisions
    }
}

#[test]
fn bad_policies_break_the_invariants_that_the_controller_cannot_hold_for_them() {
    let steps = vec![(10 * MINUTE, Action::Scale("default/spare".into(), 0))];
    let mut scenario = scenario(&cluster(&[deployment("web", 1, 1900), deployment("spare", 1, 1900)]), steps, 3 * HOUR);
    assert_eq!(broken(&run_under::<Miser>(&scenario)), [Invariant::PodsRun]);
    assert_eq!(broken(&run_under::<Hoarder>(&scenario)), [Invariant::NodesGo]);
    assert_eq!(broken(&run_under::<Fidget>(&scenario)), [Invariant::MovesSave, Invariant::Settles]);
    scenario.settings.caps.max_churn = 1000;
    let unbounded = broken(&run_under::<Fidget>(&scenario));
    assert!(unbounded.contains(&Invariant::BoundedEvictions) && unbounded.contains(&Invariant::BoundedLaunches));
}
