//! Our Pool kind, which has the shape of Karpenter's NodePool.

use std::collections::BTreeMap;
use std::fmt;

use bayplan_contract::internal::KARPENTER_POOL;
use bayplan_contract::words::{cause, consolidation, effect};
use bayplan_contract::{Duration, Requirement, Taint, keys};
use croner::Cron;
use croner::parser::CronParser;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::View;
use super::common::Share;
use super::own_kind::{OwnObject, check_resource_names};
use crate::lenient::unknown;
use crate::{Kind, Meta, ParseError, Quantities, parse_duration};

/// The annotation that records on a node, as `GROUP/KIND/NAME`, the node class that it was launched with.
pub const NODE_CLASS_ANNOTATION: &str = "bayplan.dev/node-class";

const OPERATORS: [&str; 8] = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"];
const EFFECTS: [&str; 3] = [effect::NO_SCHEDULE, effect::PREFER_NO_SCHEDULE, effect::NO_EXECUTE];
const POLICIES: [&str; 3] =
    [consolidation::WHEN_EMPTY, consolidation::WHEN_EMPTY_OR_UNDERUTILIZED, consolidation::BALANCED];
const REASONS: [&str; 4] = [cause::EMPTY, cause::UNDERUTILIZED, cause::DRIFTED, cause::EXPIRED];
/// The largest cluster that Kubernetes supports.
const MOST_NODES: u32 = 5000;
const DURATION: &str = r"^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$";
const DURATION_OR_NEVER: &str = r"^(Never|0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$";

/// A Pool, a Karpenter NodePool, or a pool that a provider supplies.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "OwnObject<PoolSpec>")]
pub struct Pool {
    /// Its metadata.
    pub meta: Meta,
    /// Its spec.
    pub spec: PoolSpec,
}

/// A set of nodes that may be launched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PoolSpec {
    /// What its nodes look like.
    pub template: NodeTemplate,
    /// The most that its nodes' capacities may add up to. `nodes` counts the nodes themselves.
    #[serde(skip_serializing_if = "Quantities::is_empty")]
    pub limits: Quantities,
    /// Pools of higher weight are used first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) weight: Option<i32>,
    /// When its nodes are given back.
    pub(crate) disruption: DisruptionSpec,
    /// Makes it a pool of exactly this many nodes, whatever the demand.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MOST_NODES))]
    pub(crate) replicas: Option<u32>,
    /// The fewest nodes that it has, whatever the demand.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MOST_NODES))]
    pub(crate) min_nodes: Option<u32>,
    /// How many nodes with no pod a policy may keep in it as headroom. The default is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MOST_NODES))]
    pub(crate) max_spare_nodes: Option<u32>,
}

/// What a pool's nodes look like.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NodeTemplate {
    /// Their labels and annotations.
    pub metadata: NodeMetadata,
    /// Their requirements, taints and lifetime.
    pub spec: NodeSpec,
}

/// The metadata of a pool's nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NodeMetadata {
    /// Their labels.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) labels: BTreeMap<String, String>,
    /// Their annotations.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// The requirements, taints and lifetime of a pool's nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSpec {
    /// What their labels must meet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) requirements: Vec<RequirementSpec>,
    /// Their lasting taints.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<TaintSpec>,
    /// Taints that they start with and that something else removes. Pods need not tolerate them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub startup_taints: Vec<TaintSpec>,
    /// The provider's settings for them, such as an EC2NodeClass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_class_ref: Option<NodeClassRef>,
    /// The age at which a node is replaced, or `Never`, which is the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION_OR_NEVER))]
    pub(crate) expire_after: Option<String>,
    /// The longest that pods may hold up the replacement of a drifted, expired or unhealthy node. Then they are deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION))]
    pub termination_grace_period: Option<String>,
}

/// A test on one node label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RequirementSpec {
    /// The label.
    pub(crate) key: String,
    /// How to test it.
    #[schemars(extend("enum" = OPERATORS))]
    pub(crate) operator: String,
    /// The values to compare with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) values: Vec<String>,
    /// How many values of the label a launch and its alternatives must have between them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 50))]
    pub(crate) min_values: Option<u32>,
}

impl RequirementSpec {
    /// With the label under its canonical name.
    pub(crate) fn requirement(&self) -> Requirement {
        crate::aliases::requirement(&self.key, &self.operator, &self.values)
    }
}

/// A taint on a pool's nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TaintSpec {
    /// The key.
    pub key: String,
    /// The value.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// What it does to pods that do not tolerate it.
    #[schemars(extend("enum" = EFFECTS))]
    pub effect: String,
}

