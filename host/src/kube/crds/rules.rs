//! Has the API server refuse the objects of our kinds that `bayplan_objects` would, beyond what their types say.
//!
//! Each rule sits on the smallest part that it can, because the API server lets a stored value that breaks a rule
//! stay for as long as it is unchanged. It makes no such allowance for a rule that ends in an error, so none may.
//! The caps on sizes are there to keep the rules within its cost budget.

use anyhow::{Context, Result};
use bayplan_contract::keys;
use serde_json::{Value, json};

use super::cron;

const SPEC: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";
const RULES: &str = "x-kubernetes-validations";
/// Comparing many more, each with each, would take the API server past its limit for one rule.
const MOST_OFFERINGS: usize = 256;
const RESOURCES: [&str; 4] = [keys::CPU, keys::MEMORY, keys::PODS, keys::EPHEMERAL_STORAGE];

/// Schema keywords by their place in the spec, where `[]` is each item of a list and `*` each value of a map.
type Keywords = Vec<(&'static str, Value)>;

fn requirement() -> [Value; 4] {
    [
        rule(
            &format!("self.key != '' && self.key != '{}'", keys::HOSTNAME),
            "the key must name a label that nodes share",
        ),
        rule("self.operator != 'In' || has(self.values) && self.values.size() > 0", "In needs at least one value"),
        rule(
            "!(self.operator in ['Gt', 'Lt', 'Gte', 'Lte']) \
             || has(self.values) && self.values.size() == 1 && self.values[0].matches('^[+-]?[0-9]{1,18}$')",
            "a comparison needs exactly one whole number",
        ),
        rule(
            "self.operator != 'In' || !has(self.minValues) || has(self.values) && self.values.size() >= self.minValues",
            "minValues is more than the number of values",
        ),
    ]
}

pub(super) fn of_commitment() -> Keywords {
    let of_types = rule(
        &format!("!(self.key in ['{}', '{}', '{}'])", keys::ZONE, keys::CAPACITY_TYPE, keys::POOL),
        "the key must be a label of instance types",
    );
    vec![
        ("hourlyCost", json!({"exclusiveMinimum": true, "maximum": 1_000_000_000, "exclusiveMaximum": true})),
        ("requirements", json!({"maxItems": 1024})),
        ("requirements.[]", json!({RULES: Value::from_iter(requirement().into_iter().chain([of_types]))})),
        ("requirements.[].values.[]", json!({"maxLength": 253})),
    ]
}

pub(super) fn of_pool() -> Keywords {
    let one_size = rule(
        "!has(self.replicas) || !has(self.minNodes) && !has(self.maxSpareNodes)",
        "a pool with replicas has that many nodes; leave minNodes and maxSpareNodes out",
    );
    let window = rule("has(self.schedule) == has(self.duration)", "give both schedule and duration, or neither");
    let schedule = [
        rule(&format!("self.matches(r'{}')", cron::schedule()), "it is not a cron schedule such as `0 9 * * 1-5`"),
        rule(
            "self.findAll('[0-9]{1,4}-[0-9]{1,4}').all(range, int(range.split('-')[0]) <= int(range.split('-')[1]))",
            "a range runs backwards; write `22-6` as `22-23,0-6`",
        ),
        rule(
            &format!("!self.matches('{}')", cron::backward_names()),
            "a range runs backwards; write `fri-mon` as `fri-sun,mon`",
        ),
    ];
    vec![
        ("", json!({RULES: [one_size]})),
        ("weight", json!({"minimum": i32::MIN, "maximum": i32::MAX})),
        ("limits", resource_names(&[keys::NODES])),
        ("limits.*", quantity()),
        ("template.spec.requirements", json!({"maxItems": 1024})),
        ("template.spec.requirements.[]", json!({RULES: requirement()})),
        ("template.spec.requirements.[].values.[]", json!({"maxLength": 253})),
        ("template.spec.taints.[].key", json!({"minLength": 1})),
        ("template.spec.startupTaints.[].key", json!({"minLength": 1})),
        ("disruption.budgets", json!({"maxItems": 50})),
        ("disruption.budgets.[]", json!({RULES: [window]})),
        ("disruption.budgets.[].schedule", json!({"maxLength": 128, RULES: schedule})),
    ]
}

pub(super) fn of_instance_type() -> Keywords {
    // A list of type `map` would do this for free, but would change how stored lists merge.
    let distinct = rule(
        &format!(
            "self.size() > {MOST_OFFERINGS} \
             || self.all(one, self.exists_one(other, one.zone == other.zone && one.capacityType == other.capacityType))"
        ),
        "two offerings have the same zone and capacity type; keep one",
    );
    vec![
        ("capacity", json!({"minProperties": 1})),
        ("capacity", resource_names(&[])),
        ("capacity.*", quantity()),
        ("overhead", resource_names(&[])),
        ("overhead.*", quantity()),
        ("devices.[].attributes.*", json!({"minProperties": 1, "maxProperties": 1})),
        ("devices.[].capacity.*.value", quantity()),
        ("offerings", json!({"maxItems": MOST_OFFERINGS, RULES: [distinct]})),
        ("offerings.[].zone", json!({"maxLength": 63})),
        ("offerings.[].price", json!({"maximum": 1_000_000_000, "exclusiveMaximum": true})),
    ]
}

/// Puts `keywords` into the schema of `crd`.
pub(super) fn add(mut crd: Value, keywords: Keywords) -> Result<Value> {
    for (place, keywords) in keywords {
        let steps = place.split_terminator('.').map(|step| match step {
            "[]" => "/items".to_owned(),
            "*" => "/additionalProperties".to_owned(),
            field => format!("/properties/{field}"),
        });
        let schema = crd.pointer_mut(&format!("{SPEC}{}", String::from_iter(steps))).and_then(Value::as_object_mut);
        let schema = schema.with_context(|| format!("the schema has no spec.{place}"))?;
        schema.extend(keywords.as_object().cloned().unwrap_or_default());
    }
    Ok(crd)
}

fn rule(rule: &str, message: &str) -> Value {
    json!({"rule": rule, "message": message})
}

fn resource_names(extra: &[&str]) -> Value {
    let bare = [&RESOURCES, extra].concat();
    let known = rule(
        &format!("self.all(name, name.matches('/|^({})$|^(hugepages|attachable-volumes)-'))", bare.join("|")),
        &format!("unknown resource; expected {}, hugepages-SIZE or a name such as nvidia.com/gpu", bare.join(", ")),
    );
    json!({"maxProperties": 1024, RULES: [known]})
}

/// A quantity's pattern lets through a negative number, and an exponent of any length.
fn quantity() -> Value {
    json!({"minimum": 0, "allOf": [{"pattern": "^[^eE]*([eE].{0,9})?$"}]})
}
