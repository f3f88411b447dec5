use bayplan_contract::lookup;
use bayplan_objects::Kind;

use crate::support::{Inspect, cluster, offline, owned_by};

const WEB: &str = "Deployment web: spec: {replicas: 3, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}}}";

fn running(name: &str, labels: &str, kind: &str, owner: &str) -> String {
    let owner = owned_by(kind, owner);
    format!("Pod {name}: metadata: {{uid: {name}, labels: {{{labels}}}, {owner}}}, spec: {{nodeName: one}}")
}

#[test]
fn workloads_expand_to_pods_that_are_named_by_index() {
    let built = offline(&[
        WEB,
        "Deployment single",
        "Deployment none: spec: {replicas: 0}",
        "Deployment going: metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}",
        "ReplicaSet set: spec: {replicas: 2}",
        "StatefulSet db: spec: {replicas: 2, ordinals: {start: 5}}",
        "Job job: spec: {parallelism: 5, completions: 2}",
        "DaemonSet agent",
    ]);
    assert_eq!(built.waiting().join(" "), "db-5 db-6 job-0 job-1 set-0 set-1 single-0 web-0 web-1 web-2");
    assert!(built.snapshot.groups.iter().all(|group| group.protected.is_none()));
}

#[test]
fn workloads_of_one_name_lose_no_pod_to_each_other() {
    let built = offline(&[WEB, "StatefulSet web", "Job web: spec: {completionMode: Indexed}", "Pod web-2"]);
    assert_eq!(built.waiting().join(" "), "web-0 web-0-0 web-1 web-2 web-3 web-4");
    assert_eq!(built.pods[0].meta.owner.as_ref().unwrap().kind, "StatefulSet");
}

#[test]
fn a_deployment_never_doubles_its_live_pods() {
    let replica_set = format!("ReplicaSet odd: metadata: {{{}}}, spec: {{replicas: 3}}", owned_by("Deployment", "web"));
    for (pod, others, lacking) in [
        (running("a", "", "ReplicaSet", "odd"), &[&*replica_set][..], 2),
        (running("a", "pod-template-hash: abc", "ReplicaSet", "web-abc"), &[], 2),
        (running("a", "app: web", "ReplicaSet", "odd"), &[], 2),
        (running("a", "app: web, pod-template-hash: abc", "ReplicaSet", "canary-abc"), &[], 3),
        (running("a", "app: web", "ReplicaSet", "odd"), &["ReplicaSet odd"], 3),
        (running("a", "app: web", "ReplicaSet", "odd") + ", status: {phase: Failed}", &[], 3),
        (running("other/a", "app: web", "ReplicaSet", "odd"), &[], 3),
    ] {
        assert_eq!(offline(&[&["Node one", WEB, &pod], others].concat()).waiting().len(), lacking, "{pod}");
    }
}

#[test]
fn new_pods_of_a_deployment_join_its_live_revision() {
    let built = offline(&["Node one", WEB, &running("a", "app: web, pod-template-hash: abc", "ReplicaSet", "web-abc")]);
    let pod = built.pods.iter().find(|pod| pod.key() == "default/web-0").unwrap();
    assert_eq!(lookup(&pod.meta.labels, "pod-template-hash"), Some("abc"));
}

#[test]
fn a_stateful_set_fills_only_its_gaps() {
    let built =
        offline(&["Node one", "StatefulSet db: spec: {replicas: 3}", &running("db-1", "", "StatefulSet", "db")]);
    assert_eq!(built.waiting(), ["db-0", "db-2"]);
}

#[test]
fn a_job_starts_only_what_is_left_to_do() {
    let active = running("j-2-xyz", "batch.kubernetes.io/job-completion-index: 2", "Job", "j");
    for (job, expected) in [
        ("spec: {parallelism: 3}", "j-0 j-1"),
        ("spec: {parallelism: 3}, status: {succeeded: 1}", ""),
        ("spec: {parallelism: 3, completions: 10}, status: {succeeded: 8}", "j-0"),
        ("spec: {parallelism: 3, suspend: true}", ""),
        ("spec: {parallelism: 3}, status: {conditions: [{type: Failed, status: 'True'}]}", ""),
        (
            "spec: {parallelism: 4, completions: 9, completionMode: Indexed}, status: {succeeded: 3, completedIndexes: '0,4-5'}",
            "j-1 j-3 j-6",
        ),
    ] {
        assert_eq!(offline(&["Node one", &active, &format!("Job j: {job}")]).waiting().join(" "), expected, "{job}");
    }
}

#[test]
fn too_many_replicas_are_refused_before_any_is_made() {
    for (line, start) in [
        ("Deployment a: spec: {replicas: 2000000000}", "Deployment default/a: spec.replicas"),
        ("StatefulSet a: spec: {replicas: 1000001}", "StatefulSet default/a: spec.replicas"),
        ("Job a: spec: {parallelism: 4000000000}", "Job default/a: spec.parallelism"),
        (
            "JobSet a: spec: {replicatedJobs: [{replicas: 4000000000, template: {spec: {parallelism: 0}}}]}",
            "JobSet default/a: spec.replicatedJobs",
        ),
        (
            "JobSet a: spec: {replicatedJobs: [{replicas: 2000, template: {spec: {parallelism: 2000}}}]}",
            "JobSet default/a",
        ),
    ] {
        let mut cluster = cluster(&["StatefulSet small", line]);
        let error = cluster.prepare().unwrap_err().to_string();
        assert!(error.starts_with(start) && error.contains("limit of 1000000 pods"), "{error}");
        assert_eq!(cluster.count(Kind::Pod), 0);
    }
}

#[test]
fn preparing_twice_changes_nothing() {
    let mut cluster =
        cluster(&[WEB, "StatefulSet db", "Job job", "JobSet set: spec: {replicatedJobs: [{name: a}]}", "Pod a"]);
    cluster.prepare().unwrap();
    let once: Vec<_> = cluster.pods().values().cloned().collect();
    cluster.prepare().unwrap();
    assert_eq!(cluster.pods().values().cloned().collect::<Vec<_>>(), once);
}
