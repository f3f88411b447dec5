use bayplan_contract::amount;

use crate::support::{Inspect, live, offline, owned_by};

const POD: &str = "Pod a: spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: c}}]}";
const BOUND: &str = "PersistentVolumeClaim c: spec: {volumeName: v}";
const LAZY: &str = "StorageClass lazy: provisioner: ebs.csi.aws.com, volumeBindingMode: WaitForFirstConsumer,
    metadata: {annotations: {storageclass.kubernetes.io/is-default-class: true}},
    allowedTopologies: [{matchLabelExpressions: [{key: topology.ebs.csi.aws.com/zone, values: [a, b]}]}]";
const ATTACHMENTS: &str = "attachable-volumes/ebs.csi.aws.com";

fn volume_in(name: &str, zone: &str) -> String {
    format!(
        "PersistentVolume {name}: spec: {{csi: {{driver: ebs.csi.aws.com}}, nodeAffinity: {{required: {{nodeSelectorTerms:
            [{{matchExpressions: [{{key: topology.ebs.csi.aws.com/zone, operator: In, values: [{zone}]}},
                                  {{key: topology.kubernetes.io/region, operator: In, values: [west]}}]}}]}}}}}}"
    )
}

#[test]
fn a_bound_volume_pins_the_zone_and_takes_one_attachment() {
    let twice = "Pod a: spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: c}},
                                         {name: again, persistentVolumeClaim: {claimName: c}}, {name: tmp, emptyDir: {}}]}";
    let built = live(&[twice, BOUND, &volume_in("v", "b")]);
    assert_eq!(built.rules("a"), ["volume data: topology.kubernetes.io/zone=b"]);
    assert_eq!(amount(&built.shape("a").requests, ATTACHMENTS), 1);
}

#[test]
fn an_old_volume_is_pinned_by_its_zone_label() {
    let volume = "PersistentVolume v: metadata: {labels: {failure-domain.beta.kubernetes.io/zone: b__a}},
        spec: {awsElasticBlockStore: {volumeID: x}}";
    let built = live(&[POD, BOUND, volume]);
    assert_eq!(built.rules("a"), ["volume data: topology.kubernetes.io/zone In [a, b]"]);
    assert_eq!(amount(&built.shape("a").requests, ATTACHMENTS), 1);
}

#[test]
fn a_claim_that_waits_for_its_pod_follows_its_class_and_its_selected_node() {
    let claim = "PersistentVolumeClaim c: metadata: {annotations: {volume.kubernetes.io/selected-node: one}}";
    assert_eq!(
        live(&[POD, claim, LAZY]).rules("a"),
        ["volume data: metadata.name=one", "volume data: topology.kubernetes.io/zone In [a, b]"]
    );
}

#[test]
fn an_ephemeral_volume_follows_its_claim_only_while_its_pod_waits() {
    let pod = |name, node| {
        format!(
            "Pod {name}: metadata: {{uid: u}}, spec: {{nodeName: '{node}', volumes: [{{name: tmp, ephemeral: {{}}}}]}}"
        )
    };
    let claims = ["a", "b"].map(|pod| format!("PersistentVolumeClaim {pod}-tmp: spec: {{volumeName: v}}"));
    let built = live(&[
        "Node one",
        LAZY,
        &volume_in("v", "b"),
        &claims[0],
        &claims[1],
        &pod("a", ""),
        &pod("b", "one"),
        &pod("c", ""),
    ]);
    let by_class = "volume tmp: topology.kubernetes.io/zone In [a, b]";
    assert_eq!(
        ["a", "b", "c"].map(|pod| built.rules(pod)),
        [["volume tmp: topology.kubernetes.io/zone=b"], [by_class], [by_class]]
    );
}

#[test]
fn a_volume_that_no_new_node_would_help_is_unmodelled() {
    let holder = "Pod b: spec: {nodeName: one, volumes: [{name: data, persistentVolumeClaim: {claimName: c}}]}";
    let exclusive = "PersistentVolumeClaim c: spec: {accessModes: [ReadWriteOncePod]}";
    let classed = "PersistentVolumeClaim c: spec: {storageClassName: s}";
    let by_hand = "StorageClass s: provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer";
    for (others, obstacle) in [
        (&[][..], "whose claim is missing"),
        (&[BOUND], "whose PersistentVolume is missing"),
        (&[classed], "whose storage class is missing"),
        (&[classed, "StorageClass s: provisioner: disk"], "whose claim is not bound yet"),
        (&["PersistentVolumeClaim c: spec: {storageClassName: ''}"], "whose claim is not bound yet"),
        (&[classed, by_hand], "whose storage class makes no volumes, and has no free one that would do"),
        (&[exclusive, LAZY, holder], "whose claim another pod holds"),
        (
            &["PersistentVolumeClaim c: metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}"],
            "whose claim is being deleted",
        ),
    ] {
        assert_eq!(live(&[&[POD], others].concat()).shape("a").unmodelled, [format!("volume data, {obstacle}")]);
    }
}

