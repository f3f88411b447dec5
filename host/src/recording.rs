//! Passes kept on disk, to be replayed.
//!
//! A recording is one JSON object. Its key `bayplanRecording` gives the format's version.
//! The context, snapshot and decisions are the contract's records, which never change once released.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use bayplan_contract::{Context, Decisions, Snapshot, details, lookup, rulings, set_pair};
use bayplan_pass::{Outcome, PlanInput, PodReason};
use bayplan_reconcile::PolicyRef;
use serde::{Deserialize, Serialize};

use crate::output;
use crate::policy::source::Loaded;
use crate::sandbox;

const VERSION: u64 = 1;
/// The keys of a recording that set it apart from other JSON, and those that any tool's file might start with.
const TELLING_KEYS: [&str; 5] =
    ["\"bayplanRecording\"", "\"snapshot\"", "\"podNames\"", "\"setAside\"", "\"decisions\""];
const COMMON_KEYS: [&str; 2] = ["\"digest\"", "\"context\""];
/// The most that a recorder's files may add up to. The newest is kept whatever its size.
const MAX_TOTAL_BYTES: u64 = 1 << 30;

/// One pass: what the policy was asked, and what it answered.
#[derive(Clone, Debug)]
pub(crate) struct Recording {
    pub(crate) plan_input: PlanInput,
    /// Of the policy that decided.
    digest: String,
    /// The keys by which that policy had pods grouped. The first release did not record them.
    group_by: Vec<String>,
    /// Before the guard.
    decisions: Decisions,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    bayplan_recording: u64,
    digest: Cow<'a, str>,
    context: Cow<'a, Context>,
    snapshot: Cow<'a, Snapshot>,
    pod_names: Cow<'a, [String]>,
    set_aside: Cow<'a, [PodReason]>,
    decisions: Cow<'a, Decisions>,
    #[serde(default)]
    group_by: Cow<'a, [String]>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    bayplan_recording: u64,
}

impl Recording {
    /// Whether a file that starts with `head` is a recording. A tool may have put its keys in another order.
    pub(crate) fn is_announced_by(head: &[u8]) -> bool {
        let text = decode(head);
        let Some(body) = text.trim_start().strip_prefix('{') else { return false };
        TELLING_KEYS.iter().chain(&COMMON_KEYS).any(|key| body.trim_start().starts_with(key))
            && TELLING_KEYS.iter().any(|key| body.contains(key))
    }

    pub(crate) fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let text = decode(bytes);
        let version = serde_json::from_str::<Header>(&text).context("the recording is damaged")?.bayplan_recording;
        ensure!(version == VERSION, "the recording has format version {version}, and this bayplan reads {VERSION}");
        let document: Document<'_> = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text))
            .context("the recording is damaged")?;
        let plan_input = PlanInput {
            context: document.context.into_owned(),
            snapshot: document.snapshot.into_owned(),
            pod_names: document.pod_names.into_owned(),
            set_aside: document.set_aside.into_owned(),
        };
        check_indexes(&plan_input).context("the recording is damaged")?;
        let (digest, group_by) = (document.digest.into_owned(), document.group_by.into_owned());
        Ok(Self { plan_input, digest, group_by, decisions: document.decisions.into_owned() })
    }

    /// The recorded input. It has the recorded settings, and what rules then ruled, unless the user gave others.
    pub(crate) fn scene_with(&self, loaded: &Loaded, settings_given: bool) -> PlanInput {
        let mut plan_input = self.plan_input.clone();
        if settings_given {
            plan_input.context.settings.clone_from(&loaded.settings);
        }
        if let Some(ruled) = lookup(&self.decisions.extensions, rulings::KEY).filter(|_| !loaded.has_rule_list) {
            set_pair(&mut plan_input.context.extensions, rulings::KEY, ruled);
        }
        plan_input
    }

    /// Says so if the policy or its rules read something that the recording may have lost.
    pub(crate) fn blind_spot(&self, loaded: &Loaded) -> Option<String> {
        let is_author = loaded.policy.digest() == self.digest
            && loaded.settings == self.plan_input.context.settings
            && loaded.policy.rules().is_empty();
        let key = self.plan_input.snapshot.hides(&self.group_by, &loaded.needs.group_by).filter(|_| !is_author)?;
        let what = match (key, key.strip_prefix(details::NAMESPACE_LABEL)) {
            (details::OWNERS, _) => "pods' owners".to_owned(),
            (details::AGES, _) => "pods' ages".to_owned(),
            (_, Some(key)) => format!("the namespace label {key}"),
            _ => format!("the pod label {key}"),
        };
        Some(format!(
            "it reads {what}, which the recording was not made to keep; use a dump of the cluster, or a shadow"
        ))
    }

    /// Has the policy plan on [`Self::scene_with`], and tells the user how that compares with what was recorded.
    pub(crate) fn replay(&self, loaded: &Loaded, settings_given: bool) -> Result<(PlanInput, Outcome), sandbox::Error> {
        let (plan_input, policy) = (self.scene_with(loaded, settings_given), &loaded.policy);
        let outcome = bayplan_pass::decide(policy, &plan_input.context, &plan_input.snapshot)?;
        let (then, now) = (&self.decisions, &outcome.decisions);
        let same = then.moves == now.moves && then.unplaced == now.unplaced && then.ignored == now.ignored;
        let author = if policy.digest() == self.digest { "this policy" } else { &self.digest };
        let verb = if same { "are" } else { "differ from" };
        output::note(format_args!("the decisions {verb} those that {author} recorded"));
        if let Some(why) = self.blind_spot(loaded) {
            output::warn(format_args!("this may not be what the policy would decide: {why}"));
        }
        Ok((plan_input, outcome))
    }
}

