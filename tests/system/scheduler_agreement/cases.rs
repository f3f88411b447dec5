//! Small random clusters. Labels and sizes come from tiny sets, so that rules often bear on each other.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::control_plane::build;

const ZONE: &str = "topology.kubernetes.io/zone";
const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONES: [&str; 3] = ["a", "b", "c"];
const TIERS: [&str; 2] = ["front", "back"];
const APPS: [&str; 3] = ["x", "y", "z"];
const EFFECTS: [&str; 3] = ["NoSchedule", "NoExecute", "PreferNoSchedule"];
const DRIVER: &str = "disks.example.com";
const DISK: &str = "disk";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub(super) const NAMESPACES: [&str; 2] = ["red", "blue"];

pub(super) struct Case {
    pub(super) nodes: Vec<Value>,
    pub(super) running: Vec<Value>,
    /// One pod of each kind that waits.
    pub(super) waiting: Vec<Value>,
    /// Pools and their instance types.
    pub(super) supply: Vec<Value>,
    /// The CSINodes of the nodes that can attach only a few volumes.
    pub(super) attach_limits: Vec<Value>,
    /// Terminating pods that will have gone before any new node is up.
    pub(super) ending: Vec<Value>,
    /// Free local volumes, a claim, and a pod that uses it; or nothing.
    pub(super) local: Vec<Value>,
    /// ResourceSlices, claims that hold some of their devices, and the templates of the waiting pods' claims.
    pub(super) devices: Vec<Value>,
}

impl Case {
    pub(super) fn new(seed: u64) -> Self {
        let mut dice = Dice { rng: Rng::with_seed(seed), nodes: Vec::new() };
        dice.nodes = (0..dice.rng.usize(2..=4)).map(|index| format!("case{seed}-node{index}")).collect();
        let mut case = Self {
            nodes: dice.nodes.clone().iter().map(|name| dice.node(name)).collect(),
            running: (0..dice.rng.usize(..=6)).map(|index| dice.running(&format!("running{index}"))).collect(),
            waiting: dice.all_waiting(),
            supply: dice.supply(),
            attach_limits: dice.nodes.clone().iter().filter_map(|name| dice.attach_limit(name)).collect(),
            ending: (0..dice.rng.usize(..3) / 2)
                .map(|_| terminating(dice.running("ending"), "1970-01-01T00:00:20Z"))
                .collect(),
            local: if dice.one_in(8) { dice.local(&format!("case{seed}")) } else { Vec::new() },
            devices: Vec::new(),
        };
        super::devices::add(&mut case, seed);
        case
    }
}

fn volume(name: &str, mode: &str, (key, value): (&str, &str)) -> Value {
    let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
        "spec": {"accessModes": [mode], "capacity": {"storage": "1Gi"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
    })
}

fn claim(namespace: &str, name: &str, mode: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name, "namespace": namespace},
        "spec": {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}},
    })
}

/// A class of local volumes. In each namespace, bound claims `in-ZONE` for many nodes and `disk-ZONE` for one.
pub(super) fn storage() -> Vec<Value> {
    let mut objects = vec![json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "local"},
        "provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer",
    })];
    for (namespace, zone) in NAMESPACES.into_iter().flat_map(|namespace| ZONES.map(|zone| (namespace, zone))) {
        for (kind, mode) in [("in", "ReadWriteMany"), (DISK, "ReadWriteOnce")] {
            let name = format!("{namespace}-{kind}-{zone}");
            let (mut volume, mut claim) =
                (volume(&name, mode, (ZONE, zone)), claim(namespace, &format!("{kind}-{zone}"), mode));
            volume["spec"]["csi"] = json!({"driver": DRIVER, "volumeHandle": name});
            claim["spec"]["volumeName"] = name.into();
            objects.extend([volume, claim]);
        }
    }
    objects
}

fn mount(claim: &str) -> Value {
    json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}})
}

/// The namespace and name of the pod's claim for one node, if it has one.
pub(super) fn disk_of(pod: &Value) -> Option<(&str, &str)> {
    let mut names = pod["spec"]["volumes"].as_array()?.iter().filter_map(|volume| volume["name"].as_str());
    pod["metadata"]["namespace"].as_str().zip(names.find(|name| name.starts_with(DISK)))
}

