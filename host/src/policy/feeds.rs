//! Keeps the data of a policy's rules fresh. New data is no new policy: it is tried, and then taken.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use super::source::parse_data;
use super::{Loader, Pass, Serving};
use crate::blocking::unblock;
use crate::kube::crds::policy::RuleStatus;
use crate::sandbox::Rule;

const INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Feeds {
    /// The id of the policy that the rest is about, and when its data was last read.
    read: Option<(u64, Instant)>,
    /// By rule: what it was last offered.
    offered: BTreeMap<String, Vec<u8>>,
    /// By rule: why its data is stale.
    errors: BTreeMap<String, String>,
}

impl From<&Rule> for RuleStatus {
    fn from(rule: &Rule) -> Self {
        Self { name: rule.name.clone(), digest: rule.digest.clone(), data_error: None }
    }
}

impl Feeds {
    pub(super) fn report(&self, serving: &Serving) -> Vec<RuleStatus> {
        let status = |rule: &Rule| RuleStatus { data_error: self.errors.get(&rule.name).cloned(), ..rule.into() };
        serving.policy.rules().iter().map(status).collect()
    }

    /// Returns a sentence on each fault that is new. The data that a rule had then stays.
    pub(super) async fn refresh(&mut self, loader: &Loader, serving: &Serving, latest: Option<Pass>) -> Vec<String> {
        match self.read {
            Some((id, at)) if id == serving.reference.id && at.elapsed() < INTERVAL => return Vec::new(),
            Some((id, _)) if id == serving.reference.id => {}
            _ => *self = Self::default(),
        }
        self.read = Some((serving.reference.id, Instant::now()));
        let mut news = Vec::new();
        for (spec, rule) in serving.rules.iter().zip(serving.policy.rules()) {
            let Some(source) = &spec.data else { continue };
            let read = loader.read_data(source).await;
            if read.as_ref().is_ok_and(|bytes| self.offered.get(&rule.name) == Some(bytes)) {
                continue;
            }
            self.offered.remove(&rule.name);
            self.offered.extend(read.iter().map(|bytes| (rule.name.clone(), bytes.clone())));
            let (own, latest) = (rule.clone(), latest.clone());
            let taken: Result<()> = unblock(move || {
                let json = parse_data(&read?)?;
                latest.iter().try_for_each(|pass| own.try_data(json.clone(), pass.now(), pass.snapshot()))?;
                own.set_data(json);
                Ok(())
            })
            .await;
            let earlier = self.errors.remove(&rule.name);
            if let Err(error) = taken {
                let error = crate::output::clip(&format!("{error:#}"), super::status::LONGEST_ERROR);
                let is_new = earlier.as_ref() != Some(&error);
                news.extend(is_new.then(|| format!("the rule {} keeps the data that it had: {error}", rule.name)));
                self.errors.insert(rule.name.clone(), error);
            }
        }
        news
    }
}
