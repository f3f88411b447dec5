//! Offline preparation.
use crate::{Cluster, Warning};
/// The most pods that workloads may expand to.
pub const MAX_EXPANDED_PODS: u64 = 1_000_000;
/// Why the input cannot be planned.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind} {key}: {field}: the workloads come to more than {MAX_EXPANDED_PODS} pods, which is the limit")]
pub struct PrepareError {
    /// The kind of the workload at fault.
    pub kind: crate::Kind,
    /// Its key.
    pub key: String,
    /// The field that gives its size.
    pub field: &'static str,
}
impl Cluster {
    /// Does to manifests what a cluster would.
    pub fn prepare(&mut self) -> Result<Vec<Warning>, PrepareError> {
        Ok(Vec::new())
    }
}
