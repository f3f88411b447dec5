//! Node classes, overlays, and drift from a class.

use std::collections::BTreeSet;

use bayplan_contract::{OfferedLabels, amount, keys};
use bayplan_objects::Built;

use crate::support::*;

const POOL: &str =
    "Pool main: spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}}}}";
const MIB: i64 = 1 << 20;
const GIB: i64 = 1 << 30;

fn with_class(fields: &str, more: &[&str]) -> Built {
    prepared(bare_cluster(&[&[POOL, &format!("EC2NodeClass main: {fields}")], more].concat()))
}

fn offers(built: &Built) -> impl Iterator<Item = OfferedLabels<'_>> {
    let all = built.snapshot.instance_types.iter().flat_map(|instance_type| {
        let pool = built.pool("main");
        instance_type.offerings.iter().map(move |offering| OfferedLabels { pool, instance_type, offering, extra: &[] })
    });
    all.filter(|offer| offer.unmet_requirement().is_none())
}

fn offer<'a>(built: &'a Built, name: &str) -> OfferedLabels<'a> {
    offers(built).find(|offer| offer.instance_type.name == name).unwrap()
}

#[test]
fn a_node_is_sized_by_the_kubelet_and_the_disks_of_its_class() {
    let disks = "blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 50Gi}}, {deviceName: /dev/xvdb, ebs: {volumeSize: 100Gi}}]";
    let reserved = "kubelet: {kubeReserved: {cpu: 200m, memory: 1Gi}, systemReserved: {cpu: 0.1}, evictionHard: {memory.available: 500Mi}}";
    for (family, fields, resource, expected) in [
        ("al2023", "", keys::MEMORY, 6903 * MIB),
        ("al2023", "kubelet: {maxPods: 110}", keys::PODS, 110),
        ("al2023", "kubelet: {maxPods: 110}", keys::MEMORY, 6903 * MIB),
        ("bottlerocket", "kubelet: {maxPods: 110}", keys::MEMORY, (6903 - 11 * (110 - 29)) * MIB),
        ("al2023", "kubelet: {podsPerCore: 4}", keys::PODS, 8),
        ("al2023", reserved, keys::CPU, 1700),
        ("al2023", reserved, keys::MEMORY, (7577 - 1024 - 500) * MIB),
        ("al2023", "kubelet: {evictionHard: {nodefs.available: 25%}}", keys::EPHEMERAL_STORAGE, 14 * GIB),
        ("al2023", disks, keys::EPHEMERAL_STORAGE, 44 * GIB),
        ("bottlerocket", disks, keys::EPHEMERAL_STORAGE, 89 * GIB),
        ("al2023", "instanceStorePolicy: RAID0", keys::EPHEMERAL_STORAGE, 67_500_000_000 - GIB),
        ("windows2022", "", keys::EPHEMERAL_STORAGE, 44 * GIB),
        ("windows2022", "", "vpc.amazonaws.com/PrivateIPv4Address", 9),
    ] {
        let built = with_class(&format!("spec: {{amiSelectorTerms: [{{alias: {family}@latest}}], {fields}}}"), &[]);
        assert_eq!(
            amount(&offer(&built, "m5d.large").allocatable(), resource),
            expected,
            "{family} {fields} {resource}"
        );
    }
    with_class("spec: {kubelet: {maxPods: 'vcpus * 8'}}", &[])
        .assert_warns("kubelet.maxPods of EC2NodeClass main is no quantity");
}