#[test]
fn manifests_may_leave_the_storage_class_to_their_cluster() {
    let built = offline(&[POD, "PersistentVolumeClaim c: spec: {storageClassName: gp3}"]);
    assert_eq!((built.shape("a").unmodelled.len(), built.rules("a").len()), (0, 0));
    built.assert_warns("StorageClass gp3 is not in the input");
}

#[test]
fn a_live_pod_whose_volume_is_not_in_the_input_is_never_moved() {
    let pod = format!(
        "Pod a: metadata: {{uid: u, {}}}, spec: {{nodeName: one, volumes: [{{name: data, persistentVolumeClaim: {{claimName: c}}}}]}}",
        owned_by("StatefulSet", "db")
    );
    let built = offline(&["Node one", &pod]);
    assert_eq!(built.group("a").protected.as_deref(), Some("has volume data, whose claim is missing"));
    built.assert_warns("PersistentVolumeClaim default/c is not in the input");
}

#[test]
fn a_stateful_sets_pods_follow_the_claims_that_they_left_and_otherwise_stay_alike() {
    let built = offline(&[
        "StatefulSet db: spec: {replicas: 5, volumeClaimTemplates: [{metadata: {name: data}}]}",
        LAZY,
        "PersistentVolumeClaim data-db-0: spec: {volumeName: v0}",
        "PersistentVolumeClaim data-db-1: spec: {volumeName: v1}",
        "PersistentVolumeClaim data-db-2: spec: {volumeName: v2}",
        &volume_in("v0", "a"),
        &volume_in("v1", "b"),
        &volume_in("v2", "a"),
    ]);
    assert_eq!(built.snapshot.pods.iter().map(|pod| pod.group).collect::<Vec<_>>(), [0, 1, 0, 2, 2]);
    assert_eq!(built.rules("db-1"), ["volume data: topology.kubernetes.io/zone=b"]);
    assert_eq!(built.rules("db-4"), ["volume data: topology.kubernetes.io/zone In [a, b]"]);
}

#[test]
fn attach_limits_come_from_csi_nodes_and_carry_over_to_instance_types() {
    let limit = |node, count| {
        format!(
            "CSINode {node}: spec: {{drivers: [{{name: ebs.csi.aws.com, allocatable: {{count: {count}}}}}, {{name: efs}}]}}"
        )
    };
    let built = live(&[
        "InstanceType unseen: spec: {capacity: {cpu: 1}}",
        "InstanceType stated: spec: {capacity: {attachable-volumes/ebs.csi.aws.com: 64}}",
        "Node one: metadata: {labels: {node.kubernetes.io/instance-type: small}}",
        "Node two",
        &limit("one", 26),
        &limit("two", 19),
    ]);
    assert_eq!(built.node("one").allocatable, [(ATTACHMENTS.to_owned(), 26)]);
    let limits = built.snapshot.instance_types.iter().map(|each| (&*each.name, amount(&each.allocatable, ATTACHMENTS)));
    assert_eq!(limits.collect::<Vec<_>>(), [("small", 26), ("stated", 64), ("unseen", 19)]);
}

#[test]
fn only_a_disk_that_is_on_one_node_ties_the_pods_that_share_it() {
    let zonal = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]}},";
    let is_tied = |mode: &str, place: &str, second_node: &str| {
        let pod = |name, node| {
            format!(
                "Pod {name}: spec: {{nodeName: '{node}', volumes: [{{name: v, persistentVolumeClaim: {{claimName: c}}}}]}}"
            )
        };
        let built = live(&[
            "Node one",
            "Node two",
            &format!("PersistentVolume v: spec: {{{place} csi: {{driver: d}}}}"),
            &format!("PersistentVolumeClaim c: spec: {{volumeName: v, accessModes: [{mode}]}}"),
            &pod("first", "one"),
            &pod("second", second_node),
            &pod("third", ""),
        ]);
        assert_eq!(Vec::from_iter(built.group("third").shared_volumes()), [(0, "attachable-volumes/d")]);
        !built.shape("third").topology.is_empty()
    };
    assert!(is_tied("ReadWriteOnce", zonal, "one"));
    assert_eq!(
        [is_tied("ReadWriteMany", zonal, ""), is_tied("ReadWriteOnce", "", ""), is_tied("ReadWriteOnce", zonal, "two")],
        [false; 3]
    );
}
