//! Seeded inputs. Each has the EC2 catalog, a `cpu` pool, a tainted `gpu` pool and three DaemonSets.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use bayplan::contract::keys::{ARCH, CPU, HOSTNAME, MEMORY, OS, PODS, ZONE};
use bayplan::contract::{InstanceType, amount, lookup};
use bayplan_objects::{Cluster, History, Options};
use fastrand::Rng;
use serde_json::{Map, Value, json};

const API: &str = "bayplan.dev/v1alpha1";
pub(crate) const GPU: &str = "nvidia.com/gpu";
const CATEGORY: &str = "karpenter.k8s.aws/instance-category";
const GENERATION: &str = "karpenter.k8s.aws/instance-generation";
const CPU_CATEGORIES: [&str; 3] = ["c", "m", "r"];
const OLDEST_GENERATION: u32 = 4;
pub(crate) const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];
pub(crate) const DAEMONS: [(&str, Size); 3] =
    [("cni", Size::new(25, 50)), ("kube-proxy", Size::new(100, 50)), ("telemetry", Size::new(125, 250))];

#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) millicores: i64,
    pub(crate) mebibytes: i64,
    gpus: i64,
}

impl Size {
    pub(crate) const fn new(millicores: i64, mebibytes: i64) -> Self {
        Self { millicores, mebibytes, gpus: 0 }
    }
}

/// How a pod stands to the others of its app.
#[derive(Clone, Copy)]
pub(crate) enum Rule {
    Free,
    SpreadOver(&'static str),
    OneZone,
    OneToANode,
}

#[derive(Clone)]
pub(crate) struct Pod {
    pub(crate) app: String,
    pub(crate) size: Size,
    pub(crate) rule: Rule,
}

impl Pod {
    pub(crate) fn object(&self, serial: usize) -> Value {
        let metadata =
            json!({"name": format!("{}-{serial}", self.app), "namespace": "default", "labels": {"app": self.app}});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": self.spec()})
    }

    fn spec(&self) -> Value {
        let Size { millicores, mebibytes, gpus } = self.size;
        let mut resources = json!({"requests": {CPU: format!("{millicores}m"), MEMORY: format!("{mebibytes}Mi")}});
        let mut spec = json!({});
        if gpus > 0 {
            resources["requests"][GPU] = gpus.to_string().into();
            resources["limits"][GPU] = gpus.to_string().into();
            spec["tolerations"] = json!([{"key": GPU, "operator": "Exists"}]);
        }
        spec["containers"] = json!([{"name": "main", "image": "pause", "resources": resources}]);
        let term = |key: &str| json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": self.app}}});
        let required = |key: &str| json!({"requiredDuringSchedulingIgnoredDuringExecution": [term(key)]});
        match self.rule {
            Rule::Free => {}
            Rule::SpreadOver(key) => {
                let mut spread = term(key);
                (spread["maxSkew"], spread["whenUnsatisfiable"]) = (1.into(), "DoNotSchedule".into());
                spec["topologySpreadConstraints"] = json!([spread]);
            }
            Rule::OneZone => spec["affinity"] = json!({"podAffinity": required(ZONE)}),
            Rule::OneToANode => spec["affinity"] = json!({"podAntiAffinity": required(HOSTNAME)}),
        }
        spec
    }
}

/// The alike pods of one app, as a Deployment.
pub(crate) struct App<'a>(&'a [Pod]);

impl<'a> App<'a> {
    pub(crate) fn all_of(pods: &'a [Pod]) -> Vec<Self> {
        pods.chunk_by(|one, next| one.app == next.app).map(Self).collect()
    }

    /// With this share of its pods, rounded up.
    pub(crate) fn deployment(&self, share: f64) -> Value {
        let (name, spec) = (&self.0[0].app, self.0[0].spec());
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": "default"},
            "spec": {
                "replicas": self.replicas(share),
                "selector": {"matchLabels": {"app": name}},
                "template": {"metadata": {"labels": {"app": name}}, "spec": spec},
            },
        })
    }

    /// A Timeline's step that scales it to this share of its pods.
    pub(crate) fn scale_step(&self, at_seconds: u32, share: f64) -> Value {
        json!({"at": format!("{at_seconds}s"), "scale": {"workload": self.key(), "replicas": self.replicas(share)}})
    }

    pub(crate) fn restart_step(&self, at_seconds: u32) -> Value {
        json!({"at": format!("{at_seconds}s"), "restart": {"workload": self.key()}})
    }

    fn replicas(&self, share: f64) -> usize {
        (self.0.len() as f64 * share).ceil() as usize
    }

    fn key(&self) -> String {
        format!("default/{}", self.0[0].app)
    }
}

