//! Works out what `explain` or `plan --explain` names, and gets the answers that the planner cannot give.

use anyhow::{Result, bail};
use bayplan_contract::{Launch, Move, Pod, Snapshot, Timestamp};
use bayplan_pass::{Explanation, Outcome, Plan, PlanInput, PlannedLaunch, decide};
use serde::{Deserialize, Serialize};

use crate::report::{count, workload_of};
use crate::sandbox::Policy;

/// How many of the pods that protect a node are named.
const MOST_PROTECTORS: usize = 5;
/// A name is suggested for one that is within this many edits of it.
const MOST_EDITS: usize = 3;

/// With a [`question_id`], the keys of the state ConfigMap through which the leader is asked, and answers.
pub(crate) const QUESTION: &str = "question.";
pub(crate) const ANSWER: &str = "answer.";
/// In milliseconds. It allows for an asker's clock that is minutes off.
const ABANDONED_AFTER: u64 = 15 * 60_000;

/// What the leader says of one pod or node.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Answer {
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) lines: Vec<String>,
    /// Of the policy.
    pub(crate) digest: String,
    /// The time of the pass.
    pub(crate) as_of: jiff::Timestamp,
}

pub(crate) fn question_id(now: Timestamp) -> String {
    format!("{:08x}.{now}", fastrand::u32(..))
}

/// Whether the key is a question or an answer whose asker must have gone.
pub(crate) fn is_abandoned(key: &str, now: Timestamp) -> bool {
    let asked_at = key.rsplit('.').next().and_then(|it| it.parse::<Timestamp>().ok());
    (key.starts_with(QUESTION) || key.starts_with(ANSWER))
        && asked_at.is_none_or(|at| at.abs_diff(now) > ABANDONED_AFTER)
}

/// The names that are not the planner's to explain.
#[derive(Default)]
pub(crate) struct Questions {
    /// The flag or the command that errors name.
    asked_by: &'static str,
    set_aside: Vec<Explanation>,
    /// These can only be launches, which have no names until the plan is made.
    launches: Vec<String>,
}

impl Questions {
    /// Puts the pods and nodes among `names` to the planner.
    pub(crate) fn ask(asked_by: &'static str, plan_input: &mut PlanInput, names: &[String]) -> Result<Self> {
        let mut questions = Self { asked_by, ..Self::default() };
        for name in names {
            let bare = ["pod/", "node/"].iter().find_map(|prefix| name.strip_prefix(prefix));
            if !(questions.ask_one(plan_input, name)?
                || bare.map_or(Ok(false), |bare| questions.ask_one(plan_input, bare))?)
            {
                questions.launches.push(bare.unwrap_or(name).to_owned());
            }
        }
        Ok(questions)
    }

    fn ask_one(&mut self, plan_input: &mut PlanInput, name: &str) -> Result<bool> {
        if plan_input.snapshot.nodes.iter().any(|node| node.name == name) {
            plan_input.snapshot.explain_nodes.push(name.to_owned());
            return Ok(true);
        }
        let Some(pod) = find_pod(self.asked_by, plan_input, name)? else { return Ok(false) };
        let id = (0..).zip(&plan_input.pod_names).find_map(|(id, each)| (*each == pod).then_some(id));
        plan_input.snapshot.explain_pods.extend(id);
        let notes = plan_input.set_aside.iter().filter(|note| note.pod == pod);
        self.set_aside.extend(notes.map(|note| explanation("pod", &pod, vec![format!("Set aside: {}.", note.reason)])));
        Ok(true)
    }

    /// Adds the remaining answers to `plan`.
    pub(crate) fn answer(
        self,
        policy: &Policy,
        plan_input: &mut PlanInput,
        outcome: &Outcome,
        plan: &mut Plan,
    ) -> Result<()> {
        let pods = plan_input.snapshot.explain_pods.iter().map(|&id| ("pod", plan_input.pod_name(id)));
        for (kind, name) in pods.chain(plan_input.snapshot.explain_nodes.iter().map(|name| ("node", name.as_str()))) {
            if !plan.explanations.iter().any(|each| each.kind == kind && each.name == name) {
                plan.explanations.push(explanation(kind, name, vec!["The policy gives no explanation.".to_owned()]));
            }
        }
        for Explanation { kind, name, lines } in &mut plan.explanations {
            lines.extend(
                refusal(plan_input, outcome, name).map(|why| format!("The guard refused the policy's move: {why}.")),
            );
            if kind == "node" && plan.removals.iter().all(|removal| removal.node != *name) {
                lines.extend(protectors(plan_input, name));
            }
        }
        plan.explanations.extend(self.set_aside);
        for name in &self.launches {
            let mut launches = outcome.accepted.iter().flat_map(|step| &step.launches).zip(&plan.launches);
            let Some((launch, planned)) = launches.find(|(_, planned)| planned.name == *name) else {
                bail!(
                    "{} {name}: the input has no live pod, workload or node of that name{}",
                    self.asked_by,
                    nearest(plan_input, name)
                );
            };
            let lines = explain_launch(policy, plan_input, launch, planned)?;
            plan.explanations.push(explanation("node", name, lines));
        }
        Ok(())
    }
}

