//! The expressions of one rule, parsed.

use std::collections::BTreeMap;
use std::sync::Arc;

use bayplan_rule::Needs;
use cel::{Context, Env, IdedExpr, RuntimeOptions, Value, extensions};
use serde::Deserialize;

use crate::checking::Checker;
use crate::flat::flattened;
use crate::variables::{Reads, Record, from_json};

const LONGEST: usize = 4096;
const DEEPEST: u16 = 32;
/// Of one evaluation: enough to compare each pod of a full node with each other.
pub(crate) const MOST_ITERATIONS: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Hook {
    Admit,
    Except,
    Price,
    Withhold,
    AllowRemoval,
    Replace,
    Headroom,
}

impl Hook {
    pub(crate) fn name(self) -> &'static str {
        ["admit", "except", "price", "withhold", "allowRemoval", "replace", "headroom"][self as usize]
    }

    /// The variables that it has beside those that every hook has.
    pub(crate) fn subjects(self) -> &'static [(&'static str, Record)] {
        match self {
            Self::Admit => &[("pod", Record::Pod), ("offer", Record::Offer)],
            Self::Except | Self::Withhold => &[("pod", Record::Pod)],
            Self::Price => &[("offer", Record::Offer)],
            Self::AllowRemoval | Self::Replace => &[("node", Record::Node)],
            Self::Headroom => &[("pool", Record::Pool)],
        }
    }

    /// What it must give, if `value` is not that.
    pub(crate) fn mismatch(self, value: &Value) -> Option<&'static str> {
        match self {
            Self::Except | Self::Price => number(value).is_none().then_some("a number"),
            Self::Headroom => crate::judging::headroom(value)
                .is_none()
                .then_some("{} or a map of numbers such as {'pods': 3, 'cpu': 1, 'memoryGiB': 2, 'gpus': 0}"),
            _ => (!matches!(value, Value::Bool(_))).then_some("true or false"),
        }
    }
}

pub(crate) fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Int(int) => Some(*int as f64),
        Value::UInt(int) => Some(*int as f64),
        Value::Float(double) => Some(*double),
        _ => None,
    }
}

/// What the host gives as this component's settings.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    hooks: BTreeMap<Hook, String>,
    enforce: bool,
    reason: Option<String>,
    settings: serde_json::Map<String, serde_json::Value>,
}

pub(crate) struct Expression {
    pub(crate) text: String,
    pub(crate) tree: IdedExpr,
    /// Whether it has been [`flattened`].
    pub(crate) is_flat: bool,
    pub(crate) reads: Reads,
    pub(crate) reads_data: bool,
}

pub(crate) struct Program {
    pub(crate) expressions: BTreeMap<Hook, Expression>,
    pub(crate) enforce: bool,
    pub(crate) reason: Option<String>,
    pub(crate) needs: Needs,
    /// Holds the functions and `settings`.
    pub(crate) context: Context<'static, 'static>,
}

impl Program {
    /// `checks_types` also tries each part of each expression on a sample, which is worth doing once.
    pub(crate) fn compile(json: &str, checks_types: bool) -> Result<Self, String> {
        let Written { hooks, enforce, reason, settings } = serde_json::from_str(json).map_err(|it| it.to_string())?;
        let env = environment();
        let mut context = Context::with_env(Arc::clone(&env));
        context.add_variable_from_value("settings", from_json(&settings.into()));
        let (mut needs, mut expressions) = (Needs::default(), BTreeMap::new());
        for (hook, text) in hooks {
            let mut compile = || {
                if text.len() > LONGEST {
                    return Err(format!("it is longer than {LONGEST} bytes"));
                }
                let (mut tree, places) =
                    env.parser().max_recursion_depth(DEEPEST).parse_with_source_info(&text).map_err(|errors| {
                        let first =
                            errors.errors.first().map(|it| format!("{}:{}: {:.200}", it.pos.0, it.pos.1, it.msg));
                        first.unwrap_or_default()
                    })?;
                let (reads, reads_data) = Checker::check(hook, &mut tree, (&env, &context), &mut needs, checks_types)
                    .map_err(|(id, why)| {
                    format!("{}: {why}", place(&text, places.offset_for(id).map_or(0, |it| it.0)))
                })?;
                let flat = flattened(&tree, &["pod", "offer", "node", "pool", "fleet", "time"]);
                let text = Vec::from_iter(text.split_whitespace()).join(" ");
                Ok(Expression { text, is_flat: flat.is_some(), tree: flat.unwrap_or(tree), reads, reads_data })
            };
            expressions.insert(hook, compile().map_err(|why| format!("{}: {why}", hook.name()))?);
        }
        let reads = |field| expressions.values().any(|it| it.reads.contains(&(Record::Pod, field)));
        (needs.owners, needs.ages) = (reads("owner") || expressions.contains_key(&Hook::Except), reads("age"));
        Ok(Self { expressions, enforce, reason, needs, context })
    }
}

fn environment() -> Arc<Env> {
    let mut env = Env::stdlib().with_optional_support(false);
    env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    for extension in [extensions::strings, extensions::bindings, extensions::math] {
        env.add_extension(extension).expect("these extensions do not overlap");
    }
    Arc::new(env)
}

/// `LINE:COLUMN`, from 1.
fn place(text: &str, offset: u32) -> String {
    let before = &text[..text.floor_char_boundary(offset as usize)];
    let line = before.rsplit('\n').next().unwrap_or_default();
    format!("{}:{}", before.matches('\n').count() + 1, line.chars().count() + 1)
}