pub(crate) fn timeline(name: &str, spec: Value) -> Value {
    json!({"apiVersion": API, "kind": "Timeline", "metadata": {"name": name}, "spec": spec})
}

fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

/// Mostly near `least`, with a long tail.
fn heavy_tailed(rng: &mut Rng, least: usize, most: usize) -> usize {
    ((least as f64 / (1.0 - rng.f64())) as usize).min(most)
}

/// Apps of alike replicas, until there are `count` pods.
fn apps(count: usize, mut app: impl FnMut() -> (usize, Size, Rule)) -> Vec<Pod> {
    let replicas = |index| {
        let (replicas, size, rule) = app();
        std::iter::repeat_n(Pod { app: format!("app{index}"), size, rule }, replicas)
    };
    (0..).flat_map(replicas).take(count).collect()
}

/// Web services. A third spread over zones, and some small ones run one to a node.
pub(crate) fn services(rng: &mut Rng, count: usize) -> Vec<Pod> {
    apps(count, || {
        let replicas = heavy_tailed(rng, 5, 300);
        let millicores = pick(rng, &[50, 100, 200, 250, 500, 500, 750, 1000, 1000, 2000, 3000, 4000]);
        let size = Size::new(millicores, millicores * pick(rng, &[1, 2, 2, 4, 4, 8]) * 1024 / 1000);
        let rule = match rng.u8(..9) {
            0..3 => Rule::SpreadOver(ZONE),
            3 if replicas <= 25 => Rule::OneToANode,
            _ => Rule::Free,
        };
        (replicas, size, rule)
    })
}

/// Equal shares of five rules, as in Karpenter's own benchmark. The pods of an app differ in size.
pub(crate) fn mixed(rng: &mut Rng, count: usize) -> Vec<Pod> {
    let kinds = [
        ("free", 7, Rule::Free),
        ("zonal", 7, Rule::SpreadOver(ZONE)),
        ("scattered", 7, Rule::SpreadOver(HOSTNAME)),
        ("together", 7, Rule::OneZone),
        ("apart", 1, Rule::OneToANode),
    ];
    let pod = |(name, apps, rule): (&str, u8, Rule)| Pod {
        app: format!("{name}{}", rng.u8(..apps)),
        size: Size::new(pick(rng, &[100, 250, 500, 1000, 1500]), pick(rng, &[100, 256, 512, 1024, 2048, 4096])),
        rule,
    };
    kinds.into_iter().cycle().take(count).map(pod).collect()
}

/// Tasks on a shared GPU cluster: a few popular sizes and many rare ones, most with one GPU.
pub(crate) fn gpu_tasks(rng: &mut Rng, count: usize) -> Vec<Pod> {
    let size = |_| {
        let gpus = pick(rng, &[0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 2, 4, 8]);
        let millicores = rng.i64(10..=60) * 200 * gpus.max(1);
        Size { millicores, mebibytes: millicores * rng.i64(15..=60) / 10, gpus }
    };
    let sizes: Vec<Size> = (0..80).map(size).collect();
    let task = |_| {
        let rank = (rng.f64().powi(4) * sizes.len() as f64) as usize;
        Pod { app: "task".to_owned(), size: sizes[rank], rule: Rule::Free }
    };
    (0..count).map(task).collect()
}

/// Model serving: a few dozen large sizes, on CPUs alone or with one GPU.
pub(crate) fn inference(rng: &mut Rng, count: usize) -> Vec<Pod> {
    apps(count, || {
        let gpus = i64::from(rng.u8(..3) == 0);
        let cores = if gpus > 0 { pick(rng, &[2, 6, 8, 12]) } else { pick(rng, &[12, 24, 48, 64, 96]) };
        let size = Size { millicores: cores * 1000, mebibytes: cores * pick(rng, &[4, 5, 6, 7]) * 1024, gpus };
        (heavy_tailed(rng, 15, 600), size, Rule::Free)
    })
}

/// Small models, each a few replicas with one to four GPUs.
#[allow(dead_code, reason = "only the live comparison plays it")]
pub(crate) fn models(rng: &mut Rng, count: usize) -> Vec<Pod> {
    apps(count, || {
        let gpus = pick(rng, &[1, 1, 1, 1, 2, 4]);
        let millicores = gpus * pick(rng, &[1500, 3000, 6000, 10_000]);
        let size = Size { millicores, mebibytes: millicores * pick(rng, &[2, 3, 3, 4]), gpus };
        (heavy_tailed(rng, 3, 24), size, pick(rng, &[Rule::Free, Rule::Free, Rule::SpreadOver(ZONE)]))
    })
}