/// UTF-8, unless a byte order mark says otherwise, as after PowerShell's `kubectl exec ... > FILE`.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// A snapshot that we build has no dangling index, and nothing downstream expects one.
fn check_indexes(PlanInput { snapshot, pod_names, .. }: &PlanInput) -> anyhow::Result<()> {
    fn within<'a>(indexes: impl IntoIterator<Item = &'a u32>, what: &str, count: usize) -> anyhow::Result<()> {
        match indexes.into_iter().find(|&&index| index as usize >= count) {
            Some(index) => bail!("it refers to {what} {index}, and has only {count}"),
            None => Ok(()),
        }
    }
    let Snapshot { pods, groups, daemon_sets, .. } = snapshot;
    ensure!(pod_names.len() == pods.len(), "it has {} pods and {} pod names", pods.len(), pod_names.len());
    within(pods.iter().map(|pod| &pod.group), "group", groups.len())?;
    within(pods.iter().flat_map(|pod| pod.node.iter().chain(&pod.nominated)), "node", snapshot.nodes.len())?;
    within(&snapshot.explain_pods, "pod", pods.len())?;
    within(groups.iter().flat_map(|group| &group.daemon_set), "DaemonSet", daemon_sets.len())?;
    within(groups.iter().flat_map(|group| &group.disruption_budgets), "budget", snapshot.disruption_budgets.len())?;
    let of_groups = groups.iter().map(|group| (&group.shape, &group.selected_by));
    let shapes = of_groups.chain(daemon_sets.iter().map(|daemon_set| (&daemon_set.shape, &daemon_set.selected_by)));
    let selectors =
        shapes.flat_map(|(shape, selected)| shape.topology.iter().map(|rule| &rule.selector).chain(selected));
    within(selectors, "selector", snapshot.selectors.len())
}

/// Keeps the latest passes in a folder as `pass-NUMBER.json`, and touches no other file there.
#[derive(Clone, Debug)]
pub(crate) struct Recorder {
    folder: PathBuf,
    keep: usize,
}

impl Recorder {
    /// Creates the folder, and fails now if it cannot be written.
    pub(crate) fn open(folder: impl Into<PathBuf>, keep: usize) -> anyhow::Result<Self> {
        let folder = folder.into();
        let probe = fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
        probe.with_context(|| format!("cannot record into {}", folder.display()))?;
        Ok(Self { folder, keep })
    }

    /// Writes one pass, and deletes the oldest that are over the bounds. Blocks.
    pub(crate) fn record(
        &self,
        plan_input: &PlanInput,
        policy: &PolicyRef,
        decisions: &Decisions,
    ) -> anyhow::Result<PathBuf> {
        let document = Document {
            bayplan_recording: VERSION,
            digest: Cow::Borrowed(&policy.digest),
            group_by: Cow::Borrowed(&policy.group_by),
            context: Cow::Borrowed(&plan_input.context),
            snapshot: Cow::Borrowed(&plan_input.snapshot),
            pod_names: Cow::Borrowed(&plan_input.pod_names),
            set_aside: Cow::Borrowed(&plan_input.set_aside),
            decisions: Cow::Borrowed(decisions),
        };
        self.add(&document).with_context(|| format!("cannot record into {}", self.folder.display()))
    }

