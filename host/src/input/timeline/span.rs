//! Lengths of simulated time.

use bayplan_contract::Duration;
use bayplan_objects::parse_duration;

const MOST_DAYS: Duration = 366;
const DAY: Duration = 24 * 3_600_000;

/// Parses a Kubernetes duration that may start with days, such as `1d12h`, into milliseconds.
pub(crate) fn parse_span(text: &str) -> Result<Duration, String> {
    let span = match text.split_once('d') {
        Some((days, rest)) => with_days(days, rest),
        None => parse_duration(text).ok(),
    };
    match span {
        Some(span) if span <= MOST_DAYS * DAY => Ok(span),
        Some(_) => Err(format!("`{text:.40}` is past the limit of {MOST_DAYS}d")),
        None => Err(format!("`{text:.40}` is not a duration; write one such as 30s, 10m, 1h30m or 2d")),
    }
}

fn with_days(days: &str, rest: &str) -> Option<Duration> {
    let is_number = !days.contains(char::is_alphabetic);
    let as_hours = parse_duration(&format!("{days}h")).ok().filter(|_| is_number)?;
    let rest = if rest.is_empty() { 0 } else { parse_duration(rest).ok()? };
    Some(as_hours.saturating_mul(24).saturating_add(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_may_lead_a_duration() {
        for (text, hours) in [("0", 0), ("24h", 24), ("1d", 24), ("1.5d", 36), ("2d90m30m", 50), ("366d", 8784)] {
            assert_eq!(parse_span(text), Ok(hours * 3_600_000), "{text}");
        }
        for text in ["", "d", "5", "-1d", "1h1d", "1d1d", "1day", "1d 2h", "1w", "09:30"] {
            assert!(parse_span(text).unwrap_err().contains("not a duration"), "{text}");
        }
        for text in ["367d", "366d1s", "99999999999999999999999d"] {
            assert!(parse_span(text).unwrap_err().contains("limit of 366d"), "{text}");
        }
    }
}
