//! The planner against the real kube-scheduler, on random small clusters.
//!
//! `BAYPLAN_TEST_SEEDS=38,100..400` tries other cases. Each disagreement leaves an input for `bayplan plan`.

mod cases;
mod devices;
mod scheduler;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use bayplan::contract::{Context, Node, keys};
use bayplan::sandbox::{Limits, Policy, Sandbox};
use bayplan_objects::{Cluster, History, Kind, Object, Options};
use bayplan_pass::{Outcome, PlanInput};
use serde_json::{Map, Value, json};

use self::cases::Case;
use self::scheduler::{Scheduler, key, name, pinned, with_pin};
use crate::control_plane::build;

const SEEDS: Range<u64> = 0..24;
/// The scheduler's caches may lag behind a change, so only a disagreement that lasts is one.
const ATTEMPTS: usize = 4;
const PAUSE: Duration = Duration::from_secs(1);

fn seeds() -> Vec<u64> {
    let Ok(text) = std::env::var("BAYPLAN_TEST_SEEDS") else { return SEEDS.collect() };
    let number = |text: &str| text.parse().expect("BAYPLAN_TEST_SEEDS holds numbers and ranges");
    let range = |part: &str| match part.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(part)..number(part) + 1,
    };
    text.split(',').flat_map(range).collect()
}

#[test]
fn what_we_place_the_scheduler_binds_and_what_we_rule_out_it_refuses() {
    let policy = Sandbox::new(Limits::default()).unwrap().builtin().unwrap();
    let mut trial = Trial { policy, scheduler: Scheduler::start(), tally: Tally::default(), disagreements: Vec::new() };
    for seed in seeds() {
        let case = Case::new(seed);
        trial.scheduler.add_nodes(&case.nodes);
        trial.scheduler.add_storage(&case.attach_limits);
        trial.scheduler.add_devices(&case.devices);
        trial.scheduler.add_running(&case.running);
        for (pod, node) in case.waiting.iter().flat_map(|pod| case.nodes.iter().map(move |node| (pod, name(node)))) {
            trial.one_pod_on_one_node(&case, pod, node, &[]);
        }
        if let Some((pod, storage)) = case.local.split_last() {
            trial.scheduler.add_storage(storage);
            // The claim stays bound, so there is no asking after a yes.
            case.nodes.iter().any(|node| trial.one_pod_on_one_node(&case, pod, name(node), storage));
        }
        trial.whole_plan(&case, seed);
        trial.scheduler.clear();
    }
    let Trial { tally, disagreements, .. } = trial;
    println!("{tally:?}");
    assert!(disagreements.is_empty(), "{} disagreements:\n{}", disagreements.len(), disagreements.join("\n"));
    let counts = [tally.fitted, tally.ruled_out, tally.planned, tally.tied, tally.at_a_limit, tally.claiming];
    assert!(!counts.contains(&0), "the cases test too little: {tally:?}");
}

/// A pod, and the node that it is planned on.
type Assignment<'a> = (&'a Value, &'a str);

#[derive(Debug, Default)]
struct Tally {
    fitted: usize,
    ruled_out: usize,
    planned: usize,
    /// Of those, with a required pod affinity.
    tied: usize,
    /// Of those, with a claim.
    claiming: usize,
    /// Plans that a limit cut short.
    at_a_limit: usize,
}

struct Trial {
    policy: Policy,
    scheduler: Scheduler,
    tally: Tally,
    disagreements: Vec<String>,
}

impl Trial {
    /// Returns whether the scheduler bound it.
    fn one_pod_on_one_node(&mut self, case: &Case, pod: &Value, node: &str, storage: &[Value]) -> bool {
        // A pool's zones count as spread domains for us, and cannot for the scheduler.
        let mut barren = build::pool("barren");
        barren["spec"]["template"]["spec"]["requirements"] =
            json!([{"key": keys::ARCH, "operator": "In", "values": ["arm64"]}]);
        let others = [pinned(pod, node), barren, build::instance_type("unused", 1, 1, 1.0)];
        let nodes: Vec<_> = case.nodes.iter().map(with_pin).collect();
        let input = [&nodes[..], &case.running, &case.attach_limits, &case.devices, storage, &others].concat();
        let (_, outcome) = self.plan(&input);
        let fits = !outcome.accepted.is_empty();
        *(if fits { &mut self.tally.fitted } else { &mut self.tally.ruled_out }) += 1;

        let mut answer = Ok(());
        for _ in 0..ATTEMPTS {
            answer = self.scheduler.bind(pod, node).inspect(|()| self.scheduler.remove(pod));
            if answer.is_ok() == fits {
                return fits;
            }
            std::thread::sleep(PAUSE);
        }
        let ours = outcome.unplaced.first().map_or("it fits", |note| &note.reason);
        self.disagree(&format!("{node}-{}", name(pod)), &input, &format!("we say: {ours}; the scheduler: {answer:?}"));
        answer.is_ok()
    }

