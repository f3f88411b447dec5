//! Karpenter's NodeOverlays, which correct the catalog's prices and add to its resources.

use bayplan_contract::Condition;
use serde::Deserialize;
use serde_json::Value;

use super::View;
use super::common::{conditions, false_condition};
use super::pool::{RequirementSpec, check_each};
use crate::{Kind, Meta, ParseError, Quantities};

/// A NodeOverlay.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeOverlay {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    pub(crate) spec: Spec,
    status: Status,
    #[serde(skip)]
    pub(crate) repricing: Option<Repricing>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    pub(crate) requirements: Vec<RequirementSpec>,
    pub(crate) weight: i32,
    pub(crate) capacity: Quantities,
    /// These are strings, and YAML reads one without quotes as a number.
    price: Value,
    price_adjustment: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Status {
    #[serde(deserialize_with = "conditions")]
    conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Repricing {
    To(f64),
    By(f64),
    ByPercent(f64),
}

impl Repricing {
    pub(crate) fn of(self, price: Option<f64>) -> Option<f64> {
        let changed = match self {
            Self::To(price) => price,
            Self::By(amount) => price? + amount,
            Self::ByPercent(percent) => price? * (1.0 + percent / 100.0),
        };
        Some((changed.max(0.0) * 1e8).round() / 1e8)
    }
}

impl NodeOverlay {
    /// Whether Karpenter has turned it down, as it does one that conflicts with another.
    pub(crate) fn is_refused(&self) -> bool {
        false_condition(&self.status.conditions, "Ready").is_some()
    }
}

impl View for NodeOverlay {
    fn meta_mut(&mut self) -> &mut Meta {
        &mut self.meta
    }

    fn finish(&mut self, _kind: Kind) -> Result<(), ParseError> {
        let text = |value: &Value| value.as_str().map(str::to_owned).or(value.as_f64().map(|it| it.to_string()));
        let number = |text: &str, path: &str, example: &str| {
            let number = text.trim().parse().ok().filter(|number: &f64| number.abs() < 1e9);
            number.ok_or_else(|| {
                ParseError::new(path, format!("`{text:.40}` is not an amount; write one such as {example}"))
            })
        };
        let adjustment = |text: &str| number(text, "spec.priceAdjustment", "-0.05 or -15%");
        self.repricing = match (text(&self.spec.price), text(&self.spec.price_adjustment)) {
            (Some(_), Some(_)) => return Err(ParseError::new("spec.price", "give this or priceAdjustment, not both")),
            (Some(price), None) => Some(Repricing::To(number(&price, "spec.price", "0.096")?)),
            (None, Some(change)) => Some(match change.strip_suffix('%') {
                Some(percent) => Repricing::ByPercent(adjustment(percent)?),
                None => Repricing::By(adjustment(&change)?),
            }),
            (None, None) => None,
        };
        check_each("spec.requirements", &self.spec.requirements, RequirementSpec::check)
    }
}
