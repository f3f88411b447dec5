//! Pauses: one key of the state each, `pause.ACTION` for the cluster and `pause.ACTION.POOL` for a pool.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::stored::Data;

/// What can be paused.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Buying nodes.
    Launches,
    /// Giving nodes back.
    Removals,
}

impl Action {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Launches, Self::Removals];

    /// Its name in keys and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Launches => "launches",
            Self::Removals => "removals",
        }
    }
}

/// An operator's order to stop.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Pause {
    /// What is stopped.
    pub action: Action,
    /// None for the whole cluster.
    pub pool: Option<String>,
    /// When and why.
    #[serde(flatten)]
    pub terms: Terms,
}

/// The value of a pause's key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// When it was ordered.
    pub since: Option<Timestamp>,
    /// When it ends by itself.
    pub until: Option<Timestamp>,
    /// The operator's note.
    pub reason: Option<String>,
}

impl Pause {
    /// Its key in the state.
    pub fn key(&self) -> String {
        match &self.pool {
            Some(pool) => format!("pause.{}.{pool}", self.action.as_str()),
            None => format!("pause.{}", self.action.as_str()),
        }
    }

    /// Whether it stops `action` in `pool`.
    pub fn covers(&self, action: Action, pool: &str) -> bool {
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

/// The pauses of the state that have not run out.
pub fn in_force(data: &Data, now: Timestamp) -> Vec<Pause> {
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