/// Why the move that the policy made for a node or a pod is not in the plan. The policy explains it as if it were.
fn refusal<'a>(plan_input: &PlanInput, outcome: &'a Outcome, name: &str) -> Option<&'a str> {
    let concerns = |step: &Move| {
        let launched = step.launches.iter().flat_map(|launch| &launch.pods);
        let mut pods = launched.chain(step.placements.iter().flat_map(|placement| &placement.pods));
        step.removals.iter().any(|removal| removal.node == name) || pods.any(|&id| plan_input.pod_name(id) == name)
    };
    let refusal = outcome.refused.iter().find(|each| outcome.decisions.moves.get(each.index).is_some_and(concerns))?;
    (!outcome.accepted.iter().any(concerns)).then_some(&refusal.reason)
}

/// Names the pods for which the guard would not let a node of ours go. A policy is never told their names.
fn protectors(plan_input: &PlanInput, name: &str) -> Vec<String> {
    let Snapshot { nodes, pods, groups, disruption_budgets, .. } = &plan_input.snapshot;
    let Some((index, _)) = (0..).zip(nodes).find(|(_, node)| node.name == name && node.pool.is_some()) else {
        return Vec::new();
    };
    let protection = |pod: &Pod| {
        let group = groups.get(pod.group as usize)?;
        group.protected.clone().or_else(|| {
            let budgets = group.disruption_budgets.iter().filter_map(|&each| disruption_budgets.get(each as usize));
            let mut binding = budgets.filter(|budget| !group.node_bound && (pod.ready || !budget.unready_evictable));
            let budget = binding.find(|budget| budget.allowed == 0)?;
            Some(format!("is under disruption budget {}, which allows no eviction now", budget.name))
        })
    };
    let residents =
        pods.iter().zip(&plan_input.pod_names).filter(|(pod, _)| pod.node == Some(index) && !pod.terminating);
    let mut lines: Vec<_> =
        residents.filter_map(|(pod, name)| Some(format!("Its pod {name} {}.", protection(pod)?))).collect();
    if lines.len() > MOST_PROTECTORS {
        let more = count(lines.len() - MOST_PROTECTORS, "more pod");
        lines.truncate(MOST_PROTECTORS);
        lines.push(format!("It is protected by {more}."));
    }
    lines
}

/// A launch is explained by one of its pods, which takes another call.
fn explain_launch(
    policy: &Policy,
    plan_input: &mut PlanInput,
    launch: &Launch,
    planned: &PlannedLaunch,
) -> Result<Vec<String>> {
    let PlannedLaunch { instance_type, zone, capacity_type, pool, pods, reason, .. } = planned;
    let pods = count(pods.len(), "pod");
    let mut lines =
        vec![format!("A new {capacity_type} {instance_type} in {zone}, from pool {pool}, for {pods}: {reason}")];
    if let Some(&pod) = launch.pods.first() {
        plan_input.snapshot.explain_pods = vec![pod];
        let mut answers =
            decide(policy, &plan_input.context, &plan_input.snapshot)?.decisions.pod_explanations.into_iter();
        if let Some((_, sentences)) = answers.find(|(id, _)| *id == pod) {
            lines.push(format!("For its pod {}:", plan_input.pod_name(pod)));
            lines.extend(sentences.iter().map(|sentence| format!("  {sentence}")));
        }
    }
    Ok(lines)
}

fn explanation(kind: &str, name: &str, lines: Vec<String>) -> Explanation {
    Explanation { kind: kind.to_owned(), name: name.to_owned(), lines }
}

fn all_pods(plan_input: &PlanInput) -> impl Iterator<Item = &str> {
    plan_input.pod_names.iter().chain(plan_input.set_aside.iter().map(|note| &note.pod)).map(String::as_str)
}

/// The pod that `name` means: itself or else its workload's first, with or without a namespace.
fn find_pod(asked_by: &str, plan_input: &PlanInput, name: &str) -> Result<Option<String>> {
    let is_meant = |full: &str| full == name || full.split_once('/').is_some_and(|(_, bare)| bare == name);
    let mut pods: Vec<_> = all_pods(plan_input).filter(|pod| is_meant(pod)).collect();
    if pods.is_empty() {
        pods.extend(all_pods(plan_input).filter(|pod| is_meant(workload_of(pod))));
    }
    pods.sort_unstable();
    pods.dedup_by_key(|pod| workload_of(pod));
    if let [one, other, ..] = pods[..] {
        bail!("{asked_by} {name} could be {one} or {other}; give NAMESPACE/NAME");
    }
    Ok(pods.first().map(|pod| pod.to_string()))
}

fn nearest(plan_input: &PlanInput, name: &str) -> String {
    let names = all_pods(plan_input).chain(plan_input.snapshot.nodes.iter().map(|node| node.name.as_str()));
    // A pod's namespace and a node's domain are often left off.
    let distance = |full: &str| {
        let bare = full.split_once('/').filter(|_| !name.contains('/')).map_or(full, |(_, bare)| bare);
        let bare = bare.split_once('.').filter(|_| !name.contains('.')).map_or(bare, |(host, _)| host);
        strsim::levenshtein(name, bare)
    };
    let nearest = names.map(|each| (distance(each), each)).min().filter(|(distance, _)| *distance <= MOST_EDITS);
    nearest.map(|(_, each)| format!("; did you mean {each}?")).unwrap_or_default()
}
