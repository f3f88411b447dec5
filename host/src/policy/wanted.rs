//! What policy is asked for, and when it is time to load it again.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use super::source::{PolicyArgs, Source, read_rules};
use crate::kube::crds::policy::Policy;
use crate::kube::crds::rule_spec::RuleSpec;

const LOOK_INTERVAL: Duration = Duration::from_millis(500);
/// A change must stand this long, so that a file is not read while it is being written.
const SETTLE_TIME: Duration = Duration::from_millis(250);
const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

/// Everything whose change calls for a new load.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Wanted {
    pub(super) source: String,
    pub(super) pull_secret: Option<String>,
    /// None for those of `--settings`.
    pub(super) settings: Option<String>,
    /// None for those of `--rules`.
    pub(super) rules: Option<Vec<RuleSpec>>,
    /// The UID and generation of the Policy object that asks for it.
    object: (Option<String>, Option<i64>),
    files: Vec<Option<Stamp>>,
    reloads: u64,
}

impl Wanted {
    pub(super) fn new(object: Option<&Policy>, flags: &PolicyArgs, reloads: u64) -> Self {
        let mut wanted = Self { reloads, ..Self::default() };
        let rules = if let Some(Policy { metadata, spec, .. }) = object {
            wanted.source.clone_from(&spec.source);
            wanted.pull_secret.clone_from(&spec.pull_secret);
            wanted.settings = Some(serde_json::json!(spec.settings).to_string());
            wanted.object = (metadata.uid.clone(), metadata.generation);
            wanted.rules.insert(spec.rules.clone()).clone()
        } else {
            wanted.source = flags.policy.to_string();
            wanted.files.extend([&flags.settings, &flags.rules].map(|path| path.as_deref().and_then(Stamp::of)));
            // A pipe can be read only once, and that is left to the load.
            flags
                .rules
                .as_deref()
                .filter(|path| path.is_file())
                .and_then(|path| read_rules(path).ok())
                .unwrap_or_default()
        };
        for source in [&wanted.source].into_iter().chain(rules.iter().flat_map(|rule| &rule.source)) {
            if let Ok(Source::File(path)) = source.parse() {
                wanted.files.push(Stamp::of(&path));
            }
        }
        wanted
    }
}

/// Tells one version of a file from the next.
///
/// Files are polled: notifications miss a link that is swapped further up the path, and network file systems.
#[derive(Clone, Debug, PartialEq)]
struct Stamp {
    target: PathBuf,
    length: u64,
    modified: Option<SystemTime>,
    /// Shows a replacement that kept the length and the modification time, as `cp -p` can.
    #[cfg(unix)]
    changed: (u64, i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let target = path.canonicalize().ok()?;
        let file = target.metadata().ok().filter(|file| file.is_file())?;
        Some(Self {
            target,
            length: file.len(),
            modified: file.modified().ok(),
            #[cfg(unix)]
            changed: (file.ino(), file.ctime(), file.ctime_nsec()),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Occasion {
    First,
    /// Somebody changed something, or sent SIGHUP.
    Change,
    Retry,
}

/// Decides when to load.
#[derive(Default)]
pub(super) struct LoadSchedule {
    tried: Option<Wanted>,
    settling: Option<(Wanted, Instant)>,
    retry_at: Option<Instant>,
    retries: u32,
}

impl LoadSchedule {
    pub(super) fn due(&mut self, wanted: &Wanted) -> Option<Occasion> {
        let now = Instant::now();
        let settling = self.settling.take().filter(|(settling, _)| settling == wanted);
        let occasion = match &self.tried {
            None => Occasion::First,
            Some(tried) if tried == wanted => self.retry_at.filter(|time| *time <= now).map(|_| Occasion::Retry)?,
            Some(_) if settling.as_ref().is_some_and(|(_, since)| now >= *since + SETTLE_TIME) => Occasion::Change,
            Some(_) => {
                self.settling = settling.or_else(|| Some((wanted.clone(), now)));
                return None;
            }
        };
        if occasion == Occasion::Change {
            self.retries = 0;
        }
        (self.tried, self.retry_at) = (Some(wanted.clone()), None);
        Some(occasion)
    }

    pub(super) fn has_tried(&self, wanted: &Wanted) -> bool {
        self.tried.as_ref() == Some(wanted)
    }

    /// Asks for another try, later each time.
    pub(super) fn retry(&mut self) {
        if self.retry_at.is_none() {
            let wait = FIRST_RETRY.saturating_mul(2u32.saturating_pow(self.retries)).min(LONGEST_RETRY);
            (self.retry_at, self.retries) = (Some(Instant::now() + wait), self.retries.saturating_add(1));
        }
    }

    /// Makes the next failure a first one again.
    pub(super) fn reset_retries(&mut self) {
        self.retries = 0;
    }

    /// How long until it is worth looking again.
    pub(super) fn poll_interval(&self) -> Duration {
        if self.settling.is_some() { SETTLE_TIME } else { LOOK_INTERVAL }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    fn wanted(source: &str) -> Wanted {
        Wanted { source: source.to_owned(), ..Wanted::default() }
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_is_loaded_once_it_has_stood_for_a_moment() {
        let mut schedule = LoadSchedule::default();
        assert_eq!(schedule.due(&wanted("old")), Some(Occasion::First));
        for (source, expected) in [("old", None), ("half", None), ("new", None), ("new", Some(Occasion::Change))] {
            advance(SETTLE_TIME).await;
            assert_eq!(schedule.due(&wanted(source)), expected, "{source}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn retries_back_off() {
        let mut schedule = LoadSchedule::default();
        schedule.due(&wanted("down"));
        for seconds in [5, 10, 20, 40, 80, 160, 300, 300] {
            schedule.retry();
            advance(Duration::from_secs(seconds - 1)).await;
            assert_eq!(schedule.due(&wanted("down")), None);
            advance(Duration::from_secs(1)).await;
            assert_eq!(schedule.due(&wanted("down")), Some(Occasion::Retry));
        }
    }
}
