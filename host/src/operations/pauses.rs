//! Pauses: one key of the state each, `pause.ACTION` for the cluster and `pause.ACTION.POOL` for a pool.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::state::Data;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    Launches,
    Removals,
}

impl Action {
    pub(crate) const ALL: [Self; 2] = [Self::Launches, Self::Removals];

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Launches => "launches",
            Self::Removals => "removals",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Pause {
    pub(crate) action: Action,
    /// None for the whole cluster.
    pub(crate) pool: Option<String>,
    #[serde(flatten)]
    pub(crate) terms: Terms,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Terms {
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
    pub(crate) reason: Option<String>,
}

impl Pause {
    pub(crate) fn key(&self) -> String {
        match &self.pool {
            Some(pool) => format!("pause.{}.{pool}", self.action.as_str()),
            None => format!("pause.{}", self.action.as_str()),
        }
    }

    pub(super) fn covers(&self, action: Action, pool: &str) -> bool {
        self.action == action && self.pool.as_deref().is_none_or(|paused| paused == pool)
    }

    fn parse(key: &str, value: &str) -> Option<Self> {
        let rest = key.strip_prefix("pause.")?;
        let (action, pool) = rest.split_once('.').map_or((rest, None), |(action, pool)| (action, Some(pool)));
        let action = Action::ALL.into_iter().find(|each| each.as_str() == action)?;
        // Whoever wrote the key meant to pause, whatever has become of its value.
        Some(Self { action, pool: pool.map(str::to_owned), terms: serde_json::from_str(value).unwrap_or_default() })
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.pool {
            Some(pool) => write!(out, "{} in pool {pool}", self.action.as_str())?,
            None => write!(out, "{} in the whole cluster", self.action.as_str())?,
        }
        if let Some(until) = self.terms.until {
            write!(out, ", until {until:.0}")?;
        }
        self.terms.reason.as_ref().map_or(Ok(()), |reason| write!(out, ": {reason}"))
    }
}

pub(crate) fn in_force(data: &Data, now: Timestamp) -> Vec<Pause> {
    let pauses = data.iter().filter_map(|(key, value)| Pause::parse(key, value));
    pauses.filter(|pause| pause.terms.until.is_none_or(|until| now < until)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pauses(key: &str, value: &str, now: &str) -> Vec<Pause> {
        in_force(&[(key.to_owned(), value.to_owned())].into(), now.parse().unwrap())
    }

    #[test]
    fn a_pause_covers_its_action_and_its_pool_only() {
        let found = pauses("pause.launches.gpu.large", "{}", "2026-01-01T00:00:00Z");
        assert_eq!(found[0].key(), "pause.launches.gpu.large");
        assert!(found[0].covers(Action::Launches, "gpu.large"));
        assert!(!found[0].covers(Action::Launches, "gpu"));
        assert!(!found[0].covers(Action::Removals, "gpu.large"));
    }

    #[test]
    fn a_pause_expires() {
        let value = r#"{"until": "2026-01-01T01:00:00Z"}"#;
        assert_eq!(pauses("pause.removals", value, "2026-01-01T00:59:59Z").len(), 1);
        assert_eq!(pauses("pause.removals", value, "2026-01-01T01:00:00Z").len(), 0);
    }

    #[test]
    fn a_damaged_pause_still_pauses() {
        assert!(pauses("pause.launches", "yes", "2026-01-01T00:00:00Z")[0].covers(Action::Launches, "any"));
    }
}