fn terminating(mut pod: Value, grace_end: &str) -> Value {
    pod["metadata"]["deletionTimestamp"] = grace_end.into();
    pod
}

fn app_of(pod: &Value) -> &'static str {
    APPS.into_iter().find(|app| pod["metadata"]["labels"]["app"] == *app).unwrap()
}

struct Dice {
    rng: Rng,
    nodes: Vec<String>,
}

impl Dice {
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.rng.u8(..odds) == 0
    }

    fn one_or_two(&mut self, make: impl Fn(&mut Self) -> Value) -> Vec<Value> {
        (0..1 + usize::from(self.one_in(3))).map(|_| make(self)).collect()
    }

    fn node(&mut self, name: &str) -> Value {
        let mut node = build::node(name, self.pick(&["1500m", "2", "4"]), self.pick(&["2Gi", "3G", "8Gi"]));
        for (key, values) in [(ZONE, &ZONES[..]), ("tier", &TIERS), ("rank", &["1", "2", "3", "high"])] {
            if !self.one_in(6) {
                node["metadata"]["labels"][key] = self.pick(values).into();
            }
        }
        if self.one_in(4) {
            node["spec"]["taints"] = json!([self.taint()]);
        }
        node["spec"]["unschedulable"] = self.one_in(10).into();
        if self.one_in(8) {
            node["status"]["allocatable"]["pods"] = "2".into();
        }
        node
    }

    fn taint(&mut self) -> Value {
        json!({"key": "dedicated", "value": self.pick(&TIERS), "effect": self.pick(&EFFECTS)})
    }

    fn supply(&mut self) -> Vec<Value> {
        let mut supply = vec![build::pool("spare")];
        let template = &mut supply[0]["spec"]["template"];
        template["metadata"]["labels"]["tier"] = self.pick(&TIERS).into();
        if self.one_in(4) {
            template["spec"]["taints"] = json!([self.taint()]);
        }
        if self.one_in(3) {
            supply[0]["spec"]["limits"] =
                self.pick(&[json!({"nodes": "1"}), json!({"nodes": "2"}), json!({"cpu": "6"})]);
        }
        if self.one_in(4) {
            let mut first = build::pool("first");
            (first["spec"]["weight"], first["spec"]["limits"]) =
                (10.into(), json!({"cpu": self.pick(&["0", "2", "4"])}));
            first["spec"]["template"]["spec"]["requirements"] =
                json!([{"key": ZONE, "operator": "In", "values": [self.pick(&ZONES)]}]);
            supply.push(first);
        }
        for (name, cpu, price) in [("small", 2, 0.1), ("large", 4, 0.19)] {
            let mut instance_type = build::instance_type(name, cpu, cpu * 2, price);
            instance_type["metadata"]["labels"]["rank"] = self.pick(&["1", "2", "3"]).into();
            instance_type["spec"]["offerings"][1]["zone"] = self.pick(&ZONES[1..]).into();
            supply.push(instance_type);
        }
        supply
    }

    fn pod(&mut self, name: &str) -> Value {
        let mut pod =
            build::pod(name, self.pick(&["0", "100m", "0.5", "1"]), self.pick(&["0", "100M", "512Mi", "1Gi"]));
        pod["metadata"]["namespace"] = NAMESPACES[usize::from(self.one_in(4))].into();
        pod["metadata"]["labels"] = json!({"app": self.pick(&APPS), "version": self.pick(&["1", "2"])});
        if self.one_in(4) {
            let (ip, protocol) =
                (self.pick(&["", "0.0.0.0", "127.0.0.1", "127.0.0.2"]), self.pick(&["TCP", "TCP", "UDP"]));
            let port = json!({"containerPort": 80, "hostPort": 8080, "hostIP": ip, "protocol": protocol});
            pod["spec"]["containers"][0]["ports"] = json!([port]);
        }
        pod
    }

    fn running(&mut self, name: &str) -> Value {
        let mut pod = self.pod(name);
        pod["spec"]["nodeName"] = self.pick(&self.nodes.clone()).into();
        pod["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
        if self.one_in(6) {
            pod["spec"]["affinity"]["podAntiAffinity"][REQUIRED] = json!([self.pod_term(app_of(&pod))]);
        }
        if self.one_in(3) {
            pod["spec"]["volumes"] = json!([mount(&format!("in-{}", self.pick(&ZONES)))]);
        }
        if self.one_in(5) { terminating(pod, "1970-01-01T06:00:00Z") } else { pod }
    }

    fn attach_limit(&mut self, node: &str) -> Option<Value> {
        let driver = json!({"name": DRIVER, "nodeID": node, "allocatable": {"count": self.rng.u8(1..=2)}});
        let limit = json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": node}, "spec": {"drivers": [driver]}});
        self.one_in(2).then_some(limit)
    }

    fn local(&mut self, name: &str) -> Vec<Value> {
        let mut objects = Vec::new();
        for index in 0..self.rng.usize(1..=2) {
            let (mode, node) =
                (self.pick(&["ReadWriteOnce", "ReadWriteOnce", "ReadOnlyMany"]), self.pick(&self.nodes.clone()));
            let mut volume = volume(&format!("{name}-{index}"), mode, (HOSTNAME, &node));
            volume["spec"]["capacity"]["storage"] = self.pick(&["500Mi", "1Gi", "2Gi"]).into();
            volume["spec"]["local"] = json!({"path": "/disk"});
            objects.push(volume);
        }
        objects.push(claim(NAMESPACES[0], name, "ReadWriteOnce"));
        objects.iter_mut().for_each(|object| object["spec"]["storageClassName"] = "local".into());
        let mut pod = build::pod("local", "100m", "0");
        (pod["metadata"]["namespace"], pod["spec"]["volumes"]) = (NAMESPACES[0].into(), json!([mount(name)]));
        [objects, vec![pod]].concat()
    }

    /// Half the time, one follows another that waits too.
    fn all_waiting(&mut self) -> Vec<Value> {
        let mut pods: Vec<_> = (0..4).map(|index| self.waiting(&format!("waiting{index}"))).collect();
        for follower in (1..3).take_while(|_| self.one_in(2)).collect::<Vec<usize>>() {
            let leader = self.rng.usize(..=follower);
            pods[leader]["metadata"]["labels"]["leader"] = leader.to_string().into();
            let selector = json!({"matchLabels": {"leader": leader.to_string()}});
            let term = json!({"topologyKey": self.pick(&[ZONE, HOSTNAME]), "labelSelector": selector, "namespaceSelector": {}});
            pods[follower]["spec"]["affinity"]["podAffinity"][REQUIRED] = json!([term]);
        }
        pods
    }

    fn waiting(&mut self, name: &str) -> Value {
        let mut pod = self.pod(name);
        let app = app_of(&pod);
        let spec = &mut pod["spec"];
        for _ in 0..self.rng.usize(1..=3) {
            match self.rng.u8(..12) {
                0 => spec["initContainers"] = (0..self.rng.usize(1..=3)).map(|index| self.init(index)).collect(),
                1 => spec["nodeSelector"] = self.pick(&[json!({"tier": "front"}), json!({ZONE: "a"})]),
                2 | 3 => {
                    spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"] =
                        self.one_or_two(Self::node_term).into();
                }
                4 => spec["tolerations"] = self.one_or_two(Self::toleration).into(),
                5..=7 => {
                    let mut spreads = self.one_or_two(|dice| dice.spread(app));
                    spreads.dedup_by_key(|spread| spread["topologyKey"].clone());
                    spec["topologySpreadConstraints"] = spreads.into();
                }
                8 => spec["affinity"]["podAffinity"][REQUIRED] = self.one_or_two(|dice| dice.pod_term(app)).into(),
                9 => spec["affinity"]["podAntiAffinity"][REQUIRED] = self.one_or_two(|dice| dice.pod_term(app)).into(),
                _ => {
                    let zone = self.pick(&ZONES);
                    let kinds = self.pick(&[&["in"][..], &["in"], &[DISK], &["in", DISK]]);
                    spec["volumes"] = kinds.iter().map(|kind| mount(&format!("{kind}-{zone}"))).collect();
                }
            }
        }
        pod
    }

    /// An init container or a sidecar, which may state only limits.
    fn init(&mut self, index: usize) -> Value {
        let amounts =
            json!({"cpu": self.pick(&["250m", "500m", "1", "1500m"]), "memory": self.pick(&["256Mi", "1Gi"])});
        let resources = json!({self.pick(&["requests", "limits"]): amounts});
        let mut container = json!({"name": format!("init{index}"), "image": "pause", "resources": resources});
        if self.one_in(2) {
            container["restartPolicy"] = "Always".into();
        }
        container
    }

    fn node_term(&mut self) -> Value {
        if self.one_in(8) {
            let (operator, node) = (self.pick(&["In", "NotIn"]), self.pick(&self.nodes.clone()));
            return json!({"matchFields": [{"key": "metadata.name", "operator": operator, "values": [node]}]});
        }
        let expressions = self.one_or_two(|dice| {
            let (key, values) = dice.pick(&[(ZONE, &ZONES[..]), ("tier", &TIERS)]);
            match dice.pick(&["In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]) {
                operator @ ("Gt" | "Lt") => json!({"key": "rank", "operator": operator, "values": ["2"]}),
                operator @ ("Exists" | "DoesNotExist") => json!({"key": key, "operator": operator}),
                operator => {
                    json!({"key": key, "operator": operator, "values": dice.one_or_two(|dice| dice.pick(values).into())})
                }
            }
        });
        json!({"matchExpressions": expressions})
    }

    fn toleration(&mut self) -> Value {
        let effect = self.pick(&["", "", "NoSchedule", "NoExecute"]);
        match self.rng.u8(..4) {
            0 => json!({"operator": "Exists", "effect": effect}),
            1 => json!({"key": "dedicated", "operator": "Exists", "effect": effect}),
            2 => json!({"key": "dedicated", "value": self.pick(&TIERS), "effect": effect}),
            _ => json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}),
        }
    }

    fn pod_selector(&mut self, own_app: &str) -> Value {
        let other = self.pick(&APPS);
        match self.rng.u8(..8) {
            0..4 => json!({"matchLabels": {"app": own_app}}),
            4 => json!({"matchLabels": {"app": other}}),
            5 => json!({"matchExpressions": [{"key": "app", "operator": "NotIn", "values": [other]}]}),
            6 => json!({"matchExpressions": [{"key": "version", "operator": "Exists"}]}),
            _ => json!({}),
        }
    }

    fn spread(&mut self, own_app: &str) -> Value {
        let mut spread = json!({
            "topologyKey": self.pick(&[ZONE, ZONE, HOSTNAME, "tier"]),
            "maxSkew": self.pick(&[1, 1, 2]),
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": self.pod_selector(own_app),
        });
        for policy in ["nodeAffinityPolicy", "nodeTaintsPolicy"] {
            if self.one_in(2) {
                spread[policy] = self.pick(&["Honor", "Ignore"]).into();
            }
        }
        if self.one_in(4) {
            spread["minDomains"] = self.rng.u8(2..=4).into();
        }
        if self.one_in(5) && spread["labelSelector"]["matchExpressions"].is_null() {
            spread["matchLabelKeys"] = json!(["version"]);
        }
        if self.one_in(8) && spread["minDomains"].is_null() {
            spread["whenUnsatisfiable"] = "ScheduleAnyway".into();
        }
        spread
    }

    fn pod_term(&mut self, own_app: &str) -> Value {
        let mut term =
            json!({"topologyKey": self.pick(&[ZONE, HOSTNAME]), "labelSelector": self.pod_selector(own_app)});
        match self.rng.u8(..6) {
            0 => term["namespaces"] = json!([self.pick(&NAMESPACES)]),
            1 => term["namespaceSelector"] = json!({}),
            2 => term["namespaceSelector"] = json!({"matchLabels": {"colour": self.pick(&NAMESPACES)}}),
            _ => {}
        }
        term
    }
}
