//! Reading a rule from its settings.

use serde_json::{Map, Value};

use crate::Rule;

/// None for a unit struct, which has no settings.
pub(crate) fn defaults<R: Rule>() -> Option<Map<String, Value>> {
    if let Ok(Value::Object(fields)) = serde_json::to_value(R::default()) { Some(fields) } else { None }
}

pub(crate) fn parse<R: Rule>(json: &str) -> Result<R, String> {
    let given: Map<String, Value> =
        serde_json::from_str(json).map_err(|error| format!("the settings are not a JSON object: {error}"))?;
    let Some(mut fields) = defaults::<R>() else {
        return given
            .keys()
            .next()
            .map_or(Ok(R::default()), |key| Err(format!("unknown setting `{key}`; it has none")));
    };
    let known = Vec::from_iter(fields.keys().map(String::as_str)).join(", ");
    // Starting from the defaults spares authors `#[serde(default)]`.
    fields.extend(given);
    let mut unknown = None;
    let mut note = |path: serde_ignored::Path<'_>| unknown = Some(path.to_string());
    let rule: R = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(Value::Object(fields), &mut note))
        .map_err(|error| error.to_string())?;
    unknown.map_or(Ok(()), |path| Err(format!("unknown setting `{path}`; expected one of {known}")))?;
    rule.validate().map(|()| rule)
}
