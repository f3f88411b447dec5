//! Durations as Kubernetes objects write them, such as `30s` and `1h30m`.

use bayplan_contract::Duration;

const NANOSECONDS: [(&str, u128); 7] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

/// Parses a Go duration that is not negative into milliseconds, rounding up and saturating.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let nanoseconds = if text == "0" { Some(0) } else { sum_of_parts(text) };
    let nanoseconds = nanoseconds.ok_or_else(|| {
        format!("`{text:.40}` is not a duration; write one such as 30s, 10m or 1h30m (the largest unit is h)")
    })?;
    Ok(Duration::try_from(nanoseconds.div_ceil(1_000_000)).unwrap_or(Duration::MAX))
}

fn sum_of_parts(mut rest: &str) -> Option<u128> {
    let numeric = |each: char| each.is_ascii_digit() || each == '.';
    let value = |digits: &str| {
        digits.bytes().fold(0_u128, |value, digit| value.saturating_mul(10).saturating_add((digit - b'0').into()))
    };
    let mut total = 0_u128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|each| !numeric(each))?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let (_, size) = NANOSECONDS.iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return None;
        }
        let fraction = &fraction[..fraction.len().min(18)];
        let part = value(fraction) * size / 10_u128.pow(fraction.len() as u32);
        total = total.saturating_add(value(whole).saturating_mul(*size)).saturating_add(part);
        rest = tail;
        if rest.is_empty() {
            return Some(total);
        }
    }
}
