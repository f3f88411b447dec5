//! The `Ready` condition of a Policy or a Pool.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const READY: &str = "Ready";

/// A condition, as everywhere in Kubernetes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Condition {
    /// `Ready`.
    #[serde(rename = "type")]
    type_: String,
    /// `True`, `False` or `Unknown`.
    status: String,
    /// A word for why.
    pub(crate) reason: String,
    /// A sentence for why.
    message: String,
    /// The generation of the spec that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    observed_generation: Option<i64>,
    /// When its status last changed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    last_transition_time: Timestamp,
}

impl Condition {
    /// It keeps the time of the `former` one unless the status changes.
    pub(crate) fn ready(status: &str, reason: &str, message: &str, generation: Option<i64>, former: &[Self]) -> Self {
        let unchanged = former.iter().find(|former| former.type_ == READY && former.status == status);
        Self {
            type_: READY.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            observed_generation: generation,
            last_transition_time: unchanged.map_or_else(whole_second, |former| former.last_transition_time),
        }
    }
}

fn whole_second() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
