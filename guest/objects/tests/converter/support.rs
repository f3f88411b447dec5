//! Objects from short YAML, and ways to look at what becomes of them.

use std::collections::BTreeSet;

use bayplan_contract::{Node, NodeRule, Pod, PodGroup, Pool, Shape, Timestamp};
use bayplan_objects::{Built, Cluster, History, Kind, Object, Options, ParseError, build};
use serde_json::{Value, json};

/// 2026-01-01T12:00:00Z, a Thursday.
pub(crate) const NOW: Timestamp = 1_767_268_800_000;

/// An object as a value, from a line such as `Pod shop/web: spec: {...}`: its kind, its key, and the
/// inside of a YAML flow map.
pub(crate) fn manifest(line: &str) -> (Kind, Value) {
    let (head, fields) = line.split_once(':').unwrap_or((line, ""));
    let (kind, key) = head.trim().split_once(' ').unwrap();
    let kind = *Kind::ALL.iter().find(|each| each.name() == kind).unwrap();
    let fields = fields.replace('\n', " ");
    let mut value: Value = serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap_or_else(|error| panic!("{error}"));
    let (namespace, name) = key.split_once('/').unwrap_or(("", key));
    value["metadata"]["name"] = json!(name);
    value["metadata"]["namespace"] = json!(namespace);
    (kind, value)
}

/// Parses a line of [`manifest`], and checks that text and value give the same.
pub(crate) fn parse(line: &str) -> Result<Object, ParseError> {
    let (kind, value) = manifest(line);
    let object = Object::from_json(kind, &value.to_string());
    assert_eq!(object, Object::from_value(kind, &value));
    object
}

/// A cluster of lines, with one instance type so that tests do not pay for the built-in catalog.
pub(crate) fn cluster(lines: &[&str]) -> Cluster {
    let small = "InstanceType small: metadata: {labels: {kubernetes.io/arch: amd64}},
        spec: {capacity: {cpu: 2, memory: 4Gi, pods: 10},
               offerings: [{zone: a, price: 0.1}, {zone: b, price: 0.2}, {zone: a, capacityType: spot, price: 0.03}]}";
    bare_cluster(&[&[small], lines].concat())
}

pub(crate) fn bare_cluster(lines: &[&str]) -> Cluster {
    let mut cluster = Cluster::default();
    for line in lines {
        cluster.insert(parse(line).unwrap_or_else(|error| panic!("{line}: {error}")));
    }
    cluster
}

pub(crate) fn options() -> Options {
    Options { now: NOW, ..Options::default() }
}

pub(crate) fn built(cluster: &Cluster, history: &History) -> Built {
    build(cluster, &options(), history, &BTreeSet::new())
}

/// What a controller without history makes of some objects.
pub(crate) fn live(lines: &[&str]) -> Built {
    built(&cluster(lines), &History::default())
}

/// What `plan` makes of a cluster, with the warnings of both steps.
pub(crate) fn prepared(mut cluster: Cluster) -> Built {
    let warnings = cluster.prepare().unwrap();
    let mut built = built(&cluster, &History::default());
    built.warnings.extend(warnings);
    built
}

pub(crate) fn offline(lines: &[&str]) -> Built {
    prepared(cluster(lines))
}

/// The `ownerReferences` field for a controller.
pub(crate) fn owned_by(kind: &str, name: &str) -> String {
    format!("ownerReferences: [{{kind: {kind}, name: {name}, uid: uid-{name}, controller: true}}]")
}

pub(crate) fn texts(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

fn describe(rule: &NodeRule) -> String {
    let terms: Vec<_> = rule.terms.iter().map(|term| texts(term).join(" & ")).collect();
    let weight = if rule.weight > 0 { format!(" (weight {})", rule.weight) } else { String::new() };
    format!("{}{weight}: {}", rule.source, terms.join(" | "))
}

/// Looks things up by name. A pod's name without a namespace is in `default`.
pub(crate) trait Inspect {
    fn pod(&self, name: &str) -> &Pod;
    fn group(&self, pod: &str) -> &PodGroup;
    fn node(&self, name: &str) -> &Node;
    fn pool(&self, name: &str) -> &Pool;
    fn waiting(&self) -> Vec<&str>;
    fn assert_warns(&self, words: &str);

    fn shape(&self, pod: &str) -> &Shape {
        &self.group(pod).shape
    }

    fn rules(&self, pod: &str) -> Vec<String> {
        self.shape(pod).node_rules.iter().map(describe).collect()
    }
}

impl Inspect for Built {
    fn pod(&self, name: &str) -> &Pod {
        let key = if name.contains('/') { name.to_owned() } else { format!("default/{name}") };
        &self.snapshot.pods[self.pods.iter().position(|pod| pod.key() == key).unwrap_or_else(|| panic!("no pod {key}"))]
    }

    fn group(&self, pod: &str) -> &PodGroup {
        &self.snapshot.groups[self.pod(pod).group as usize]
    }

    fn node(&self, name: &str) -> &Node {
        self.snapshot.nodes.iter().find(|node| node.name == name).unwrap()
    }

    fn pool(&self, name: &str) -> &Pool {
        self.snapshot.pools.iter().find(|pool| pool.name == name).unwrap()
    }

    fn waiting(&self) -> Vec<&str> {
        self.pods.iter().filter(|pod| pod.node.is_empty()).map(|pod| pod.meta.name.as_str()).collect()
    }

    #[track_caller]
    fn assert_warns(&self, words: &str) {
        let warnings = texts(&self.warnings);
        assert!(warnings.iter().any(|warning| warning.contains(words)), "{warnings:?}");
    }
}
