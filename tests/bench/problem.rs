//! An input as the validity check and the lower bound see it. This shares no code with Bayplan.
//!
//! It knows a small part of Kubernetes, and refuses a pod spec or a pool that says more.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;

pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";
pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";
const RESOURCES: [&str; 4] = ["cpu", "memory", "nvidia.com/gpu", "pods"];

type Labels = BTreeMap<String, String>;

/// Millicores, bytes, GPUs and pod slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "Labels")]
pub(crate) struct Amounts(pub(crate) [i64; RESOURCES.len()]);

impl TryFrom<Labels> for Amounts {
    type Error = anyhow::Error;

    fn try_from(quantities: Labels) -> Result<Self> {
        let mut amounts = Self::default();
        for (name, text) in quantities {
            let index = RESOURCES.iter().position(|known| *known == name);
            let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
            let scale = match (name == "cpu", unit) {
                (true, "") => 1000,
                (true, "m") | (false, "") => 1,
                (false, "Mi") => 1 << 20,
                (false, "Gi") => 1 << 30,
                _ => bail!("the unit of {name}: {text} is not supported"),
            };
            let amount = digits.parse::<i64>()?.checked_mul(scale).context("a quantity is too large")?;
            amounts.0[index.with_context(|| format!("the resource {name} is not supported"))?] = amount;
        }
        Ok(amounts)
    }
}

impl Amounts {
    pub(crate) fn less(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] - other.0[index]))
    }

    pub(crate) fn holds(self, other: Self) -> bool {
        self.less(other).0.iter().all(|left| *left >= 0)
    }
}

#[derive(Deserialize)]
pub(crate) struct Object<Spec> {
    pub(crate) metadata: Metadata,
    pub(crate) spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    name: String,
    namespace: String,
    pub(crate) labels: Labels,
    owner_references: Vec<Kinded>,
}

#[derive(Deserialize)]
pub(crate) struct Kinded {
    pub(crate) kind: String,
}

#[derive(Deserialize)]
pub(crate) struct TypeSpec {
    capacity: Amounts,
    #[serde(default)]
    overhead: Amounts,
    pub(crate) offerings: Vec<Offering>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Offering {
    pub(crate) zone: String,
    pub(crate) capacity_type: String,
    pub(crate) price: f64,
}

#[derive(Deserialize)]
struct Templated<Spec> {
    template: Template<Spec>,
}

#[derive(Deserialize)]
struct Template<Spec> {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Pool {
    requirements: Vec<Requirement>,
    taints: Vec<Keyed>,
}

#[derive(Deserialize)]
struct Requirement {
    key: String,
    operator: Operator,
    values: Vec<String>,
}

#[derive(Deserialize)]
enum Operator {
    In,
    Gt,
}

/// A taint or a toleration, matched by key alone.
#[derive(Deserialize)]
struct Keyed {
    key: Option<String>,
}

impl Pool {
    pub(crate) fn offers(&self, labels: &Labels) -> bool {
        self.requirements.iter().all(|Requirement { key, operator, values }| {
            let number = |text: &String| text.parse::<i64>().ok();
            labels.get(key).is_some_and(|value| match operator {
                Operator::In => values.contains(value),
                Operator::Gt => number(value) > values.first().and_then(number),
            })
        })
    }

