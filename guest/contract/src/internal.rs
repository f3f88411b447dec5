//! What Bayplan's own crates share, and policies have no need of. It may change in any release.

use crate::words::owner;

/// The label that names a Karpenter NodePool. A pool that is made from one is also known by it.
pub const KARPENTER_POOL: &str = "karpenter.sh/nodepool";
/// The labels that hold the three parts of a slice's name on its hosts, since it is too long for one.
pub const SLICE_LABELS: [&str; 3] =
    ["bayplan.dev/slice-namespace", "bayplan.dev/slice-jobset", "bayplan.dev/slice-job-key"];

/// Whether a resource is a GPU, a TPU or their like.
pub fn is_accelerator(resource: &str) -> bool {
    resource.ends_with("/gpu") || matches!(resource, crate::keys::TPU | "aws.amazon.com/neuron" | "habana.ai/gaudi")
}

/// Whether a `slice.owner` says that the JobSet no longer runs, so that the slice's pods have nothing to lose.
pub fn is_job_over(owner: &str) -> bool {
    matches!(owner, owner::ENDED | owner::GONE | owner::SUSPENDED)
}