    /// Plans several replicas of each pod together, with a pool to launch from.
    fn whole_plan(&mut self, case: &Case, seed: u64) {
        let replica = |(index, pod): (usize, &Value)| {
            let mut replica = pod.clone();
            replica["metadata"]["name"] = format!("{}-{index}", name(pod)).into();
            replica
        };
        let replicas: Vec<_> = case.waiting.iter().cycle().take(10).enumerate().map(replica).collect();
        let input =
            [&case.nodes[..], &case.running, &case.ending, &case.attach_limits, &case.devices, &case.supply, &replicas]
                .concat();
        let (mut plan_input, outcome) = self.plan(&input);
        plan_input.apply(&outcome.accepted);

        let nodes = &plan_input.snapshot.nodes;
        let launched: Vec<_> = nodes.iter().filter(|node| node.pool.is_some()).map(node_object).collect();
        for node in &launched {
            let listed = case.supply.iter().find(|it| node["metadata"]["labels"][keys::INSTANCE_TYPE] == name(it));
            self.scheduler.add_devices(&devices::slices(name(node), &listed.unwrap()["spec"]["devices"]));
        }
        let mut order = Vec::new();
        for (pod, pod_key) in plan_input.snapshot.pods.iter().zip(&plan_input.pod_names) {
            let replica = replicas.iter().find(|replica| key(replica) == *pod_key);
            order.extend(replica.zip(pod.node.map(|node| nodes[node as usize].name.as_str())));
        }
        self.tally.planned += order.len();
        self.tally.tied += order.iter().filter(|(pod, _)| !pod["spec"]["affinity"]["podAffinity"].is_null()).count();
        self.tally.claiming += order.iter().filter(|(pod, _)| !pod["spec"]["resourceClaims"].is_null()).count();
        self.tally.at_a_limit += usize::from(outcome.unplaced.iter().any(|note| note.reason.contains("limit")));
        // The scheduler would part the pods of a disk, and leave the later ones unable to start.
        let mut homes = BTreeMap::new();
        let mut disks = order.iter().filter_map(|(pod, node)| Some((cases::disk_of(pod)?, *node)));
        if let Some((disk, _)) = disks.find(|(disk, node)| homes.entry(*disk).or_insert(*node) != node) {
            self.disagree(&format!("case{seed}"), &input, &format!("{disk:?} is planned on two nodes"));
        }
        if let Err(refusal) = self.bind_in_some_order(order, &launched) {
            self.disagree(&format!("case{seed}"), &input, &refusal);
        }
    }

    /// A plan does not say in which order its pods are bound, nor whether before or after its nodes come up.
    /// A pod that gets stuck goes first the next time, with its fellow replicas, and then the others of its node.
    fn bind_in_some_order(&self, mut order: Vec<Assignment<'_>>, launched: &[Value]) -> Result<(), String> {
        let mut refusal = String::new();
        for nodes_come_late in [false, true].repeat(ATTEMPTS) {
            let (mut stuck, mut bound) = (order, Vec::new());
            if nodes_come_late {
                self.bind_while_any_binds(&mut stuck, &mut bound);
            }
            self.scheduler.add_nodes(launched);
            refusal = self.bind_while_any_binds(&mut stuck, &mut bound);
            if stuck.is_empty() {
                return Ok(());
            }
            bound.iter().for_each(|(pod, _)| self.scheduler.remove(pod));
            self.scheduler.remove_nodes(launched);
            order = [&stuck[..], &bound].concat();
            order.sort_by_key(|(pod, node)| {
                (stuck.iter().all(|(other, _)| other["spec"] != pod["spec"]), stuck.iter().all(|(_, at)| at != node))
            });
            std::thread::sleep(PAUSE / 2);
        }
        Err(refusal)
    }

    /// Binds the first pod that the scheduler takes, again and again. Returns the last refusal.
    fn bind_while_any_binds<'a>(&self, waiting: &mut Vec<Assignment<'a>>, bound: &mut Vec<Assignment<'a>>) -> String {
        let mut refusal = String::new();
        let mut binds = |(pod, node): &Assignment<'_>| {
            let answer = self.scheduler.bind(pod, node);
            answer.map_err(|reason| refusal = format!("{} is refused on {node}: {reason}", name(pod))).is_ok()
        };
        while let Some(index) = waiting.iter().position(&mut binds) {
            bound.push(waiting.remove(index));
        }
        refusal
    }

    /// What `bayplan plan` does, without a process for each question.
    fn plan(&self, input: &[Value]) -> (PlanInput, Outcome) {
        let mut cluster = Cluster::default();
        for object in self.scheduler.fixtures.iter().chain(input) {
            let kind = Kind::of(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap()).unwrap();
            cluster.insert(Object::from_value(kind, object).unwrap());
        }
        cluster.prepare().unwrap();
        let context = Context { settings: "{}".to_owned(), offline: true, ..Context::default() };
        let prepared = bayplan_pass::prepare(&self.policy, &cluster, context, &Options::default(), &History::default());
        let plan_input = prepared.unwrap().plan_input;
        let outcome = bayplan_pass::decide(&self.policy, &plan_input.context, &plan_input.snapshot).unwrap();
        assert!(outcome.refused.is_empty(), "{:?} for {}", outcome.refused, json!(input));
        (plan_input, outcome)
    }

    fn disagree(&mut self, name: &str, input: &[Value], what: &str) {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.json"));
        let items = [input, &self.scheduler.fixtures].concat();
        std::fs::write(&path, json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()).unwrap();
        self.disagreements.push(format!("{}: {what}", path.display()));
    }
}

/// Without what a snapshot adds to stand for devices, which the scheduler must find in slices.
fn node_object(node: &Node) -> Value {
    let quantity = |name: &str, amount| format!("{amount}{}", if name == keys::CPU { "m" } else { "" });
    let room: Map<_, _> = node
        .allocatable
        .iter()
        .filter(|(name, _)| !name.contains("device"))
        .map(|(name, amount)| (name.clone(), quantity(name, amount).into()))
        .collect();
    let taints =
        node.taints.iter().map(|taint| json!({"key": taint.key, "value": taint.value, "effect": taint.effect}));
    let mut object = build::node(&node.name, "0", "0");
    object["metadata"]["labels"] = node.labels.iter().filter(|(key, _)| !key.starts_with("device ")).cloned().collect();
    object["spec"]["taints"] = taints.collect();
    object["status"]["capacity"] = room.clone().into();
    object["status"]["allocatable"] = room.into();
    object
}
