//! Seeded random input: nothing panics, and what is accepted keeps its meaning.

use bayplan_objects::{Cluster, History, Kind, Object, Quantity, Selector, parse_duration};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{built, cluster, manifest, prepared};

fn gibberish(rng: &mut Rng, pieces: &str) -> String {
    let pieces: Vec<&str> = pieces.split('|').collect();
    (0..rng.usize(0..7)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

#[test]
fn any_quantity_is_refused_or_survives_printing() {
    let (mut rng, mut accepted) = (Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let text = gibberish(&mut rng, "0|1|7|99999999999999999999|2147483647|.|.|e|E|-|+|m|n|k|Ki|Ei|i| |é|\0");
        if let Ok(quantity) = text.parse::<Quantity>() {
            assert_eq!(quantity.to_string().parse(), Ok(quantity), "{text}");
            accepted += 1;
        }
    }
    assert!(accepted > 1000, "{accepted}");
}

#[test]
fn quantities_agree_with_exact_fractions() {
    let mut rng = Rng::with_seed(2);
    let suffixes =
        [("n", 1, 1_000_000_000), ("m", 1, 1000), ("", 1, 1), ("M", 1_000_000, 1), ("Gi", 1 << 30, 1), ("e-2", 1, 100)];
    for _ in 0..20_000 {
        let (whole, places) = (rng.u128(..100_000), rng.u32(1..12));
        let (scale, (suffix, times, over)) = (10_u128.pow(places), suffixes[rng.usize(..suffixes.len())]);
        let fraction = rng.u128(..scale);
        let text = format!("{whole}.{fraction:0width$}{suffix}", width = places as usize);
        let millicores = ((whole * scale + fraction) * times * 1000).div_ceil(scale * over);
        assert_eq!(text.parse::<Quantity>().unwrap().amount("cpu") as u128, millicores, "{text}");
    }
}

#[test]
fn any_duration_is_refused_or_grows_when_repeated() {
    let (mut rng, mut accepted) = (Rng::with_seed(3), 0);
    for _ in 0..20_000 {
        let text = gibberish(&mut rng, "0|1|30|99999999999999999999|.|h|m|s|ms|µs|d|-| |é");
        if let Some(once) = parse_duration(&text).ok().filter(|_| text != "0" && !text.starts_with('-')) {
            let twice = parse_duration(&text.repeat(2)).unwrap();
            assert!(once >= 0 && (0..=1).contains(&(once.saturating_mul(2) - twice)), "{text}");
            accepted += 1;
        }
    }
    assert!(accepted > 500, "{accepted}");
}

#[test]
fn any_selector_is_refused_or_survives_printing() {
    let (mut rng, mut accepted) = (Rng::with_seed(4), 0);
    for _ in 0..20_000 {
        let text = gibberish(&mut rng, "app|a/b|1|=|==|!=|!|>|<| in (| notin (|(|)|,|,| |é");
        if let Ok(selector) = text.parse::<Selector>() {
            assert_eq!(selector.to_string().parse(), Ok(selector), "{text}");
            accepted += 1;
        }
    }
    assert!(accepted > 1000, "{accepted}");
}

const SCENE: [&str; 25] = [
    "DeviceClass card: spec: {extendedResourceName: a.io/card, selectors: [{cel: {expression: 'device.driver == \"d\"'}}]}",
    "ResourceSlice one: spec: {driver: d, nodeName: one, pool: {name: one, generation: 1, resourceSliceCount: 1},
        devices: [{name: a, attributes: {socket: {int: 0}}, capacity: {memory: {value: 1Gi}}}, {name: b}]}",
    "ResourceClaimTemplate two: spec: {spec: {devices: {constraints: [{matchAttribute: d/socket}],
        requests: [{name: a, firstAvailable: [{name: x, deviceClassName: card, count: 2}, {name: y, deviceClassName: card}]}]}}}",
    "PodGroup gang: spec: {schedulingPolicy: {gang: {minCount: 2}}, schedulingConstraints: {topology: [{key: rack}]}}",
    "LeaderWorkerSet set: spec: {replicas: 1, leaderWorkerTemplate: {size: 2, workerTemplate: {spec: {}}}}",
    "PodTemplate big: template: {spec: {schedulingGroup: {podGroupName: gang}, resourceClaims: [{name: a, resourceClaimTemplateName: two}]}}",
    "CapacityBuffer spare: spec: {scalableRef: {kind: Deployment, name: web}, percentage: 50, limits: {pods: 3}}",
    "ProvisioningRequest soon: spec: {provisioningClassName: check-capacity.autoscaling.x-k8s.io,
        podSets: [{podTemplateRef: {name: big}, count: 2}]}",
    "EC2NodeClass main: spec: {amiFamily: Bottlerocket, blockDeviceMappings: [{rootVolume: true, ebs: {volumeSize: 9Gi}}],
        kubelet: {maxPods: 5, podsPerCore: 2, kubeReserved: {cpu: 1}, evictionHard: {memory.available: 5%}}}, status: {subnets: [{zone: a}]}",
    "Pool classy: spec: {template: {spec: {nodeClassRef: {kind: EC2NodeClass, name: main}}}}",
    "NodeOverlay more: spec: {priceAdjustment: -1%, weight: 2, capacity: {hugepages-2Mi: 1Gi}}",
    "Commitment plan: spec: {hourlyCost: 1.5}",
    "Pool main: spec: {limits: {cpu: 9}, template: {spec: {expireAfter: 1h, requirements: [{key: size, operator: Gt, values: [1]}]}},
        disruption: {budgets: [{nodes: 10%, schedule: '0 9 * * *', duration: 8h}]}}",
    "InstanceType big: spec: {capacity: {cpu: 8}, overhead: {cpu: 1}, offerings: [{zone: a, price: 1}]}",
    "Node one: metadata: {creationTimestamp: '2026-01-01T11:59:00Z', labels: {bayplan.dev/pool: main}}, status: {capacity: {cpu: 2}}",
    "CSINode one: spec: {drivers: [{name: disk, allocatable: {count: 3}}]}",
    "Pod a: metadata: {labels: {app: web}}, spec: {nodeName: one, overhead: {cpu: 1}, containers: [{resources: {limits: {cpu: 1}}}],
        volumes: [{name: data, persistentVolumeClaim: {claimName: c}}]}",
    "PersistentVolumeClaim c: spec: {storageClassName: s}",
    "StorageClass s: provisioner: disk, volumeBindingMode: WaitForFirstConsumer",
    "Deployment web: spec: {replicas: 2, template: {metadata: {labels: {app: web}}, spec: {topologySpreadConstraints:
        [{topologyKey: rack, maxSkew: 1, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [pod-template-hash]}]}}}",
    "StatefulSet db: spec: {replicas: 2, ordinals: {start: 1}, volumeClaimTemplates: [{metadata: {name: data}}]}",
    "Job job: spec: {parallelism: 2, completions: 5, completionMode: Indexed}, status: {succeeded: 1, completedIndexes: 0-1}",
    "JobSet set: spec: {replicatedJobs: [{name: a, replicas: 2, template: {spec: {parallelism: 2}}}]}",
    "DaemonSet agent: spec: {template: {spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
        [{topologyKey: rack, labelSelector: {}, namespaceSelector: {matchLabels: {a: b}}}]}}}}}",
    "PodDisruptionBudget web: spec: {maxUnavailable: 50%, selector: {matchLabels: {app: web}}}",
];