/// No two pods have the same size, so none share a group.
pub(crate) fn all_different(rng: &mut Rng, count: usize) -> Vec<Pod> {
    let mut taken = BTreeSet::new();
    let sizes = std::iter::repeat_with(|| (rng.i64(50..4000), rng.i64(64..16_384))).filter(|size| taken.insert(*size));
    let pod = |(cpu, memory)| Pod { app: "unique".to_owned(), size: Size::new(cpu, memory), rule: Rule::Free };
    sizes.take(count).map(pod).collect()
}

/// The built-in EC2 types that have a price.
pub(crate) fn catalog() -> Vec<InstanceType> {
    let mut types = Cluster::default().catalog(&Options::default(), &History::default());
    types.retain(|each| lookup(&each.labels, CATEGORY).is_some() && price(each).is_some());
    types
}

pub(crate) fn price(instance_type: &InstanceType) -> Option<f64> {
    instance_type.offerings.iter().find(|offering| offering.capacity_type == "on-demand")?.price
}

pub(crate) fn is_in_cpu_pool(instance_type: &InstanceType) -> bool {
    let label = |key| lookup(&instance_type.labels, key).unwrap_or_default();
    label(ARCH) == "amd64"
        && CPU_CATEGORIES.contains(&label(CATEGORY))
        && label(GENERATION).parse().is_ok_and(|generation: u32| generation >= OLDEST_GENERATION)
}

pub(crate) fn labels(instance_type: &InstanceType) -> Map<String, Value> {
    let label = |key: &str| Some((key.to_owned(), lookup(&instance_type.labels, key)?.into()));
    [ARCH, OS, CATEGORY, GENERATION].into_iter().filter_map(label).collect()
}

pub(crate) fn quantities(of: impl Fn(&str) -> i64) -> Map<String, Value> {
    let quantity = |name: &str| format!("{}{}", of(name), if name == CPU { "m" } else { "" });
    let present = [CPU, MEMORY, PODS, GPU].into_iter().filter(|name| of(name) > 0);
    present.map(|name| (name.to_owned(), quantity(name).into())).collect()
}

pub(crate) fn instance_type_object(instance_type: &InstanceType) -> Value {
    let InstanceType { name, capacity, allocatable, .. } = instance_type;
    let offerings = ZONES.map(|zone| json!({"zone": zone, "capacityType": "on-demand", "price": price(instance_type)}));
    json!({
        "apiVersion": API, "kind": "InstanceType", "metadata": {"name": name, "labels": labels(instance_type)},
        "spec": {
            "capacity": quantities(|name| amount(capacity, name)),
            "overhead": quantities(|name| amount(capacity, name) - amount(allocatable, name)),
            "offerings": offerings,
        },
    })
}

fn pool(name: &str, categories: &[&str], taints: Value) -> Value {
    let requirements = json!([
        {"key": ARCH, "operator": "In", "values": ["amd64"]},
        {"key": CATEGORY, "operator": "In", "values": categories},
        {"key": GENERATION, "operator": "Gt", "values": [(OLDEST_GENERATION - 1).to_string()]},
    ]);
    let spec = json!({"template": {"spec": {"requirements": requirements, "taints": taints}}});
    json!({"apiVersion": API, "kind": "Pool", "metadata": {"name": name}, "spec": spec})
}

pub(crate) fn daemon_set((name, size): (&str, Size)) -> Value {
    let mut spec = Pod { app: name.to_owned(), size, rule: Rule::Free }.spec();
    spec["tolerations"] = json!([{"operator": "Exists"}]);
    json!({
        "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name, "namespace": "default", "uid": name},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": spec},
        },
    })
}

/// Writes an input in which these pods are waiting.
pub(crate) fn write_waiting(path: &Path, pods: &[Pod]) -> Result<()> {
    write_input(path, pods.iter().enumerate().map(|(serial, pod)| pod.object(serial)))
}

pub(crate) fn write_input(path: &Path, objects: impl Iterator<Item = Value>) -> Result<()> {
    let pools = [
        pool("cpu", &CPU_CATEGORIES, json!([])),
        pool("gpu", &["g", "p"], json!([{"key": GPU, "effect": "NoSchedule"}])),
    ];
    let types = catalog().into_iter().map(|each| instance_type_object(&each));
    write_list(path, types.chain(pools).chain(DAEMONS.map(daemon_set)).chain(objects))
}

pub(crate) fn write_list(path: &Path, items: impl Iterator<Item = impl std::fmt::Display>) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    write!(file, r#"{{"apiVersion": "v1", "kind": "List", "items": ["#)?;
    for (index, item) in items.enumerate() {
        write!(file, "{}\n{item}", if index > 0 { "," } else { "" })?;
    }
    writeln!(file, "]}}")?;
    Ok(file.flush()?)
}
