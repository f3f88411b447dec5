//! What `test` and `diff` have a policy plan on.

use std::path::PathBuf;
use std::sync::Once;

use anyhow::{Result, ensure};
use bayplan_objects::{History, Options};
use bayplan_pass::Plan;
use jiff::Timestamp;

use crate::input::Input;
use crate::output;
use crate::policy::source::Loaded;
use crate::sandbox;

/// Objects or a recording, read once and planned on any number of times.
pub(super) struct Subject {
    input: Input,
    /// Each plan finds the same gaps in the input, and the user is told of them once.
    warned: Once,
}

impl Subject {
    /// Reads `paths` and, unless they are a recording, which is complete in itself, `shared`.
    pub(super) fn read(paths: &[PathBuf], shared: &[PathBuf]) -> Result<Self> {
        let mut input = Input::default();
        input.read_paths(paths, &mut |_| Ok(false))?;
        if input.recording.is_none() {
            input.read_paths(shared, &mut |_| Ok(false))?;
        }
        input.warnings().iter().cloned().chain(input.unexpanded()).for_each(output::warn);
        if input.recording.is_some() {
            ensure!(input.objects() == 0, "a recording is replayed by itself; leave the other input out");
        } else {
            ensure!(input.objects() > 0, "the input holds no Kubernetes object");
            input.prepare()?.iter().for_each(output::warn);
        }
        Ok(Self { input, warned: Once::new() })
    }

    pub(super) fn is_recording(&self) -> bool {
        self.input.recording.is_some()
    }

    /// Why a plan would not show what the policy decides, if it would not.
    pub(super) fn blind_spot(&self, loaded: &Loaded) -> Option<String> {
        self.input.recording.as_ref()?.blind_spot(loaded)
    }

    /// The plan that `bayplan plan` would make. A recording has its own time, and its own settings
    /// unless the user gave some.
    pub(super) fn plan(&self, loaded: &Loaded, settings_given: bool, now: Timestamp) -> Result<Plan, sandbox::Error> {
        let Loaded { policy, needs, .. } = loaded;
        let plan_input = match &self.input.recording {
            Some(recording) => recording.scene_with(loaded, settings_given),
            None => {
                let (now, group_by) = (now.as_millisecond(), needs.group_by.clone());
                let options = Options { now, group_by, adopt_karpenter_nodes: true, ..Options::default() };
                let context = loaded.context(now, true);
                let prepared =
                    bayplan_pass::prepare(policy, &self.input.cluster, context, &options, &History::default())?;
                self.warned.call_once(|| prepared.warnings.iter().for_each(output::warn));
                prepared.plan_input
            }
        };
        let outcome = bayplan_pass::decide(policy, &plan_input.context, &plan_input.snapshot)?;
        Ok(Plan::new(&plan_input, &outcome, policy.digest()))
    }
}
