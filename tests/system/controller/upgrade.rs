//! What an earlier release stored in mid-launch and mid-drain is taken over.
//!
//! The fixture is what release 0.1.0 (commit f4404a7) left in the API server when it was killed, less what an
//! API server assigns. It is stored data: never edit it to suit a change. Each pool is named for its state.

use bayplan_objects::{Kind, Object};
use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::control_plane::has_condition;

const STORED: &str = include_str!("stored_by_0.1.0.json");
const MACHINE: &str = "bayplan.dev/simulated-machine";
const SETTLES_AT: &str = "bayplan.dev/simulated-settles-at";

/// Moves every time on, so that no timeout has run out. The simulated cloud counts in milliseconds.
fn shift(value: &mut Value, by: SignedDuration) {
    let later = |milliseconds: i64| milliseconds + by.as_millis() as i64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| shift(item, by)),
        Value::Object(fields) => {
            for (key, field) in fields {
                match key.as_str() {
                    "createdAt" | "bootsAt" => *field = later(field.as_i64().unwrap()).into(),
                    SETTLES_AT => *field = later(text(field).parse().unwrap()).to_string().into(),
                    _ => shift(field, by),
                }
            }
        }
        Value::String(string) => {
            if let Ok(time) = string.parse::<Timestamp>() {
                *string = (time + by).to_string();
            } else if let Ok(mut nested @ Value::Object(_)) = serde_json::from_str(string) {
                shift(&mut nested, by);
                *string = nested.to_string();
            }
        }
        _ => {}
    }
}

/// Puts the fixture into the cluster, as if it had been left a moment ago.
fn restore(cluster: &ControlPlane) {
    let mut stored: Value = serde_json::from_str(STORED).unwrap();
    let age = Timestamp::now().duration_since(text(&stored["capturedAt"]).parse().unwrap());
    shift(&mut stored, SignedDuration::from_secs(age.as_secs()));
    let namespace = json!({"name": crate::control_plane::account::NAMESPACE});
    cluster.create("namespaces", &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": namespace}));
    wait_until("pods can be made", || cluster.get("serviceaccounts", "default").is_some());
    let create = |resource: &str, mut object: Value| {
        object["metadata"]["ownerReferences"] = Value::Null;
        cluster.create(resource, &object);
        if matches!(resource, "launches" | "pods") {
            cluster.patch_status(resource, &name(&object), &json!({"status": object["status"]}));
        }
    };
    let objects = |resource: &str| stored[resource].as_array().unwrap().clone();
    // Pods come before their owners, which then adopt them.
    let ours = ["instancetypes", "pools", "configmaps", "leases", "nodes"];
    for resource in ours.into_iter().chain(["pods", "replicasets", "daemonsets", "poddisruptionbudgets"]) {
        objects(resource).into_iter().for_each(|object| create(resource, object));
    }
    wait_until("every pod has its owner, and every Node counts as Ready", || {
        cluster.list("pods").iter().all(|pod| pod["metadata"]["ownerReferences"].is_array())
            && !cluster.list("nodes").iter().any(|node| has_taint(node, "node.kubernetes.io/not-ready"))
    });

    // A likeness covers the owner's UID, which is new here.
    let pods = objects("pods");
    for mut launch in objects("launches") {
        for planned in launch["spec"]["pods"].as_array_mut().unwrap() {
            let alike = pods.iter().find(|pod| planned["likeness"] == likeness(pod));
            let alike = alike.expect("a pod's likeness is no longer the one that was stored");
            planned["likeness"] = likeness(&cluster.get("pods", &name(alike)).unwrap()).into();
        }
        create("launches", launch);
    }
}

fn likeness(pod: &Value) -> String {
    let Ok(Object::Pod(pod)) = Object::from_value(Kind::Pod, pod) else { panic!("not a pod: {pod}") };
    pod.likeness()
}

/// Ends what held each step up: an hour's boot, an hour's wait for devices, and pods that never became Ready.
fn let_the_cluster_go_on(cluster: &ControlPlane) {
    for id in launches_in(cluster, "Requested").iter().map(name) {
        let lease = format!("kube-node-lease/{id}.simulated.bayplan.dev");
        let annotations = cluster.get("leases", &lease).unwrap()["metadata"]["annotations"].take();
        let mut machine: Value = serde_json::from_str(&text(&annotations[MACHINE])).unwrap();
        machine["bootsAt"] = machine["createdAt"].clone();
        cluster.patch("leases", &lease, &json!({"metadata": {"annotations": {MACHINE: machine.to_string()}}}));
    }
    for node in cluster.list("nodes").iter().filter(|node| node["metadata"]["annotations"][SETTLES_AT].is_string()) {
        cluster.patch("nodes", &name(node), &json!({"metadata": {"annotations": {SETTLES_AT: "0"}}}));
    }
    let healthy = json!({"metadata": {"annotations": {UNREADY: null}}});
    cluster.patch("replicasets", "evicting", &json!({"spec": {"template": healthy}}));
    for pod in cluster.list("pods").iter().filter(|pod| pod["metadata"]["annotations"][UNREADY].is_string()) {
        cluster.patch("pods", &name(pod), &healthy);
    }
}

#[test]
fn launches_and_drains_that_the_last_release_left_are_carried_through() {
    let cluster = ControlPlane::start();
    restore(&cluster);
    let stored = names(&cluster, "launches");
    let draining: BTreeSet<_> = launches_in(&cluster, "Draining").iter().map(name).collect();
    let pods_of = |app: &str| {
        let pods = cluster.running_pods().into_iter().filter(|pod| pod["metadata"]["labels"]["app"] == app);
        pods.filter(|pod| has_condition(pod, "Ready")).map(|pod| name(&pod)).collect::<BTreeSet<_>>()
    };
    let awaiting = pods_of("awaiting");
    assert_eq!((stored.len(), draining.len(), awaiting.len()), (7, 2, 2));

    // While the stored machines still boot, their pods must not be bought for again, nor evicted early.
    let controller = run(&cluster, &["--pass-period", "1s", "--open-wait", "1h"]);
    wait_until("the Recorded Launch is Ready, and several passes have seen the rest", || {
        !pods_of("recorded").is_empty() && controller.metric("bayplan_plan_duration_seconds_count") >= 3.0
    });
    assert_eq!(names(&cluster, "launches"), stored);
    assert_eq!(pods_of("awaiting"), awaiting);
    let phases = ["Requested", "Registered", "Draining"].map(|phase| launches_in(&cluster, phase).len());
    assert_eq!(phases, [2, 1, 2]);

    let_the_cluster_go_on(&cluster);
    wait_until("both drains have ended", || {
        assert!(pods_of("evicting").len() >= 2, "the budget is broken");
        names(&cluster, "launches").is_disjoint(&draining)
    });
    // Eight pods, and the DaemonSet's on five nodes.
    wait_until_settled(&cluster, 8 + 5);
    assert_eq!(machines(&cluster), &stored - &draining);
    assert!(cluster.list("nodes").iter().all(|node| node["spec"]["unschedulable"] != true));
    let steps =
        [r#"launches_total{step="recorded"}"#, r#"removals_total{step="undone"}"#, r#"removals_total{step="done"}"#];
    assert_eq!(steps.map(|step| controller.metric(&format!("bayplan_{step}"))), [0.0, 0.0, 2.0]);
    assert!(!controller.log().contains("damaged state"));
}
