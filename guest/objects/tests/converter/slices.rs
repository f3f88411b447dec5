use bayplan_contract::{amount, keys};
use bayplan_objects::{History, NodeHistory, SliceHistory};

use crate::support::{Inspect, built, cluster, live, offline, owned_by};

const TRAIN: &str = "JobSet train: spec: {replicatedJobs: [{name: slice, replicas: 2, template: {spec: {
    parallelism: 2, completions: 2, template: {spec: {containers: [{resources: {limits: {google.com/tpu: 4}}}]}}}}}]}";

/// `printf default/train-slice-0 | sha1sum`
const FIRST_KEY: &str = "85d5b40df9777c538c56fd5da6a51702a106bc4b";

#[test]
fn a_job_set_expands_to_indexed_jobs_with_the_real_job_key() {
    let built = offline(&[TRAIN]);
    assert_eq!(built.waiting(), ["train-slice-0-0", "train-slice-0-1", "train-slice-1-0", "train-slice-1-1"]);
    let jobs: Vec<_> = built.waiting().iter().map(|pod| built.group(pod).job.clone().unwrap()).collect();
    assert_eq!(jobs.iter().map(|job| &*job.role).collect::<Vec<_>>(), ["leader", "follower", "leader", "follower"]);
    assert_eq!(jobs[0].slice, format!("default/train/{FIRST_KEY}"));
    assert!(jobs[0].slice == jobs[1].slice && jobs[1].slice != jobs[2].slice);
    assert_eq!(amount(&built.shape("train-slice-1-0").requests, keys::TPU), 4);
}

#[test]
fn a_job_set_doubles_neither_its_jobs_nor_its_pods() {
    let index = "batch.kubernetes.io/job-completion-index: 0";
    let by_key = format!("Pod live: metadata: {{annotations: {{jobset.sigs.k8s.io/job-key: '{FIRST_KEY}', {index}}}}}");
    let by_owner = format!("Pod live: metadata: {{labels: {{{index}}}, {}}}", owned_by("Job", "train-slice-0"));
    for pod in [by_key, by_owner] {
        let built = offline(&[TRAIN, &pod, "Job train-slice-1: spec: {suspend: true}"]);
        assert_eq!(built.waiting(), ["live", "train-slice-0-1"]);
    }
    assert_eq!(offline(&[&TRAIN.replace("replicatedJobs", "suspend: true, replicatedJobs")]).waiting(), [""; 0]);
}

#[test]
fn membership_is_read_from_labels_or_annotations_and_a_job_without_indexes_has_no_leader() {
    let (member, job) = ("jobset.sigs.k8s.io/jobset-name: train", owned_by("Job", "train-slice-0"));
    let leader = format!("{member}, batch.kubernetes.io/job-completion-index: 0");
    for (metadata, role) in [
        (format!("labels: {{{leader}}}"), "leader"),
        (format!("annotations: {{{leader}}}"), "leader"),
        (format!("labels: {{{member}}}"), "unindexed"),
    ] {
        let built = live(&[&format!("Pod a: metadata: {{{metadata}, {job}}}")]);
        let found = built.group("a").job.clone().unwrap();
        assert_eq!((found.slice, &*found.role), (format!("default/train/{FIRST_KEY}"), role));
    }
}

#[test]
fn tpus_count_in_init_containers_and_limits_but_not_at_zero() {
    for (spec, requests) in [
        ("containers: [{resources: {requests: {google.com/tpu: 0}}}]", vec![]),
        ("containers: [{resources: {limits: {google.com/tpu: 4}}}]", vec![(keys::TPU.to_owned(), 4)]),
        ("initContainers: [{resources: {requests: {google.com/tpu: 4}}}]", vec![(keys::TPU.to_owned(), 4)]),
    ] {
        assert_eq!(live(&[&format!("Pod a: spec: {{{spec}}}")]).pods[0].state().requests, requests, "{spec}");
    }
}

#[test]
fn a_topology_is_selected_by_the_node_selector_or_by_every_term_of_the_affinity() {
    let pin = format!("{{key: {}, operator: In, values: [4x4]}}", keys::TPU_TOPOLOGY);
    let built = live(&[&format!(
        "Pod a: spec: {{nodeSelector: {{disk: ssd}}, affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution:
            {{nodeSelectorTerms: [{{matchExpressions: [{pin}, {{key: one, operator: Exists}}, {{key: old, operator: DoesNotExist}}]}},
                                 {{matchExpressions: [{pin}, {{key: old, operator: DoesNotExist}}]}}]}}}}}}}}"
    )]);
    assert_eq!(built.pods[0].state().selected_keys, [keys::TPU_TOPOLOGY, "disk"]);
    assert_eq!(built.shape("a").pinned_label(keys::TPU_TOPOLOGY), Some("4x4"));
}

