//! Label selectors, from objects and from the command line.

use std::fmt;
use std::str::FromStr;

use bayplan_contract::{Requirement, lookup};
use serde::Deserialize;

use crate::lenient::unknown;
use crate::model::common::{Expression, Sorted};

/// A test on an object's labels. The default matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "Written")]
pub struct Selector {
    /// Sorted, so that selectors that differ only in how they were written are equal.
    requirements: Vec<Requirement>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    match_labels: Sorted<String>,
    match_expressions: Vec<Expression>,
}

/// The requirement that a label has one value.
pub(crate) fn equals(key: &str, value: &str) -> Requirement {
    Requirement { key: key.to_owned(), operator: "In".to_owned(), values: vec![value.to_owned()] }
}

impl Selector {
    pub(crate) fn new(requirements: impl IntoIterator<Item = Requirement>) -> Self {
        let mut requirements: Vec<_> = requirements.into_iter().collect();
        for requirement in &mut requirements {
            requirement.values.sort_unstable();
            requirement.values.dedup();
        }
        requirements.sort_unstable();
        requirements.dedup();
        requirements.shrink_to_fit();
        Self { requirements }
    }

    /// Whether an object with these labels, sorted by key, passes.
    pub fn matches(&self, labels: &[(String, String)]) -> bool {
        self.requirements.iter().all(|requirement| requirement.admits(lookup(labels, &requirement.key)))
    }

    /// Whether it matches everything.
    pub fn is_empty(&self) -> bool {
        self.requirements.is_empty()
    }

    pub(crate) fn requirements(&self) -> &[Requirement] {
        &self.requirements
    }
}

impl TryFrom<Written> for Selector {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        const OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];
        if let Some(bad) = written.match_expressions.iter().find(|each| !OPERATORS.contains(&each.operator.as_str())) {
            return Err(unknown("operator", &bad.operator, &OPERATORS));
        }
        let labels = written.match_labels.iter().map(|(key, value)| equals(key, value));
        Ok(Self::new(labels.chain(written.match_expressions.iter().map(Expression::requirement))))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Requirement { key, operator, values }) in self.requirements.iter().enumerate() {
            f.write_str(if index > 0 { "," } else { "" })?;
            match (operator.as_str(), values.as_slice()) {
                ("In", [value]) => write!(f, "{key}={value}"),
                ("NotIn", [value]) => write!(f, "{key}!={value}"),
                ("Gt", [value]) => write!(f, "{key}>{value}"),
                ("Lt", [value]) => write!(f, "{key}<{value}"),
                ("Exists", _) => write!(f, "{key}"),
                ("DoesNotExist", _) => write!(f, "!{key}"),
                _ => write!(f, "{key} {} ({})", operator.to_lowercase(), values.join(",")),
            }?;
        }
        Ok(())
    }
}

/// Parses what `kubectl --selector` takes: `a=b`, `a!=b`, `a`, `!a`, `a in (b,c)`, `a notin (b)`,
/// `a>1` and `a<1`, joined by commas.
impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_list = false;
        let clauses = text.split(|each| {
            in_list = each == '(' || (in_list && each != ')');
            each == ',' && !in_list
        });
        let requirements = clauses.map(str::trim).map(|clause| {
            parse_clause(clause).ok_or_else(|| {
                format!("`{clause:.80}` is not a label test; write one such as a=b, a!=b, a, !a, a>1 or a in (b,c)")
            })
        });
        Ok(Self::new(requirements.collect::<Result<Vec<_>, _>>()?))
    }
}

fn parse_clause(clause: &str) -> Option<Requirement> {
    let in_value = |each: char| each.is_ascii_alphanumeric() || "-_.".contains(each);
    let negated = clause.strip_prefix('!').map(str::trim_start);
    let clause = negated.unwrap_or(clause);
    let (key, test) = clause.split_at(clause.find(|each| !in_value(each) && each != '/').unwrap_or(clause.len()));
    let test = test.trim_start();
    let (operator, values) = if test.is_empty() {
        (if negated.is_some() { "DoesNotExist" } else { "Exists" }, Vec::new())
    } else {
        let signs = [("==", "In"), ("=", "In"), ("!=", "NotIn"), (">", "Gt"), ("<", "Lt")];
        let (operator, values) = match signs.iter().find_map(|(sign, name)| Some((*name, test.strip_prefix(sign)?))) {
            Some((operator, value)) => (operator, vec![value]),
            None => {
                let (word, list) = test.strip_suffix(')')?.split_once('(')?;
                let operator = ["In", "NotIn"].into_iter().find(|each| each.to_lowercase() == word.trim_end())?;
                (operator, list.split(',').collect())
            }
        };
        let values: Vec<String> = values.into_iter().map(|value| value.trim().to_owned()).collect();
        let is_valid = |value: &String| match operator {
            "Gt" | "Lt" => value.parse::<i64>().is_ok(),
            _ => value.chars().all(in_value),
        };
        (negated.is_none() && values.iter().all(is_valid)).then_some((operator, values))?
    };
    (!key.is_empty()).then(|| Requirement { key: key.to_owned(), operator: operator.to_owned(), values })
}
