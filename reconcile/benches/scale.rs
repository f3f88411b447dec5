//! What the core holds, and what an event costs it, as the cluster grows. Memory is read from Linux's /proc.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use bayplan_objects::{Kind, Object};
use bayplan_reconcile::launch::{Launch, LaunchSpec, LaunchStatus, Phase, PlannedPod, PricedOffering, Stored};
use bayplan_reconcile::provider::{Machine, MachineState};
use bayplan_reconcile::{Call, Effect, Input, Reply, Settings, Source, State, Update};
use serde_json::{Value, json};

const PODS_A_NODE: usize = 30;
const PODS_A_WORKLOAD: usize = 50;
const EVENTS: usize = 60_000;
const TIME: &str = "2026-01-01T00:00:00Z";

fn node_name(index: usize) -> String {
    format!("default-{index:08}")
}

fn pod_name(index: usize) -> String {
    format!("service-{}-7d9c8b5f64-{index:06}", index / PODS_A_WORKLOAD)
}

fn parse(kind: Kind, manifest: &Value) -> Input {
    let object = Object::from_json(kind, &manifest.to_string()).expect("the manifest is valid");
    Input::Watch(Source::Objects(kind), Update::Object(object))
}

/// A running pod of a Deployment, with two containers and the status that a kubelet gives it.
fn pod(index: usize, nodes: usize, version: usize) -> Input {
    let app = format!("service-{}", index / PODS_A_WORKLOAD);
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{app}-7d9c8b5f64"), "uid": app, "controller": true});
    let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": TIME}));
    let names = ["main", "proxy"];
    let containers =
        names.map(|name| json!({"name": name, "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}}}));
    let statuses =
        names.map(|name| json!({"name": name, "ready": true, "restartCount": version % 3, "state": {"running": {}}}));
    let manifest = json!({
        "metadata": {
            "name": pod_name(index), "namespace": "production", "uid": format!("{index:036}"),
            "resourceVersion": version.to_string(), "creationTimestamp": TIME, "ownerReferences": [owner],
            "labels": {"app": app, "team": "platform", "pod-template-hash": "7d9c8b5f64"},
        },
        "spec": {"nodeName": node_name(index % nodes), "containers": containers},
        "status": {"phase": "Running", "podIP": "10.100.100.100", "conditions": conditions, "containerStatuses": statuses},
    });
    parse(Kind::Pod, &manifest)
}

/// Each version has another annotation, so that a round looks at it.
fn node(index: usize, version: usize) -> Input {
    let (name, resources) = (node_name(index), json!({"cpu": "16", "memory": "64Gi", "pods": "110"}));
    let conditions =
        [("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False"), ("Ready", "True")]
            .map(|(kind, status)| json!({"type": kind, "status": status, "lastTransitionTime": TIME}));
    let mut labels = json!({"bayplan.dev/pool": "default", "bayplan.dev/launch": name, "bayplan.dev/machine": name});
    (0..20).for_each(|label| labels[format!("example.com/label-{label}")] = json!("some-value"));
    let version = version.to_string();
    let manifest = json!({
        "metadata": {"name": name, "uid": name, "resourceVersion": version, "labels": labels, "annotations": {"beat": version}},
        "status": {"capacity": resources, "allocatable": resources, "conditions": conditions},
    });
    parse(Kind::Node, &manifest)
}

fn launch(index: usize, nodes: usize) -> Input {
    let offering = PricedOffering { instance_type: "m5.4xlarge".into(), ..PricedOffering::default() };
    let planned = |pod| PlannedPod { name: format!("production/{}", pod_name(pod)), likeness: "0".repeat(16), host: 0 };
    let pods = (0..PODS_A_NODE).map(|slot| planned(index + slot * nodes)).collect();
    let launch = Launch {
        name: node_name(index),
        stored: Some(Stored { uid: node_name(index), version: 1, ..Stored::default() }),
        spec: LaunchSpec { pool: "default".into(), offerings: vec![offering; 5], hosts: 1, pods, ..Default::default() },
        status: LaunchStatus { phase: Phase::Ready, nodes: vec![node_name(index)], ..Default::default() },
    };
    Input::Watch(Source::Launches, Update::Launch(Box::new(launch)))
}

fn machine(index: usize) -> Machine {
    let (id, pool, state) = (node_name(index), "default".to_owned(), MachineState::Running);
    Machine { nodes: vec![id.clone()], id, pool, state, choice: None, hosts: 1, slice: None, created_at: None }
}

/// A controller that has synced with a cluster at rest. It has no policy, so it starts no pass.
fn synced(nodes: usize) -> State {
    let settings = Arc::new(Settings::default());
    let mut state = State::new(Arc::clone(&settings), Default::default(), 0, 0);
    let listing = state.step(0, Input::Wake).into_iter().find_map(|effect| match effect {
        Effect::Call(id, Call::ListMachines) => Some(id),
        _ => None,
    });
    for (source, _) in settings.sources() {
        state.step(0, Input::Watch(source, Update::Listed(HashSet::new())));
    }
    let objects = (0..nodes).flat_map(|index| [node(index, 1), launch(index, nodes)]);
    objects
        .chain((0..nodes * PODS_A_NODE).map(|index| pod(index, nodes, 1)))
        .for_each(|input| drop(state.step(0, input)));
    let machines = Reply::Machines((0..nodes).map(machine).collect(), Box::default());
    let id = listing.expect("a controller begins by listing the machines");
    let effects = state.step(0, Input::Reply(id, Ok(machines)));
    // The Launches came after that list was asked for, so it asks again.
    for effect in effects.into_iter().chain(state.step(1000, Input::Wake)) {
        if let Effect::Call(id, Call::ListMachines) = effect {
            state.step(1000, Input::Reply(id, Ok(Reply::Machines((0..nodes).map(machine).collect(), Box::default()))));
        }
    }
    state.step(10_000, Input::Wake);
    state
}

/// Microseconds an event, rounds included: pods that change, go and come, and nodes that change, 100 a second.
/// They happen to the first `pods` pods. `series` counts the calls on one state, whose time must not run backwards.
fn cost_of_an_event(state: &mut State, nodes: usize, pods: usize, series: usize) -> f64 {
    let (mut rng, mut spent) = (fastrand::Rng::with_seed(1), 0.0);
    for turn in series * EVENTS / 4..(series + 1) * EVENTS / 4 {
        let (index, version) = (rng.usize(..pods), 2 * turn + 2);
        let deleted = Update::Deleted(format!("production/{}", pod_name(index)));
        let gone = Input::Watch(Source::Objects(Kind::Pod), deleted);
        let inputs = [pod(index, nodes, version), gone, pod(index, nodes, version + 1), node(index % nodes, version)];
        let started = Instant::now();
        for (input, tick) in inputs.into_iter().zip(4 * turn as i64..) {
            let effects = state.step(20_000 + 10 * tick, input);
            assert!(!effects.iter().any(|it| matches!(it, Effect::Call(_, Call::PatchNode(_) | Call::SaveStatus(_)))));
        }
        spent += started.elapsed().as_secs_f64();
    }
    1e6 * spent / EVENTS as f64
}

fn resident_mib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
    kib.unwrap_or(f64::NAN) / 1024.0
}

fn main() {
    println!("| Nodes | Pods | MiB held | An event, on the same few pods | On any pod |\n|---|---|---|---|---|");
    // All are kept, so that none gets the memory of the one before.
    let (mut kept, mut smallest) = (Vec::new(), None);
    for nodes in [50, 500, 5000] {
        let (before, pods) = (resident_mib(), nodes * PODS_A_NODE);
        let mut state = synced(nodes);
        // The first stays in the processor's caches, and so shows the work alone.
        let on_few = cost_of_an_event(&mut state, nodes, PODS_A_NODE, 0);
        let on_any = cost_of_an_event(&mut state, nodes, pods, 1);
        let (held, (least_on_few, least_on_any)) = (resident_mib() - before, *smallest.get_or_insert((on_few, on_any)));
        let (few_ratio, any_ratio) = (on_few / least_on_few, on_any / least_on_any);
        println!(
            "| {nodes} | {pods} | {held:.0} | {on_few:.1} µs ({few_ratio:.2}) | {on_any:.1} µs ({any_ratio:.2}) |"
        );
        kept.push(state);
    }
}
