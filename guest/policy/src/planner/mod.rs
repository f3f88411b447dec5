//! The built-in planner.
//!
//! `model` indexes the snapshot, and `fleet` holds the nodes as the plan changes them. `provisioning` finds
//! room for waiting pods and `disruption` gives nodes back; both place pods through `placing`, which
//! checks the scheduler's rules with `terms` and buys nodes through `packing`. `slices`, `gangs`,
//! `headroom` and `sizes` are the demands that are more than one pod's. `rules` holds what the host's rules have ruled.

mod alternatives;
mod bits;
mod disruption;
mod explain;
mod fleet;
mod gangs;
mod headroom;
mod hooks;
mod influence;
mod limits;
mod model;
mod moves;
mod nominations;
mod outcome;
mod own_headroom;
mod packing;
mod phrases;
mod placing;
mod provisioning;
mod rejections;
mod rules;
mod settings;
mod sizes;
mod slices;
mod terms;

use bayplan_contract::{Decisions, PodNote, Pool, Snapshot, rulings, set_pair};
pub use settings::PlannerSettings;

use crate::{Call, Policy};
use fleet::Fleet;
use hooks::Hooks;
use model::World;
use outcome::Outcome;
use rules::Rules;

/// Plans one pass with the built-in planner, the hooks of `policy`, and the host's rules.
pub fn plan<P: Policy>(policy: &P, call: &Call, snapshot: &Snapshot) -> Decisions {
    let (rules, split) = Rules::new(&call.rulings, snapshot);
    let headroom = |pool: &Pool| match rules.headroom(pool) {
        Some((rule, headroom)) => Some((format!("the rule {rule}"), headroom)),
        None => Some(("the policy".to_owned(), policy.headroom(call, pool)?)),
    };
    let allowing = snapshot.pools.iter().filter(|pool| pool.max_spare_nodes() > 0);
    let asked = Vec::from_iter(allowing.filter_map(|pool| headroom(pool).map(|(by, room)| (pool, by, room))));
    let regrouped = split.as_ref().unwrap_or(snapshot);
    let extended = (!asked.is_empty()).then(|| own_headroom::add(regrouped, &asked));
    let withheld = [rules.withheld(snapshot), policy.withhold(call, snapshot)].concat();
    let mut decisions = plan_with((&(policy, call), &rules), call, extended.as_ref().unwrap_or(regrouped), &withheld);
    extended.iter().for_each(|extended| own_headroom::remove(snapshot, extended, &asked, &mut decisions));
    rules.notices(snapshot).iter().for_each(|notice| decisions.add_notice(notice));
    if !call.rulings.is_empty() {
        set_pair(&mut decisions.extensions, rulings::KEY, "");
    }
    decisions
}

fn plan_with(voices: (&dyn Hooks, &Rules<'_>), call: &Call, snapshot: &Snapshot, withheld: &[PodNote]) -> Decisions {
    let variants = model::label_variants(snapshot);
    let world = World::new(snapshot, &variants, call, voices);
    let mut fleet = Fleet::new(&world);
    let mut outcome = Outcome::new(snapshot, call.now);
    let busy = provisioning::plan(&mut fleet, withheld, &mut outcome);
    disruption::plan(&mut fleet, &busy, &mut outcome);
    headroom::report(&fleet, &mut outcome);
    let explained = snapshot.explain_pods.iter().map(|&pod| (pod, explain::pod(&fleet, pod, outcome.reason_for(pod))));
    let explanations = explained.collect();
    let mut decisions = outcome.finish(explanations);
    world.daemon_notices().chain(sizes::notices(&fleet)).for_each(|notice| decisions.add_notice(&notice));
    decisions
}