/// Names a provider's node class. It displays as `GROUP/KIND/NAME`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeClassRef {
    /// Its API group.
    #[serde(default)]
    pub group: String,
    /// Its kind.
    #[serde(default)]
    pub kind: String,
    /// Its name.
    pub name: String,
}

/// When a pool's nodes are given back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DisruptionSpec {
    /// `WhenEmpty`, `WhenEmptyOrUnderutilized`, which is the default, or `Balanced`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = POLICIES))]
    pub(crate) consolidation_policy: Option<String>,
    /// How long a node's pods must be unchanged before it is consolidated, or `Never`. The default is `0s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION_OR_NEVER))]
    pub(crate) consolidate_after: Option<String>,
    /// How many nodes may leave at once. The strictest budget in force applies. The default is one of 10%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) budgets: Option<Vec<BudgetSpec>>,
}

/// A cap on the nodes that leave a pool at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct BudgetSpec {
    /// A count, or a percentage of the pool's nodes that is rounded up. The default is `10%`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^((100|[0-9]{1,2})%|[0-9]{1,9})$"))]
    pub(crate) nodes: Option<String>,
    /// The removals that it covers; all of them by default.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("items" = {"type": "string", "enum": REASONS}))]
    pub(crate) reasons: Vec<String>,
    /// A cron schedule, in UTC, at which it comes into force. Without one it always is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) schedule: Option<String>,
    /// How long it stays in force each time.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION))]
    pub(crate) duration: Option<String>,
}

impl Pool {
    /// A pool that is not read from an object.
    pub(crate) fn new(name: &str, spec: PoolSpec) -> Self {
        Self { meta: Meta { name: name.to_owned(), ..Meta::default() }, spec }
    }

    /// Whether pods are ever moved off its nodes to lower the cost.
    pub fn is_repacked(&self) -> bool {
        let disruption = &self.spec.disruption;
        disruption.consolidate_after.as_deref() != Some("Never")
            && disruption.consolidation_policy.as_deref() != Some(consolidation::WHEN_EMPTY)
    }

    /// The longest that pods may hold up the replacement of one of its nodes. None is for ever.
    pub fn termination_grace_period(&self) -> Option<Duration> {
        parse_duration(self.spec.template.spec.termination_grace_period.as_ref()?).ok()
    }

    /// The most that its nodes' capacities may add up to.
    pub fn limits(&self) -> bayplan_contract::Resources {
        crate::quantity::to_resources(&self.spec.limits)
    }
}

impl From<OwnObject<PoolSpec>> for Pool {
    fn from(own: OwnObject<PoolSpec>) -> Self {
        Self { meta: own.metadata, spec: own.spec }
    }
}

impl TaintSpec {
    /// The taint as a snapshot has it.
    pub fn record(&self) -> Taint {
        Taint { key: self.key.clone(), value: self.value.clone(), effect: self.effect.clone(), added_at: None }
    }

    fn check(&self) -> Result<(), ParseError> {
        if self.key.is_empty() {
            return Err(ParseError::new("key", "a taint needs a key"));
        }
        one_of("effect", "effect", &self.effect, &EFFECTS)
    }
}

impl fmt::Display for NodeClassRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.group, self.kind, self.name)
    }
}

/// Parses a duration that may be `Never`.
pub(crate) fn duration_or_never(text: &str) -> Result<Option<Duration>, String> {
    if text == "Never" { Ok(None) } else { parse_duration(text).map(Some).map_err(|cause| cause + ", or Never") }
}

impl BudgetSpec {
    pub(crate) fn share(&self) -> Result<Share, String> {
        self.nodes.clone().map_or(Ok(Share::Percent(10)), Share::try_from)
    }

    /// When it comes into force and for how long; none if it always is.
    pub(crate) fn window(&self) -> Result<Option<(Cron, Duration)>, ParseError> {
        let (schedule, duration) = match (&self.schedule, &self.duration) {
            (None, None) => return Ok(None),
            (Some(schedule), Some(duration)) => (schedule, duration),
            (Some(_), None) => return Err(ParseError::new("schedule", "a schedule needs a duration")),
            (None, Some(_)) => return Err(ParseError::new("duration", "a duration needs a schedule")),
        };
        // Karpenter reads `0/6` as every sixth from 0.
        let parser = CronParser::builder().sloppy_ranges(true).build();
        let cron = parser.parse(&schedule.replace("@midnight", "@daily")).map_err(|error| {
            ParseError::new(
                "schedule",
                format!("`{schedule:.80}` is not a cron schedule such as `0 9 * * 1-5`: {error}"),
            )
        })?;
        Ok(Some((cron, parse_duration(duration).map_err(|cause| ParseError::new("duration", cause))?)))
    }

