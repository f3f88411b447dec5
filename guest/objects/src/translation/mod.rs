//! Reads what the converter has no kind for, by writing it as a kind that it has.

mod versions;
mod workloads;

use serde_json::Value;

use crate::{Kind, Object, ParseError};

/// What an object of an unknown kind means for a plan.
#[derive(Debug)]
pub enum Translation {
    /// The workloads that its controller would make.
    Workloads(Vec<Object>),
    /// A workload has at least this many replicas.
    Floor(Floor),
    /// It may make pods, and which is not known.
    Unexpanded,
    /// Nothing.
    Nothing,
}

/// An autoscaler's minimum.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Floor {
    pub(crate) kind: Kind,
    pub(crate) key: String,
    pub(crate) replicas: u32,
}

/// For an object of which [`Kind::of`] knows nothing.
pub fn translate(api_version: &str, kind: &str, object: &Value) -> Result<Translation, ParseError> {
    workloads::translate(api_version.rsplit_once('/').map_or("", |(group, _)| group), kind, object)
}