fn inserted(manifests: &[(Kind, Value)]) -> Cluster {
    let mut cluster = Cluster::default();
    for object in manifests.iter().filter_map(|(kind, value)| Object::from_value(*kind, value).ok()) {
        cluster.insert(object);
    }
    cluster
}

#[test]
fn the_order_of_objects_changes_nothing() {
    let (mut rng, mut lines) = (Rng::with_seed(5), SCENE);
    let expected = prepared(cluster(&lines));
    assert_eq!(expected.snapshot.pods.len(), 16);
    for _ in 0..10 {
        rng.shuffle(&mut lines);
        let shuffled = prepared(cluster(&lines));
        assert_eq!((&shuffled.snapshot, &shuffled.warnings), (&expected.snapshot, &expected.warnings));
    }
}

fn spoil(rng: &mut Rng, value: &mut Value, spoilers: &[Value]) {
    let mut children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if children.is_empty() || rng.u8(..10) == 0 {
        *value = spoilers[rng.usize(..spoilers.len())].clone();
    } else {
        let child = children.swap_remove(rng.usize(..children.len()));
        spoil(rng, child, spoilers);
    }
}

#[test]
fn spoilt_objects_are_refused_or_give_a_snapshot_whose_indexes_hold() {
    let spoilers = json!([
        null, true, 0, -1, 1.5, 1e300, u32::MAX, i64::MAX, i64::MIN, "", "é/é", "8Ei", "100%", "4294967295-0",
        "9999999999999999h", "0 0 30 2 *", "9999-12-30T00:00:00Z", [], [null], {}, {"": null}
    ]);
    let (mut rng, plan_input) = (Rng::with_seed(6), SCENE.map(manifest));
    for _ in 0..400 {
        let mut manifests = plan_input.to_vec();
        manifests.iter_mut().for_each(|(_, value)| spoil(&mut rng, value, spoilers.as_array().unwrap()));
        manifests.push(manifest("InstanceType sound: spec: {capacity: {cpu: 1}}"));
        let mut cluster = inserted(&manifests);
        if let Err(error) = cluster.prepare() {
            assert!(cluster.get(error.kind, &error.key).is_some());
        }
        let snapshot = built(&cluster, &History::default()).snapshot;
        for pod in &snapshot.pods {
            let group = &snapshot.groups[pod.group as usize];
            assert!(pod.node.is_none_or(|node| (node as usize) < snapshot.nodes.len()));
            assert!(group.shape.topology.iter().all(|rule| (rule.selector as usize) < snapshot.selectors.len()));
            assert!(group.shape.requests.is_sorted() && group.shape.requests.iter().all(|(_, amount)| *amount > 0));
        }
    }
}