#[test]
fn a_slice_has_the_state_of_its_job_set() {
    let since = |kind| {
        format!(
            "status: {{conditions: [{{type: {kind}, status: 'True', lastTransitionTime: '1970-01-01T00:00:09Z'}}]}}"
        )
    };
    for (job_set, sees_job_sets, expected) in [
        ("JobSet train".to_owned(), true, ("active", None)),
        (format!("JobSet train: spec: {{suspend: true}}, {}", since("Suspended")), true, ("suspended", Some(9000))),
        (format!("JobSet train: {}", since("Failed")), true, ("ended", Some(9000))),
        ("JobSet train: status: {terminalState: Completed}".to_owned(), true, ("ended", None)),
        ("JobSet other/train".to_owned(), true, ("gone", None)),
        ("JobSet other/train".to_owned(), false, ("unknown", None)),
    ] {
        let name = "default/train/key".to_owned();
        let history = History {
            nodes: [("host".into(), NodeHistory { slice: Some(name.clone()), ..NodeHistory::default() })].into(),
            slices: [(name, SliceHistory { size: 4, broken_since: Some(2) })].into(),
            sees_job_sets,
            ..History::default()
        };
        let built = built(&cluster(&["Node host", &job_set]), &history);
        let slice = &built.snapshot.slices[0];
        assert_eq!((&*slice.owner, slice.owner_since), expected, "{job_set}");
        assert_eq!(
            (slice.size, slice.broken_since, built.node("host").slice.as_ref()),
            (4, Some(2), Some(&slice.name))
        );
    }
}

#[test]
fn a_tpu_host_whose_slice_is_unknown_is_never_removed_alone() {
    let built = offline(&[
        "Node host: metadata: {labels: {bayplan.dev/pool: default, cloud.google.com/gke-tpu-topology: 4x4}}",
    ]);
    assert_eq!(built.node("host").protected.as_deref(), Some("is a host of a slice"));
}

/// A host of the slice `default/train/key`, which has two.
fn host(name: &str, rest: &str) -> String {
    format!(
        "Node {name}: metadata: {{labels: {{bayplan.dev/pool: default, cloud.google.com/gke-tpu-topology: 2x4,
            bayplan.dev/slice-namespace: default, bayplan.dev/slice-jobset: train, bayplan.dev/slice-job-key: key}}}},
         status: {{capacity: {{google.com/tpu: 4}}}}, {rest}"
    )
}

#[test]
fn the_hosts_of_a_dump_form_the_slice_that_their_labels_name() {
    let lines = [&*host("a", ""), &host("b", ""), "JobSet train: status: {terminalState: Completed}"];
    let built = offline(&lines);
    let slices = built.snapshot.slices.iter().map(|slice| (&*slice.name, slice.size, &*slice.owner));
    assert_eq!(slices.collect::<Vec<_>>(), [("default/train/key", 2, "ended")]);
    for node in &built.snapshot.nodes {
        assert_eq!((node.slice.as_deref(), node.protected.as_deref()), (Some("default/train/key"), None));
    }
    assert_eq!(offline(&lines[..2]).snapshot.slices[0].owner, "unknown");

    let controlled = live(&lines);
    assert_eq!((controlled.snapshot.slices.len(), controlled.node("a").protected.is_some()), (0, true));
}

#[test]
fn a_slice_that_a_dump_does_not_hold_whole_is_protected() {
    let leaving = host("b", "spec: {taints: [{key: bayplan.dev/leaving, effect: NoSchedule}]}");
    let foreign = host("b", "").replace("bayplan.dev/pool", "pool");
    let chipless = host("b", "").replace("tpu: 4", "tpu: 0");
    for others in [&[][..], &[&*leaving], &[&foreign], &[&chipless], &[&host("b", ""), &host("c", "")]] {
        let built = offline(&[&[&*host("a", "")], others].concat());
        assert_eq!(built.node("a").protected.as_deref(), Some("is a host of a slice that is not whole in the input"));
        assert_eq!(built.snapshot.slices[0].size, 2);
    }
}