    pub(crate) fn admits(&self, pod: &PodSpec) -> bool {
        self.taints.iter().all(|taint| pod.tolerations.iter().any(|each| each.key.is_none() || each.key == taint.key))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct PodSpec {
    containers: Vec<Container>,
    tolerations: Vec<Keyed>,
    pub(crate) node_name: Option<String>,
    pub(crate) topology_spread_constraints: Vec<Term>,
    pub(crate) affinity: Affinity,
}

#[derive(Deserialize)]
struct Container {
    resources: Resources,
}

#[derive(Deserialize)]
struct Resources {
    requests: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Affinity {
    pub(crate) pod_affinity: Terms,
    pub(crate) pod_anti_affinity: Terms,
}

#[derive(Default, Deserialize)]
pub(crate) struct Terms {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub(crate) required: Vec<Term>,
}

/// A spread constraint, taken as hard, or an affinity term.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Term {
    pub(crate) topology_key: String,
    #[serde(default)]
    pub(crate) max_skew: usize,
    label_selector: Selector,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Selector {
    match_labels: Labels,
}

impl PodSpec {
    pub(crate) fn needs(&self) -> Amounts {
        let sum = |index: usize| self.containers.iter().map(|each| each.resources.requests.0[index]).sum();
        Amounts([sum(0), sum(1), sum(2), 1])
    }

    fn terms(&self) -> impl Iterator<Item = &Term> {
        let Affinity { pod_affinity, pod_anti_affinity } = &self.affinity;
        self.topology_spread_constraints.iter().chain(&pod_affinity.required).chain(&pod_anti_affinity.required)
    }
}

impl Object<PodSpec> {
    /// The label that every topology rule here selects by.
    pub(crate) fn app(&self) -> Option<&str> {
        self.metadata.labels.get("app").map(String::as_str)
    }

    pub(crate) fn is_daemon(&self) -> bool {
        self.metadata.owner_references.iter().any(|owner| owner.kind == "DaemonSet")
    }
}

#[derive(Deserialize)]
pub(crate) struct Node {
    pub(crate) metadata: Metadata,
    pub(crate) status: NodeStatus,
}

#[derive(Deserialize)]
pub(crate) struct NodeStatus {
    pub(crate) allocatable: Amounts,
}

#[derive(Default)]
pub(crate) struct Problem {
    pub(crate) types: BTreeMap<String, Object<TypeSpec>>,
    pub(crate) pools: BTreeMap<String, Pool>,
    pub(crate) pods: BTreeMap<String, Object<PodSpec>>,
    pub(crate) nodes: BTreeMap<String, Node>,
    /// What each DaemonSet takes of every node.
    daemons: Vec<Amounts>,
}

/// The items of a JSON List.
pub(crate) fn items(text: &str) -> Result<Vec<&RawValue>> {
    #[derive(Deserialize)]
    struct List<'a> {
        #[serde(borrow)]
        items: Vec<&'a RawValue>,
    }
    Ok(serde_json::from_str::<List<'_>>(text).context("it is not one JSON List")?.items)
}

impl Problem {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let mut problem = Self::default();
        for (index, item) in items(&std::fs::read_to_string(path)?)?.into_iter().enumerate() {
            problem.add(item.get()).with_context(|| format!("item {index}"))?;
        }
        Ok(problem)
    }

    fn add(&mut self, json: &str) -> Result<()> {
        match serde_json::from_str::<Kinded>(json)?.kind.as_str() {
            "InstanceType" => {
                let object: Object<TypeSpec> = serde_json::from_str(json)?;
                self.types.insert(object.metadata.name.clone(), object);
            }
            "Pool" => {
                let object: Object<Templated<Pool>> = serde_json::from_str(json)?;
                self.pools.insert(object.metadata.name, object.spec.template.spec);
            }
            "DaemonSet" => {
                let object: Object<Templated<PodSpec>> = serde_json::from_str(json)?;
                self.daemons.push(object.spec.template.spec.needs());
            }
            "Node" => {
                let node: Node = serde_json::from_str(json)?;
                self.nodes.insert(node.metadata.name.clone(), node);
            }
            "Pod" => {
                let pod: Object<PodSpec> = serde_json::from_str(json)?;
                for Term { topology_key, label_selector: Selector { match_labels }, .. } in pod.spec.terms() {
                    let own_app = match_labels.len() == 1 && match_labels.get("app").map(String::as_str) == pod.app();
                    let known_key = [HOSTNAME, ZONE].contains(&topology_key.as_str());
                    ensure!(own_app && known_key, "a rule must select the pod's own `app`, by zone or host name");
                }
                self.pods.insert(format!("{}/{}", pod.metadata.namespace, pod.metadata.name), pod);
            }
            kind => bail!("the kind {kind} is not supported"),
        }
        Ok(())
    }

    /// What a new node has left for pods, after its overhead and the DaemonSets.
    pub(crate) fn room(&self, spec: &TypeSpec) -> Amounts {
        self.daemons.iter().fold(spec.capacity.less(spec.overhead), |room, daemon| room.less(*daemon))
    }
}
