//! Numbers and names as people write them.

pub(super) const HOURS_A_MONTH: f64 = 730.0;

/// `1 pod`, `1,200 pods`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// A whole number with commas between its thousands.
pub(super) fn grouped(number: impl ToString) -> String {
    let mut digits = number.to_string();
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

fn dollars(amount: f64, decimals: usize) -> String {
    let text = format!("{:.decimals$}", amount.abs());
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    format!("{}${}{fraction}", if amount < 0.0 { "-" } else { "" }, grouped(whole))
}

/// A price an hour.
pub(super) fn hourly(price: f64) -> String {
    dollars(price, if price.abs() < 10.0 { 4 } else { 2 })
}

/// A bill, with more decimals when it is only cents.
pub(super) fn total(cost: f64) -> String {
    dollars(cost, if cost.abs() < 0.1 { 4 } else { 2 })
}

/// Milliseconds as a Timeline spells them: `0`, `1.5s`, `1h30m`, `24h`, `2d12h`.
pub(crate) fn span(milliseconds: i64) -> String {
    const DAY: i64 = 86_400_000;
    let (mut text, mut rest) = (String::new(), milliseconds);
    for (unit, size) in [("d", DAY), ("h", 3_600_000), ("m", 60_000)] {
        if rest >= size && (size < DAY || rest > DAY) {
            text += &format!("{}{unit}", rest / size);
            rest %= size;
        }
    }
    match rest {
        0 if text.is_empty() => "0".to_owned(),
        0 => text,
        _ => format!("{text}{}s", rest as f64 / 1000.0),
    }
}

/// What a price an hour comes to in a month.
pub(super) fn monthly(price: f64) -> String {
    dollars(price * HOURS_A_MONTH, 0)
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// The first few names, and how many more there are.
pub(crate) fn some_of(names: &[&str], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), grouped(rest.len())),
        _ => names.join(", "),
    }
}

/// A pod's name without the indexes and random parts that its controller added.
pub(crate) fn workload_of(pod: &str) -> &str {
    /// Kubernetes leaves vowels and look-alikes out of the names that it makes up.
    const RANDOM: &str = "bcdfghjklmnpqrstvwxz2456789";
    let mut name = pod;
    for lengths in [5..=5, 6..=10] {
        let Some((stem, last)) = name.rsplit_once('-').filter(|(stem, _)| !stem.ends_with('/')) else { break };
        if last.bytes().all(|byte| byte.is_ascii_digit()) {
            return stem;
        }
        if !lengths.contains(&last.len()) || !last.chars().all(|letter| RANDOM.contains(letter)) {
            break;
        }
        name = stem;
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_has_commas_and_keeps_small_prices_apart() {
        assert_eq!([hourly(0.0765), hourly(7221.284), hourly(-1.5)], ["$0.0765", "$7,221.28", "-$1.5000"]);
        assert_eq!([monthly(0.1), monthly(7221.28)], ["$73", "$5,271,534"]);
        assert_eq!([count(1, "pod"), count(150_000, "pod")], ["1 pod", "150,000 pods"]);
    }

    #[test]
    fn a_span_leaves_out_empty_units() {
        let spans = [0, 1500, 5_400_000, 3_605_000, 86_400_000, 216_000_000].map(span);
        assert_eq!(spans, ["0", "1.5s", "1h30m", "1h5s", "24h", "2d12h"]);
    }

    #[test]
    fn a_workload_is_told_from_its_pods_name() {
        for (pod, workload) in [
            ("shop/web-12", "shop/web"),
            ("shop/cart-db-6bdfb749d-pkth7", "shop/cart-db"),
            ("kube-system/kube-proxy-x7k2p", "kube-system/kube-proxy"),
            ("shop/svc-7-3", "shop/svc-7"),
            ("shop/debug-shell", "shop/debug-shell"),
        ] {
            assert_eq!(workload_of(pod), workload);
        }
    }
}
