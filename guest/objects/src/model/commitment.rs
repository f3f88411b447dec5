//! Our Commitment kind.

use bayplan_contract::{InstanceType, keys, lookup};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::View;
use super::own_kind::OwnObject;
use super::pool::{RequirementSpec, check_each};
use crate::{Kind, Meta, ParseError, aliases};

/// A Commitment.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "OwnObject<CommitmentSpec>")]
pub struct Commitment {
    pub(crate) meta: Meta,
    pub(crate) spec: CommitmentSpec,
}

/// Spending on on-demand nodes that is paid for whether or not it is used, such as a savings plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommitmentSpec {
    /// How much of those nodes' price an hour is paid for, at the catalog's prices.
    #[schemars(range(min = 0))]
    pub(crate) hourly_cost: f64,
    /// What the labels of an instance type must meet for it to be covered. With none, every type is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) requirements: Vec<RequirementSpec>,
}

impl From<OwnObject<CommitmentSpec>> for Commitment {
    fn from(own: OwnObject<CommitmentSpec>) -> Self {
        Self { meta: own.metadata, spec: own.spec }
    }
}

impl Commitment {
    pub(crate) fn covers(&self, listed: &InstanceType) -> bool {
        let mut requirements = self.spec.requirements.iter().map(RequirementSpec::requirement);
        requirements.all(|requirement| requirement.admits(lookup(&listed.labels, &requirement.key)))
    }
}

impl View for Commitment {
    fn meta_mut(&mut self) -> &mut Meta {
        &mut self.meta
    }

    fn finish(&mut self, _kind: Kind) -> Result<(), ParseError> {
        if !(self.spec.hourly_cost > 0.0 && self.spec.hourly_cost < 1e9) {
            return Err(ParseError::new("spec.hourlyCost", "it must be above 0 and under a billion"));
        }
        check_each("spec.requirements", &self.spec.requirements, |requirement| {
            if [keys::ZONE, keys::CAPACITY_TYPE, keys::POOL].contains(&&*aliases::canonical(&requirement.key)) {
                return Err(ParseError::new(
                    "key",
                    "it must be a label of instance types; a commitment covers their on-demand nodes in every zone and pool",
                ));
            }
            requirement.check()
        })
    }
}
