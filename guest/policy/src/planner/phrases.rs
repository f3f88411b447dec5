//! Small pieces of the sentences that the planner writes.

use bayplan_contract::{format_amount, keys};

/// `3 pods`, `1 pod`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `1.5 cpu`, `2 ebs.csi.aws.com volumes`.
pub(super) fn quantity(resource: &str, amount: i64) -> String {
    match resource.strip_prefix(keys::ATTACHABLE_VOLUMES) {
        Some(driver) => counted(usize::try_from(amount).unwrap_or(usize::MAX), &format!("{driver} volume")),
        None => format!("{} {resource}", format_amount(resource, amount)),
    }
}