    fn check(&self) -> Result<(), ParseError> {
        self.share().map_err(|cause| ParseError::new("nodes", cause))?;
        self.reasons.iter().try_for_each(|reason| one_of("reasons", "reason", reason, &REASONS))?;
        self.window().map(drop)
    }
}

fn one_of(path: &str, what: &str, word: &str, known: &[&str]) -> Result<(), ParseError> {
    if known.contains(&word) { Ok(()) } else { Err(ParseError::new(path, unknown(what, word, known))) }
}

pub(super) fn check_each<T>(
    path: &str,
    items: &[T],
    check: impl Fn(&T) -> Result<(), ParseError>,
) -> Result<(), ParseError> {
    items.iter().enumerate().try_for_each(|(index, item)| {
        check(item).map_err(|error| ParseError::new(format!("{path}[{index}].{}", error.path), error.cause))
    })
}

impl RequirementSpec {
    pub(super) fn check(&self) -> Result<(), ParseError> {
        one_of("operator", "operator", &self.operator, &OPERATORS)?;
        let (field, cause) = match (self.operator.as_str(), self.values.as_slice(), self.min_values) {
            _ if self.key.is_empty() || self.key == keys::HOSTNAME => ("key", "it must name a label that nodes share"),
            ("In", [], _) => ("values", "In needs at least one value"),
            ("Gt" | "Lt" | "Gte" | "Lte", values, _) if !matches!(values, [one] if one.parse::<i64>().is_ok()) => {
                ("values", "a comparison needs exactly one whole number")
            }
            (_, _, Some(0 | 51..)) => ("minValues", "it must be from 1 to 50"),
            ("In", values, Some(least)) if values.len() < least as usize => {
                ("minValues", "it is more than the number of values")
            }
            _ => return Ok(()),
        };
        Err(ParseError::new(field, cause))
    }
}

impl PoolSpec {
    fn check(&self) -> Result<(), ParseError> {
        let (node, disruption) = (&self.template.spec, &self.disruption);
        let sizes =
            [("replicas", self.replicas), ("minNodes", self.min_nodes), ("maxSpareNodes", self.max_spare_nodes)];
        if let Some((field, _)) = sizes.iter().find(|(_, count)| *count > Some(MOST_NODES)) {
            return Err(ParseError::new(format!("spec.{field}"), format!("it must be at most {MOST_NODES}")));
        }
        if let Some((field, _)) = sizes[1..].iter().find(|(_, count)| count.and(self.replicas).is_some()) {
            return Err(ParseError::new(
                format!("spec.{field}"),
                "a pool with replicas has that many nodes; give only one of the two",
            ));
        }
        check_each("spec.template.spec.requirements", &node.requirements, RequirementSpec::check)?;
        for (field, taints) in [("taints", &node.taints), ("startupTaints", &node.startup_taints)] {
            let path = format!("spec.template.spec.{field}");
            check_each(&path, taints, TaintSpec::check)?;
        }
        for (path, text) in [
            ("spec.template.spec.expireAfter", &node.expire_after),
            ("spec.disruption.consolidateAfter", &disruption.consolidate_after),
        ] {
            text.as_deref().map(duration_or_never).transpose().map_err(|cause| ParseError::new(path, cause))?;
        }
        let grace = node.termination_grace_period.as_deref().map(parse_duration).transpose();
        grace.map_err(|cause| ParseError::new("spec.template.spec.terminationGracePeriod", cause))?;
        if let Some(policy) = &disruption.consolidation_policy {
            one_of("spec.disruption.consolidationPolicy", "policy", policy, &POLICIES)?;
        }
        check_each("spec.disruption.budgets", disruption.budgets.as_deref().unwrap_or_default(), BudgetSpec::check)
    }
}

impl View for Pool {
    fn meta_mut(&mut self) -> &mut Meta {
        &mut self.meta
    }

    fn finish(&mut self, kind: Kind) -> Result<(), ParseError> {
        let PoolSpec { template, disruption, .. } = &mut self.spec;
        if kind == Kind::NodePool {
            template.metadata.labels.insert(KARPENTER_POOL.to_owned(), self.meta.name.clone());
            template.spec.expire_after.get_or_insert_with(|| "720h".to_owned());
            // What the policy was called before v1.
            disruption.consolidation_policy.take_if(|policy| policy == "WhenUnderutilized");
        } else {
            check_resource_names("spec.limits", &self.spec.limits, &[keys::NODES])?;
        }
        self.spec.check()
    }
}
