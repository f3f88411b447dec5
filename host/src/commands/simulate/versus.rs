//! What sets the second run of a comparison apart from the first.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use bayplan_objects::{Cluster, Kind};

use crate::input::{Input, Timelines};
use crate::output;
use crate::policy::source::{Loaded, PolicyArgs, Source};
use crate::report::some_of;

const MOST_NAMES: usize = 4;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Comparing")]
pub(super) struct VersusArgs {
    /// Also run with these objects and Timelines, each in place of any of its kind and name; repeats
    #[arg(long, value_name = "PATH")]
    versus: Vec<PathBuf>,
    /// Also run under this policy, which does not get --settings
    #[arg(long, value_name = "SRC")]
    versus_policy: Option<Source>,
    /// Also run with these settings for the policy
    #[arg(long, value_name = "FILE")]
    versus_settings: Option<PathBuf>,
    /// Also run with these rules, in place of those of --rules
    #[arg(long, value_name = "FILE")]
    versus_rules: Option<PathBuf>,
}

impl VersusArgs {
    pub(super) fn is_given(&self) -> bool {
        !self.versus.is_empty()
            || self.versus_policy.is_some()
            || self.versus_settings.is_some()
            || self.versus_rules.is_some()
    }

    /// The files of `--versus`, if there are any.
    pub(super) fn read(&self) -> Result<Option<Input>> {
        if self.versus.is_empty() {
            return Ok(None);
        }
        let mut input = Input::default();
        input.read_paths(&self.versus, &mut |_| Ok(false))?;
        Ok(Some(input))
    }

    pub(super) fn load(&self, args: &PolicyArgs, first: &Loaded) -> Result<Loaded> {
        let (flags, sandbox) = (&args.sandbox, args.sandbox()?);
        let rules = match &self.versus_rules {
            Some(path) => flags.rules(&sandbox, Some(path))?,
            None => first.policy.rules().to_vec(),
        };
        let policy =
            self.versus_policy.as_ref().map_or_else(|| Ok(first.policy.clone()), |it| flags.compile(&sandbox, it))?;
        match (&self.versus_policy, self.versus_settings.as_deref()) {
            (None, None) => Ok(Loaded::new(policy.with_rules(rules), first.settings.clone())?),
            (_, settings) => Loaded::with_settings_file(policy.with_rules(rules), settings),
        }
    }

    /// For each run, what the two differ in.
    pub(super) fn labels(&self, args: &PolicyArgs) -> [String; 2] {
        let settings = |path: Option<&Path>| match path {
            Some(path) => format!("settings {}", path.display()),
            None => "default settings".to_owned(),
        };
        let mut differences = Vec::new();
        if let Some(source) = &self.versus_policy {
            differences.push([&args.policy, source].map(|source| format!("policy {source}")));
        }
        if self.versus_settings.is_some() || (self.versus_policy.is_some() && args.settings.is_some()) {
            differences.push([args.settings.as_deref(), self.versus_settings.as_deref()].map(settings));
        }
        if self.versus_rules.is_some() {
            let rules = |path: &Option<PathBuf>| {
                path.as_ref().map_or("no rules".to_owned(), |it| format!("rules {}", it.display()))
            };
            differences.push([&args.rules, &self.versus_rules].map(rules));
        }
        if !self.versus.is_empty() {
            let paths: Vec<_> = self.versus.iter().map(|path| path.display().to_string()).collect();
            differences.push(["the input".to_owned(), format!("the input and {}", paths.join(", "))]);
        }
        [0, 1].map(|side| differences.iter().map(|pair| pair[side].as_str()).collect::<Vec<_>>().join(", "))
    }
}

/// Lays `other` over the first run's objects and Timelines, and says what that did: a slip in a name adds an
/// object that was meant to replace one.
pub(super) fn overlay(other: &mut Input, cluster: &mut Cluster, timelines: &mut Timelines) -> Result<String> {
    other.warnings().iter().for_each(output::warn);
    let mut changes = timelines.overlay(other.take_timelines()?);
    for &kind in Kind::ALL {
        for object in other.cluster.keys(kind).into_iter().filter_map(|key| other.cluster.get(kind, key)) {
            changes.push((format!("{kind} {}", object.key()), cluster.insert(object).is_some()));
        }
    }
    ensure!(!changes.is_empty(), "the files of --versus hold no Timeline, and no object that a simulation reads");
    let clause = |(verb, replaced): (&str, bool)| {
        let names: Vec<_> = changes.iter().filter(|each| each.1 == replaced).map(|each| each.0.as_str()).collect();
        (!names.is_empty()).then(|| format!("{verb} {}", some_of(&names, MOST_NAMES)))
    };
    let clauses: Vec<_> = [("replaces", true), ("adds", false)].into_iter().filter_map(clause).collect();
    Ok(format!("--versus {}", clauses.join(", and ")))
}
