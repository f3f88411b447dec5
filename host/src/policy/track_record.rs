//! Which policies have served well, and which have failed. It is kept in the state, and so outlives a restart.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::kube::crds::rule_spec::RuleSpec;
use crate::sandbox;

/// More than one, because a policy can serve well for a while and only then fail.
const MOST_RECENT: usize = 3;
/// Beyond those, a component keeps its latest version, as new settings say nothing for the code that they run on.
const MOST_COMPONENTS: usize = 3;
const MOST_FAILED: usize = 8;

/// A component with its settings and rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Version {
    pub(super) digest: String,
    pub(super) source: String,
    pub(super) pull_secret: Option<String>,
    pub(super) settings: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) rules: Vec<RuleVersion>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct RuleVersion {
    pub(super) digest: String,
    pub(super) spec: RuleSpec,
}

impl Version {
    /// Whether it decides as `other` does, wherever each came from.
    pub(super) fn acts_as(&self, other: &Self) -> bool {
        self.conduct() == other.conduct()
    }

    fn conduct(&self) -> String {
        self.rules.iter().fold(format!("{} {}", self.digest, self.settings), |text, RuleVersion { digest, spec }| {
            format!("{text} {digest} {}", json!(RuleSpec { source: None, pull_secret: None, ..spec.clone() }))
        })
    }

    fn fingerprint(&self) -> String {
        sandbox::digest(self.conduct().as_bytes())
    }

    /// Of the policy and of each rule.
    pub(super) fn digests(&self) -> Vec<String> {
        [&self.digest].into_iter().chain(self.rules.iter().map(|rule| &rule.digest)).cloned().collect()
    }
}

/// Both lists have the newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct TrackRecord {
    pub(super) good: Vec<Version>,
    failed: Vec<Failure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Failure {
    fingerprint: String,
    cause: String,
}

impl TrackRecord {
    pub(super) fn served_well(&mut self, version: &Version) {
        self.good.retain(|other| !other.acts_as(version));
        self.good.insert(0, version.clone());
        while self.good.len() > MOST_RECENT
            && let Some(failed) = self.good.iter().rposition(|other| self.failure(other).is_some())
        {
            self.good.remove(failed);
        }
        let mut components = BTreeSet::new();
        let kept = std::mem::take(&mut self.good).into_iter().enumerate().filter(|(age, version)| {
            let is_latest_of_component = components.insert(version.digests());
            *age < MOST_RECENT || is_latest_of_component && components.len() <= MOST_COMPONENTS
        });
        self.good = kept.map(|(_, version)| version).collect();
    }

    pub(super) fn failed(&mut self, version: &Version, cause: &str) {
        self.clear_failure(version);
        self.failed.insert(0, Failure { fingerprint: version.fingerprint(), cause: cause.to_owned() });
        // A mark on a policy in `good` must outlast it, or the policy would pass for sound again.
        let good: Vec<String> = self.good.iter().map(Version::fingerprint).collect();
        if self.failed.len() > MOST_FAILED
            && let Some(oldest) = self.failed.iter().rposition(|failure| !good.contains(&failure.fingerprint))
        {
            self.failed.remove(oldest);
        }
    }

    pub(super) fn failure(&self, version: &Version) -> Option<&str> {
        if self.failed.is_empty() {
            return None;
        }
        let fingerprint = version.fingerprint();
        self.failed.iter().find(|failure| failure.fingerprint == fingerprint).map(|failure| failure.cause.as_str())
    }

    pub(super) fn clear_failure(&mut self, version: &Version) {
        let fingerprint = version.fingerprint();
        self.failed.retain(|failure| failure.fingerprint != fingerprint);
    }

    pub(super) fn clear_failures(&mut self) {
        self.failed.clear();
    }

    /// `version` with one rule as it was when it served well, for each such rule. So the others keep their changes.
    pub(super) fn with_one_rule_back(&self, version: &Version) -> Vec<Version> {
        let (targets, mut found) = (self.rollback_targets(), Vec::new());
        for earlier in targets.iter().flat_map(|target| &target.rules) {
            let mut mixed = version.clone();
            mixed.rules.iter_mut().filter(|it| it.spec.name == earlier.spec.name).for_each(|it| *it = earlier.clone());
            if !mixed.acts_as(version) && !found.contains(&mixed) {
                found.push(mixed);
            }
        }
        found
    }

    /// What to go back to, best first.
    pub(super) fn rollback_targets(&self) -> Vec<Version> {
        self.good.iter().filter(|version| self.failure(version).is_none()).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(digest: &str, settings: &str) -> Version {
        Version { digest: digest.to_owned(), settings: settings.to_owned(), ..Version::default() }
    }

    #[test]
    fn policies_that_fail_late_never_push_out_the_last_good_one() {
        let mut record = TrackRecord::default();
        record.served_well(&version("good", "{}"));
        for attempt in 0..20 {
            let broken = version(&attempt.to_string(), "{}");
            if attempt < 5 {
                record.served_well(&broken);
            }
            record.failed(&broken, "it trapped");
            assert_eq!(record.rollback_targets(), [version("good", "{}")]);
        }
        assert_eq!((record.good.len(), record.failed.len()), (MOST_RECENT, MOST_FAILED));
    }

    #[test]
    fn changes_of_settings_never_push_out_an_earlier_component() {
        let mut record = TrackRecord::default();
        for digest in ["a", "b", "c", "d"] {
            (0..10).for_each(|settings| record.served_well(&version(digest, &settings.to_string())));
        }
        let kept = [("d", "9"), ("d", "8"), ("d", "7"), ("c", "9"), ("b", "9")];
        assert_eq!(record.rollback_targets(), kept.map(|(digest, settings)| version(digest, settings)));
    }

    #[test]
    fn each_rule_can_go_back_alone() {
        let stack = |digests: [&str; 2]| {
            let rule = |(name, digest): (&str, &str)| RuleVersion {
                digest: digest.to_owned(),
                spec: RuleSpec { name: name.to_owned(), ..RuleSpec::default() },
            };
            Version { rules: ["a", "b"].into_iter().zip(digests).map(rule).collect(), ..Version::default() }
        };
        let mut record = TrackRecord::default();
        record.served_well(&stack(["a1", "b1"]));
        assert_eq!(record.with_one_rule_back(&stack(["a2", "b2"])), [stack(["a1", "b2"]), stack(["a2", "b1"])]);
    }

    #[test]
    fn the_record_of_the_first_release_opens() {
        let stored = serde_json::json!({
            "good": [
                {"digest": "new", "source": "/policy.wasm", "pullSecret": null, "settings": "{}"},
                {"digest": "old", "source": "", "pullSecret": null, "settings": "{}"},
            ],
            "failed": [{"fingerprint": sandbox::digest(b"new {}"), "cause": "it trapped"}],
        });
        let record: TrackRecord = serde_json::from_value(stored).unwrap();
        assert_eq!(record.rollback_targets(), [version("old", "{}")]);
    }

    #[test]
    fn a_failure_belongs_to_the_component_with_its_settings() {
        let mut record = TrackRecord::default();
        record.failed(&version("one", r#"{"a":1}"#), "it trapped");
        assert_eq!(record.failure(&version("one", r#"{"a":1}"#)), Some("it trapped"));
        assert_eq!(record.failure(&version("one", "{}")), None);
    }
}
