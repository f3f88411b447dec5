//! The rules that are stacked on a policy.

use std::borrow::Cow;
use std::sync::Arc;

use bayplan_contract::keys::BUILT_IN_SETTINGS;
use bayplan_contract::{Context, Snapshot, rulings, set_pair};
use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};

use super::log::one_line;
use super::{Error, Rule, RuleCode, rule};

#[derive(Clone, Default)]
pub(crate) struct Stack {
    /// A rule that was loaded in place of a policy. It comes first, and takes the settings that are not built-in ones.
    pub(crate) sole: Option<Arc<RuleCode>>,
    pub(crate) rules: Arc<[Rule]>,
}

impl Stack {
    /// The settings that are the policy's, and every rule.
    pub(crate) fn open<'a>(&'a self, settings: &'a str) -> Result<(Cow<'a, str>, Cow<'a, [Rule]>), Error> {
        let Some(code) = &self.sole else { return Ok((settings.into(), self.rules[..].into())) };
        let given: Map<String, Value> = serde_json::from_str(settings).map_err(|it| Error::Settings(it.to_string()))?;
        let (shared, own): (Map<_, _>, Map<_, _>) =
            given.into_iter().partition(|(key, _)| BUILT_IN_SETTINGS.contains(&key.as_str()));
        let name = format!("{:.63}", one_line(&code.describe()?.name));
        let sole =
            Rule::new(&name, code.clone(), json!(own).to_string(), TimeZone::UTC).map_err(|error| match error {
                Error::Rule { cause, .. } => *cause,
                other => other,
            })?;
        Ok((json!(shared).to_string().into(), [&[sole], &self.rules[..]].concat().into()))
    }

    /// The context with what the rules make of the snapshot.
    pub(crate) fn rule_on<'a>(&self, context: &'a Context, snapshot: &Snapshot) -> Result<Cow<'a, Context>, Error> {
        let (mut ruled, (_, rules)) = (Cow::Borrowed(context), self.open(&context.settings)?);
        if !rules.is_empty() {
            let json = serde_json::to_string(&rule::judge(&rules, context.now, snapshot)?);
            let json = json.map_err(|error| Error::Failed { call: "judge", message: error.to_string() })?;
            set_pair(&mut ruled.to_mut().extensions, rulings::KEY, &json);
        }
        Ok(ruled)
    }
}
