//! Gangs, and the stand-ins of buffers and provisioning requests.

use bayplan_objects::{Built, History, Kind, Object};
use serde_json::json;

use crate::support::*;

const TEMPLATE: &str = "PodTemplate t: template: {spec: {containers: [{resources: {requests: {cpu: 2}}}]}}";

fn stand_ins(built: &Built) -> usize {
    let snapshot = &built.snapshot;
    snapshot.pods.iter().filter(|pod| snapshot.groups[pod.group as usize].stands_in_for().is_some()).count()
}

#[test]
fn every_make_of_pod_group_is_one_notion() {
    let gang = json!({"gang": {"minCount": 3}});
    let upstream = json!({"schedulingPolicy": gang, "schedulingConstraints": {"topology": [{"key": "rack"}]}});
    let (joins, members) = ("spec: {schedulingGroup: {podGroupName: g}}", json!({"minMember": 3}));
    for (api, kind, spec, pod, expected) in [
        ("scheduling.k8s.io/v1beta1", "PodGroup", upstream.clone(), joins, Some((3, Some("rack")))),
        ("scheduling.k8s.io/v1alpha2", "PodGroup", upstream, joins, Some((3, Some("rack")))),
        ("scheduling.k8s.io/v1beta1", "PodGroup", json!({"schedulingPolicy": {"basic": {}}}), joins, None),
        (
            "scheduling.k8s.io/v1alpha1",
            "Workload",
            json!({"podGroups": [{"name": "w", "policy": gang}]}),
            "spec: {workloadRef: {name: g, podGroup: w}}",
            Some((3, None)),
        ),
        (
            "scheduling.volcano.sh/v1beta1",
            "PodGroup",
            members.clone(),
            "metadata: {annotations: {scheduling.k8s.io/group-name: g}}",
            Some((3, None)),
        ),
        (
            "scheduling.x-k8s.io/v1alpha1",
            "PodGroup",
            members,
            "metadata: {labels: {scheduling.x-k8s.io/pod-group: g}}",
            Some((3, None)),
        ),
    ] {
        let mut cluster = cluster(&[&format!("Pod p: {pod}")]);
        let group = json!({"metadata": {"name": "g"}, "spec": spec});
        cluster.insert(Object::from_value(Kind::of(api, kind).unwrap(), &group).unwrap());
        let built = built(&cluster, &History::default());
        assert_eq!(built.group("p").gang().map(|gang| (gang.size, gang.domain)), expected, "{api}");
        assert_eq!(built.shape("p").unmodelled, [""; 0], "{api}");
    }
}

#[test]
fn a_leader_stands_for_the_workers_that_wait_for_it() {
    let set = "LeaderWorkerSet llm: spec: {leaderWorkerTemplate: {size: 4, workerTemplate: {spec: {}}}}";
    let labels = "K/name: llm, K/group-index: '0', K/worker-index: '0'".replace('K', "leaderworkerset.sigs.k8s.io");
    let built = live(&[set, &format!("Pod llm-0: metadata: {{labels: {{{labels}}}}}")]);
    assert_eq!((built.group("llm-0").gang().unwrap().size, stand_ins(&built)), (4, 3));
}

#[test]
fn a_buffer_is_the_larger_of_its_count_and_its_share_within_its_limits() {
    let web =
        "Deployment web: spec: {replicas: 10, template: {spec: {containers: [{resources: {requests: {cpu: 2}}}]}}}";
    let (of_template, of_web) = ("podTemplateRef: {name: t}", "scalableRef: {kind: Deployment, name: web}");
    for (shape, size, expected) in [
        (of_template, "replicas: 3", 3),
        (of_template, "limits: {cpu: 9}", 4),
        (of_template, "replicas: 3, provisioningStrategy: example.com/standby", 0),
        (of_web, "percentage: 25", 3),
        (of_web, "percentage: 25, replicas: 5", 5),
        (of_web, "percentage: 100, limits: {cpu: 4}", 2),
    ] {
        let built = offline(&[TEMPLATE, web, &format!("CapacityBuffer b: spec: {{{shape}, {size}}}")]);
        assert_eq!(stand_ins(&built), expected, "{shape}, {size}");
    }
    for (spec, why) in [
        (of_template, "it needs replicas"),
        ("replicas: 1", "it needs either a podTemplateRef or a scalableRef"),
        ("replicas: 1, podTemplateRef: {name: absent}", "its PodTemplate"),
        ("replicas: 4000000000, podTemplateRef: {name: t}", "it asks for"),
    ] {
        let built = offline(&[TEMPLATE, &format!("CapacityBuffer b: spec: {{{spec}}}")]);
        built.assert_warns(&format!("CapacityBuffer default/b gets no room: {why}"));
    }
}

#[test]
fn a_request_asks_for_room_until_its_pods_come_or_its_booking_ends() {
    let request = |class: &str, conditions: &str| {
        format!(
            "ProvisioningRequest r: status: {{conditions: [{conditions}]}},
            spec: {{provisioningClassName: {class}, podSets: [{{podTemplateRef: {{name: t}}, count: 3}}]}}"
        )
    };
    let provisioned = |at| format!("{{type: Provisioned, status: 'True', lastTransitionTime: '2026-01-01T{at}:00Z'}}");
    let atomic = "best-effort-atomic-scale-up.autoscaling.x-k8s.io";
    let consumer = "Pod p: metadata: {annotations: {autoscaling.x-k8s.io/consume-provisioning-request: r}}";
    for (request, expected, may_buy) in [
        (request(atomic, ""), 3, false),
        (request(atomic, &provisioned("11:51")), 2, false),
        (request(atomic, &provisioned("11:49")), 0, true),
        (request("queued-provisioning.gke.io", ""), 0, false),
    ] {
        let built = live(&[TEMPLATE, consumer, &request]);
        assert_eq!((stand_ins(&built), built.group("p").buys_nothing().is_none()), (expected, may_buy), "{request}");
    }
}
