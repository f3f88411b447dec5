//! Arithmetic on resource lists.

use crate::{Resources, keys};

fn find(resources: &[(String, i64)], name: &str) -> Option<i64> {
    resources.iter().find(|(listed, _)| listed == name).map(|(_, amount)| *amount)
}

/// How much of `name` a list holds; zero if it is not listed.
pub fn amount(resources: &[(String, i64)], name: &str) -> i64 {
    find(resources, name).unwrap_or(0)
}

/// How much of `name` a node with this allocatable offers. An attach limit that is not listed is no limit.
pub fn offered(allocatable: &[(String, i64)], name: &str) -> i64 {
    find(allocatable, name).unwrap_or_else(|| if name.starts_with(keys::ATTACHABLE_VOLUMES) { i64::MAX } else { 0 })
}

/// Adds `times` copies of `more` to `total`, saturating. A negative `times` subtracts.
pub fn add_resources(total: &mut Resources, more: &[(String, i64)], times: i64) {
    for (name, each) in more {
        let added = each.saturating_mul(times);
        match total.binary_search_by(|(listed, _)| listed.cmp(name)) {
            Ok(index) => total[index].1 = total[index].1.saturating_add(added),
            Err(index) => total.insert(index, (name.clone(), added)),
        }
    }
}

/// The first resource of which `needed` asks more than `allocatable` offers: its name, need and offer.
#[doc(hidden)]
pub fn shortfall<'a>(needed: &'a [(String, i64)], allocatable: &[(String, i64)]) -> Option<(&'a str, i64, i64)> {
    needed
        .iter()
        .map(|(name, need)| (name.as_str(), *need, offered(allocatable, name)))
        .find(|(_, need, offer)| *need > 0 && need > offer)
}

/// An amount as people write it: `1.5` for 1500 millicores, `512Mi`, `7.4Gi`.
pub fn format_amount(name: &str, amount: i64) -> String {
    let decimal = |thousandths: i128| {
        let (sign, size) = (if thousandths < 0 { "-" } else { "" }, thousandths.abs());
        let text = format!("{sign}{}.{:03}", size / 1000, size % 1000);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    if name == keys::CPU {
        return decimal(amount.into());
    }
    let in_bytes = name == keys::MEMORY || name == keys::EPHEMERAL_STORAGE || name.starts_with("hugepages-");
    let units = [("Ti", 1_i128 << 40), ("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10)];
    match units.into_iter().find(|(_, size)| in_bytes && i128::from(amount).abs() >= *size) {
        Some((unit, size)) => format!("{}{unit}", decimal(i128::from(amount) * 100 / size * 10)),
        None => amount.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_read_as_people_write_them() {
        assert_eq!(format_amount("cpu", 15_900), "15.9");
        assert_eq!(format_amount("cpu", 10_000), "10");
        assert_eq!(format_amount("cpu", 0), "0");
        assert_eq!(format_amount("memory", 512 << 20), "512Mi");
        assert_eq!(format_amount("memory", 1536 << 20), "1.5Gi");
        assert_eq!(format_amount("nvidia.com/gpu", 2048), "2048");
    }

    #[test]
    fn only_attach_limits_are_unlimited_when_unlisted() {
        let volumes = vec![("attachable-volumes/ebs".to_owned(), 30)];
        assert_eq!(shortfall(&volumes, &[]), None);
        assert_eq!(
            shortfall(&volumes, &[("attachable-volumes/ebs".into(), 25)]),
            Some(("attachable-volumes/ebs", 30, 25))
        );
        assert_eq!(shortfall(&[("nvidia.com/gpu".into(), 1)], &[]), Some(("nvidia.com/gpu", 1, 0)));
    }
}
