//! The built-in planner.
//!
//! `model` indexes the snapshot, and `fleet` holds the nodes as the plan changes them. `provisioning` finds
//! room for waiting pods and `disruption` gives nodes back; both place pods through `placing`, which
//! checks the scheduler's rules with `terms` and buys nodes through `packing`.

mod alternatives;
mod bits;
mod disruption;
mod explain;
mod fleet;
mod hooks;
mod limits;
mod model;
mod moves;
mod nominations;
mod outcome;
mod packing;
mod phrases;
mod placing;
mod provisioning;
mod rejections;
mod settings;
mod slices;
mod terms;

use bayplan_contract::{Decisions, PodNote, Snapshot};
pub use settings::PlannerSettings;

use crate::{Call, Policy};
use fleet::Fleet;
use hooks::Hooks;
use model::World;
use outcome::Outcome;

/// Plans one pass with the built-in planner and the hooks of `policy`.
pub fn plan<P: Policy>(policy: &P, call: &Call, snapshot: &Snapshot) -> Decisions {
    plan_with(&(policy, call), call, snapshot, &policy.withhold(call, snapshot))
}

fn plan_with(hooks: &dyn Hooks, call: &Call, snapshot: &Snapshot, withheld: &[PodNote]) -> Decisions {
    let variants = model::label_variants(snapshot);
    let world = World::new(snapshot, &variants, call, hooks);
    let mut fleet = Fleet::new(&world);
    let mut outcome = Outcome::new(snapshot, call.now);
    let busy = provisioning::plan(&mut fleet, withheld, &mut outcome);
    disruption::plan(&mut fleet, &busy, &mut outcome);
    let explained = snapshot.explain_pods.iter().map(|&pod| (pod, explain::pod(&fleet, pod, outcome.reason_for(pod))));
    let explanations = explained.collect();
    let mut decisions = outcome.finish(explanations);
    world.daemon_notices().for_each(|notice| decisions.add_notice(&notice));
    decisions
}
