//! Durations as Kubernetes objects write them, such as `30s` and `1h30m`.

use bayplan_contract::Duration;
use go_duration::{GoDuration, GoDurationParseError};

/// Parses a Go duration that is not negative into milliseconds, rounding up and saturating.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(GoDuration(nanoseconds @ 0..)) => Ok(nanoseconds.unsigned_abs().div_ceil(1_000_000).cast_signed()),
        // The CRDs admit these two: no unit after a zero, and more than the 292 years that Go can count.
        Err(GoDurationParseError::MissingUnit) if text == "0" => Ok(0),
        Err(GoDurationParseError::InvalidDuration) if is_whole(text) => Ok(Duration::MAX),
        _ => {
            Err(format!("`{text:.40}` is not a duration; write one such as 30s, 10m or 1h30m (the largest unit is h)"))
        }
    }
}

fn is_whole(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit()) && text.chars().all(|each| "0123456789hms".contains(each))
}