#[test]
fn a_pool_is_kept_to_the_zones_and_the_images_of_its_class() {
    let image = "{id: ami-1, requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]},
        {key: karpenter.k8s.aws/instance-gpu-count, operator: DoesNotExist}]}";
    let built = with_class(&format!("status: {{subnets: [{{zone: eu-west-1c}}], amis: [{image}]}}"), &[]);
    let values = |key| BTreeSet::from_iter(offers(&built).map(|offer| offer.get(key)));
    assert_eq!((values(keys::ZONE), values(keys::ARCH)), ([Some("eu-west-1c")].into(), [Some("amd64")].into()));
    assert_eq!(values("karpenter.k8s.aws/instance-gpu-count"), [None].into());
    assert_eq!(values(keys::TPU_ACCELERATOR), [None].into());

    let for_gpus = image.replace("DoesNotExist", "Exists");
    assert_eq!(offers(&live(&[POOL, &format!("EC2NodeClass main: status: {{amis: [{for_gpus}]}}")])).count(), 3);

    let windows = with_class("spec: {amiFamily: Windows2022}", &[]);
    assert!(offers(&windows).all(|it| it.get(keys::OS) == Some("windows") && it.get(keys::ARCH) == Some("amd64")));
    let unready = with_class("status: {conditions: [{type: Ready, status: 'False', message: no subnets}]}", &[]);
    assert_eq!(unready.pool("main").closed.as_deref(), Some("has the node class main, which is not ready: no subnets"));
}

#[test]
fn a_reservation_of_unknown_size_is_named_and_not_planned_on() {
    let built = with_class(
        "status: {capacityReservations: [{id: cr-1, instanceType: m5.large, availabilityZone: us-east-1a}]}",
        &[],
    );
    built.assert_warns("the size of capacity reservation cr-1 is not known");
    assert!(offers(&built).all(|offer| !offer.offering.is_prepaid()));
}

#[test]
fn a_node_drifts_when_its_image_or_its_class_is_no_longer_current() {
    let hashes = |hash: &str, version: &str| {
        let key = "karpenter.k8s.aws/ec2nodeclass-hash";
        format!("metadata: {{annotations: {{{key}: {hash}, {key}-version: {version}}}}}")
    };
    for (hash, version, images, drift) in [
        ("same", "v4", "{id: ami-0}, {id: ami-1}", None),
        ("same", "v4", "", None),
        ("other", "v5", "{id: ami-1}", None),
        ("other", "v4", "{id: ami-1}", Some("its node class main has changed since it was launched")),
        ("same", "v4", "{id: ami-2}", Some("its image ami-1 is no longer one of node class main")),
    ] {
        let claim = format!("NodeClaim one: {}, status: {{nodeName: one, imageID: ami-1}}", hashes("same", "v4"));
        let class = format!("EC2NodeClass main: {}, status: {{amis: [{images}]}}", hashes(hash, version));
        let built = live(&[POOL, &class, &claim, "Node one: metadata: {labels: {bayplan.dev/pool: main}}"]);
        assert_eq!(built.node("one").drift.as_deref(), drift, "{class}");
    }
}

#[test]
fn the_weightiest_overlay_sets_a_price_and_each_adds_its_resources() {
    let in_a = "requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]";
    let built = live(&[
        "Pool one: spec: {template: {metadata: {labels: {team: a}}}}",
        "Pool two",
        "NodeOverlay all: spec: {priceAdjustment: -50%, capacity: {example.com/fuse: 2, hugepages-2Mi: 1Gi, cpu: 64}}",
        &format!("NodeOverlay zonal: spec: {{{in_a}, weight: 10, priceAdjustment: -0.05}}"),
        "NodeOverlay refused: spec: {weight: 99, price: '9'}, status: {conditions: [{type: Ready, status: 'False'}]}",
        "NodeOverlay team: spec: {weight: 99, price: '9', requirements: [{key: team, operator: Exists}]}",
    ]);
    let listed = &built.snapshot.instance_types[0];
    assert_eq!(Vec::from_iter(listed.offerings.iter().map(|it| it.price.unwrap())), [0.05, 0.0, 0.1]);
    assert_eq!(
        ["example.com/fuse", keys::MEMORY, keys::CPU].map(|it| amount(&listed.allocatable, it)),
        [2, 3 * GIB, 2000]
    );
    built.assert_warns("NodeOverlay team is left out");
    assert_eq!(parse("NodeOverlay a: spec: {priceAdjustment: half}").unwrap_err().path, "spec.priceAdjustment");
}