    fn add(&self, document: &Document<'_>) -> anyhow::Result<PathBuf> {
        let earlier = self.newest_first()?;
        let number = earlier.first().map_or(1, |(number, _)| number.saturating_add(1));
        // One fixed name, so that crashes leave at most one partial file.
        let (partial, path) = (self.folder.join(".pass.partial"), self.folder.join(format!("pass-{number:08}.json")));
        let mut file = BufWriter::new(File::create(&partial)?);
        serde_json::to_writer(&mut file, document)?;
        file.write_all(b"\n")?;
        file.flush()?;
        fs::rename(&partial, &path)?;

        let size = |path: &Path| fs::metadata(path).map_or(0, |metadata| metadata.len());
        let mut total = size(&path);
        for (newer, (_, old)) in (1..).zip(earlier) {
            total = total.saturating_add(size(&old));
            if old != path && (newer >= self.keep || total > MAX_TOTAL_BYTES) {
                fs::remove_file(old)?;
            }
        }
        Ok(path)
    }

    fn newest_first(&self) -> anyhow::Result<Vec<(u64, PathBuf)>> {
        let number = |name: &str| name.strip_prefix("pass-")?.strip_suffix(".json")?.parse().ok();
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            files.extend(entry.file_name().to_str().and_then(number).map(|number| (number, entry.path())));
        }
        files.sort_unstable_by(|one, other| other.cmp(one));
        Ok(files)
    }
}

#[cfg(test)]
mod tests {
    use bayplan_contract::{Node, Pod, PodGroup};

    use super::*;

    fn plan_input() -> PlanInput {
        let snapshot = Snapshot {
            groups: vec![PodGroup::default()],
            pods: vec![Pod { node: Some(0), ..Pod::default() }],
            nodes: vec![Node { price: Some(0.1 + 0.2), ..Node::default() }],
            ..Snapshot::default()
        };
        PlanInput { snapshot, pod_names: vec!["shop/web-0".into()], ..PlanInput::default() }
    }

    fn recorded(plan_input: &PlanInput) -> String {
        let folder = tempfile::tempdir().unwrap();
        let policy = PolicyRef { digest: "sha256:0".into(), ..PolicyRef::default() };
        let decisions = Decisions { wake_at: Some(7), ..Decisions::default() };
        fs::read_to_string(Recorder::open(folder.path(), 1).unwrap().record(plan_input, &policy, &decisions).unwrap())
            .unwrap()
    }

    #[test]
    fn a_recording_reads_back_to_the_last_bit() {
        let recording = Recording::parse(recorded(&plan_input()).as_bytes()).unwrap();
        assert_eq!(recording.plan_input, plan_input());
        assert_eq!((recording.digest.as_str(), recording.decisions.wake_at), ("sha256:0", Some(7)));
    }

    #[test]
    fn a_recorder_keeps_the_newest_across_restarts_and_leaves_other_files_alone() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("pass-notes.json"), "mine").unwrap();
        for _ in 0..5 {
            Recorder::open(folder.path(), 2)
                .unwrap()
                .record(&plan_input(), &PolicyRef::default(), &Decisions::default())
                .unwrap();
        }
        let mut names: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, ["pass-00000004.json", "pass-00000005.json", "pass-notes.json"]);
    }

    #[test]
    fn a_damaged_or_newer_recording_is_refused_with_the_cause() {
        let whole = recorded(&plan_input());
        for (text, cause) in [
            (whole[..whole.len() / 2].to_owned(), "damaged"),
            (whole.replace("\"bayplanRecording\":1", "\"bayplanRecording\":2"), "format version 2"),
            (whole.replace("\"node\":0", "\"node\":9"), "refers to node 9"),
            (whole.replace("\"node\":0", "\"node\":true"), "snapshot.pods[0].node"),
            (whole.replace("[\"shop/web-0\"]", "[]"), "0 pod names"),
        ] {
            let error = format!("{:#}", Recording::parse(text.as_bytes()).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_recording_is_known_in_any_key_order_and_in_utf_16() {
        let whole = recorded(&plan_input());
        let reordered = whole.replace("\"bayplanRecording\":1,", "").replace("}\n", ",\"bayplanRecording\":1}");
        let utf16: Vec<u8> = format!("\u{feff}{whole}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [reordered.as_bytes(), &utf16] {
            assert!(Recording::is_announced_by(&bytes[..401]));
            assert_eq!(Recording::parse(bytes).unwrap().plan_input, plan_input());
        }
        for other in [r#"{"kind": "Pod", "snapshot": 1}"#, r#"{"digest": "sha256:0"}"#, "bayplanRecording: 1"] {
            assert!(!Recording::is_announced_by(other.as_bytes()), "{other}");
        }
    }
}
