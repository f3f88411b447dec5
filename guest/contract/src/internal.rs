//! What Bayplan's own crates share, and policies have no need of. It may change in any release.

use crate::words::owner;
use crate::{Resources, add_resources, amount, keys};

/// The label that names a Karpenter NodePool. A pool that is made from one is also known by it.
pub const KARPENTER_POOL: &str = "karpenter.sh/nodepool";
/// Its value on the nodes that Karpenter launches for us. No NodePool has that name, so none disrupts them.
pub const ABSENT_NODE_POOL: &str = "bayplan.dev";
/// The labels that hold the three parts of a slice's name on its hosts, since it is too long for one.
pub const SLICE_LABELS: [&str; 3] =
    ["bayplan.dev/slice-namespace", "bayplan.dev/slice-jobset", "bayplan.dev/slice-job-key"];

/// Whether a resource is a GPU, a TPU or their like.
pub fn is_accelerator(resource: &str) -> bool {
    resource.ends_with("/gpu")
        || resource.starts_with(keys::DEVICES)
        || matches!(resource, keys::TPU | "aws.amazon.com/neuron" | "habana.ai/gaudi")
}

/// What a kubelet reports as it registers. Devices come later, from their plugins.
pub const KUBELET_RESOURCES: [&str; 4] = [keys::CPU, keys::EPHEMERAL_STORAGE, keys::MEMORY, keys::PODS];

/// Whether a node offers an accelerator in parts, under another name, and so may never report a whole one.
pub fn is_divided(resources: &[(String, i64)], accelerator: &str) -> bool {
    let Some(vendor) = accelerator.strip_suffix("gpu") else { return false };
    let is_part = |name: &str| name.starts_with("mig-") || name.starts_with("gpu.shared");
    resources.iter().any(|(name, count)| *count > 0 && name.strip_prefix(vendor).is_some_and(is_part))
}

/// Whether a pod of this priority may be left without a node, and its room be counted on by pods that preempt.
pub fn is_expendable(priority: i32) -> bool {
    priority < -10
}

/// A size to sort by: millicores, with 4 GiB counted as a core.
pub fn bulk(requests: &[(String, i64)]) -> i64 {
    amount(requests, keys::CPU).saturating_add(amount(requests, keys::MEMORY) >> 22)
}

/// Sets one amount of a sorted list.
pub fn set_amount(resources: &mut Resources, name: &str, amount: i64) {
    match resources.binary_search_by(|(listed, _)| listed.as_str().cmp(name)) {
        Ok(index) => resources[index].1 = amount,
        Err(index) => resources.insert(index, (name.to_owned(), amount)),
    }
}

/// Whether a `slice.owner` says that the JobSet no longer runs, so that the slice's pods have nothing to lose.
pub fn is_job_over(owner: &str) -> bool {
    matches!(owner, owner::ENDED | owner::GONE | owner::SUSPENDED)
}

/// What one node of this capacity counts against its pool's limit of this name.
pub fn counts_against(capacity: &[(String, i64)], limit: &str) -> i64 {
    if limit == keys::NODES { 1 } else { amount(capacity, limit) }
}

/// Adds `times` nodes of this capacity to what a pool uses of its limits.
pub fn count_node(used: &mut Resources, capacity: &[(String, i64)], times: i64) {
    add_resources(used, capacity, times);
    add_resources(used, &[(keys::NODES.to_owned(), 1)], times);
}

/// The first of a pool's limits that one more node of this capacity would pass, with the total and the limit.
pub fn exceeded_limit<'a>(
    limits: &'a [(String, i64)],
    used: &[(String, i64)],
    capacity: &[(String, i64)],
) -> Option<(&'a str, i64, i64)> {
    limits.iter().find_map(|(name, limit)| {
        let added = counts_against(capacity, name);
        let total = amount(used, name).saturating_add(added);
        (added > 0 && total > *limit).then_some((name.as_str(), total, *limit))
    })
}
