//! The CustomResourceDefinitions of Bayplan's kinds.

#![allow(clippy::duplicated_attributes, reason = "each printcolumn repeats its keys")]

mod condition;
mod cron;
mod launch;
pub(crate) mod policy;
pub(crate) mod rule_spec;
mod rules;

use anyhow::Result;
use bayplan_objects::{CommitmentSpec, InstanceTypeSpec, PoolSpec};
use kube::{CustomResource, CustomResourceExt, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use self::condition::Condition;
pub(crate) use self::launch::Launch;
use self::policy::Policy;

/// A set of nodes that may be launched. It has the shape of a Karpenter NodePool's spec.
#[derive(Clone, Debug, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "bayplan.dev",
    version = "v1alpha1",
    kind = "Pool",
    category = "bayplan",
    status = "PoolStatus",
    doc = "A set of nodes that Bayplan may launch.",
    validation = Rule::new("self.metadata.name.size() <= 63").message("the name becomes a label: at most 63 characters"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Cause", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Weight", type_ = "integer", json_path = ".spec.weight"),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.nodes"),
    printcolumn(name = "Max-Nodes", type_ = "string", json_path = ".spec.limits.nodes"),
    printcolumn(name = "CPU", type_ = "string", json_path = ".status.resources.cpu"),
    printcolumn(name = "Max-CPU", type_ = "string", json_path = ".spec.limits.cpu"),
    printcolumn(name = "Hourly", type_ = "number", json_path = ".status.hourlyCost"),
    printcolumn(name = "Consolidation", type_ = "string", json_path = ".spec.disruption.consolidationPolicy"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Class", type_ = "string", json_path = ".spec.template.spec.nodeClassRef.name", priority = "1"),
    printcolumn(name = "Expiry", type_ = "string", json_path = ".spec.template.spec.expireAfter", priority = "1")
)]
pub(crate) struct PoolSchema {
    #[serde(flatten)]
    spec: PoolSpec,
}

/// Whether the Pool can launch, and what it runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PoolStatus {
    /// `Ready` is false, with the cause, while the spec cannot be read or no instance type matches it.
    pub(crate) conditions: Vec<Condition>,
    /// Its nodes, and launches in flight.
    pub(crate) nodes: usize,
    /// Their capacity in `cpu`, `memory`, and whatever else it has a limit on.
    pub(crate) resources: std::collections::BTreeMap<String, String>,
    /// The sum of their known prices, less what commitments cover.
    pub(crate) hourly_cost: f64,
}

/// What the machine has, and the ways to buy it.
#[derive(Clone, Debug, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "bayplan.dev",
    version = "v1alpha1",
    kind = "InstanceType",
    category = "bayplan",
    doc = "A kind of machine that Bayplan may launch. Its labels become its nodes' labels.",
    validation = Rule::new("self.metadata.name.size() <= 63").message("the name becomes a label: at most 63 characters"),
    printcolumn(name = "CPU", type_ = "string", json_path = ".spec.capacity.cpu"),
    printcolumn(name = "Memory", type_ = "string", json_path = ".spec.capacity.memory"),
    printcolumn(name = "Arch", type_ = "string", json_path = r".metadata.labels.kubernetes\.io/arch"),
    printcolumn(name = "First-Price", type_ = "number", json_path = ".spec.offerings[0].price"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
struct InstanceTypeSchema {
    #[serde(flatten)]
    spec: InstanceTypeSpec,
}

/// What is paid for, and of which instance types.
#[derive(Clone, Debug, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "bayplan.dev",
    version = "v1alpha1",
    kind = "Commitment",
    category = "bayplan",
    doc = "Spending on on-demand nodes that is paid for whether or not it is used, such as a savings plan.",
    printcolumn(name = "Hourly-Cost", type_ = "number", json_path = ".spec.hourlyCost"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
struct CommitmentSchema {
    #[serde(flatten)]
    spec: CommitmentSpec,
}

/// All of them, as YAML documents.
pub(crate) fn yaml() -> Result<String> {
    let mut text = String::new();
    let instance_type = rules::add(json!(InstanceType::crd()), rules::of_instance_type())?;
    let pool = rules::add(json!(Pool::crd()), rules::of_pool())?;
    let commitment = rules::add(json!(Commitment::crd()), rules::of_commitment())?;
    for mut crd in [commitment, instance_type, json!(Launch::crd()), json!(Policy::crd()), pool] {
        // Whether serde_json keeps keys in order depends on what else is linked; the output must not.
        crd.sort_all_objects();
        text.push_str("---\n");
        text.push_str(&serde_saphyr::to_string(&crd)?);
    }
    Ok(text)
}
